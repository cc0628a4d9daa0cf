//! The error and gamma functions, in double-double.

use super::double_double::{PI, Wide, wide};
use super::elementary::{Angle, exp, ln};

/// Where erf's series gives way to erfc's continued fraction.
const TAIL: f64 = 3.0;

pub(super) fn erf(x: f64) -> f64 {
    match x.abs() {
        0.0 => x,
        ..1e-200 => x * std::f64::consts::FRAC_2_SQRT_PI,
        ..TAIL => erf_near_zero(x).high,
        size => (-erfc_tail(size) + 1.0).high.copysign(x),
    }
}

pub(super) fn erfc(x: f64) -> f64 {
    match x {
        TAIL.. => erfc_tail(x).high,
        _ if x > -TAIL => (-erf_near_zero(x) + 1.0).high,
        _ => (-erfc_tail(-x) + 2.0).high,
    }
}

fn erf_near_zero(x: f64) -> Wide {
    let square = wide(x) * x;
    let sum = wide(x).series(|term, n| term * square / (n + 0.5));
    sum * exp(-square) * 2.0 / PI.sqrt()
}

fn erfc_tail(x: f64) -> Wide {
    if x > 28.0 {
        return wide(0.0);
    }
    let levels = (1..=120).rev().map(|n| f64::from(n) / 2.0);
    let fraction = levels.fold(wide(x), |below, numerator| wide(numerator) / below + x);
    if x.is_nan() { wide(x) } else { exp(-(wide(x) * x) - ln(fraction * PI.sqrt())) }
}

fn is_pole(x: f64) -> bool {
    x <= 0.0 && x == x.floor()
}

/// The sign of gamma, or 0 at a negative pole or a NaN.
pub(super) fn gamma_sign(x: f64) -> i32 {
    match x {
        0.0 => 1.0_f64.copysign(x) as i32,
        _ if x.is_nan() || is_pole(x) => 0,
        _ if x < 0.0 && x.floor() % 2.0 != 0.0 => -1,
        _ => 1,
    }
}

pub(super) fn lgamma(x: f64) -> f64 {
    const EULER: f64 = 0.577_215_664_901_532_9;
    const HALF_ZETA_2: f64 = 0.822_467_033_424_113_2;
    match x {
        _ if is_pole(x) => f64::INFINITY,
        _ if x.is_nan() || x > 1e300 => x * (x.ln() - 1.0),
        1.0 | 2.0 => 0.0,
        // Next to the zeros, Stirling's series cancels even double-double's digits.
        _ if (x - 1.0).abs() < 1e-9 => (x - 1.0) * (HALF_ZETA_2 * (x - 1.0) - EULER),
        _ if (x - 2.0).abs() < 1e-9 => {
            (x - 2.0) * ((HALF_ZETA_2 - 0.5) * (x - 2.0) + (1.0 - EULER))
        }
        _ => ln_abs_gamma(x).high,
    }
}

pub(super) fn tgamma(x: f64) -> f64 {
    match x {
        _ if x.abs() < 1e-30 => 1.0 / x,
        _ if x.is_nan() || is_pole(x) => f64::NAN,
        172.0.. => f64::INFINITY,
        _ => exp(ln_abs_gamma(x)).high * f64::from(gamma_sign(x)),
    }
}

fn ln_abs_gamma(x: f64) -> Wide {
    if x.abs() < 1e-30 {
        -ln(wide(x.abs()))
    } else if x < 0.0 {
        ln(PI / Angle::from_half_turns(x).sin().abs()) - stirling(wide(1.0) - x)
    } else {
        stirling(wide(x))
    }
}

/// The logarithm of gamma, for positive `x`.
fn stirling(mut x: Wide) -> Wide {
    /// Bernoulli's numbers B(2n) over 2n(2n - 1).
    const TERMS: [(f64, f64); 10] = [
        (1.0, 12.0),
        (-1.0, 360.0),
        (1.0, 1260.0),
        (-1.0, 1680.0),
        (1.0, 1188.0),
        (-691.0, 360_360.0),
        (1.0, 156.0),
        (-3617.0, 122_400.0),
        (43867.0, 244_188.0),
        (-174_611.0, 125_400.0),
    ];
    let mut skipped = wide(1.0);
    while x.high < 40.0 {
        (skipped, x) = (skipped * x, x + 1.0);
    }
    let step = wide(1.0) / x / x;
    let tail = TERMS.iter().rfold(wide(0.0), |sum, &(top, bottom)| sum * step + wide(top) / bottom);
    (x - 0.5) * ln(x) - x + ln(PI * 2.0) * 0.5 + tail / x - ln(skipped)
}
