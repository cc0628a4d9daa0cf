//! Exponentials and hyperbolic functions.
//!
//! Each writes `x = n·ln 2 + r` with a whole `n`, approximates `exp(r)` by a polynomial and scales
//! it by `2^n`. Clamping `x` lets the scaling itself overflow and underflow, so nothing branches.

use std::f64::consts::{LN_2 as ROUNDED_LN_2, LOG2_10, LOG2_E};

use super::coefficients::{EXP, EXP_NEAR, EXP2, EXP10, EXPM1, LN_2, LOG10_2, SIXTEENTHS};
use super::lanes::{Constants, Float, Int, two_to};
use super::wide::Wide;
use crate::capabilities::Primitive;

pub(super) fn exp(x: Float<'_>) -> Float<'_> {
    let x = clamp(x, x.pick(105.0, 750.0));
    if let Some(result) = by_sixteenths(x, LOG2_E, |n| reduce(x, n, &LN_2)) {
        return result;
    }
    let power = Power::nearest(x, LOG2_E);
    let r = reduce(x, power.n, &LN_2);
    // The shorter polynomial leaves no room for the roundings that FMA avoids.
    let short = x.has_fma() || x.width() == 64;
    power.scale(if short { r.mad(r.polynomial(&EXP), 1.0) } else { exp_reduced(r) })
}

pub(super) fn exp2(x: Float<'_>) -> Float<'_> {
    let x = clamp(x, x.pick(152.0, 1080.0));
    if let Some(result) = by_sixteenths(x, 1.0, |n| (x - n) * ROUNDED_LN_2) {
        return result;
    }
    let power = Power::nearest(x, 1.0);
    let r = x - power.n;
    power.scale(r.mad(r.polynomial(&EXP2), 1.0))
}

pub(super) fn exp10(x: Float<'_>) -> Float<'_> {
    let x = clamp(x, x.pick(46.0, 325.0));
    let power = Power::nearest(x, LOG2_10);
    let r = reduce(x, power.n, &LOG10_2);
    power.scale(r.mad(r.polynomial(&EXP10), 1.0))
}

/// `exp(x)` as a number near 1 and a power of two, which may be far out of range.
pub(super) fn exp_wide(x: Wide<'_>) -> (Float<'_>, Power<'_>) {
    let limit = x.high.pick(170.0, 1400.0);
    let (high, ln2) = (clamp(x.high, limit), x.high.numbers(&LN_2));
    let low = high.eq(x.high).select(x.low, 0.0);
    let power = Power::nearest(high, LOG2_E);
    (exp_reduced(power.n.mad(-ln2[0], high) + power.n.mad(-ln2[1], low)), power)
}

pub(super) fn expm1(x: Float<'_>) -> Float<'_> {
    let half = scaled_expm1(x.at_most(x.pick(89.0, 710.0)).at_least(-40.0), 1);
    x.abs().lt(tiny(x)).select(x, half + half)
}

pub(super) fn sinh(x: Float<'_>) -> Float<'_> {
    let size = x.abs();
    // With e = exp(x) - 1, this is (e + e/(e + 1))/2. A quarter of e is finite wherever that is.
    let quarter = scaled_expm1(size.at_most(x.pick(89.5, 710.6)), 2);
    let half = quarter + quarter;
    size.lt(tiny(x)).select(x, (half + quarter / (half + 0.5)).copysign(x))
}

pub(super) fn cosh(x: Float<'_>) -> Float<'_> {
    let size = x.abs().at_most(x.pick(90.0, 711.0));
    let power = Power::nearest(size, LOG2_E);
    let half = power.scale(exp_reduced(reduce(size, power.n, &LN_2)) * 0.5);
    half + 0.25 / half
}

pub(super) fn tanh(x: Float<'_>) -> Float<'_> {
    let size = x.abs().at_most(x.pick(10.0, 20.0));
    let (n, biased) = size.nearest_multiple(2.0 * LOG2_E, x.bias());
    // One part of ln 2 will do: the larger n is, the less the result depends on r.
    let r = n.mad(-ROUNDED_LN_2, size + size);
    let scale = biased.as_exponent();
    let grown = expm1_reduced(r).mad(scale, scale - 1.0);
    (grown / (grown + 2.0)).copysign(x)
}

/// `2^n`, for an `n` of up to about twice the exponent's range.
#[derive(Clone, Copy)]
pub(super) struct Power<'a> {
    n: Float<'a>,
    /// Its low bits are `n` plus twice the bias.
    biased: Int<'a>,
}

impl<'a> Power<'a> {
    fn nearest(x: Float<'a>, factor: f64) -> Self {
        let (n, biased) = x.nearest_multiple(factor, 2 * x.bias());
        Self { n, biased }
    }

    /// `n` is as wide as `like`.
    pub(super) fn of(n: Int<'a>, like: Float<'a>) -> Self {
        Self { n: n.to_float(like), biased: n + 2 * like.bias() }
    }

    /// `x·2^n`, in two steps of which only the second rounds.
    pub(super) fn scale(self, x: Float<'a>) -> Float<'a> {
        x.primitive(Primitive::Scale, &[self.n]).unwrap_or_else(|| {
            let half = self.biased >> 1;
            x * half.as_exponent() * (self.biased - half).as_exponent()
        })
    }
}

/// `2^n·exp(rest(n))`, where `n` is the multiple of 1/16 nearest to `x·factor`. With the sixteen
/// powers in registers, a `double`'s polynomial is half as long.
fn by_sixteenths<'a>(
    x: Float<'a>,
    factor: f64,
    rest: impl FnOnce(Float<'a>) -> Float<'a>,
) -> Option<Float<'a>> {
    if x.width() != 64 || !x.has_fma() {
        return None;
    }
    let shift = 1.5 * two_to(x.fraction_bits() - 4);
    let shifted = x.mad(factor, shift);
    let entry = shifted.primitive(Primitive::Lookup, &[x.table(&SIXTEENTHS)])?;
    let n = shifted - shift;
    let r = rest(n);
    (entry * r).mad(r.polynomial(&EXP_NEAR), entry).primitive(Primitive::Scale, &[n])
}

fn clamp(x: Float<'_>, limit: f64) -> Float<'_> {
    x.at_most(limit).at_least(-limit)
}

/// Below this, `x²` is lost beside `x`.
fn tiny(x: Float<'_>) -> f64 {
    two_to(-x.fraction_bits() - 2)
}

/// `x - n·step`, where `step` is the sum of `parts` (Cody and Waite, 1980).
pub(super) fn reduce<'a>(x: Float<'a>, n: Float<'a>, parts: &Constants) -> Float<'a> {
    x.numbers(parts).into_iter().fold(x, |rest, part| n.mad(-part, rest))
}

fn exp_reduced(r: Float<'_>) -> Float<'_> {
    r.mad(r.mad(r.polynomial(&EXPM1), 1.0), 1.0)
}

fn expm1_reduced(r: Float<'_>) -> Float<'_> {
    (r * r).mad(r.polynomial(&EXPM1), r)
}

/// `(exp(x) - 1)/2^halvings`, where the result's power of two is normal.
fn scaled_expm1(x: Float<'_>, halvings: i32) -> Float<'_> {
    let (n, biased) = x.nearest_multiple(LOG2_E, x.bias() - halvings);
    let scale = biased.as_exponent();
    expm1_reduced(reduce(x, n, &LN_2)).mad(scale, scale - two_to(-halvings))
}
