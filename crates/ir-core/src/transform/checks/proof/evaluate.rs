//! Works out the range of each value of a [`Graph`], for given inputs.
//!
//! A value is computed anew for each place where it is needed, from what is known there. That way
//! a test of `z` also bounds a `z * plane` that was computed before it. Only phis have one range
//! for all places. They start empty and grow, in leaps, until no incoming value lies outside; then
//! they are tightened again. `None` is the empty range: no launch with these inputs gets there.

use rustc_hash::FxHashMap;

use super::graph::{Context, Fact, Goal, Graph, Node, NodeId, Phi, negated, swapped};
use super::range::Range;
use crate::BinaryOp;

/// Beyond this depth a value counts as unknown, which bounds the stack.
const MAX_DEPTH: u32 = 96;
/// After this many steps every value counts as unknown, which bounds the time.
const MAX_STEPS: u32 = 2_000_000;
const TIGHTENING_ROUNDS: usize = 2;

pub(super) struct Evaluator<'a> {
    graph: &'a Graph,
    inputs: &'a [Range],
    phis: Vec<Option<Range>>,
    /// The phis that a goal depends on, in the order that they were met.
    needed: Vec<usize>,
    is_needed: Vec<bool>,
    known: FxHashMap<(NodeId, Context), Option<Range>>,
    steps: u32,
}

impl<'a> Evaluator<'a> {
    /// Finds the ranges of the phis that the goals depend on.
    pub(super) fn solve(graph: &'a Graph, inputs: &'a [Range]) -> Self {
        let count = graph.phis.len();
        let mut this = Self {
            graph,
            inputs,
            phis: vec![None; count],
            needed: Vec::new(),
            is_needed: vec![false; count],
            known: FxHashMap::default(),
            steps: 0,
        };
        let mut changes = vec![0; count];
        while this.grow(&mut changes) {}
        // From here on, a phi that was not met is unknown and not empty.
        for (range, phi) in this
            .phis
            .iter_mut()
            .zip(&graph.phis)
            .zip(&this.is_needed)
            .filter(|it| !it.1)
            .map(|it| it.0)
        {
            *range = Some(Range::full(phi.bits));
        }
        let solved = this.needed.clone();
        for _ in 0..TIGHTENING_ROUNDS {
            for &phi in &solved {
                this.known.clear();
                this.phis[phi] = this.incoming(&graph.phis[phi]);
            }
        }
        this.known.clear();
        this
    }

    /// One round over the goals and the phis. Returns whether anything changed.
    fn grow(&mut self, changes: &mut [u32]) -> bool {
        let (graph, met) = (self.graph, self.needed.len());
        self.known.clear();
        graph.goals.iter().for_each(|goal| _ = self.proves(goal));
        self.needed.sort_unstable();
        let mut grew = false;
        for index in self.needed.clone() {
            let (phi, old) = (&graph.phis[index], self.phis[index]);
            let Some(new) = self.incoming(phi) else { continue };
            self.phis[index] = Some(match old {
                Some(old) if old.contains(new) => continue,
                Some(old) if changes[index] >= patience(phi, graph) => old.widened(new),
                Some(old) => old.union(new),
                None => new,
            });
            changes[index] += 1;
            grew = true;
            self.known.clear();
        }
        grew || self.needed.len() > met
    }

    fn incoming(&mut self, phi: &Phi) -> Option<Range> {
        let ranges =
            phi.incoming.iter().filter_map(|&(value, context)| self.range(value, context, 0));
        ranges.reduce(Range::union)
    }

    pub(super) fn proves(&mut self, goal: &Goal) -> bool {
        let mut bounds = |node| self.range(node, goal.context, 0).map(|range| range.bounds(false));
        let (Some((_, offset)), Some((_, length))) = (bounds(goal.offset), bounds(goal.length))
        else {
            return true;
        };
        goal.sizes.iter().all(|&size| bounds(size).is_none_or(|(size, _)| offset + length <= size))
    }

    fn range(&mut self, id: NodeId, context: Context, depth: u32) -> Option<Range> {
        let (node, bits) = self.graph.nodes[id];
        if let Node::Constant(constant) = node {
            return Some(Range::constant(bits, constant.into()));
        }
        if let Some(&known) = self.known.get(&(id, context)) {
            return known;
        }
        if depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return Some(Range::full(bits));
        }
        let mut range = self.compute(node, bits, context, depth + 1);
        for fact in self.facts(context) {
            self.steps += 1;
            let (pred, other) = match fact {
                Fact { lhs, rhs, pred, .. } if lhs == id => (pred, rhs),
                Fact { lhs, rhs, pred, .. } if rhs == id => (swapped(pred), lhs),
                _ => continue,
            };
            let other = self.range(other, fact.earlier, depth + 1);
            range = range.zip(other).and_then(|(range, other)| range.such_that(pred, other));
        }
        self.steps += 1;
        self.known.insert((id, context), range);
        range
    }

    fn compute(&mut self, node: Node, bits: u32, context: Context, depth: u32) -> Option<Range> {
        let graph = self.graph;
        let facts = self.facts(context);
        let mut of = |id| self.range(id, context, depth);
        match node {
            Node::Constant(constant) => Some(Range::constant(bits, constant.into())),
            Node::Unknown(_) => Some(Range::full(bits)),
            Node::Input(index) => Some(self.inputs[index]),
            Node::Phi(index) => {
                if !std::mem::replace(&mut self.is_needed[index], true) {
                    self.needed.push(index);
                }
                self.phis[index]
            }
            Node::Resize { value, is_signed } => Some(of(value)?.resized(bits, is_signed)),
            Node::Binary(op, lhs, rhs) => {
                let (left, right) = (of(lhs)?, of(rhs)?);
                // Ranges alone lose that `i - reach` is not negative where `i >= reach`.
                let orders = facts.filter(|_| op == BinaryOp::Sub).filter_map(|fact| match fact {
                    Fact { pred, .. } if (fact.lhs, fact.rhs) == (lhs, rhs) => Some(pred),
                    Fact { pred, .. } if (fact.lhs, fact.rhs) == (rhs, lhs) => Some(swapped(pred)),
                    _ => None,
                });
                orders
                    .filter_map(|pred| left.excess_over(pred, right))
                    .next()
                    .or(Some(left.apply(op, right)))
            }
            Node::Compare(pred, lhs, rhs) => {
                let (left, right) = (of(lhs)?, of(rhs)?);
                let can_be = |pred| left.such_that(pred, right).is_some();
                Some(Range::new(1, (!can_be(negated(pred))).into(), 1))
                    .map(|range| if can_be(pred) { range } else { Range::constant(1, 0) })
            }
            Node::Select { cond, then, otherwise } => {
                let (may_fail, may_hold) = of(cond)?.bounds(false);
                let mut arm = |id, holds: bool| {
                    let range = of(id)?;
                    let (Node::Compare(pred, lhs, rhs), _) = graph.nodes[cond] else {
                        return Some(range);
                    };
                    let pred = if holds { pred } else { negated(pred) };
                    match id {
                        _ if id == lhs => range.such_that(pred, of(rhs)?),
                        _ if id == rhs => range.such_that(swapped(pred), of(lhs)?),
                        _ => Some(range),
                    }
                };
                let arms = [(then, true, may_hold == 1), (otherwise, false, may_fail == 0)];
                let possible = arms.into_iter().filter(|arm| arm.2);
                possible.filter_map(|(id, holds, _)| arm(id, holds)).reduce(Range::union)
            }
        }
    }

    fn facts(&self, context: Context) -> impl Iterator<Item = Fact> + use<'a> {
        let facts = &self.graph.facts;
        std::iter::successors(context.map(|fact| facts[fact]), |fact| {
            fact.earlier.map(|fact| facts[fact])
        })
    }
}

/// How often a phi may grow by small steps. One that only copies other values waits for them to
/// settle, since it could not be tightened again.
fn patience(phi: &Phi, graph: &Graph) -> u32 {
    let counts = |&(value, _): &(NodeId, Context)| matches!(graph.nodes[value].0, Node::Binary(..));
    match (phi.closes_cycle, phi.incoming.iter().any(counts)) {
        (true, true) => 2,
        (true, false) => 12,
        (false, _) => 64,
    }
}
