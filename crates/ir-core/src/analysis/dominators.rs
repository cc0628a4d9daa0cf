//! Dominators and post-dominators, by Cooper, Harvey and Kennedy, "A Simple, Fast Dominance
//! Algorithm" (2001).

use super::Cfg;
use super::cfg::reverse_post_order;

/// A dominator or post-dominator tree over the block numbers of a [`Cfg`].
#[derive(Clone, Debug)]
pub struct Dominators {
    /// The last node is a root above the entry, or above all exits, and is its own parent.
    parent: Vec<usize>,
    children: Vec<Vec<usize>>,
    /// Each subtree is this range of a pre-order walk.
    spans: Vec<(usize, usize)>,
}

impl Dominators {
    /// `a` dominates `b` if every path from the entry to `b` passes `a`.
    pub fn new(cfg: &Cfg<'_>) -> Self {
        let roots = (!cfg.blocks().is_empty()).then_some(0).into_iter().collect();
        Self::solve(&cfg.successors, &cfg.predecessors, roots)
    }

    /// `a` post-dominates `b` if every path from `b` out of the function passes `a`. The last block
    /// of a loop that never ends counts as a way out.
    pub fn post(cfg: &Cfg<'_>) -> Self {
        let count = cfg.blocks().len();
        let exits = (0..count).filter(|&block| cfg.successors[block].is_empty());
        let (mut roots, mut reached) = (Vec::new(), vec![false; count]);
        for root in exits.chain((0..count).rev()) {
            if !reached[root] {
                roots.push(root);
                let mut pending = vec![root];
                while let Some(block) = pending.pop() {
                    if !std::mem::replace(&mut reached[block], true) {
                        pending.extend(&cfg.predecessors[block]);
                    }
                }
            }
        }
        Self::solve(&cfg.predecessors, &cfg.successors, roots)
    }

    fn solve(forward: &[Vec<usize>], backward: &[Vec<usize>], roots: Vec<usize>) -> Self {
        let top = forward.len();
        let order =
            reverse_post_order(Some(top), |node| forward.get(node).unwrap_or(&roots).clone());
        let mut rank = vec![0; top + 1];
        order.iter().enumerate().for_each(|(place, &node)| rank[node] = place);

        const UNKNOWN: usize = usize::MAX;
        let mut parent = vec![UNKNOWN; top + 1];
        roots.iter().chain([&top]).for_each(|&root| parent[root] = top);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &order[1..] {
                if parent[node] == top {
                    continue;
                }
                let known = backward[node].iter().copied().filter(|&from| parent[from] != UNKNOWN);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        if rank[a] > rank[b] { a = parent[a] } else { b = parent[b] }
                    }
                    a
                });
                let common = common.unwrap_or(top);
                changed |= std::mem::replace(&mut parent[node], common) != common;
            }
        }

        let mut children = vec![Vec::new(); top + 1];
        let mut size = vec![1; top + 1];
        order[1..].iter().for_each(|&node| children[parent[node]].push(node));
        order[1..].iter().rev().for_each(|&node| size[parent[node]] += size[node]);
        let mut spans = vec![(0, size[top]); top + 1];
        for &node in &order {
            let mut next = spans[node].0 + 1;
            for &child in &children[node] {
                spans[child] = (next, next + size[child]);
                next += size[child];
            }
        }
        Self { parent, children, spans }
    }

    /// Whether `a` dominates `b`. Each block dominates itself.
    pub fn dominates(&self, a: usize, b: usize) -> bool {
        (self.spans[a].0..self.spans[a].1).contains(&self.spans[b].0)
    }

    /// The nearest other block that dominates `block`.
    pub fn parent(&self, block: usize) -> Option<usize> {
        Some(self.parent[block]).filter(|&parent| parent + 1 != self.parent.len())
    }

    /// The blocks whose [`parent`](Self::parent) is `block`, in reverse post-order.
    pub fn children(&self, block: usize) -> &[usize] {
        &self.children[block]
    }
}
