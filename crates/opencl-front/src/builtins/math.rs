//! Math functions. Exact ones become LLVM's intrinsics, and the rest stay abstract as
//! [`Op::Math`] until a back end expands them.

use ir_core::kernel::MathFn;
use ir_core::{Flags, Op, Value};
use kernel_lib::builtins::float;

use super::Call;

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    let b = &call.b;
    let x = *call.args.first()?;
    if !x.ty().is_float() {
        return (call.name == "nan" && x.ty().is_int() && call.result.is_float())
            .then(|| float::nan(b, x));
    }
    let loose = call.name.strip_prefix("native_").or(call.name.strip_prefix("half_"));
    // An approximate `powr` can miss the 8192 ulp that the `half_` functions must keep.
    let approximate = loose.is_some() && call.name != "half_powr";
    call.inherit_float_flags(if approximate { Flags::APPROX } else { Flags::empty() });
    let name = match (call.params, x.ty().scalar_bits()) {
        // C's names, such as `sinf`, are not mangled. Other languages' compilers call them too.
        ([], 32) => call.name.strip_suffix('f')?,
        _ => loose.unwrap_or(call.name),
    };
    if let Some((intrinsic, arity)) = intrinsic_for(name) {
        let value =
            b.elementwise(intrinsic, &(arity == call.args.len()).then(|| call.splat_args())?);
        if let Some(inst) = value.as_inst().filter(|_| name == "sqrt") {
            inst.copy_metadata("fpmath", call.inst);
        }
        return Some(value);
    }
    let math = |function, args: &[_]| b.op(Op::Math(function), args);
    let with_stored = |(result, second), ptr| {
        b.store(ptr, second);
        result
    };
    Some(match (name, call.args) {
        ("divide", &[_, y]) if loose.is_some() => b.div(x, y),
        ("recip", [_]) if loose.is_some() => b.div(1.0, x),
        ("fdim", &[_, y]) => float::fdim(b, x, y),
        ("maxmag", &[_, y]) => float::maxmag(b, x, y),
        ("minmag", &[_, y]) => float::minmag(b, x, y),
        ("fract", &[_, ptr]) => with_stored(float::fract(b, x), ptr),
        ("modf", &[_, ptr]) => with_stored(float::modf(b, x), ptr),
        ("sincos", &[_, ptr]) => {
            with_stored((math(MathFn::Sin, &[x]), math(MathFn::Cos, &[x])), ptr)
        }
        ("frexp", &[_, ptr]) => {
            with_stored((math(MathFn::FrexpFraction, &[x]), math(MathFn::FrexpExponent, &[x])), ptr)
        }
        ("lgamma_r", &[_, ptr]) => {
            with_stored((math(MathFn::Lgamma, &[x]), math(MathFn::LgammaSign, &[x])), ptr)
        }
        ("remquo", &[_, y, ptr]) => {
            let quotient = math(MathFn::RemquoQuotient, &[x, y]);
            with_stored((math(MathFn::Remainder, &[x, y]), quotient), ptr)
        }
        _ => {
            let function = MathFn::from_name(name).filter(|f| f.arity() == call.args.len())?;
            math(function, &call.splat_args())
        }
    })
}

/// The intrinsic that does what the function does, and its number of arguments.
fn intrinsic_for(name: &str) -> Option<(&'static str, usize)> {
    Some(match name {
        "ceil" => ("llvm.ceil", 1),
        "fabs" => ("llvm.fabs", 1),
        "floor" => ("llvm.floor", 1),
        "rint" | "nearbyint" => ("llvm.roundeven", 1),
        "round" => ("llvm.round", 1),
        "sqrt" => ("llvm.sqrt", 1),
        "trunc" => ("llvm.trunc", 1),
        "copysign" => ("llvm.copysign", 2),
        "fmax" => ("llvm.maxnum", 2),
        "fmin" => ("llvm.minnum", 2),
        "fma" => ("llvm.fma", 3),
        "mad" => ("llvm.fmuladd", 3),
        _ => return None,
    })
}
