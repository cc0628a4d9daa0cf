//! Finds the local arrays that each round of a loop fills afresh, as a tiled product does.
//!
//! If every round writes the same elements before it reads any, then running a round's stores again
//! puts the array back as that round saw it. Its adjoint so needs no tape, however long the loop.

use ir_core::analysis::LoopId;
use ir_core::{AddressSpace, Builder, Inst, InstKind, Op, Value};

use super::flow::Flow;
use super::memory::{is_in, is_local_barrier, local_barrier, read_pointer, roots, written_pointer};

pub(super) struct Tile<'m> {
    /// The loop whose rounds fill it.
    pub(super) id: LoopId,
    pub(super) stores: Vec<Inst<'m>>,
}

impl<'m> Tile<'m> {
    /// `own` has the kernel's own instructions, and `is_fixed` tells those whose result follows
    /// from their operands. Where a round has no barrier after its reads, this adds one: the
    /// adjoint mirrors it, between the stores that it repeats and its own reads.
    pub(super) fn find(
        object: Value<'m>,
        flow: &Flow<'m>,
        own: &[Inst<'m>],
        is_fixed: impl Fn(Inst<'m>) -> bool,
    ) -> Option<Self> {
        let through = |pointer_of: fn(Inst<'m>) -> Option<Value<'m>>| {
            let touches =
                |inst: &Inst<'m>| pointer_of(*inst).is_some_and(|at| roots(at).contains(&object));
            Vec::from_iter(own.iter().copied().filter(touches))
        };
        let (mut stores, reads) = (through(written_pointer), through(read_pointer));
        let barriers: Vec<_> = own.iter().copied().filter(|&inst| is_local_barrier(inst)).collect();
        let mut around = flow.loops.around(flow.number_of(*reads.first()?));
        let id = around.find(|&id| stores.iter().any(|store| flow.is_inside(**store, id)))?;
        let later = flow.reach(&[flow.loops[id].header], |_| true);
        stores.retain(|&store| later.contains(&flow.number_of(store)));
        let is_plain_store = |store: &Inst<'m>| matches!(store.kind(), InstKind::Store { ptr, access, .. } if access.is_plain() && roots(ptr) == [object]);
        flow.body_of_while(id).filter(|_| is_in(object, AddressSpace::Local))?;
        if !stores.iter().all(is_plain_store)
            || !stores.iter().chain(&reads).all(|inst| flow.is_inside(**inst, id))
        {
            return None;
        }

        let round = Round { flow, id };
        let is_between = |&&barrier: &&Inst<'m>| {
            round.leads(&stores, &[barrier]) && round.leads(&[barrier], &stores)
        };
        let mut fixed = barriers.iter().filter(|&&barrier| flow.is_once_a_round(barrier, id));
        let divides = |&barrier: &Inst<'m>| {
            !round.leads(&[barrier], &stores) && !round.leads(&reads, &[barrier])
        };
        let mut syncs = own.iter().filter(|inst| {
            matches!(inst.op(), Some(Op::Barrier(_))) && flow.is_inside(***inst, id)
        });
        if !fixed.clone().any(divides)
            || syncs.any(|it| is_between(&it))
            || !round.repeats(&stores, is_fixed)
        {
            return None;
        }
        if fixed.all(|&barrier| round.leads(&[barrier], &reads)) {
            local_barrier(&Builder::before(flow.block(flow.latch(id)).terminator()?));
        }
        Some(Self { id, stores })
    }
}

struct Round<'a, 'm> {
    flow: &'a Flow<'m>,
    id: LoopId,
}

impl<'m> Round<'_, 'm> {
    /// Whether one of `to` can run after one of `from` within a round.
    fn leads(&self, from: &[Inst<'m>], to: &[Inst<'m>]) -> bool {
        let (flow, cycle) = (self.flow, &self.flow.loops[self.id]);
        from.iter().any(|&first| {
            let passes = |block| block != cycle.header && cycle.contains(block);
            let later = flow.reach(flow.cfg.successors(flow.number_of(first)), passes);
            let is_later = |&inst: &Inst<'m>| {
                later.contains(&flow.number_of(inst)) && passes(flow.number_of(inst))
            };
            to.iter().any(is_later)
                || std::iter::successors(first.next(), |inst| inst.next())
                    .any(|inst| to.contains(&inst))
        })
    }

    /// Whether `stores` write the same elements in each round, of the loops further out too.
    fn repeats(&self, stores: &[Inst<'m>], is_fixed: impl Fn(Inst<'m>) -> bool) -> bool {
        let (flow, cycle) = (self.flow, &self.flow.loops[self.id]);
        let outermost = flow.loops.around(cycle.header).last().unwrap_or(self.id);
        let varying = flow.depend(Some(self.id), |inst| {
            u8::from(match flow.is_inside(*inst, self.id) {
                true if inst.is_phi() => flow.number_of(inst) == cycle.header,
                true => !inst.is_terminator() && !is_fixed(inst),
                false => flow.is_inside(*inst, outermost),
            })
        });
        // The arms of a branch may each store to the same address.
        let is_unavoidable = |pointer| {
            let same = stores.iter().filter(|&&store| written_pointer(store) == Some(pointer));
            let blocks: Vec<_> = same.map(|&store| flow.number_of(store)).collect();
            let reached = flow
                .reach(&[cycle.header], |block| cycle.contains(block) && !blocks.contains(&block));
            let latch = flow.latch(self.id);
            !flow.is_inside(pointer, self.id)
                && (blocks.contains(&latch) || !reached.contains(&latch))
        };
        stores.iter().all(|&store| {
            written_pointer(store).is_some_and(|pointer| {
                varying.of(pointer) == 0
                    && (varying.blocks[flow.number_of(store)] == 0 || is_unavoidable(pointer))
            })
        })
    }
}
