//! Logarithms and inverse hyperbolic functions.
//!
//! Each writes `x = m·2^e` with `m` in [0.75, 1.5). Special arguments show up as an infinite or
//! NaN `e`, which the last addition passes on.

use std::f64::consts::{LN_2 as ROUNDED_LN_2, LOG2_E};

use super::coefficients::{LN_2, LOG, LOG_WIDE, LOG1P, LOG10_2, LOG10_E, TWELFTH};
use super::lanes::{Float, two_to};
use super::wide::{Wide, residual};
use crate::capabilities::Primitive;

pub(super) fn log(x: Float<'_>) -> Float<'_> {
    let [m, e] = split(x);
    e.mad(ROUNDED_LN_2, log1p_reduced(m - 1.0))
}

pub(super) fn log2(x: Float<'_>) -> Float<'_> {
    let [m, e] = split(x);
    let f = m - 1.0;
    if x.has_fma() {
        return log1p_reduced(f).mad(LOG2_E, e);
    }
    // Only the small terms are multiplied, and so rounded.
    let [a, b] = log1p_tail(f);
    (e + f) + (f * (LOG2_E - 1.0) + a * b * LOG2_E)
}

pub(super) fn log10(x: Float<'_>) -> Float<'_> {
    let [m, e] = split(x);
    let (f, step, factor) = (m - 1.0, x.numbers(&LOG10_2), x.numbers(&LOG10_E));
    let [a, b] = log1p_tail(f);
    // Both parts of the step are positive, so an infinite `e` stays infinite.
    let small = f.mad((factor[0] - 0.5) + factor[1], (a * b).mad(factor[0], e * step[1]));
    e.mad(step[0], f * 0.5) + small
}

pub(super) fn log1p(x: Float<'_>) -> Float<'_> {
    x.eq(0.0).select(x, log1p_scaled(x, None))
}

pub(super) fn asinh(x: Float<'_>) -> Float<'_> {
    let (size, square) = (x.abs(), x * x);
    log1p_or_doubled(size, size + square / ((square + 1.0).sqrt() + 1.0)).copysign(x)
}

pub(super) fn acosh(x: Float<'_>) -> Float<'_> {
    let excess = x - 1.0;
    let result = log1p_or_doubled(x, excess + excess.mad(excess, excess + excess).sqrt());
    x.lt(1.0).select(f64::NAN, result)
}

pub(super) fn atanh(x: Float<'_>) -> Float<'_> {
    let size = x.abs();
    (log1p_scaled((size + size) / (1.0 - size), None) * 0.5).copysign(x)
}

/// `ln x` with 4 more bits than a `float` has, or 8 more than a `double`, for `x` positive and
/// finite.
pub(super) fn log_wide(x: Float<'_>) -> Wide<'_> {
    let [m, e] = split(x);
    // ln m = 2·atanh(s/2), where s = 2f/(2 + f).
    let f = m - 1.0;
    let inverse = 1.0 / m.mad(0.5, 0.5);
    let s = f * inverse;
    let s_low = residual(f - s, s, f * 0.5) * inverse;
    let ln2 = x.numbers(&LN_2);
    let head = Wide::ordered_sum(e * ln2[0], s);
    if x.width() == 32 {
        let z = s * s;
        let small = z.mad(0.25, 1.0).mad(s_low, e.mad(ln2[1], head.low));
        return Wide::ordered_sum(head.high, (s * z).mad(z.polynomial(&LOG_WIDE), small));
    }
    let z = Wide::product(s, s);
    let twelfth = Wide::constant(x, &TWELFTH);
    let series =
        Wide::ordered_sum(twelfth.high, z.high.mad(z.high.polynomial(&LOG_WIDE), twelfth.low));
    let slope = z.high.mad(z.high.mad(1.0 / 16.0, 0.25), 1.0);
    let head = Wide { high: head.high, low: slope.mad(s_low, e.mad(ln2[1], head.low)) };
    head.plus_smaller(z.times_float(s).times(series)).normalized()
}

/// `[m, e]` with `x = m·2^e` and `m` in [0.75, 1.5). For zeros and +∞, `m` is finite and `e` is
/// infinite. For negative numbers and NaN, `e` is NaN.
pub(super) fn split(x: Float<'_>) -> [Float<'_>; 2] {
    if let Some(m) = x.primitive(Primitive::Mantissa, &[])
        && let (Some(of_x), Some(of_m)) =
            (x.primitive(Primitive::Exponent, &[]), m.primitive(Primitive::Exponent, &[]))
    {
        return [m, of_x - of_m];
    }
    let normal = x.ge(x.least_normal()) & x.lt(f64::INFINITY);
    (!normal).if_any(split_normal(x), || {
        let subnormal = x.lt(x.least_normal());
        let [m, e] = split_normal(subnormal.select(x * two_to(x.width()), x));
        let e = subnormal.select(e - x.width(), e);
        let e = x.lt(f64::INFINITY).select(x.gt(0.0).select(e, f64::NAN), x.sqrt());
        [m, x.eq(0.0).select(f64::NEG_INFINITY, e)]
    })
}

fn split_normal(x: Float<'_>) -> [Float<'_>; 2] {
    let (bits, start) = (x.fraction_bits(), x.constant(0.75).bits());
    let moved = x.bits() + (x.constant(1.0).bits() - start);
    let m = ((moved & ((1i64 << bits) - 1)) + start).as_float();
    // Put into a large float's last bits, the exponent needs no 64-bit conversion.
    let carrier = two_to(bits);
    let e = ((moved >> bits) | x.constant(carrier).bits()).as_float();
    [m, e - (carrier + f64::from(x.bias()))]
}

/// `ln(1 + f)`, for `f` in [-0.25, 0.5].
fn log1p_reduced(f: Float<'_>) -> Float<'_> {
    let [a, b] = log1p_tail(f);
    a.mad(b, f)
}

/// Two factors of `ln(1 + f) - f`.
fn log1p_tail(f: Float<'_>) -> [Float<'_>; 2] {
    if f.width() == 32 {
        return [f * f, f.polynomial(&LOG1P)];
    }
    // The series of atanh is a third as long. Since 2s = f - s·f, the rounding of s counts little.
    let s = f / (f + 2.0);
    let z = s * s;
    [s, z.mad(z.polynomial(&LOG), -f)]
}

/// `ln(1 + x) + doublings·ln 2`.
fn log1p_scaled<'a>(x: Float<'a>, doublings: Option<Float<'a>>) -> Float<'a> {
    let sum = x + 1.0;
    let [m, e] = split(sum);
    let (_, biased) = (-e).nearest_multiple(1.0, x.bias());
    let lost = e.abs().lt(64.0).select((x - (sum - 1.0)) * biased.as_exponent(), 0.0);
    doublings.map_or(e, |more| e + more).mad(ROUNDED_LN_2, log1p_reduced((m - 1.0) + lost))
}

/// `ln(1 + argument)`, or `ln 2x` where `x` is so large that the two are equal.
fn log1p_or_doubled<'a>(x: Float<'a>, argument: Float<'a>) -> Float<'a> {
    let large = x.gt(two_to(x.fraction_bits() + 2));
    log1p_scaled(large.select(x, argument), Some(large.select(x.constant(1.0), 0.0)))
}
