//! Copies that a work-group makes together.

use ir_core::Axis;
use ir_core::typed::{IntoVal, Number, Slice, SliceMut};

/// Lets a work-group fill a buffer or an array together.
pub trait GroupCopy<'k, T>: super::Sealed {
    /// Copies `count` elements of `source`, from `source_start` on, to this one's from `start` on,
    /// and waits for them. All of the work-group must get here with the same arguments.
    #[doc(alias("async_work_group_copy", "wait_group_events"))]
    #[track_caller]
    fn copy_in_group(
        self,
        start: impl IntoVal<'k, u32>,
        source: Slice<'k, T>,
        source_start: impl IntoVal<'k, u32>,
        count: impl IntoVal<'k, u32>,
    );
}

impl<'k, T: Number> GroupCopy<'k, T> for SliceMut<'k, T> {
    fn copy_in_group(
        self,
        start: impl IntoVal<'k, u32>,
        source: Slice<'k, T>,
        source_start: impl IntoVal<'k, u32>,
        count: impl IntoVal<'k, u32>,
    ) {
        let k = self.kernel();
        let (start, source_start) = (k.val(start), k.val(source_start));
        let (mut own, mut items) = (k.val(0_u32), k.val(1_u32));
        for axis in Axis::ALL {
            (own, items) = (own + items * k.local_id(axis), items * k.local_size(axis));
        }
        // Within the closure, a fault would otherwise name this file and not the caller's.
        let loc = k.builder().debug_loc();
        k.for_loop(own, count, items, |index, _| {
            let (from, to) = (source.address(source_start + index), self.address(start + index));
            let b = k.builder();
            b.set_debug_loc(loc);
            b.store(to, b.load(T::ir_type(k.module()), from));
        });
        k.barrier();
    }
}
