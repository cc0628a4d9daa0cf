//! Fused multiply-add, exactly, on hardware without it.
//!
//! Follows Boldo and Melquiond, "Emulation of a FMA and correctly-rounded sums: proved algorithms
//! using rounding to odd" (IEEE Transactions on Computers, 2008).

use super::emitter::Placement;
use super::lanes::{Float, two_to};
use super::representation::{frexp, ldexp};
use super::wide::{Wide, round_to_odd};

pub(super) fn fma<'a>(a: Float<'a>, b: Float<'a>, c: Float<'a>) -> Float<'a> {
    let (emitter, capabilities) = (a.emitter, a.emitter.capabilities);
    if a.width() == 32 && capabilities.f64 && capabilities.i64 {
        return fma_of_narrower(a.resized(64), b.resized(64), c.resized(64)).resized(32);
    }
    let args = [a.value, b.value, c.value];
    let function = emitter.function("fma_scaled", Placement::Shared, (a.ty(), &args), |params| {
        scaled_fma(std::array::from_fn(|k| emitter.float(params[k]))).value
    });
    emitter.float(emitter.b.call(function, &args))
}

/// For arguments from a format of less than half the precision, so that the product is exact. The
/// result is to be rounded to that format.
pub(super) fn fma_of_narrower<'a>(a: Float<'a>, b: Float<'a>, c: Float<'a>) -> Float<'a> {
    round_to_odd(Wide::sum(a * b, c))
}

/// Works on the factors' fractions, where nothing overflows or underflows.
fn scaled_fma([a, b, c]: [Float<'_>; 3]) -> Float<'_> {
    let ([(a_part, a_exponent), (b_part, b_exponent)], (c_part, c_exponent)) =
        ([a, b].map(frexp), frexp(c));
    let (exponent, precision) = (a_exponent + b_exponent, a.fraction_bits() + 1);
    // Far below the product, only the addend's sign counts. Far above, the product does not count.
    let (lead, most) = (c_exponent - exponent, precision + 3);
    let addend = c_part * (lead.clamped(-2 * precision - 4, most) + a.bias()).as_exponent();

    let product = Wide::product_of_halves(a_part, b_part, rounded_halves);
    let sum = Wide::sum(addend, product.high);
    let exact = Wide::sum(sum.high, round_to_odd(Wide::sum(sum.low, product.low)));

    // A subnormal result is rounded a second time, which goes wrong only from an exact tie.
    let result = ldexp(exact.high, exponent);
    let dropped = exact.high - ldexp(result, -exponent);
    let least = a.constant(a.least_normal() * two_to(-a.fraction_bits()));
    let tie = (dropped.abs() * 2.0).eq(ldexp(least, -exponent));
    let beyond = exact.low.times_sign(dropped).gt(0.0) & dropped.is_nonzero();
    let result =
        (tie & beyond).select((result + least.copysign(dropped)).copysign(exact.high), result);

    let only_addend = !c.is_finite() | (lead.gt(most) & c.is_nonzero());
    (a.is_special() | b.is_special()).select(a * b + c, only_addend.select(c, result))
}

/// Veltkamp's split. Its low half has a sign, so that all four products of halves are exact.
fn rounded_halves(x: Float<'_>) -> Wide<'_> {
    let spread = x * (two_to(x.pick(12, 27)) + 1.0);
    let high = spread - (spread - x);
    Wide { high, low: x - high }
}
