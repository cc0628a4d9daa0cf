//! Gets a loop's state back for each of its rounds, from the last to the first, in fixed memory.
//!
//! The first rounds' states are all saved on the way forward, which is the whole story for a short
//! loop. Later ones are reached by running forward again from the latest checkpoint, and saving the
//! state halfway to the goal, then halfway through the rest, and every round near the end (Griewank,
//! "Achieving logarithmic growth of temporal and spatial complexity", 1992). A loop of `n` rounds
//! runs about `1 + log2(n / 32) / 2` more times.

use ir_core::Value;
use ir_core::analysis::LoopId;

use super::sweep::{Pass, Sweep, Variable};
use super::trips::simple_bounds;

/// The number of rounds in a row whose states are all kept.
const DENSE: u64 = 32;
/// Room for the first rounds, for halving 2³² rounds down to `DENSE`, and for the last ones.
const DEPTH: u64 = DENSE + 28 + DENSE;
/// A loop that is known to have no more rounds than this keeps every state.
const MAX_ALL_KEPT: u64 = 128;

/// The checkpoints that are in use while one loop is swept backward.
#[derive(Clone, Copy)]
pub(super) struct Stack<'m> {
    /// A variable for the index of the latest checkpoint.
    top: Value<'m>,
    /// An array of the rounds of those from `DENSE` on. Below, index and round are the same.
    rounds: Value<'m>,
}

impl<'m> Sweep<'_, 'm> {
    fn state(&self, id: LoopId) -> Vec<Variable<'m>> {
        let rounds = &self.plan.rounds[&id];
        let positions = rounds.tapes.iter().map(|&tape| Variable::Position(tape));
        rounds.saved.iter().map(|&phi| Variable::Value(phi)).chain(positions).collect()
    }

    fn all_kept(&self, id: LoopId) -> Option<u64> {
        self.plan.rounds[&id].most.filter(|&most| most <= MAX_ALL_KEPT)
    }

    /// The variables of the state, each with its place in checkpoint `index`.
    fn places(&mut self, id: LoopId, index: Value<'m>) -> Vec<(Variable<'m>, Value<'m>)> {
        let len = self.all_kept(id).unwrap_or(DEPTH);
        let members = self.state(id).into_iter().enumerate();
        let place = |(member, variable)| {
            let ty = self.type_of(variable);
            let array = self.address(Variable::Checkpoints(id, member), ty.array(len));
            (variable, self.b.element_ptr(ty, array, index))
        };
        members.map(place).collect()
    }

    fn save(&mut self, id: LoopId, index: Value<'m>) {
        for (variable, place) in self.places(id, index) {
            self.b.store(place, self.get(variable));
        }
    }

    fn restore(&mut self, id: LoopId, index: Value<'m>) {
        for (variable, place) in self.places(id, index) {
            self.set(variable, self.b.load(self.type_of(variable), place));
        }
    }

    /// Notes, on the way forward, that a round begins.
    pub(super) fn record_round(&mut self, id: LoopId) {
        let round = self.b.add(self.get(Variable::LastRound(id)), 1);
        self.set(Variable::LastRound(id), round);
        // Late rounds all go to the first place of the stack, which is not in use yet.
        self.save(id, if self.all_kept(id).is_some() { round } else { self.b.umin(round, DENSE) });
    }

    /// The number of the loop's last round. Where it can, this works it out from the loop's bounds:
    /// a count that only some work-items made would look to a vectorizer as if they disagreed.
    pub(super) fn last_round(&mut self, id: LoopId) -> Value<'m> {
        let (b, plan) = (self.b, self.plan);
        let Some((start, pred, end)) = simple_bounds(&plan.loops[id], &plan.cfg) else {
            return self.get(Variable::LastRound(id));
        };
        let (start, end) = (self.value(start), self.value(end));
        b.convert_unsigned(
            b.select(b.icmp(pred, start, end), b.sub(end, start), 0),
            b.module().i32(),
        )
    }

    /// Begins a backward sweep over a loop. It needs no stack if every state is at hand.
    pub(super) fn open_stack(&mut self, id: LoopId) -> Option<Stack<'m>> {
        let (b, int) = (self.b, self.b.module().i32());
        if self.all_kept(id).is_some() || self.state(id).is_empty() {
            return None;
        }
        let stack = Stack { top: b.alloca(int), rounds: b.alloca(int.array(DEPTH)) };
        b.store(stack.top, int.const_int(DENSE - 1));
        b.store(b.element_ptr(int, stack.rounds, DENSE - 1), int.const_int(DENSE - 1));
        Some(stack)
    }

    /// Gives the header's phis the values that they had in `round`, which is one less than last time.
    pub(super) fn return_to(&mut self, id: LoopId, round: Value<'m>, stack: Option<Stack<'m>>) {
        let b = self.b;
        let index = stack.map_or(round, |stack| {
            b.if_else(b.ult(round, DENSE), || vec![round], || vec![self.climb(id, round, stack)])[0]
        });
        self.restore(id, index);
        self.set_counters(id, round);
    }

    /// Gets the state of round `goal` on top of the stack, and gives its index.
    fn climb(&mut self, id: LoopId, goal: Value<'m>, stack: Stack<'m>) -> Value<'m> {
        let (b, int) = (self.b, goal.ty());
        let round_at = |index| b.element_ptr(int, stack.rounds, index);
        let top = b.load(int, stack.top);
        let top = b.sub(top, b.zext(b.ugt(b.load(int, round_at(top)), goal), int));
        b.store(stack.top, top);
        let start = b.load(int, round_at(top));
        let next_stop = |round| {
            let left = b.sub(goal, round);
            b.add(round, b.select(b.ule(left, DENSE), 1, b.lshr(left, 1)))
        };
        b.when(b.ult(start, goal), || {
            self.restore(id, top);
            b.repeat(&[start, next_stop(start)], |state| {
                self.set_counters(id, state[0]);
                self.run(Pass::Skip(id));
                let round = b.add(state[0], 1);
                let push = || {
                    let top = b.add(b.load(int, stack.top), 1);
                    b.store(stack.top, top);
                    b.store(round_at(top), round);
                    self.save(id, top);
                    vec![next_stop(round)]
                };
                let stop = b.if_else(b.eq(round, state[1]), push, || vec![state[1]])[0];
                (b.ult(round, goal), vec![round, stop])
            });
        });
        b.load(int, stack.top)
    }

    fn set_counters(&mut self, id: LoopId, round: Value<'m>) {
        for &(phi, counter) in &self.plan.rounds[&id].counters {
            let (b, start, step) = (self.b, self.value(counter.start), self.value(counter.step));
            let distance = b.mul(b.convert_unsigned(round, phi.ty()), step);
            self.set(Variable::Value(phi), b.binary(counter.op, start, distance));
        }
    }
}
