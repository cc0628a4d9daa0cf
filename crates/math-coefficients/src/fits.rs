//! The polynomials that the library needs.

use crate::Precision;
use crate::functions::*;
use crate::real::{ONE, Real, real};

/// A polynomial `P` to find.
pub(crate) struct Fit {
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
    /// Where it is used, in single and in double precision.
    pub(crate) interval: [(f64, f64); 2],
    /// The error allowed in single and in double precision, in roundoffs, where it is wanted.
    pub(crate) tolerance: (Option<f64>, Option<f64>),
    /// The ideal `P(x)`, and how much an error there counts.
    pub(crate) target: fn(Real, Precision) -> (Real, Real),
}

/// For `f = 1 + x·P(x)`, with relative error.
fn after_one(x: Real, f: Real) -> (Real, Real) {
    ((f - 1.0) / x, x / f)
}

pub(crate) fn all() -> Vec<Fit> {
    let both = |tolerance| (Some(tolerance), Some(tolerance));
    let fit =
        |name, about, interval, tolerance, target| Fit { name, about, interval, tolerance, target };
    vec![
        fit("EXP", "`exp(r) = 1 + r·P(r)`.", [(-0.3467, 0.3467); 2], both(1.7), |r, _| {
            after_one(r, exp(r))
        }),
        fit(
            "EXP_NEAR",
            "`exp(r) = 1 + r·P(r)`, within ±ln 2/32.",
            [(-0.0217, 0.0217); 2],
            (None, Some(0.5)),
            |r, _| after_one(r, exp(r)),
        ),
        fit("EXP2", "`2^r = 1 + r·P(r)`.", [(-0.5, 0.5); 2], both(1.7), |r, _| {
            after_one(r, exp(r * ln(real(2.0))))
        }),
        fit("EXP10", "`10^r = 1 + r·P(r)`.", [(-0.1506, 0.1506); 2], both(0.6), |r, _| {
            after_one(r, exp(r * ln(real(10.0))))
        }),
        fit("EXPM1", "`exp(r) - 1 = r + r²·P(r)`.", [(-0.3467, 0.3467); 2], both(0.4), |r, _| {
            after_one(r, (exp(r) - 1.0) / r)
        }),
        fit(
            "LOG1P",
            "`ln(1 + f) = f + f²·P(f)`.",
            [(-0.25, 0.5); 2],
            (Some(0.7), None),
            |f, _| after_one(f, ln(f + 1.0) / f),
        ),
        fit(
            "LOG",
            "`2·atanh(s) = 2s + s³·P(s²)`.",
            [(0.0, 0.04); 2],
            (None, Some(0.5)),
            |z, _| {
                let (value, weight) = after_one(z, atanh_ratio(z));
                (value * 2.0, weight * 0.5)
            },
        ),
        fit(
            "LOG_WIDE",
            "`2·atanh(s/2) = s + s³·P(s²)`, or for `double`, `s + s³/12 + s⁵·P(s²)`.",
            [(0.0, 0.16); 2],
            (Some(0.01), Some(0.006)),
            |z, precision| {
                let (value, weight) = after_one(z, atanh_ratio(z * 0.25));
                precision.pick((value, weight), ((value - ONE / 12.0) / z, weight * z))
            },
        ),
        // A large float's multiple of π is found a little off, so `r` overshoots π/2.
        fit("SIN", "`sin(r) = r + r³·P(r²)`.", [(0.0, 2.5), (0.0, 2.468)], both(0.5), |z, _| {
            after_one(z, sin_ratio(z))
        }),
        fit(
            "TAN",
            "`tan(r) = r + r³·P(r²)`.",
            [(0.0, 0.634), (0.0, 0.618)],
            both(0.6),
            |z, _| after_one(z, sin_ratio(z) / cos_of_square(z)),
        ),
        fit("ASIN", "`asin(s) = s + s³·P(s²)`.", [(0.0, 0.25); 2], both(0.3), |z, _| {
            after_one(z, asin_ratio(z))
        }),
        fit("ATAN", "`atan(q) = q + q³·P(q²)`.", [(0.0, 1.0); 2], both(0.6), |z, _| {
            after_one(z, atan_ratio(z))
        }),
        fit(
            "CBRT",
            "`cbrt(m) = P(m)`, roughly.",
            [(0.75, 1.5); 2],
            (Some(400.0), Some(2e11)),
            |m, _| {
                let root = exp(ln(m) / 3.0);
                (root, ONE / root)
            },
        ),
        fit("ERF", "`erf(x) = x + x·P(x²)`.", [(0.0, 1.0); 2], both(3.0), |z, _| {
            (erf_ratio(z) - 1.0, ONE / erf_ratio(z))
        }),
        fit(
            "ERF_TAIL",
            "`erf(1 + u) = 1 - exp(P(u))`.",
            [(0.0, 3.0), (0.0, 5.0)],
            both(2.0),
            |u, precision| {
                let x = u + 1.0;
                let logarithm = ln(scaled_erfc(x)) - x * x;
                // The floor keeps the error small enough for `exp` to respond to it in proportion.
                (logarithm, exp(logarithm) + precision.roundoff() * 64.0)
            },
        ),
        fit(
            "ERFC",
            "`erfc(x)·exp(x²)·(1 + 2x) = 1 + P((x - k)/(x + k))`, for `k` = 2 or 4.",
            [(-1.0, 0.673), (-1.0, 0.746)],
            both(2.0),
            |q, precision| {
                let x = (q + 1.0) / (ONE - q) * precision.pick(2.0, 4.0);
                let value = scaled_erfc(x) * (x * 2.0 + 1.0);
                (value - 1.0, ONE / value)
            },
        ),
        fit("LGAMMA", "`ln Γ(2 + r) = r·P(r)`.", [(-0.5, 0.5); 2], both(0.7), |r, _| {
            let value = ln_gamma(r + 2.0) / r;
            (value, ONE / value)
        }),
        fit(
            "STIRLING",
            "`ln Γ(x) = (x - ½)·ln x - x + ½·ln 2π + P(1/x²)/x`.",
            [(0.0, 1.0 / 64.0); 2],
            both(0.2),
            |z, _| {
                let guess = real(1.0 / z.high.sqrt());
                let x = (guess + ONE / (z * guess)) * 0.5;
                (stirling_rest(x) * x, ONE / x)
            },
        ),
    ]
}
