//! Uses the functions of `GLSL.std.450` for `float` math that may be approximate, and for
//! `rsqrt`, where Vulkan's limit of 2 ulp is also OpenCL's.

use ir_core::kernel::MathFn;
use ir_core::{Builder, Flags, Module, Op, Result, Value};
use rspirv::spirv::GlslStd450Op as Glsl;

use super::Context;
use crate::target::Vk;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    for (call, op) in module.ops() {
        let Op::Math(function) = op else { continue };
        let allowed = context.options.native_math || call.flags().contains(Flags::APPROX);
        let Some(native) = native(function) else { continue };
        if call.ty().scalar() == module.f32() && (allowed || function == MathFn::Rsqrt) {
            let b = &Builder::before(call);
            let args = [vec![module.i32().const_int(native as u32)], call.args()].concat();
            let result = Vk::Glsl.call(b, call.ty(), &args);
            call.replace_with(if allowed { result } else { complete_rsqrt(b, args[1], result) });
        }
    }
    Ok(())
}

/// GLSL's is undefined unless `x` is positive.
fn complete_rsqrt<'m>(b: &Builder<'m>, x: Value<'m>, native: Value<'m>) -> Value<'m> {
    let pole = b.elementwise("llvm.copysign", &[x.ty().const_float(f64::INFINITY), x]);
    let positive = b.select(b.lt(x, f64::INFINITY), native, 0.0);
    b.select(b.gt(x, 0.0), positive, b.select(b.eq(x, 0.0), pole, f64::NAN))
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
