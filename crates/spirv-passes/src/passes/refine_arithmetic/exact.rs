//! Correctly rounded quotients and roots, from estimates that are good to about 20 bits.
//!
//! The significands are taken as integers. A candidate that is a few units off leaves a remainder
//! so small that wrapping arithmetic of the float's own width gives it exactly. The remainder then
//! says how far to move. This needs no fused multiply-add, which Vulkan does not promise.

use ir_core::{Builder, FloatPredicate, Type, Value};

/// With `subnormals`, those are right wherever the device keeps them. Otherwise they count as zero.
pub(super) fn divide<'m>(
    b: &Builder<'m>,
    x: Value<'m>,
    y: Value<'m>,
    subnormals: bool,
) -> Value<'m> {
    let f = Format::new(b, x.ty());
    let (above, below) = (f.unpack(x, subnormals), f.unpack(y, subnormals));
    // Doubling a smaller dividend puts the quotient between 1 and 2.
    let doubled = b.zext(b.ult(above.significand, below.significand), f.small);
    let exponent = b.sub(b.sub(above.exponent, below.exponent), doubled);
    let (dividend, scaled) = f.raise(above.significand, doubled);
    let (divisor, unit) = (below.significand, f.raise(below.significand, f.small.zero()).0);

    let inverse = f.improve(b.div(1.0, unit), |inverse| b.sub(1.0, b.mul(unit, inverse)));
    let candidate = f.significand_of(b.mul(dividend, inverse));
    let rest = b.sub(scaled, b.mul(candidate, divisor));
    let step = f.nearest(rest, inverse);
    let rest = b.sub(rest, b.mul(step, divisor));
    // No quotient lies halfway between two normal numbers.
    let last = f.sign(b.gt(b.shl(rest, 1), divisor), b.lt(b.shl(rest, 1), b.neg(divisor)));
    let quotient = b.add(b.add(candidate, step), last);

    let mut tiny = f.int.zero();
    if subnormals {
        let side = b.select(b.eq(last, 0), f.sign(b.gt(rest, 0), b.lt(rest, 0)), b.neg(last));
        tiny = f.denormalize(quotient, side, exponent);
    }
    let finite = b.select(b.lt(exponent, 1 - f.bias), tiny, f.pack(quotient, exponent));
    let infinity = f.int.const_int((2 * i64::from(f.bias) + 1) << f.fraction_bits);
    let overflows = b.or(b.gt(exponent, f.bias), b.or(above.is_huge, below.is_zero));
    let vanishes = b.or(above.is_zero, below.is_huge);
    let size = b.select(vanishes, 0, b.select(overflows, infinity, finite));
    let signs = b.xor(b.bitcast(x, f.int), b.bitcast(y, f.int));
    let alike = b.or(b.and(above.is_zero, below.is_zero), b.and(above.is_huge, below.is_huge));
    let is_nan = b.or(b.fcmp(FloatPredicate::Uno, x, y), alike);
    b.select(is_nan, f64::NAN, f.with_sign(size, signs))
}

/// `subnormals` is as for [`divide`].
pub(super) fn square_root<'m>(b: &Builder<'m>, x: Value<'m>, subnormals: bool) -> Value<'m> {
    let f = Format::new(b, x.ty());
    let parts = f.unpack(x, subnormals);
    let (square, scaled) = f.raise(parts.significand, b.and(parts.exponent, 1));

    let estimate = b.div(1.0, b.elementwise("llvm.sqrt", &[square]));
    let error = |inverse| b.mul(b.sub(1.0, b.mul(b.mul(square, inverse), inverse)), 0.5);
    let inverse = f.improve(estimate, error);
    let rest_of = |root| b.sub(scaled, b.mul(root, root));
    let candidate = f.significand_of(b.mul(square, inverse));
    let root = b.add(candidate, f.nearest(rest_of(candidate), b.mul(inverse, 0.5)));
    // (root ± ½)² is root² ± root + ¼.
    let rest = rest_of(root);
    let root = b.add(root, f.sign(b.gt(rest, root), b.le(rest, b.neg(root))));

    let ordinary = b.bitcast(f.pack(root, b.ashr(parts.exponent, 1)), f.ty);
    let positive = b.select(b.lt(x, 0.0), f64::NAN, b.select(parts.is_huge, x, ordinary));
    b.select(parts.is_zero, f.with_sign(f.int.zero(), b.bitcast(x, f.int)), positive)
}

/// `float` or `double`, with any number of lanes.
struct Format<'a, 'm> {
    b: &'a Builder<'m>,
    ty: Type<'m>,
    /// The integer of the same width.
    int: Type<'m>,
    /// The type of exponents.
    small: Type<'m>,
    fraction_bits: i32,
    bias: i32,
}

/// A number's magnitude, as `significand · 2^(exponent - fraction_bits)`.
struct Parts<'m> {
    significand: Value<'m>,
    exponent: Value<'m>,
    /// Whether it counts as zero instead.
    is_zero: Value<'m>,
    /// Whether it is an infinity or a NaN instead.
    is_huge: Value<'m>,
}

impl<'a, 'm> Format<'a, 'm> {
    fn new(b: &'a Builder<'m>, ty: Type<'m>) -> Self {
        let (fraction_bits, bias) = if ty.scalar_bits() == 64 { (52, 1023) } else { (23, 127) };
        let small = ty.with_scalar(b.module().i32());
        Self { b, ty, int: ty.as_int(), small, fraction_bits, bias }
    }

    fn unpack(&self, x: Value<'m>, subnormals: bool) -> Parts<'m> {
        let (b, one) = (self.b, 1i64 << self.fraction_bits);
        let field_of = |x| {
            let upper = b.lshr(b.bitcast(x, self.int), self.fraction_bits);
            b.and(b.convert_unsigned(upper, self.small), 2 * self.bias + 1)
        };
        let (mut x, mut bias) = (x, self.small.const_int(self.bias));
        if subnormals {
            let is_tiny = b.eq(field_of(x), 0);
            x = b.select(is_tiny, b.mul(x, one as f64), x);
            bias = b.select(is_tiny, self.bias + self.fraction_bits, bias);
        }
        let field = field_of(x);
        Parts {
            significand: b.or(b.and(b.bitcast(x, self.int), one - 1), one),
            exponent: b.sub(field, bias),
            is_zero: b.eq(field, 0),
            is_huge: b.eq(field, 2 * self.bias + 1),
        }
    }

    /// The bits of a normal number.
    fn pack(&self, significand: Value<'m>, exponent: Value<'m>) -> Value<'m> {
        let b = self.b;
        let field = b.convert_unsigned(b.add(exponent, self.bias - 1), self.int);
        b.add(b.shl(field, self.fraction_bits), significand)
    }

    /// A significand with an `exponent` of 0 or 1: as a float, and as the low bits of an integer
    /// with twice as many bits after the point.
    fn raise(&self, significand: Value<'m>, exponent: Value<'m>) -> (Value<'m>, Value<'m>) {
        let b = self.b;
        let shifted = b.shl(significand, self.fraction_bits);
        let scaled = b.select(b.eq(exponent, 0), shifted, b.shl(shifted, 1));
        (b.bitcast(self.pack(significand, exponent), self.ty), scaled)
    }

    /// Of a number from 1 to 2. Just outside, it is off by a few units.
    fn significand_of(&self, x: Value<'m>) -> Value<'m> {
        self.b.sub(self.b.bitcast(x, self.int), i64::from(self.bias - 1) << self.fraction_bits)
    }

    /// Takes the steps of Newton's method that a `double` needs, given its relative `error`.
    fn improve(&self, estimate: Value<'m>, error: impl Fn(Value<'m>) -> Value<'m>) -> Value<'m> {
        let steps = if self.ty.scalar_bits() == 64 { 2 } else { 0 };
        (0..steps).fold(estimate, |x, _| self.b.add(x, self.b.mul(x, error(x))))
    }

    /// About the integer that is nearest to `rest · factor / 2^fraction_bits`.
    fn nearest(&self, rest: Value<'m>, factor: Value<'m>) -> Value<'m> {
        let (b, dropped) = (self.b, self.ty.scalar_bits() as i32 - 32);
        let leading =
            b.convert_signed(b.convert_signed(b.ashr(rest, dropped), self.small), self.ty);
        let units = b.mul(b.mul(leading, factor), 2f64.powi(dropped - self.fraction_bits));
        let rounded = b.convert_signed(b.elementwise("llvm.roundeven", &[units]), self.small);
        b.convert_signed(rounded, self.int)
    }

    /// 1, -1 or 0.
    fn sign(&self, up: Value<'m>, down: Value<'m>) -> Value<'m> {
        self.b.select(up, 1, self.b.sext(down, self.int))
    }

    /// The bits of a subnormal number. `side` is the sign of what rounding took off `significand`,
    /// and settles what would otherwise look like a tie.
    fn denormalize(
        &self,
        significand: Value<'m>,
        side: Value<'m>,
        exponent: Value<'m>,
    ) -> Value<'m> {
        let b = self.b;
        let extended = b.add(b.shl(significand, 2), side);
        let places = b.umin(b.sub(2 - self.bias, exponent), self.fraction_bits + 3);
        let half = b.convert_unsigned(places, self.int);
        let is_odd = b.and(b.lshr(b.lshr(extended, half), 1), 1);
        let nudge = b.add(b.sub(b.shl(self.int.const_int(1), half), 1), is_odd);
        b.lshr(b.lshr(b.add(extended, nudge), half), 1)
    }

    /// The float with the bits of `size` and the top bit of `sign`.
    fn with_sign(&self, size: Value<'m>, sign: Value<'m>) -> Value<'m> {
        let (b, top) = (self.b, self.ty.scalar_bits() - 1);
        b.bitcast(b.or(size, b.and(sign, b.shl(self.int.const_int(1), top))), self.ty)
    }
}
