//! Which lanes are active.

use ir_core::{Builder, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mask<'m> {
    /// A vector of `i1`, never poison.
    pub(crate) lanes: Value<'m>,
    /// Whether some lane is sure to be active.
    pub(super) has_any: bool,
}

impl<'m> Mask<'m> {
    pub(crate) fn full(b: &Builder<'m>, lanes: u32) -> Self {
        Self { lanes: b.module().i1().vector(lanes).const_int(1), has_any: true }
    }

    /// The first `count` lanes, where `count` is positive and below 2³¹.
    pub(crate) fn first(b: &Builder<'m>, lanes: u32, count: Value<'m>) -> Self {
        let int = b.module().i32();
        Self {
            lanes: b.lt(super::wide::steps(int, lanes, 1), b.splat(b.trunc(count, int), lanes)),
            has_any: true,
        }
    }

    /// The lanes whose bits are set in an integer that is not zero.
    pub(crate) fn from_bits(b: &Builder<'m>, lanes: u32, bits: Value<'m>) -> Self {
        let module = b.module();
        Self {
            lanes: b.bitcast(b.trunc(bits, module.int(lanes)), module.i1().vector(lanes)),
            has_any: true,
        }
    }

    pub(super) fn is_full(self) -> bool {
        self.lanes.is_all_ones()
    }

    /// The active lanes in which `cond` holds. In the others it may be poison.
    pub(super) fn and(self, b: &Builder<'m>, cond: Value<'m>) -> Self {
        Self { lanes: self.blend(b, cond, cond.ty().zero()), has_any: false }
    }

    /// `active` in the active lanes, and `other` in the rest.
    pub(super) fn blend(self, b: &Builder<'m>, active: Value<'m>, other: Value<'m>) -> Value<'m> {
        if self.is_full() { active } else { b.select(self.lanes, active, other) }
    }

    /// The number of the last active lane.
    pub(super) fn last(self, b: &Builder<'m>) -> Value<'m> {
        let bits = b.zext(b.mask_bits(self.lanes), b.module().i64());
        b.sub(63, b.elementwise("llvm.ctlz", &[bits, b.module().const_bool(true)]))
    }
}
