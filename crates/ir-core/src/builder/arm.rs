//! What the two ways of a branch can give.

use crate::Value;

/// What the arms of [`Builder::if_else`](crate::Builder::if_else) and of
/// [`KernelBuilder::if_else`](crate::KernelBuilder::if_else) can give: nothing, a value, or a
/// tuple, an array or a `Vec` of those. Implement it to give a struct of values.
pub trait Arm<'m> {
    /// Joins each of this arm's values with the other's.
    #[track_caller]
    fn merge(self, other: Self, join: &dyn Fn(Value<'m>, Value<'m>) -> Value<'m>) -> Self;
}

impl<'m> Arm<'m> for () {
    fn merge(self, (): (), _: &dyn Fn(Value<'m>, Value<'m>) -> Value<'m>) {}
}

impl<'m> Arm<'m> for Value<'m> {
    fn merge(self, other: Self, join: &dyn Fn(Value<'m>, Value<'m>) -> Value<'m>) -> Self {
        join(self, other)
    }
}

impl<'m> Arm<'m> for Vec<Value<'m>> {
    fn merge(self, other: Self, join: &dyn Fn(Value<'m>, Value<'m>) -> Value<'m>) -> Self {
        if let Some(any) = self.iter().chain(&other).next() {
            let equal = self.len() == other.len();
            any.module().require(equal, "the arms give unequal numbers of values");
        }
        self.into_iter().zip(other).map(|(left, right)| join(left, right)).collect()
    }
}

impl<'m, A: Arm<'m> + Copy, const N: usize> Arm<'m> for [A; N] {
    fn merge(self, other: Self, join: &dyn Fn(Value<'m>, Value<'m>) -> Value<'m>) -> Self {
        std::array::from_fn(|index| self[index].merge(other[index], join))
    }
}

macro_rules! tuples {
    ($(($($member:ident $index:tt),*))*) => {
        $(impl<'m, $($member: Arm<'m>),*> Arm<'m> for ($($member,)*) {
            fn merge(self, other: Self, join: &dyn Fn(Value<'m>, Value<'m>) -> Value<'m>) -> Self {
                ($(self.$index.merge(other.$index, join),)*)
            }
        })*
    };
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
