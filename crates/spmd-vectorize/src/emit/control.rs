//! Control flow, as the [`Schedule`] lays it out.
//!
//! ```text
//! before: b0: br v0, b1, b2       after: b0: m1 = mask & v0;  br any(m1), b1, b2
//!         b1: store v1, v2               b1: store v1, v2, mask m1
//!             jump b2                        jump b2
//!         b2: return                     b2: return
//! ```
//!
//! The schedule keeps dominance, so ordinary values need no repair. Masks and phis are variables
//! that each edge writes, and LLVM turns them into registers. Loops have one latch, and the values
//! that leave them go through phis.

use ir_core::analysis::LoopId;
use ir_core::internal::{Lanes, Level, Next, Schedule, Shape, Step};
use ir_core::{Block, Inst, InstKind, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::{Emitter, Mask, Wide};
use crate::{Remark, RemarkKind};

/// A block of at most this many harmless instructions is cheaper to run than to skip.
const CHEAP_BLOCK: usize = 12;

#[derive(Default)]
pub(super) struct Variables<'m> {
    /// The lanes that have taken an edge to a block, by its number.
    arrived: FxHashMap<usize, Value<'m>>,
    /// The lanes that go round a divergent loop again, by its header's number.
    continuing: FxHashMap<usize, Value<'m>>,
    phis: FxHashMap<Inst<'m>, Vec<(Type<'m>, Value<'m>)>>,
}

/// Where control goes when all lanes want a block, by that block's number.
type Routes<'m> = FxHashMap<usize, Block<'m>>;

impl<'a, 'm> Emitter<'a, 'm> {
    pub(super) fn function_body(&mut self) {
        if self.uniformity.schedule().is_none() {
            return self.b.module().report_mistake("a region is irreducible");
        }
        self.level(None, &Routes::default());
    }

    fn schedule(&self) -> &'a Schedule {
        self.uniformity.schedule().expect("the region was found to be reducible")
    }

    fn source(&self, block: usize) -> Block<'m> {
        self.uniformity.cfg().blocks()[block]
    }

    /// Emits a level for the lanes of the current mask, and leaves the builder at its end.
    fn level(&mut self, id: Option<LoopId>, exits: &Routes<'m>) {
        let (b, level, all) = (self.b, self.schedule().level(id), self.mask);
        self.reset_variables(level);
        let names =
            level.steps.iter().map(|step| self.source(step.block).name()).chain(["end".to_owned()]);
        let blocks: Vec<_> = names.map(|name| b.function().append_block(&name)).collect();
        b.jump(blocks[0]);

        let mut masks: Vec<Mask<'m>> = Vec::with_capacity(blocks.len());
        for (index, step) in level.steps.iter().enumerate() {
            b.move_to_end(blocks[index]);
            self.mask = match step.lanes {
                Lanes::All => all,
                Lanes::SameAs(earlier) => masks[earlier],
                Lanes::Arrived => Mask {
                    lanes: b.load(all.lanes.ty(), self.variables.arrived[&step.block]),
                    has_any: false,
                },
            };
            if let Some(skip_to) =
                step.skip_to.filter(|_| !self.mask.has_any && !self.is_cheap(step))
            {
                let body = b.new_block("active");
                b.branch(b.any(self.mask.lanes), body, blocks[skip_to]);
                b.move_to_end(body);
                self.mask.has_any = true;
            }
            masks.push(self.mask);

            let routes = match &step.next {
                Next::Always(_) => Routes::default(),
                Next::Follow(edges) => edges
                    .iter()
                    .map(|&(to, next)| (to, next.map_or_else(|| exits[&to], |next| blocks[next])))
                    .collect(),
            };
            match step.inner {
                Some(inner) => self.inner_loop(inner, &routes),
                None => self.block(step, &routes),
            }
            if let Next::Always(next) = step.next
                && b.block().terminator().is_none()
            {
                b.jump(blocks[next]);
            }
        }
        b.move_to_end(blocks[level.steps.len()]);
    }

    /// Starts the level's variables afresh, so that no value seems to live round a loop.
    fn reset_variables(&mut self, level: &Level) {
        let (b, mask_type) = (self.b, self.mask.lanes.ty());
        for step in &level.steps[1..] {
            if step.lanes == Lanes::Arrived {
                let variable = b.alloca(mask_type);
                b.store(variable, mask_type.zero());
                self.variables.arrived.insert(step.block, variable);
            }
            for phi in self.source(step.block).phis() {
                let types = Wide::part_types(phi.ty(), self.uniformity.shape(*phi), self.lanes);
                let parts: Vec<_> = types.into_iter().map(|ty| (ty, b.alloca(ty))).collect();
                parts.iter().for_each(|&(ty, variable)| b.store(variable, ty.poison()));
                self.variables.phis.insert(phi, parts);
            }
        }
    }

    /// Whether a step may run with no lane active, and is not worth a test to skip it.
    fn is_cheap(&self, step: &Step) -> bool {
        let insts = self.source(step.block).insts();
        let work: Vec<_> =
            insts.iter().filter(|inst| !inst.is_phi() && !inst.is_terminator()).collect();
        let slow = |inst: &Inst<'m>| {
            matches!(inst.op(), Some(Op::Math(_)))
                || inst.intrinsic() == Some("llvm.sqrt")
                || matches!(inst.kind(), InstKind::Binary { op: ir_core::BinaryOp::FDiv, .. })
        };
        // With no lane active, a uniform condition may be poison.
        let branches = matches!(&step.next, Next::Follow(edges) if edges.len() > 1);
        let harmless = |inst: &&Inst<'m>| {
            inst.is_speculatable() && !slow(inst) && self.has_vector_form(**inst)
        };
        step.inner.is_none() && !branches && work.len() <= CHEAP_BLOCK && work.iter().all(harmless)
    }

    fn inner_loop(&mut self, id: LoopId, exits: &Routes<'m>) {
        let (b, entering) = (self.b, self.mask);
        let header = b.new_block("loop");
        if !self.schedule().level(Some(id)).divergent {
            b.jump(header);
            b.move_to_end(header);
            self.level(Some(id), exits);
            return b.jump(header);
        }
        let mask_type = entering.lanes.ty();
        let continuing = b.alloca(mask_type);
        self.variables.continuing.insert(self.uniformity.loops()[id].header, continuing);
        b.store(continuing, entering.lanes);
        b.jump(header);
        b.move_to_end(header);
        self.mask = Mask { lanes: b.load(mask_type, continuing), has_any: true };
        b.store(continuing, mask_type.zero());
        self.level(Some(id), exits);
        let after = b.new_block("loop.done");
        b.branch(b.any(b.load(mask_type, continuing)), header, after);
        b.move_to_end(after);
    }

    fn block(&mut self, step: &Step, routes: &Routes<'m>) {
        let (b, source) = (self.b, self.source(step.block));
        for inst in source.insts() {
            if inst.is_phi() {
                let parts = self.variables.phis[&inst]
                    .iter()
                    .map(|&(ty, variable)| b.load(ty, variable))
                    .collect();
                self.values.insert(*inst, Wide::from_parts(self.uniformity.shape(*inst), parts));
            } else if inst.is_terminator() {
                self.terminator(step.block, inst, routes);
            } else {
                self.instruction(inst);
            }
        }
    }

    fn terminator(&mut self, from: usize, inst: Inst<'m>, routes: &Routes<'m>) {
        let (b, mask, cfg) = (self.b, self.mask, self.uniformity.cfg());
        b.set_debug_loc(inst.debug_loc());
        let number =
            |block| cfg.number(block).expect("a reachable block's successors are reachable");
        match (inst.kind(), cfg.successors(from)) {
            (_, &[to]) => {
                self.edge(from, to, mask);
                b.jump(routes[&to]);
            }
            (InstKind::Branch { cond, then, otherwise }, _)
                if self.uniformity.is_divergent(from) =>
            {
                self.remarks.push(Remark::at(
                    inst,
                    RemarkKind::DivergentBranch,
                    "its condition can differ between work-items, so both ways may run; one on \
                     arguments, group ids or the y and z ids would stay a plain branch",
                ));
                let cond = self.vector(cond);
                self.edge(from, number(then), mask.and(b, cond));
                self.edge(from, number(otherwise), mask.and(b, b.not(cond)));
            }
            (InstKind::Branch { cond, then, otherwise }, _) => {
                let (no, yes) = (b.new_block("no"), b.new_block("yes"));
                let branch = b.emit(&InstKind::Branch {
                    cond: self.uniform(cond).unwrap_or(cond),
                    then: yes,
                    otherwise: no,
                });
                branch.as_inst().inspect(|branch| branch.copy_metadata("prof", inst));
                for (block, to) in [(yes, number(then)), (no, number(otherwise))] {
                    b.move_to_end(block);
                    self.edge(from, to, mask);
                    b.jump(routes[&to]);
                }
            }
            _ => {}
        }
    }

    /// Records that the lanes of `mask` take an edge, and gives them the phis' values.
    ///
    /// The block's other lanes get those values too, which is cheaper. If they ever arrive, their
    /// own edge overwrites them.
    fn edge(&self, from: usize, to: usize, mask: Mask<'m>) {
        let (b, goes_back) = (self.b, to <= from);
        let others_arrive = !goes_back && self.schedule().is_join(to);
        let lanes = if goes_back { &self.variables.continuing } else { &self.variables.arrived };
        if let Some(&variable) = lanes.get(&to) {
            b.store(
                variable,
                if others_arrive {
                    b.or(b.load(mask.lanes.ty(), variable), mask.lanes)
                } else {
                    mask.lanes
                },
            );
        }
        for phi in self.source(to).phis() {
            let (shape, incoming) =
                (self.uniformity.shape(*phi), phi.incoming_from(self.source(from)));
            let parts = self
                .wide(incoming.unwrap_or_else(|| phi.ty().poison()))
                .parts(b, shape, self.lanes);
            for (&(ty, variable), part) in self.variables.phis[&phi].iter().zip(parts) {
                let blends = others_arrive && shape == Shape::Varying;
                b.store(
                    variable,
                    if blends { self.mask.blend(b, part, b.load(ty, variable)) } else { part },
                );
            }
        }
    }
}
