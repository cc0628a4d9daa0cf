//! Operations across the lanes of a vector, which is a sub-group when the kernel uses those.

use ir_core::internal::Shape;
use ir_core::internal::collectives::{combine, neutral};
use ir_core::kernel::Combine;
use ir_core::{Inst, Op, Value};

use super::{Emitter, Wide};
use crate::leaves;

impl<'m> Emitter<'_, 'm> {
    pub(super) fn sub_group_op(&self, inst: Inst<'m>, op: Op, shape: Shape) -> Wide<'m> {
        let (b, args) = (self.b, inst.args());
        if op == Op::Ballot {
            let bits = b.mask_bits(self.mask.and(b, self.vector(args[0])).lanes);
            return Wide::Uniform(b.bitcast(b.zext(bits, b.module().int(128)), inst.ty()));
        }
        let on_leaf = |values: Value<'m>| match op {
            Op::Reduce(_, how) => self.reduce(how, values, self.lanes),
            Op::ClusteredReduce(how) => {
                let size = args[1]
                    .const_u64()
                    .map_or(self.lanes, |size| size.clamp(1, self.lanes.into()) as u32);
                self.reduce(how, values, size)
            }
            Op::ScanInclusive(_, how) => self.scan_inclusive(how, values),
            Op::ScanExclusive(_, how) => self.scan_exclusive(how, values),
            Op::Broadcast(_) => b.splat(
                self.pick(values, b.extract(self.vector(args[1]), self.mask.last(b))),
                self.lanes,
            ),
            _ => {
                let picks: Vec<_> = b
                    .decompose(self.vector(args[1]))
                    .into_iter()
                    .map(|lane| self.pick(values, lane))
                    .collect();
                b.compose(values.ty(), &picks)
            }
        };
        let vectors = self.vectors(args[0]).into_iter().map(on_leaf);
        match shape {
            Shape::Uniform => Wide::Uniform(leaves::join(
                b,
                inst.ty(),
                &mut vectors.map(|vector| b.extract(vector, 0)),
            )),
            _ => Wide::Varying(vectors.collect()),
        }
    }

    /// Some value, never poison, even if the lane does not exist or is not active.
    fn pick(&self, values: Value<'m>, lane: Value<'m>) -> Value<'m> {
        let b = self.b;
        b.extract(b.freeze(values), b.and(b.freeze(lane), self.lanes - 1))
    }

    /// In each lane, the active lanes of its run of `size`, combined.
    pub(super) fn reduce(&self, how: Combine, values: Value<'m>, size: u32) -> Value<'m> {
        let b = self.b;
        let start = self.mask.blend(b, values, neutral(how, values.ty()));
        (0..size.ilog2()).fold(start, |sum, round| {
            combine(b, how, sum, b.swizzle(sum, (0..self.lanes).map(|lane| lane ^ 1 << round)))
        })
    }

    fn scan_inclusive(&self, how: Combine, values: Value<'m>) -> Value<'m> {
        let (b, neutral) = (self.b, neutral(how, values.ty()));
        let start = self.mask.blend(b, values, neutral);
        (0..self.lanes.ilog2())
            .fold(start, |sum, round| combine(b, how, self.shift_up(sum, 1 << round, neutral), sum))
    }

    pub(super) fn scan_exclusive(&self, how: Combine, values: Value<'m>) -> Value<'m> {
        let (b, ty) = (self.b, values.ty());
        let before = self.shift_up(self.scan_inclusive(how, values), 1, neutral(how, ty));
        if !ty.is_float() || how == Combine::Mul {
            return before;
        }
        // The first active lane gets the identity that OpenCL names, which is not quite neutral.
        let count =
            self.scan_exclusive(Combine::Add, b.module().i8().vector(self.lanes).const_int(1));
        let identity = match how {
            Combine::Min => f64::INFINITY,
            Combine::Max => f64::NEG_INFINITY,
            _ => 0.0,
        };
        b.select(b.eq(count, 0), identity, before)
    }

    fn shift_up(&self, values: Value<'m>, by: u32, fill: Value<'m>) -> Value<'m> {
        self.b.shuffle(
            values,
            fill,
            (0..self.lanes).map(|lane| lane.checked_sub(by).unwrap_or(self.lanes)),
        )
    }
}
