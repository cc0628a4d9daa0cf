//! Hands math to the driver's library, which is tuned to the GPU, and expands what that lacks.

use ir_core::kernel::MathFn;
use ir_core::{BinaryOp, Builder, Flags, Function, Inst, InstKind, Module, Op, Result, transform};
use kernel_lib::Capabilities;
use rspirv::spirv::OpenclStd100Op as Cl;

use super::spirv::Native;
use crate::Arch;

/// Leaves no math operation of the kernel form, and no `half` arithmetic that the device lacks.
pub(super) fn lower(module: &mut Module, arch: &Arch) -> Result<()> {
    for (call, op) in module.ops() {
        let (Op::Math(function), args) = (op, call.args()) else { continue };
        let bits = args[0].ty().scalar_bits();
        let is_loose = bits == 32 && may_be_rough(call);
        let instruction = loose(function).filter(|_| is_loose).or_else(|| precise(function));
        let Some(instruction) = instruction.filter(|_| bits != 16) else { continue };
        let b = &Builder::before(call);
        let args: Vec<_> = args.into_iter().map(|arg| b.flatten(arg)).collect();
        let lanes = (0..args[0].len()).map(|lane| {
            let args: Vec<_> = args.iter().map(|arg| arg[lane]).collect();
            Native::Library(instruction).call(b, call.ty().scalar(), &args)
        });
        call.replace_with(b.compose(call.ty(), &lanes.collect::<Vec<_>>()));
    }
    let mut capabilities = Capabilities::full();
    capabilities.f64 = arch.f64;
    capabilities.half_conversions = arch.f16;
    kernel_lib::expand_math(module, &capabilities)?;
    transform::inline_all(module)
}

/// Whether some `float` quotient or root has no leave to be as loose as OpenCL's are by default.
pub(super) fn needs_exact_division(kernel: Function<'_>) -> bool {
    let is_exact = |inst: &Inst<'_>| {
        let divides = matches!(inst.kind(), InstKind::Binary { op: BinaryOp::FDiv, .. });
        (divides || inst.intrinsic() == Some("llvm.sqrt"))
            && inst.ty().scalar_bits() == 32
            && inst.metadata("fpmath").is_none()
            && !inst.flags().contains(Flags::APPROX)
    };
    kernel.insts().iter().any(is_exact)
}

macro_rules! instructions {
    ($function:ident: $($ours:ident $theirs:ident)*) => {
        match $function {
            $(MathFn::$ours => Some(Cl::$theirs),)*
            _ => None,
        }
    };
}

/// The functions that OpenCL defines as the kernel form does.
fn precise(function: MathFn) -> Option<Cl> {
    instructions!(function:
        Acos acos  Acosh acosh  Acospi acospi  Asin asin  Asinh asinh  Asinpi asinpi  Atan atan
        Atanh atanh  Atanpi atanpi  Atan2 atan2  Atan2pi atan2pi  Cbrt cbrt  Cos cos  Cosh cosh
        Cospi cospi  Erf erf  Erfc erfc  Exp exp  Exp2 exp2  Exp10 exp10  Expm1 expm1  Fmod fmod
        Hypot hypot  Ldexp ldexp  Lgamma lgamma  Log log  Log2 log2  Log10 log10  Log1p log1p
        Logb logb  Nextafter nextafter  Pow pow  Pown pown  Powr powr  Remainder remainder
        Rootn rootn  Rsqrt rsqrt  Sin sin  Sinh sinh  Sinpi sinpi  Tan tan  Tanh tanh  Tanpi tanpi
        Tgamma tgamma
    )
}

/// The `native_` functions have no bound at all, and a loose call may stand for `half_sin`.
fn loose(function: MathFn) -> Option<Cl> {
    instructions!(function:
        Cos half_cos  Exp half_exp  Exp2 half_exp2  Exp10 half_exp10  Log half_log  Log2 half_log2
        Log10 half_log10  Powr half_powr  Rsqrt half_rsqrt  Sin half_sin  Tan half_tan
    )
}

/// Whether it was a `half_` or `native_` function. Fast math also allows reciprocals, and has
/// tighter bounds than those meet.
pub(super) fn may_be_rough(inst: Inst<'_>) -> bool {
    inst.flags() & (Flags::APPROX | Flags::RECIPROCAL) == Flags::APPROX
}
