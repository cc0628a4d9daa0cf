//! Which parameters and variables each pointer can point into.
//!
//! Pointers are followed through arithmetic, selects and phis. One that comes from memory or from
//! an integer can point into anything of its kind whose address went there.

use ir_core::{CastOp, Inst, InstKind, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::kind_of;
use crate::target::tag;

pub(super) struct PointsTo<'m>(FxHashMap<Value<'m>, Vec<usize>>);

impl<'m> PointsTo<'m> {
    /// Objects are known by their position in `objects` and `tags`.
    pub(super) fn new(insts: &[Inst<'m>], objects: &[Value<'m>], tags: &[u32]) -> Self {
        let opaque: Vec<_> = insts.iter().filter(|&&inst| is_opaque(inst)).collect();
        let mut sets = FxHashMap::<_, Vec<_>>::default();
        for (number, (&object, &tag)) in objects.iter().zip(tags).enumerate() {
            // Pointers to these two may be in memory before the kernel starts.
            let (mut pending, mut escapes) =
                (vec![object], matches!(tag, tag::VARIABLES | tag::CONSTANTS));
            let mut may_escape = true;
            while let Some(pointer) = pending.pop() {
                let set = sets.entry(pointer).or_default();
                if set.last() == Some(&number) {
                    continue;
                }
                set.push(number);
                for user in pointer.inst_users() {
                    escapes |= leaks(user, pointer);
                    pending.extend(derives(user).then_some(*user));
                }
                if escapes && std::mem::take(&mut may_escape) {
                    let suits = |inst: &&&Inst<'_>| {
                        kind_of(inst.ty()).is_none_or(|kind| kind == tag & tag::KIND)
                    };
                    pending.extend(opaque.iter().filter(suits).map(|inst| ***inst));
                }
            }
        }
        Self(sets)
    }

    pub(super) fn of(&self, pointer: Value<'m>) -> &[usize] {
        self.0.get(&pointer).map_or(&[], Vec::as_slice)
    }
}

/// Whether it makes a pointer out of something else, such as memory or an integer.
pub(super) fn is_opaque(inst: Inst<'_>) -> bool {
    inst.ty().is_pointer() && !derives(inst) && !matches!(inst.kind(), InstKind::Alloca { .. })
}

/// These pointers, and all that are computed from them.
pub(super) fn derived_from<'m>(roots: impl Iterator<Item = Value<'m>>) -> FxHashSet<Value<'m>> {
    let (mut pending, mut found) = (Vec::from_iter(roots), FxHashSet::default());
    while let Some(pointer) = pending.pop() {
        if found.insert(pointer) {
            pending
                .extend(pointer.inst_users().into_iter().filter(|&it| derives(it)).map(|it| *it));
        }
    }
    found
}

/// Whether the result points into what an operand does.
fn derives(inst: Inst<'_>) -> bool {
    inst.ty().is_pointer()
        && match inst.kind() {
            InstKind::Cast { op, .. } => op != CastOp::IntToPtr,
            kind => matches!(
                kind,
                InstKind::Gep { .. }
                    | InstKind::Phi { .. }
                    | InstKind::Select { .. }
                    | InstKind::Freeze { .. }
            ),
        }
}

fn leaks<'m>(user: Inst<'m>, pointer: Value<'m>) -> bool {
    match user.kind() {
        InstKind::Store { value, .. } | InstKind::AtomicRmw { value, .. } => value == pointer,
        kind => matches!(kind, InstKind::Cast { op: CastOp::PtrToInt | CastOp::PtrToAddr, .. }),
    }
}
