//! Rust values as constants.

use super::{BaseType, Emitter, InternedStr, TypeDesc};
use crate::{Builder, Type, Value};

/// A Rust value that can be a constant in compiled code: a number of its own width, a `bool`, a
/// string (interned), a [`TypeDesc`] (packed), a host address, or an array of any of these.
pub trait Constant {
    /// The uniform constant.
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m>;
}

impl<'m> Emitter<'m> {
    /// A uniform constant, whose type follows from the Rust type.
    #[doc(alias("constant8", "constant16", "constant64", "constant128", "constant_bool"))]
    #[doc(alias("constant_ptr", "void_ptr_null"))]
    pub fn constant(&self, value: impl Constant) -> Value<'m> {
        value.to_value(self)
    }

    /// A wide constant, with `value` in every lane.
    #[doc(alias = "wide_constant_bool")]
    pub fn wide_constant(&self, value: impl Constant) -> Value<'m> {
        self.widen(self.constant(value))
    }

    /// The wide `i32` that counts the lanes from 0.
    pub fn lane_indices(&self) -> Value<'m> {
        let int = self.module().i32();
        let indices: Vec<_> = (0..self.lanes()).map(|lane| int.const_int(lane)).collect();
        self.compose(self.wide_type(int), &indices)
    }
}

macro_rules! integers {
    ($($int:ty)*) => {
        $(impl Constant for $int {
            fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
                builder.module().int(<$int>::BITS).const_int(*self as i128)
            }
        })*
    };
}
integers!(i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize);

impl Constant for bool {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        builder.module().const_bool(*self)
    }
}

impl Constant for f32 {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        builder.module().f32().const_from_bits(self.to_bits().into())
    }
}

impl Constant for f64 {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        builder.module().f64().const_from_bits(self.to_bits().into())
    }
}

impl<T> Constant for *const T {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        let module = builder.module();
        let address = BaseType::Address.to_type(module).const_int(self.expose_provenance() as u64);
        builder.convert_unsigned(address, module.ptr())
    }
}

impl<T> Constant for *mut T {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        self.cast_const().to_value(builder)
    }
}

impl Constant for InternedStr {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        self.as_ptr().to_value(builder)
    }
}

impl Constant for &str {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        InternedStr::new(self).to_value(builder)
    }
}

impl Constant for TypeDesc {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        self.pack().to_value(builder)
    }
}

impl<T: Constant, const N: usize> Constant for [T; N] {
    fn to_value<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        let members: Vec<_> = self.iter().map(|member| member.to_value(builder)).collect();
        let element: Type<'m> = members.first().map_or(builder.module().i8(), |first| first.ty());
        element.array(N as u64).const_aggregate(&members)
    }
}
