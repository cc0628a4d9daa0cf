//! Works out which lanes of a warp reach a block together.
//!
//! From sm_70 on, lanes that a branch has parted need not meet again, so `activemask` may name only
//! some of them. The mask is computed instead. In structured control flow, a branch splits its
//! block's mask by a ballot, and a join or a loop's exit takes the mask from before the split. The
//! `.sync` instructions then wait for the lanes that it names.

use std::collections::BTreeMap;

use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::internal::MAKE_REDUCIBLE;
use ir_core::kernel::SubGroupQuery;
use ir_core::{Builder, Error, Function, Inst, InstKind, Module, Result, Value};

use super::{LANES, ballot};
use crate::operations::ask;

/// The mask at each of `calls`, in a kernel that [`structure`] has prepared.
pub(super) fn at<'m>(kernel: Function<'m>, calls: &[Inst<'m>]) -> Result<Vec<Value<'m>>> {
    let cfg = Cfg::new(kernel);
    let dominators = Dominators::new(&cfg);
    let (loops, post) = (Loops::new(&cfg, &dominators), Dominators::post(&cfg));
    let graph = Graph { cfg, dominators, post, loops };
    let place = |call: &Inst<'m>| call.block().and_then(|block| graph.cfg.number(block));

    let mut origins = BTreeMap::new();
    for call in calls {
        let mut pending = Vec::from_iter(place(call));
        while let Some(block) = pending.pop() {
            if origins.contains_key(&block) {
                continue;
            }
            let origin = graph.origin(block).ok_or_else(|| {
                let construct = "a sub-group operation in control flow that cannot be structured";
                Error::unsupported(construct, call.source_loc())
            })?;
            origins.insert(block, origin);
            match origin {
                Origin::Launch => {}
                Origin::Same(other) | Origin::Edge(other) => pending.push(other),
                Origin::Loop { before, latch } => pending.extend([before, latch]),
            }
        }
    }

    // Blocks are numbered in reverse post-order, so only a latch comes after its user.
    let (int, blocks) = (kernel.module().i32(), graph.cfg.blocks());
    let mut masks = BTreeMap::new();
    for (&block, &origin) in &origins {
        let b = &Builder::at_start(blocks[block]);
        let mask = match origin {
            Origin::Launch => b.lshr(-1, b.sub(LANES, ask(b, SubGroupQuery::Size))),
            Origin::Same(other) => masks[&other],
            Origin::Edge(from) => graph.along_edge(masks[&from], from, block),
            Origin::Loop { before, .. } => *b.phi(int, &[(masks[&before], blocks[before])]),
        };
        masks.insert(block, mask);
    }
    for (&block, &origin) in &origins {
        if let (Origin::Loop { latch, .. }, Some(phi)) = (origin, masks[&block].as_inst()) {
            phi.add_incoming(graph.along_edge(masks[&latch], latch, block), blocks[latch]);
        }
    }
    Ok(calls.iter().map(|call| place(call).map_or(int.zero(), |block| masks[&block])).collect())
}

/// Leaves only nested conditionals, and loops that end at their latch.
pub(super) fn structure(module: &mut Module) -> Result<()> {
    for inst in module.kernel()?.insts() {
        if inst.kind() == InstKind::Unreachable {
            Builder::before(inst).ret_void();
            inst.erase();
        }
    }
    module.run_passes(&format!(
        "function(lower-switch,unreachableblockelim,mergereturn,{MAKE_REDUCIBLE},unify-loop-exits,\
         structurizecfg,loop-simplify)",
    ))
}

/// Where a block's lanes come from.
#[derive(Clone, Copy)]
enum Origin {
    /// They are all that the warp has.
    Launch,
    /// They are those of this earlier block.
    Same(usize),
    /// They are those of this block that branch here.
    Edge(usize),
    /// They enter a loop, or go round it again.
    Loop { before: usize, latch: usize },
}

struct Graph<'m> {
    cfg: Cfg<'m>,
    dominators: Dominators,
    post: Dominators,
    loops: Loops,
}

impl<'m> Graph<'m> {
    /// `None` if the control flow is not structured there.
    fn origin(&self, block: usize) -> Option<Origin> {
        let (predecessors, loops) = (self.cfg.predecessors(block), &self.loops);
        if predecessors.is_empty() {
            return Some(Origin::Launch);
        }
        let above = self.dominators.parent(block)?;
        if let Some(id) = loops.headed_by(block) {
            let &[latch] = &loops[id].latches[..] else { return None };
            let is_simple = predecessors.len() == 2
                && self.cfg.successors(above).len() == 1
                && loops[id].exits.iter().all(|&(from, _)| from == latch)
                && loops.innermost(latch) == Some(id);
            return is_simple.then_some(Origin::Loop { before: above, latch });
        }
        match loops.innermost(above) {
            same if same == loops.innermost(block) && predecessors.len() == 1 => {
                Some(Origin::Edge(above))
            }
            same if same == loops.innermost(block) => {
                self.post.dominates(block, above).then_some(Origin::Same(above))
            }
            left => {
                let left = &loops[left?];
                let is_only_exit =
                    left.exits == [(above, block)] && left.parent == loops.innermost(block);
                is_only_exit.then_some(Origin::Same(self.dominators.parent(left.header)?))
            }
        }
    }

    fn along_edge(&self, mask: Value<'m>, from: usize, to: usize) -> Value<'m> {
        let blocks = self.cfg.blocks();
        match blocks[from].terminator().map(|end| (end, end.kind())) {
            Some((end, InstKind::Branch { cond, then, otherwise })) if then != otherwise => {
                let b = &Builder::before(end);
                ballot(b, mask, if then == blocks[to] { cond } else { b.not(cond) })
            }
            _ => mask,
        }
    }
}
