//! Which instructions can run before, after and between others.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cfg, Dominators};
use crate::{Block, Inst};

/// The order in which a function's instructions can run. Unreachable ones are in no order.
///
/// ```
/// use ir_core::{Module, analysis::{Cfg, ExecutionOrder}};
///
/// let module = Module::parse("f.ll", "define i32 @f(i32 %x) {
///     %a = add i32 %x, 1
///     %b = add i32 %a, 1
///     ret i32 %b }")?;
/// let f = module.function("f").unwrap();
/// let (order, insts) = (ExecutionOrder::new(&Cfg::new(f)), f.insts());
/// assert_eq!(order.between(insts[0], insts[2]), [insts[1]]);
/// assert!(!order.may_follow(insts[1], insts[0]));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ExecutionOrder<'m> {
    insts: Vec<Inst<'m>>,
    /// Each instruction's block, and its place in `insts`.
    places: FxHashMap<Inst<'m>, (usize, usize)>,
    /// For each block, a bit for each block that one or more edges lead to.
    reach: Vec<Vec<u64>>,
}

impl<'m> ExecutionOrder<'m> {
    /// Works out which blocks reach which.
    pub fn new(cfg: &Cfg<'m>) -> Self {
        let (mut insts, mut places) = (Vec::new(), FxHashMap::default());
        for (number, block) in cfg.blocks().iter().enumerate() {
            for inst in block.insts() {
                places.insert(inst, (number, insts.len()));
                insts.push(inst);
            }
        }
        let count = cfg.blocks().len();
        let mut reach = vec![vec![0u64; count.div_ceil(64)]; count];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in (0..count).rev() {
                let mut row = reach[block].clone();
                for &next in cfg.successors(block) {
                    row[next / 64] |= 1 << (next % 64);
                    row.iter_mut().zip(&reach[next]).for_each(|(word, more)| *word |= more);
                }
                changed |= row != reach[block];
                reach[block] = row;
            }
        }
        Self { insts, places, reach }
    }

    /// Whether `later` can run after `first` in one call. In a loop, an instruction follows itself.
    #[doc(alias = "mayExecuteAfter")]
    pub fn may_follow(&self, first: Inst<'m>, later: Inst<'m>) -> bool {
        let (Some(&(from, a)), Some(&(to, b))) = (self.places.get(&first), self.places.get(&later))
        else {
            return false;
        };
        from == to && a < b || self.reach[from][to / 64] >> (to % 64) & 1 != 0
    }

    /// The instructions that can run after `inst`.
    #[doc(alias = "allFollowersOf")]
    pub fn followers(&self, inst: Inst<'m>) -> Vec<Inst<'m>> {
        self.select(|other| self.may_follow(inst, other))
    }

    /// The instructions that can run before `inst`.
    #[doc(alias = "allPredecessorsOf")]
    pub fn predecessors(&self, inst: Inst<'m>) -> Vec<Inst<'m>> {
        self.select(|other| self.may_follow(other, inst))
    }

    /// The instructions that can run after `first` and before `last`.
    #[doc(alias = "allInstructionsBetween")]
    pub fn between(&self, first: Inst<'m>, last: Inst<'m>) -> Vec<Inst<'m>> {
        self.select(|other| self.may_follow(first, other) && self.may_follow(other, last))
    }

    /// The instructions that have certainly run before `inst`. `dominators` are those of the graph
    /// that this order was made from.
    #[doc(alias = "allDomPredecessorsOf")]
    pub fn certain_predecessors(&self, dominators: &Dominators, inst: Inst<'m>) -> Vec<Inst<'m>> {
        let Some(&(block, place)) = self.places.get(&inst) else { return Vec::new() };
        self.select(|other| match self.places[&other] {
            (own, at) if own == block => at < place,
            (own, _) => dominators.dominates(own, block),
        })
    }

    /// The instructions that can run before `inst` with no barrier in between, which other
    /// work-items may therefore not have run yet, and whether the function's start is that near.
    #[doc(alias = "allUnsyncdPredecessorsOf")]
    pub fn since_barrier(
        &self,
        inst: Inst<'m>,
        is_barrier: impl Fn(Inst<'m>) -> bool,
    ) -> (Vec<Inst<'m>>, bool) {
        let (mut found, mut from_start) = (FxHashSet::default(), false);
        let mut pending = Vec::from_iter(self.places.contains_key(&inst).then_some(inst));
        while let Some(later) = pending.pop() {
            from_start |= self.insts.first() == Some(&later);
            let ends = || {
                later
                    .block()
                    .into_iter()
                    .flat_map(Block::predecessors)
                    .filter_map(Block::terminator)
                    .collect()
            };
            let earlier: Vec<_> = later.previous().map_or_else(ends, |previous| vec![previous]);
            let is_new = |&own: &Inst<'m>| {
                self.places.contains_key(&own) && !is_barrier(own) && found.insert(own)
            };
            pending.extend(earlier.into_iter().filter(is_new));
        }
        (self.select(|other| found.contains(&other)), from_start)
    }

    fn select(&self, keep: impl Fn(Inst<'m>) -> bool) -> Vec<Inst<'m>> {
        self.insts.iter().copied().filter(|&inst| keep(inst)).collect()
    }
}
