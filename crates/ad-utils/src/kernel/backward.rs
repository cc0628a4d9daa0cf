//! Reverse mode: replaces a linearized kernel by its own code, followed by the transposes of its
//! linear instructions in the opposite order.
//!
//! The backward sweep has no control flow of its own to reverse. It visits the blocks from the last
//! to the first, each under a flag that says whether it ran, and a loop's rounds likewise.

use ir_core::abi::{FaultKind, FaultSite};
use ir_core::analysis::LoopId;
use ir_core::kernel::{Combine, Effects, Group, WorkItem};
use ir_core::{
    AddressSpace, Atomic, Axis, BinaryOp, Builder, Inst, InstKind, Linkage, Op, Ordering, RmwOp,
    Scope, SourceLoc, Value,
};
use rustc_hash::FxHashSet;

use super::collectives;
use super::linearize::DERIVATIVE_FLAGS;
use super::memory::{is_in, read_pointer, roots, written_pointer};
use super::plan::Plan;
use super::sweep::{Pass, Sweep, Variable};
use super::trips::is_inside;

/// The fences of a barrier that orders local memory.
const LOCAL_FENCE: u32 = 1;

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
    linear
        .iter()
        .filter(|inst| inst.ty().is_float())
        .for_each(|&inst| sweep.clear(Variable::Adjoint(inst)));
    (0..plan.tapes.len()).for_each(|tape| sweep.clear(Variable::Position(tape)));
    clear_own_shadows(b, &linear);
    let is_aliased = is_aliased(b, plan, written);
    sweep.run(Pass::Real);
    let message = "a buffer that the kernel writes was also passed as one that its adjoint reads";
    give_up_if(b, is_aliased, message, kernel.source_loc());
    give_up_on_overflow(&mut sweep);
    Backward { sweep, doubtful: doubtful_products(&linear) }.scope(None);
    b.ret_void();
    old.into_iter().for_each(|block| block.erase());
}

/// Zeroes the shadows in private and local memory.
fn clear_own_shadows<'m>(b: &Builder<'m>, linear: &[Inst<'m>]) {
    let pointers = linear.iter().filter_map(|&inst| written_pointer(inst).or(read_pointer(inst)));
    let (module, mut seen, mut needs_barrier) = (b.module(), FxHashSet::default(), false);
    for root in pointers.flat_map(roots).filter(|&root| seen.insert(root)) {
        if let Some(InstKind::Alloca { ty, count, align }) = root.operation() {
            b.memset(root, 0, ty.size() * count.const_u64().unwrap_or(1), align);
        } else if is_in(root, AddressSpace::Local) {
            let position = b.function().params().iter().position(|&param| param == root);
            let bytes = match root.as_global() {
                Some(global) => module.i64().const_int(global.value_type().size()),
                None => b.op(Op::BufferBytes, &[b.coerce(position.unwrap_or(0), module.i32())]),
            };
            let has_halves = linear.iter().any(|inst| inst.ty() == module.f16());
            let word = if has_halves { module.i16() } else { module.i32() };
            let words = b.trunc(b.udiv(bytes, word.size()), module.i32());
            let sizes = Axis::ALL.map(|axis| b.op(Op::WorkItem(WorkItem::LocalSize, axis), &[]));
            let items = b.trunc(b.mul(b.mul(sizes[0], sizes[1]), sizes[2]), module.i32());
            let own = collectives::linear_id(b, Group::Work);
            b.repeat(&[module.i32().zero()], |first| {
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
        b.op(Op::Barrier(Group::Work), &[module.i32().const_int(LOCAL_FENCE)]);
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
        let Some(first) = tape.may_overflow else { continue };
        let own = sweep.get(Variable::Position(index));
        let overflows =
            if meets { in_any_of_group(b, b.ugt(own, tape.len)) } else { b.ugt(own, tape.len) };
        let message = format!(
            "the adjoint has to remember more than {} values that are read here; differentiate with more tape entries",
            tape.len
        );
        give_up_if(b, overflows, &message, first.source_loc());
    }
}

/// Whether `cond` holds anywhere in the work-group, all of which gets here once. A reduction would
/// say the same, but would hold the CPU's vectors to the width of a sub-group.
fn in_any_of_group<'m>(b: &Builder<'m>, cond: Value<'m>) -> Value<'m> {
    let (module, int) = (b.module(), b.module().i32());
    let flag = module.add_global("overflow", int, AddressSpace::Local);
    flag.set_initializer(int.undef());
    flag.set_linkage(Linkage::Internal);
    let barrier = || b.op(Op::Barrier(Group::Work), &[int.const_int(LOCAL_FENCE)]);
    b.when(b.eq(collectives::linear_id(b, Group::Work), 0), || b.store(*flag, int.zero()));
    barrier();
    let atomic = Atomic { ordering: Ordering::Relaxed, scope: Scope::WorkGroup };
    b.when(cond, || _ = b.atomic_rmw(RmwOp::Or, *flag, int.const_int(1), atomic));
    barrier();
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

/// The linear instructions whose result a select may drop. Their adjoint is then zero, but their
/// factor may be infinite or NaN, as in `max(0, log(x))`.
fn doubtful_products<'m>(linear: &[Inst<'m>]) -> FxHashSet<Inst<'m>> {
    let is_linear: FxHashSet<_> = linear.iter().copied().collect();
    let selects = linear.iter().filter(|inst| matches!(inst.kind(), InstKind::Select { .. }));
    let (mut doubtful, mut pending) = (FxHashSet::default(), Vec::from_iter(selects.copied()));
    while let Some(inst) = pending.pop() {
        if is_linear.contains(&inst) && doubtful.insert(inst) {
            pending.extend(inst.operands().into_iter().filter_map(Value::as_inst));
        }
    }
    doubtful
}

struct Backward<'a, 'm> {
    sweep: Sweep<'a, 'm>,
    doubtful: FxHashSet<Inst<'m>>,
}

impl<'m> Backward<'_, 'm> {
    /// Emits the adjoint of the kernel, or of one round of a loop.
    fn scope(&mut self, scope: Option<LoopId>) {
        let (b, plan) = (self.sweep.b, self.sweep.plan);
        let numbers = scope.map_or_else(
            || (0..plan.cfg.blocks().len()).collect(),
            |id| plan.loops[id].blocks.clone(),
        );
        for &number in numbers.iter().rev() {
            let inner = plan
                .loops
                .headed_by(number)
                .filter(|id| plan.loops[*id].parent == scope && plan.rounds.contains_key(id));
            if let Some(id) = inner {
                let way_in = plan
                    .cfg
                    .predecessors(number)
                    .iter()
                    .find(|&&from| !plan.loops[id].contains(from));
                let entered = self.sweep.get(Variable::Ran(way_in.copied().unwrap_or(0)));
                b.when(entered, || self.rounds(id));
            } else if plan.loops.innermost(number) == scope {
                self.block(number);
            }
        }
    }

    fn rounds(&mut self, id: LoopId) {
        let (b, plan) = (self.sweep.b, self.sweep.plan);
        let last = self.sweep.last_round(id);
        let is_in_step = plan.rounds[&id].is_in_step;
        let first =
            if is_in_step { b.op(Op::Reduce(Group::Sub, Combine::UMax), &[last]) } else { last };
        let cycle = &plan.loops[id];
        let mut linear: Vec<_> =
            cycle.blocks.iter().flat_map(|&block| plan.cfg.blocks()[block].insts()).collect();
        linear.retain(|inst| plan.linear.contains(inst) && inst.ty().is_float());
        // What is used after the loop comes into the last round with an adjoint already.
        let (exported, internal): (Vec<_>, Vec<_>) = linear.into_iter().partition(|inst| {
            inst.inst_users().into_iter().any(|user| !is_inside(*user, cycle, &plan.cfg))
        });
        let header = plan.cfg.blocks()[plan.loops[id].header];
        let carried: Vec<_> =
            header.phis().into_iter().filter(|phi| plan.linear.contains(phi)).collect();
        carried.iter().for_each(|&phi| self.sweep.clear(Variable::Carried(phi)));
        let stack = self.sweep.open_stack(id);
        b.repeat(&[first], |round| {
            let takes_part =
                if is_in_step { b.ule(round[0], last) } else { b.module().const_bool(true) };
            b.when(takes_part, || {
                internal.iter().for_each(|&inst| self.sweep.clear(Variable::Adjoint(inst)));
                self.sweep.return_to(id, round[0], stack);
                self.sweep.run(Pass::Replay(id));
                self.scope(Some(id));
                for &phi in &carried {
                    let adjoint = self.sweep.get(Variable::Adjoint(phi));
                    self.sweep.set(Variable::Carried(phi), adjoint);
                }
                exported.iter().for_each(|&inst| self.sweep.clear(Variable::Adjoint(inst)));
            });
            (b.ne(round[0], 0), vec![b.sub(round[0], 1)])
        });
    }

    fn block(&mut self, number: usize) {
        let (b, plan) = (self.sweep.b, self.sweep.plan);
        let block = plan.cfg.blocks()[number];
        let is_join = |phi: &Inst<'m>| phi.incoming().len() > 1;
        let next = plan.cfg.successors(number).first().copied();
        let mut phis = next.map(|next| plan.cfg.blocks()[next].phis()).unwrap_or_default();
        phis.retain(|phi| plan.linear.contains(phi) && is_join(phi));
        let mut insts = block.insts();
        insts.retain(|&inst| plan.has_adjoint(inst) && !is_join(&inst));
        if phis.is_empty() && insts.is_empty() {
            return;
        }
        let ran = self.sweep.get(Variable::Ran(number));
        b.when(ran, || {
            let is_header = next.and_then(|next| plan.loops.headed_by(next)).is_some();
            for phi in phis {
                let adjoint = self.sweep.get(if is_header {
                    Variable::Carried(phi)
                } else {
                    Variable::Adjoint(phi)
                });
                phi.incoming_from(block).into_iter().for_each(|value| self.add(value, adjoint));
            }
            insts.into_iter().rev().for_each(|inst| self.inst(inst));
        });
    }

    fn inst(&mut self, inst: Inst<'m>) {
        let (b, plan) = (self.sweep.b, self.sweep.plan);
        b.set_debug_loc(inst.debug_loc().or(b.debug_loc()));
        match inst.kind() {
            InstKind::Store { ptr, value, access } => {
                let ptr = self.sweep.value(ptr);
                if let Some(old) = plan.undone.get(&inst) {
                    return b.store_with(ptr, self.sweep.value(**old), access);
                }
                if !value.is_constant() {
                    self.add(value, b.load_with(value.ty(), ptr, access));
                }
                b.store_with(ptr, value.ty().zero(), access);
            }
            InstKind::AtomicRmw { op, ptr, value, .. } => {
                let adjoint = b.load(value.ty(), self.sweep.value(ptr));
                self.add(value, if op == RmwOp::FSub { b.neg(adjoint) } else { adjoint });
            }
            InstKind::Call { args, .. } if inst.op() == Some(Op::Accumulate) => {
                let adjoint = b.load(args[1].ty(), self.sweep.value(args[0]));
                self.add(args[1], adjoint);
            }
            // A barrier, and the zeroing of a shadow, are their own transposes.
            _ if inst.ty().is_void() => _ = self.sweep.copy(inst),
            kind => {
                let adjoint = self.sweep.get(Variable::Adjoint(inst));
                self.spread(inst, kind, adjoint);
            }
        }
    }

    /// Passes the adjoint of a linear value on to where the value came from.
    fn spread(&mut self, inst: Inst<'m>, kind: InstKind<'m>, adjoint: Value<'m>) {
        let (b, zero) = (self.sweep.b, adjoint.ty().zero());
        match kind {
            InstKind::Load { ty, ptr, access } => {
                let is_own = roots(ptr).into_iter().all(|root| is_in(root, AddressSpace::Private));
                let ptr = self.sweep.value(ptr);
                if is_own {
                    b.store_with(ptr, b.add(b.load_with(ty, ptr, access), adjoint), access);
                } else {
                    b.op(Op::Accumulate, &[ptr, adjoint]);
                }
            }
            InstKind::Binary { op: op @ (BinaryOp::FAdd | BinaryOp::FSub), lhs, rhs } => {
                self.add(lhs, adjoint);
                self.add(rhs, if op == BinaryOp::FSub { b.neg(adjoint) } else { adjoint });
            }
            InstKind::Binary { op, lhs, rhs } => {
                let mut scaled = b.binary(op, adjoint, self.sweep.value(rhs));
                if self.doubtful.contains(&inst) && !rhs.is_constant() {
                    // Dropping only a NaN keeps this right when it is differentiated again.
                    scaled =
                        b.select(b.and(b.eq(adjoint, 0.0), b.ne(scaled, scaled)), zero, scaled);
                }
                self.add(lhs, scaled);
            }
            InstKind::FNeg { value } => self.add(value, b.neg(adjoint)),
            InstKind::Cast { value, .. } => self.add(value, b.convert_signed(adjoint, value.ty())),
            InstKind::Select { cond, then, otherwise } => {
                let cond = self.sweep.value(cond);
                self.add(then, b.select(cond, adjoint, zero));
                self.add(otherwise, b.select(cond, zero, adjoint));
            }
            InstKind::Phi { incoming, .. } => self.add(incoming[0].0, adjoint),
            _ => match (inst.op(), &inst.args()[..]) {
                (Some(op), [operand, rest @ ..]) => {
                    let second = rest.first().map(|&second| self.sweep.value(second));
                    self.add(*operand, collectives::transpose(b, op, adjoint, second));
                }
                _ => b.module().report_mistake(format!("`{inst}` is not linear")),
            },
        }
    }

    fn add(&mut self, value: Value<'m>, adjoint: Value<'m>) {
        if let Some(inst) = value.as_inst().filter(|inst| self.sweep.plan.linear.contains(inst)) {
            let sum = self.sweep.b.add(self.sweep.get(Variable::Adjoint(inst)), adjoint);
            self.sweep.set(Variable::Adjoint(inst), sum);
        }
    }
}
