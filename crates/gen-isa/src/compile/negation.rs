//! Hides float negation from Intel's CPU runtime.
//!
//! Release 2026.2.1 takes the result of every `fneg` to be the same for all work-items, and keeps
//! only one copy of it across a barrier. So the sign is flipped as an integer, with a mask that the
//! runtime cannot see through and fold back.

use ir_core::kernel::WorkItem;
use ir_core::{Axis, Builder, Function, InstKind, Op};

/// No dispatch has this many groups along an axis.
const ABSENT_GROUP: u64 = 1 << 24;

/// Rewrites each negation of a kernel that has a barrier.
pub(super) fn hide(kernel: Function<'_>) {
    let insts = kernel.insts();
    if !insts.iter().any(|inst| matches!(inst.op(), Some(Op::Barrier(_)))) {
        return;
    }
    for inst in insts {
        let InstKind::FNeg { value } = inst.kind() else { continue };
        let (b, int) = (Builder::before(inst), value.ty().as_int());
        let one =
            b.zext(b.ne(b.op(Op::WorkItem(WorkItem::GroupId, Axis::Z), &[]), ABSENT_GROUP), int);
        let flipped = b.xor(b.bitcast(value, int), b.shl(one, int.scalar_bits() - 1));
        inst.replace_with(b.bitcast(flipped, value.ty()));
    }
}
