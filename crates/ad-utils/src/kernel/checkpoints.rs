//! Gets a loop's state back for each of its rounds, from the last to the first, in fixed memory.
//!
//! A round's number is read as digits: the lowest of 5 bits, and the others of 4. Its state is saved
//! in a slot that only its lowest digit that is not zero picks. So the slots always hold the latest
//! *block* of 32 rounds, the starts of the 16 blocks around that, and so on up. Where the backward
//! sweep passes a multiple of `32 · 16ᵏ`, it runs that many rounds again, which fills the lower
//! slots anew (Griewank, "Achieving logarithmic growth of temporal and spatial complexity", 1992).
//!
//! The slots follow from the round's number alone, so a vectorizer sees that its lanes agree on them.

use ir_core::Value;
use ir_core::analysis::LoopId;

use super::sweep::{Pass, Sweep, Variable};

/// The bits of the lowest digit, and of each other one.
const BLOCK_BITS: u32 = 5;
const DIGIT_BITS: u32 = 4;
const BLOCK: u32 = 1 << BLOCK_BITS;
const DIGIT_SLOTS: u32 = (1 << DIGIT_BITS) - 1;
/// A loop that is known to have no more rounds than this keeps every state.
const MAX_ALL_KEPT: u64 = 128;

impl<'m> Sweep<'_, 'm> {
    /// Notes, on the way forward, that a loop is entered.
    pub(super) fn record_entry(&mut self, id: LoopId) {
        self.set(Variable::LastRound(id), self.b.module().i32().const_int(-1));
        for &(tape, _) in &self.plan.rounds[&id].tapes {
            let position = self.get(Variable::Position(tape));
            self.set(Variable::FirstPosition(id, tape), position);
        }
    }

    /// Notes, on the way forward, that a round begins.
    pub(super) fn record_round(&mut self, id: LoopId) {
        let round = self.b.add(self.get(Variable::LastRound(id)), 1);
        self.set(Variable::LastRound(id), round);
        self.save(id, round);
    }

    /// The number of the loop's last round. Where it can, this works it out from the loop's bounds:
    /// a count that only some work-items made would look to a vectorizer as if they disagreed.
    pub(super) fn last_round(&mut self, id: LoopId) -> Value<'m> {
        match self.plan.rounds[&id].trips {
            Some(trips) => trips.emit(self.b, |value| self.value(value)),
            None => self.get(Variable::LastRound(id)),
        }
    }

    /// Emits `sweep` for the rounds below `all`, which is not 0, from the last to the first. It
    /// takes the end and the start of a run of rounds whose states are at hand, and says whether to
    /// go on. The work-item itself ran only the rounds below `own`.
    pub(super) fn in_blocks(
        &mut self,
        id: LoopId,
        [own, all]: [Value<'m>; 2],
        mut sweep: impl FnMut(&mut Self, Value<'m>, Value<'m>) -> Value<'m>,
    ) {
        let (b, zero) = (self.b, all.ty().zero());
        if self.all_kept(id).is_some() || self.state(id).is_empty() {
            sweep(self, all, zero);
            return;
        }
        // Work-items whose loops differ in length all begin at the end of a top digit's span. Those
        // in one vector then run their rounds again at the same time, and not one after another.
        let last = b.lshr(b.sub(all, 1), BLOCK_BITS);
        let top_bit =
            b.sub(31, b.elementwise("llvm.ctlz", &[b.or(last, 1), b.module().const_bool(true)]));
        let span = b.shl(1, b.mul(b.udiv(top_bit, DIGIT_BITS), DIGIT_BITS));
        b.do_while(&[b.or(last, b.sub(span, 1))], |block| {
            let (block, surely) = (block[0], b.module().const_bool(true));
            let run = || {
                let (start, next) = (b.shl(block, BLOCK_BITS), b.add(block, 1));
                let last_own = b.lshr(b.sub(b.umax(own, 1), 1), BLOCK_BITS);
                b.when(b.ult(block, last_own), || self.run_again_up_to(id, next));
                vec![sweep(self, b.add(start, b.umin(b.sub(all, start), BLOCK)), start)]
            };
            let goes_on = b.if_else(b.ule(block, last), run, || vec![surely])[0];
            (b.and(goes_on, b.ne(block, 0)), vec![b.sub(block, 1)])
        });
    }

    /// Gives the header's phis the values that they had in `round`.
    pub(super) fn return_to(&mut self, id: LoopId, round: Value<'m>) {
        for (variable, place) in self.places(id, round) {
            self.set(variable, self.b.load(self.type_of(variable), place));
        }
        self.set_counters(id, round);
    }

    /// Fills the slots for the rounds before `block`, which is not the first.
    fn run_again_up_to(&mut self, id: LoopId, block: Value<'m>) {
        let b = self.b;
        let span = b.shl(1, b.mul(self.lowest_digit(block), DIGIT_BITS));
        let [start, end] = [b.sub(block, span), block].map(|block| b.shl(block, BLOCK_BITS));
        self.return_to(id, start);
        b.do_while(&[start], |round| {
            self.set_counters(id, round[0]);
            self.run(Pass::Skip(id));
            let next = b.add(round[0], 1);
            self.save(id, next);
            (b.ne(next, b.sub(end, 1)), vec![next])
        });
    }

    /// The place of the lowest digit of `block` that is not zero.
    fn lowest_digit(&self, block: Value<'m>) -> Value<'m> {
        let zeros = self.b.elementwise("llvm.cttz", &[block, self.b.module().const_bool(false)]);
        self.b.udiv(zeros, DIGIT_BITS)
    }

    fn state(&self, id: LoopId) -> Vec<Variable<'m>> {
        let rounds = &self.plan.rounds[&id];
        let positions = rounds.tapes.iter().filter(|tape| tape.1.is_none());
        let positions = positions.map(|&(tape, _)| Variable::Position(tape));
        rounds.saved.iter().map(|&phi| Variable::Value(phi)).chain(positions).collect()
    }

    fn all_kept(&self, id: LoopId) -> Option<u64> {
        self.plan.rounds[&id].most.filter(|&most| most <= MAX_ALL_KEPT)
    }

    /// The variables of the state, each with its place in the checkpoint of `round`.
    fn places(&mut self, id: LoopId, round: Value<'m>) -> Vec<(Variable<'m>, Value<'m>)> {
        let (b, state) = (self.b, self.state(id));
        let (slot, slots) = match self.all_kept(id) {
            Some(most) => (round, most),
            None if state.is_empty() => return Vec::new(),
            None => {
                let bits = self.plan.rounds[&id].most.map_or(u32::BITS, |most| most.ilog2() + 1);
                let digits = (bits - BLOCK_BITS).div_ceil(DIGIT_BITS);
                (self.slot_of(round), (BLOCK + digits * DIGIT_SLOTS).into())
            }
        };
        let place = |(member, variable)| {
            let ty = self.type_of(variable);
            let array = self.address(Variable::Checkpoints(id, member), ty.array(slots));
            (variable, b.element_ptr(ty, array, slot))
        };
        state.into_iter().enumerate().map(place).collect()
    }

    fn slot_of(&self, round: Value<'m>) -> Value<'m> {
        let (b, low) = (self.b, self.b.and(round, BLOCK - 1));
        let higher = || {
            let block = b.lshr(round, BLOCK_BITS);
            let place = self.lowest_digit(block);
            let digit = b.and(b.lshr(block, b.mul(place, DIGIT_BITS)), DIGIT_SLOTS);
            vec![b.add(b.mul(place, DIGIT_SLOTS), b.add(digit, BLOCK - 1))]
        };
        b.if_likely(b.or(b.ne(low, 0), b.eq(round, 0)), || vec![low], higher)[0]
    }

    fn save(&mut self, id: LoopId, round: Value<'m>) {
        for (variable, place) in self.places(id, round) {
            self.b.store(place, self.get(variable));
        }
    }

    fn set_counters(&mut self, id: LoopId, round: Value<'m>) {
        let (b, rounds) = (self.b, &self.plan.rounds[&id]);
        for &(phi, counter) in &rounds.counters {
            let value = counter.at(b, round, |value| self.value(value));
            self.set(Variable::Value(phi), value);
        }
        for (tape, entries) in rounds.tapes.iter().filter_map(|&(tape, each)| Some((tape, each?))) {
            let first = self.get(Variable::FirstPosition(id, tape));
            self.set(Variable::Position(tape), b.add(first, b.mul(round, entries)));
        }
    }
}
