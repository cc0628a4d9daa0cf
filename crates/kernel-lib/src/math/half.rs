//! Conversions to and from `half`, with or without instructions for them.
//!
//! All arithmetic on `half` is done in `float` and rounded. For `+`, `-`, `*`, `/` and `sqrt` that
//! is the same as rounding once, since `float` has over twice the precision.

use super::lanes::{Float, two_to};
use super::wide::{Wide, round_to_odd};

/// The fraction bits that `float` has more than `half`.
const EXTRA_BITS: i32 = 13;
/// The difference of the exponents' biases, in a `float`'s exponent field.
const REBIAS: i32 = (127 - 15) << 23;
const INFINITY: i32 = 0x7c00;
const QUIET_NAN: i32 = 0x7e00;
const LEAST_NORMAL: i32 = 0x400;
const SIGN: i32 = 0x8000;

/// A `half` as a `float`.
pub(super) fn widen(x: Float<'_>) -> Float<'_> {
    if x.emitter.capabilities.half_conversions {
        return x.resized(32);
    }
    let bits = x.bits().resized(32);
    let size = bits & (SIGN - 1);
    let moved = (size << EXTRA_BITS) + REBIAS;
    let normal = size.lt(INFINITY).select_int(moved, moved + REBIAS).as_float();
    let result = size.lt(LEAST_NORMAL).select(size.to_float(normal) * two_to(-24), normal);
    (result.bits() | ((bits & SIGN) << 16)).as_float()
}

/// The `half` nearest to a `float` or a `double`.
pub(super) fn narrow(x: Float<'_>) -> Float<'_> {
    if x.width() == 64 {
        // The error's sign is all that counts, and scaling keeps it from underflowing.
        let high = x.resized(32);
        let low = ((x - high.resized(64)) * two_to(64)).resized(32);
        return narrow(round_to_odd(Wide { high, low }));
    }
    if x.emitter.capabilities.half_conversions {
        return x.resized(16);
    }
    let (size, bits) = (x.abs(), x.abs().bits());
    // The last bit of ½ is worth the least subnormal, so adding ½ rounds.
    let subnormal = (size + 0.5).bits() - x.constant(0.5).bits();
    let nearly_half_an_ulp = (1 << (EXTRA_BITS - 1)) - 1;
    let normal = (bits + (nearly_half_an_ulp - REBIAS) + ((bits >> EXTRA_BITS) & 1)) >> EXTRA_BITS;
    let finite = size.lt(two_to(-14)).select_int(subnormal, normal);
    let other = x.is_nan().select_int(((bits >> EXTRA_BITS) & 0x3ff) | QUIET_NAN, INFINITY);
    let result = size.lt(two_to(16)).select_int(finite, other);
    (result | ((x.bits() >> 16) & SIGN)).resized(16).as_float()
}
