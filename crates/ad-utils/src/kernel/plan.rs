//! Decides where the backward sweep gets the kernel's own values from.
//!
//! Outside loops they are simply still there. For each round of a loop, from the last to the first,
//! the sweep *replays* the round from its header's phis, computing only what it needs, and then
//! runs the round's adjoint. Counters follow from the round's number, and the other phis come from
//! checkpoints, so a loop of any length needs a fixed amount of memory.
//!
//! A replay has no effects, so it cannot repeat a read of memory that the kernel writes. Such a
//! value goes on a tape. The exception is an inner loop that only reads a local or private array:
//! the sweep puts that array back as it was, and reads it again. It does so by filling a
//! [tile](super::tiles) afresh, or else by undoing the stores from a tape.

use ir_core::analysis::LoopId;
use ir_core::{Builder, Function, Inst, InstKind, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::dropped::{droppable, handed_on};
use super::flow::Flow;
use super::memory::{is_temporary, reads_fixed_image, roots, written_objects, written_pointer};
use super::replay::Rounds;
use super::sharing::{Writers, own_loads, shared_stores};
use super::tapes::Tape;
use super::tiles::Tile;

pub(super) struct Plan<'m> {
    pub(super) kernel: Function<'m>,
    pub(super) flow: Flow<'m>,
    pub(super) linear: FxHashSet<Inst<'m>>,
    /// The loops that the backward sweep runs.
    pub(super) rounds: FxHashMap<LoopId, Rounds<'m>>,
    pub(super) tapes: Vec<Tape<'m>>,
    /// The tape of each instruction whose result goes on one.
    pub(super) taped: FxHashMap<Inst<'m>, usize>,
    /// For each store that the sweep undoes, the load of what it overwrites.
    pub(super) undone: FxHashMap<Inst<'m>, Inst<'m>>,
    /// The stores that the replay of a loop makes again.
    pub(super) redone: FxHashMap<Inst<'m>, LoopId>,
    pub(super) shared: FxHashMap<Inst<'m>, Writers>,
    pub(super) own_loads: FxHashSet<Inst<'m>>,
    pub(super) droppable: FxHashSet<Inst<'m>>,
    pub(super) handed_on: FxHashSet<Inst<'m>>,
    written: FxHashSet<Value<'m>>,
    /// The loads that a replay repeats although the kernel writes their memory.
    reloaded: FxHashSet<Inst<'m>>,
}

impl<'m> Plan<'m> {
    pub(super) fn new(
        kernel: Function<'m>,
        linear: FxHashSet<Inst<'m>>,
        options: &Options,
    ) -> Self {
        let flow = Flow::new(kernel);
        let shared = shared_stores(&flow);
        let mut this = Self {
            kernel,
            own_loads: own_loads(&flow, &linear, &shared),
            shared,
            droppable: droppable(&flow, &linear),
            handed_on: handed_on(&linear),
            flow,
            written: written_objects(kernel, &linear),
            linear,
            rounds: FxHashMap::default(),
            tapes: Vec::new(),
            taped: FxHashMap::default(),
            undone: FxHashMap::default(),
            redone: FxHashMap::default(),
            reloaded: FxHashSet::default(),
        };
        this.find_replays(&[]);
        this.choose_reloads();
        // A store that is undone or redone may make an outer replay need a load that was to be repeated.
        let taped = loop {
            let taped = this.find_needs();
            let loads = this.reloaded.iter().copied();
            let lost: Vec<_> = loads.filter(|&load| !this.is_needed_only_innermost(load)).collect();
            if lost.is_empty() {
                break taped;
            }
            lost.iter().for_each(|load| _ = this.reloaded.remove(load));
        };
        this.tapes = Tape::lay_out(&this.flow, &taped, options);
        for (index, tape) in this.tapes.iter().enumerate() {
            this.taped.extend(tape.insts.iter().map(|&inst| (inst, index)));
            for (&id, rounds) in &mut this.rounds {
                rounds.note_tape(index, &tape.insts, id, &this.flow);
            }
        }
        this
    }

    /// Whether the backward sweep has something to do for `inst`.
    pub(super) fn has_adjoint(&self, inst: Inst<'m>) -> bool {
        self.linear.contains(&inst)
            || self.undone.contains_key(&inst)
            || matches!(inst.op(), Some(Op::Barrier(_)))
    }

    /// The linear phis whose adjoints go back along the edge from `block`.
    pub(super) fn phis_after(&self, block: usize) -> Vec<Inst<'m>> {
        let next = self.flow.cfg.successors(block).first();
        let mut phis = next.map(|&next| self.flow.block(next).phis()).unwrap_or_default();
        phis.retain(|phi| self.linear.contains(phi) && phi.incoming().len() > 1);
        phis
    }

    /// Whether computing `inst` again, without the kernel's effects, gives the same result.
    pub(super) fn is_repeatable(&self, inst: Inst<'m>) -> bool {
        self.reloaded.contains(&inst) || self.is_fixed(inst)
    }

    /// Whether the result of `inst` follows from its operands.
    fn is_fixed(&self, inst: Inst<'m>) -> bool {
        match inst.kind() {
            InstKind::Load { ptr, access, .. } => {
                access.is_plain() && roots(ptr).iter().all(|root| !self.written.contains(root))
            }
            InstKind::Phi { .. } | InstKind::Binary { .. } => true,
            _ => inst.is_speculatable() || reads_fixed_image(inst),
        }
    }

    /// Works out each loop's replay, and gives the instructions whose results go on a tape.
    fn find_needs(&mut self) -> Vec<Inst<'m>> {
        // Every replay must move along the tapes, whichever one reads from them.
        let (insts, mut taped) = (self.flow.insts_in(None), Vec::new());
        loop {
            self.find_replays(&taped);
            let is_new = |&inst: &Inst<'m>| {
                !inst.ty().is_void()
                    && self
                        .flow
                        .loops
                        .around(self.flow.number_of(inst))
                        .any(|id| self.is_needed(inst, id))
                    && !self.is_repeatable(inst)
                    && !taped.contains(&inst)
            };
            let new: Vec<_> = insts.iter().copied().filter(is_new).collect();
            if new.is_empty() {
                return taped;
            }
            taped.extend(new);
        }
    }

    fn find_replays(&mut self, taped: &[Inst<'m>]) {
        self.rounds.clear();
        for id in self.flow.loops.ids().rev() {
            if self.flow.insts_in(Some(id)).into_iter().any(|inst| self.has_adjoint(inst)) {
                let rounds = Rounds::of(self, id, taped);
                self.rounds.insert(id, rounds);
            }
        }
    }

    fn is_needed(&self, inst: Inst<'m>, id: LoopId) -> bool {
        self.rounds.get(&id).is_some_and(|rounds| rounds.needed.contains(&inst))
    }

    /// Whether only the replay of the innermost loop around `inst` needs it.
    fn is_needed_only_innermost(&self, inst: Inst<'m>) -> bool {
        let mut around = self.flow.loops.around(self.flow.number_of(inst));
        around.next().is_some_and(|id| self.is_needed(inst, id))
            && !around.any(|id| self.is_needed(inst, id))
    }

    fn own_insts(&self) -> Vec<Inst<'m>> {
        self.flow.insts_in(None).into_iter().filter(|inst| !self.linear.contains(inst)).collect()
    }

    fn choose_reloads(&mut self) {
        let (insts, mut tiles) = (self.own_insts(), FxHashMap::default());
        let writes: Vec<_> =
            insts.iter().filter_map(|&inst| Some((inst, roots(written_pointer(inst)?)))).collect();
        for &load in &insts {
            let InstKind::Load { ptr, access, .. } = load.kind() else { continue };
            let Some(id) = self.flow.loop_of(load) else { continue };
            let objects = roots(ptr);
            let is_candidate = access.is_plain() && objects.iter().all(|&root| is_temporary(root));
            if !is_candidate || self.is_repeatable(load) || !self.is_needed_only_innermost(load) {
                continue;
            }
            let later = self.flow.reach(&[self.flow.loops[id].header], |_| true);
            let conflicts = writes.iter().filter(|(write, written)| {
                later.contains(&self.flow.number_of(*write))
                    && written.iter().any(|root| objects.contains(root))
            });
            let conflicts: Vec<_> = conflicts.collect();
            if conflicts.iter().any(|(write, _)| self.flow.is_inside(**write, id)) {
                continue;
            }
            for &object in &objects {
                tiles.entry(object).or_insert_with(|| {
                    Tile::find(object, &self.flow, &self.own_insts(), |inst| self.is_fixed(inst))
                });
            }
            let (redone, undone): (Vec<_>, Vec<_>) = conflicts
                .into_iter()
                .partition(|(_, written)| tiles.get(&written[0]).is_some_and(Option::is_some));
            let can_be_undone = |(write, written): &&(Inst<'m>, Vec<Value<'m>>)| {
                matches!(write.kind(), InstKind::Store { access, .. } if access.is_plain())
                    && written.iter().all(|&root| is_temporary(root))
                    && !self.shared.contains_key(write)
            };
            if undone.iter().all(can_be_undone) {
                self.reloaded.insert(load);
                undone.iter().for_each(|(store, _)| self.undo(*store));
                for tile in redone.iter().filter_map(|(_, written)| tiles[&written[0]].as_ref()) {
                    self.redone.extend(tile.stores.iter().map(|&store| (store, tile.id)));
                }
            }
        }
    }

    fn undo(&mut self, store: Inst<'m>) {
        if let InstKind::Store { ptr, value, access } = store.kind()
            && !self.undone.contains_key(&store)
            && let Some(old) = Builder::before(store).load_with(value.ty(), ptr, access).as_inst()
        {
            self.undone.insert(store, old);
        }
    }
}
