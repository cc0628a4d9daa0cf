//! Idioms that mean something else than their instructions say, one by one.

use ir_core::analysis::{Address, is_no_alias};
use ir_core::{BinaryOp, Builder, CastOp, Function, Inst, InstKind, Value};

use crate::known::{INACTIVE, direct_callee};

pub(super) fn rewrite(function: Function<'_>) {
    for inst in function.insts() {
        if is_rounding(inst) {
            let b = Builder::before(inst);
            let flat = b.elementwise("llvm.arithmetic.fence", &[*b.clone_inst(inst)]);
            flat.as_inst().inspect(|call| call.attributes().set_string(INACTIVE, ""));
            inst.replace_with(flat);
        } else if let Some((pointer, old, new)) = rebasing(inst) {
            let (b, long) = (Builder::before(inst), function.module().i64());
            let offset = b.sub(b.convert_unsigned(pointer, long), b.convert_unsigned(old, long));
            inst.replace_with(b.offset_ptr(new, offset));
        }
    }
}

/// Whether this is `(x + big) - big`, which rounds `x` and so is a step function.
fn is_rounding(inst: Inst<'_>) -> bool {
    let addend = |inst: Inst<'_>| {
        let (term, sign) = match inst.kind() {
            InstKind::Binary { op: BinaryOp::FAdd, rhs, .. } => (rhs, 1.0),
            InstKind::Binary { op: BinaryOp::FSub, rhs, .. } => (rhs, -1.0),
            _ if matches!(inst.intrinsic(), Some("llvm.fmuladd" | "llvm.fma")) => {
                (inst.args()[2], 1.0)
            }
            _ => return None,
        };
        Some(sign * term.const_splat()?.const_f64()?)
    };
    let Some(big) = addend(inst).filter(|_| !inst.is_call()) else { return false };
    let unit = 2f64.powi(if inst.ty().scalar_bits() == 32 { 23 } else { 52 });
    // Tables are indexed by rounding to a fraction of a unit.
    let rounds = big.abs() == unit || (0..=12).any(|k| big.abs() * f64::from(1 << k) == 1.5 * unit);
    rounds && inst.operands()[0].as_inst().and_then(addend) == Some(-big)
}

/// The three pointers of `pointer + (new - old)`, where `new` is another block than `old`. The
/// result is in the new block, whose shadow is no such distance from the old one's.
fn rebasing(inst: Inst<'_>) -> Option<(Value<'_>, Value<'_>, Value<'_>)> {
    fn address(integer: Value<'_>) -> Option<Value<'_>> {
        match integer.operation()? {
            InstKind::Cast { op: CastOp::PtrToInt, value, .. } => Some(value),
            _ => None,
        }
    }
    let InstKind::Gep { source, base, indices } = inst.kind() else { return None };
    let (&[index], 1) = (&indices[..], source.size()) else { return None };
    let InstKind::Binary { op: BinaryOp::Sub, lhs, rhs } = index.operation()? else { return None };
    let (new, old) = (address(lhs)?, address(rhs)?);
    let (to, from) = (Address::of(new).base, Address::of(old).base);
    let is_resized = to.as_inst().is_some_and(|call| {
        direct_callee(call).is_some_and(|callee| callee.name() == "realloc")
            && Address::of(call.args()[0]).base == from
    });
    let is_block =
        |base: Value<'_>| !base.is_param() && is_no_alias(base) || base.as_global().is_some();
    (is_resized || to != from && is_block(to) && is_block(from)).then_some((base, old, new))
}
