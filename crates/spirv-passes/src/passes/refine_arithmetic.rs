//! Makes `float` division and square roots as accurate as OpenCL asks, where Vulkan asks for less.
//!
//! Vulkan's quotient is within 2.5 ulp only for divisors up to 2¹²⁶, so larger ones are scaled. Its
//! root may be 1/`inversesqrt`, about 4.5 ulp, so it gets one Newton step with an exact residual.
//! Neither changes a result that was correctly rounded already.

use ir_core::{BinaryOp, Builder, Flags, InstKind, Module, Result, Value};

use super::Context;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    if context.options.native_math {
        return Ok(());
    }
    for inst in module.kernel()?.insts() {
        if inst.ty().scalar() != module.f32()
            || inst.flags().intersects(Flags::APPROX | Flags::RECIPROCAL)
        {
            continue;
        }
        let b = &Builder::before(inst);
        match inst.kind() {
            InstKind::Binary { op: BinaryOp::FDiv, lhs, rhs } => {
                let constant = rhs.const_splat().and_then(Value::const_f64);
                if !constant.is_some_and(|divisor| divisor.abs() <= HUGE) {
                    let scale = b.select(b.gt(b.abs(rhs), HUGE), rhs.ty().const_float(0.25), 1.0);
                    inst.replace_with(b.div(b.mul(lhs, scale), b.mul(rhs, scale)));
                }
            }
            InstKind::Call { args, .. } if inst.intrinsic() == Some("llvm.sqrt") => {
                inst.replace_with(square_root(b, args[0]));
            }
            _ => {}
        }
    }
    Ok(())
}

const HUGE: f64 = (1u128 << 126) as f64;

fn square_root<'m>(b: &Builder<'m>, x: Value<'m>) -> Value<'m> {
    let ty = x.ty();
    // Scaling towards 1 keeps the residual's terms from underflowing or overflowing.
    let is_small = b.lt(x, 1.0);
    let power =
        |exponent| b.select(is_small, ty.const_float(2f64.powi(exponent)), 2f64.powi(-exponent));
    let scaled = b.mul(x, power(64));
    let root = b.elementwise("llvm.sqrt", &[scaled]);
    let high = b.bitcast(b.and(b.bitcast(root, ty.as_int()), -1 << 12), ty);
    let low = b.sub(root, high);
    let terms = [b.mul(high, high), b.mul(b.add(high, high), low), b.mul(low, low)];
    let residual = terms.into_iter().fold(scaled, |rest, term| b.sub(rest, term));
    // A little less than the whole step cannot push a correct root over to its neighbour.
    let refined = b.add(root, b.div(b.mul(residual, 0.499), root));
    b.mul(b.select(b.eq(refined, refined), refined, root), power(-32))
}
