//! Which objects an instruction touches.

use ir_core::abi::ImageAccess;
use ir_core::kernel::{Effects, Group};
use ir_core::{
    AddressSpace, Builder, CastOp, Function, Global, Inst, InstKind, Linkage, Module, Op, Type,
    TypeKind, Value,
};
use rustc_hash::FxHashSet;

/// The fences of a barrier that orders local memory.
const LOCAL_FENCE: u32 = 1;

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

/// Whether the object at `root` lives no longer than its launch.
pub(super) fn is_temporary(root: Value<'_>) -> bool {
    is_in(root, AddressSpace::Local)
        || root.as_inst().and_then(Inst::op) == Some(Op::Scratch)
        || is_in(root, AddressSpace::Private) && root.as_global().is_none()
}

/// The type of a struct that is passed by value, if `root` is one.
pub(super) fn passed_type<'m>(kernel: Function<'m>, root: Value<'m>) -> Option<Type<'m>> {
    let index = kernel.params().iter().position(|&param| param == root)?;
    kernel.attributes().of_param(index).ty("byval")
}

/// Whether `load` reads a struct's integer field as what it is, and so no float's bits.
pub(super) fn reads_integer_field(load: Inst<'_>) -> bool {
    read_pointer(load)
        .and_then(|pointer| field_at(load.function()?, pointer))
        .is_some_and(|field| field.is_int() && field == load.ty())
}

/// The scalar at `pointer`, if the types on the way to it show a struct there.
fn field_at<'m>(kernel: Function<'m>, mut pointer: Value<'m>) -> Option<Type<'m>> {
    let holds_structs = |ty: &Type<'m>| {
        let mut elements = std::iter::successors(Some(*ty), |ty| ty.member(0));
        elements.any(|ty| ty.struct_name().is_some())
    };
    let (mut offset, mut strides) = (0_i64, Vec::new());
    let mut ty = loop {
        let source = |address: Value<'m>| match address.operation() {
            Some(InstKind::Gep { source: ty, .. } | InstKind::Alloca { ty, .. }) => Some(ty),
            _ => address.as_global().map(|it| it.value_type()).or(passed_type(kernel, address)),
        };
        let declared = source(pointer).filter(holds_structs);
        let terms = pointer.as_inst().and_then(Inst::address_terms);
        for (index, stride) in terms.iter().flat_map(|(_, terms)| terms) {
            match index.const_i64() {
                Some(index) => offset = offset.wrapping_add(index.wrapping_mul(*stride)),
                None => strides.push(stride.unsigned_abs()),
            }
        }
        pointer = match (declared, terms, pointer.operation()) {
            (Some(ty), ..) => break ty,
            (_, Some((base, _)), _) | (.., Some(InstKind::Cast { value: base, .. })) => base,
            // The address of a buffer's first element has no type, but the others' have.
            _ => break pointer.users().into_iter().filter_map(source).find(holds_structs)?,
        };
    };
    let mut offset = offset.checked_rem_euclid(ty.size() as i64)? as u64;
    strides.retain(|stride| !stride.is_multiple_of(ty.size()));
    while ty.member_count() > 0 {
        if ty.struct_name().is_some_and(|name| name.starts_with("union.")) {
            return None;
        }
        let index = match ty.kind() {
            TypeKind::Struct { .. } => (0..ty.member_count())
                .rfind(|&it| ty.member_offset(it).is_some_and(|at| at <= offset))?,
            _ => {
                let size = ty.member(0)?.size();
                strides.retain(|stride| !stride.is_multiple_of(size));
                offset.checked_div(size)?
            }
        };
        (ty, offset) = (ty.member(index)?, offset - ty.member_offset(index)?);
    }
    (offset == 0 && strides.is_empty()).then_some(ty)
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

pub(super) fn is_local_barrier(inst: Inst<'_>) -> bool {
    inst.op() == Some(Op::Barrier(Group::Work))
        && inst.args()[0].const_u64().is_some_and(|fences| fences & u64::from(LOCAL_FENCE) != 0)
}

pub(super) fn local_barrier(b: &Builder<'_>) {
    b.op(Op::Barrier(Group::Work), &[b.module().i32().const_int(LOCAL_FENCE)]);
}

/// Declares a variable in local memory.
pub(super) fn add_local<'m>(module: &'m Module, name: &str, ty: Type<'m>) -> Global<'m> {
    let variable = module.add_global(name, ty, AddressSpace::Local);
    variable.set_initializer(ty.undef());
    variable.set_linkage(Linkage::Internal);
    variable.set_align(ty.align());
    variable
}
