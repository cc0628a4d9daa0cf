//! What the AMDGPU code generator gets wrong.

use super::hide_from;
use crate::{BinaryOp, Inst, InstKind, IntPredicate, Module, TargetMachine, Value};

/// A search for dot products of bytes takes any operation for an addition (198412), and any sum for
/// one of 32 bits (216015). It needs two features, so one that the module does not use is taken away.
pub(super) fn forbid_found_dot_products(module: &Module, target: &mut TargetMachine) {
    let functions = module.functions();
    let is_unsigned_dot = |name| matches!(name, "llvm.amdgcn.udot4" | "llvm.amdgcn.udot8");
    let uses_unsigned = functions.iter().filter_map(|it| it.intrinsic_name()).any(is_unsigned_dot);
    let is_signed_dot =
        |name: &str| ["sdot4", "sdot8", "sudot4", "sudot8"].iter().any(|dot| name.ends_with(dot));
    let uses_signed = functions.iter().filter_map(|it| it.intrinsic_name()).any(is_signed_dot);
    let without = match (uses_unsigned, uses_signed) {
        (false, _) => "-dot7-insts",
        (true, false) => "-dot1-insts,-dot8-insts",
        (true, true) => return,
    };
    let reduce =
        |features: &str| format!("{features},{without}").trim_start_matches(',').to_owned();
    target.features = reduce(&target.features);
    for attributes in functions.iter().map(|function| function.attributes()) {
        if let Some(own) = attributes.string("target-features") {
            attributes.set_string("target-features", &reduce(&own));
        }
    }
}

/// Adding a carry to `x + y` becomes one instruction, whose carry out includes that of `x + y`
/// (204362). So what tells its carry must not see a sum of 32 bits in its operands.
pub(super) fn keep_sums_from_carries(inst: Inst<'_>) {
    let mut sums = Vec::new();
    find_sums(inst, 4, &mut sums);
    if !sums.is_empty() && tells_carry(inst) {
        sums.into_iter().for_each(|(user, sum)| hide_from(user, sum));
    }
}

fn tells_carry<'m>(inst: Inst<'m>) -> bool {
    use IntPredicate::{Eq, Ne, Uge, Ugt, Ule, Ult};
    match inst.kind() {
        InstKind::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub), lhs, rhs } => {
            // An overflow shows in a comparison among the operands and the result, or of a long
            // step with a constant.
            let is_own = |value| [*inst, lhs, rhs].contains(&value);
            let is_step = rhs.is_constant() && inst.ty().scalar_bits() > 32;
            let is_test = |user: Inst<'m>| match user.kind() {
                InstKind::ICmp { pred: Ult | Ule | Ugt | Uge, lhs, rhs } => {
                    is_own(lhs) && (is_own(rhs) || is_step && rhs.is_constant())
                }
                InstKind::ICmp { pred: Eq | Ne, rhs, .. } => is_step && rhs.is_constant(),
                _ => false,
            };
            let is_tested = |value: Value<'m>| {
                !value.is_constant() && value.inst_users().into_iter().any(is_test)
            };
            inst.ty().scalar_bits() > 64
                || is_tested(*inst)
                || (is_step || op == BinaryOp::Sub) && is_tested(lhs)
        }
        // `x + y` overflows if `~x < y`.
        InstKind::ICmp { pred: Ult | Ule | Ugt | Uge, lhs, rhs } => [lhs, rhs].iter().any(|side| {
            matches!(side.operation(), Some(InstKind::Binary { op: BinaryOp::Xor, rhs, .. })
                if rhs.is_all_ones())
        }),
        _ => inst
            .intrinsic()
            .is_some_and(|name| name.starts_with("llvm.uadd.") || name.starts_with("llvm.usub.")),
    }
}

/// Looks through the ways to put words together.
fn find_sums<'m>(user: Inst<'m>, depth: u32, sums: &mut Vec<(Inst<'m>, Value<'m>)>) {
    for operand in user.operands().into_iter().filter_map(|operand| operand.as_inst()) {
        match operand.kind() {
            InstKind::Binary { op: BinaryOp::Add | BinaryOp::Sub, .. }
                if operand.ty().scalar_bits() == 32 =>
            {
                sums.push((user, *operand));
            }
            InstKind::Binary { op: BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shl, .. }
            | InstKind::Cast { .. }
            | InstKind::Freeze { .. }
            | InstKind::InsertElement { .. }
                if depth > 0 =>
            {
                find_sums(operand, depth - 1, sums);
            }
            _ => {}
        }
    }
}
