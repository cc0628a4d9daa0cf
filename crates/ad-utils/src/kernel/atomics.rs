//! Rewrites the atomics whose results do not depend on the order of the work-items after all.

use ir_core::analysis::LoopId;
use ir_core::{
    Access, AddressSpace, Atomic, BinaryOp, Builder, CastOp, Function, Inst, InstKind,
    IntPredicate, Ordering, RmwOp, Value,
};

use super::flow::Flow;
use super::memory::{is_in, is_local_barrier, read_pointer, roots, written_pointer};

/// Makes an atomic load or store of local memory a plain one, if barriers keep it apart from every
/// access that it could race with. OpenCL 2.0 has no other way to read or clear a sum.
pub(super) fn relax_lone_atomics<'m>(kernel: Function<'m>) {
    let insts = kernel.insts();
    let is_atomic = |inst: &&Inst<'_>| {
        matches!(inst.kind(), InstKind::Load { access, .. } | InstKind::Store { access, .. }
            if access.atomic.is_some())
    };
    let atomics: Vec<_> = insts.iter().filter(is_atomic).collect();
    if atomics.is_empty() {
        return;
    }
    let starts =
        insts.iter().copied().filter(|&inst| is_local_barrier(inst)).filter_map(Inst::next);
    let phases: Vec<_> =
        insts.first().copied().into_iter().chain(starts).map(until_barrier).collect();
    let mut lone = Vec::new();
    for &inst in atomics {
        let objects = read_pointer(inst).or(written_pointer(inst)).map(roots).unwrap_or_default();
        let is_store = inst.ty().is_void();
        let races = |&other: &Inst<'m>| {
            let pointers =
                written_pointer(other).into_iter().chain(read_pointer(other).filter(|_| is_store));
            other != inst && pointers.flat_map(roots).any(|root| objects.contains(&root))
        };
        let is_alone = phases
            .iter()
            .filter(|phase| phase.contains(&inst))
            .all(|phase| !phase.iter().any(races));
        if is_alone && objects.iter().all(|&object| is_in(object, AddressSpace::Local)) {
            lone.push(inst);
        }
    }
    for inst in lone {
        let mut kind = inst.kind();
        if let InstKind::Load { access, .. } | InstKind::Store { access, .. } = &mut kind {
            *access = Access::aligned(access.align);
        }
        let plain = Builder::before(inst).emit(&kind);
        if inst.ty().is_void() { inst.erase() } else { inst.replace_with(plain) }
    }
}

/// The instructions that can run from `start` on, before the next barrier.
fn until_barrier(start: Inst<'_>) -> rustc_hash::FxHashSet<Inst<'_>> {
    let (mut reached, mut pending) = (rustc_hash::FxHashSet::default(), vec![start]);
    while let Some(inst) = pending.pop() {
        if !is_local_barrier(inst) && reached.insert(inst) {
            pending.extend(inst.successors().into_iter().filter_map(|to| to.first_inst()));
            pending.extend(inst.next());
        }
    }
    reached
}

/// Turns the loop with which OpenCL 1.2 adds floats into an atomic addition, and says whether there
/// was one.
///
/// ```c
/// do { old = *p; } while (atomic_cmpxchg(p, as_uint(old), as_uint(old + x)) != as_uint(old));
/// ```
pub(super) fn replace_swap_loops(kernel: Function<'_>) -> bool {
    let flow = Flow::new(kernel);
    flow.loops.ids().filter_map(|id| replace(&flow, id)).count() > 0
}

fn replace<'m>(flow: &Flow<'m>, id: LoopId) -> Option<()> {
    let (header, insts) = (flow.header(id), flow.insts_in(Some(id)));
    flow.body_of_while(id).filter(|&body| body == flow.latch(id))?;
    let swap =
        header.insts().into_iter().find(|it| matches!(it.kind(), InstKind::CmpXchg { .. }))?;
    let InstKind::CmpXchg { ptr, expected, new, access, .. } = swap.kind() else { return None };
    let reads = |inst: &Inst<'m>| matches!(inst.kind(), InstKind::Load { ptr: from, .. } if uncast(from) == uncast(ptr));
    let is_fixed = |inst: Inst<'m>| match inst.kind() {
        InstKind::Load { ptr: from, access, .. } => {
            access.is_plain() && roots(from).iter().all(|root| !roots(ptr).contains(root))
        }
        _ => inst.is_speculatable(),
    };
    let is_harmless = |inst: &Inst<'m>| {
        (*inst == swap || reads(inst) || inst.is_phi() || inst.is_terminator() || is_fixed(*inst))
            && inst.inst_users().into_iter().all(|user| flow.is_inside(*user, id))
    };
    let branch = header.terminator()?;
    let InstKind::Branch { cond, then, .. } = branch.kind() else { return None };
    let leaves_if = !flow.loops[id].contains(flow.cfg.number(then)?);
    let (old, sum) = (uncast(expected), uncast(new).as_inst()?);
    let (op, factors) = match sum.kind() {
        InstKind::Binary { op: BinaryOp::FAdd, lhs, rhs } if uncast(rhs) == old => {
            (RmwOp::FAdd, vec![lhs])
        }
        InstKind::Binary { op: BinaryOp::FAdd, lhs, rhs } if uncast(lhs) == old => {
            (RmwOp::FAdd, vec![rhs])
        }
        InstKind::Binary { op: BinaryOp::FSub, lhs, rhs } if uncast(lhs) == old => {
            (RmwOp::FSub, vec![rhs])
        }
        InstKind::Call { args, .. }
            if sum.intrinsic() == Some("llvm.fmuladd") && uncast(args[2]) == old =>
        {
            (RmwOp::FAdd, args[..2].to_vec())
        }
        _ => return None,
    };
    let varying =
        flow.depend(Some(id), |inst| u8::from(flow.is_inside(*inst, id) && !is_fixed(inst)));
    if !insts.iter().all(is_harmless)
        || sum.ty().is_vector()
        || on_success(cond, swap, old)? != leaves_if
        || factors.iter().chain([&ptr]).any(|&value| varying.of(value) != 0)
    {
        return None;
    }

    let b = Builder::before(swap);
    let term = factors.into_iter().reduce(|x, y| b.mul(x, y))?;
    let atomic = access
        .atomic
        .unwrap_or(Atomic { ordering: Ordering::Relaxed, scope: ir_core::Scope::Device });
    b.atomic_rmw(op, ptr, term, atomic);
    branch.replace_operand(cond, b.module().const_bool(leaves_if));
    // The first guess is often a volatile read, which LLVM would keep.
    let guesses = header
        .phis()
        .into_iter()
        .flat_map(|phi| phi.operands())
        .filter_map(|it| uncast(it).as_inst());
    let feeds_only_loop = |load: &Inst<'m>| {
        let users = load.inst_users().into_iter();
        let mut users =
            users.flat_map(|it| if uncast(*it) == **load { it.inst_users() } else { vec![it] });
        users.all(|user| flow.is_inside(*user, id))
    };
    let loads: Vec<_> =
        insts.iter().copied().chain(guesses).filter(reads).filter(feeds_only_loop).collect();
    for inst in loads.into_iter().chain([swap]).filter(|inst| !inst.is_erased()) {
        inst.replace_with(inst.ty().poison());
    }
    Some(())
}

/// What `cond` is exactly when `swap` found `old` and wrote.
fn on_success<'m>(cond: Value<'m>, swap: Inst<'m>, old: Value<'m>) -> Option<bool> {
    let is_field = |value: Value<'m>, field: u32| {
        uncast(value).operation()
            == Some(InstKind::ExtractValue { aggregate: *swap, indices: vec![field] })
    };
    let compares = |x, y| is_field(x, 0) && uncast(y) == old || is_field(y, 0) && uncast(x) == old;
    match cond.operation()? {
        _ if is_field(cond, 1) => Some(true),
        InstKind::Binary { op: BinaryOp::Xor, lhs, rhs } if rhs.is_all_ones() => {
            on_success(lhs, swap, old).map(|value| !value)
        }
        InstKind::ICmp { pred: pred @ (IntPredicate::Eq | IntPredicate::Ne), lhs, rhs }
            if compares(lhs, rhs) =>
        {
            Some(pred == IntPredicate::Eq)
        }
        _ => None,
    }
}

fn uncast(mut value: Value<'_>) -> Value<'_> {
    while let Some(InstKind::Cast {
        op: CastOp::BitCast | CastOp::AddrSpaceCast,
        value: from,
        ..
    }) = value.operation()
    {
        value = from;
    }
    value
}
