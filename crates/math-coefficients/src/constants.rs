//! Constants that need more bits than one float has.

use num_bigint::BigInt;

use crate::Precision;
use crate::functions::{exp, half_ln_two_pi, ln};
use crate::real::{ONE, Real, real};

/// The fraction bits of a fixed-point number: enough to reduce the largest `double`.
const POINT: u64 = 1400;

/// Each constant's name, description, and numbers for single and double precision.
pub(crate) fn all() -> Vec<(&'static str, &'static str, [Vec<f64>; 2])> {
    let pi = pi();
    let parts = |value: &BigInt, single: &[u64], double: &[u64]| {
        [single, double].map(|widths| split(value.clone(), widths))
    };
    let wide = |value| parts(&fixed(value), &[24; 2], &[53; 2]);
    let (ln2, ln10) = (ln(real(2.0)), ln(real(10.0)));
    let short = |value| parts(&fixed(value), &[15, 24], &[42, 53]);
    vec![
        ("LN_2", "ln 2. Any exponent times the first part is exact.", short(ln2)),
        ("LOG10_2", "log₁₀ 2. Any exponent times the first part is exact.", short(ln2 / ln10)),
        ("LOG10_E", "log₁₀ e.", wide(ONE / ln10)),
        (
            "SIXTEENTHS",
            "2^(k/16).",
            [Vec::new(), (0..16).map(|k| exp(ln2 * f64::from(k) / 16.0).high).collect()],
        ),
        ("TWELFTH", "1/12.", wide(ONE / 12.0)),
        ("HALF_LN_2PI", "½·ln 2π.", wide(half_ln_two_pi())),
        ("PI", "π.", parts(&pi, &[24; 3], &[53; 3])),
        (
            "PI_SHORT",
            "π. All parts but the last have at most half of the precision.",
            parts(&pi, &[12, 12, 12, 24], &[26, 26, 26, 53]),
        ),
        (
            "INVERSE_PI_DIGITS",
            "The fraction of 1/π, in digits of 12 or 27 bits.",
            Precision::BOTH.map(|precision| inverse_digits(&pi, precision)),
        ),
    ]
}

/// Machin's formula.
fn pi() -> BigInt {
    let arccot = |n: u32| {
        let (mut sum, mut power, mut odd) = (BigInt::ZERO, (BigInt::from(1) << POINT) / n, 1);
        while power != BigInt::ZERO {
            sum += &power / odd;
            power = -power / (n * n);
            odd += 2;
        }
        sum
    };
    arccot(5) * 16 - arccot(239) * 4
}

fn fixed(value: Real) -> BigInt {
    let part = |part: f64| BigInt::from((part * (1u128 << 120) as f64) as i128) << (POINT - 120);
    part(value.high) + part(value.low)
}

/// Floats of so many significant bits whose sum is nearest to `rest`.
fn split(mut rest: BigInt, widths: &[u64]) -> Vec<f64> {
    let take = |&width: &u64| {
        let dropped = rest.bits() - width;
        let digits: BigInt = ((&rest >> (dropped - 1)) + 1) >> 1;
        rest -= &digits << dropped;
        let unit = f64::from_bits((1023 + dropped - POINT) << 52);
        i64::try_from(digits).expect("a part has at most 53 bits") as f64 * unit
    };
    widths.iter().map(take).collect()
}

fn inverse_digits(pi: &BigInt, precision: Precision) -> Vec<f64> {
    let inverse = (BigInt::from(1) << (2 * POINT)) / pi;
    let (width, count) = precision.pick((12, 18), (27, 46));
    let digit = |k: u64| {
        let digit = (&inverse >> (POINT - k * width)) % (1u32 << width);
        f64::from(u32::try_from(digit).expect("a digit has at most 27 bits"))
    };
    (1..=count).map(digit).collect()
}
