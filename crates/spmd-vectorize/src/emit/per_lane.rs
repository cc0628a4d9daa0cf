//! The fallback that is always right: a loop that runs an instruction for each active lane in turn.

use ir_core::{Access, Inst, Value};

use super::{Emitter, Wide};
use crate::{Remark, RemarkKind, leaves};

/// The lanes in one turn of the loop over a full vector.
const UNROLLED: u32 = 8;

/// A vector in memory, where a lane can be read or written by a number that varies.
struct Spilled<'m> {
    slot: Value<'m>,
    /// The vector's own type.
    ty: ir_core::Type<'m>,
    /// The vector that is in memory, whose lanes are whole bytes.
    stored: ir_core::Type<'m>,
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn per_lane_because(&mut self, inst: Inst<'m>, reason: &str) -> Vec<Value<'m>> {
        self.remarks.push(Remark::at(inst, RemarkKind::LaneByLane, reason));
        self.per_lane(inst)
    }

    /// Runs `inst` for each active lane, of which there is at least one, lowest first.
    pub(super) fn per_lane(&self, inst: Inst<'m>) -> Vec<Value<'m>> {
        let b = self.b;
        let operands: Vec<_> =
            inst.operands().into_iter().map(|operand| self.lane_reader(operand)).collect();
        let results: Vec<_> = leaves::of(inst.ty())
            .into_iter()
            .map(|(_, leaf)| self.spill_slot(leaf.vector(self.lanes)))
            .collect();
        let run = |lane: Value<'m>| {
            let result =
                self.scalar_copy(inst, &operands.iter().map(|read| read(lane)).collect::<Vec<_>>());
            if inst.is_used() {
                for (spilled, scalar) in results.iter().zip(leaves::split(b, result)) {
                    let element = spilled.stored.scalar();
                    b.store_with(
                        b.element_ptr(element, spilled.slot, lane),
                        b.zext(scalar, element),
                        Access::aligned(1),
                    );
                }
            }
        };
        let each_active = || {
            let active = b.zext(b.mask_bits(self.mask.lanes), b.module().i64());
            b.do_while(&[active], |left| {
                run(b.elementwise("llvm.cttz", &[left[0], b.module().const_bool(true)]));
                let rest = b.and(left[0], b.sub(left[0], 1));
                (b.ne(rest, 0), vec![rest])
            });
            Vec::new()
        };
        let each = || {
            b.do_while(&[b.module().i64().zero()], |first| {
                (0..UNROLLED).for_each(|lane| run(b.add(first[0], lane)));
                let next = b.add(first[0], UNROLLED);
                (b.ne(next, self.lanes), vec![next])
            });
            Vec::new()
        };
        // An update that needs no lock is quicker than the search for the next lane.
        if super::atomic::is_confined(inst) && self.lanes >= UNROLLED {
            b.if_else(b.all(self.mask.lanes), each, each_active);
        } else {
            each_active();
        }
        results
            .iter()
            .map(|spilled| {
                b.trunc(b.load_with(spilled.stored, spilled.slot, Access::aligned(1)), spilled.ty)
            })
            .collect()
    }

    /// What gives an operand's value in any one lane.
    fn lane_reader(&self, operand: Value<'m>) -> Box<dyn Fn(Value<'m>) -> Value<'m> + '_> {
        let b = self.b;
        match self.wide(operand) {
            Wide::Uniform(scalar) => return Box::new(move |_| scalar),
            Wide::Strided(affine) if affine.doubt.is_none() && operand.ty().is_pointer() => {
                return Box::new(move |lane| b.offset_ptr(affine.base, b.mul(lane, affine.step)));
            }
            _ => {}
        }
        // An index is narrower than an address, and the scalar access adds the base for free.
        if let Some(indexed) = self.indexed(operand) {
            let index = self.lane_reader(indexed.index);
            return Box::new(move |lane| indexed.at(b, index(lane)));
        }
        let spill = |vector: Value<'m>| {
            let spilled = self.spill_slot(vector.ty());
            b.store_with(spilled.slot, b.zext(vector, spilled.stored), Access::aligned(1));
            spilled
        };
        let spills: Vec<_> = self.vectors(operand).into_iter().map(spill).collect();
        Box::new(move |lane| {
            let read = |spilled: &Spilled<'m>| {
                let element = spilled.stored.scalar();
                b.trunc(
                    b.load_with(
                        element,
                        b.element_ptr(element, spilled.slot, lane),
                        Access::aligned(1),
                    ),
                    spilled.ty.scalar(),
                )
            };
            leaves::join(b, operand.ty(), &mut spills.iter().map(read))
        })
    }

    fn spill_slot(&self, ty: ir_core::Type<'m>) -> Spilled<'m> {
        let padded = || {
            self.b
                .module()
                .int(ty.scalar_bits().next_power_of_two().max(8).max(8 * ty.scalar().size() as u32))
        };
        let stored = if ty.is_int() { ty.with_scalar(padded()) } else { ty };
        let slot =
            self.b.alloca_aligned(stored.scalar().array(self.lanes.into()), stored.align().min(64));
        Spilled { slot, ty, stored }
    }
}
