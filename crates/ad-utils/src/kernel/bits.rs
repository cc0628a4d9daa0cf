//! Turns bit operations on floats back into the float operations that they are.
//!
//! Clang compiles `?:` on vectors to masks of bits, and kernels flip and clear signs by hand.

use ir_core::{BinaryOp, Builder, CastOp, Inst, InstKind, Type, Value};

use super::memory::roots;

/// Replaces a cast from an integer to a float, if the integer is a float in disguise.
pub(super) fn unmask(cast: Inst<'_>) {
    if let InstKind::Cast { op: CastOp::BitCast, value, to } = cast.kind()
        && to.is_float()
        && !to.is_vector()
        && !value.ty().is_vector()
        && let Some(float) = as_float(&Builder::before(cast), value, to, 0)
    {
        cast.replace_with(float);
    }
}

fn as_float<'m>(b: &Builder<'m>, bits: Value<'m>, ty: Type<'m>, depth: u32) -> Option<Value<'m>> {
    let Some(inst) = bits.as_inst() else { return bits.is_constant().then(|| b.bitcast(bits, ty)) };
    let float = |bits| (depth < 6).then(|| as_float(b, bits, ty, depth + 1))?;
    let sign = 1_u128 << (ty.scalar_bits() - 1);
    match inst.kind() {
        InstKind::Cast { op: CastOp::BitCast, value, .. } => Some(value).filter(|it| it.ty() == ty),
        InstKind::Load { ptr, access, .. } if access.is_plain() && !roots(ptr).is_empty() => {
            Some(Builder::before(inst).load_with(ty, ptr, access))
        }
        InstKind::Select { cond, then, otherwise } => {
            Some(b.select(cond, float(then)?, float(otherwise)?))
        }
        InstKind::Binary { op, lhs, rhs } => {
            [(lhs, rhs), (rhs, lhs)].into_iter().find_map(|(x, y)| match op {
                BinaryOp::And if y.const_bits() == Some(sign - 1) => Some(b.abs(float(x)?)),
                BinaryOp::Xor if y.const_bits() == Some(sign) => Some(b.neg(float(x)?)),
                BinaryOp::Or if y.const_bits() == Some(sign) => Some(b.neg(b.abs(float(x)?))),
                BinaryOp::And => {
                    let (cond, keeps) = mask(y)?;
                    let arms = [ty.zero(), float(x)?];
                    Some(b.select(cond, arms[usize::from(keeps)], arms[usize::from(!keeps)]))
                }
                BinaryOp::Or => {
                    let ((then, one), (otherwise, other)) = (masked(x)?, masked(y)?);
                    (one == (other.0, true) && !other.1).then_some(())?;
                    Some(b.select(one.0, float(then)?, float(otherwise)?))
                }
                _ => None,
            })
        }
        _ => None,
    }
}

/// A condition, and the value that it has when `bits` are all ones. They are else all zeros.
fn mask(bits: Value<'_>) -> Option<(Value<'_>, bool)> {
    match bits.operation()? {
        InstKind::Cast { op: CastOp::SExt, value, .. } if value.ty().is_bool() => {
            Some((value, true))
        }
        InstKind::Binary { op: BinaryOp::Xor, lhs, rhs } if rhs.is_all_ones() => {
            mask(lhs).map(|(cond, keeps)| (cond, !keeps))
        }
        _ => None,
    }
}

/// The bits that a [`mask`] is applied to, with the mask.
fn masked(bits: Value<'_>) -> Option<(Value<'_>, (Value<'_>, bool))> {
    match bits.operation()? {
        InstKind::Binary { op: BinaryOp::And, lhs, rhs } => {
            mask(rhs).map(|mask| (lhs, mask)).or_else(|| Some((rhs, mask(lhs)?)))
        }
        _ => None,
    }
}
