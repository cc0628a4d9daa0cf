//! Works out what the replay of one round of a loop has to compute.
//!
//! It needs the operands of the round's adjoint, and whatever those are computed from. It needs a
//! branch only if that decides which needed block comes next, and it jumps over the others, inner
//! loops included (Danicic et al., "A unifying theory of control dependence", 2011).

use ir_core::analysis::LoopId;
use ir_core::kernel::{Effects, Group};
use ir_core::{Inst, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use super::plan::Plan;
use super::trips::{Counter, Trips, most_rounds, start_and_next};

/// How one loop is replayed.
#[derive(Default)]
pub(super) struct Rounds<'m> {
    /// What a replay computes.
    pub(super) needed: FxHashSet<Inst<'m>>,
    /// Where it goes in place of the branches that it does not need. `None` ends the round.
    pub(super) shortcuts: FxHashMap<usize, Option<usize>>,
    /// What it takes from outside the loop.
    inputs: Vec<Value<'m>>,
    pub(super) counters: Vec<(Inst<'m>, Counter<'m>)>,
    /// The header's phis that checkpoints hold.
    pub(super) saved: Vec<Inst<'m>>,
    /// The tapes that the loop adds to, each with its entries in a round. Where those vary,
    /// checkpoints hold the tape's position.
    pub(super) tapes: Vec<(usize, Option<u64>)>,
    pub(super) most: Option<u64>,
    pub(super) trips: Option<Trips<'m>>,
    /// Whether the last round is only a test that has no adjoint, so that it needs no replay.
    pub(super) ends_with_test: bool,
    /// Whether the work-items of a sub-group must run each round's adjoint together.
    pub(super) is_in_step: bool,
}

impl<'m> Rounds<'m> {
    /// The plan has the loop's inner loops already. `taped` has the instructions that are known to
    /// go on a tape.
    pub(super) fn of(plan: &Plan<'m>, id: LoopId, taped: &[Inst<'m>]) -> Self {
        let (flow, insts) = (&plan.flow, plan.flow.insts_in(Some(id)));
        let is_idle = |inst: Inst<'m>| inst.is_phi() || !plan.has_adjoint(inst);
        let body =
            flow.body_of_while(id).filter(|_| flow.header(id).insts().into_iter().all(is_idle));
        let exchanges =
            |op: Op| op.effects() == Effects::Exchanges || op == Op::Barrier(Group::Sub);
        let rounds = Self {
            most: most_rounds(id, flow),
            trips: Trips::of(id, flow),
            ends_with_test: body.is_some(),
            is_in_step: insts
                .iter()
                .any(|&inst| plan.has_adjoint(inst) && inst.op().is_some_and(exchanges)),
            shortcuts: body.map(|body| (flow.loops[id].header, Some(body))).into_iter().collect(),
            ..Self::default()
        };
        let pending = rounds.trips.map(Trips::inputs).unwrap_or_default();
        let mut search = Search { plan, id, rounds, pending, marked: FxHashSet::default() };
        search.marked.extend(taped.iter().map(|&inst| flow.number_of(inst)));
        insts.into_iter().for_each(|inst| search.start_from(inst));
        flow.loops
            .ids()
            .filter(|&it| flow.loops[it].parent == Some(id))
            .for_each(|it| search.start_from_loop(it));
        search.run();
        search.rounds
    }

    /// Records how the loop moves along the tape of `insts`.
    pub(super) fn note_tape(
        &mut self,
        tape: usize,
        insts: &[Inst<'m>],
        id: LoopId,
        flow: &Flow<'m>,
    ) {
        let entries = |&inst: &Inst<'m>| {
            let (mut inst, mut entries) = (inst, 1);
            loop {
                let around = flow.loop_of(inst).filter(|&it| flow.is_once_a_round(inst, it))?;
                if around == id {
                    return Some(entries);
                }
                let Trips::Constant(rounds) = Trips::of(around, flow)? else { return None };
                let tests = u64::from(inst.block() == Some(flow.header(around)));
                entries = (rounds + tests).checked_mul(entries).filter(|&all| all < 1 << 24)?;
                inst = flow.block(flow.way_in(around)).terminator()?;
            }
        };
        let inside: Vec<_> = insts.iter().filter(|inst| flow.is_inside(***inst, id)).collect();
        if !inside.is_empty() {
            self.tapes.push((tape, inside.into_iter().map(entries).sum()));
        }
    }
}

struct Search<'a, 'm> {
    plan: &'a Plan<'m>,
    id: LoopId,
    rounds: Rounds<'m>,
    pending: Vec<Value<'m>>,
    /// The blocks that the replay must pass whenever the kernel did.
    marked: FxHashSet<usize>,
}

impl<'m> Search<'_, 'm> {
    fn start_from(&mut self, inst: Inst<'m>) {
        let (plan, block) = (self.plan, self.plan.flow.number_of(inst));
        if plan.redone.get(&inst) == Some(&self.id) {
            self.need(inst);
            self.pending.extend(inst.operands());
        }
        if plan.flow.loop_of(inst) != Some(self.id) {
            return;
        }
        if let Some(old) = plan.undone.get(&inst) {
            self.pending.extend([**old, old.operands()[0]]);
        } else if plan.has_adjoint(inst) {
            self.pending.extend(inst.operands());
        }
        if plan.has_adjoint(inst) || inst.is_terminator() && !plan.phis_after(block).is_empty() {
            self.marked.insert(block);
        }
    }

    /// The replay records an inner loop's rounds, unless those can be had without running it.
    fn start_from_loop(&mut self, id: LoopId) {
        let Some(inner) = self.plan.rounds.get(&id) else { return };
        self.pending
            .extend(inner.inputs.iter().copied().chain(inner.saved.iter().map(|phi| **phi)));
        self.marked.insert(self.plan.flow.way_in(id));
        let has_taped = self.plan.flow.loops[id].blocks.iter().any(|it| self.marked.contains(it));
        if inner.trips.is_none() || has_taped {
            self.marked.insert(self.plan.flow.loops[id].header);
        }
    }

    /// Says whether that is news.
    fn need(&mut self, inst: Inst<'m>) -> bool {
        self.marked.insert(self.plan.flow.number_of(inst));
        self.rounds.needed.insert(inst)
    }

    fn run(&mut self) {
        let flow = &self.plan.flow;
        let mut forks = flow.blocks_in(Some(self.id));
        forks.retain(|it| {
            flow.cfg.successors(*it).len() > 1 && !self.rounds.shortcuts.contains_key(it)
        });
        self.follow_operands();
        loop {
            let mut shortcuts = Vec::new();
            for &fork in forks.iter().rev() {
                if let [only] = self.targets(fork)[..] {
                    shortcuts.push((fork, only));
                } else if let Some(branch) = flow.block(fork).terminator() {
                    self.need(branch);
                    self.pending.extend(branch.operands());
                    self.follow_operands();
                }
            }
            if shortcuts.len() == forks.len() {
                return self.rounds.shortcuts.extend(shortcuts);
            }
            forks = shortcuts.into_iter().rev().map(|(fork, _)| fork).collect();
        }
    }

    /// The marked blocks that can come next after `fork`, and `None` if the round can end first.
    fn targets(&self, fork: usize) -> Vec<Option<usize>> {
        let (flow, cycle) = (&self.plan.flow, &self.plan.flow.loops[self.id]);
        let goes_on = |block| block != cycle.header && cycle.contains(block);
        let passes = |block| goes_on(block) && !self.marked.contains(&block);
        let stops =
            flow.reach(flow.cfg.successors(fork), passes).into_iter().filter(|&it| !passes(it));
        let targets: FxHashSet<_> = stops.map(|block| goes_on(block).then_some(block)).collect();
        targets.into_iter().collect()
    }

    fn follow_operands(&mut self) {
        let (plan, flow, id) = (self.plan, &self.plan.flow, self.id);
        while let Some(value) = self.pending.pop() {
            let Some(inst) = value.as_inst().filter(|inst| !plan.linear.contains(inst)) else {
                continue;
            };
            if !flow.is_inside(value, id) {
                self.rounds.inputs.push(value);
            } else if !self.need(inst) {
            } else if !inst.is_phi() || inst.block() != Some(flow.header(id)) {
                self.pending
                    .extend(inst.operands().into_iter().filter(|_| plan.is_repeatable(inst)));
                self.marked
                    .extend(inst.incoming().into_iter().filter_map(|edge| flow.cfg.number(edge.1)));
            } else if let Some(counter) = Counter::of(inst, id, flow) {
                self.pending.extend([counter.start, counter.step]);
                self.rounds.counters.push((inst, counter));
            } else {
                self.pending.extend(start_and_next(inst, id, flow).map(|(_, next)| next));
                self.marked.insert(flow.latch(id));
                self.rounds.saved.push(inst);
            }
        }
    }
}
