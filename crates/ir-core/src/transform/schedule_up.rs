//! Starts an instruction earlier in its block, such as a load whose latency is to be hidden.

use rustc_hash::FxHashSet;

use crate::analysis::{MemoryEffects, may_share_object};
use crate::{Builder, Inst, InstKind};

/// Moves `inst`, and what it needs of the instructions in between, to just after `after`, which
/// comes earlier in its block. It moves nothing and gives false if results could change.
///
/// ```
/// let module = ir_core::Module::parse("f.ll", "define i32 @f(ptr %p, i32 %x) {
///     %square = mul i32 %x, %x
///     %cube = mul i32 %square, %x
///     %value = load i32, ptr %p
///     ret i32 %value }")?;
/// let insts = module.function("f").unwrap().insts();
/// assert!(ir_core::transform::schedule_up(insts[2], insts[0]));
/// assert_eq!(insts[0].next(), Some(insts[2]));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[doc(alias = "safeScheduleUp")]
pub fn schedule_up<'m>(inst: Inst<'m>, after: Inst<'m>) -> bool {
    if inst == after || !after.precedes(inst) {
        return false;
    }
    let backwards = std::iter::successors(Some(inst), |it| it.previous());
    let (mut needed, mut moving) = (FxHashSet::from_iter([*inst]), Vec::<Inst<'m>>::new());
    let mut first_staying = None;
    for between in backwards.take_while(|&it| it != after && !it.is_phi()) {
        if needed.contains(&*between) {
            needed.extend(between.operands());
            moving.push(between);
        } else if moving.iter().all(|&it| may_cross(it, between)) {
            first_staying = Some(between);
        } else {
            return false;
        }
    }
    if let Some(place) = first_staying {
        // Those above it are in place already.
        moving.retain(|&it| place.precedes(it));
        moving.into_iter().rev().for_each(|it| Builder::before(place).move_inst(it));
    }
    !inst.is_phi()
}

/// Whether `moved` may run before `other`, which it does not use.
fn may_cross<'m>(moved: Inst<'m>, other: Inst<'m>) -> bool {
    let reads = match moved.kind() {
        _ if moved.is_speculatable() => return true,
        InstKind::Load { ptr, access, .. } if access.is_plain() => Some(ptr),
        InstKind::Binary { .. } => None,
        _ => return false,
    };
    match other.kind() {
        _ if other.is_speculatable() => true,
        InstKind::Binary { .. } | InstKind::Alloca { .. } => true,
        InstKind::Load { access, .. } => access.is_plain(),
        InstKind::Store { ptr, access, .. } => {
            access.is_plain() && reads.is_none_or(|from| !may_share_object(from, ptr))
        }
        InstKind::Call { .. } => {
            let returns = other.callee().is_some_and(|callee| {
                ["willreturn", "nounwind"].iter().all(|name| callee.attributes().has(name))
            });
            returns && !MemoryEffects::of_call(other).writes
        }
        _ => false,
    }
}
