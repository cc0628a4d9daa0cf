//! Powers and roots.
//!
//! `x^y` is `exp(y·ln|x|)`, with the logarithm and the product in extra precision. Signs and
//! special arguments are mended afterwards, behind a branch that positive bases skip.

use super::coefficients::CBRT;
use super::exponential::{exp_wide, exp2};
use super::lanes::{Float, Int, Mask, two_to};
use super::logarithm::{log_wide, log2, split};
use super::wide::{Wide, residual};
use crate::capabilities::Primitive;

/// How closely to compute a power.
#[derive(Clone, Copy)]
pub(super) enum Care {
    Full,
    /// As OpenCL's relaxed math defines it: `exp2(y·log2(x))`.
    Relaxed,
}

pub(super) fn pow<'a>(x: Float<'a>, y: Float<'a>, care: Care) -> Float<'a> {
    let usual = power_of_positive(x.abs(), y, care);
    mend(x, y, usual, |size| {
        let whole = y.round_even().eq(y);
        let odd = whole & ((y * 0.5).round_even() * 2.0).ne(y);
        let size = (x.eq(-1.0) & whole).select(1.0, size);
        let result = (x.lt(0.0) & x.is_finite() & !whole).select(f64::NAN, signed(size, x, odd));
        (x.eq(1.0) | y.eq(0.0)).select(1.0, result)
    })
}

pub(super) fn powr<'a>(x: Float<'a>, y: Float<'a>, care: Care) -> Float<'a> {
    mend(x, y, power_of_positive(x, y, care), |size| x.lt(0.0).select(f64::NAN, size))
}

pub(super) fn pown<'a>(x: Float<'a>, n: Int<'a>) -> Float<'a> {
    let y = widened(n, x);
    let usual = exponential(log_wide(x.abs()).times(y));
    mend(x, y.high, usual, |size| n.eq(0).select(1.0, signed(size, x, n.is_odd())))
}

pub(super) fn rootn<'a>(x: Float<'a>, n: Int<'a>) -> Float<'a> {
    let degree = widened(n, x);
    let high = 1.0 / degree.high;
    let low = (-high).mad(degree.low, residual(x.constant(1.0), high, degree.high)) * high;
    let usual = exponential(log_wide(x.abs()).times(Wide { high, low }));
    mend(x, high, usual, |size| {
        (n.eq(0) | (x.lt(0.0) & !n.is_odd())).select(f64::NAN, signed(size, x, n.is_odd()))
    })
}

pub(super) fn rsqrt(x: Float<'_>) -> Float<'_> {
    let Some(estimate) = x.primitive(Primitive::RsqrtEstimate, &[]) else {
        return 1.0 / x.sqrt();
    };
    let error = (-(x * estimate)).mad(estimate, 1.0);
    // For zero and infinity the error is NaN. Any positive number instead leaves the estimate.
    let error = error.lt(0.5).select(error, 0.5);
    // The series of 1/√(1 - error).
    if x.width() == 32 {
        return (estimate * 0.5).mad(error, estimate);
    }
    let series = error.mad(35.0 / 128.0, 5.0 / 16.0).mad(error, 3.0 / 8.0).mad(error, 0.5);
    (estimate * error).mad(series, estimate)
}

pub(super) fn cbrt(x: Float<'_>) -> Float<'_> {
    let [m, e] = split(x.abs());
    let (third, biased) = e.nearest_multiple(1.0 / 3.0, x.bias());
    let (rest, rest_biased) = third.mad(-3.0, e).nearest_multiple(1.0, x.bias());
    let cube = m * rest_biased.as_exponent();
    // This parabola passes through the cube roots of ½, 1 and 2.
    let (up, down) = (1.259_921_049_894_873, 0.793_700_525_984_1);
    let mut root =
        m.polynomial(&CBRT) * rest.mad((up + down) / 2.0 - 1.0, (up - down) / 2.0).mad(rest, 1.0);
    for _ in 0..x.pick(1, 2) {
        let square = root * root;
        root = root - square.mad(root, -cube) / (square * 3.0);
    }
    x.is_special().select(x, (root * biased.as_exponent()).copysign(x))
}

pub(super) fn hypot<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let (x, y) = (x.abs(), y.abs());
    let (sum, safe, step) = (x + y, x.pick(48, 480), x.pick(90, 600));
    let (large, small) = (sum.gt(two_to(safe)), sum.lt(two_to(-safe)));
    let factor =
        |step: i32| large.select(two_to(-step), small.select(x.constant(two_to(step)), 1.0));
    let (inward, outward) = (factor(step), factor(-step));
    let (a, b) = (x * inward, y * inward);
    let infinite = x.eq(f64::INFINITY) | y.eq(f64::INFINITY);
    infinite.select(f64::INFINITY, a.mad(a, b * b).sqrt() * outward)
}

fn power_of_positive<'a>(x: Float<'a>, y: Float<'a>, care: Care) -> Float<'a> {
    match care {
        Care::Full => exponential(log_wide(x).times_float(y)),
        Care::Relaxed => exp2(y * log2(x)),
    }
}

fn exponential(x: Wide<'_>) -> Float<'_> {
    let (near_one, power) = exp_wide(x);
    power.scale(near_one)
}

/// `usual`, unless `x` is not positive or an argument is not finite. `finish` then takes `|x|^y`,
/// which is NaN for 0^0, ∞^0 and 1^∞, and gives the result.
fn mend<'a>(
    x: Float<'a>,
    y: Float<'a>,
    usual: Float<'a>,
    finish: impl FnOnce(Float<'a>) -> Float<'a>,
) -> Float<'a> {
    let ordinary = x.gt(0.0) & (x + y.abs()).lt(f64::INFINITY);
    let [result] = (!ordinary).if_any([usual], || {
        let growth = (x.abs() - 1.0) * y;
        let limit = growth.lt(0.0).select(0.0, growth * f64::INFINITY);
        [finish((x.is_special() | !y.is_finite()).select(limit, usual))]
    });
    result
}

fn signed<'a>(size: Float<'a>, base: Float<'a>, odd: Mask<'a>) -> Float<'a> {
    odd.select(size.copysign(base), size)
}

/// An `i32` has more bits than a `float`.
fn widened<'a>(n: Int<'a>, like: Float<'a>) -> Wide<'a> {
    Wide::ordered_sum((n & !0xff).to_float(like), (n & 0xff).to_float(like))
}
