//! Writes out LLVM's arithmetic intrinsics, but for those that GLSL has.

use ir_core::{Module, Result};

use super::Context;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    ir_core::internal::expand_intrinsics(module.kernel()?);
    Ok(())
}
