//! Finds loops that wait for another work-item, as a lock does. Lanes in lock step could wait for
//! each other there for ever.

use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::internal::Uniformity;
use ir_core::kernel::Effects;
use ir_core::{Function, Inst, InstKind, Module, Op};
use rustc_hash::FxHashSet;

use crate::ids;

/// Whether a kernel should get sub-groups of one work-item: it cannot tell their size, and it may
/// wait in a loop. Ask before lowering its work-group collectives, which brings sub-groups in.
pub fn wants_single_lanes(module: &Module) -> bool {
    let polls_in_loop = |function: Function<'_>| {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        let repeats = |block| !loops.is_reducible() || loops.innermost(block).is_some();
        cfg.blocks()
            .iter()
            .enumerate()
            .any(|(number, block)| repeats(number) && block.insts().into_iter().any(polls))
    };
    let is_of_work_group =
        |op: Op| op.effects() == Effects::Synchronizes && !matches!(op, Op::Barrier(_));
    let sees_sub_groups = module
        .ops()
        .into_iter()
        .any(|(_, op)| ids::involves_sub_groups(op) && !is_of_work_group(op));
    !sees_sub_groups && module.functions().into_iter().any(polls_in_loop)
}

/// A read of another work-item's progress that steers a loop which lanes leave at different times.
pub(crate) fn spin_wait<'m>(uniformity: &Uniformity<'m>) -> Option<Inst<'m>> {
    let (cfg, loops, schedule) = (uniformity.cfg(), uniformity.loops(), uniformity.schedule());
    let may_spin = |block| {
        schedule
            .is_none_or(|schedule| loops.around(block).any(|id| schedule.level(Some(id)).divergent))
    };
    let spinning = (0..cfg.blocks().len()).filter(|&block| may_spin(block));
    let mut pending: Vec<_> =
        spinning.filter_map(|block| cfg.blocks()[block].terminator()).collect();
    let mut seen = FxHashSet::default();
    while let Some(inst) = pending.pop() {
        if seen.insert(inst)
            && inst.block().and_then(|block| cfg.number(block)).is_some_and(may_spin)
        {
            if polls(inst) {
                return Some(inst);
            }
            pending.extend(inst.operands().into_iter().filter_map(|operand| operand.as_inst()));
        }
    }
    None
}

fn polls(inst: Inst<'_>) -> bool {
    inst.is_used()
        && match inst.kind() {
            InstKind::CmpXchg { .. } | InstKind::AtomicRmw { .. } => true,
            InstKind::Load { access, .. } => !access.is_plain(),
            _ => false,
        }
}
