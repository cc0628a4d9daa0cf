//! Integers of up to 64 bits.
//!
//! Definedness is followed bit by bit, as in MemorySanitizer, because correct code masks, shifts
//! and compares words that are only partly initialised.

use ir_core::{BinaryOp, CastOp, IntPredicate};

use crate::code::{Cell, mask, signed};

#[inline]
pub(crate) fn binary(op: BinaryOp, width: u8, lhs: Cell, rhs: Cell) -> Cell {
    let bits = compute(op, width, lhs.bits, rhs.bits);
    if lhs.undefined | rhs.undefined == 0 {
        return Cell::new(bits);
    }
    partly_defined(bits, undefined_bits(op, width, lhs, rhs), lhs, rhs)
}

fn partly_defined(bits: u64, undefined: u64, lhs: Cell, rhs: Cell) -> Cell {
    let origin = if lhs.undefined != 0 { lhs.origin } else { rhs.origin };
    Cell { bits, undefined, origin: if undefined == 0 { 0 } else { origin } }
}

#[inline]
fn compute(op: BinaryOp, width: u8, a: u64, b: u64) -> u64 {
    let amount = b.min(64) as u32;
    let result = match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a.unbounded_shl(amount),
        BinaryOp::LShr => a.unbounded_shr(amount),
        BinaryOp::AShr => signed(a, width).unbounded_shr(amount) as u64,
        _ if b == 0 => 0,
        BinaryOp::UDiv => a / b,
        BinaryOp::URem => a % b,
        BinaryOp::SDiv => signed(a, width).wrapping_div(signed(b, width)) as u64,
        _ => signed(a, width).wrapping_rem(signed(b, width)) as u64,
    };
    result & mask(width)
}

#[cold]
fn undefined_bits(op: BinaryOp, width: u8, lhs: Cell, rhs: Cell) -> u64 {
    let either = lhs.undefined | rhs.undefined;
    let may_be_one = |cell: Cell| cell.bits | cell.undefined;
    let may_be_zero = |cell: Cell| !cell.bits | cell.undefined;
    let undefined = match op {
        BinaryOp::And => either & may_be_one(lhs) & may_be_one(rhs),
        BinaryOp::Or => either & may_be_zero(lhs) & may_be_zero(rhs),
        BinaryOp::Xor => either,
        BinaryOp::Mul if may_be_one(lhs) == 0 || may_be_one(rhs) == 0 => 0,
        // A carry reaches only higher bits.
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => either | either.wrapping_neg(),
        BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr if rhs.undefined == 0 => {
            compute(op, width, lhs.undefined, rhs.bits)
        }
        _ => u64::MAX,
    };
    undefined & mask(width)
}

#[inline]
pub(crate) fn compare(pred: IntPredicate, width: u8, lhs: Cell, rhs: Cell) -> Cell {
    // With their signs flipped, signed numbers compare as unsigned ones.
    let flip = if is_signed(pred) { 1 << (width - 1) } else { 0 };
    let (a, b) = (lhs.bits ^ flip, rhs.bits ^ flip);
    let (result, either) = (holds(pred, a.cmp(&b)), lhs.undefined | rhs.undefined);
    if either == 0 {
        return Cell::new(result.into());
    }
    let is_settled = match pred {
        IntPredicate::Eq | IntPredicate::Ne => (a ^ b) & !either != 0,
        _ => {
            holds(pred, (a & !lhs.undefined).cmp(&(b | rhs.undefined)))
                == holds(pred, (a | lhs.undefined).cmp(&(b & !rhs.undefined)))
        }
    };
    partly_defined(result.into(), (!is_settled).into(), lhs, rhs)
}

#[inline]
pub(super) fn is_signed(pred: IntPredicate) -> bool {
    matches!(pred, IntPredicate::Sgt | IntPredicate::Sge | IntPredicate::Slt | IntPredicate::Sle)
}

#[inline]
pub(super) fn holds(pred: IntPredicate, order: std::cmp::Ordering) -> bool {
    match pred {
        IntPredicate::Eq => order.is_eq(),
        IntPredicate::Ne => order.is_ne(),
        IntPredicate::Ugt | IntPredicate::Sgt => order.is_gt(),
        IntPredicate::Uge | IntPredicate::Sge => order.is_ge(),
        IntPredicate::Ult | IntPredicate::Slt => order.is_lt(),
        IntPredicate::Ule | IntPredicate::Sle => order.is_le(),
    }
}

/// A conversion between integers and pointers.
#[inline]
pub(crate) fn resize(op: CastOp, from: u8, to: u8, value: Cell) -> Cell {
    let convert =
        |bits| mask(to) & if op == CastOp::SExt { signed(bits, from) as u64 } else { bits };
    let undefined = convert(value.undefined);
    let keeps_origin = undefined != 0 || op == CastOp::AddrSpaceCast;
    Cell {
        bits: convert(value.bits),
        undefined,
        origin: if keeps_origin { value.origin } else { 0 },
    }
}

/// `low`'s bits below `to`, and then `width` bits from `from` in `source`.
pub(crate) fn deposit(low: Cell, to: u8, source: Cell, from: u8, width: u8) -> Cell {
    let kept = (1 << to) - 1;
    let moved = |bits: u64| (bits >> from & mask(width)) << to;
    let low = Cell { bits: low.bits & kept, undefined: low.undefined & kept, ..low };
    partly_defined(
        low.bits | moved(source.bits),
        low.undefined | moved(source.undefined),
        low,
        source,
    )
}

#[inline]
pub(crate) fn select(width: u8, cond: Cell, then: Cell, otherwise: Cell) -> Cell {
    let chosen = if cond.bits != 0 { then } else { otherwise };
    if cond.undefined == 0 || then == otherwise {
        return chosen;
    }
    Cell::derived(chosen.bits, width, &[cond])
}
