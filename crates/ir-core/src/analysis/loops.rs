//! Natural loops and their nesting.

use super::{Cfg, Dominators};

/// Names one of a function's [`Loops`]. An outer loop's is less than those of its inner loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(usize);

/// A cycle that is entered only at its header. Blocks are numbers of the [`Cfg`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loop {
    /// The block that dominates all the others.
    pub header: usize,
    /// The blocks that go back to the header.
    pub latches: Vec<usize>,
    /// All its blocks, those of inner loops too, in ascending order.
    pub blocks: Vec<usize>,
    /// The edges that leave it, as `(inside, outside)`.
    pub exits: Vec<(usize, usize)>,
    /// The loop directly around it.
    pub parent: Option<LoopId>,
    /// The number of loops around it.
    pub depth: u32,
}

impl Loop {
    /// Whether `block` is in this loop or in an inner one.
    pub fn contains(&self, block: usize) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

/// A function's natural loops. Index it with a [`LoopId`].
#[derive(Clone, Debug)]
pub struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
    reducible: bool,
}

impl Loops {
    /// Finds the loops.
    pub fn new(cfg: &Cfg<'_>, dominators: &Dominators) -> Self {
        let count = cfg.blocks().len();
        let mut this = Self { loops: Vec::new(), innermost: vec![None; count], reducible: true };
        for header in 0..count {
            let retreating =
                cfg.predecessors(header).iter().copied().filter(|&from| from >= header);
            let (latches, strays): (Vec<_>, Vec<_>) =
                retreating.partition(|&from| dominators.dominates(header, from));
            this.reducible &= strays.is_empty();
            if latches.is_empty() {
                continue;
            }
            let id = Some(LoopId(this.loops.len()));
            let parent = std::mem::replace(&mut this.innermost[header], id);
            let (mut blocks, mut pending) = (vec![header], latches.clone());
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut this.innermost[block], id) != id {
                    blocks.push(block);
                    pending.extend(cfg.predecessors(block));
                }
            }
            blocks.sort_unstable();
            let edges = blocks
                .iter()
                .flat_map(|&from| cfg.successors(from).iter().map(move |&to| (from, to)));
            let exits = edges.filter(|&(_, to)| this.innermost[to] != id).collect();
            let depth = parent.map_or(0, |parent| this[parent].depth + 1);
            this.loops.push(Loop { header, latches, blocks, exits, parent, depth });
        }
        this
    }

    /// All loops, outer ones before the loops that they contain.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        (0..self.loops.len()).map(LoopId)
    }

    /// The innermost loop that contains `block`.
    pub fn innermost(&self, block: usize) -> Option<LoopId> {
        self.innermost[block]
    }

    /// The loops that contain `block`, from the innermost out.
    pub fn around(&self, block: usize) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost(block), |&id| self[id].parent)
    }

    /// The innermost loop that is or contains both `a` and `b`.
    #[doc(alias = "getAncestor")]
    pub fn common(&self, a: LoopId, b: LoopId) -> Option<LoopId> {
        self.around(self[a].header).find(|&id| self[id].contains(self[b].header))
    }

    /// The loop whose header is `block`.
    pub fn headed_by(&self, block: usize) -> Option<LoopId> {
        self.innermost(block).filter(|&id| self[id].header == block)
    }

    /// Whether every cycle is one of these loops. If not, some cycle has two ways in.
    pub fn is_reducible(&self) -> bool {
        self.reducible
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.0]
    }
}
