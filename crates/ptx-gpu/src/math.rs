//! Expands math before the code generator, which has no library to call.

use std::f64::consts::LOG2_E;

use ir_core::kernel::MathFn;
use ir_core::{Builder, Flags, Module, Op, Result};
use kernel_lib::Capabilities;

/// Replaces each math function by the library's code, or by an approximate instruction.
pub(crate) fn lower(module: &mut Module) -> Result<()> {
    approximate(module);
    let mut capabilities = Capabilities::default();
    capabilities.f64 = true;
    capabilities.i64 = true;
    capabilities.fma = true;
    capabilities.rounding = true;
    capabilities.half_conversions = true;
    kernel_lib::expand_math(module, &capabilities)
}

/// Uses the instructions whose relative error is small for every argument. `sin.approx` and
/// `lg2.approx` bound only the absolute error, which `half_sin` and `half_log2` do not allow.
fn approximate(module: &Module) {
    for (call, op) in module.ops() {
        let Op::Math(function @ (MathFn::Exp | MathFn::Exp2 | MathFn::Rsqrt)) = op else {
            continue;
        };
        if call.ty().scalar() != module.f32() || !call.flags().contains(Flags::APPROX) {
            continue;
        }
        let (b, x) = (Builder::before(call), call.args()[0]);
        let one = |x| match function {
            MathFn::Exp => b.elementwise("llvm.nvvm.ex2.approx", &[b.mul(x, LOG2_E)]),
            MathFn::Exp2 => b.elementwise("llvm.nvvm.ex2.approx", &[x]),
            _ => b.intrinsic("llvm.nvvm.rsqrt.approx.f", &[], module.f32(), &[x]),
        };
        call.replace_with(if x.ty().is_vector() {
            b.compose(x.ty(), &b.decompose(x).into_iter().map(one).collect::<Vec<_>>())
        } else {
            one(x)
        });
    }
}
