//! Uses the functions of `GLSL.std.450` for `float` math that may be approximate.

use ir_core::kernel::MathFn;
use ir_core::{Builder, Flags, Module, Op, Result};
use rspirv::spirv::GlslStd450Op as Glsl;

use super::Context;
use crate::target::Vk;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    for (call, op) in module.ops() {
        let Op::Math(function) = op else { continue };
        let allowed = context.options.native_math || call.flags().contains(Flags::APPROX);
        let Some(native) = native(function).filter(|_| allowed) else { continue };
        if call.ty().scalar() == module.f32() {
            let args = [vec![module.i32().const_int(native as u32)], call.args()].concat();
            call.replace_with(Vk::Glsl.call(&Builder::before(call), call.ty(), &args));
        }
    }
    Ok(())
}

/// `pow` is not here, since GLSL's is undefined for a negative base.
fn native(function: MathFn) -> Option<Glsl> {
    Some(match function {
        MathFn::Sin => Glsl::Sin,
        MathFn::Cos => Glsl::Cos,
        MathFn::Tan => Glsl::Tan,
        MathFn::Exp => Glsl::Exp,
        MathFn::Exp2 => Glsl::Exp2,
        MathFn::Log => Glsl::Log,
        MathFn::Log2 => Glsl::Log2,
        MathFn::Powr => Glsl::Pow,
        MathFn::Rsqrt => Glsl::InverseSqrt,
        _ => return None,
    })
}
