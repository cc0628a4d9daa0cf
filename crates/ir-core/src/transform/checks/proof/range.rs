//! Sets of machine integers, and arithmetic that never loses a possible result.

use crate::{BinaryOp, IntPredicate};

/// The integers from `least` to `most` that are multiples of `2^zeros`, taken modulo `2^bits`.
///
/// It has no sign of its own, so sums and products wrap around just as the machine's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    bits: u32,
    least: i128,
    most: i128,
    zeros: u32,
}

impl Range {
    /// From `least` to `most`, which is not less.
    pub(super) fn new(bits: u32, least: i128, most: i128) -> Self {
        Self::multiples(bits, least, most, 0).unwrap_or(Self::full(bits))
    }

    pub(super) fn constant(bits: u32, value: i128) -> Self {
        Self::new(bits, value, value)
    }

    pub(super) fn full(bits: u32) -> Self {
        Self { bits, least: 0, most: (1 << bits) - 1, zeros: 0 }
    }

    /// The multiples of `2^zeros` from `least` to `most`, if there are any.
    fn multiples(bits: u32, least: i128, most: i128, zeros: u32) -> Option<Self> {
        let (modulus, zeros) = (1 << bits, zeros.min(bits));
        let step = 1 << zeros;
        let Some(width) = most.checked_sub(least).filter(|&width| width < modulus) else {
            return Some(Self { bits, least: 0, most: modulus - step, zeros });
        };
        let start = least.rem_euclid(modulus);
        let (least, most) = ((start + step - 1) & -step, (start + width) & -step);
        let zeros = if least == most { least.trailing_zeros().min(bits) } else { zeros };
        let turn = if least >= modulus { modulus } else { 0 };
        (least <= most).then_some(Self { bits, least: least - turn, most: most - turn, zeros })
    }

    /// The least and the greatest member, read as signed or as unsigned.
    pub(super) fn bounds(self, is_signed: bool) -> (i128, i128) {
        let modulus = 1 << self.bits;
        let floor = if is_signed { -modulus / 2 } else { 0 };
        let least = (self.least - floor).rem_euclid(modulus) + floor;
        let most = least + (self.most - self.least);
        if most < floor + modulus { (least, most) } else { (floor, floor + modulus - 1) }
    }

    pub(super) fn contains(self, other: Self) -> bool {
        let (modulus, step) = (1 << self.bits, 1 << self.zeros);
        let (width, start) =
            (self.most - self.least, (other.least - self.least).rem_euclid(modulus));
        other.zeros >= self.zeros
            && (width + step >= modulus || start + other.most - other.least <= width)
    }

    pub(super) fn union(self, other: Self) -> Self {
        let (least, most) = self.hull(other, self.is_tighter_signed(other));
        self.with(least, most, self.zeros.min(other.zeros))
    }

    /// A union that leaps ahead, so that repeating it soon comes to an end. It stops short of the
    /// type's limits at first, to leave room for a counter's next step.
    pub(super) fn widened(self, other: Self) -> Self {
        let is_signed = self.is_tighter_signed(other);
        let ((old_least, old_most), (least, most)) =
            (self.bounds(is_signed), self.hull(other, is_signed));
        let half = 1 << (self.bits - 1);
        let below = [0, -half / 2].into_iter().find(|&stop| stop <= least).unwrap_or(-2 * half);
        let above =
            [half / 2, half - 1].into_iter().find(|&stop| stop >= most).unwrap_or(2 * half - 1);
        self.with(
            if least < old_least { below } else { least },
            if most > old_most { above } else { most },
            self.zeros.min(other.zeros),
        )
    }

    fn hull(self, other: Self, is_signed: bool) -> (i128, i128) {
        let (a, b) = (self.bounds(is_signed), other.bounds(is_signed));
        (a.0.min(b.0), a.1.max(b.1))
    }

    fn is_tighter_signed(self, other: Self) -> bool {
        let width = |(least, most): (i128, i128)| most - least;
        width(self.hull(other, true)) <= width(self.hull(other, false))
    }

    /// A range of the same width, which the caller knows to have members.
    fn with(self, least: i128, most: i128, zeros: u32) -> Self {
        Self::multiples(self.bits, least, most, zeros).unwrap_or(Self::full(self.bits))
    }

    /// Extended or truncated to `bits`.
    pub(super) fn resized(self, bits: u32, is_signed: bool) -> Self {
        let (least, most) =
            if bits > self.bits { self.bounds(is_signed) } else { (self.least, self.most) };
        Self { bits, ..self }.with(least, most, self.zeros)
    }

    /// The members that `pred` holds of, with some member of `other` on its right.
    pub(super) fn such_that(self, pred: IntPredicate, other: Self) -> Option<Self> {
        use IntPredicate::*;
        let is_signed = match pred {
            Eq | Ne => self.is_tighter_signed(other),
            _ => matches!(pred, Slt | Sle | Sgt | Sge),
        };
        let ((least, most), (low, high)) = (self.bounds(is_signed), other.bounds(is_signed));
        let (new_least, new_most) = match pred {
            Eq => (least.max(low), most.min(high)),
            Ne if low == high => (least + i128::from(least == low), most - i128::from(most == low)),
            Ne => (least, most),
            Ult | Slt => (least, most.min(high - 1)),
            Ule | Sle => (least, most.min(high)),
            Ugt | Sgt => (least.max(low + 1), most),
            Uge | Sge => (least.max(low), most),
        };
        let new = Self::multiples(self.bits, new_least, new_most, self.zeros)?;
        // Reading a range with the other sign may have made it wider than it was.
        Some(if new.most - new.least <= self.most - self.least { new } else { self })
    }

    /// `self - other`, given that `pred` holds of the two, if that says it is not negative.
    pub(super) fn excess_over(self, pred: IntPredicate, other: Self) -> Option<Self> {
        use IntPredicate::*;
        let is_signed = matches!(pred, Sgt | Sge);
        let ((least, most), (low, high)) = (self.bounds(is_signed), other.bounds(is_signed));
        let floor = (least - high).max(matches!(pred, Sgt | Ugt).into());
        (is_signed || matches!(pred, Ugt | Uge)).then(|| self.with(floor, most - low, 0))
    }

    /// `self op other`. A division by zero and a shift by the width or more may give anything.
    pub(super) fn apply(self, op: BinaryOp, other: Self) -> Self {
        self.try_apply(op, other).unwrap_or(Self::full(self.bits))
    }

    fn try_apply(self, op: BinaryOp, other: Self) -> Option<Self> {
        use BinaryOp::*;
        let is_signed = matches!(op, SDiv | SRem | AShr);
        let (a, b) = (self.bounds(is_signed), other.bounds(is_signed));
        let common_zeros = self.zeros.min(other.zeros);
        let corners = |a: (i128, i128), b: (i128, i128), f: fn(i128, i128) -> Option<i128>| {
            let all = [f(a.0, b.0)?, f(a.0, b.1)?, f(a.1, b.0)?, f(a.1, b.1)?];
            Some((all.into_iter().min()?, all.into_iter().max()?))
        };
        let is_shift = b.0 >= 0 && b.1 < self.bits.into();
        let are_constants = a.0 == a.1 && b.0 == b.1;
        let ((least, most), zeros) = match op {
            Add => ((self.least + other.least, self.most + other.most), common_zeros),
            Sub => ((self.least - other.most, self.most - other.least), common_zeros),
            Mul => (
                corners(self.nearest_zero(), other.nearest_zero(), i128::checked_mul)?,
                self.zeros + other.zeros,
            ),
            Shl if is_shift => {
                let factors = (1 << b.0, 1 << b.1);
                (corners(self.nearest_zero(), factors, i128::checked_mul)?, self.zeros + b.0 as u32)
            }
            LShr | AShr if is_shift => (corners(a, b, |a, b| Some(a >> b))?, 0),
            UDiv | SDiv if b.0 > 0 => (corners(a, b, i128::checked_div)?, 0),
            URem | SRem if b.0 > 0 && a.0 >= 0 && a.1 < b.0 => return Some(self),
            URem | SRem if b.0 > 0 => ((a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1)), 0),
            And if are_constants => ((a.0 & b.0, a.0 & b.0), 0),
            Or if are_constants => ((a.0 | b.0, a.0 | b.0), 0),
            Xor if are_constants => ((a.0 ^ b.0, a.0 ^ b.0), 0),
            And => ((0, a.1.min(b.1)), self.zeros.max(other.zeros)),
            Or | Xor => {
                let all_bits =
                    ((a.1 | b.1) + 1).cast_unsigned().next_power_of_two().cast_signed() - 1;
                ((if op == Or { a.0.max(b.0) } else { 0 }, all_bits.min(a.1 + b.1)), common_zeros)
            }
            _ => return None,
        };
        Some(self.with(least, most, zeros))
    }

    /// The bounds, shifted by a whole turn if that makes them smaller.
    fn nearest_zero(self) -> (i128, i128) {
        let modulus = 1 << self.bits;
        let turn = if self.least + self.most > modulus { modulus } else { 0 };
        (self.least - turn, self.most - turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BITS: u32 = 3;

    /// Every range of three bits, with its members as unsigned numbers.
    fn all() -> Vec<(Range, Vec<i128>)> {
        let shapes = (0..8).flat_map(|least| {
            (0..8).flat_map(move |width| (0..3).map(move |zeros| (least, width, zeros)))
        });
        let mut all = Vec::new();
        for (least, width, zeros) in shapes {
            let members: Vec<_> =
                (least..=least + width).filter(|n| n % (1 << zeros) == 0).map(|n| n % 8).collect();
            let range = Range::multiples(BITS, least, least + width, zeros);
            assert_eq!(range.is_none(), members.is_empty());
            all.extend(
                range
                    .filter(|range| !all.iter().any(|(seen, _)| seen == range))
                    .map(|range| (range, members)),
            );
        }
        all
    }

    fn has(range: Range, value: i128) -> bool {
        let modulus = 1 << range.bits;
        let is_member =
            |n: i128| (n - value).rem_euclid(modulus) == 0 && n % (1 << range.zeros) == 0;
        (range.least..=range.most).any(is_member)
    }

    fn signed(value: i128) -> i128 {
        (value + 4) % 8 - 4
    }

    /// Calls `check` for each pair of ranges, and each pair of their members.
    fn for_all_pairs(check: impl Fn(Range, Range, i128, i128)) {
        let all = all();
        for ((a, xs), (b, ys)) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            xs.iter().for_each(|&x| ys.iter().for_each(|&y| check(*a, *b, x, y)));
        }
    }

    #[test]
    fn arithmetic_loses_no_result() {
        use BinaryOp::*;
        for_all_pairs(|a, b, x, y| {
            let (shift, divides) = (y < 3, y != 0);
            let results = [
                (Add, Some(x + y)),
                (Sub, Some(x - y)),
                (Mul, Some(x * y)),
                (And, Some(x & y)),
                (Or, Some(x | y)),
                (Xor, Some(x ^ y)),
                (Shl, shift.then(|| x << y)),
                (LShr, shift.then(|| x >> y)),
                (AShr, shift.then(|| signed(x) >> y)),
                (UDiv, divides.then(|| x / y)),
                (URem, divides.then(|| x % y)),
                (SDiv, divides.then(|| signed(x) / signed(y))),
                (SRem, divides.then(|| signed(x) % signed(y))),
            ];
            for (op, result) in results {
                assert!(
                    result.is_none_or(|result| has(a.apply(op, b), result)),
                    "{a:?} {op:?} {b:?}"
                );
            }
        });
    }

    #[test]
    fn comparisons_lose_no_member() {
        use IntPredicate::*;
        for_all_pairs(|a, b, x, y| {
            let (s, t) = (signed(x), signed(y));
            let unsigned = [
                (Eq, x == y),
                (Ne, x != y),
                (Ult, x < y),
                (Ule, x <= y),
                (Ugt, x > y),
                (Uge, x >= y),
            ];
            let signed = [(Slt, s < t), (Sle, s <= t), (Sgt, s > t), (Sge, s >= t)];
            for (pred, _) in unsigned.into_iter().chain(signed).filter(|it| it.1) {
                assert!(
                    a.such_that(pred, b).is_some_and(|range| has(range, x)),
                    "{a:?} {pred:?} {b:?}"
                );
                assert!(
                    a.excess_over(pred, b).is_none_or(|range| has(range, x - y)),
                    "{a:?} {pred:?} {b:?}"
                );
            }
        });
    }

    #[test]
    fn unions_and_conversions_lose_no_member() {
        for_all_pairs(|a, b, x, y| {
            for both in [a.union(b), a.widened(b)] {
                assert!(
                    has(both, x) && has(both, y) && both.contains(a) && both.contains(b),
                    "{a:?} {b:?}"
                );
            }
            assert!(!a.contains(b) || has(a, y), "{a:?} {b:?}");
            assert!(has(a.resized(5, true), signed(x)) && has(a.resized(5, false), x), "{a:?}");
            assert!(has(a.resized(2, false), x), "{a:?}");
        });
    }
}
