//! The Rust types that stand for a kernel's types.

use half::f16;
use kernel_abi::{DataType, ScalarType};

use crate::{Module, Type, Value};

mod sealed {
    pub trait Sealed {}
}

/// A type that a [`Val`](super::Val) can have: a [`Scalar`], or an array of 2, 3, 4, 8 or 16 of
/// them, which stands for a vector.
///
/// In memory, three lanes take the room of four.
pub trait Data: Copy + sealed::Sealed + 'static {
    /// The type of a lane, which for a scalar is itself.
    type Lane: Scalar;
    /// The type with as many lanes of `U`.
    type With<U: Scalar>: Data<Lane = U>;
    /// The number of lanes.
    const LANES: usize;

    /// The type in the kernel form.
    fn ir_type(module: &Module) -> Type<'_>;

    /// This value as a constant of the kernel form.
    fn constant(self, module: &Module) -> Value<'_>;
}

/// `bool`, or an integer or a float of up to 64 bits.
pub trait Scalar: Data<Lane = Self> {
    /// The type as a signature names it. `bool` never appears in one, and counts as a `uchar`.
    const TYPE: ScalarType;
    /// The unsigned integer of the same size.
    type Unsigned: Scalar + Int;
}

/// An integer, a float, or a vector of them.
pub trait Number: Data {
    /// The type as a signature names it.
    fn data_type() -> DataType {
        match Self::LANES {
            1 => DataType::Scalar(Self::Lane::TYPE),
            lanes => DataType::Vector(Self::Lane::TYPE, lanes as u8),
        }
    }
}

/// A [`Number`] that can be negative.
pub trait Signed: Number {}

/// An integer, a `bool`, or a vector of them.
pub trait Bits: Data {}

/// An integer, or a vector of them.
pub trait Int: Number + Bits {}

/// A float, or a vector of them.
pub trait Float: Signed {}

macro_rules! scalars {
    ($($ty:ty: $name:ident, $unsigned:ty, $ir:ident, |$it:ident| $bits:expr, [$($kind:ident)*];)*) => {
        $(impl sealed::Sealed for $ty {}
        $(impl $kind for $ty {})*

        impl Scalar for $ty {
            const TYPE: ScalarType = ScalarType::$name;
            type Unsigned = $unsigned;
        }

        impl Data for $ty {
            type Lane = Self;
            type With<U: Scalar> = U;
            const LANES: usize = 1;

            fn ir_type(module: &Module) -> Type<'_> {
                module.$ir()
            }

            fn constant(self, module: &Module) -> Value<'_> {
                let $it = self;
                module.$ir().const_from_bits($bits.into())
            }
        })*
    };
}

scalars! {
    bool: U8, u8, i1, |it| it, [Bits];
    i8: I8, u8, i8, |it| it.cast_unsigned(), [Number Bits Int Signed];
    i16: I16, u16, i16, |it| it.cast_unsigned(), [Number Bits Int Signed];
    i32: I32, u32, i32, |it| it.cast_unsigned(), [Number Bits Int Signed];
    i64: I64, u64, i64, |it| it.cast_unsigned(), [Number Bits Int Signed];
    u8: U8, u8, i8, |it| it, [Number Bits Int];
    u16: U16, u16, i16, |it| it, [Number Bits Int];
    u32: U32, u32, i32, |it| it, [Number Bits Int];
    u64: U64, u64, i64, |it| it, [Number Bits Int];
    f16: F16, u16, f16, |it| it.to_bits(), [Number Signed Float];
    f32: F32, u32, f32, |it| it.to_bits(), [Number Signed Float];
    f64: F64, u64, f64, |it| it.to_bits(), [Number Signed Float];
}

impl<S: Scalar, const N: usize> sealed::Sealed for [S; N] {}
impl<S: Scalar + Number, const N: usize> Number for [S; N] {}
impl<S: Scalar + Signed, const N: usize> Signed for [S; N] {}
impl<S: Scalar + Bits, const N: usize> Bits for [S; N] {}
impl<S: Scalar + Int, const N: usize> Int for [S; N] {}
impl<S: Scalar + Float, const N: usize> Float for [S; N] {}

impl<S: Scalar, const N: usize> Data for [S; N] {
    type Lane = S;
    type With<U: Scalar> = [U; N];
    const LANES: usize = {
        assert!(matches!(N, 2 | 3 | 4 | 8 | 16), "a vector has 2, 3, 4, 8 or 16 lanes");
        N
    };

    fn ir_type(module: &Module) -> Type<'_> {
        S::ir_type(module).vector(Self::LANES as u32)
    }

    fn constant(self, module: &Module) -> Value<'_> {
        Self::ir_type(module).const_aggregate(&self.map(|lane| lane.constant(module)))
    }
}

/// Whether comparing, dividing and widening `T` go by the rules of unsigned integers.
pub(super) const fn is_unsigned<T: Data>() -> bool {
    !T::Lane::TYPE.is_signed() && !T::Lane::TYPE.is_float()
}
