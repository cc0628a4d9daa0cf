//! Lets bounds follow a pointer through memory, and through structs and vectors.
//!
//! There a pointer's eight bytes hold a *handle* and not an address: its object's number in the top
//! 16 bits, and its signed offset in the rest. Taking it out builds an address again, from the
//! object's own. So no shadow memory is needed, copying a struct copies its pointers' bounds, and
//! null is still all zeros. Bytes that were forged, raced for or never written are just some other
//! handle, whose accesses are checked like any.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::objects::{NOWHERE, ObjectId, Objects};
use super::provenance::{MAX_CHOICES, Provenance, constant_place, is_pointer, sources};
use super::refuse::{contains, refusal};
use crate::{Builder, Function, Inst, InstKind, Result, Type, Value, ValueKind};

const OFFSET_BITS: u32 = 48;
/// The handle of a pointer whose offset does not fit. It names no object, and is not null.
const LOST: i64 = -1 << OFFSET_BITS;

/// What is left to do once pointers are traced.
pub(super) struct Handles<'m> {
    /// The instructions that put a pointer in memory or in an aggregate.
    keepers: Vec<Inst<'m>>,
    /// The loads and stores whose value holds a handle.
    transfers: Vec<Inst<'m>>,
}

/// Makes each pointer that comes from memory or from an aggregate a choice among the objects whose
/// addresses are ever kept there.
pub(super) fn decode_loaded_pointers<'m>(
    kernel: Function<'m>,
    objects: &Objects<'m>,
) -> Result<Handles<'m>> {
    let (module, insts) = (kernel.module(), kernel.insts());
    let keepers: Vec<_> =
        insts.iter().copied().filter(|&inst| kept_pointer(inst).is_some()).collect();
    let mut kept = roots(keepers.iter().copied().filter_map(kept_pointer).collect(), objects);
    for global in module.globals().into_iter().filter(|global| holds_pointers(global.value_type()))
    {
        if objects.at(*global).is_some_and(|id| objects[id].is_internal) {
            let initial =
                global.initializer().map(|value| encode_constant(value, objects, &mut kept));
            initial.inspect(|&value| global.set_initializer(value));
        }
    }
    kept.remove(&NOWHERE);
    if kept.len() > MAX_CHOICES || kept.last().is_some_and(|&id| id >= u16::MAX.into()) {
        return Err(refusal("keeping the addresses of this many objects", kernel.source_loc()));
    }

    let mut transfers = Vec::new();
    for inst in insts {
        let b = Builder::after(inst);
        match inst.kind() {
            InstKind::Store { value, .. } if holds_pointers(value.ty()) => transfers.push(inst),
            InstKind::Load { ty, ptr, access } if is_pointer(ty) => {
                let handle = b.load_with(module.i64(), ptr, access);
                inst.replace_with(decode(&b, handle, ty, &kept, objects));
                transfers.extend(handle.as_inst());
            }
            InstKind::Load { ty, .. } if holds_pointers(ty) => transfers.push(inst),
            InstKind::ExtractValue { .. } | InstKind::ExtractElement { .. }
                if is_pointer(inst.ty()) =>
            {
                let handle = b.convert_unsigned(*b.clone_inst(inst), module.i64());
                inst.replace_with(decode(&b, handle, inst.ty(), &kept, objects));
            }
            _ => {}
        }
    }
    Ok(Handles { keepers, transfers })
}

impl<'m> Handles<'m> {
    /// Makes a handle of each pointer that goes into memory or into an aggregate.
    pub(super) fn encode_stored_pointers(
        self,
        objects: &Objects<'m>,
        provenance: &Provenance<'_, 'm>,
    ) -> Result<()> {
        for transfer in self.transfers {
            // A handle means nothing to the caller or to another kernel, nor their addresses to us.
            if let InstKind::Load { ptr, .. } | InstKind::Store { ptr, .. } = transfer.kind()
                && provenance.place(ptr).choices.iter().any(|&id| !objects[id].is_internal)
            {
                let construct = "a pointer that is kept in a buffer or a program-scope variable";
                return Err(refusal(construct, transfer.source_loc()));
            }
        }
        for keeper in self.keepers {
            let (b, Some(pointer)) = (Builder::before(keeper), kept_pointer(keeper)) else {
                continue;
            };
            let place = provenance.place(pointer);
            let handle = encode(&b, place.object, place.offset.emit(&b));
            if let InstKind::Store { ptr, access, .. } = keeper.kind() {
                b.store_with(ptr, handle, access);
                keeper.erase();
            } else {
                keeper.replace_operand(pointer, b.convert_unsigned(handle, pointer.ty()));
            }
        }
        Ok(())
    }
}

fn encode<'m>(b: &Builder<'m>, object: Value<'m>, offset: Value<'m>) -> Value<'m> {
    let top = b.shl(b.zext(object, offset.ty()), OFFSET_BITS);
    b.select(b.eq(offset_in(b, offset), offset), b.or(top, b.and(offset, !LOST)), LOST)
}

fn offset_in<'m>(b: &Builder<'m>, handle: Value<'m>) -> Value<'m> {
    b.ashr(b.shl(handle, 64 - OFFSET_BITS), 64 - OFFSET_BITS)
}

fn decode<'m>(
    b: &Builder<'m>,
    handle: Value<'m>,
    ty: Type<'m>,
    kept: &BTreeSet<ObjectId>,
    objects: &Objects<'m>,
) -> Value<'m> {
    let number = b.lshr(handle, OFFSET_BITS);
    let reachable = kept.iter().copied().filter(|&id| objects[id].is_reachable_by(ty));
    let base = reachable.fold(ty.zero(), |others, id| {
        b.select(b.eq(number, id), b.convert_unsigned(objects[id].address, ty), others)
    });
    b.offset_ptr(base, offset_in(b, handle))
}

/// `constant` with handles for its pointers, whose objects are added to `kept`.
fn encode_constant<'m>(
    constant: Value<'m>,
    objects: &Objects<'m>,
    kept: &mut BTreeSet<ObjectId>,
) -> Value<'m> {
    let ty = constant.ty();
    if is_pointer(ty) {
        let (object, offset) = constant_place(constant, objects);
        kept.insert(object);
        // All operands are constants, so the builder only folds.
        let Ok(kernel) = ty.module().kernel() else { return ty.zero() };
        let (b, module) = (super::objects::prologue(kernel), ty.module());
        let handle = encode(&b, module.i32().const_int(object), module.i64().const_int(offset));
        return b.convert_unsigned(handle, ty);
    }
    if constant.value_kind() != ValueKind::Aggregate || !holds_pointers(ty) {
        return constant;
    }
    let members =
        constant.operands().into_iter().map(|member| encode_constant(member, objects, kept));
    ty.const_aggregate(&members.collect::<Vec<_>>())
}

fn kept_pointer(inst: Inst<'_>) -> Option<Value<'_>> {
    match inst.kind() {
        InstKind::Store { value, .. }
        | InstKind::InsertValue { element: value, .. }
        | InstKind::InsertElement { element: value, .. } => is_pointer(value.ty()).then_some(value),
        _ => None,
    }
}

fn holds_pointers(ty: Type<'_>) -> bool {
    contains(ty, &Type::is_pointer)
}

/// The objects that `pointers` are computed from.
fn roots<'m>(mut pointers: Vec<Value<'m>>, objects: &Objects<'m>) -> BTreeSet<ObjectId> {
    let (mut seen, mut roots) = (FxHashSet::default(), BTreeSet::new());
    while let Some(pointer) = pointers.pop() {
        if seen.insert(pointer) {
            roots.extend(objects.at(pointer));
            pointers.extend(sources(pointer));
        }
    }
    roots
}
