//! Expands math before the code generator, which has no library to call.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use ir_core::kernel::MathFn;
use ir_core::{Builder, Error, Flags, Module, Op, Result, Value};
use kernel_lib::Capabilities;

use crate::{AmdBuilder, Arch};

/// Replaces each math function by the library's code, or by an approximate instruction.
pub(super) fn lower(module: &mut Module, chip: Arch) -> Result<()> {
    check_conversions(module)?;
    approximate(module, chip);
    kernel_lib::expand_math(module, &Capabilities::full())
}

/// LLVM expands every other conversion of a wide integer itself.
fn check_conversions(module: &Module) -> Result<()> {
    for function in module.functions() {
        if matches!(function.intrinsic_name(), Some("llvm.fptosi.sat" | "llvm.fptoui.sat"))
            && function.result_type().scalar_bits() > 64
            && let Some(call) = function.callers().last()
        {
            let construct = "a saturating conversion to more than 64 bits, on AMDGPU,";
            return Err(Error::unsupported(construct, call.source_loc()));
        }
    }
    Ok(())
}

/// Uses the instructions that are within an ulp, but take subnormals for zero. `v_sin_f32` bounds
/// only the absolute error, which `half_sin` does not allow.
fn approximate<'m>(module: &'m Module, chip: Arch) {
    for (call, op) in module.ops() {
        // The instruction, with a factor for its argument and one for its result.
        let (name, before, after) = match op {
            Op::Math(MathFn::Exp) => ("exp2", LOG2_E, 1.0),
            Op::Math(MathFn::Exp2) => ("exp2", 1.0, 1.0),
            Op::Math(MathFn::Exp10) => ("exp2", LOG2_10, 1.0),
            Op::Math(MathFn::Log) => ("log", 1.0, LN_2),
            Op::Math(MathFn::Log2) => ("log", 1.0, 1.0),
            Op::Math(MathFn::Log10) => ("log", 1.0, LOG10_2),
            Op::Math(MathFn::Rsqrt) => ("rsq", 1.0, 1.0),
            _ => continue,
        };
        let float = module.f32();
        if call.ty().scalar() == float && call.flags().contains(Flags::APPROX) {
            let b = AmdBuilder::new(Builder::before(call), chip);
            let one =
                |x: Value<'m>| b.mul(b.amdgcn(name, &[float], float, &[b.mul(x, before)]), after);
            let lanes: Vec<_> = b.decompose(call.args()[0]).into_iter().map(one).collect();
            call.replace_with(b.compose(call.ty(), &lanes));
        }
    }
}
