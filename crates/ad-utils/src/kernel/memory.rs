//! Which objects an instruction touches.

use ir_core::abi::ImageAccess;
use ir_core::kernel::Effects;
use ir_core::{AddressSpace, CastOp, Function, Inst, InstKind, Op, Value};
use rustc_hash::FxHashSet;

/// The parameters, variables and untraceable pointers that `pointer` may be computed from.
pub(super) fn roots(pointer: Value<'_>) -> Vec<Value<'_>> {
    let (mut roots, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![pointer]);
    while let Some(pointer) = pending.pop() {
        if !seen.insert(pointer) || pointer.is_zero() || pointer.is_undefined() {
            continue;
        }
        match pointer.operation() {
            Some(InstKind::Gep { base: from, .. })
            | Some(InstKind::Cast { op: CastOp::AddrSpaceCast, value: from, .. })
            | Some(InstKind::Freeze { value: from }) => pending.push(from),
            Some(InstKind::Select { then, otherwise, .. }) => pending.extend([otherwise, then]),
            Some(InstKind::Phi { incoming, .. }) => {
                pending.extend(incoming.iter().map(|edge| edge.0))
            }
            _ => roots.push(pointer),
        }
    }
    roots
}

pub(super) fn is_in(pointer: Value<'_>, space: AddressSpace) -> bool {
    pointer.ty().address_space() == Some(space.into())
}

/// Whether the object at `root` lives only as long as its work-item or its work-group.
pub(super) fn is_temporary(root: Value<'_>) -> bool {
    is_in(root, AddressSpace::Local)
        || is_in(root, AddressSpace::Private) && root.as_global().is_none()
}

pub(super) fn is_bulk(inst: Inst<'_>) -> bool {
    inst.intrinsic().is_some_and(|name| name.starts_with("llvm.mem"))
}

/// The address that `inst` writes to.
pub(super) fn written_pointer(inst: Inst<'_>) -> Option<Value<'_>> {
    match inst.kind() {
        InstKind::Store { ptr, .. }
        | InstKind::AtomicRmw { ptr, .. }
        | InstKind::CmpXchg { ptr, .. } => Some(ptr),
        InstKind::Call { args, .. } if is_bulk(inst) || inst.op() == Some(Op::Accumulate) => {
            Some(args[0])
        }
        _ => None,
    }
}

/// The address whose contents `inst` looks at.
pub(super) fn read_pointer(inst: Inst<'_>) -> Option<Value<'_>> {
    match inst.kind() {
        InstKind::Load { ptr, .. } => Some(ptr),
        InstKind::AtomicRmw { ptr, .. } | InstKind::CmpXchg { ptr, .. } if inst.is_used() => {
            Some(ptr)
        }
        InstKind::Call { args, .. } if is_bulk(inst) => {
            Some(args[1]).filter(|arg| arg.ty().is_pointer())
        }
        _ => None,
    }
}

/// The objects that the kernel's own instructions, as opposed to the `linear` ones, may write.
pub(super) fn written_objects<'m>(
    kernel: Function<'m>,
    linear: &FxHashSet<Inst<'m>>,
) -> FxHashSet<Value<'m>> {
    let own = kernel.insts().into_iter().filter(|inst| !linear.contains(inst));
    own.filter_map(written_pointer).flat_map(roots).collect()
}

/// Those of them that are the caller's buffers.
pub(super) fn written_buffers<'m>(
    kernel: Function<'m>,
    linear: &FxHashSet<Inst<'m>>,
) -> Vec<Value<'m>> {
    let written = written_objects(kernel, linear);
    kernel
        .params()
        .into_iter()
        .filter(|param| written.contains(param) && !is_temporary(*param))
        .collect()
}

/// Whether `inst` reads an image that the kernel cannot write.
pub(super) fn reads_fixed_image(inst: Inst<'_>) -> bool {
    let is_fixed = || {
        inst.args()[0].ty().as_image().is_some_and(|image| image.access == ImageAccess::ReadOnly)
    };
    inst.op().is_some_and(|op| op.effects() == Effects::Reads) && is_fixed()
}
