//! Brings a kernel into the shape that differentiation expects: one function of scalars, whose
//! loops are natural, with one way in and one way round, and that has no critical edge.
//!
//! `instcombine` is left out on purpose. It turns copies of floats into copies of integers, and
//! selects of values into selects of addresses.

use ir_core::internal::MAKE_REDUCIBLE;
use ir_core::kernel::Effects;
use ir_core::transform::{expand_constant_exprs, inline_all};
use ir_core::{Access, Builder, Flags, Function, Inst, InstKind, Kernel, Module, Op, Type, Value};

use super::Direction;
use super::atomics::{relax_lone_atomics, replace_swap_loops};
use super::bits::unmask;
use super::flow::Flow;
use super::unroll::unroll;
use crate::Result;

/// Never computes both arms of a branch, since the one not taken may have an infinite derivative.
pub(super) const TIDY_BRANCHES: &str = "simplifycfg<no-speculate-blocks>";
/// The most numbers that one copy is taken apart into.
const MAX_LEAVES: usize = 256;
/// The most instructions that unrolling may add.
const UNROLL_BUDGET: u64 = 4000;

pub(super) fn prepare(kernel: &Kernel, direction: Direction) -> Result<Module> {
    let mut module = kernel.to_module()?;
    inline_all(&mut module)?;
    module.run_passes("function(mem2reg)")?;
    module.kernel()?.insts().into_iter().for_each(expand_copy);
    module.run_passes("function(sroa<preserve-cfg>)")?;
    module.kernel()?.insts().into_iter().for_each(simplify);
    normalize(&mut module)?;
    if replace_swap_loops(module.kernel()?) {
        normalize(&mut module)?;
    }
    let mut budget = if direction == Direction::Forward { 0 } else { UNROLL_BUDGET };
    while unroll(module.kernel()?, &mut budget) {
        module.run_passes("function(unreachableblockelim,instsimplify,early-cse)")?;
        normalize(&mut module)?;
    }
    expand_constant_exprs(module.kernel()?);
    hoist_integers(module.kernel()?);
    module.kernel()?.insts().into_iter().for_each(unmask);
    module.run_passes("function(early-cse,dce)")?;
    let function = module.kernel()?;
    expand_constant_exprs(function);
    relax_lone_atomics(function);
    gather_allocas(function);
    Ok(module)
}

/// The scalarizer crashes on a constant lane that is out of range, which `instsimplify` folds first.
fn normalize(module: &mut Module) -> Result<()> {
    Ok(module.run_passes(&format!(
        "function(instsimplify,scalarizer<load-store>,sroa<preserve-cfg>,instsimplify,\
         scalarizer<load-store>,instsimplify,early-cse,adce,{TIDY_BRANCHES},lower-switch,\
         unreachableblockelim,{MAKE_REDUCIBLE},loop-simplify,break-crit-edges)"
    ))?)
}

/// Moves the integers and addresses that a loop does not change out of it, which shows its bounds
/// and its fixed addresses for what they are. `licm` would move loads across barriers too.
fn hoist_integers(kernel: Function<'_>) {
    let flow = Flow::new(kernel);
    for id in flow.loops.ids().rev() {
        let Some(end) = flow.block(flow.way_in(id)).terminator() else { continue };
        for inst in flow.insts_in(Some(id)) {
            let is_fixed = |operand| !Value::ty(operand).is_float() && !flow.is_inside(operand, id);
            if inst.is_speculatable()
                && !inst.ty().is_float()
                && inst.operands().into_iter().all(is_fixed)
            {
                Builder::before(end).move_inst(inst);
            }
        }
    }
}

/// Gives the kernel an entry block that has its variables, and the one address of its scratch memory.
fn gather_allocas(function: Function<'_>) {
    let Some(old) = function.entry() else { return };
    let b = Builder::at_end(function.append_block("variables"));
    b.block().move_after(old);
    old.move_after(b.block());
    let is_alloca = |inst: &Inst<'_>| matches!(inst.kind(), InstKind::Alloca { .. });
    function.insts().into_iter().filter(is_alloca).for_each(|alloca| b.move_inst(alloca));
    let mut scratch = None;
    for call in function.insts().into_iter().filter(|inst| inst.op() == Some(Op::Scratch)) {
        call.replace_with(*scratch.get_or_insert_with(|| b.op(Op::Scratch, &[])));
    }
    b.jump(old);
}

fn simplify(inst: Inst<'_>) {
    const HINTS: [&str; 4] =
        ["llvm.lifetime.", "llvm.assume", "llvm.prefetch", "llvm.experimental.noalias"];
    // Computed again for the adjoint, a value must come out the same, so that branches do.
    const UNSTABLE: Flags = Flags::REASSOC.union(Flags::CONTRACT);
    if inst.intrinsic().is_some_and(|name| HINTS.iter().any(|hint| name.starts_with(hint))) {
        return inst.erase();
    }
    let (b, flags) = (Builder::before(inst), inst.flags() - UNSTABLE);
    b.set_float_flags(flags);
    let works_by_lane = |op: &Op| {
        matches!(op, Op::Math(_))
            || *op != Op::Ballot
                && matches!(op.effects(), Effects::Exchanges | Effects::Synchronizes)
    };
    if let Some(op) = inst.op().filter(works_by_lane).filter(|_| inst.ty().is_vector()) {
        let lane = |index: u32| {
            let pick = |arg: Value<'_>| arg.ty().is_vector();
            let args = inst
                .args()
                .into_iter()
                .map(|arg| if pick(arg) { b.extract(arg, index) } else { arg });
            b.op(op, &args.collect::<Vec<_>>())
        };
        let lanes: Vec<_> = (0..inst.ty().lanes()).map(lane).collect();
        inst.replace_with(b.compose(inst.ty(), &lanes));
    } else if inst.flags().intersects(UNSTABLE) && !inst.is_phi() {
        inst.replace_with(b.emit_flagged(&inst.kind(), flags));
    }
}

/// Turns a `memcpy` of a known type into loads and stores, which show where its floats are.
fn expand_copy(call: Inst<'_>) {
    if !matches!(call.intrinsic(), Some("llvm.memcpy" | "llvm.memmove")) {
        return;
    }
    let args = call.args();
    let Some(bytes) = args[2].const_u64() else { return };
    let mut candidates = args[..2].iter().filter_map(|&pointer| pointee_type(pointer));
    let Some(leaves) = candidates.find_map(|ty| leaves(ty, bytes)) else { return };
    let b = Builder::before(call);
    let access = |end: usize, offset: u64| {
        let align = call.attributes().of_param(end).int("align").unwrap_or(1);
        Access::aligned(1 << (align | offset).trailing_zeros())
    };
    let load = |&(offset, ty): &(u64, _)| {
        b.load_with(ty, b.offset_ptr(args[1], offset), access(1, offset))
    };
    let values: Vec<_> = leaves.iter().map(load).collect();
    for (&(offset, _), value) in leaves.iter().zip(values) {
        b.store_with(b.offset_ptr(args[0], offset), value, access(0, offset));
    }
    call.erase();
}

fn pointee_type(pointer: Value<'_>) -> Option<Type<'_>> {
    match pointer.operation() {
        Some(InstKind::Alloca { ty, .. }) => Some(ty),
        Some(InstKind::Cast { value, .. }) => pointee_type(value),
        Some(InstKind::Gep { source, indices, .. }) => {
            let mut path = indices.iter().skip(1).map(|index| index.const_u64().unwrap_or(0));
            path.try_fold(source, Type::member)
        }
        _ => pointer.as_global().map(|global| global.value_type()),
    }
    // A byte is what a `char *` says of anything.
    .filter(|ty| ty.size() > 1)
}

/// The offsets and types of the scalars in `bytes` bytes of `ty`s, if some are floats. A union has
/// the type of one member and holds the others in its padding, so it has none.
fn leaves(ty: Type<'_>, bytes: u64) -> Option<Vec<(u64, Type<'_>)>> {
    let count = Some(bytes / ty.size()).filter(|&count| count * ty.size() == bytes)?;
    let (mut leaves, mut pending) = (Vec::new(), vec![(0, ty.array(count))]);
    while let Some((offset, ty)) = pending.pop() {
        let is_union = ty.struct_name().is_some_and(|name| name.starts_with("union."));
        if is_union || leaves.len() as u64 + ty.member_count() > MAX_LEAVES as u64 {
            return None;
        } else if !ty.is_aggregate() && !ty.is_vector() {
            leaves.push((offset, ty));
            continue;
        }
        for index in (0..ty.member_count()).rev() {
            pending.push((offset + ty.member_offset(index)?, ty.member(index)?));
        }
    }
    leaves.iter().any(|leaf| leaf.1.is_float()).then_some(leaves)
}
