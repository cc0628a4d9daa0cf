//! Reduces an angle of any size, one lane at a time.
//!
//! Follows Payne and Hanek, "Radian reduction for trigonometric functions" (1983): the mantissa is
//! multiplied by just those digits of 1/π that reach the product's last whole digit and its
//! fraction. Digits have 12 bits for `float` and 27 for `double`, so that three products add up
//! within an integer of the float's own width.

use ir_core::{AddressSpace, Value};

use super::coefficients::{INVERSE_PI_DIGITS, PI};
use super::lanes::{Float, Int, two_to};
use super::wide::Wide;

/// The fraction's digits. A `float` cancels up to 30 of their bits, and a `double` 62.
const FRACTION_DIGITS: usize = 6;
/// The zeros before the first digit of 1/π, which the smallest arguments reach.
const LEADING_ZEROS: i32 = 3;

/// What to take off an angle.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Period {
    /// `count·π`
    Sine,
    /// `(count - ½)·π`
    Cosine,
    /// `count·π/2`
    Tangent,
}

/// The least remainder of the scalar `x`, which is above 2^12, and the low bits of the count.
pub(super) fn reduce_huge(x: Float<'_>, period: Period) -> (Float<'_>, Int<'_>) {
    let (width, fraction_bits) = (x.pick(12, 27), x.fraction_bits());
    let (digit_mask, half_digit) = ((1 << width) - 1, 1 << (width - 1));
    let doubled = i32::from(period == Period::Tangent);

    // The clamp changes no valid argument, and keeps any other inside the table.
    let offset = (LEADING_ZEROS - 1) * width + doubled - x.bias() - fraction_bits;
    let place = ((x.bits() >> fraction_bits) + offset).clamped(0, 2 * x.bias() + 1 + offset);
    let first = place.divided(width);
    let shift = place - first * width;
    let mantissa = (x.bits() & ((1i64 << fraction_bits) - 1)) | (1i64 << fraction_bits);
    let upper = mantissa >> (-shift + width);
    let factors = [(mantissa << shift) & digit_mask, upper & digit_mask, upper >> width];

    let digits = load_digits(x, first, FRACTION_DIGITS + factors.len());
    let column =
        |k: usize| factors[0] * digits[k] + factors[1] * digits[k + 1] + factors[2] * digits[k + 2];
    let mut columns: Vec<_> = (0..=FRACTION_DIGITS).map(column).collect();
    // Half a period, added here and taken off below, rounds the count to the nearest.
    columns[1] = columns[1] + if period == Period::Cosine { 2 * half_digit } else { half_digit };
    for k in (1..=FRACTION_DIGITS).rev() {
        columns[k - 1] = columns[k - 1] + (columns[k] >> width);
        columns[k] = columns[k] & digit_mask;
    }
    columns[1] = columns[1] - half_digit;

    let term = |k: usize| columns[k].to_float(x) * two_to(-width * k as i32 - doubled);
    let fraction = (3..=FRACTION_DIGITS).fold(Wide::ordered_sum(term(1), term(2)), |sum, k| {
        let next = Wide::ordered_sum(sum.high, term(k));
        Wide { high: next.high, low: next.low + sum.low }
    });
    let remainder = fraction.times(Wide::constant(x, &PI)).rounded();
    (x.is_finite().select(remainder, f64::NAN), columns[0])
}

fn load_digits<'a>(like: Float<'a>, first: Int<'a>, count: usize) -> Vec<Int<'a>> {
    let (emitter, b) = (like.emitter, &like.emitter.b);
    let (table, digit) = (table(like), b.module().i32());
    let load = |k: usize| {
        let address = b.element_ptr(digit, table, (first + k).resized(32));
        emitter.int(b.load(digit, address)).resized(like.width())
    };
    (0..count).map(load).collect()
}

fn table(like: Float<'_>) -> Value<'_> {
    let module = like.ty().module();
    let zeros = (0..LEADING_ZEROS).map(|_| 0.0);
    let digits = zeros.chain(like.numbers(&INVERSE_PI_DIGITS));
    let digits: Vec<_> = digits.map(|digit| module.i32().const_int(digit as i64)).collect();
    let value = module.i32().array(digits.len() as u64).const_aggregate(&digits);
    *module.add_constant("math.inverse_pi", value, AddressSpace::Constant)
}
