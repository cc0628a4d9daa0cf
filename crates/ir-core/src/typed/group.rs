//! What the work-items of a work-group or a sub-group do together.

use std::ops::Deref;

use super::data::is_unsigned;
use super::{IntoVal, KernelBuilder, Number, Val};
use crate::Op;
use crate::kernel::{Combine, Group, SubGroupQuery};

/// The fences of a barrier that orders local memory, global memory and images.
const ALL_MEMORY: u32 = 0b111;

/// A work-group or a sub-group. All of a work-group must reach each of its operations; those of a
/// sub-group involve the work-items that reach them together.
#[derive(Clone, Copy, Debug)]
pub struct Collective<'k> {
    k: &'k KernelBuilder,
    group: Group,
}

/// A sub-group: a run of consecutive work-items. It has all of [`Collective`]'s methods.
#[derive(Clone, Copy, Debug)]
pub struct SubGroup<'k>(Collective<'k>);

impl KernelBuilder {
    /// Waits for the whole work-group, whose earlier writes are then visible.
    #[track_caller]
    pub fn barrier(&self) {
        self.work_group().barrier();
    }

    /// The work-item's work-group.
    ///
    /// ```
    /// # use ir_core::Axis;
    /// # let k = ir_core::KernelBuilder::new("partial_sums");
    /// let (xs, sums) = (k.buffer::<f32>("xs"), k.buffer_mut::<f32>("sums"));
    /// let sum = k.work_group().sum(xs.load(k.global_id(Axis::X)));
    /// k.when(k.local_id(Axis::X).eq(0), || sums.store(k.group_id(Axis::X), sum));
    /// # k.finish()?;
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    pub fn work_group(&self) -> Collective<'_> {
        Collective { k: self, group: Group::Work }
    }

    /// The work-item's sub-group.
    pub fn sub_group(&self) -> SubGroup<'_> {
        SubGroup(Collective { k: self, group: Group::Sub })
    }
}

macro_rules! combining {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)*) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name<T: Number>(self, how: Combine, value: impl IntoVal<'k, T>) -> Val<'k, T> {
            let op = Op::$op(self.group, self.suit::<T>(how));
            self.k.val(value).map(|b, value| b.op(op, &[value]))
        })*
    };
}

macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident = $how:ident;)*) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name<T: Number>(self, value: impl IntoVal<'k, T>) -> Val<'k, T> {
            self.reduce(Combine::$how, value)
        })*
    };
}

impl<'k> Collective<'k> {
    /// Waits for the group, whose earlier writes are then visible.
    #[track_caller]
    pub fn barrier(self) {
        self.k.builder().op(Op::Barrier(self.group), &[self.k.val(ALL_MEMORY).value()]);
    }

    reductions! {
        /// The sum of the group's values. Floats are added in any order.
        sum = Add;
        /// The least of the group's values.
        min = Min;
        /// The greatest of the group's values.
        max = Max;
    }

    combining! {
        /// The group's values, combined. [`Combine::Min`] and [`Combine::Max`] follow `T`'s sign.
        reduce = Reduce;
        /// The values up to and including this work-item's, combined.
        inclusive_scan = ScanInclusive;
        /// The values before this work-item's, combined; the identity for the first.
        exclusive_scan = ScanExclusive;
    }

    /// Whether `cond` holds for any of the group.
    #[track_caller]
    pub fn any(self, cond: impl IntoVal<'k, bool>) -> Val<'k, bool> {
        self.reduce(Combine::Or, self.k.val(cond).cast::<u32>()).ne(0)
    }

    /// Whether `cond` holds for all of the group.
    #[track_caller]
    pub fn all(self, cond: impl IntoVal<'k, bool>) -> Val<'k, bool> {
        self.reduce(Combine::And, self.k.val(cond).cast::<u32>()).ne(0)
    }

    /// The value of the work-item with the linear id `from` in the group, which all must name.
    #[track_caller]
    pub fn broadcast<T: Number>(
        self,
        value: impl IntoVal<'k, T>,
        from: impl IntoVal<'k, u32>,
    ) -> Val<'k, T> {
        self.exchange(Op::Broadcast(self.group), value, from)
    }

    #[track_caller]
    fn exchange<T: Number>(
        self,
        op: Op,
        value: impl IntoVal<'k, T>,
        number: impl IntoVal<'k, u32>,
    ) -> Val<'k, T> {
        let args = [self.k.val(value).value(), self.k.val(number).value()];
        self.k.wrap(self.k.builder().op(op, &args))
    }

    /// The way to combine `T`s that `how` stands for.
    #[track_caller]
    fn suit<T: Number>(self, how: Combine) -> Combine {
        use Combine::*;
        let is_float = T::ir_type(&self.k.module).is_float();
        let suits = !is_float || matches!(how, Add | Mul | Min | Max);
        self.k.module.require(suits, "floats can only be added, multiplied or compared");
        match how {
            Min if is_unsigned::<T>() => UMin,
            Max if is_unsigned::<T>() => UMax,
            _ => how,
        }
    }
}

macro_rules! queries {
    ($($(#[$doc:meta])* $name:ident = $query:ident;)*) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name(self) -> Val<'k, u32> {
            self.k.wrap(self.k.builder().op(Op::SubGroup(SubGroupQuery::$query), &[]))
        })*
    };
}

impl<'k> SubGroup<'k> {
    queries! {
        /// The work-item's place in the sub-group.
        lane = Lane;
        /// The sub-group's id in the work-group.
        id = Id;
        /// The number of work-items in the sub-group. The last one may be short.
        size = Size;
        /// The size of a full sub-group.
        max_size = MaxSize;
        /// The number of sub-groups in the work-group.
        count = Count;
    }

    /// The value of a lane, which each work-item chooses for itself.
    #[track_caller]
    pub fn shuffle<T: Number>(
        self,
        value: impl IntoVal<'k, T>,
        lane: impl IntoVal<'k, u32>,
    ) -> Val<'k, T> {
        self.exchange(Op::Shuffle, value, lane)
    }

    /// A bit for each lane that is here and passes true.
    #[track_caller]
    pub fn ballot(self, cond: impl IntoVal<'k, bool>) -> Val<'k, [u32; 4]> {
        self.k.val(cond).map(|b, cond| b.op(Op::Ballot, &[cond]))
    }

    /// Combines the values of each run of `size` lanes, a power of two.
    #[track_caller]
    pub fn clustered_reduce<T: Number>(
        self,
        how: Combine,
        value: impl IntoVal<'k, T>,
        size: u32,
    ) -> Val<'k, T> {
        self.k.module.require(size.is_power_of_two(), "a cluster's size is a power of two");
        self.exchange(Op::ClusteredReduce(self.suit::<T>(how)), value, size)
    }
}

impl<'k> Deref for SubGroup<'k> {
    type Target = Collective<'k>;
    fn deref(&self) -> &Collective<'k> {
        &self.0
    }
}
