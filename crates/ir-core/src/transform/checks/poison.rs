//! Keeps poison and undefined values away from branches, addresses and kernel operations.
//!
//! What can cheaply be given a meaning gets one. The rest is frozen where it arises, if it can
//! reach such a use. Freezing at the use would be simpler, but it would hide how an address is
//! computed from the optimiser and the vectorizer.
//!
//! A load counts as a source: memory may be uninitialised, and in a race LLVM may take each use of
//! one load to see another value. So does a number that comes from a float, since relaxed
//! arithmetic and the bits of a NaN may come out differently each time that they are looked at.

use rustc_hash::FxHashSet;

use crate::kernel::Effects;
use crate::transform::guard_division;
use crate::{BinaryOp, Builder, CastOp, Function, Inst, InstKind, Op, Value, ValueKind};

/// Makes undefined constants zero, guards division, and takes shift counts and lane numbers modulo
/// their range.
pub(super) fn define_results(kernel: Function<'_>) {
    kernel.insts().into_iter().for_each(|inst| inst.map_operands(defined));
    let older: FxHashSet<_> = kernel.insts().into_iter().collect();
    guard_division(kernel);
    for inst in kernel.insts() {
        let b = Builder::before(inst);
        let mut kind = inst.kind();
        let (operand, range) = match &mut kind {
            InstKind::Binary { op: BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr, lhs, rhs } => {
                (rhs, lhs.ty().scalar_bits())
            }
            InstKind::ExtractElement { vector, index }
            | InstKind::InsertElement { vector, index, .. } => (index, vector.ty().lanes()),
            // A divisor is frozen where it arises, like all else, so that proofs can follow it.
            InstKind::Freeze { value } if !older.contains(&inst) => {
                inst.replace_with(*value);
                continue;
            }
            _ => continue,
        };
        if !is_below(*operand, range) {
            *operand = b.urem(*operand, range);
            inst.replace_with(b.emit(&kind));
        }
    }
}

fn defined(operand: Value<'_>) -> Value<'_> {
    if operand.is_undefined() {
        return operand.ty().zero();
    }
    if !operand.is_constant() || operand.value_kind() != ValueKind::Aggregate {
        return operand;
    }
    let members = operand.operands();
    let mended: Vec<_> = members.iter().copied().map(defined).collect();
    if mended == members { operand } else { operand.ty().const_aggregate(&mended) }
}

fn is_below(value: Value<'_>, range: u32) -> bool {
    let bits = value.ty().scalar_bits();
    let small = |constant: Value<'_>| {
        constant.const_splat().and_then(Value::const_u64).is_some_and(|n| n < range.into())
    };
    bits < 32 && 1 << bits <= range
        || small(value)
        || matches!(value.operation(), Some(InstKind::Binary { op: BinaryOp::And, rhs, .. }) if small(rhs))
}

/// Freezes each source of poison that a branch, an address or a kernel operation depends on.
pub(super) fn freeze_what_decides(kernel: Function<'_>) {
    let insts = kernel.insts();
    let mut pending: Vec<_> = insts.iter().copied().flat_map(sensitive_operands).collect();
    let (mut seen, mut sources) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        let Some(inst) = value.as_inst().filter(|&inst| seen.insert(inst)) else { continue };
        if is_source(inst) {
            sources.push(inst);
        } else if !matches!(inst.kind(), InstKind::Freeze { .. }) {
            pending.extend(inst.operands());
        }
    }
    for source in sources {
        let frozen = Builder::after(source).freeze(*source);
        for user in source.inst_users().into_iter().filter(|user| **user != frozen) {
            user.replace_operand(*source, frozen);
        }
    }
}

/// The operands with which poison would be undefined behaviour, now or once `inst` is lowered.
fn sensitive_operands(inst: Inst<'_>) -> Vec<Value<'_>> {
    match inst.kind() {
        InstKind::Branch { cond: value, .. }
        | InstKind::Switch { value, .. }
        | InstKind::Load { ptr: value, .. }
        | InstKind::Store { ptr: value, .. }
        | InstKind::ExtractElement { index: value, .. }
        | InstKind::InsertElement { index: value, .. } => vec![value],
        InstKind::Binary { op, lhs, rhs } if op.is_int_division() => vec![lhs, rhs],
        // An atomic update may become a loop that compares values.
        InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } => inst.operands(),
        InstKind::Call { args, .. } if inst.op().is_some() || !inst.is_speculatable() => args,
        _ => Vec::new(),
    }
}

fn is_source(inst: Inst<'_>) -> bool {
    let leaves_floats = |from: &[Value<'_>]| {
        !inst.ty().is_float() && from.iter().any(|operand| operand.ty().is_float())
    };
    match inst.kind() {
        InstKind::Load { .. } | InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } => true,
        InstKind::FCmp { .. } | InstKind::Cast { op: CastOp::FpToSi | CastOp::FpToUi, .. } => true,
        InstKind::Cast { value, .. } => leaves_floats(&[value]),
        InstKind::Call { args, .. } => {
            leaves_floats(&args) || inst.op().map(Op::effects).is_some_and(|e| e != Effects::Pure)
        }
        _ => false,
    }
}
