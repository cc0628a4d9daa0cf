//! Statements through which work-items see each other's values.

use ir_core::kernel::{Combine, Group, SubGroupQuery};
use ir_core::{Op, Value};

use super::expr::Want;
use super::scope::{Company, Flavor, Scope};
use super::statement::{COMMUTING, RELAXED};
use crate::dice::Dice;

const LOCAL_FENCE: u32 = 1;
const GLOBAL_FENCE: u32 = 2;

impl<'m> Scope<'_, 'm> {
    pub(super) fn barrier(&self, fences: u32) {
        self.b.op(Op::Barrier(Group::Work), &[self.module().i32().const_int(fences)]);
    }

    /// The scope of statements between two barriers, which must not jump past the second.
    fn fenced(&self) -> Self {
        Self { targets: Vec::new(), ..self.nested(self.company) }
    }

    /// The group writes its cells of a plane, and then reads each other's.
    pub(super) fn exchange(&self, dice: &Dice) {
        let (b, module) = (self.b, self.module());
        let shareable = self.plan.planes.iter().enumerate().filter(|(_, it)| !it.is_pointed_to);
        let weighted: Vec<_> =
            shareable.map(|it| (if it.1.is_local() { 6 } else { 1 }, it)).collect();
        let (number, &plane) = dice.weighted(&weighted);
        let fence = if plane.is_local() { LOCAL_FENCE } else { GLOBAL_FENCE };
        let ty = module.int(8 << plane.cell_bytes.trailing_zeros().min(2));
        b.store(self.own_cell(dice, plane), self.varying(&dice.part(2), ty));
        self.barrier(fence);
        let inner = Self { shared_plane: Some(number), ..self.fenced() };
        let place =
            inner.in_neighbours_cell(&dice.part(3), number, Want::new(ty, Flavor::Varying, 1));
        self.observe(b.load_with(ty, place.ptr, place.access()));
        if self.depth > 0 && dice.one_in(2) {
            inner.block(&dice.part(0));
        }
        self.barrier(fence);
    }

    /// One work-item sets a local word, and all can read it once they have met.
    fn publish(&self, dice: &Dice, name: &str) -> Value<'m> {
        let (b, ty) = (self.b, self.module().i32());
        let word = self.local_variable(name, ty);
        let leader = b.urem(
            self.value(&dice.part(0), Want::new(ty, Flavor::Uniform, 1)),
            self.group_items(ty),
        );
        let value = self.varying(&dice.part(1), ty);
        self.barrier(LOCAL_FENCE);
        b.when(b.eq(self.local_index(ty), b.freeze(leader)), || b.store(word, value));
        self.barrier(LOCAL_FENCE);
        word
    }

    /// Gives a uniform variable a value that comes from varying ones.
    pub(super) fn agree(&self, dice: &Dice) {
        let (b, ty) = (self.b, self.module().i32());
        let how = dice.pick(&[Combine::Add, Combine::Min, Combine::UMax, Combine::Xor]);
        let value = || self.varying(&dice.part(0), ty);
        let agreed = match dice.below(6) {
            0 => b.op(Op::Reduce(Group::Work, how), &[value()]),
            1 => b.op(Op::Broadcast(Group::Work), &[value(), b.sub(self.group_items(ty), 1)]),
            2 => {
                let scan = dice.pick(&[Op::ScanInclusive, Op::ScanExclusive]);
                return self.observe(b.op(scan(Group::Work, how), &[value()]));
            }
            _ => b.load(ty, self.publish(&dice.part(1), "notice")),
        };
        self.observe(agreed);
        if let Some(variable) =
            dice.among(self.variables.iter().filter(|it| it.holds == Flavor::Uniform))
        {
            b.store(variable.slot, self.convert(dice, agreed, variable.ty));
        }
    }

    /// The group updates a local word atomically, and then reads it.
    pub(super) fn tally(&self, dice: &Dice) {
        let word = self.publish(&dice.part(2), "tally");
        let inner = Self { tally: Some((word, dice.pick(&COMMUTING))), ..self.fenced() };
        inner.add_to_tally(&dice.part(3));
        inner.block(&dice.part(0));
        self.barrier(LOCAL_FENCE);
        self.observe(self.b.load(self.module().i32(), word));
    }

    pub(super) fn add_to_tally(&self, dice: &Dice) {
        if let Some((word, op)) = self.tally {
            self.b.atomic_rmw(op, word, self.varying(&dice.part(0), self.module().i32()), RELAXED);
        }
    }

    /// A sub-group operation.
    pub(super) fn across_lanes(&self, dice: &Dice) {
        let (b, module) = (self.b, self.module());
        let (word, is_float) = (module.i32(), dice.one_in(5));
        let ty = module.int(if is_float { 8 } else { dice.pick(&[8, 16, 32, 32, 64]) });
        let how = dice.pick(if is_float {
            &[Combine::Add, Combine::Min, Combine::Max]
        } else {
            Combine::ALL
        });
        let value = || {
            let value = self.varying(&dice.part(0), ty);
            // Small whole numbers add up to the same in any order.
            if is_float { b.convert_signed(value, module.f32()) } else { value }
        };
        let lane = |flavor| {
            let free = self.value(&dice.part(1), Want::new(word, flavor, 1));
            b.urem(free, b.op(Op::SubGroup(SubGroupQuery::Size), &[]))
        };
        let are_all_here = self.company == Company::Group;
        let result = match dice.below(8) {
            0 => b.extract(b.op(Op::Ballot, &[self.varying(&dice.part(0), module.i1())]), 0),
            1 => b.op(Op::ScanInclusive(Group::Sub, how), &[value()]),
            2 => b.op(Op::ScanExclusive(Group::Sub, how), &[value()]),
            3 => {
                let size = dice.pick(&[1, 2, 4, 8]).min(self.plan.launch.sub_group_size);
                b.op(Op::ClusteredReduce(how), &[value(), word.const_int(size)])
            }
            4 if are_all_here => b.op(Op::Broadcast(Group::Sub), &[value(), lane(Flavor::Uniform)]),
            5 if are_all_here => b.op(Op::Shuffle, &[value(), lane(Flavor::Varying)]),
            _ => b.op(Op::Reduce(Group::Sub, how), &[value()]),
        };
        self.observe(result);
        if let Some(variable) =
            dice.among(self.variables.iter().filter(|it| it.given == Flavor::Varying))
        {
            b.store(variable.slot, self.convert(dice, result, variable.ty));
        }
    }
}
