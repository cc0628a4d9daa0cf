//! Hides everything but the kernel, and drops what it does not reach.
//!
//! A module thus has one entry point, and only that kernel's variables count towards the device's
//! limit on shared memory.

use ir_core::{Module, Result, transform};

use super::Context;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    let kernel = module.kernel()?.name();
    transform::prune(module, &[&kernel])
}
