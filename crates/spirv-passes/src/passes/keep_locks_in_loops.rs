//! Keeps a critical section inside the loop that waits for its lock.
//!
//! ```text
//! before: do { won = try(lock) } while (!won)      after: do { if (try(lock)) { work; release } }
//!         work; release                                   while (not yet)
//! ```
//!
//! Lanes that run in step leave a loop together, so on the left the winner waits for ever for the
//! lanes that wait for it. Sources are written as on the right for that reason, but LLVM sees no
//! difference. An edge that is never taken, from the release back to the loop's header, makes the
//! section part of the loop again, for the driver too.

use std::collections::BTreeSet;

use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::kernel::Effects;
use ir_core::{Block, Builder, Inst, InstKind, Module, Op, Result, RmwOp, Value};

use super::Context;
use crate::target::{Vk, opaque_zero};

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    let cfg = Cfg::new(module.kernel()?);
    let dominators = Dominators::new(&cfg);
    let flow = Flow { loops: Loops::new(&cfg, &dominators), cfg, dominators };
    let mut edges = Vec::new();
    for (number, block) in flow.cfg.blocks().iter().enumerate() {
        let Some(id) = flow.loops.innermost(number) else { continue };
        let header = flow.loops[id].header;
        for lock in block.insts().into_iter().filter_map(polled_word) {
            for release in flow.releases(header, lock) {
                let edge = (release, flow.cfg.blocks()[header]);
                if !edges.contains(&edge) && flow.is_on_its_own(header, release) {
                    edges.push(edge);
                }
            }
        }
    }
    edges.into_iter().for_each(|(release, header)| add_idle_edge(release, header));
    Ok(())
}

/// An array and an index, which tell addresses apart even where one was computed twice.
type Word<'m> = Vec<Value<'m>>;

fn word_at(ptr: Value<'_>) -> Word<'_> {
    match ptr.operation() {
        Some(InstKind::Gep { base, indices, .. }) => [vec![base], indices].concat(),
        _ => vec![ptr],
    }
}

/// The word that an instruction could be waiting on.
fn polled_word(inst: Inst<'_>) -> Option<Word<'_>> {
    let ptr = match inst.kind() {
        InstKind::Load { ptr, access, .. } if !access.is_plain() => ptr,
        InstKind::AtomicRmw { op: RmwOp::Exchange | RmwOp::Or, ptr, .. } => ptr,
        InstKind::Call { args, .. } if Vk::of(inst) == Some(Vk::CompareExchange) => args[0],
        _ => return None,
    };
    inst.is_used().then(|| word_at(ptr))
}

fn written_word(inst: Inst<'_>) -> Option<Word<'_>> {
    match inst.kind() {
        InstKind::Store { ptr, .. } | InstKind::AtomicRmw { ptr, .. } => Some(word_at(ptr)),
        InstKind::Call { args, .. } if Vk::of(inst) == Some(Vk::CompareExchange) => {
            Some(word_at(args[0]))
        }
        _ => None,
    }
}

struct Flow<'m> {
    cfg: Cfg<'m>,
    dominators: Dominators,
    loops: Loops,
}

impl<'m> Flow<'m> {
    /// On each way out of a loop, the first write to `lock`, unless that is in a loop of its own.
    fn releases(&self, header: usize, lock: Word<'m>) -> Vec<Inst<'m>> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![header], BTreeSet::new());
        let Some(spin) = self.loops.headed_by(header) else { return found };
        while let Some(block) = pending.pop() {
            if !self.dominators.dominates(header, block) || !seen.insert(block) {
                continue;
            }
            let mut insts = self.cfg.blocks()[block].insts().into_iter();
            let write = insts.find(|&inst| written_word(inst).as_ref() == Some(&lock));
            match write.filter(|_| !self.loops[spin].contains(block)) {
                None => pending.extend(self.cfg.successors(block)),
                Some(write) => {
                    let is_once =
                        self.loops.around(block).all(|id| self.loops[id].contains(header));
                    found.extend(is_once.then_some(write));
                }
            }
        }
        found
    }

    /// Whether nothing from the header to `release` needs other work-items to be there too.
    fn is_on_its_own(&self, header: usize, release: Inst<'m>) -> bool {
        let needs_others = |inst: Inst<'_>| {
            inst.op().is_some_and(|op| {
                matches!(op, Op::Barrier(_)) || op.effects() == Effects::Exchanges
            }) || Vk::of(inst) == Some(Vk::Ballot)
        };
        let last = release.block().and_then(|block| self.cfg.number(block));
        let (mut pending, mut seen) = (Vec::from_iter(last), BTreeSet::new());
        while let Some(block) = pending.pop() {
            if !seen.insert(block) {
                continue;
            }
            let insts = self.cfg.blocks()[block].insts().into_iter();
            if insts.take_while(|&inst| inst != release).any(needs_others) {
                return false;
            }
            let before = self.cfg.predecessors(block).iter().copied();
            pending.extend(before.filter(|&from| block != header || self.is_latch(from, header)));
        }
        true
    }

    fn is_latch(&self, block: usize, header: usize) -> bool {
        self.dominators.dominates(header, block)
    }
}

fn add_idle_edge<'m>(release: Inst<'m>, header: Block<'m>) {
    let b = &Builder::after(release);
    let rest = b.split_block("released");
    b.branch(b.ne(opaque_zero(b), 0), header, rest);
    header.phis().into_iter().for_each(|phi| phi.add_incoming(phi.ty().zero(), b.block()));
}
