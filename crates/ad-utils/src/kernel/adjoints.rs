//! The backward sweep: the transposes of the linear instructions, in the opposite order.
//!
//! It has no control flow of its own to reverse. It visits the blocks from the last to the first,
//! each under a flag that says whether it ran, and a loop's rounds likewise.

use ir_core::analysis::LoopId;
use ir_core::kernel::{Combine, Group};
use ir_core::{BinaryOp, Inst, InstKind, Op, RmwOp, Value};

use super::collectives;
use super::dropped::is_sink;
use super::sharing::{Writers, take};
use super::sweep::{Pass, Sweep, Variable};

impl<'m> Sweep<'_, 'm> {
    /// Emits the adjoint of the kernel, or of one round of a loop.
    pub(super) fn reverse(&mut self, scope: Option<LoopId>) {
        let (b, plan) = (self.b, self.plan);
        for number in plan.flow.blocks_in(scope).into_iter().rev() {
            let inner =
                plan.flow.loops.headed_by(number).filter(|id| {
                    plan.flow.loops[*id].parent == scope && plan.rounds.contains_key(id)
                });
            if let Some(id) = inner {
                let entered = self.get(Variable::Ran(plan.flow.way_in(id)));
                b.when(entered, || self.rounds(id));
            } else if plan.flow.loops.innermost(number) == scope {
                self.block(number);
            }
        }
    }

    fn rounds(&mut self, id: LoopId) {
        let (b, plan) = (self.b, self.plan);
        let (flow, rounds) = (&plan.flow, &plan.rounds[&id]);
        let mut insts = flow.insts_in(Some(id));
        let has_sinks = insts.iter().any(|&inst| plan.has_adjoint(inst) && is_sink(inst));
        insts.retain(|inst| plan.linear.contains(inst) && inst.ty().is_float());
        // What is used after the loop comes into the last round with an adjoint already.
        let (exported, internal): (Vec<_>, Vec<_>) = insts
            .into_iter()
            .partition(|inst| inst.inst_users().into_iter().any(|user| !flow.is_inside(*user, id)));
        let mut carried = flow.header(id).phis();
        carried.retain(|phi| plan.linear.contains(phi));
        // Without a sink, the rounds have nothing to do once no adjoint comes in.
        let has_work = |this: &mut Self, insts: &[Inst<'m>], flag: fn(Inst<'m>) -> Variable<'m>| {
            let flags = insts.iter().map(|&inst| this.is_used(flag(inst)));
            flags.fold(b.module().const_bool(has_sinks), |any, flag| b.or(any, flag))
        };
        let is_wanted = has_work(self, &exported, Variable::Used);
        for &phi in &carried {
            if rounds.ends_with_test && exported.contains(&phi) {
                self.carry(phi);
                self.forget(phi);
            } else {
                self.clear(Variable::Carried(phi));
                self.clear(Variable::CarriedUsed(phi));
            }
        }

        let own = b.add(self.last_round(id), u32::from(!rounds.ends_with_test));
        let all = match rounds.is_in_step {
            true => b.op(Op::Reduce(Group::Sub, Combine::UMax), &[own]),
            false => own,
        };
        let run = |this: &mut Self, end, start| {
            let last = b.do_while(&[end, is_wanted], |left| {
                let round = b.sub(left[0], 1);
                let takes_part =
                    if rounds.is_in_step { b.ult(round, own) } else { b.module().const_bool(true) };
                b.when(takes_part, || {
                    internal.iter().for_each(|&inst| this.forget(inst));
                    this.return_to(id, round);
                    this.run(Pass::Replay(id));
                    this.reverse(Some(id));
                    carried.iter().for_each(|&phi| this.carry(phi));
                    exported.iter().for_each(|&inst| this.forget(inst));
                });
                let goes_on = has_work(this, &carried, Variable::CarriedUsed);
                (b.and(b.ne(round, start), goes_on), vec![round, goes_on])
            });
            last[1]
        };
        b.when(b.and(is_wanted, b.ne(all, 0)), || self.in_blocks(id, [own, all], run));
    }

    fn block(&mut self, number: usize) {
        let (b, plan) = (self.b, self.plan);
        let (block, phis) = (plan.flow.block(number), plan.phis_after(number));
        let mut insts = block.insts();
        insts.retain(|&inst| plan.has_adjoint(inst) && inst.incoming().len() < 2);
        if phis.is_empty() && insts.is_empty() {
            return;
        }
        let variables = |phi| match plan.flow.loops.headed_by(plan.flow.number_of(phi)) {
            Some(_) => (Variable::Carried(phi), Variable::CarriedUsed(phi)),
            None => (Variable::Adjoint(phi), Variable::Used(phi)),
        };
        let flags = phis
            .iter()
            .map(|&phi| variables(phi).1)
            .chain(insts.iter().map(|&it| Variable::Used(it)));
        let has_work =
            flags.fold(b.module().const_bool(false), |any, flag| b.or(any, self.is_used(flag)));
        b.when(b.and(self.get(Variable::Ran(number)), has_work), || {
            for &phi in &phis {
                let (adjoint, is_used) =
                    (self.get(variables(phi).0), self.is_used(variables(phi).1));
                phi.incoming_from(block)
                    .into_iter()
                    .for_each(|value| self.add(value, adjoint, is_used));
            }
            insts.into_iter().rev().for_each(|inst| self.inst(inst));
        });
    }

    fn inst(&mut self, inst: Inst<'m>) {
        let (b, plan) = (self.b, self.plan);
        b.set_debug_loc(inst.debug_loc().or(b.debug_loc()));
        let surely = b.module().const_bool(true);
        match inst.kind() {
            InstKind::Store { ptr, value, access } => {
                let ptr = self.value(ptr);
                if let Some(old) = plan.undone.get(&inst) {
                    return b.store_with(ptr, self.value(**old), access);
                }
                let (ty, writers) = (value.ty(), plan.shared.get(&inst));
                let can_exchange =
                    !value.is_constant() && ty.size() >= 4 && u64::from(access.align) >= ty.size();
                if can_exchange && matches!(writers, Some(Writers::Unknown)) {
                    return self.add(value, take(b, ptr, ty.zero()), surely);
                }
                let mut pass_on = || {
                    if !value.is_constant() {
                        self.add(value, b.load_with(ty, ptr, access), surely);
                    }
                    b.store_with(ptr, ty.zero(), access);
                };
                match writers {
                    Some(Writers::All(ids)) => b.when(ids.is_first(b), pass_on),
                    _ => pass_on(),
                }
            }
            InstKind::AtomicRmw { op: RmwOp::Exchange, ptr, .. } => {
                let (ptr, adjoint) = (self.value(ptr), self.get(Variable::Adjoint(inst)));
                b.store(ptr, adjoint);
            }
            InstKind::AtomicRmw { op, ptr, value, .. } => {
                let adjoint = b.load(value.ty(), self.value(ptr));
                self.add(value, if op == RmwOp::FSub { b.neg(adjoint) } else { adjoint }, surely);
            }
            InstKind::Call { args, .. } if inst.op() == Some(Op::Accumulate) => {
                let adjoint = b.load(args[1].ty(), self.value(args[0]));
                self.add(args[1], adjoint, surely);
            }
            // A barrier, and the zeroing of a shadow, are their own transposes.
            _ if inst.ty().is_void() => _ = self.copy(inst),
            _ => self.spread(inst),
        }
    }

    /// Passes the adjoint of a linear value on to where the value came from.
    fn spread(&mut self, inst: Inst<'m>) {
        let (b, plan, zero) = (self.b, self.plan, inst.ty().zero());
        let (adjoint, is_used) =
            (self.get(Variable::Adjoint(inst)), self.is_used(Variable::Used(inst)));
        match inst.kind() {
            InstKind::Load { ty, ptr, access } => {
                let ptr = self.value(ptr);
                if plan.own_loads.contains(&inst) {
                    b.store_with(ptr, b.add(b.load_with(ty, ptr, access), adjoint), access);
                } else {
                    b.op(Op::Accumulate, &[ptr, adjoint]);
                }
            }
            InstKind::Binary { op: op @ (BinaryOp::FAdd | BinaryOp::FSub), lhs, rhs } => {
                self.add(lhs, adjoint, is_used);
                self.add(rhs, if op == BinaryOp::FSub { b.neg(adjoint) } else { adjoint }, is_used);
            }
            InstKind::Binary { op, lhs, rhs } => {
                let mut scaled = b.binary(op, adjoint, self.value(rhs));
                if plan.handed_on.contains(&inst) && !rhs.is_constant() {
                    // Dropping only a NaN keeps this right when it is differentiated again.
                    scaled =
                        b.select(b.and(b.eq(adjoint, 0.0), b.ne(scaled, scaled)), zero, scaled);
                } else if !rhs.is_constant() {
                    scaled = b.select(is_used, scaled, zero);
                }
                self.add(lhs, scaled, is_used);
            }
            InstKind::FNeg { value } => self.add(value, b.neg(adjoint), is_used),
            InstKind::Cast { value, .. } => {
                self.add(value, b.convert_signed(adjoint, value.ty()), is_used)
            }
            InstKind::Select { cond, then, otherwise } => {
                let cond = self.value(cond);
                for (arm, is_chosen) in [(then, cond), (otherwise, b.not(cond))] {
                    // The condition of a select that nothing uses may be poison.
                    let is_chosen = b.select(is_used, is_chosen, false);
                    self.add(arm, b.select(is_chosen, adjoint, zero), is_chosen);
                }
            }
            InstKind::Phi { incoming, .. } => self.add(incoming[0].0, adjoint, is_used),
            _ => match (inst.op(), &inst.args()[..]) {
                (Some(op), [operand, rest @ ..]) => {
                    let second = rest.first().map(|&second| self.value(second));
                    self.add(*operand, collectives::transpose(b, op, adjoint, second), is_used);
                }
                _ => b.module().report_mistake(format!("`{inst}` is not linear")),
            },
        }
    }

    pub(super) fn forget(&mut self, inst: Inst<'m>) {
        self.clear(Variable::Adjoint(inst));
        self.clear(Variable::Used(inst));
    }

    /// Keeps the adjoint of a header's phi for the round before.
    fn carry(&mut self, phi: Inst<'m>) {
        let (adjoint, is_used) = (self.get(Variable::Adjoint(phi)), self.get(Variable::Used(phi)));
        self.set(Variable::Carried(phi), adjoint);
        self.set(Variable::CarriedUsed(phi), is_used);
    }

    /// Reads a flag, which only a value that may be dropped has.
    fn is_used(&mut self, flag: Variable<'m>) -> Value<'m> {
        match flag {
            Variable::Used(inst) | Variable::CarriedUsed(inst)
                if self.plan.droppable.contains(&inst) =>
            {
                self.get(flag)
            }
            _ => self.b.module().const_bool(true),
        }
    }

    fn add(&mut self, value: Value<'m>, adjoint: Value<'m>, is_used: Value<'m>) {
        let (b, linear) = (self.b, &self.plan.linear);
        let Some(inst) = value.as_inst().filter(|inst| linear.contains(inst)) else { return };
        let sum = b.add(self.get(Variable::Adjoint(inst)), adjoint);
        self.set(Variable::Adjoint(inst), sum);
        if self.plan.droppable.contains(&inst) {
            let any = b.or(self.get(Variable::Used(inst)), is_used);
            self.set(Variable::Used(inst), any);
        }
    }
}
