//! Values and variables, and the conversions between types.

use std::fmt;
use std::marker::PhantomData;

use super::data::is_unsigned;
use super::{Data, KernelBuilder, Number, Scalar};
use crate::{Builder, Value};

/// A value that each work-item computes. It never changes: a [`Var`] does.
///
/// Operators work as in Rust, lane by lane, with a Rust number on either side and a scalar beside
/// a vector. Integers wrap, a shift's count is taken modulo the width, and integer division by
/// zero gives an unspecified value. Comparisons are methods, such as [`lt`](Self::lt).
#[derive(Clone, Copy)]
pub struct Val<'k, T> {
    k: &'k KernelBuilder,
    value: Value<'k>,
    ty: PhantomData<T>,
}

impl<'k, T: Data> Val<'k, T> {
    pub(super) fn new(k: &'k KernelBuilder, value: Value<'k>) -> Self {
        Self { k, value, ty: PhantomData }
    }

    /// The builder that the value belongs to, so that a function of values needs no more arguments.
    pub fn kernel(self) -> &'k KernelBuilder {
        self.k
    }

    /// The value, for the [general builder](KernelBuilder::builder).
    pub fn value(self) -> Value<'k> {
        self.value
    }

    /// Converts each lane as Rust's `as` does: a float goes to an integer by rounding toward zero
    /// and saturating, with 0 for NaN.
    #[track_caller]
    pub fn cast<U: Scalar + Number>(self) -> Val<'k, T::With<U>> {
        self.map(|b, value| {
            let (from, to) = (value.ty(), <T::With<U>>::ir_type(b.module()));
            if from.is_float() && to.is_int() {
                let name = if is_unsigned::<U>() { "llvm.fptoui.sat" } else { "llvm.fptosi.sat" };
                b.intrinsic(name, &[to, from], to, &[value])
            } else if is_unsigned::<T>() {
                b.convert_unsigned(value, to)
            } else {
                b.convert_signed(value, to)
            }
        })
    }

    /// The same bits as a `U`, which must have the same size for this to compile.
    #[doc(alias = "as_type")]
    #[track_caller]
    pub fn bitcast<U: Number>(self) -> Val<'k, U>
    where
        T: Number,
    {
        const { assert!(size_of::<T>() == size_of::<U>(), "the types differ in size") };
        self.map(|b, value| b.bitcast(value, U::ir_type(b.module())))
    }

    /// Records what `emit` makes of this value.
    #[track_caller]
    pub(super) fn map<U: Data>(
        self,
        emit: impl FnOnce(&Builder<'k>, Value<'k>) -> Value<'k>,
    ) -> Val<'k, U> {
        self.k.wrap(emit(&self.k.builder(), self.value))
    }

    /// Records what `emit` makes of this value and another.
    #[track_caller]
    pub(super) fn zip<R: Data, U: Data>(
        self,
        other: impl Operand<'k, R>,
        emit: impl FnOnce(&Builder<'k>, Value<'k>, Value<'k>) -> Value<'k>,
    ) -> Val<'k, U> {
        let other = other.operand(self.k).value;
        self.map(|b, value| emit(b, value, other))
    }
}

impl<T> fmt::Debug for Val<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Val<{}>({:?})", std::any::type_name::<T>(), self.value)
    }
}

/// A work-item's variable, which carries values out of branches and around loops.
///
/// As an operand it stands for its value at that point, and `+=` and its kin work on it.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Var<'k, T> {
    pub(super) k: &'k KernelBuilder,
    slot: Value<'k>,
    ty: PhantomData<T>,
}

impl KernelBuilder {
    /// A variable that starts as `initial`.
    ///
    /// ```
    /// # let k = ir_core::KernelBuilder::new("k");
    /// let xs = k.buffer_mut::<f32>("xs");
    /// let mut sum = k.var(0.0);
    /// k.for_range(0, xs.len(), |i| sum += xs.load(i));
    /// xs.store(0, sum);
    /// # k.finish()?;
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[track_caller]
    pub fn var<'k, T: Data>(&'k self, initial: impl IntoVal<'k, T>) -> Var<'k, T> {
        let slot = self.builder().alloca(memory_type::<T>(self));
        let var = Var { k: self, slot, ty: PhantomData };
        var.set(self.val(initial));
        var
    }
}

/// Booleans are kept as bytes, since not every target can store single bits.
fn memory_type<T: Data>(k: &KernelBuilder) -> crate::Type<'_> {
    let ty = T::ir_type(&k.module);
    if ty.is_bool() { ty.with_scalar(k.module.i8()) } else { ty }
}

impl<'k, T: Data> Var<'k, T> {
    /// Its value here.
    #[track_caller]
    pub fn get(self) -> Val<'k, T> {
        let b = self.k.builder();
        let stored = b.load(memory_type::<T>(self.k), self.slot);
        self.k.wrap(b.trunc(stored, T::ir_type(b.module())))
    }

    /// Gives it a new value.
    #[track_caller]
    pub fn set(self, value: impl Operand<'k, T>) {
        let value = value.operand(self.k).value;
        let b = self.k.builder();
        b.store(self.slot, b.zext(value, memory_type::<T>(self.k)));
    }
}

/// What can become a `Val<T>`: a `T`, a [`Val`] or a [`Var`] of `T`, and for a vector an array of
/// `Val`s or a tuple of lanes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a value of type `{T}`",
    note = "nothing converts by itself: use `cast::<_>()`"
)]
pub trait IntoVal<'k, T> {
    /// Converts it.
    #[track_caller]
    fn into_val(self, k: &'k KernelBuilder) -> Val<'k, T>;
}

/// What can stand where a `T` is expected: whatever is [`IntoVal`], and for a vector also a scalar,
/// which then fills every lane.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of type `{T}`",
    note = "nothing converts by itself: use `cast::<_>()`"
)]
pub trait Operand<'k, T> {
    /// Converts it.
    #[track_caller]
    fn operand(self, k: &'k KernelBuilder) -> Val<'k, T>;
}

/// Implements both traits. A blanket implementation would collide with those that fill lanes.
macro_rules! exact {
    ($([$($generics:tt)*] $source:ty => $target:ty, |$it:pat_param, $k:ident| $body:expr;)*) => {
        $(impl<'k, $($generics)*> IntoVal<'k, $target> for $source {
            fn into_val(self, $k: &'k KernelBuilder) -> Val<'k, $target> {
                let $it = self;
                $body
            }
        }

        impl<'k, $($generics)*> Operand<'k, $target> for $source {
            fn operand(self, k: &'k KernelBuilder) -> Val<'k, $target> {
                self.into_val(k)
            }
        })*
    };
}

exact! {
    [T: Data] T => T, |it, k| Val::new(k, it.constant(&k.module));
    [T: Data] Val<'k, T> => T, |it, k| {
        if std::ptr::eq(it.k, k) {
            return it;
        }
        k.module.report_mistake("the value belongs to another kernel");
        Val::new(k, T::ir_type(&k.module).poison())
    };
    [T: Data] Var<'k, T> => T, |it, k| it.get().into_val(k);
    [S: Scalar, const N: usize] [Val<'k, S>; N] => [S; N], |lanes, k| {
        let ty = <[S; N]>::ir_type(&k.module);
        k.wrap(k.builder().compose(ty, &lanes.map(Val::value)))
    };
    [S: Scalar, X: IntoVal<'k, S>, Y: IntoVal<'k, S>] (X, Y) => [S; 2], |(x, y), k| {
        [x.into_val(k), y.into_val(k)].into_val(k)
    };
    [S: Scalar, X: IntoVal<'k, S>, Y: IntoVal<'k, S>, Z: IntoVal<'k, S>]
    (X, Y, Z) => [S; 3], |(x, y, z), k| [x.into_val(k), y.into_val(k), z.into_val(k)].into_val(k);
    [S: Scalar, X: IntoVal<'k, S>, Y: IntoVal<'k, S>, Z: IntoVal<'k, S>, W: IntoVal<'k, S>]
    (X, Y, Z, W) => [S; 4], |(x, y, z, w), k| {
        [x.into_val(k), y.into_val(k), z.into_val(k), w.into_val(k)].into_val(k)
    };
}

macro_rules! filling {
    ($($source:ty),*) => {
        $(impl<'k, S: Scalar, const N: usize> Operand<'k, [S; N]> for $source {
            fn operand(self, k: &'k KernelBuilder) -> Val<'k, [S; N]> {
                k.val::<S>(self).splat()
            }
        })*
    };
}

filling!(S, Val<'k, S>, Var<'k, S>);
