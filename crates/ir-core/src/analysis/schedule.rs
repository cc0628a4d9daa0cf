//! The order in which lanes that run in lock step visit a function's blocks.
//!
//! This is Moll and Hack, "Partial Control-Flow Linearization" (PLDI 2018). Blocks are put in an
//! order in which each dominator's subtree is contiguous. Where lanes part, they go on with the
//! earliest block that any of them wants, and the others *wait*. A branch that all lanes agree on
//! stays a branch. No block is copied, and a block's dominators still run before it.
//!
//! The same walk shows where lanes meet again: at a block that gains an edge while others already
//! wait for it. That is the control dependence which [`Uniformity`](crate::internal::Uniformity) needs.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Cfg, Dominators, LoopId, Loops};

/// How lanes in lock step run a reducible function: one [`Level`] for it, and one for each loop.
#[derive(Clone, Debug)]
pub struct Schedule {
    levels: FxHashMap<Option<LoopId>, Level>,
    joins: Vec<bool>,
}

/// A function's body or one iteration of a loop, with each inner loop as a single step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Level {
    /// The steps in order. The index one past them is the level's end.
    pub steps: Vec<Step>,
    /// Whether lanes can leave the loop at different times. They then leave by way of the end.
    pub divergent: bool,
}

/// A block, or a whole inner loop.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// The block, or the loop's header.
    pub block: usize,
    /// The loop, if the step is one.
    pub inner: Option<LoopId>,
    /// The lanes that run it.
    pub lanes: Lanes,
    /// The earliest step that other lanes may wait for. Control can go there if none runs this one.
    pub skip_to: Option<usize>,
    /// Where control goes afterwards.
    pub next: Next,
}

/// Which lanes run a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// All that started the level.
    All,
    /// Those that ran this earlier step.
    SameAs(usize),
    /// Those that took an edge to it.
    Arrived,
}

/// Where control goes after a [`Step`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// To this step, whichever way each lane goes.
    Always(usize),
    /// All lanes go to one of these blocks. Control goes to the step beside it, or with `None`
    /// straight out of the loop.
    Follow(Vec<(usize, Option<usize>)>),
}

/// A level's steps as a graph without cycles.
struct Graph {
    blocks: Vec<usize>,
    inner: Vec<Option<LoopId>>,
    dominator: Vec<Option<usize>>,
    /// Each step's target blocks, with their steps: the end for a back edge, `None` for an exit.
    edges: Vec<Vec<(usize, Option<usize>)>>,
    parts_lanes: Vec<bool>,
}

impl Schedule {
    pub(super) fn new(
        cfg: &Cfg<'_>,
        dominators: &Dominators,
        loops: &Loops,
        divergent_branch: &[bool],
    ) -> Self {
        let mut this =
            Self { levels: FxHashMap::default(), joins: vec![false; cfg.blocks().len()] };
        for level in loops.ids().rev().map(Some).chain([None]) {
            let graph = this.graph(cfg, dominators, loops, level, divergent_branch);
            let planned = this.plan(&graph, false).or_else(|| this.plan(&graph, true));
            let planned = planned.expect("a divergent loop can be left from anywhere");
            if let Some(id) = level.filter(|_| planned.divergent) {
                loops[id].exits.iter().for_each(|&(_, outside)| this.joins[outside] = true);
            }
            this.levels.insert(level, planned);
        }
        this
    }

    /// The steps of a loop, or with `None` those of the function.
    pub fn level(&self, level: Option<LoopId>) -> &Level {
        &self.levels[&level]
    }

    /// Whether the lanes that run `block` together can have come by different edges, or from
    /// different iterations.
    pub fn is_join(&self, block: usize) -> bool {
        self.joins[block]
    }

    fn graph(
        &self,
        cfg: &Cfg<'_>,
        dominators: &Dominators,
        loops: &Loops,
        level: Option<LoopId>,
        divergent_branch: &[bool],
    ) -> Graph {
        let first = level.map_or(0, |id| loops[id].header);
        let inner_loop = |block| loops.around(block).take_while(|&id| Some(id) != level).last();
        let step_block = |block| inner_loop(block).map_or(block, |id| loops[id].header);
        let members =
            level.map_or_else(|| (0..cfg.blocks().len()).collect(), |id| loops[id].blocks.clone());
        let mut children: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        for &block in
            members.iter().rev().filter(|&&block| block != first && step_block(block) == block)
        {
            children
                .entry(dominators.parent(block).map_or(first, step_block))
                .or_default()
                .push(block);
        }

        let (mut blocks, mut dominator) = (Vec::new(), Vec::new());
        let mut pending: Vec<_> = members.first().map(|_| (first, None)).into_iter().collect();
        while let Some((block, parent)) = pending.pop() {
            let step = Some(blocks.len());
            pending.extend(children.get(&block).into_iter().flatten().map(|&child| (child, step)));
            blocks.push(block);
            dominator.push(parent);
        }
        let mut step_of: FxHashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        step_of.insert(first, blocks.len());

        let inner: Vec<_> = blocks.iter().map(|&block| inner_loop(block)).collect();
        let (mut edges, mut parts_lanes) = (Vec::new(), Vec::new());
        for (&block, &inner) in blocks.iter().zip(&inner) {
            let targets: BTreeSet<usize> = match inner {
                Some(id) => loops[id].exits.iter().map(|&(_, outside)| outside).collect(),
                None => cfg.successors(block).iter().copied().collect(),
            };
            parts_lanes
                .push(inner.map_or(divergent_branch[block], |id| self.level(Some(id)).divergent));
            edges.push(targets.into_iter().map(|to| (to, step_of.get(&to).copied())).collect());
        }
        Graph { blocks, inner, dominator, edges, parts_lanes }
    }

    /// Fails if the level is not to be `divergent`, yet some lanes can leave it without the rest.
    fn plan(&mut self, graph: &Graph, divergent: bool) -> Option<Level> {
        let end = graph.blocks.len();
        let post_dominator = graph.post_dominators();
        let mut waiting = vec![BTreeSet::new(); end + 1];
        // For each step, the one step whose lanes all arrive together by any edge, while that holds.
        let mut arrivals: Vec<Option<Option<Lanes>>> = vec![None; end + 1];
        let mut steps: Vec<Step> = Vec::with_capacity(end);
        for step in 0..end {
            let others: BTreeSet<usize> = std::mem::take(&mut waiting[step]);
            let whole = |step: usize, lanes| {
                if lanes == Lanes::Arrived { Lanes::SameAs(step) } else { lanes }
            };
            let lanes = match graph.dominator[step] {
                _ if others.is_empty() => Lanes::All,
                Some(above)
                    if post_dominator[above] == step
                        || arrivals[step] == Some(Some(whole(above, steps[above].lanes))) =>
                {
                    whole(above, steps[above].lanes)
                }
                _ => Lanes::Arrived,
            };

            let (edges, parts) = (&graph.edges[step], graph.parts_lanes[step]);
            let mut go = |wanted: &[usize]| {
                let mut all: BTreeSet<usize> = others.iter().chain(wanted).copied().collect();
                let next = all.pop_first().unwrap_or(end);
                let together = (!parts).then(|| whole(step, lanes));
                for &to in wanted {
                    let agreed = to == next && arrivals[to].is_none_or(|known| known == together);
                    arrivals[to] = Some(together.filter(|_| agreed));
                }
                waiting[next].extend(all);
                next
            };
            for &(block, to) in edges {
                match to {
                    Some(to) if to != end => self.joins[block] |= others.contains(&to),
                    None if !divergent && (parts || !others.is_empty()) => return None,
                    _ => {}
                }
            }
            let next = if edges.is_empty() {
                Next::Always(go(&[end]))
            } else if parts {
                Next::Always(go(&edges
                    .iter()
                    .map(|&(_, to)| to.unwrap_or(end))
                    .collect::<Vec<_>>()))
            } else {
                let follow = |&(block, to): &(usize, Option<usize>)| {
                    (block, to.or(divergent.then_some(end)).map(|to| go(&[to])))
                };
                Next::Follow(edges.iter().map(follow).collect())
            };
            let (block, inner) = (graph.blocks[step], graph.inner[step]);
            steps.push(Step { block, inner, lanes, skip_to: others.first().copied(), next });
        }
        Some(Level { steps, divergent })
    }
}

impl Graph {
    /// Each step's nearest post-dominator, taking every way out to lead to the end.
    fn post_dominators(&self) -> Vec<usize> {
        let end = self.blocks.len();
        let mut parent = vec![end; end + 1];
        for step in (0..end).rev() {
            let meet = |mut a: usize, mut b: usize| {
                while a != b {
                    if a < b { a = parent[a] } else { b = parent[b] }
                }
                a
            };
            parent[step] = self.edges[step]
                .iter()
                .map(|&(_, to)| to.unwrap_or(end))
                .reduce(meet)
                .unwrap_or(end);
        }
        parent
    }
}
