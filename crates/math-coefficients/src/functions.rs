//! The functions to approximate, to about 100 bits, from their series.

use crate::real::{ONE, Real, ZERO, real};

/// `first + first·ratio(1) + first·ratio(1)·ratio(2) + …`, until the terms no longer count.
pub(crate) fn series(first: Real, ratio: impl Fn(f64) -> Real) -> Real {
    let (mut sum, mut term, mut k) = (first, first, 1.0);
    while term.high.abs() > sum.high.abs() * 1e-33 {
        term = term * ratio(k);
        sum = sum + term;
        k += 1.0;
    }
    sum
}

pub(crate) fn exp(x: Real) -> Real {
    if x.high < 0.0 { ONE / exp(-x) } else { series(ONE, |k| x / k) }
}

/// `atanh(s) / s`, where `z = s²`.
pub(crate) fn atanh_ratio(z: Real) -> Real {
    series(ONE, |k| z * (2.0 * k - 1.0) / (2.0 * k + 1.0))
}

pub(crate) fn ln(x: Real) -> Real {
    let near_one = |m: Real| {
        let s = (m - 1.0) / (m + 1.0);
        s * atanh_ratio(s * s) * 2.0
    };
    let (mut m, mut octaves) = (x, 0.0);
    while !(0.75..1.5).contains(&m.high) {
        (m, octaves) =
            if m.high < 1.0 { (m * 2.0, octaves - 1.0) } else { (m * 0.5, octaves + 1.0) };
    }
    near_one(m) + near_one(real(2.0)) * octaves
}

/// `atan(x) / x`, where `z = x²`, by Euler's series.
pub(crate) fn atan_ratio(z: Real) -> Real {
    let y = z / (z + 1.0);
    series(ONE / (z + 1.0), |k| y * (2.0 * k) / (2.0 * k + 1.0))
}

/// `sin(x) / x`, where `z = x²`.
pub(crate) fn sin_ratio(z: Real) -> Real {
    series(ONE, |k| -z / (2.0 * k * (2.0 * k + 1.0)))
}

/// `cos(x)`, where `z = x²`.
pub(crate) fn cos_of_square(z: Real) -> Real {
    series(ONE, |k| -z / (2.0 * k * (2.0 * k - 1.0)))
}

/// `asin(x) / x`, where `z = x²`.
pub(crate) fn asin_ratio(z: Real) -> Real {
    series(ONE, |k| z * ((2.0 * k - 1.0) * (2.0 * k - 1.0)) / (2.0 * k * (2.0 * k + 1.0)))
}

pub(crate) fn pi() -> Real {
    atan_ratio(ONE / 25.0) * 16.0 / 5.0 - atan_ratio(ONE / (239.0 * 239.0)) * 4.0 / 239.0
}

fn sqrt_pi() -> Real {
    let pi = pi();
    let guess = real(pi.high.sqrt());
    (guess + pi / guess) * 0.5
}

/// `erf(x) / x`, where `z = x²`.
pub(crate) fn erf_ratio(z: Real) -> Real {
    series(real(2.0), |k| -z * (2.0 * k - 1.0) / (k * (2.0 * k + 1.0))) / sqrt_pi()
}

/// `exp(x²)·erfc(x)`, by Laplace's continued fraction where that converges quickly.
pub(crate) fn scaled_erfc(x: Real) -> Real {
    if x.high < 2.5 {
        return exp(x * x) * (ONE - x * erf_ratio(x * x));
    }
    let tail = (1..=120).rev().fold(x, |tail, k| x + real(f64::from(k) / 2.0) / tail);
    ONE / (tail * sqrt_pi())
}

/// From here on, Stirling's series is good to 26 digits.
const STIRLING_START: f64 = 40.0;

pub(crate) fn half_ln_two_pi() -> Real {
    ln(pi() * 2.0) * 0.5
}

fn stirling_main(x: Real) -> Real {
    (x - 0.5) * ln(x) - x + half_ln_two_pi()
}

/// What Stirling's formula lacks of `ln Γ(x)`.
pub(crate) fn stirling_rest(x: Real) -> Real {
    if x.high < STIRLING_START {
        return ln_gamma(x) - stirling_main(x);
    }
    // The Bernoulli numbers B(2k), each over 2k(2k - 1).
    let numerators = [1.0, -1.0, 1.0, -1.0, 1.0, -691.0, 1.0, -3617.0];
    let denominators = [12.0, 360.0, 1260.0, 1680.0, 1188.0, 360_360.0, 156.0, 122_400.0];
    let terms = numerators.into_iter().zip(denominators).rev();
    terms.fold(ZERO, |sum, (above, below)| sum / (x * x) + real(above) / below) / x
}

pub(crate) fn ln_gamma(x: Real) -> Real {
    let (mut shifted, mut product) = (x, ONE);
    while shifted.high < STIRLING_START {
        (shifted, product) = (shifted + 1.0, product * shifted);
    }
    stirling_main(shifted) + stirling_rest(shifted) - ln(product)
}
