//! Turns LLVM's inexact math intrinsics and `frem` into the kernel form's operations.
//!
//! Left alone, they would become calls of a C library that kernels do not have.

use ir_core::kernel::MathFn;
use ir_core::{BinaryOp, Builder, Inst, InstKind, Module, Op, TypeKind, Value};
use kernel_lib::builtins::float;

pub(crate) fn lower(module: &Module) {
    for inst in module.functions().into_iter().flat_map(|function| function.insts()) {
        if let Some(value) = replacement(inst) {
            inst.replace_with(value);
        }
    }
}

fn replacement(inst: Inst<'_>) -> Option<Value<'_>> {
    let (name, args) = match inst.intrinsic() {
        Some(name) => (name.strip_prefix("llvm.")?, inst.args()),
        None if !inst.ty().is_float() => return None,
        None => match inst.kind() {
            InstKind::Binary { op: BinaryOp::FRem, lhs, rhs } => ("fmod", vec![lhs, rhs]),
            _ => return None,
        },
    };
    let x = *args.first().filter(|x| matches!(x.ty().scalar().kind(), TypeKind::Float(_)))?;
    let b = Builder::before(inst);
    b.set_float_flags(inst.flags());
    let math = |function, args: &[_]| b.op(Op::Math(function), args);
    let pair = |first, second| b.compose(inst.ty(), &[first, second]);
    Some(match (name, &args[..]) {
        ("rint" | "nearbyint", _) => b.elementwise("llvm.roundeven", &[x]),
        ("lrint" | "llrint" | "lround" | "llround", _) => {
            let rounding = if name.ends_with("rint") { "llvm.roundeven" } else { "llvm.round" };
            b.freeze(b.convert_signed(b.elementwise(rounding, &[x]), inst.ty()))
        }
        ("powi" | "ldexp", &[_, n]) => {
            let n = b.splat_like(clamped_to_i32(&b, n), x.ty());
            math(if name == "powi" { MathFn::Pown } else { MathFn::Ldexp }, &[x, n])
        }
        ("sincos", _) => pair(math(MathFn::Sin, &[x]), math(MathFn::Cos, &[x])),
        ("sincospi", _) => pair(math(MathFn::Sinpi, &[x]), math(MathFn::Cospi, &[x])),
        ("modf", _) => {
            let (fraction, whole) = float::modf(&b, x);
            pair(fraction, whole)
        }
        ("frexp", _) => {
            let exponent = math(MathFn::FrexpExponent, &[x]);
            let exponent = b.convert_signed(exponent, inst.ty().member(1)?);
            pair(math(MathFn::FrexpFraction, &[x]), exponent)
        }
        _ => math(MathFn::from_name(name)?, &args),
    })
}

fn clamped_to_i32<'m>(b: &Builder<'m>, n: Value<'m>) -> Value<'m> {
    let n = if n.ty().scalar_bits() > 32 { b.min(b.max(n, i32::MIN), i32::MAX) } else { n };
    b.convert_signed(n, n.ty().with_scalar(b.module().i32()))
}
