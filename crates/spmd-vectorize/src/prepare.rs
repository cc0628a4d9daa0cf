//! Makes the kernel one optimised function of scalars, while that is still cheap.

use ir_core::kernel::{Effects, Group, SubGroupQuery, WorkItem};
use ir_core::{
    Access, AddressSpace, Atomic, Builder, Error, Function, Inst, InstKind, Metadata, Module, Op,
    Ordering, Result, Scope, transform,
};

use crate::{Options, ids};

/// Loops with constant bounds are unrolled so that small private arrays become registers. Nothing
/// here widens an induction variable, which would double the size of its vector.
const SIMPLIFY: &str = "function(sroa<modify-cfg>,early-cse,infer-address-spaces,scalarizer,\
    instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm<allowspeculation>),\
    loop-unroll<O3;no-partial;no-runtime;no-peeling;no-upperbound>,sroa<modify-cfg>,scalarizer,\
    early-cse<memssa>,correlated-propagation,instcombine<no-verify-fixpoint>,adce,simplifycfg)";

/// Intrinsics that only advise the optimiser or the cache.
const HINTS: [&str; 7] = [
    "llvm.assume",
    "llvm.lifetime.start",
    "llvm.lifetime.end",
    "llvm.experimental.noalias.scope.decl",
    "llvm.prefetch",
    "llvm.sideeffect",
    "llvm.donothing",
];

pub(crate) fn prepare(module: &mut Module, options: &Options) -> Result<()> {
    check_calls(module)?;
    let synchronizes = module.ops().iter().any(|(_, op)| matches!(op, Op::Barrier(_)));
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        transform::guard_division(function);
        if synchronizes {
            forget_restrict(function);
        }
    }
    copy_by_value_params(module.kernel()?);
    ir_core::internal::prefix_globals(module);
    module.ops().into_iter().for_each(|(call, op)| apply_assumptions(call, op, options));
    transform::inline_all(module)?;
    module.run_passes(SIMPLIFY)?;

    let kernel = module.kernel()?;
    transform::expand_constant_exprs(kernel);
    mark_fenced_updates(kernel);
    for inst in kernel.insts() {
        // A sub-group is one vector, whose lanes are always in step.
        if inst.intrinsic().is_some_and(|name| HINTS.contains(&name))
            || inst.op() == Some(Op::Barrier(Group::Sub))
        {
            inst.erase();
        } else if let InstKind::Fence(atomic) = inst.kind() {
            // A work-group is one thread, and x86 emits a fence only for the widest scope.
            let scope = if atomic.scope >= Scope::Device { Scope::System } else { Scope::WorkItem };
            Builder::before(inst).emit(&InstKind::Fence(Atomic { scope, ..atomic }));
            inst.erase();
        }
    }
    Ok(())
}

/// A relaxed update after a release fence is a release, so its write may not be left out. Saying so
/// costs nothing on x86.
fn mark_fenced_updates(kernel: Function<'_>) {
    let releases = |inst: &Inst<'_>| {
        matches!(inst.kind(), InstKind::Fence(Atomic { ordering, scope })
            if ordering != Ordering::Acquire && scope >= Scope::Device)
    };
    let insts = kernel.insts();
    if !insts.iter().any(releases) {
        return;
    }
    for inst in insts {
        let mut kind = inst.kind();
        if let InstKind::AtomicRmw { access: Access { atomic: Some(atomic), .. }, .. } = &mut kind
            && inst.ty().is_int()
            && atomic.ordering == Ordering::Relaxed
        {
            atomic.ordering = Ordering::Release;
            inst.replace_with(Builder::before(inst).emit(&kind));
        }
    }
}

/// Refuses what only another pass or another target can handle.
fn check_calls(module: &Module) -> Result<()> {
    const OTHER_TARGETS: [&str; 8] =
        ["nvvm", "amdgcn", "r600", "spv", "dx", "aarch64", "arm", "x86"];
    const STOPPING: [&str; 5] = ["trap", "debugtrap", "ubsantrap", "stacksave", "stackrestore"];
    for function in module.functions().into_iter().filter(|function| !function.is_defined()) {
        let handled = match (function.op(), function.intrinsic_name()) {
            (
                Some(
                    Op::WorkItem(..) | Op::WorkDim | Op::Barrier(_) | Op::InSpace(_) | Op::Math(_),
                ),
                _,
            ) => true,
            (Some(op), _) => ids::involves_sub_groups(op) && op.effects() != Effects::Synchronizes,
            (None, Some(name)) => {
                let family = name.split('.').nth(1).unwrap_or_default();
                !OTHER_TARGETS.contains(&family) && !STOPPING.contains(&family)
            }
            (None, None) => false,
        };
        if let Some(call) = function.callers().last().filter(|_| !handled) {
            return Err(Error::unsupported(
                format!("`{}` on a CPU", function.name()),
                call.source_loc(),
            ));
        }
    }
    Ok(())
}

/// LLVM takes `restrict` to mean that no barrier can change the memory, but other work-items do.
fn forget_restrict(function: Function<'_>) {
    (0..function.params().len())
        .for_each(|index| function.attributes().of_param(index).remove("noalias"));
}

/// All work-items get one address for a struct, so each needs a copy. LLVM drops those never written.
fn copy_by_value_params(kernel: Function<'_>) {
    let Some(entry) = kernel.entry() else { return };
    for (index, param) in kernel.params().into_iter().enumerate() {
        let attributes = kernel.attributes().of_param(index);
        let Some(ty) = attributes.ty("byval") else { continue };
        let align = attributes.int("align").map_or(ty.align(), |align| align as u32);
        let b = Builder::at_start(entry);
        let copy = b.alloca_aligned(ty, align);
        param.replace_uses(copy);
        b.memcpy(copy, param, ty.size(), align.min(128));
        attributes.clear();
        ["noalias", "readonly"].iter().for_each(|name| attributes.add(name));
        attributes.add_int("align", 128);
        if ty.size() > 0 {
            attributes.add_int("dereferenceable", ty.size());
        }
    }
}

/// Folds a query whose answer is known, or tells LLVM its range.
fn apply_assumptions(call: Inst<'_>, op: Op, options: &Options) {
    const SMALL: u64 = 1 << 31;
    let assume = &options.assume;
    let (least, end) = match op {
        Op::WorkItem(query, axis) => {
            let size = assume.local_size.map(|size| u64::from(size[axis as usize]));
            match query {
                WorkItem::LocalId => (0, size.unwrap_or(SMALL)),
                WorkItem::LocalSize | WorkItem::EnqueuedLocalSize => {
                    size.map_or((1, SMALL), |size| (size, size + 1))
                }
                _ if !assume.small_ids => return,
                WorkItem::GlobalSize | WorkItem::GroupCount => (1, SMALL),
                WorkItem::GroupId => (0, SMALL.div_ceil(size.unwrap_or(1))),
                WorkItem::GlobalId | WorkItem::GlobalOffset => (0, SMALL - 1),
            }
        }
        Op::SubGroup(SubGroupQuery::Lane) => (0, options.sub_group_size.into()),
        Op::SubGroup(SubGroupQuery::MaxSize) => {
            (options.sub_group_size.into(), u64::from(options.sub_group_size) + 1)
        }
        Op::InSpace(AddressSpace::Constant) => (0, 1),
        _ => return,
    };
    let ty = call.ty();
    if end == least + 1 {
        return call.replace_with(ty.const_int(least));
    }
    call.set_metadata("range", &[least, end].map(|bound| Metadata::Constant(ty.const_int(bound))));
    call.attributes().of_result().add("noundef");
}
