//! Float additions to memory whose results nobody uses, which is what adjoints mostly are.
//!
//! Where the lanes' addresses are all the same, the lanes are summed first. Where they lie side by
//! side, the additions of a whole [batch](crate::batch_sums) are shifted into place in registers,
//! which turns the adjoint of a stencil into a stencil again. Either way memory is updated once.

use std::collections::BTreeMap;

use ir_core::kernel::Combine;
use ir_core::{Access, Inst, InstKind, RmwOp, Value};

use super::access::Indexed;
use super::{Emitter, is_confined};
use crate::batch_sums::batch_ending_with;

/// One update may cover this many elements for each one that is added to.
const MOST_SPREAD: usize = 4;

/// Additions, each with the distance in bytes that its address is likely to have from the first's.
type Batch<'a, 'm> = &'a [(Inst<'m>, i64)];

impl<'m> Emitter<'_, 'm> {
    /// Emits `inst`, now or with the end of its batch, unless it has to go lane by lane.
    pub(super) fn add_floats(&self, inst: Inst<'m>) -> Option<()> {
        let InstKind::AtomicRmw { op: RmwOp::FAdd, access, .. } = inst.kind() else { return None };
        if inst.is_used() || inst.ty().is_vector() || access.volatile {
            return None;
        }
        match &batch_ending_with(inst)[..] {
            [] => Some(()),
            single @ [_] => self.add_together(single),
            batch => self.add_together(batch).or_else(|| {
                self.add_apart(batch);
                Some(())
            }),
        }
    }

    /// Asks for the first lane's memory alone. A wrong address does no harm.
    pub(super) fn prefetch(&self, call: Inst<'m>) -> Vec<Value<'m>> {
        if let Some(stride) = self.stride_of(call.args()[0]) {
            self.b.clone_inst(call).set_arg(0, stride.base);
        }
        Vec::new()
    }

    fn add_together(&self, batch: Batch<'_, 'm>) -> Option<()> {
        self.add_strided(batch).or_else(|| self.add_indexed(batch))
    }

    fn add_apart(&self, batch: Batch<'_, 'm>) -> Vec<Value<'m>> {
        for &(sum, _) in batch {
            if batch.len() == 1 || self.add_together(&[(sum, 0)]).is_none() {
                self.per_lane(sum);
            }
        }
        Vec::new()
    }

    fn add_strided(&self, batch: Batch<'_, 'm>) -> Option<()> {
        let strides = batch.iter().map(|(sum, _)| self.stride_of(sum.operands()[0]));
        let strides = strides.collect::<Option<Vec<_>>>()?;
        let (b, first) = (self.b, strides[0]);
        let is_fit = first.step == 0 || self.are_dense(batch, first.step);
        if !is_fit || strides.iter().any(|stride| stride.step != first.step) {
            return None;
        }
        let doubts = strides.iter().filter_map(|stride| Some(stride.doubt?.0));
        let bases: Vec<_> = strides.iter().map(|stride| stride.base).collect();
        let add = || match first.step {
            0 => self.add_across(batch, first.base),
            step => self.add_beside(batch, first.base, step),
        };
        match doubts.chain(self.keep_distances(batch, &bases)).reduce(|all, one| b.and(all, one)) {
            Some(holds) => b.if_likely(holds, add, || self.add_apart(batch)),
            None => add(),
        };
        Some(())
    }

    /// Looked-up indices are mostly all the same or side by side too, which a test finds out.
    fn add_indexed(&self, batch: Batch<'_, 'm>) -> Option<()> {
        let all = batch.iter().map(|(sum, _)| self.indexed(sum.operands()[0]));
        let all = all.collect::<Option<Vec<_>>>()?;
        let (b, lanes, indexed) = (self.b, self.lanes, all[0]);
        let key = |it: &Indexed<'m>| (it.index, it.signed, it.scale);
        if all.iter().any(|other| key(other) != key(&indexed)) {
            return None;
        }
        let bases: Vec<_> = all.iter().map(|it| it.base).collect();
        let (index, last, step) =
            (self.vector(indexed.index), self.mask.last(b), indexed.scale as i64);
        let (int, own) = (index.ty().scalar(), b.extract(index, last));
        let follow = |pattern| {
            let follows =
                b.all(self.mask.blend(b, b.eq(index, pattern), self.mask.lanes.ty().const_int(1)));
            self.keep_distances(batch, &bases).into_iter().fold(follows, |all, one| b.and(all, one))
        };
        let same_or_else = || {
            let add = || self.add_across(batch, indexed.at(b, own));
            b.if_else(follow(b.splat(own, lanes)), add, || {
                batch.iter().for_each(|&(sum, _)| drop(self.per_lane(sum)));
                Vec::new()
            })
        };
        if !self.are_dense(batch, step) || int.scalar_bits() < 32 {
            same_or_else();
            return Some(());
        }
        let first = b.sub(own, b.convert_unsigned(last, int));
        // Far from the ends of the index's range, no lane's index has wrapped around.
        let is_small = b.ult(own, i32::MAX as u32 - lanes);
        let is_whole = b.and(is_small, if indexed.signed { is_small } else { b.ge(first, 0) });
        let run = b.add(b.splat(first, lanes), super::wide::steps(int, lanes, 1));
        let add = || {
            let back = b.mul(b.convert_unsigned(last, b.module().i64()), -step);
            self.add_beside(batch, b.offset_ptr(indexed.at(b, own), back), step)
        };
        b.if_likely(b.and(is_whole, follow(run)), add, same_or_else);
        Some(())
    }

    /// The tests that `addresses` are as far from the first as the batch says.
    fn keep_distances(&self, batch: Batch<'_, 'm>, addresses: &[Value<'m>]) -> Vec<Value<'m>> {
        let test = |(&(_, distance), &address): (&(_, i64), _)| {
            self.b.eq(address, self.b.offset_ptr(addresses[0], distance))
        };
        batch.iter().zip(addresses).skip(1).map(test).collect()
    }

    fn are_dense(&self, batch: Batch<'_, 'm>, step: i64) -> bool {
        let (sum, size) = (batch[0].0, batch[0].0.ty().size());
        let most = size * (MOST_SPREAD * batch.len()).min(16) as u64;
        let step = step.unsigned_abs();
        is_confined(sum) && step.is_multiple_of(size) && (size..=most).contains(&step)
    }

    /// The active lanes' terms for each distance.
    fn terms(&self, batch: Batch<'_, 'm>) -> BTreeMap<i64, Value<'m>> {
        let (b, mut terms) = (self.b, BTreeMap::new());
        for &(sum, distance) in batch {
            let term = self.vector(sum.operands()[1]);
            let term = self.mask.blend(b, term, term.ty().const_float(-0.0));
            terms.entry(distance).and_modify(|total| *total = b.add(*total, term)).or_insert(term);
        }
        terms
    }

    /// Adds where all lanes have one address, which for the first addition is `start`.
    fn add_across(&self, batch: Batch<'_, 'm>, start: Value<'m>) -> Vec<Value<'m>> {
        let (b, (first, _)) = (self.b, batch[0]);
        if batch.len() == 1 {
            let sum = self.reduce(Combine::Add, self.vector(first.operands()[1]), self.lanes);
            self.scalar_copy(first, &[start, b.extract(sum, 0)]);
            return Vec::new();
        }
        let size = first.ty().size() as i64;
        let width =
            (self.around.options.vector_bits / first.ty().scalar_bits()).clamp(1, self.lanes);
        let terms = Vec::from_iter(self.terms(batch));
        let runs = terms.chunk_by(|left, right| left.0 + size == right.0);
        for run in runs.flat_map(|run| run.chunks(width as usize)) {
            let sums = self.sum_each(run.iter().map(|term| term.1), width);
            let (at, access) = (b.offset_ptr(start, run[0].0), Access::aligned(size as u32));
            b.store_with(at, b.add(b.load_with(sums.ty(), at, access), sums), access);
        }
        Vec::new()
    }

    /// A vector with the sum of each of `vectors`, of which there are at most `width`.
    ///
    /// Each step makes one vector of two, with half as many partial sums of each. So a sum takes
    /// about three instructions, however wide the vectors are.
    fn sum_each(&self, vectors: impl Iterator<Item = Value<'m>>, width: u32) -> Value<'m> {
        let b = self.b;
        let fold_to = |mut vector: Value<'m>, width: u32| {
            while vector.ty().lanes() > width {
                let half = vector.ty().lanes() / 2;
                vector = b.add(b.swizzle(vector, 0..half), b.swizzle(vector, half..2 * half));
            }
            vector
        };
        let mut vectors: Vec<_> = vectors.map(|vector| fold_to(vector, width)).collect();
        let (count, mut bit) = (vectors.len() as u32, 1);
        while vectors.len() > 1 {
            let merge = |pair: &[Value<'m>]| {
                let pick = |flip: u32| {
                    let source =
                        |lane: u32| (lane ^ flip) + if lane & bit == 0 { 0 } else { width };
                    b.shuffle(pair[0], pair[pair.len() - 1], (0..width).map(source))
                };
                b.add(pick(0), pick(bit))
            };
            vectors = vectors.chunks(2).map(merge).collect();
            bit *= 2;
        }
        b.swizzle(fold_to(vectors[0], bit), 0..count)
    }

    /// Adds where the lanes' addresses are `step` bytes apart, and the first addition's begin at `start`.
    fn add_beside(&self, batch: Batch<'_, 'm>, start: Value<'m>, step: i64) -> Vec<Value<'m>> {
        let (b, lanes, size) = (self.b, self.lanes, batch[0].0.ty().size() as i64);
        let terms = self.terms(batch);
        let reach = step * i64::from(lanes - 1);
        let low = terms.keys().min().unwrap_or(&0) + reach.min(0);
        let high = terms.keys().max().unwrap_or(&0) + reach.max(0);
        // For each element that is covered, the lane that adds to it, or `lanes` for none.
        let owners = |distance: i64| {
            (low..=high).step_by(size as usize).map(move |at| {
                let lane = u32::try_from((at - distance) / step).ok();
                lane.filter(|_| (at - distance) % step == 0).map_or(lanes, |lane| lane.min(lanes))
            })
        };
        let place = |(&distance, &term): (&i64, &Value<'m>)| {
            let active = self.mask.lanes;
            let term = b.shuffle(term, term.ty().const_float(-0.0), owners(distance));
            (term, b.shuffle(active, active.ty().zero(), owners(distance)))
        };
        let merge = |left: (_, _), right: (_, _)| (b.add(left.0, right.0), b.or(left.1, right.1));
        let Some((total, mask)) = terms.iter().map(place).reduce(merge) else { return Vec::new() };

        let (at, align) = (b.offset_ptr(start, low), size as u32);
        let whole = || {
            let access = Access::aligned(align);
            b.store_with(at, b.add(b.load_with(total.ty(), at, access), total), access);
            Vec::new()
        };
        let masked = || {
            let old = b.masked_load(at, mask, total.ty().zero(), align);
            b.masked_store(at, b.add(old, total), mask, align);
            Vec::new()
        };
        let mut is_owned = vec![false; total.ty().lanes() as usize];
        for &distance in terms.keys() {
            is_owned.iter_mut().zip(owners(distance)).for_each(|(it, lane)| *it |= lane < lanes);
        }
        let (has_gaps, options) = (is_owned.contains(&false), self.around.options);
        let partial = || {
            if options.mask_registers || options.vector_bits >= 256 {
                return masked();
            }
            batch.iter().for_each(|&(sum, _)| drop(self.per_lane(sum)));
            Vec::new()
        };
        match (has_gaps, self.mask.is_full()) {
            (false, true) => whole(),
            // Some processors take several times as long over a masked store.
            (false, false) if !options.mask_registers => {
                b.if_else(b.all(self.mask.lanes), whole, partial)
            }
            _ => partial(),
        }
    }
}
