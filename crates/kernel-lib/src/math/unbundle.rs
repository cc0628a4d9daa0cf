//! Takes apart the operations that have `half` arithmetic inside them, so that it can be expanded.

use ir_core::{Access, Atomic, Builder, Function, Inst, InstKind, Module, Ordering, RmwOp, Value};

use super::recipe::is_half;

/// Rewrites atomic arithmetic on `half` as loops, and reductions of `half` vectors lane by lane.
pub(super) fn unbundle_half_operations(module: &Module) {
    let insts = module.functions().into_iter().flat_map(Function::insts);
    // Phis are left out because splitting a block replaces them.
    let candidates: Vec<_> = insts.filter(|inst| is_half(inst.ty()) && !inst.is_phi()).collect();
    for inst in candidates {
        if let Some(result) = atomic_loop(inst).or_else(|| lane_by_lane(inst)) {
            inst.replace_with(result);
        }
    }
}

fn atomic_loop(inst: Inst<'_>) -> Option<Value<'_>> {
    let InstKind::AtomicRmw { op, ptr, value, access } = inst.kind() else { return None };
    let arithmetic = matches!(op, RmwOp::FAdd | RmwOp::FSub | RmwOp::FMin | RmwOp::FMax);
    let atomic = access.atomic.filter(|_| arithmetic)?;
    let (b, ty) = (Builder::before(inst), value.ty());
    let word = b.module().int(ty.lanes() * ty.scalar_bits());
    let relaxed = Some(Atomic { ordering: Ordering::Relaxed, ..atomic });
    let first = b.load_with(word, ptr, Access { atomic: relaxed, ..access });
    let last = b.do_while(&[first], |expected| {
        let old = b.bitcast(expected[0], ty);
        let new = match op {
            RmwOp::FSub => b.sub(old, value),
            RmwOp::FMin => b.min(old, value),
            RmwOp::FMax => b.max(old, value),
            _ => b.add(old, value),
        };
        let (found, swapped) = b.compare_exchange(ptr, expected[0], b.bitcast(new, word), atomic);
        (b.not(swapped), vec![found])
    });
    Some(b.bitcast(last[0], ty))
}

fn lane_by_lane(inst: Inst<'_>) -> Option<Value<'_>> {
    let name = inst.intrinsic()?.strip_prefix("llvm.vector.reduce.f")?;
    let b = Builder::before(inst);
    // Sums and products have a first value before their vector.
    let lanes: Vec<_> = inst.args().into_iter().flat_map(|arg| b.decompose(arg)).collect();
    lanes.into_iter().reduce(|x, y| match name {
        "add" => b.add(x, y),
        "mul" => b.mul(x, y),
        "min" => b.min(x, y),
        "max" => b.max(x, y),
        _ => b.elementwise(&format!("llvm.{name}"), &[x, y]),
    })
}
