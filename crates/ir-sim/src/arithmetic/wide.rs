//! Integers of more than 64 bits, which optimised IR has for long products and small structs.

use ir_core::BinaryOp;
use num_bigint::BigInt;

use super::int;
use crate::code::{Cell, WideOp};

/// The limbs of `lhs op rhs`, for operands of `width` bits.
pub(crate) fn evaluate(op: WideOp, width: u32, lhs: &[Cell], rhs: &[Cell]) -> Vec<Cell> {
    let is_signed = match op {
        WideOp::Binary(op) => matches!(op, BinaryOp::SDiv | BinaryOp::SRem | BinaryOp::AShr),
        WideOp::Compare(pred) => int::is_signed(pred),
    };
    let join = |limbs: &[Cell], field: fn(&Cell) -> u64| {
        let number = limbs
            .iter()
            .rfold(BigInt::ZERO, |high, limb| high << 64_u32 | BigInt::from(field(limb)));
        let is_negative = is_signed && number.bit(u64::from(width) - 1);
        if is_negative { number - (BigInt::from(1) << width) } else { number }
    };
    let (a, b) = (join(lhs, |limb| limb.bits), join(rhs, |limb| limb.bits));
    let is_undefined = |limb: &&Cell| limb.undefined != 0;
    let taint = lhs.iter().chain(rhs).find(is_undefined).copied().unwrap_or_default();
    let op = match op {
        WideOp::Binary(op) => op,
        WideOp::Compare(pred) => {
            return vec![Cell::derived(int::holds(pred, a.cmp(&b)).into(), 1, &[taint])];
        }
    };
    let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr);
    let undefined = if is_shift && !rhs.iter().any(|limb| is_undefined(&limb)) {
        compute(op, width, join(lhs, |limb| limb.undefined), &b)
    } else {
        BigInt::from(-i32::from(taint.undefined != 0))
    };
    let limb = |(bits, undefined)| Cell {
        bits,
        undefined,
        origin: if undefined == 0 { 0 } else { taint.origin },
    };
    split(compute(op, width, a, &b), width)
        .into_iter()
        .zip(split(undefined, width))
        .map(limb)
        .collect()
}

fn compute(op: BinaryOp, width: u32, a: BigInt, b: &BigInt) -> BigInt {
    let amount = u32::try_from(b).map_or(width, |amount| amount.min(width));
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Shl => a << amount,
        BinaryOp::LShr | BinaryOp::AShr => a >> amount,
        _ if *b == BigInt::ZERO => BigInt::ZERO,
        BinaryOp::UDiv | BinaryOp::SDiv => a / b,
        _ => a % b,
    }
}

fn split(number: BigInt, width: u32) -> Vec<u64> {
    let unsigned = number & ((BigInt::from(1) << width) - 1_u8);
    let mut limbs: Vec<_> = unsigned.iter_u64_digits().collect();
    limbs.resize(width.div_ceil(64) as usize, 0);
    limbs
}
