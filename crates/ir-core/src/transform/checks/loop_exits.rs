//! Ends the loops that a skipped read would keep going for ever.
//!
//! `while (text[i] != '\n') i++` is the classic overrun. Past the end each read gives zero, so the
//! launch would hang and never report it. Such a loop gets a flag, which the reads that its exits
//! depend on set when they fault. A loop that also counts its rounds needs none.

use rustc_hash::{FxHashMap, FxHashSet};

use super::objects::prologue;
use crate::analysis::{Cfg, Dominators, Loop, Loops};
use crate::{Builder, Function, Inst, InstKind, Value};

/// For each read, the `i1` variables that it must set if it faults.
pub(super) type ExitFlags<'m> = FxHashMap<Inst<'m>, Vec<Value<'m>>>;

pub(super) fn leave_loops_after_faults(kernel: Function<'_>) -> ExitFlags<'_> {
    let (module, cfg) = (kernel.module(), Cfg::new(kernel));
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    // All loops are looked at before any changes, so that flags are not taken for reads.
    let plans: Vec<_> = loops.ids().filter_map(|id| plan(&loops[id], &cfg, &dominators)).collect();
    let mut flags = ExitFlags::default();
    for Plan { reads, exits } in plans {
        let flag = prologue(kernel).alloca(module.i1());
        prologue(kernel).store(flag, module.const_bool(false));
        reads.into_iter().for_each(|read| flags.entry(read).or_default().push(flag));
        for (branch, leaves_if_true) in exits {
            let InstKind::Branch { cond, .. } = branch.kind() else { continue };
            let b = Builder::before(branch);
            let faulted = b.load(module.i1(), flag);
            let new =
                if leaves_if_true { b.or(cond, faulted) } else { b.and(cond, b.not(faulted)) };
            branch.replace_operand(cond, new);
        }
    }
    flags
}

struct Plan<'m> {
    reads: FxHashSet<Inst<'m>>,
    /// The branches that depend on a read, and the value of the condition with which each leaves.
    exits: Vec<(Inst<'m>, bool)>,
}

fn plan<'m>(cycle: &Loop, cfg: &Cfg<'m>, dominators: &Dominators) -> Option<Plan<'m>> {
    let mut plan = Plan { reads: FxHashSet::default(), exits: Vec::new() };
    for &(inside, outside) in &cycle.exits {
        let branch = cfg.blocks()[inside].terminator()?;
        let InstKind::Branch { cond, then, .. } = branch.kind() else { continue };
        let (reads, counts) = causes(cond, cycle, cfg, dominators);
        if !reads.is_empty() {
            plan.reads.extend(reads);
            plan.exits.push((branch, then == cfg.blocks()[outside]));
        } else if counts && cycle.latches.iter().all(|&latch| dominators.dominates(inside, latch)) {
            return None;
        }
    }
    Some(plan).filter(|plan| !plan.exits.is_empty())
}

/// The reads that `cond` depends on, and whether it changes from round to round.
fn causes<'m>(
    cond: Value<'m>,
    cycle: &Loop,
    cfg: &Cfg<'m>,
    dominators: &Dominators,
) -> (Vec<Inst<'m>>, bool) {
    let (mut reads, mut counts) = (Vec::new(), false);
    let (mut seen, mut pending) = (FxHashSet::default(), vec![cond]);
    while let Some(value) = pending.pop() {
        let Some(inst) = value.as_inst().filter(|&inst| seen.insert(inst)) else { continue };
        match inst.kind() {
            InstKind::Load { .. } | InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } => {
                reads.push(inst);
                continue;
            }
            InstKind::Phi { .. } => {
                let block = inst.block().and_then(|block| cfg.number(block));
                counts |= block == Some(cycle.header);
                // The branch that picks the phi's value is a cause too.
                let fork = block.and_then(|block| dominators.parent(block));
                let fork = fork.filter(|&fork| cycle.contains(fork));
                pending
                    .extend(fork.and_then(|fork| cfg.blocks()[fork].terminator()).map(|end| *end));
            }
            _ => {}
        }
        pending.extend(inst.operands());
    }
    (reads, counts)
}
