//! Emits copies of the kernel's own code: the real run, and the replays of its loops.
//!
//! Every value lives in a variable, and LLVM's `mem2reg` works out the phis afterwards. Cheap
//! integers and addresses are computed again wherever they are used, so that a vectorizer still
//! sees their strides in the backward sweep.

use ir_core::analysis::LoopId;
use ir_core::{Block, Builder, Inst, InstKind, Type, Value};
use rustc_hash::FxHashMap;

use super::plan::Plan;
use super::tapes::Spill;

/// The most instructions that are repeated for one use.
const MAX_REPEATED: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// The whole kernel, with its effects.
    Real,
    /// One round of a loop, whose adjoint follows.
    Replay(LoopId),
    /// One round of a loop, only to get to the next.
    Skip(LoopId),
}

/// The variables of the derivative. Each is made when it is first asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variable<'m> {
    Value(Inst<'m>),
    Adjoint(Inst<'m>),
    /// The adjoint that a header's phi had in the following round.
    Carried(Inst<'m>),
    /// Whether a value that the kernel may [drop](super::dropped) was used.
    Used(Inst<'m>),
    /// The same for a header's phi in the following round.
    CarriedUsed(Inst<'m>),
    /// Whether a block ran, in the round or the run whose adjoint is under way.
    Ran(usize),
    /// The number of a loop's last round.
    LastRound(LoopId),
    Tape(usize),
    Position(usize),
    /// A tape's position when a loop was entered.
    FirstPosition(LoopId, usize),
    /// The checkpoints of one member of a loop's state.
    Checkpoints(LoopId, usize),
}

pub(super) struct Sweep<'a, 'm> {
    pub(super) b: &'a Builder<'m>,
    pub(super) plan: &'a Plan<'m>,
    /// Each tape's scratch memory, if it may not fit in private memory.
    pub(super) spills: Vec<Option<Spill<'m>>>,
    variables: FxHashMap<Variable<'m>, Value<'m>>,
    /// The number of instructions that it takes to repeat each cheap one.
    cheap: FxHashMap<Inst<'m>, u32>,
    /// The values that are at hand in one block.
    at_hand: (Block<'m>, FxHashMap<Inst<'m>, Value<'m>>),
}

impl<'a, 'm> Sweep<'a, 'm> {
    pub(super) fn new(b: &'a Builder<'m>, plan: &'a Plan<'m>) -> Self {
        let mut cheap = FxHashMap::default();
        for inst in plan.flow.cfg.blocks().iter().flat_map(|block| block.insts()) {
            let operands = inst.operands();
            let has_floats =
                inst.ty().is_float() || operands.iter().any(|operand| operand.ty().is_float());
            let cost =
                operands.iter().filter_map(|operand| cheap.get(&operand.as_inst()?)).sum::<u32>()
                    + 1;
            if inst.is_speculatable()
                && !has_floats
                && cost <= MAX_REPEATED
                && !matches!(inst.kind(), InstKind::Freeze { .. })
            {
                cheap.insert(inst, cost);
            }
        }
        Self {
            b,
            plan,
            spills: plan.tapes.iter().map(|tape| tape.open(b)).collect(),
            variables: FxHashMap::default(),
            cheap,
            at_hand: (b.block(), FxHashMap::default()),
        }
    }

    pub(super) fn address(&mut self, variable: Variable<'m>, ty: Type<'m>) -> Value<'m> {
        *self.variables.entry(variable).or_insert_with(|| self.b.alloca(ty))
    }

    pub(super) fn type_of(&self, variable: Variable<'m>) -> Type<'m> {
        match variable {
            Variable::Value(inst) | Variable::Adjoint(inst) | Variable::Carried(inst) => inst.ty(),
            Variable::Ran(_) | Variable::Used(_) | Variable::CarriedUsed(_) => self.b.module().i1(),
            _ => self.b.module().i32(),
        }
    }

    pub(super) fn get(&mut self, variable: Variable<'m>) -> Value<'m> {
        let ty = self.type_of(variable);
        self.b.load(ty, self.address(variable, ty))
    }

    pub(super) fn set(&mut self, variable: Variable<'m>, value: Value<'m>) {
        if let Variable::Value(inst) = variable
            && inst.is_phi()
        {
            self.at_hand.1.clear();
        }
        self.b.store(self.address(variable, value.ty()), value);
    }

    pub(super) fn clear(&mut self, variable: Variable<'m>) {
        self.set(variable, self.type_of(variable).zero());
    }

    /// What one of the kernel's own values is in the latest run or replay.
    pub(super) fn value(&mut self, value: Value<'m>) -> Value<'m> {
        let Some(inst) =
            value.as_inst().filter(|inst| !matches!(inst.kind(), InstKind::Alloca { .. }))
        else {
            return value;
        };
        if self.at_hand.0 != self.b.block() {
            self.at_hand = (self.b.block(), FxHashMap::default());
        }
        if let Some(&known) = self.at_hand.1.get(&inst) {
            return known;
        }
        let copy = if self.cheap.contains_key(&inst) {
            self.copy(inst)
        } else {
            self.get(Variable::Value(inst))
        };
        self.at_hand.1.insert(inst, copy);
        copy
    }

    pub(super) fn copy(&mut self, inst: Inst<'m>) -> Value<'m> {
        let mut operands = inst
            .operands()
            .into_iter()
            .map(|operand| self.value(operand))
            .collect::<Vec<_>>()
            .into_iter();
        let copy = self.b.clone_inst(inst);
        copy.map_operands(|old| operands.next().unwrap_or(old));
        *copy
    }

    /// Emits a pass at the builder's position, and leaves the builder after it.
    pub(super) fn run(&mut self, pass: Pass) {
        let (b, plan) = (self.b, self.plan);
        let scope = match pass {
            Pass::Real => None,
            Pass::Replay(id) | Pass::Skip(id) => Some(id),
        };
        let numbers = plan.flow.blocks_in(scope);
        let is_watched =
            |block| !matches!(pass, Pass::Skip(_)) && plan.flow.loops.innermost(block) == scope;
        numbers
            .iter()
            .filter(|&&block| is_watched(block))
            .for_each(|&block| self.clear(Variable::Ran(block)));
        if let Some(id) = scope {
            // Without this, an earlier round's values would seem to be alive.
            let insts = numbers.iter().flat_map(|&block| plan.flow.block(block).insts());
            let header = plan.flow.block(numbers[0]);
            for inst in insts.filter(|inst| {
                plan.rounds[&id].needed.contains(inst)
                    && !inst.ty().is_void()
                    && !(inst.is_phi() && inst.block() == Some(header))
            }) {
                self.set(Variable::Value(inst), inst.ty().poison());
            }
        }

        let copies: FxHashMap<_, _> = numbers
            .iter()
            .map(|&block| (block, plan.kernel.append_block(&plan.flow.block(block).name())))
            .collect();
        let end = plan.kernel.append_block("swept");
        b.jump(copies[&numbers[0]]);
        for &number in &numbers {
            let block = plan.flow.block(number);
            b.move_to_end(copies[&number]);
            if is_watched(number) {
                self.set(Variable::Ran(number), b.module().const_bool(true));
            }
            let is_recorded = |id: &LoopId| {
                !matches!(pass, Pass::Skip(_))
                    && plan.flow.loops[*id].parent == scope
                    && plan.rounds.contains_key(id)
            };
            plan.flow
                .loops
                .headed_by(number)
                .filter(is_recorded)
                .into_iter()
                .for_each(|id| self.record_round(id));
            block.insts().into_iter().for_each(|inst| self.compute(inst, pass));

            let goes_round = |next| scope.is_some() && next == numbers[0];
            if let [next] = *plan.flow.cfg.successors(number) {
                if !(goes_round(next) && matches!(pass, Pass::Replay(_))) {
                    self.enter_phis(block, plan.flow.block(next), pass);
                }
                let entered = plan
                    .flow
                    .loops
                    .headed_by(next)
                    .filter(|id| is_recorded(id) && !plan.flow.loops[*id].contains(number));
                entered.into_iter().for_each(|id| self.record_entry(id));
            }
            let target = |to| {
                let next = plan.flow.cfg.number(to).filter(|&next| !goes_round(next));
                next.and_then(|next| copies.get(&next).copied()).unwrap_or(end)
            };
            let shortcut = scope.and_then(|id| plan.rounds[&id].shortcuts.get(&number));
            match block.terminator().map(Inst::kind) {
                _ if let Some(next) = shortcut => b.jump(next.map_or(end, |next| copies[&next])),
                Some(InstKind::Jump { to }) => b.jump(target(to)),
                Some(InstKind::Branch { cond, then, otherwise }) => {
                    b.branch(self.value(cond), target(then), target(otherwise))
                }
                Some(InstKind::Unreachable) if pass == Pass::Real => b.unreachable(),
                _ => b.jump(end),
            }
        }
        b.move_to_end(end);
    }

    fn is_wanted(&self, inst: Inst<'m>, pass: Pass) -> bool {
        match pass {
            Pass::Real => !self.plan.linear.contains(&inst),
            Pass::Skip(_) if self.plan.redone.contains_key(&inst) => false,
            Pass::Replay(id) | Pass::Skip(id) => self.plan.rounds[&id].needed.contains(&inst),
        }
    }

    fn compute(&mut self, inst: Inst<'m>, pass: Pass) {
        let (b, is_wanted) = (self.b, self.is_wanted(inst, pass));
        b.set_debug_loc(inst.debug_loc().or(b.debug_loc()));
        let place = self.plan.taped.get(&inst).map(|&tape| (tape, self.advance(tape)));
        let result = match (inst.kind(), place) {
            _ if !is_wanted || inst.is_terminator() || self.cheap.contains_key(&inst) => return,
            (InstKind::Alloca { .. }, _) => return,
            (InstKind::Phi { incoming, .. }, _) => match incoming[..] {
                [(only, _)] => self.value(only),
                _ => return,
            },
            (_, Some((tape, position))) if pass != Pass::Real => self.read_tape(tape, position),
            _ => self.copy(inst),
        };
        if !inst.ty().is_void() {
            self.set(Variable::Value(inst), result);
            self.at_hand.1.remove(&inst);
            if let Some((tape, position)) = place.filter(|_| pass == Pass::Real) {
                self.write_tape(tape, position, result);
            }
        }
    }

    fn enter_phis(&mut self, from: Block<'m>, to: Block<'m>, pass: Pass) {
        let mut phis = to.phis();
        phis.retain(|&phi| self.is_wanted(phi, pass) && phi.incoming().len() > 1);
        // A replay works its own counters out from the round's number.
        if let Pass::Skip(id) = pass {
            phis.retain(|phi| {
                self.plan.rounds[&id].counters.iter().all(|counter| counter.0 != *phi)
            });
        }
        let values =
            phis.iter().filter_map(|phi| Some((*phi, self.value(phi.incoming_from(from)?))));
        for (phi, value) in values.collect::<Vec<_>>() {
            self.set(Variable::Value(phi), value);
        }
    }
}
