//! Rust numbers as operands.

use super::Builder;
use crate::{Function, Global, Inst, Type, Value};

/// A value, or a Rust number that becomes a constant of the type that its place needs.
///
/// Where nothing says which type that is, an integer is an `i32`, or an `i64` if it does not fit,
/// and a float is a `float`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operand<'m> {
    /// A value, with its own type.
    Value(Value<'m>),
    /// An integer, which also suits a float type.
    Int(i128),
    /// A float.
    Float(f64),
    /// An `i1`.
    Bool(bool),
}

macro_rules! operands {
    ($variant:ident: $($source:ty),* => |$it:ident| $convert:expr) => {
        $(impl<'m> From<$source> for Operand<'m> {
            fn from($it: $source) -> Self {
                Self::$variant($convert)
            }
        })*
    };
}
operands!(Value: Value<'m>, Inst<'m>, Function<'m>, Global<'m> => |it| Into::into(it));
operands!(Int: i32, u32, i64, u64, usize => |it| it as i128);
operands!(Float: f32, f64 => |it| Into::into(it));
operands!(Bool: bool => |it| it);

impl<'m> Operand<'m> {
    pub(super) fn ty(self) -> Option<Type<'m>> {
        if let Self::Value(value) = self { Some(value.ty()) } else { None }
    }
}

impl<'m> Builder<'m> {
    /// The operand as a value: a number becomes a constant of type `ty`.
    #[track_caller]
    pub fn coerce(&self, operand: impl Into<Operand<'m>>, ty: Type<'m>) -> Value<'m> {
        self.resolve(operand.into(), Some(ty))
    }

    #[track_caller]
    pub(super) fn resolve(&self, operand: Operand<'m>, ty: Option<Type<'m>>) -> Value<'m> {
        let module = self.module;
        match operand {
            Operand::Value(value) => value,
            Operand::Int(int) => {
                let bits = if i32::try_from(int).is_ok() { 32 } else { 64 };
                ty.unwrap_or_else(|| module.int(bits)).const_int(int)
            }
            Operand::Float(float) => ty.unwrap_or_else(|| module.f32()).const_float(float),
            Operand::Bool(bit) => ty.unwrap_or_else(|| module.i1()).const_int(bit),
        }
    }

    /// Two operands that should have one type.
    #[track_caller]
    pub(super) fn pair(&self, lhs: Operand<'m>, rhs: Operand<'m>) -> (Value<'m>, Value<'m>) {
        let lhs = self.resolve(lhs, rhs.ty());
        (lhs, self.resolve(rhs, Some(lhs.ty())))
    }
}
