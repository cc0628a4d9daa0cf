//! Arithmetic on the floats inside values of any type: structs, and integers that carry floats.

use ir_core::{Builder, Value};

use super::Context;
use crate::analysis::Layout;

impl<'m> Context<'_, 'm> {
    /// `whole` with each float replaced by `combine` of it and of the same float in `other`.
    pub(super) fn map_floats(
        &self,
        b: &Builder<'m>,
        (whole, other): (Value<'m>, Value<'m>),
        layout: &Layout,
        combine: &dyn Fn(Value<'m>, Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        let (ty, floats) = (whole.ty(), layout.floats());
        if ty.is_float() {
            return combine(whole, other);
        }
        if floats.is_empty() || ty.is_pointer() {
            return whole;
        }
        if ty.is_aggregate() {
            return (0..ty.member_count()).fold(whole, |result, index| {
                let pair = (b.extract(whole, index), b.extract(other, index));
                let at = ty.member_offset(index).unwrap_or(0) as usize;
                let inner = layout.slice(at, pair.0.ty().store_size() as usize);
                b.insert(result, index, self.map_floats(b, pair, &inner, combine))
            });
        }
        let bits = ty.scalar_bits() * ty.lanes();
        if !bits.is_multiple_of(8) {
            let (exact, bytes) = (self.module.int(bits), self.module.int(bits.next_multiple_of(8)));
            let pad = |value| b.zext(b.bitcast(value, exact), bytes);
            let padded = self.map_floats(b, (pad(whole), pad(other)), layout, combine);
            return b.bitcast(b.trunc(padded, exact), ty);
        }
        let float = |size| self.facts.memory.float_type(self.module, size);
        let (size, first) = (ty.store_size() as usize, floats[0].1);
        if floats.iter().all(|&(_, size)| size == first) && floats.len() * first == size {
            let view = if floats.len() == 1 {
                float(first)
            } else {
                float(first).vector(floats.len() as u32)
            };
            return b.bitcast(combine(b.bitcast(whole, view), b.bitcast(other, view)), ty);
        }
        let wide = self.module.int(8 * size as u32);
        let (whole, other) = (b.bitcast(whole, wide), b.bitcast(other, wide));
        let result = floats.into_iter().fold(whole, |result, (at, size)| {
            let bits = self.module.int(8 * size as u32);
            let read = |value| b.bitcast(b.trunc(b.lshr(value, 8 * at), bits), float(size));
            let place = |value| b.shl(b.zext(value, wide), 8 * at);
            let new = place(b.bitcast(combine(read(whole), read(other)), bits));
            b.or(b.and(result, b.not(place(bits.const_int(-1)))), new)
        });
        b.bitcast(result, ty)
    }

    /// `sum` with the floats of `term` added to its own.
    pub(super) fn add(
        &self,
        b: &Builder<'m>,
        sum: Value<'m>,
        term: Value<'m>,
        layout: &Layout,
    ) -> Value<'m> {
        self.map_floats(b, (sum, term), layout, &|sum, term| b.add(sum, term))
    }

    /// `value` with zeros for its floats, which is the shadow of a constant.
    pub(super) fn without_floats(
        &self,
        b: &Builder<'m>,
        value: Value<'m>,
        layout: &Layout,
    ) -> Value<'m> {
        self.map_floats(b, (value, value), layout, &|float, _| float.ty().zero())
    }
}
