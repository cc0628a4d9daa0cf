//! Scalars and vectors with operators, so that a function reads like its formula.
//!
//! The same Rust serves `float` and `double`. A plain number stands for a constant of the other
//! operand's type. No operation has fast-math flags, so LLVM keeps every rounding.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use ir_core::{FloatPredicate, Operand, Type, Value};

use super::emitter::Emitter;
use crate::capabilities::Primitive;

/// Numbers in each precision.
pub(super) struct Constants {
    pub(super) single: &'static [f32],
    pub(super) double: &'static [f64],
}

/// Horner's rule waits for each step, so longer polynomials run as two chains.
const LONGEST_CHAIN: usize = 8;

macro_rules! lanes {
    ($(#[$doc:meta])* $name:ident { $($trait:ident $method:ident $emit:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(super) struct $name<'a> {
            pub(super) emitter: &'a Emitter<'a>,
            pub(super) value: Value<'a>,
        }

        impl<'a> $name<'a> {
            fn with(self, value: Value<'a>) -> Self {
                Self { emitter: self.emitter, value }
            }
        }

        impl<'a> From<$name<'a>> for Operand<'a> {
            fn from(lanes: $name<'a>) -> Self {
                lanes.value.into()
            }
        }

        $(impl<'a, T: Into<Operand<'a>>> $trait<T> for $name<'a> {
            type Output = Self;
            #[track_caller]
            fn $method(self, other: T) -> Self {
                self.with(self.emitter.b.$emit(self.value, other))
            }
        })*
    };
}

lanes! {
    /// Floats.
    Float { Add add add, Sub sub sub, Mul mul mul, Div div div, }
}
lanes! {
    /// Wrapping integers. `>>` fills with zeros.
    Int {
        Add add add, Sub sub sub, Mul mul mul, BitAnd bitand and, BitOr bitor or, BitXor bitxor xor,
        Shl shl shl, Shr shr lshr,
    }
}
lanes! {
    /// Truth values.
    Mask { BitAnd bitand and, BitOr bitor or, BitXor bitxor xor, }
}

macro_rules! comparisons {
    ($name:ident: $($method:ident),*) => {
        impl<'a> $name<'a> {
            $(#[track_caller]
            pub(super) fn $method(self, other: impl Into<Operand<'a>>) -> Mask<'a> {
                self.emitter.mask(self.emitter.b.$method(self.value, other))
            })*
        }
    };
}
comparisons!(Float: eq, ne, lt, le, gt, ge);
comparisons!(Int: eq, ne, lt, gt);

macro_rules! constant_first {
    ($($trait:ident $method:ident),*) => {
        $(impl<'a> $trait<Float<'a>> for f64 {
            type Output = Float<'a>;
            fn $method(self, other: Float<'a>) -> Float<'a> {
                other.constant(self).$method(other)
            }
        })*
    };
}
constant_first!(Sub sub, Div div);

impl Neg for Float<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.with(self.emitter.b.neg(self.value))
    }
}

impl Neg for Int<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.with(self.emitter.b.neg(self.value))
    }
}

impl Not for Mask<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self.with(self.emitter.b.not(self.value))
    }
}

impl<'a> Mask<'a> {
    /// `then` in the set lanes. At least one of the two is not a plain number.
    #[track_caller]
    pub(super) fn select(
        self,
        then: impl Into<Operand<'a>>,
        otherwise: impl Into<Operand<'a>>,
    ) -> Float<'a> {
        self.emitter.float(self.emitter.b.select(self.value, then, otherwise))
    }

    #[track_caller]
    pub(super) fn select_int(
        self,
        then: impl Into<Operand<'a>>,
        otherwise: impl Into<Operand<'a>>,
    ) -> Int<'a> {
        self.emitter.int(self.emitter.b.select(self.value, then, otherwise))
    }

    /// 1 or 0, as wide as `like`.
    pub(super) fn count(self, like: Int<'a>) -> Int<'a> {
        like.with(self.emitter.b.zext(self.value, like.value.ty()))
    }
}

/// `2^exponent`, subnormals included.
pub(super) fn two_to(exponent: i32) -> f64 {
    let normal = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    normal(exponent / 2) * normal(exponent - exponent / 2)
}

/// The format.
impl<'a> Float<'a> {
    pub(super) fn ty(self) -> Type<'a> {
        self.value.ty()
    }

    pub(super) fn width(self) -> i32 {
        self.ty().scalar_bits() as i32
    }

    pub(super) fn pick<T>(self, single: T, double: T) -> T {
        if self.width() == 64 { double } else { single }
    }

    pub(super) fn fraction_bits(self) -> i32 {
        self.pick(23, 52)
    }

    /// The exponent's bias, which is also the largest exponent.
    pub(super) fn bias(self) -> i32 {
        self.pick(127, 1023)
    }

    pub(super) fn least_normal(self) -> f64 {
        two_to(1 - self.bias())
    }

    pub(super) fn numbers(self, constants: &Constants) -> Vec<f64> {
        self.pick(constants.single.iter().map(|&c| c.into()).collect(), constants.double.to_vec())
    }

    /// The numbers as the lanes of one constant vector.
    pub(super) fn table(self, constants: &Constants) -> Self {
        let lane = self.ty().scalar();
        let entries: Vec<_> =
            self.numbers(constants).iter().map(|&c| lane.const_float(c)).collect();
        self.with(lane.vector(entries.len() as u32).const_aggregate(&entries))
    }

    pub(super) fn has_fma(self) -> bool {
        self.emitter.capabilities.fma
    }
}

/// Arithmetic.
impl<'a> Float<'a> {
    pub(super) fn constant(self, value: f64) -> Self {
        self.with(self.ty().const_float(value))
    }

    /// `self·factor + addend`, fused exactly where the target has FMA.
    #[track_caller]
    pub(super) fn mad(
        self,
        factor: impl Into<Operand<'a>>,
        addend: impl Into<Operand<'a>>,
    ) -> Self {
        if self.has_fma() {
            self.with(self.emitter.b.fma(self.value, factor, addend))
        } else {
            self * factor + addend
        }
    }

    pub(super) fn polynomial(self, coefficients: &Constants) -> Self {
        let all = self.numbers(coefficients);
        if all.len() <= LONGEST_CHAIN {
            return self.horner(&all);
        }
        let square = self * self;
        let every_other =
            |first: usize| all[first..].iter().step_by(2).copied().collect::<Vec<_>>();
        let rest = square.horner(&every_other(2)).mad(self, square.horner(&every_other(1)));
        rest.mad(self, all[0])
    }

    fn horner(self, coefficients: &[f64]) -> Self {
        let terms = coefficients.iter().rev().map(|&c| self.constant(c));
        terms.reduce(|sum, term| self.mad(sum, term)).unwrap_or(self.constant(0.0))
    }

    /// `self + self³·P(self²)`.
    pub(super) fn odd_polynomial(self, coefficients: &Constants) -> Self {
        let square = self * self;
        (self * square).mad(square.polynomial(coefficients), self)
    }

    pub(super) fn intrinsic(self, name: &str) -> Self {
        self.with(self.emitter.b.elementwise(name, &[self.value]))
    }

    pub(super) fn primitive(self, primitive: Primitive, rest: &[Self]) -> Option<Self> {
        let args: Vec<_> = [self].iter().chain(rest).map(|arg| arg.value).collect();
        let emit = self.emitter.capabilities.primitives?;
        emit(&self.emitter.b, primitive, &args).map(|value| self.with(value))
    }

    pub(super) fn abs(self) -> Self {
        self.intrinsic("llvm.fabs")
    }

    pub(super) fn sqrt(self) -> Self {
        self.intrinsic("llvm.sqrt")
    }

    pub(super) fn copysign(self, sign: Self) -> Self {
        self.with(self.emitter.b.elementwise("llvm.copysign", &[self.value, sign.value]))
    }

    /// Negated where `other` has its sign bit.
    pub(super) fn times_sign(self, other: Self) -> Self {
        (self.bits() ^ (other.bits() & self.constant(-0.0).bits())).as_float()
    }

    /// Negated where `count` is odd.
    pub(super) fn negated_if_odd(self, count: Int<'a>) -> Self {
        (self.bits() ^ (count << (self.width() - 1))).as_float()
    }

    /// The lesser of the two, and `self` if either is NaN. Unlike `minnum`, it is one instruction
    /// on x86.
    pub(super) fn at_most(self, limit: impl Into<Operand<'a>> + Copy) -> Self {
        self.gt(limit).select(limit, self)
    }

    pub(super) fn at_least(self, limit: impl Into<Operand<'a>> + Copy) -> Self {
        self.lt(limit).select(limit, self)
    }

    pub(super) fn is_nan(self) -> Mask<'a> {
        self.ne(self)
    }

    pub(super) fn is_finite(self) -> Mask<'a> {
        self.abs().lt(f64::INFINITY)
    }

    /// Neither zero nor NaN.
    pub(super) fn is_nonzero(self) -> Mask<'a> {
        self.emitter.mask(self.emitter.b.fcmp(FloatPredicate::One, self.value, 0.0))
    }

    /// Zero, infinite or NaN.
    pub(super) fn is_special(self) -> Mask<'a> {
        !(self.is_finite() & self.is_nonzero())
    }

    pub(super) fn bits(self) -> Int<'a> {
        self.emitter.int(self.emitter.b.bitcast(self.value, self.ty().as_int()))
    }

    /// The nearest float of another width.
    pub(super) fn resized(self, bits: u32) -> Self {
        let to = self.ty().with_scalar(self.ty().module().float(bits));
        self.with(self.emitter.b.convert_signed(self.value, to))
    }

    /// The whole number `n` nearest to `self·factor`, which is below 2^22 or 2^51, and an integer
    /// whose low bits are `n + offset`. Adding a large number rounds, and needs no conversion.
    pub(super) fn nearest_multiple(self, factor: f64, offset: i32) -> (Self, Int<'a>) {
        let shift = 1.5 * two_to(self.fraction_bits()) + f64::from(offset);
        let shifted = if factor == 1.0 { self + shift } else { self.mad(factor, shift) };
        (shifted - shift, shifted.bits())
    }

    /// The value of a whole number below 2^22 or 2^51, as an integer of the same width.
    pub(super) fn small_whole(self) -> Int<'a> {
        let shift = self.constant(1.5 * two_to(self.fraction_bits()));
        (self + shift).bits() - shift.bits()
    }
}

impl<'a> Int<'a> {
    pub(super) fn constant(self, value: i64) -> Self {
        self.with(self.value.ty().const_int(value))
    }

    /// The float with these bits.
    pub(super) fn as_float(self) -> Float<'a> {
        let ty = self.value.ty();
        let to = ty.with_scalar(ty.module().float(ty.scalar_bits()));
        self.emitter.float(self.emitter.b.bitcast(self.value, to))
    }

    /// The value, which fits an `i32`, as a float of `like`'s type.
    pub(super) fn to_float(self, like: Float<'a>) -> Float<'a> {
        like.with(self.emitter.b.convert_signed(self.resized(32).value, like.ty()))
    }

    /// The power of two whose biased exponent is in the low bits.
    pub(super) fn as_exponent(self) -> Float<'a> {
        (self << if self.value.ty().scalar_bits() == 64 { 52 } else { 23 }).as_float()
    }

    /// Cut, or extended with the sign.
    pub(super) fn resized(self, bits: i32) -> Self {
        let to = self.value.ty().with_scalar(self.value.ty().module().int(bits as u32));
        self.with(self.emitter.b.convert_signed(self.value, to))
    }

    pub(super) fn is_odd(self) -> Mask<'a> {
        (self & 1).ne(0)
    }

    pub(super) fn clamped(self, least: i32, most: i32) -> Self {
        self.with(self.emitter.b.min(self.emitter.b.max(self.value, least), most))
    }

    pub(super) fn divided(self, divisor: i32) -> Self {
        self.with(self.emitter.b.udiv(self.value, divisor))
    }
}
