//! The error function and the gamma function.

use std::f64::consts::PI as ROUNDED_PI;

use super::coefficients::{ERF, ERF_TAIL, ERFC, HALF_LN_2PI, LGAMMA, STIRLING};
use super::exponential::{exp, exp_wide};
use super::lanes::{Float, Int, Mask, two_to};
use super::logarithm::log_wide;
use super::trigonometry::sinpi;
use super::wide::Wide;

/// From here on, Stirling's series is used. Below, the recurrence leads to Γ near 2.
const STIRLING_START: f64 = 8.0;

pub(super) fn erf(x: Float<'_>) -> Float<'_> {
    let size = x.abs();
    let near_zero = size.mad((x * x).polynomial(&ERF), size);
    let beyond_one = (size - 1.0).at_most(x.pick(3.0, 5.0)).at_least(0.0);
    let tail = exp(beyond_one.polynomial(&ERF_TAIL));
    size.lt(1.0).select(near_zero, 1.0 - tail).copysign(x)
}

/// Follows Shepherd and Laframboise, "Chebyshev approximation of (1 + 2x)·exp(x²)·erfc x" (1981).
pub(super) fn erfc(x: Float<'_>) -> Float<'_> {
    let (size, centre) = (x.abs().at_most(x.pick(10.2, 27.4)), x.pick(2.0, 4.0));
    // This is (x - k)/(x + k), with less rounding near zero, where the polynomial is steep.
    let ratio = (size / (size + centre)).mad(2.0, -1.0);
    let scaled = (ratio.polynomial(&ERFC) + 1.0) / size.mad(2.0, 1.0);
    let (near_one, power) = exp_wide(Wide::product(size, -size));
    let upper = power.scale(near_one * scaled);
    size.lt(two_to(-x.fraction_bits() - 3)).select(1.0, x.lt(0.0).select(2.0 - upper, upper))
}

pub(super) fn tgamma(x: Float<'_>) -> Float<'_> {
    let (size, near) = (x.abs(), Recurrence::new(x));
    let (far, reflected) = (size.ge(STIRLING_START), x.le(-STIRLING_START));
    let bounded = size.at_most(x.pick(50.0, 200.0));
    let Wide { high, low } = stirling(bounded).normalized();
    let logarithm = Wide {
        high: far.select(high.times_sign(x), near.ln_gamma),
        low: far.select(low.times_sign(x), 0.0),
    };
    let (near_one, power) = exp_wide(logarithm);
    // Γ(-a) = π / (a·sin(-πa)·Γ(a))
    let above = reflected.select(ROUNDED_PI, (far | !near.multiplies).select(1.0, near.product));
    let below =
        reflected.select(bounded * sinpi(x), (far | near.multiplies).select(1.0, near.product));
    let result = power.scale(near_one * above / below);
    (x.lt(0.0) & is_whole(x)).select(f64::NAN, result)
}

pub(super) fn lgamma(x: Float<'_>) -> Float<'_> {
    let (size, near) = (x.abs(), Recurrence::new(x));
    let (far, reflected) = (size.ge(STIRLING_START), x.le(-STIRLING_START));
    let factor = log_wide(reflected.select(size * sinpi(x) / ROUNDED_PI, near.product).abs());
    let main = stirling(size);
    let main = Wide { high: far.select(main.high, near.ln_gamma), low: far.select(main.low, 0.0) };
    // For a negative `x` the two logarithms can cancel, which is why both are wide.
    let weight = far.select(
        reflected.select(x.constant(1.0), 0.0),
        near.multiplies.select(x.constant(1.0), -1.0),
    );
    let sum = Wide::sum(main.high, factor.high * weight);
    let result = sum.high + factor.low.mad(weight, sum.low + main.low);
    let infinite = size.eq(f64::INFINITY) | main.high.eq(f64::INFINITY) | (x.le(0.0) & is_whole(x));
    infinite.select(f64::INFINITY, reflected.select(0.0 - result, result))
}

/// The sign of Γ. As OpenCL has it, that is 0 at zero and at the negative whole numbers.
pub(super) fn lgamma_sign(x: Float<'_>) -> Int<'_> {
    let half = x * 0.5;
    let negative = x.lt(0.0) & (x.gt(-1.0) | (half - half.floor()).gt(0.5));
    let one = x.bits().resized(32).constant(1);
    (x.le(0.0) & is_whole(x) & x.is_finite()).select_int(0, negative.select_int(-1, one))
}

fn is_whole(x: Float<'_>) -> Mask<'_> {
    x.round_even().eq(x)
}

/// Γ(x) for a small `x`, as Γ near 2 times or over a product of exact factors.
struct Recurrence<'a> {
    ln_gamma: Float<'a>,
    product: Float<'a>,
    multiplies: Mask<'a>,
}

impl<'a> Recurrence<'a> {
    fn new(x: Float<'a>) -> Self {
        let x = x.at_most(STIRLING_START).at_least(-STIRLING_START);
        let n = x.round_even();
        let (rest, multiplies) = (x - n, n.ge(2.0));
        // Down by x - 1, x - 2, … or up by x, x + 1, …
        let step = multiplies.select(x.constant(-1.0), 1.0);
        let (first, steps) = (multiplies.select(x - 1.0, x), (n - 2.0).abs());
        let factor = |k: f64| steps.gt(k).select(step.mad(k, first), 1.0);
        let later = (1..STIRLING_START as i32 + 2).map(|k| factor(k.into()));
        let product = later.fold(steps.gt(0.0).select(first, 1.0), |product, next| product * next);
        Self { ln_gamma: rest * rest.polynomial(&LGAMMA), product, multiplies }
    }
}

/// `ln Γ(x) = (x - ½)·(ln x - 1) + ½·ln 2π - ½ + …`, in extra precision.
fn stirling(x: Float<'_>) -> Wide<'_> {
    let (logarithm, constant) = (log_wide(x), Wide::constant(x, &HALF_LN_2PI));
    let main = Wide { high: logarithm.high - 1.0, ..logarithm }.times_float(x - 0.5);
    let inverse = 1.0 / x;
    let rest = inverse.mad((inverse * inverse).polynomial(&STIRLING), constant.low);
    main.plus_smaller(Wide { high: constant.high - 0.5, low: rest })
}
