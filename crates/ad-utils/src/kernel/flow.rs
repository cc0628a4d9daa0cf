//! A kernel's control flow, and what its values and blocks depend on.

use ir_core::analysis::{Cfg, Dominators, LoopId, Loops};
use ir_core::{Block, Function, Inst, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The analyses of a [prepared](super::prepare) kernel. Blocks go by their numbers in `cfg`.
pub(super) struct Flow<'m> {
    pub(super) cfg: Cfg<'m>,
    pub(super) dominators: Dominators,
    pub(super) post: Dominators,
    pub(super) loops: Loops,
}

/// For each instruction and block, the union of the bits of all that it depends on.
pub(super) struct Dependence<'m> {
    insts: FxHashMap<Inst<'m>, u8>,
    /// What decides whether each block runs.
    pub(super) blocks: Vec<u8>,
}

impl<'m> Dependence<'m> {
    pub(super) fn of(&self, value: Value<'m>) -> u8 {
        value.as_inst().and_then(|inst| self.insts.get(&inst).copied()).unwrap_or(0)
    }
}

impl<'m> Flow<'m> {
    pub(super) fn new(kernel: Function<'m>) -> Self {
        let cfg = Cfg::new(kernel);
        let (dominators, post) = (Dominators::new(&cfg), Dominators::post(&cfg));
        Self { loops: Loops::new(&cfg, &dominators), cfg, dominators, post }
    }

    pub(super) fn block(&self, number: usize) -> Block<'m> {
        self.cfg.blocks()[number]
    }

    pub(super) fn number_of(&self, inst: Inst<'m>) -> usize {
        inst.block().and_then(|block| self.cfg.number(block)).unwrap_or(0)
    }

    /// The blocks of a loop, or of the whole kernel.
    pub(super) fn blocks_in(&self, scope: Option<LoopId>) -> Vec<usize> {
        scope.map_or_else(
            || (0..self.cfg.blocks().len()).collect(),
            |id| self.loops[id].blocks.clone(),
        )
    }

    pub(super) fn insts_in(&self, scope: Option<LoopId>) -> Vec<Inst<'m>> {
        self.blocks_in(scope).into_iter().flat_map(|number| self.block(number).insts()).collect()
    }

    /// The innermost loop around `inst`.
    pub(super) fn loop_of(&self, inst: Inst<'m>) -> Option<LoopId> {
        self.loops.innermost(self.number_of(inst))
    }

    pub(super) fn is_inside(&self, value: Value<'m>, id: LoopId) -> bool {
        value.as_inst().is_some_and(|inst| self.loops[id].contains(self.number_of(inst)))
    }

    pub(super) fn header(&self, id: LoopId) -> Block<'m> {
        self.block(self.loops[id].header)
    }

    pub(super) fn latch(&self, id: LoopId) -> usize {
        self.loops[id].latches[0]
    }

    /// The one block from which a loop is entered.
    pub(super) fn way_in(&self, id: LoopId) -> usize {
        let mut from = self.cfg.predecessors(self.loops[id].header).iter().copied();
        from.find(|&from| !self.loops[id].contains(from)).unwrap_or(0)
    }

    /// The block after the header, if the header is the loop's only way out.
    pub(super) fn body_of_while(&self, id: LoopId) -> Option<usize> {
        let cycle = &self.loops[id];
        let [(inside, outside)] = cycle.exits[..] else { return None };
        let mut next = self.cfg.successors(cycle.header).iter().copied();
        next.find(|&next| next != outside).filter(|_| inside == cycle.header)
    }

    /// Whether `inst` runs exactly once in each round that the loop completes.
    pub(super) fn is_once_a_round(&self, inst: Inst<'m>, id: LoopId) -> bool {
        self.loop_of(inst) == Some(id)
            && self.dominators.dominates(self.number_of(inst), self.latch(id))
    }

    /// The blocks that paths from `starts` get to, if they go on only from where `passes` allows.
    pub(super) fn reach(
        &self,
        starts: &[usize],
        passes: impl Fn(usize) -> bool,
    ) -> FxHashSet<usize> {
        let (mut reached, mut pending) = (FxHashSet::default(), starts.to_vec());
        while let Some(block) = pending.pop() {
            if reached.insert(block) && passes(block) {
                pending.extend(self.cfg.successors(block));
            }
        }
        reached
    }

    /// Spreads the bits that `own` gives instructions through data and control flow, within a
    /// scope. The test at the head of that scope decides nothing, since it only ends the loop.
    pub(super) fn depend(
        &self,
        scope: Option<LoopId>,
        own: impl Fn(Inst<'m>) -> u8,
    ) -> Dependence<'m> {
        let (insts, header) = (self.insts_in(scope), scope.map(|id| self.loops[id].header));
        let mut found = Dependence {
            insts: self.insts_in(None).into_iter().map(|inst| (inst, own(inst))).collect(),
            blocks: vec![0; self.cfg.blocks().len()],
        };
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            let mut widen = |old: &mut u8, bits: u8| {
                is_changed |= bits & !*old != 0;
                *old |= bits;
            };
            for &inst in &insts {
                let edges = inst.incoming().into_iter().filter_map(|edge| self.cfg.number(edge.1));
                let operands = inst.operands().into_iter().map(|operand| found.of(operand));
                let bits =
                    operands.chain(edges.map(|from| found.blocks[from])).fold(0, |a, b| a | b);
                widen(found.insts.entry(inst).or_default(), bits);
                let Some(fork) = inst.is_terminator().then(|| self.number_of(inst)) else {
                    continue;
                };
                let bits = bits | found.blocks[fork];
                for &next in self.cfg.successors(fork).iter().filter(|_| Some(fork) != header) {
                    std::iter::successors(Some(next), |&block| self.post.parent(block))
                        .take_while(|&block| Some(block) != self.post.parent(fork))
                        .for_each(|block| widen(&mut found.blocks[block], bits));
                }
            }
        }
        found
    }
}
