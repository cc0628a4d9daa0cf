//! Which instructions can run before, after and between others.

use rustc_hash::FxHashMap;

use super::Cfg;
use crate::Inst;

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

    fn select(&self, keep: impl Fn(Inst<'m>) -> bool) -> Vec<Inst<'m>> {
        self.insts.iter().copied().filter(|&inst| keep(inst)).collect()
    }
}
