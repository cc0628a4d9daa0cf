//! Flattens the kernel into one function.
//!
//! Drivers do that anyway. Doing it first lets every access be traced to its buffers, and keeps
//! SPIR-V's rules about pointers as arguments out of all later passes.

use ir_core::{Module, Result, transform};

use super::Context;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    transform::inline_all(module)
}
