//! Lists the kernel's accesses to memory, and makes each claim no more than is known.
//!
//! A plain access gets the alignment that its address is sure to have, so a misaligned one simply
//! works. A copy whose ends might overlap becomes a `memmove`.

use super::objects::{Objects, Size};
use super::provenance::{Place, Provenance};
use crate::analysis::Cfg;
use crate::{Atomic, Builder, Function, Inst, InstKind, Op, Ordering, Scope, Value};

/// A range of memory that an instruction touches. A copy has two.
pub(super) struct Access<'m> {
    pub(super) inst: Inst<'m>,
    pub(super) pointer: Value<'m>,
    pub(super) place: Place<'m>,
    /// The range's length, as an `i64`.
    pub(super) bytes: Value<'m>,
    pub(super) writes: bool,
    /// Whether it is atomic, and not known to be at a multiple of its length.
    pub(super) may_be_misaligned: bool,
}

/// The accesses in the order of the program, with those of one instruction side by side.
pub(super) fn collect<'m>(
    kernel: Function<'m>,
    objects: &Objects<'m>,
    provenance: &Provenance<'_, 'm>,
) -> Vec<Access<'m>> {
    let mut accesses = Vec::new();
    for inst in Cfg::new(kernel).blocks().iter().flat_map(|block| block.insts()) {
        let (pointer, ty, how, writes) = match inst.kind() {
            InstKind::Load { ptr, ty, access } => (ptr, ty, access, false),
            InstKind::Store { ptr, value, access }
            | InstKind::AtomicRmw { ptr, value, access, .. }
            | InstKind::CmpXchg { ptr, new: value, access, .. } => (ptr, value.ty(), access, true),
            InstKind::Call { .. }
                if inst.intrinsic().is_some_and(|name| name.starts_with("llvm.mem")) =>
            {
                accesses.extend(remake_bulk(inst, objects, provenance));
                continue;
            }
            InstKind::Call { args, .. } if inst.op() == Some(Op::Accumulate) => {
                let atomic = Some(Atomic { ordering: Ordering::Relaxed, scope: Scope::Device });
                (args[0], args[1].ty(), crate::Access { atomic, ..crate::Access::aligned(1) }, true)
            }
            _ => continue,
        };
        let (place, bytes) = (provenance.place(pointer), ty.store_size());
        let (known, is_atomic) = (known_alignment(&place, objects), how.atomic.is_some());
        if !inst.is_call() {
            inst.set_align(if is_atomic { bytes as u32 } else { known.min(how.align) });
        }
        let may_be_misaligned = is_atomic && u64::from(known) < bytes;
        let bytes = kernel.module().i64().const_int(bytes);
        accesses.push(Access { inst, pointer, place, bytes, writes, may_be_misaligned });
    }
    accesses
}

fn known_alignment(place: &Place<'_>, objects: &Objects<'_>) -> u32 {
    place.offset.alignment(place.choices.iter().map(|&id| objects[id].align).min().unwrap_or(1))
}

/// Replaces a `memset`, a `memcpy` or a `memmove`, and gives the new call's accesses.
fn remake_bulk<'m>(
    call: Inst<'m>,
    objects: &Objects<'m>,
    provenance: &Provenance<'_, 'm>,
) -> Vec<Access<'m>> {
    let (b, module, mut args) = (Builder::before(call), call.module(), call.args());
    args[2] = b.zext(args[2], module.i64());
    let ends: Vec<_> = [1, 0].into_iter().filter(|&end| args[end].ty().is_pointer()).collect();
    let places: Vec<_> = ends.iter().map(|&end| provenance.place(args[end])).collect();
    let (name, overloads) = match &places[..] {
        [source, dest] => {
            // One buffer may be passed for two parameters.
            let is_param = |place: &Place<'_>| {
                place.choices.iter().any(|&id| matches!(objects[id].size, Size::OfParam(_)))
            };
            let apart =
                source.choices.is_disjoint(&dest.choices) && !(is_param(source) && is_param(dest));
            let name = if apart { "llvm.memcpy" } else { "llvm.memmove" };
            (name, vec![args[0].ty(), args[1].ty(), module.i64()])
        }
        _ => ("llvm.memset", vec![args[0].ty(), module.i64()]),
    };
    let new = b.intrinsic(name, &overloads, module.void(), &args).as_inst();
    call.erase();
    let Some(inst) = new else { return Vec::new() };
    let access = |(end, place): (usize, Place<'m>)| {
        inst.attributes().of_param(end).add_int("align", known_alignment(&place, objects).into());
        Access {
            inst,
            pointer: args[end],
            place,
            bytes: args[2],
            writes: end == 0,
            may_be_misaligned: false,
        }
    };
    ends.into_iter().zip(places).map(access).collect()
}
