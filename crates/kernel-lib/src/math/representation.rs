//! Functions of a float's exponent and bits. All are exact.

use super::exponential::Power;
use super::lanes::{Float, Int, two_to};
use crate::capabilities::Primitive;

/// The fraction in [½, 1) and the exponent, which is as wide as `x`. Zeros, infinities and NaN
/// give themselves and 0.
pub(super) fn frexp(x: Float<'_>) -> (Float<'_>, Int<'_>) {
    let subnormal = x.abs().lt(x.least_normal());
    let bits = subnormal.select(x * two_to(x.width()), x).bits();
    let field = x.constant(f64::INFINITY).bits();
    let fraction = ((bits & (field ^ -1)) | x.constant(0.5).bits()).as_float();
    let exponent = ((bits & field) >> x.fraction_bits()) - (x.bias() - 1);
    let exponent = subnormal.select_int(exponent - x.width(), exponent);
    let special = x.is_special();
    (special.select(x, fraction), special.select_int(0, exponent))
}

/// `n` has any width.
pub(super) fn ldexp<'a>(x: Float<'a>, n: Int<'a>) -> Float<'a> {
    let wide = n.resized((n.value.ty().scalar_bits() as i32).max(32));
    let n = wide.clamped(-4 * x.bias(), 4 * x.bias()).resized(32);
    x.primitive(Primitive::Scale, &[n.to_float(x)]).unwrap_or_else(|| {
        let (fraction, exponent) = frexp(x);
        let reach = x.bias() * 3 / 2;
        let total = (exponent.resized(32) + n).clamped(-reach, reach);
        Power::of(total.resized(x.width()), x).scale(fraction)
    })
}

pub(super) fn ilogb(x: Float<'_>) -> Int<'_> {
    let exponent = frexp(x).1.resized(32) - 1;
    x.eq(0.0).select_int(i32::MIN, x.is_finite().select_int(exponent, i32::MAX))
}

pub(super) fn logb(x: Float<'_>) -> Float<'_> {
    x.primitive(Primitive::Exponent, &[]).unwrap_or_else(|| {
        let exponent = (frexp(x).1 - 1).to_float(x);
        x.eq(0.0).select(f64::NEG_INFINITY, x.is_finite().select(exponent, x.abs()))
    })
}

/// It uses integers alone, so it serves `half` too.
pub(super) fn nextafter<'a>(from: Float<'a>, toward: Float<'a>) -> Float<'a> {
    let (start, goal) = (from.bits(), toward.bits());
    let (sign, infinity) = (from.constant(-0.0).bits(), from.constant(f64::INFINITY).bits());
    let (size, goal_size) = (start & (sign ^ -1), goal & (sign ^ -1));
    let shrinks = size.gt(goal_size) | (start ^ goal).lt(0);
    let next = size.eq(0).select_int((goal & sign) | 1, shrinks.select_int(start - 1, start + 1));
    let stays = start.eq(goal) | (size | goal_size).eq(0) | goal_size.gt(infinity);
    size.gt(infinity).select_int(start, stays.select_int(goal, next)).as_float()
}
