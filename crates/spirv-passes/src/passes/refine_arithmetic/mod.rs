//! Makes division and square roots as accurate as OpenCL asks, where Vulkan asks for less.
//!
//! Vulkan's quotient is within 2.5 ulp for divisors up to 2¹²⁶, and its root within about 4.5 ulp.
//! Those of `double` need be no better than those of `float`.
//!
//! A `float` operation whose `!fpmath` allows OpenCL's usual 2.5 or 3 ulp gets a cheap repair that
//! never changes a result that was correctly rounded already. Every other is rounded [`exact`]ly,
//! which includes those of the math library, whose error bounds assume so.

mod exact;

use ir_core::{BinaryOp, Builder, Flags, Inst, InstKind, Module, Result, Value};

use super::Context;

/// The largest divisor that Vulkan promises anything for.
const HUGE: f64 = (1u128 << 126) as f64;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    let options = context.options;
    for inst in module.kernel()?.insts() {
        let is_single = inst.ty().scalar() == module.f32();
        let is_needed = match is_single {
            true => {
                !options.native_math && !inst.flags().intersects(Flags::APPROX | Flags::RECIPROCAL)
            }
            false => inst.ty().scalar() == module.float(64),
        };
        if !is_needed {
            continue;
        }
        // Some devices keep subnormal doubles without saying so, and doubles are slow anyway.
        let subnormals = !is_single || options.arch.features.subnormals;
        let (b, is_loose) = (&Builder::before(inst), is_single && allowed_ulps(inst) >= 2.5);
        match inst.kind() {
            // Lavapipe takes 0 / x to be 0.
            InstKind::Binary { op: BinaryOp::FDiv, lhs, rhs } if !is_loose || lhs.is_zero() => {
                inst.replace_with(exact::divide(b, lhs, rhs, subnormals));
            }
            InstKind::Binary { op: BinaryOp::FDiv, lhs, rhs } => {
                let constant = rhs.const_splat().and_then(Value::const_f64);
                if !constant.is_some_and(|divisor| divisor.abs() <= HUGE) {
                    let scale = b.select(b.gt(b.abs(rhs), HUGE), rhs.ty().const_float(0.25), 1.0);
                    inst.replace_with(b.div(b.mul(lhs, scale), b.mul(rhs, scale)));
                }
            }
            InstKind::Call { args, .. } if inst.intrinsic() == Some("llvm.sqrt") => {
                inst.replace_with(match is_loose {
                    true => square_root(b, args[0]),
                    false => exact::square_root(b, args[0], subnormals),
                });
            }
            _ => {}
        }
    }
    Ok(())
}

fn allowed_ulps(inst: Inst<'_>) -> f64 {
    let ulps = || inst.metadata("fpmath")?.first()?.as_constant()?.const_f64();
    ulps().unwrap_or(0.0)
}

/// One step of Heron's method leaves half the quotient's error, and one rounding.
fn square_root<'m>(b: &Builder<'m>, x: Value<'m>) -> Value<'m> {
    let root = b.elementwise("llvm.sqrt", &[x]);
    // A little less than the whole step cannot push a correct root over to its neighbour.
    let refined = b.add(root, b.mul(b.sub(b.div(x, root), root), 0.499));
    b.select(b.eq(refined, refined), refined, b.select(b.lt(x, 0.0), f64::NAN, root))
}
