//! Expands math before the code generator, which has no library to call.

use std::f64::consts::LOG2_E;

use ir_core::kernel::MathFn;
use ir_core::{Builder, Flags, Function, Module, Op, Result, Value};
use kernel_lib::Capabilities;

/// Replaces each math function by approximate instructions, or by the library's code.
pub(crate) fn lower(module: &mut Module) -> Result<()> {
    approximate(module);
    kernel_lib::expand_math(module, &Capabilities::full())
}

/// Uses the instructions whose relative error is small for every argument: 2 ulp, which is within
/// OpenCL's limits. `sin.approx` and `lg2.approx` bound only the absolute error, which not even
/// `half_sin` and `half_log2` allow.
fn approximate(module: &Module) {
    for call in module.functions().into_iter().flat_map(Function::insts) {
        let function = match (call.op(), call.intrinsic()) {
            (Some(Op::Math(it @ (MathFn::Exp | MathFn::Exp2 | MathFn::Rsqrt))), _) => it,
            (_, Some("llvm.exp")) => MathFn::Exp,
            (_, Some("llvm.exp2")) => MathFn::Exp2,
            _ => continue,
        };
        if call.ty().scalar() != module.f32() {
            continue;
        }
        let (b, x) = (&Builder::before(call), call.args()[0]);
        let factor = if function == MathFn::Exp { LOG2_E } else { 1.0 };
        let one = |x| match function {
            MathFn::Rsqrt => b.intrinsic("llvm.nvvm.rsqrt.approx.f", &[], module.f32(), &[x]),
            _ if call.flags().contains(Flags::APPROX) => {
                b.elementwise("llvm.nvvm.ex2.approx", &[b.mul(x, factor)])
            }
            _ => two_to_the(b, x, factor),
        };
        call.replace_with(if x.ty().is_vector() {
            b.compose(x.ty(), &b.decompose(x).into_iter().map(one).collect::<Vec<_>>())
        } else {
            one(x)
        });
    }
}

/// `2^(x·factor)` as `2^rest · 2^n`, where `n` is the nearest exponent of a normal number.
///
/// Rounding `rest` adds under half an ulp to the instruction's error, where rounding the whole
/// product would add dozens. Out of range, `rest` grows until the result overflows or underflows.
fn two_to_the<'m>(b: &Builder<'m>, x: Value<'m>, factor: f64) -> Value<'m> {
    let float = x.ty();
    let fma = |x, factor, z| b.elementwise("llvm.fma", &[x, float.const_float(factor), z]);
    let high = f64::from(factor as f32);
    // Adding this rounds to a whole number, and leaves that as a biased exponent in the low bits.
    let shift = float.const_float(f64::from(3 << 22) + 127.0);
    let shifted = fma(b.min(b.max(x, -126.0 / factor), 127.0 / factor), high, shift);
    let rest = fma(x, high, b.sub(shift, shifted));
    let rest = if high == factor { rest } else { fma(x, factor - high, rest) };
    let scale = b.bitcast(b.shl(b.bitcast(shifted, float.as_int()), 23), float);
    b.mul(b.elementwise("llvm.nvvm.ex2.approx.ftz", &[rest]), scale)
}
