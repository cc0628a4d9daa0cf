//! Replaces each vector, struct and array value by its scalars.
//!
//! SPIR-V has no vectors of more than four lanes.

use ir_core::{Module, Result};

use super::Context;
use crate::split::TARGET;
use crate::target::Vk;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    ir_core::internal::scalarize(module.kernel()?, TARGET, &|b, call, args| {
        (Vk::of(call) == Some(Vk::Glsl)).then(|| Vk::Glsl.call(b, call.ty().scalar(), args))
    })
}
