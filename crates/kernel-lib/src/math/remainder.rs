//! Exact remainders.
//!
//! While the quotient is short, one division and one exact multiplication find the remainder.
//! Longer quotients go out of line, where a loop takes as many bits at a time.

use super::lanes::{Float, Int, two_to};
use super::representation::{frexp, ldexp};
use super::wide::Wide;

pub(super) fn fmod<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    divide("fmod_long", x, y, |division| division.rest).copysign(x)
}

pub(super) fn remainder<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    divide("remainder_long", x, y, |division| division.to_nearest().rest).times_sign(x)
}

pub(super) fn remquo_quotient<'a>(x: Float<'a>, y: Float<'a>) -> Int<'a> {
    let low_bits = divide("remquo_long", x, y, |division| {
        let bits = (division.to_nearest().quotient & 0x7f).to_float(division.rest);
        division.rest.is_nan().select(0.0, bits)
    });
    low_bits.times_sign(x).times_sign(y).small_whole().resized(32)
}

/// A division of two numbers that are not negative.
#[derive(Clone, Copy)]
struct Division<'a> {
    divisor: Float<'a>,
    /// Only the low bits are right.
    quotient: Int<'a>,
    rest: Float<'a>,
}

impl Division<'_> {
    /// From a quotient that may be one too large, to the one that is rounded down.
    fn to_floor(self) -> Self {
        let over = self.rest.lt(0.0);
        let quotient = self.quotient - over.count(self.quotient);
        Self { quotient, rest: over.select(self.rest + self.divisor, self.rest), ..self }
    }

    /// From the quotient that is rounded down, to the nearest, or the even one of two.
    fn to_nearest(self) -> Self {
        let gap = self.divisor - self.rest;
        let up = self.rest.gt(gap) | (self.rest.eq(gap) & self.quotient.is_odd());
        let quotient = self.quotient + up.count(self.quotient);
        Self { quotient, rest: up.select(-gap, self.rest), ..self }
    }
}

/// What `finish` makes of the division of `|x|` by `|y|`, rounded down.
fn divide<'a>(
    name: &str,
    x: Float<'a>,
    y: Float<'a>,
    finish: impl Fn(Division<'a>) -> Float<'a>,
) -> Float<'a> {
    let (dividend, divisor) = (x.abs(), y.abs());
    let usual = finish(short_division(dividend, divisor).to_floor());
    // Zero divisors, infinite dividends and NaN give NaN by themselves, on either path.
    let long = (dividend / divisor).gt(two_to(step_bits(x)))
        | (dividend + divisor).gt(two_to(x.bias() - 1));
    long.redo_lanes(name, usual, [dividend, divisor], |[a, b]| finish(long_division(a, b)))
}

/// The quotient's bits that one step can take.
fn step_bits(x: Float<'_>) -> i32 {
    if x.has_fma() { x.pick(20, 48) } else { x.pick(9, 22) }
}

/// Divides to about the nearest quotient, which must be short.
fn short_division<'a>(dividend: Float<'a>, divisor: Float<'a>) -> Division<'a> {
    let (quotient, bits) = (dividend / divisor).nearest_multiple(1.0, 0);
    let rest = if dividend.has_fma() {
        (-quotient).mad(divisor, dividend)
    } else {
        let halves = Wide::halves(divisor);
        (dividend - quotient * halves.high) - quotient * halves.low
    };
    let shift = dividend.constant(1.5 * two_to(dividend.fraction_bits())).bits();
    Division { divisor, quotient: bits - shift, rest }
}

fn long_division<'a>(dividend: Float<'a>, divisor: Float<'a>) -> Division<'a> {
    let (emitter, bias) = (dividend.emitter, dividend.bias());
    let ((top, top_exponent), (bottom, exponent)) = (frexp(dividend), frexp(divisor));
    let start = [top.value, exponent.constant(0).value, (top_exponent - exponent).value];
    let end = emitter.b.do_while(&start, |state| {
        let (rest, quotient, left) =
            (emitter.float(state[0]), emitter.int(state[1]), emitter.int(state[2]));
        let bits = left.clamped(0, step_bits(dividend));
        let step = short_division(rest * (bits + bias).as_exponent(), bottom);
        let left = left - bits;
        (
            left.gt(0).value,
            vec![step.rest.value, ((quotient << bits) + step.quotient).value, left.value],
        )
    });
    let scaled =
        Division { divisor: bottom, quotient: emitter.int(end[1]), rest: emitter.float(end[0]) }
            .to_floor();
    let smaller = dividend.lt(divisor);
    let quotient = smaller.select_int(0, scaled.quotient);
    Division { divisor, quotient, rest: smaller.select(dividend, ldexp(scaled.rest, exponent)) }
}
