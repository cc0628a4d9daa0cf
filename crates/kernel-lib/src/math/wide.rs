//! Numbers of about twice the precision, each the sum of two floats (Dekker, 1971).

use super::lanes::{Constants, Float};

/// `high + low`.
#[derive(Clone, Copy)]
pub(super) struct Wide<'a> {
    pub(super) high: Float<'a>,
    pub(super) low: Float<'a>,
}

impl<'a> Wide<'a> {
    pub(super) fn constant(like: Float<'a>, parts: &Constants) -> Self {
        let parts = like.numbers(parts);
        Self { high: like.constant(parts[0]), low: like.constant(parts[1]) }
    }

    /// The exact sum.
    pub(super) fn sum(a: Float<'a>, b: Float<'a>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// The exact sum, where `larger` is zero or at least the size of `smaller`.
    pub(super) fn ordered_sum(larger: Float<'a>, smaller: Float<'a>) -> Self {
        let high = larger + smaller;
        Self { high, low: smaller - (high - larger) }
    }

    /// The product, which is exact unless it overflows or underflows. For `double` without FMA,
    /// `low` may be rounded.
    pub(super) fn product(a: Float<'a>, b: Float<'a>) -> Self {
        if a.has_fma() {
            let high = a * b;
            return Self { high, low: a.mad(b, -high) };
        }
        Self::product_of_halves(a, b, Self::halves)
    }

    /// The product, from the halves that `split` cuts each factor into.
    pub(super) fn product_of_halves(
        a: Float<'a>,
        b: Float<'a>,
        split: fn(Float<'a>) -> Self,
    ) -> Self {
        let (high, a, b) = (a * b, split(a), split(b));
        let low = (a.high * b.high - high) + a.high * b.low + a.low * b.high + a.low * b.low;
        Self { high, low }
    }

    /// The leading 12 or 26 bits, and the rest. Cutting bits cannot overflow.
    pub(super) fn halves(x: Float<'a>) -> Self {
        let high = (x.bits() & (-1i64 << x.pick(12, 27))).as_float();
        Self { high, low: x - high }
    }

    pub(super) fn times_float(self, factor: Float<'a>) -> Self {
        let product = Self::product(self.high, factor);
        Self { high: product.high, low: self.low.mad(factor, product.low) }
    }

    pub(super) fn times(self, other: Self) -> Self {
        let product = self.times_float(other.high);
        Self { high: product.high, low: self.high.mad(other.low, product.low) }
    }

    /// The sum with a number that is no larger, unless this one is zero.
    pub(super) fn plus_smaller(self, other: Self) -> Self {
        let sum = Self::ordered_sum(self.high, other.high);
        Self { high: sum.high, low: sum.low + (self.low + other.low) }
    }

    /// The same number, with `low` within half an ulp of `high`.
    pub(super) fn normalized(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    pub(super) fn rounded(self) -> Float<'a> {
        self.high + self.low
    }
}

/// `minuend - a·b`, where the two nearly cancel, with the product not rounded.
pub(super) fn residual<'a>(minuend: Float<'a>, a: Float<'a>, b: Float<'a>) -> Float<'a> {
    if a.has_fma() {
        return (-a).mad(b, minuend);
    }
    let product = Wide::product(a, b);
    (minuend - product.high) - product.low
}

/// `high + low`, rounded so that an inexact result is odd. Rounding that again, to at least two
/// bits fewer, is the same as rounding once.
pub(super) fn round_to_odd(Wide { high, low }: Wide<'_>) -> Float<'_> {
    let (bits, inexact) = (high.bits(), low.is_nonzero());
    let overshot = inexact & (bits ^ low.bits()).lt(0);
    ((bits - overshot.count(bits)) | inexact.count(bits)).as_float()
}
