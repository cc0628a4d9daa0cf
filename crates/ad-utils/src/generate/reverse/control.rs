//! Connects the reversed blocks, so that they retrace the path that the forward sweep took.
//!
//! Each loop gets a counter from 0, which the reverse loop runs down. Where paths join, the branch
//! that split them says which was taken, or else a new phi does. Stretches with no adjoint work
//! are jumped over, so that an inactive loop costs no tape.

use ir_core::analysis::{LoopId, Recurrence, TripCount};
use ir_core::{BinaryOp, Block, Builder, Flags, InstKind, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Shape;
use super::adjoints::{Adjoints, Reversed};
use crate::generate::relaxed;

/// A loop that the reverse sweep runs through.
pub(super) struct Cycle<'m> {
    pub(super) preheader: usize,
    /// The forward sweep's iteration number.
    pub(super) counter: Value<'m>,
    /// The counter's last value, if it is known before the loop starts.
    pub(super) last: Option<Value<'m>>,
    pub(super) recurrences: Vec<Recurrence<'m>>,
    /// Whether it ends only at its latch.
    pub(super) ends_at_latch: bool,
    /// The stack slots for the reverse sweep's iteration number, and for that of iterations.
    pub(super) index: Value<'m>,
    pub(super) count: Value<'m>,
    /// The reverse blocks that enter it, and the one that goes round again.
    pub(super) entries: Vec<Block<'m>>,
    pub(super) again: Option<Block<'m>>,
}

pub(super) struct Control<'m> {
    pub(super) start: Block<'m>,
    pub(super) cycles: FxHashMap<LoopId, Cycle<'m>>,
    /// The forward loop that each reverse block is in.
    pub(super) scopes: FxHashMap<Block<'m>, Option<LoopId>>,
}

pub(super) fn connect<'m>(
    adjoints: &mut Adjoints<'_, 'm>,
    shape: &Shape<'_, 'm>,
    blocks: &[Option<Reversed<'m>>],
    start: Block<'m>,
    end: Block<'m>,
) -> Control<'m> {
    let scopes = [(start, None), (end, None)].into_iter().collect();
    let control = Control { start, cycles: FxHashMap::default(), scopes };
    let mut this = Connector { adjoints, shape, blocks, control, pending: Vec::new(), end };
    this.go_to(&Builder::at_end(start), shape.last);
    while let Some((number, block)) = this.pending.pop() {
        this.leave(number, block);
    }
    let unreached = blocks
        .iter()
        .flatten()
        .filter(|reversed| !this.control.scopes.contains_key(&reversed.block));
    unreached.for_each(|reversed| reversed.block.erase());
    this.control
}

struct Connector<'c, 'a, 'm> {
    adjoints: &'c mut Adjoints<'a, 'm>,
    shape: &'c Shape<'c, 'm>,
    blocks: &'c [Option<Reversed<'m>>],
    control: Control<'m>,
    pending: Vec<(usize, Block<'m>)>,
    end: Block<'m>,
}

impl<'m> Connector<'_, '_, 'm> {
    fn go_to(&mut self, b: &Builder<'m>, number: usize) {
        let Some(Reversed { block, .. }) = self.blocks[number] else { return };
        b.jump(block);
        if self.control.scopes.insert(block, self.shape.loops.innermost(number)).is_none() {
            self.pending.push((number, block));
        }
    }

    fn new_block(&mut self, scope: Option<LoopId>) -> Builder<'m> {
        let block = self.end.function().append_block("edge");
        self.control.scopes.insert(block, scope);
        relaxed(Builder::at_end(block))
    }

    /// Ends the reverse of the forward block `number`, by going to that of its predecessor.
    fn leave(&mut self, number: usize, block: Block<'m>) {
        let (shape, cfg, cx) = (self.shape, &self.shape.body.cfg, self.adjoints.sweep.cx);
        let b = relaxed(Builder::at_end(block));
        let mut phis = Vec::new();
        for phi in cfg.blocks()[number].phis().into_iter().filter(|phi| cx.facts.is_active(**phi)) {
            phis.extend(
                (0..cx.width)
                    .filter_map(|lane| Some((phi, lane, self.adjoints.take(&b, *phi, lane)?))),
            );
        }
        if number == 0 {
            return b.jump(self.end);
        }
        if let Some(before) = phis.is_empty().then(|| self.idle_since(number)).flatten() {
            return self.go_to(&b, before);
        }
        let (preds, headed) = (cfg.predecessors(number), shape.loops.headed_by(number));
        let mut edges = Vec::new();
        for &pred in preds {
            let mut edge = self.new_block(shape.loops.innermost(number));
            edges.push(edge.block());
            for &(phi, lane, adjoint) in &phis {
                phi.incoming_from(cfg.blocks()[pred])
                    .inspect(|&value| self.adjoints.add(&edge, value, lane, adjoint));
            }
            if let Some(id) = headed.filter(|&id| shape.loops[id].contains(pred)) {
                let cycle = self.cycle(id);
                let index = edge.load(cycle.counter.ty(), cycle.index);
                edge.store(cycle.index, edge.binary_flagged(BinaryOp::Add, index, -1, Flags::NSW));
                cycle.again = Some(edge.block());
            } else {
                self.adjoints.windows.flush(self.adjoints.sweep, &edge, number);
            }
            let entered: Vec<_> = shape
                .loops
                .around(pred)
                .take_while(|&id| !shape.loops[id].contains(number))
                .collect();
            for &id in entered.iter().rev() {
                let entry = self.new_block(shape.loops[id].parent);
                edge.jump(entry.block());
                let cycle = self.cycle(id);
                cycle.entries.push(entry.block());
                if let Some(last) = cycle.last {
                    entry.store(cycle.index, last);
                    entry.store(cycle.count, entry.add(entry.load(last.ty(), cycle.index), 1));
                }
                edge = entry;
            }
            self.go_to(&edge, pred);
        }
        match (headed, &edges[..]) {
            (_, &[only]) => b.jump(only),
            // The preheader comes before the latch.
            (Some(id), &[out, again]) => {
                let cycle = self.cycle(id);
                b.branch(b.eq(b.load(cycle.counter.ty(), cycle.index), 0), out, again);
            }
            (_, &[first, second]) => match self.deciding_branch(number) {
                Some((cond, true)) => b.branch(cond, first, second),
                Some((cond, false)) => b.branch(cond, second, first),
                None => b.branch(self.arrival(number, 1), second, first),
            },
            _ => {
                let cases: Vec<_> = (0..).zip(edges.iter().copied()).skip(1).collect();
                b.switch(
                    self.arrival(number, if edges.len() < 128 { 8 } else { 32 }),
                    edges[0],
                    &cases,
                );
            }
        }
    }

    /// A new phi that holds the position of the predecessor that control came from.
    fn arrival(&self, number: usize, bits: u32) -> Value<'m> {
        let (cfg, ty) = (&self.shape.body.cfg, self.end.function().module().int(bits));
        let block = cfg.blocks()[number];
        let position =
            |from| cfg.predecessors(number).iter().position(|&pred| cfg.blocks()[pred] == from);
        let incoming = block
            .predecessors()
            .into_iter()
            .map(|from| (ty.const_int(position(from).unwrap_or(0) as u64), from));
        *Builder::at_start(block).phi(ty, &incoming.collect::<Vec<_>>())
    }

    /// The condition that chose between a block's two predecessors, and its value for the first.
    fn deciding_branch(&self, number: usize) -> Option<(Value<'m>, bool)> {
        let Shape { body, dominators, loops, .. } = self.shape;
        let split = dominators
            .parent(number)
            .filter(|&split| loops.innermost(split) == loops.innermost(number))?;
        let InstKind::Branch { cond, then, otherwise } =
            body.cfg.blocks()[split].terminator()?.kind()
        else {
            return None;
        };
        let leads_to = |side: Block<'m>, pred: usize| match body.cfg.number(side) {
            Some(side) if side == number => pred == split,
            Some(side) => {
                body.cfg.predecessors(side) == [split] && dominators.dominates(side, pred)
            }
            None => false,
        };
        let &[first, second] = body.cfg.predecessors(number) else { return None };
        let orders = [(then, otherwise, true), (otherwise, then, false)];
        let found = orders.into_iter().find(|&(a, b, _)| leads_to(a, first) && leads_to(b, second));
        found.map(|(.., value)| (cond, value))
    }

    /// The block's nearest dominator in its own loop, if there is no work in between.
    fn idle_since(&self, number: usize) -> Option<usize> {
        let Shape { body, dominators, loops, .. } = self.shape;
        if loops.headed_by(number).is_some() {
            return None;
        }
        let mut above =
            std::iter::successors(dominators.parent(number), |&block| dominators.parent(block));
        let before = above.find(|&block| loops.innermost(block) == loops.innermost(number))?;
        let (mut seen, mut pending) =
            (FxHashSet::from_iter([before]), body.cfg.predecessors(number).to_vec());
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                self.blocks[block].as_ref().filter(|reversed| !reversed.has_work)?;
                pending.extend(body.cfg.predecessors(block));
            }
        }
        Some(before)
    }

    fn cycle(&mut self, id: LoopId) -> &mut Cycle<'m> {
        let (shape, cfg, start) = (self.shape, &self.shape.body.cfg, self.control.start);
        let has_windows = self.adjoints.windows.is_in(shape.loops[id].header);
        self.control.cycles.entry(id).or_insert_with(|| {
            let (natural, long) = (&shape.loops[id], start.function().module().i64());
            let (preheader, latch) = (cfg.predecessors(natural.header)[0], natural.latches[0]);
            let mut exits = natural.exits.iter().filter(|&&(_, to)| shape.body.returning[to]);
            let ends_at_latch =
                exits.all(|&(from, _)| from == latch) && shape.loops.innermost(latch) == Some(id);
            let trips = TripCount::of(cfg, natural).filter(|_| ends_at_latch);
            let last = trips.map(|trips| trips.last_iteration(&shape.end_of(preheader)));
            // LLVM would test the rows of a stencil for overlap once for the whole nest, where they
            // do overlap. A count that it cannot see through makes it test row by row.
            let is_hidden =
                |last: Value<'m>| has_windows && natural.parent.is_some() && !last.is_constant();
            let last =
                last.map(|n| if is_hidden(n) { shape.end_of(preheader).freeze(n) } else { n });
            let recurrences = Recurrence::all(cfg, natural);
            let header = cfg.blocks()[natural.header];
            let counter = Builder::at_start(header).phi(long, &[]);
            let next = shape.end_of(latch).binary_flagged(
                BinaryOp::Add,
                counter,
                1,
                Flags::NSW | Flags::NUW,
            );
            for from in header.predecessors() {
                counter.add_incoming(
                    if from == cfg.blocks()[latch] { next } else { long.zero() },
                    from,
                );
            }
            let [index, count] = [(); 2].map(|()| Builder::at_start(start).alloca(long));
            let (entries, again) = (Vec::new(), None);
            Cycle {
                preheader,
                counter: *counter,
                last,
                recurrences,
                ends_at_latch,
                index,
                count,
                entries,
                again,
            }
        })
    }
}
