//! Makes integer division total, before any optimisation can take a zero divisor to be impossible.

use crate::{BinaryOp, Builder, Function, InstKind};

/// Rewrites each integer division that could trap. Dividing by zero then divides by one, and the
/// least integer divided by -1 wraps.
pub fn guard_division(function: Function<'_>) {
    for inst in function.insts() {
        let InstKind::Binary { op, lhs, rhs } = inst.kind() else { continue };
        if !op.is_int_division() || inst.is_speculatable() {
            continue;
        }
        let b = Builder::before(inst);
        let divisor = b.freeze(rhs);
        let result = if matches!(op, BinaryOp::UDiv | BinaryOp::URem) {
            b.binary(op, lhs, b.umax(divisor, 1))
        } else if lhs.ty().is_bool() {
            // The only divisor is -1, which also equals the 1 that would replace it.
            if op == BinaryOp::SDiv { lhs } else { lhs.ty().zero() }
        } else {
            // The test leaves the dividend out, so a uniform divisor stays uniform.
            let result = b.binary(op, lhs, b.select(b.ult(b.add(divisor, 1), 2), 1, divisor));
            if op == BinaryOp::SDiv {
                b.select(b.eq(divisor, -1), b.neg(lhs), result)
            } else {
                result
            }
        };
        inst.replace_with(result);
    }
}
