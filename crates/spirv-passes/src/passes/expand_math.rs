//! Puts `kernel-lib`'s math into the kernel.
//!
//! Vulkan's `Fma` need not be fused and its `half` is optional, so the library uses neither.

use ir_core::{Error, Module, Result, transform};
use kernel_lib::Capabilities;

use super::Context;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    let mut capabilities = Capabilities::default();
    capabilities.f64 = context.options.arch.features.f64;
    capabilities.i64 = capabilities.f64;
    capabilities.rounding = true;
    let is_double = |ty: ir_core::Type<'_>| ty.is_float() && ty.scalar_bits() == 64;
    let mut math = module.ops().into_iter().filter(|(_, op)| matches!(op, ir_core::Op::Math(_)));
    if let Some((call, _)) =
        math.find(|(call, _)| !capabilities.f64 && is_double(call.args()[0].ty()))
    {
        return Err(no_doubles(call.source_loc()));
    }
    kernel_lib::expand_math(module, &capabilities)?;
    transform::inline_all(module)
}

pub(crate) fn no_doubles(loc: Option<ir_core::SourceLoc>) -> Error {
    Error::unsupported("`double` on a device without shaderFloat64", loc)
}
