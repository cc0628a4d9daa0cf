//! The control-flow graph, numbered.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Block, Function};

/// The blocks that a function's entry reaches, in reverse post-order, with their edges.
///
/// A block's place in that order is its number. The other analyses take and give these numbers.
#[derive(Clone, Debug)]
pub struct Cfg<'m> {
    blocks: Vec<Block<'m>>,
    numbers: FxHashMap<Block<'m>, usize>,
    pub(super) successors: Vec<Vec<usize>>,
    pub(super) predecessors: Vec<Vec<usize>>,
}

impl<'m> Cfg<'m> {
    /// Numbers a function's blocks.
    pub fn new(function: Function<'m>) -> Self {
        let blocks = reverse_post_order(function.entry(), Block::successors);
        let numbers: FxHashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let mut successors = vec![Vec::new(); blocks.len()];
        let mut predecessors: Vec<Vec<usize>> = vec![Vec::new(); blocks.len()];
        for (from, block) in blocks.iter().enumerate() {
            for to in block.successors().iter().map(|to| numbers[to]) {
                if predecessors[to].last() != Some(&from) {
                    successors[from].push(to);
                    predecessors[to].push(from);
                }
            }
        }
        Self { blocks, numbers, successors, predecessors }
    }

    /// The blocks, by number. The entry is first.
    pub fn blocks(&self) -> &[Block<'m>] {
        &self.blocks
    }

    /// A block's number, unless the entry cannot reach it.
    pub fn number(&self, block: Block<'m>) -> Option<usize> {
        self.numbers.get(&block).copied()
    }

    /// The distinct blocks that `block` can go to.
    pub fn successors(&self, block: usize) -> &[usize] {
        &self.successors[block]
    }

    /// The distinct blocks that can go to `block`.
    pub fn predecessors(&self, block: usize) -> &[usize] {
        &self.predecessors[block]
    }
}

/// The nodes that `root` reaches. Apart from back edges, each comes before its successors, and an
/// earlier successor comes before a later one where it can.
pub(super) fn reverse_post_order<N: Copy + Eq + std::hash::Hash>(
    root: Option<N>,
    successors: impl Fn(N) -> Vec<N>,
) -> Vec<N> {
    let mut seen: FxHashSet<N> = root.into_iter().collect();
    let mut stack: Vec<_> = root.map(|root| (root, successors(root))).into_iter().collect();
    let mut order = Vec::new();
    while let Some((node, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if seen.insert(next) => stack.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
