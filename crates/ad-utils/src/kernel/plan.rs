//! Decides where the backward sweep gets the kernel's own values from.
//!
//! Outside loops they are simply still there. For each round of a loop, from the last to the first,
//! the sweep *replays* the round from its header's phis, computing only what it needs, and then
//! runs the round's adjoint. Counters follow from the round's number, and the other phis come from
//! checkpoints, so a loop of any length needs a fixed amount of memory.
//!
//! A replay has no effects, so it cannot repeat a read of memory that the kernel writes. Such a
//! value goes on a tape. The exception is an inner loop that only reads a local or private array,
//! as in a tiled product: the sweep undoes the stores to that array, and reads it again.

use ir_core::analysis::{Cfg, Dominators, LoopId, Loops};
use ir_core::kernel::{Effects, Group};
use ir_core::{Builder, Function, Inst, InstKind, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::memory::{is_temporary, reads_fixed_image, roots, written_objects, written_pointer};
use super::trips::{Counter, is_inside, most_rounds, start_and_next};

/// A tape whose length is known gets that length, up to this.
const MAX_EXACT_TAPE: u64 = 8192;

pub(super) struct Plan<'m> {
    pub(super) kernel: Function<'m>,
    pub(super) cfg: Cfg<'m>,
    pub(super) loops: Loops,
    pub(super) linear: FxHashSet<Inst<'m>>,
    /// The loops that the backward sweep runs.
    pub(super) rounds: FxHashMap<LoopId, Rounds<'m>>,
    pub(super) tapes: Vec<Tape<'m>>,
    /// The tape of each instruction whose result goes on one.
    pub(super) taped: FxHashMap<Inst<'m>, usize>,
    /// For each store that the sweep undoes, the load of what it overwrites.
    pub(super) undone: FxHashMap<Inst<'m>, Inst<'m>>,
    written: FxHashSet<Value<'m>>,
    /// The loads that a replay repeats although the kernel writes their memory.
    reloaded: FxHashSet<Inst<'m>>,
}

/// How one loop is replayed.
#[derive(Default)]
pub(super) struct Rounds<'m> {
    /// What a replay computes.
    pub(super) needed: FxHashSet<Inst<'m>>,
    /// What it takes from outside the loop.
    inputs: Vec<Value<'m>>,
    pub(super) counters: Vec<(Inst<'m>, Counter<'m>)>,
    /// The header's phis that checkpoints hold.
    pub(super) saved: Vec<Inst<'m>>,
    /// The tapes that the loop adds to, whose positions checkpoints hold too.
    pub(super) tapes: Vec<usize>,
    pub(super) most: Option<u64>,
    /// Whether the work-items of a sub-group must run each round's adjoint together.
    pub(super) is_in_step: bool,
}

/// A private array of values of one type.
pub(super) struct Tape<'m> {
    pub(super) ty: Type<'m>,
    pub(super) len: u64,
    /// The first instruction on it, if a launch may need more room than there is.
    pub(super) may_overflow: Option<Inst<'m>>,
}

impl<'m> Plan<'m> {
    pub(super) fn new(
        kernel: Function<'m>,
        linear: FxHashSet<Inst<'m>>,
        options: &Options,
    ) -> Self {
        let cfg = Cfg::new(kernel);
        let dominators = Dominators::new(&cfg);
        let mut this = Self {
            kernel,
            loops: Loops::new(&cfg, &dominators),
            cfg,
            written: written_objects(kernel, &linear),
            linear,
            rounds: FxHashMap::default(),
            tapes: Vec::new(),
            taped: FxHashMap::default(),
            undone: FxHashMap::default(),
            reloaded: FxHashSet::default(),
        };
        this.find_needs();
        // An undone store may make an outer replay need a load that was to be repeated.
        this.choose_reloads();
        loop {
            this.find_needs();
            let lost: Vec<_> = this
                .reloaded
                .iter()
                .copied()
                .filter(|&load| !this.is_needed_only_innermost(load))
                .collect();
            if lost.is_empty() {
                break;
            }
            lost.iter().for_each(|load| _ = this.reloaded.remove(load));
        }
        let most = this
            .loops
            .ids()
            .map(|id| (id, most_rounds(&this.loops[id], &this.cfg, &dominators)))
            .collect();
        this.lay_out_tapes(&most, options);
        this
    }

    /// Whether the backward sweep has something to do for `inst`.
    pub(super) fn has_adjoint(&self, inst: Inst<'m>) -> bool {
        self.linear.contains(&inst)
            || self.undone.contains_key(&inst)
            || matches!(inst.op(), Some(Op::Barrier(_)))
    }

    fn insts_in(&self, id: LoopId) -> impl Iterator<Item = Inst<'m>> {
        self.loops[id].blocks.iter().flat_map(|&block| self.cfg.blocks()[block].insts())
    }

    fn number_of(&self, inst: Inst<'m>) -> usize {
        inst.block().and_then(|block| self.cfg.number(block)).unwrap_or(0)
    }

    /// Whether computing `inst` again, without the kernel's effects, gives the same result.
    fn is_repeatable(&self, inst: Inst<'m>) -> bool {
        match inst.kind() {
            InstKind::Load { ptr, access, .. } => {
                self.reloaded.contains(&inst)
                    || access.is_plain()
                        && roots(ptr).iter().all(|root| !self.written.contains(root))
            }
            InstKind::Phi { .. } | InstKind::Binary { .. } => true,
            _ => inst.is_speculatable() || reads_fixed_image(inst),
        }
    }

    fn find_needs(&mut self) {
        self.rounds.clear();
        for id in self.loops.ids().rev() {
            if self.insts_in(id).any(|inst| self.has_adjoint(inst)) {
                let rounds = self.needs_of(id);
                self.rounds.insert(id, rounds);
            }
        }
    }

    fn needs_of(&self, id: LoopId) -> Rounds<'m> {
        let (cycle, mut rounds, mut pending) = (&self.loops[id], Rounds::default(), Vec::new());
        for inst in self.insts_in(id) {
            let is_own = self.loops.innermost(self.number_of(inst)) == Some(id);
            if inst.is_terminator()
                || is_own && self.has_adjoint(inst) && !self.undone.contains_key(&inst)
            {
                pending.extend(inst.operands());
            } else if let Some(old) = self.undone.get(&inst).filter(|_| is_own) {
                pending.extend([**old, old.operands()[0]]);
            }
            rounds.is_in_step |= self.has_adjoint(inst)
                && inst.op().is_some_and(|op| {
                    op.effects() == Effects::Exchanges || op == Op::Barrier(Group::Sub)
                });
        }
        for (_, inner) in self
            .loops
            .ids()
            .filter(|&inner| self.loops[inner].parent == Some(id))
            .filter_map(|inner| self.rounds.get_key_value(&inner))
        {
            pending.extend(inner.inputs.iter().copied().chain(inner.saved.iter().map(|phi| **phi)));
        }
        while let Some(value) = pending.pop() {
            let Some(inst) = value.as_inst().filter(|inst| !self.linear.contains(inst)) else {
                continue;
            };
            if !is_inside(value, cycle, &self.cfg) {
                rounds.inputs.push(value);
            } else if !rounds.needed.insert(inst) {
            } else if !inst.is_phi() || self.number_of(inst) != cycle.header {
                pending.extend(inst.operands().into_iter().filter(|_| self.is_repeatable(inst)));
            } else if let Some(counter) = Counter::of(inst, cycle, &self.cfg) {
                pending.extend([counter.start, counter.step]);
                rounds.counters.push((inst, counter));
            } else {
                pending.extend(start_and_next(inst, cycle, &self.cfg).map(|(_, next)| next));
                rounds.saved.push(inst);
            }
        }
        rounds
    }

    /// Whether only the replay of the innermost loop around `inst` needs it.
    fn is_needed_only_innermost(&self, inst: Inst<'m>) -> bool {
        let needs = |id| self.rounds.get(&id).is_some_and(|rounds| rounds.needed.contains(&inst));
        let mut around = self.loops.around(self.number_of(inst));
        around.next().is_some_and(needs) && !around.any(needs)
    }

    fn choose_reloads(&mut self) {
        let insts = self.kernel.insts();
        let own_writes = insts.iter().filter(|inst| !self.linear.contains(inst));
        let writes: Vec<_> =
            own_writes.filter_map(|&inst| Some((inst, roots(written_pointer(inst)?)))).collect();
        for &load in &insts {
            let InstKind::Load { ptr, access, .. } = load.kind() else { continue };
            let Some(id) = self.loops.innermost(self.number_of(load)) else { continue };
            let objects = roots(ptr);
            let is_candidate = access.is_plain() && objects.iter().all(|&root| is_temporary(root));
            if !is_candidate || self.is_repeatable(load) || !self.is_needed_only_innermost(load) {
                continue;
            }
            let later = self.reachable_from(self.loops[id].header);
            let conflicts = writes.iter().filter(|(write, written)| {
                later[self.number_of(*write)] && written.iter().any(|root| objects.contains(root))
            });
            let conflicts: Vec<_> = conflicts.collect();
            let can_be_undone = |(write, written): &&(Inst<'m>, Vec<Value<'m>>)| {
                matches!(write.kind(), InstKind::Store { access, .. } if access.is_plain())
                    && written.iter().all(|&root| is_temporary(root))
                    && !self.loops[id].contains(self.number_of(*write))
            };
            if !conflicts.iter().all(can_be_undone) {
                continue;
            }
            self.reloaded.insert(load);
            for &&(store, _) in &conflicts {
                if let InstKind::Store { ptr, value, access } = store.kind()
                    && !self.undone.contains_key(&store)
                    && let Some(old) =
                        Builder::before(store).load_with(value.ty(), ptr, access).as_inst()
                {
                    self.undone.insert(store, old);
                }
            }
        }
    }

    fn reachable_from(&self, block: usize) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.cfg.blocks().len()], vec![block]);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                pending.extend(self.cfg.successors(block));
            }
        }
        reached
    }

    fn lay_out_tapes(&mut self, most: &FxHashMap<LoopId, Option<u64>>, options: &Options) {
        let mut lengths: Vec<(Inst<'m>, Option<u64>)> = Vec::new();
        for inst in self.kernel.insts() {
            let around: Vec<_> = self.loops.around(self.number_of(inst)).collect();
            let needs =
                |id| self.rounds.get(id).is_some_and(|rounds| rounds.needed.contains(&inst));
            if !around.iter().any(needs) || self.is_repeatable(inst) {
                continue;
            }
            let tape = lengths
                .iter()
                .position(|(first, _)| first.ty() == inst.ty())
                .unwrap_or_else(|| {
                    lengths.push((inst, Some(0)));
                    lengths.len() - 1
                });
            let count = around.iter().try_fold(1_u64, |count, id| count.checked_mul(most[id]?));
            lengths[tape].1 =
                lengths[tape].1.zip(count).and_then(|(sum, count)| sum.checked_add(count));
            self.taped.insert(inst, tape);
            for id in &around {
                let rounds = self.rounds.get_mut(id).filter(|rounds| !rounds.tapes.contains(&tape));
                rounds.into_iter().for_each(|rounds| rounds.tapes.push(tape));
            }
        }
        self.rounds.iter_mut().for_each(|(id, rounds)| rounds.most = most[id]);
        let entries = u64::from(options.tape_entries.max(1));
        let tape = |(first, len): (Inst<'m>, Option<u64>)| match len {
            Some(len) if len <= MAX_EXACT_TAPE.max(entries) => {
                Tape { ty: first.ty(), len, may_overflow: None }
            }
            _ => Tape { ty: first.ty(), len: entries, may_overflow: Some(first) },
        };
        self.tapes = lengths.into_iter().map(tape).collect();
    }
}
