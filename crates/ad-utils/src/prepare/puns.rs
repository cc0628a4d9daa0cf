//! Keeps LLVM from trusting the type tags of memory that is plainly used as two types.
//!
//! A routine that copies floats as integers breaks C's rules, but works as long as it is not
//! inlined. We inline it, and LLVM would then conclude that the floats were never written.

use ir_core::analysis::{Address, base_objects};
use ir_core::{Function, Inst, InstKind, TypeKind, Value};
use rustc_hash::FxHashSet;

use crate::analysis::Kind;
use crate::analysis::tags::Tag;

/// Removes the integer tags of the accesses to such memory, and of the loads that fill it.
pub(super) fn untag(function: Function<'_>) {
    let access = |inst| match Inst::kind(inst) {
        InstKind::Load { ptr, .. } | InstKind::Store { ptr, .. } => {
            Some((inst, Tag::of(inst).kind(), base_objects(ptr), Address::of(ptr).constant))
        }
        _ => None,
    };
    let accesses: Vec<_> = function.insts().into_iter().filter_map(access).collect();
    let of_kind = |test: fn(Kind) -> bool| {
        let picked = accesses.iter().filter(move |access| test(access.1));
        picked.flat_map(|(_, _, bases, at)| bases.iter().map(move |&base| (base, *at)))
    };
    let floats: FxHashSet<_> = of_kind(Kind::is_float).collect();
    let punned: FxHashSet<_> = of_kind(|kind| kind == Kind::Integer)
        .filter(|place| floats.contains(place) || is_float_array(place.0))
        .map(|(base, _)| base)
        .collect();
    for (inst, kind, bases, _) in accesses {
        if kind == Kind::Integer && bases.iter().any(|base| punned.contains(base)) {
            inst.remove_metadata("tbaa");
            if let InstKind::Store { value, .. } = inst.kind()
                && let Some(load) = value.as_inst().filter(|value| !value.is_call())
            {
                load.remove_metadata("tbaa");
            }
        }
    }
}

fn is_float_array(base: Value<'_>) -> bool {
    let Some(InstKind::Alloca { mut ty, .. }) = base.operation() else { return false };
    while let TypeKind::Array { element, .. } = ty.kind() {
        ty = element;
    }
    ty.is_float()
}
