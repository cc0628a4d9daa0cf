//! Conversions between number types, with saturation and each rounding mode.
//!
//! Hardware rounds to nearest, and changing its mode is slow where it is possible at all. So a
//! directed conversion to a float rounds to nearest, converts back to see on which side of the
//! exact value that fell, and steps to the neighbouring float if it was the wrong one.

use ir_core::{Builder, Type, Value};

use super::{Sign, integer, precision, relational};

/// Which of the two neighbours of a value a conversion gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// The nearer one, or in a tie the even one: OpenCL's `_rte`.
    NearestEven,
    /// The one nearer to zero: `_rtz`.
    TowardZero,
    /// The greater one: `_rtp`.
    Up,
    /// The lesser one: `_rtn`.
    Down,
}

/// What a conversion to an integer does with a value that is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// An integer keeps its low bits. A float gives some value, but never poison.
    Unchecked,
    /// It gives the nearest integer in range, and 0 for a NaN.
    Saturate,
}

/// The integer `x`, of sign `from`, as the integer type `to`, which has as many lanes.
pub fn int_to_int<'m>(
    b: &Builder<'m>,
    (from, mut x): (Sign, Value<'m>),
    (sign, to): (Sign, Type<'m>),
    overflow: Overflow,
) -> Value<'m> {
    if overflow == Overflow::Saturate {
        let ((low, high), (least, greatest)) = (from.range(x.ty()), sign.range(to));
        if low < least {
            x = integer::max(b, from, x, x.ty().const_int(least));
        }
        if high > greatest {
            x = integer::min(b, from, x, x.ty().const_int(greatest));
        }
    }
    from.convert(b, x, to)
}

/// The float `x` as the integer type `to`, which has as many lanes.
pub fn float_to_int<'m>(
    b: &Builder<'m>,
    x: Value<'m>,
    (sign, to): (Sign, Type<'m>),
    rounding: Rounding,
    overflow: Overflow,
) -> Value<'m> {
    let x = if x.ty().scalar_bits() == 16 { b.convert_signed(x, floats_like(x)) } else { x };
    let x = match rounding {
        Rounding::NearestEven => b.elementwise("llvm.roundeven", &[x]),
        Rounding::TowardZero => x,
        Rounding::Up => b.elementwise("llvm.ceil", &[x]),
        Rounding::Down => b.elementwise("llvm.floor", &[x]),
    };
    if overflow == Overflow::Unchecked {
        return b.freeze(sign.convert(b, x, to));
    }
    // `llvm.fptosi.sat` would say all this, but x86 runs it lane by lane.
    let (least, greatest) = sign.range(to);
    let floor = x.ty().const_int(least);
    let raised = b.select(b.gt(x, floor), x, floor);
    let saturated = if to.scalar_bits() <= precision(x.ty()) {
        sign.convert(b, super::common::min(b, raised, x.ty().const_int(greatest)), to)
    } else {
        let beyond = b.ge(x, x.ty().const_int(greatest + 1));
        b.select(beyond, to.const_int(greatest), b.freeze(sign.convert(b, raised, to)))
    };
    if least == 0 { saturated } else { b.select(relational::is_nan(b, x), 0, saturated) }
}

/// The integer `x`, of sign `from`, as the float type `to`, which has as many lanes.
pub fn int_to_float<'m>(
    b: &Builder<'m>,
    (from, x): (Sign, Value<'m>),
    to: Type<'m>,
    rounding: Rounding,
) -> Value<'m> {
    if to.scalar_bits() == 16 {
        // Rounding twice is harmless: a float is exact wherever a half is finite.
        let float = int_to_float(b, (from, x), floats_like(x), Rounding::NearestEven);
        return float_to_float(b, float, to, rounding);
    }
    let nearest = from.convert(b, x, to);
    if rounding == Rounding::NearestEven || x.ty().scalar_bits() <= precision(to) {
        return nearest;
    }
    // The largest integers round to a power of two that has no way back.
    let beyond = b.ge(nearest, to.const_int(from.range(x.ty()).1 + 1));
    let back = b.select(beyond, x, b.freeze(from.convert(b, nearest, x.ty())));
    let (above, below) = match from {
        Sign::Signed => (b.gt(back, x), b.lt(back, x)),
        Sign::Unsigned => (b.ugt(back, x), b.ult(back, x)),
    };
    redirect(b, nearest, b.or(beyond, above), below, rounding)
}

/// The float `x` as the float type `to`, which has as many lanes.
pub fn float_to_float<'m>(
    b: &Builder<'m>,
    x: Value<'m>,
    to: Type<'m>,
    rounding: Rounding,
) -> Value<'m> {
    let nearest = b.convert_signed(x, to);
    if rounding == Rounding::NearestEven || x.ty().scalar_bits() <= to.scalar_bits() {
        return nearest;
    }
    let back = b.convert_signed(nearest, x.ty());
    redirect(b, nearest, b.gt(back, x), b.lt(back, x), rounding)
}

/// Corrects `nearest`, given whether it is `above` or `below` the exact value. Floats of one sign
/// are ordered as their bits are, so a step is an integer addition, also from an infinity.
fn redirect<'m>(
    b: &Builder<'m>,
    nearest: Value<'m>,
    above: Value<'m>,
    below: Value<'m>,
    rounding: Rounding,
) -> Value<'m> {
    let bits = b.bitcast(nearest, nearest.ty().as_int());
    let (negative, one) = (b.lt(bits, 0), bits.ty().const_int(1));
    let (wrong, step) = match rounding {
        Rounding::NearestEven => return nearest,
        Rounding::TowardZero => (b.select(negative, below, above), b.neg(one)),
        Rounding::Up => (below, b.select(negative, -1, one)),
        Rounding::Down => (above, b.select(negative, one, -1)),
    };
    b.bitcast(b.select(wrong, b.add(bits, step), bits), nearest.ty())
}

fn floats_like(x: Value<'_>) -> Type<'_> {
    x.ty().with_scalar(x.module().f32())
}
