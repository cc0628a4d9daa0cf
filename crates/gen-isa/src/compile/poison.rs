//! Does without `freeze`, which SPIR-V lacks.
//!
//! The driver turns SPIR-V back into LLVM IR, where a value that was frozen here could be poison
//! again. So nothing that reaches a `freeze` may make poison: shifts get a masked count, which is
//! free on the GPU, and arithmetic loses its promises. Checked code makes no poison anywhere.

use ir_core::{BinaryOp, Builder, CastOp, Flags, Function, Inst, InstKind};
use rustc_hash::FxHashSet;

/// Gives every conversion of a float to an integer a value.
pub(super) fn saturate_conversions(kernel: Function<'_>) {
    for inst in kernel.insts() {
        let (name, value) = match inst.kind() {
            InstKind::Cast { op: CastOp::FpToSi, value, .. } => ("llvm.fptosi.sat", value),
            InstKind::Cast { op: CastOp::FpToUi, value, .. } => ("llvm.fptoui.sat", value),
            _ => continue,
        };
        let (b, to) = (Builder::before(inst), inst.ty());
        inst.replace_with(b.intrinsic(name, &[to, value.ty()], to, &[value]));
    }
}

/// Replaces each `freeze` by its operand. With `everywhere`, any value counts as frozen.
pub(super) fn remove_freezes(kernel: Function<'_>, everywhere: bool) {
    let is_freeze = |inst: &Inst<'_>| matches!(inst.kind(), InstKind::Freeze { .. });
    let freezes: Vec<_> = kernel.insts().into_iter().filter(is_freeze).collect();
    let mut pending = if everywhere { kernel.insts() } else { freezes.clone() };
    let mut seen = FxHashSet::default();
    while let Some(inst) = pending.pop() {
        if !seen.insert(inst) {
            continue;
        }
        let promises = Flags::NSW | Flags::NUW | Flags::IN_BOUNDS;
        if inst.flags().intersects(promises) {
            inst.set_flags(inst.flags() - promises);
        }
        if !matches!(inst.kind(), InstKind::Load { .. }) {
            pending.extend(inst.operands().into_iter().filter_map(|operand| operand.as_inst()));
        }
    }
    for inst in kernel.insts().into_iter().filter(|inst| seen.contains(inst)) {
        if let InstKind::Binary {
            op: op @ (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr),
            lhs,
            rhs,
        } = inst.kind()
            && rhs.const_u64().is_none_or(|count| count >= lhs.ty().scalar_bits().into())
        {
            let b = Builder::before(inst);
            inst.replace_with(b.binary(op, lhs, b.and(rhs, lhs.ty().scalar_bits() - 1)));
        }
    }
    for freeze in freezes {
        let value = freeze.operands()[0];
        freeze.replace_with(if value.is_undefined() { value.ty().zero() } else { value });
    }
}
