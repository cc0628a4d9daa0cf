//! Finds the linear values that the kernel may compute and then not use.
//!
//! Such a value's adjoint is zero, but its factors may be infinite or NaN, as in `max(0, log(x))`,
//! and the product must not get into the gradient. Testing the adjoint for zero would spoil second
//! derivatives, so the backward sweep keeps a flag that says whether the value was used. The flags
//! also let it skip work, such as all but the winning round of a search for a minimum.

use ir_core::{Inst, InstKind, Op, Value};
use rustc_hash::FxHashSet;

use super::flow::Flow;
use super::memory::{is_temporary, roots};

/// The linear values from which some path leads past every use, or to a select.
pub(super) fn droppable<'m>(flow: &Flow<'m>, linear: &FxHashSet<Inst<'m>>) -> FxHashSet<Inst<'m>> {
    let mut droppable = FxHashSet::default();
    let mut pending = flow.insts_in(None);
    while let Some(inst) = pending.pop() {
        let is_open = linear.contains(&inst) && !is_sink(inst) && !droppable.contains(&inst);
        if is_open && !is_always_used(inst, flow, &droppable) {
            droppable.insert(inst);
            pending.extend(inst.operands().into_iter().filter_map(Value::as_inst));
        }
    }
    droppable
}

/// Whether the transpose of `inst` must run whatever became of its result.
pub(super) fn is_sink(inst: Inst<'_>) -> bool {
    inst.ty().is_void() || inst.is_call() || matches!(inst.kind(), InstKind::AtomicRmw { .. })
}

fn is_always_used<'m>(inst: Inst<'m>, flow: &Flow<'m>, droppable: &FxHashSet<Inst<'m>>) -> bool {
    let (home, mut used_in) = (flow.number_of(inst), Vec::new());
    for user in inst.inst_users().into_iter().filter(|user| !droppable.contains(user)) {
        match user.kind() {
            InstKind::Select { .. } => {}
            InstKind::Phi { incoming, .. } => {
                let edges = incoming.into_iter().filter(|edge| edge.0 == *inst);
                used_in.extend(edges.filter_map(|edge| flow.cfg.number(edge.1)));
            }
            _ => used_in.push(flow.number_of(user)),
        }
    }
    let is_end = |block| {
        !used_in.contains(&block)
            && flow
                .block(block)
                .terminator()
                .is_some_and(|end| matches!(end.kind(), InstKind::Return { .. }))
    };
    used_in.contains(&home)
        || !is_end(home) && {
            let reached = flow.reach(flow.cfg.successors(home), |block| !used_in.contains(&block));
            !reached.into_iter().any(|block| block == home || is_end(block))
        }
}

/// The linear values that go to other work-items, or to memory that the kernel uses again, where no flag can follow.
pub(super) fn handed_on<'m>(linear: &FxHashSet<Inst<'m>>) -> FxHashSet<Inst<'m>> {
    let hands_on = |inst: &Inst<'m>| match inst.kind() {
        InstKind::Store { ptr, .. } => {
            let is_access = |user: &Inst<'m>| {
                matches!(user.kind(), InstKind::Load { .. } | InstKind::Store { .. })
            };
            roots(ptr).into_iter().any(is_temporary)
                || ptr.inst_users().iter().filter(|it| is_access(it)).count() > 1
        }
        _ => inst.op().is_some_and(|op| op != Op::Accumulate),
    };
    let (mut found, mut pending) =
        (FxHashSet::default(), Vec::from_iter(linear.iter().copied().filter(hands_on)));
    while let Some(inst) = pending.pop() {
        if linear.contains(&inst) && found.insert(inst) {
            pending.extend(inst.operands().into_iter().filter_map(Value::as_inst));
        }
    }
    found
}
