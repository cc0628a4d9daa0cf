//! Random statements, and those among them that neither branch nor wait.

use ir_core::{Access, AddressSpace, Atomic, Op, Ordering, RmwOp, Value};

use super::Change;
use super::expr::Want;
use super::function::Param;
use super::memory::{COUNTERS, MARKS};
use super::scope::{Company, Flavor, Scope};
use crate::dice::Dice;

type Rule<'a, 'm> = fn(&Scope<'a, 'm>, &Dice);

/// The updates whose outcome does not depend on their order.
pub(super) const COMMUTING: [RmwOp; 9] = {
    use RmwOp::*;
    [Add, Sub, And, Or, Xor, SMax, SMin, UMax, UMin]
};
pub(super) const RELAXED: Atomic =
    Atomic { ordering: Ordering::Relaxed, scope: ir_core::Scope::Device };

impl<'a, 'm> Scope<'a, 'm> {
    /// One or two statements, or a few more at the outer levels.
    pub(super) fn block(&self, dice: &Dice) {
        (0..1 + dice.below(2 + self.depth / 2)).for_each(|index| self.statement(&dice.part(index)));
    }

    pub(super) fn statement(&self, dice: &Dice) {
        let changes = [Change::Drop, Change::Inner(0), Change::Inner(1)];
        match self.plan.editor.change(dice, &changes[..if self.depth == 0 { 1 } else { 3 }]) {
            Some(Change::Inner(part)) => return self.nested(self.company).block(&dice.part(part)),
            Some(_) => return,
            None => {}
        }
        let when = |allowed: bool, weight: usize| if allowed { weight } else { 0 };
        let (nests, waits) = (self.depth > 0, self.may_wait());
        let rules: [(usize, Rule<'a, 'm>); 21] = [
            (12, Self::assignment),
            (4, |this, dice| this.observe(this.varying(&dice.part(0), this.any_type(dice)))),
            (10, Self::store),
            (4, Self::guarded_swap),
            (2, Self::block_copy),
            (2, Self::retarget),
            (2, Self::own_atomic),
            (2, Self::shared_atomic),
            (1, Self::mark),
            (when(self.tally.is_some(), 12), Self::add_to_tally),
            (when(!self.reachable_targets().is_empty(), 10), Self::leave),
            (when(nests, 12), Self::branch),
            (when(nests, 10), Self::repetition),
            (when(nests, 2), Self::switch),
            (when(nests, 2), Self::graph),
            (when(nests, 2), Self::call),
            (when(waits, 6), |this, _| this.barrier(0b11)),
            (when(waits && self.shared_plane.is_none(), 5), Self::exchange),
            (when(waits && nests && self.tally.is_none(), 1), Self::tally),
            (when(waits, 2), Self::agree),
            (
                when(self.plan.has_sub_groups && self.company != Company::Any, 14),
                Self::across_lanes,
            ),
        ];
        dice.weighted(&rules)(self, dice);
    }

    pub(super) fn varying(&self, dice: &Dice, ty: ir_core::Type<'m>) -> Value<'m> {
        self.value(dice, Want::new(ty, Flavor::Varying, 2))
    }

    fn assignment(&self, dice: &Dice) {
        let is_together = self.company == Company::Group;
        let assignable =
            self.variables.iter().filter(|it| is_together || it.holds != Flavor::Uniform);
        let Some(variable) = dice.among(assignable) else { return };
        let (b, ty) = (self.b, variable.ty);
        let value = if dice.one_in(2) {
            let step =
                if variable.given == Flavor::Affine { Flavor::Uniform } else { variable.given };
            b.add(b.load(ty, variable.slot), self.value(&dice.part(0), Want::new(ty, step, 1)))
        } else {
            self.value(&dice.part(0), Want::new(ty, variable.given, 2))
        };
        b.store(variable.slot, value);
    }

    fn store(&self, dice: &Dice) {
        let ty = self.stored_type(dice);
        let value = self.without_nan(self.varying(&dice.part(0), ty));
        let place = self.writable(&dice.part(1), Want::new(ty, Flavor::Varying, 1));
        self.b.store_with(place.ptr, value, Access { volatile: dice.one_in(30), ..place.access() });
    }

    /// Reads and overwrites a place under a condition, and uses the old value afterwards.
    fn guarded_swap(&self, dice: &Dice) {
        let (b, ty) = (self.b, self.stored_type(dice));
        let [new, other] = [0, 1].map(|part| self.without_nan(self.varying(&dice.part(part), ty)));
        let place = self.writable(&dice.part(2), Want::new(ty, Flavor::Varying, 1));
        let adds = dice.one_in(2);
        let swap = || {
            let old = b.load_with(ty, place.ptr, place.access());
            b.store_with(place.ptr, new, place.access());
            vec![if adds { b.add(other, old) } else { old }]
        };
        let cond = self.varying(&dice.part(3), self.module().i1());
        self.observe(b.if_else(cond, swap, || vec![other])[0]);
    }

    /// Moves a struct, in one of the ways that compilers do.
    fn block_copy(&self, dice: &Dice) {
        let (b, module) = (self.b, self.module());
        let (byte, short, word) = (module.i8(), module.i16(), module.i32());
        let ty = dice.pick(&[
            module.struct_type(&[short, byte, byte]),
            module.struct_type(&[word, short.array(2), byte.vector(4)]),
            module.struct_type(&[module.i64(), module.struct_type(&[word, word])]),
            module.packed_struct_type(&[byte, word]),
        ]);
        let want = Want::new(ty, Flavor::Varying, 1);
        let (from, to) = (self.readable(&dice.part(0), want), self.writable(&dice.part(1), want));
        match dice.below(4) {
            0 => b.memset(to.ptr, self.varying(&dice.part(2), byte), ty.size(), to.align),
            1 => {
                let args =
                    [to.ptr, from.ptr, module.i64().const_int(ty.size()), module.const_bool(false)];
                b.intrinsic(
                    "llvm.memmove",
                    &[to.ptr.ty(), from.ptr.ty(), module.i64()],
                    module.void(),
                    &args,
                );
            }
            _ => {
                let first = self.varying(&dice.part(2), ty.member(0).unwrap_or(byte));
                let whole = b.insert(b.load_with(ty, from.ptr, from.access()), 0, first);
                b.store_with(to.ptr, whole, to.access());
            }
        }
    }

    fn retarget(&self, dice: &Dice) {
        let Some(&(slot, ty)) = dice.among(&self.pointers) else { return };
        let (b, pointer) = (self.b, self.pointer(&dice.part(0), ty));
        b.store(slot, pointer);
        if ty.address_space() == Some(AddressSpace::Generic.into()) && dice.one_in(3) {
            let space =
                dice.pick(&[AddressSpace::Private, AddressSpace::Global, AddressSpace::Local]);
            self.observe(b.op(Op::InSpace(space), &[pointer]));
        }
    }

    /// Any update of the work-item's own cell, with its result.
    fn own_atomic(&self, dice: &Dice) {
        let (b, ty) = (self.b, self.module().int(dice.pick(&[32, 32, 64])));
        let planes = self.plan.planes.iter().filter(|plane| plane.is_pointed_to);
        let Some(&plane) = dice.among(planes) else { return };
        let (ptr, value) = (self.own_cell(dice, plane), self.varying(&dice.part(0), ty));
        let atomic =
            Atomic { ordering: dice.pick(&[Ordering::Relaxed, Ordering::SeqCst]), ..RELAXED };
        if dice.one_in(3) {
            let expected = b.xor(b.load(ty, ptr), b.and(value, 1));
            let (old, has_swapped) = b.compare_exchange(ptr, expected, value, atomic);
            self.observe(b.add(old, b.zext(has_swapped, ty)));
        } else {
            let op = dice.pick(&[&COMMUTING[..], &[RmwOp::Exchange, RmwOp::Nand]].concat());
            self.observe(b.atomic_rmw(op, ptr, value, atomic));
        }
    }

    /// An update of one of the launch's counters. Each operation and width has eight of its own.
    fn shared_atomic(&self, dice: &Dice) {
        let (b, module) = (self.b, self.module());
        let (number, is_long) = (dice.below(COMMUTING.len()), dice.one_in(4));
        let ty = if is_long { module.i64() } else { module.i32() };
        let buffer = self.param(if is_long { Param::B } else { Param::A });
        let row = |number: usize| b.offset_ptr(buffer, COUNTERS + 64 * number as u64);
        if dice.one_in(4) {
            // Who gets which ticket is open, but the set of tickets is not.
            let ticket = b.atomic_rmw(RmwOp::Add, row(COMMUTING.len()), ty.const_int(1), RELAXED);
            b.atomic_rmw(RmwOp::Add, row(0), b.mul(ticket, ticket), RELAXED);
            return;
        }
        let column = self.index(&dice.part(1), Want::new(ty, Flavor::Varying, 1), 8);
        let ptr = b.element_ptr(ty, row(number), column);
        b.atomic_rmw(COMMUTING[number], ptr, self.varying(&dice.part(0), ty), RELAXED);
    }

    /// Sets a flag that any number of work-items may set, since all write the same.
    fn mark(&self, dice: &Dice) {
        let (b, ty) = (self.b, self.module().int(dice.pick(&[8, 32])));
        let flavor = dice.pick(&[Flavor::Uniform, Flavor::Varying]);
        let index = self.index(&dice.part(0), Want::new(ty, flavor, 1), 256);
        let flags = b.offset_ptr(self.param(Param::A), MARKS);
        b.store(b.element_ptr(ty, flags, index), ty.const_int(-1));
    }
}
