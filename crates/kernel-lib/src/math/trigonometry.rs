//! Sine, cosine and tangent.
//!
//! Sine and cosine share one polynomial: taking off a multiple of π, or an odd multiple of π/2,
//! leaves the sine of an angle within ±π/2. That reduction takes a few multiplications by the parts
//! of π. Larger arguments go out of line, to [`reduce_huge`].

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, PI as ROUNDED_PI};

use super::coefficients::{PI, PI_SHORT, SIN, TAN};
use super::exponential::reduce;
use super::huge_angles::{Period, reduce_huge};
use super::lanes::{Float, Int, Mask, two_to};

pub(super) fn sin(x: Float<'_>) -> Float<'_> {
    let size = x.abs();
    let (n, count) = size.nearest_multiple(FRAC_1_PI, 0);
    let usual = sine((reduce_by_pi(size, n), count));
    let huge = |[size]: [_; 1]| sine(reduce_huge(size, Period::Sine));
    is_huge(size).redo_lanes("sin_huge", usual, [size], huge).times_sign(x)
}

pub(super) fn cos(x: Float<'_>) -> Float<'_> {
    let size = x.abs();
    let (n, count) = size.mad(FRAC_1_PI, 0.5).nearest_multiple(1.0, 0);
    let usual = sine((reduce_by_pi(size, n - 0.5), count));
    let huge = |[size]: [_; 1]| sine(reduce_huge(size, Period::Cosine));
    is_huge(size).redo_lanes("cos_huge", usual, [size], huge)
}

pub(super) fn tan(x: Float<'_>) -> Float<'_> {
    let size = x.abs();
    let (n, count) = size.nearest_multiple(FRAC_2_PI, 0);
    let usual = tangent((reduce_by_pi(size, n * 0.5), count));
    let huge = |[size]: [_; 1]| tangent(reduce_huge(size, Period::Tangent));
    is_huge(size).redo_lanes("tan_huge", usual, [size], huge).times_sign(x)
}

pub(super) fn sinpi(x: Float<'_>) -> Float<'_> {
    let turn = modulo_two(x.abs());
    let size = turn.abs();
    // Adding zero makes a whole number's result +0, before it takes the argument's sign.
    (sine_of_turn(size.at_most(1.0 - size)).copysign(turn) + 0.0).times_sign(x)
}

pub(super) fn cospi(x: Float<'_>) -> Float<'_> {
    sine_of_turn(0.5 - modulo_two(x.abs()).abs())
}

pub(super) fn tanpi(x: Float<'_>) -> Float<'_> {
    sinpi(x) / cospi(x)
}

fn is_huge(size: Float<'_>) -> Mask<'_> {
    let exponent = if size.has_fma() { size.pick(18, 38) } else { size.pick(12, 20) };
    size.gt(two_to(exponent))
}

fn reduce_by_pi<'a>(x: Float<'a>, n: Float<'a>) -> Float<'a> {
    reduce(x, n, if x.has_fma() { &PI } else { &PI_SHORT })
}

/// `sin(r + count·π)`.
fn sine<'a>((r, count): (Float<'a>, Int<'a>)) -> Float<'a> {
    sine_reduced(r).negated_if_odd(count)
}

/// `tan(r + count·π/2)`.
fn tangent<'a>((r, count): (Float<'a>, Int<'a>)) -> Float<'a> {
    let near = r.odd_polynomial(&TAN);
    count.is_odd().select(-1.0 / near, near)
}

/// `sin(π·turn)`, for `turn` within ±½.
fn sine_of_turn(turn: Float<'_>) -> Float<'_> {
    sine_reduced(turn * ROUNDED_PI)
}

fn sine_reduced(r: Float<'_>) -> Float<'_> {
    let square = r * r;
    // Not fused: near π/2 the product then rounds to a value that cannot take the sum above 1.
    r + r * square * square.polynomial(&SIN)
}

/// What is left after the nearest even number, exactly.
fn modulo_two(x: Float<'_>) -> Float<'_> {
    (x * 0.5).round_even().mad(-2.0, x)
}
