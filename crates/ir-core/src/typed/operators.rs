//! Rust's operators, and comparisons.

use std::ops::*;

use half::f16;

use super::data::is_unsigned;
use super::{Bits, Data, Int, IntoVal, Number, Operand, Scalar, Signed, Val, Var};
use crate::kernel::MathFn;
use crate::{Builder, Op, Value};

/// Implements each operator for values and variables, with its assigning form, and with a Rust
/// number or a scalar on the left.
macro_rules! operators {
    ($kind:ident for $scalars:tt: $($op:ident $method:ident $assign_op:ident $assign:ident = $emit:expr;)*) => {
        $(impl<'k, T: $kind, R: Operand<'k, T>> $op<R> for Val<'k, T> {
            type Output = Self;
            #[track_caller]
            fn $method(self, rhs: R) -> Self {
                self.zip(rhs, $emit)
            }
        }

        impl<'k, T: $kind, R: Operand<'k, T>> $op<R> for Var<'k, T> {
            type Output = Val<'k, T>;
            #[track_caller]
            fn $method(self, rhs: R) -> Val<'k, T> {
                self.get().$method(rhs)
            }
        }

        impl<'k, T: $kind, R: Operand<'k, T>> $assign_op<R> for Var<'k, T> {
            #[track_caller]
            fn $assign(&mut self, rhs: R) {
                self.set(self.get().$method(rhs));
            }
        }

        scalar_on_left!($kind, $op, $method, $scalars);)*
    };
}

macro_rules! scalar_on_left {
    ($kind:ident, $op:ident, $method:ident, [$($scalar:ty),*]) => {
        $(impl<'k, T: $kind<Lane = $scalar>> $op<Val<'k, T>> for $scalar {
            type Output = Val<'k, T>;
            #[track_caller]
            fn $method(self, rhs: Val<'k, T>) -> Val<'k, T> {
                rhs.kernel().val(self).fill::<T>().$method(rhs)
            }
        }

        impl<'k, T: $kind<Lane = $scalar>> $op<Var<'k, T>> for $scalar {
            type Output = Val<'k, T>;
            #[track_caller]
            fn $method(self, rhs: Var<'k, T>) -> Val<'k, T> {
                self.$method(rhs.get())
            }
        }

        impl<'k, const N: usize> $op<Val<'k, [$scalar; N]>> for Val<'k, $scalar> {
            type Output = Val<'k, [$scalar; N]>;
            #[track_caller]
            fn $method(self, rhs: Val<'k, [$scalar; N]>) -> Self::Output {
                self.splat::<N>().$method(rhs)
            }
        })*
    };
}

operators! {
    Number for [i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64]:
    Add add AddAssign add_assign = Builder::add;
    Sub sub SubAssign sub_assign = Builder::sub;
    Mul mul MulAssign mul_assign = Builder::mul;
    Div div DivAssign div_assign = if is_unsigned::<T>() { Builder::udiv } else { Builder::div };
    Rem rem RemAssign rem_assign = remainder::<T>;
}

operators! {
    Bits for [bool, i8, i16, i32, i64, u8, u16, u32, u64]:
    BitAnd bitand BitAndAssign bitand_assign = Builder::and;
    BitOr bitor BitOrAssign bitor_assign = Builder::or;
    BitXor bitxor BitXorAssign bitxor_assign = Builder::xor;
}

operators! {
    Int for [i8, i16, i32, i64, u8, u16, u32, u64]:
    Shl shl ShlAssign shl_assign = |b, value, count| b.shl(value, within_width(b, count));
    Shr shr ShrAssign shr_assign = |b, value, count| {
        let count = within_width(b, count);
        if is_unsigned::<T>() { b.lshr(value, count) } else { b.ashr(value, count) }
    };
}

fn remainder<'k, T: Data>(b: &Builder<'k>, lhs: Value<'k>, rhs: Value<'k>) -> Value<'k> {
    if lhs.ty().is_float() {
        b.op(Op::Math(MathFn::Fmod), &[lhs, rhs])
    } else if is_unsigned::<T>() {
        b.urem(lhs, rhs)
    } else {
        b.rem(lhs, rhs)
    }
}

fn within_width<'k>(b: &Builder<'k>, count: Value<'k>) -> Value<'k> {
    b.and(count, count.ty().scalar_bits() - 1)
}

macro_rules! unary_operators {
    ($($kind:ident: $op:ident $method:ident;)*) => {
        $(impl<T: $kind> $op for Val<'_, T> {
            type Output = Self;
            #[track_caller]
            fn $method(self) -> Self {
                self.map(Builder::$method)
            }
        }

        impl<'k, T: $kind> $op for Var<'k, T> {
            type Output = Val<'k, T>;
            #[track_caller]
            fn $method(self) -> Val<'k, T> {
                self.get().$method()
            }
        })*
    };
}

unary_operators! {
    Signed: Neg neg;
    Bits: Not not;
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident / $unsigned:ident;)*) => {
        impl<'k, T: Data> Val<'k, T> {
            $($(#[$doc])*
            #[track_caller]
            pub fn $name(self, rhs: impl Operand<'k, T>) -> Val<'k, T::With<bool>> {
                self.zip(rhs, if is_unsigned::<T>() { Builder::$unsigned } else { Builder::$name })
            })*
        }

        impl<'k, T: Data> Var<'k, T> {
            $($(#[$doc])*
            #[track_caller]
            pub fn $name(self, rhs: impl Operand<'k, T>) -> Val<'k, T::With<bool>> {
                self.get().$name(rhs)
            })*
        }
    };
}

comparisons! {
    /// `self == rhs`, lane by lane.
    eq / eq;
    /// `self != rhs`, lane by lane. It is the only comparison that holds with a NaN.
    ne / ne;
    /// `self < rhs`, lane by lane.
    lt / ult;
    /// `self <= rhs`, lane by lane.
    le / ule;
    /// `self > rhs`, lane by lane.
    gt / ugt;
    /// `self >= rhs`, lane by lane.
    ge / uge;
}

impl<'k> Val<'k, bool> {
    /// `then` if this holds, and `otherwise` if not. Both are computed, unlike with
    /// [`if_else`](super::KernelBuilder::if_else).
    #[track_caller]
    pub fn select<T: Data>(
        self,
        then: impl IntoVal<'k, T>,
        otherwise: impl IntoVal<'k, T>,
    ) -> Val<'k, T> {
        let (then, otherwise) = (self.kernel().val(then), self.kernel().val(otherwise));
        self.map(|b, cond| b.select(cond, then.value(), otherwise.value()))
    }

    /// Rust's `&&`: what `rhs` records runs only if this holds. With `&`, both sides run.
    #[track_caller]
    pub fn and_then(self, rhs: impl FnOnce() -> Self) -> Self {
        self.kernel().if_else(self, rhs, || self)
    }

    /// Rust's `||`: what `rhs` records runs only if this does not hold. With `|`, both sides run.
    #[track_caller]
    pub fn or_else(self, rhs: impl FnOnce() -> Self) -> Self {
        self.kernel().if_else(self, || self, rhs)
    }
}

impl<'k, const N: usize> Val<'k, [bool; N]> {
    /// The lanes of `then` where this holds, and those of `otherwise` elsewhere.
    #[track_caller]
    pub fn select<S: Scalar>(
        self,
        then: impl Operand<'k, [S; N]>,
        otherwise: impl Operand<'k, [S; N]>,
    ) -> Val<'k, [S; N]> {
        let (then, otherwise) = (then.operand(self.kernel()), otherwise.operand(self.kernel()));
        self.map(|b, mask| b.select(mask, then.value(), otherwise.value()))
    }
}
