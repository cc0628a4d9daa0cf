//! Reverse mode: replaces a linearized kernel by its own code, then the tests that its adjoint can
//! be right, and then that [adjoint](super::adjoints).

use ir_core::abi::{FaultKind, FaultSite};
use ir_core::kernel::{Effects, Group};
use ir_core::{
    AddressSpace, Atomic, Builder, Inst, InstKind, Op, Ordering, RmwOp, Scope, SourceLoc, Value,
};
use rustc_hash::FxHashSet;

use super::collectives;
use super::linearize::DERIVATIVE_FLAGS;
use super::memory::{add_local, is_in, local_barrier, read_pointer, roots, written_pointer};
use super::plan::Plan;
use super::sweep::{Pass, Sweep, Variable};

/// `written` has the buffers that the kernel changes, or in split mode has changed.
pub(super) fn transpose<'m>(plan: &Plan<'m>, written: &[Value<'m>]) {
    let (kernel, old) = (plan.kernel, plan.kernel.blocks());
    let entry = kernel.append_block("entry");
    entry.move_after(old[0]);
    old[0].move_after(entry);
    let b = &Builder::at_end(entry);
    let is_alloca = |inst: &Inst<'m>| matches!(inst.kind(), InstKind::Alloca { .. });
    let linear: Vec<_> =
        kernel.insts().into_iter().filter(|inst| plan.linear.contains(inst)).collect();
    kernel.insts().into_iter().filter(is_alloca).for_each(|alloca| b.move_inst(alloca));
    b.set_debug_loc(
        kernel.debug_scope().zip(kernel.source_loc()).map(|(scope, loc)| scope.at(loc.line, 0)),
    );
    b.set_float_flags(DERIVATIVE_FLAGS);

    let mut sweep = Sweep::new(b, plan);
    linear.iter().filter(|inst| inst.ty().is_float()).for_each(|&inst| sweep.forget(inst));
    (0..plan.tapes.len()).for_each(|tape| sweep.clear(Variable::Position(tape)));
    clear_own_shadows(b, &linear);
    let is_aliased = is_aliased(b, plan, written);
    sweep.run(Pass::Real);
    let message = "a buffer that the kernel writes was also passed as one that its adjoint reads";
    give_up_if(b, is_aliased, message, kernel.source_loc());
    give_up_on_overflow(&mut sweep);
    sweep.reverse(None);
    b.ret_void();
    old.into_iter().for_each(|block| block.erase());
}

/// Zeroes the shadows in private and local memory.
fn clear_own_shadows<'m>(b: &Builder<'m>, linear: &[Inst<'m>]) {
    let pointers = linear.iter().filter_map(|&inst| written_pointer(inst).or(read_pointer(inst)));
    let (module, mut seen, mut needs_barrier) = (b.module(), FxHashSet::default(), false);
    for root in pointers.flat_map(roots).filter(|&root| seen.insert(root)) {
        if let Some(InstKind::Alloca { ty, count, align }) = root.operation() {
            b.memset(root, 0, ty.size().saturating_mul(count.const_u64().unwrap_or(1)), align);
        } else if is_in(root, AddressSpace::Local) {
            let position = b.function().params().iter().position(|&param| param == root);
            let bytes = match root.as_global() {
                Some(global) => module.i64().const_int(global.value_type().size()),
                None => b.op(Op::BufferBytes, &[b.coerce(position.unwrap_or(0), module.i32())]),
            };
            let has_halves = linear.iter().any(|inst| inst.ty() == module.f16());
            let word = if has_halves { module.i16() } else { module.i32() };
            let words = b.trunc(b.udiv(bytes, word.size()), module.i32());
            let items = collectives::group_items(b);
            let own = collectives::linear_id(b, Group::Work);
            b.do_while(&[module.i32().zero()], |first| {
                let (index, next) = (b.add(first[0], own), b.add(first[0], items));
                b.when(b.ult(index, words), || {
                    b.store(b.element_ptr(word, root, index), word.zero())
                });
                (b.ult(next, words), vec![next])
            });
            needs_barrier = true;
        }
    }
    if needs_barrier {
        local_barrier(b);
    }
}

/// Whether a buffer that was changed is also one that is read again and taken to be unchanged.
fn is_aliased<'m>(b: &Builder<'m>, plan: &Plan<'m>, written: &[Value<'m>]) -> Value<'m> {
    let is_split =
        !written.is_empty() && super::memory::written_buffers(plan.kernel, &plan.linear).is_empty();
    let is_reread = |inst: &Inst<'m>| {
        !plan.linear.contains(inst)
            && (is_split || plan.rounds.values().any(|rounds| rounds.needed.contains(inst)))
    };
    let reread: FxHashSet<_> = plan
        .flow
        .cfg
        .blocks()
        .iter()
        .flat_map(|block| block.insts())
        .filter(is_reread)
        .filter_map(read_pointer)
        .flat_map(roots)
        .collect();
    let inputs = plan
        .kernel
        .params()
        .into_iter()
        .filter(|param| reread.contains(param) && !written.contains(param));
    let pairs = inputs.flat_map(|input| written.iter().map(move |&output| (input, output)));
    let same = pairs.filter(|(input, output)| input.ty() == output.ty());
    let same =
        same.map(|(input, output)| b.and(b.eq(input, output), b.ne(input, input.ty().zero())));
    same.reduce(|any, same| b.or(any, same)).unwrap_or(b.module().const_bool(false))
}

/// A tape that overflowed holds wrong values, and they may be indices, so no adjoint must run.
fn give_up_on_overflow(sweep: &mut Sweep<'_, '_>) {
    let (b, plan) = (sweep.b, sweep.plan);
    let meets = b
        .module()
        .ops()
        .iter()
        .any(|(_, op)| matches!(op.effects(), Effects::Synchronizes | Effects::Exchanges));
    for (index, tape) in plan.tapes.iter().enumerate() {
        let Some(spill) = sweep.spills[index] else { continue };
        let overflows = b.ugt(sweep.get(Variable::Position(index)), spill.len);
        let overflows = if meets { in_any_of_group(b, overflows) } else { overflows };
        let message = "the adjoint has to remember more of the values that are read here than its \
            tape holds; differentiate with more tape entries";
        give_up_if(b, overflows, message, tape.insts[0].source_loc());
    }
}

/// Whether `cond` holds anywhere in the work-group, all of which gets here once. A reduction would
/// say the same, but would hold the CPU's vectors to the width of a sub-group.
fn in_any_of_group<'m>(b: &Builder<'m>, cond: Value<'m>) -> Value<'m> {
    let (module, int) = (b.module(), b.module().i32());
    let flag = add_local(module, "overflow", int);
    b.when(b.eq(collectives::linear_id(b, Group::Work), 0), || b.store(*flag, int.zero()));
    local_barrier(b);
    let atomic = Atomic { ordering: Ordering::Relaxed, scope: Scope::WorkGroup };
    b.when(cond, || _ = b.atomic_rmw(RmwOp::Or, *flag, int.const_int(1), atomic));
    local_barrier(b);
    b.ne(b.load(int, *flag), 0)
}

/// Emits a fault, and ends the work-item, if `cond` holds.
fn give_up_if<'m>(b: &Builder<'m>, cond: Value<'m>, message: &str, loc: Option<SourceLoc>) {
    if !cond.is_zero() {
        b.when(cond, || {
            fault(b, message, loc);
            b.ret_void();
        });
    }
}

pub(super) fn fault(b: &Builder<'_>, message: &str, loc: Option<SourceLoc>) {
    let module = b.module();
    let site =
        module.add_fault_sites(&[FaultSite::new(FaultKind::Failed(message.to_owned()), loc)]);
    b.op(Op::Fault, &[module.i32().const_int(site), module.i64().zero()]);
}
