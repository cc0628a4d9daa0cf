//! Atomic arithmetic on `half`, as a loop that compares and exchanges.
//!
//! LLVM would make the same loop, but too late for the arithmetic in it to be expanded.

use ir_core::{Access, Atomic, Builder, Function, InstKind, Module, Ordering, RmwOp, Value};

use crate::Capabilities;

/// Expands the updates whose arithmetic would become a library call.
pub(super) fn expand(module: &Module, target: &Capabilities) {
    for inst in module.functions().into_iter().flat_map(Function::insts) {
        if inst.ty() == module.f16()
            && let InstKind::AtomicRmw { op, ptr, value, access } = inst.kind()
            && let Some(atomic) = access.atomic
            && (matches!(op, RmwOp::FMin | RmwOp::FMax)
                || matches!(op, RmwOp::FAdd | RmwOp::FSub) && !target.half_conversions)
        {
            inst.replace_with(update(&Builder::before(inst), op, ptr, value, atomic));
        }
    }
}

fn update<'m>(
    b: &Builder<'m>,
    op: RmwOp,
    ptr: Value<'m>,
    value: Value<'m>,
    atomic: Atomic,
) -> Value<'m> {
    let (half, bits) = (value.ty(), value.ty().as_int());
    let relaxed = Some(Atomic { ordering: Ordering::Relaxed, ..atomic });
    let first = b.load_with(bits, ptr, Access { atomic: relaxed, ..Access::aligned(2) });
    let last = b.repeat(&[first], |expected| {
        let old = b.bitcast(expected[0], half);
        let new = match op {
            RmwOp::FAdd => b.add(old, value),
            RmwOp::FSub => b.sub(old, value),
            RmwOp::FMin => b.min(old, value),
            _ => b.max(old, value),
        };
        let (found, success) = b.compare_exchange(ptr, expected[0], b.bitcast(new, bits), atomic);
        (b.not(success), vec![found])
    });
    b.bitcast(last[0], half)
}
