//! What the AMDGPU code generator gets wrong.

use std::ffi::CStr;

use crate::{
    BinaryOp, Builder, CastOp, Flags, FloatPredicate, Function, Inst, InstKind, IntPredicate,
    Module, TargetMachine, Value,
};

/// Steps to turn off, which can be done only for the whole process.
pub(crate) const OPTIONS: [&CStr; 2] = [
    // A long product of 24-bit numbers loses its masks, and then takes all 32 bits (198729).
    c"-amdgpu-codegenprepare-mul24=0",
    // A shift of 16 bits extends its sign to 32 (198491).
    c"-amdgpu-sdwa-peephole=0",
];

pub(super) fn avoid(module: &Module, target: &mut TargetMachine) {
    forbid_found_dot_products(module, target);
    module.functions().into_iter().flat_map(Function::insts).for_each(let_volatile_load_vary);
    // All are found first, since hiding one would disguise another.
    let insts = module.functions().into_iter().flat_map(Function::insts);
    let uses = insts.flat_map(|user| misleading_operands(user).map(move |value| (user, value)));
    for (user, value) in Vec::from_iter(uses) {
        user.replace_operand(value, hidden(&Builder::before(user), value));
    }
}

/// It crashes on a load of three or seven words that is both volatile and invariant.
fn let_volatile_load_vary(inst: Inst<'_>) {
    if matches!(inst.kind(), InstKind::Load { access, .. } if access.volatile) {
        inst.remove_metadata("invariant.load");
    }
}

fn misleading_operands<'m>(inst: Inst<'m>) -> impl Iterator<Item = Value<'m>> {
    use BinaryOp::{Add, Sub};
    let misleads = move |&operand: &Value<'m>| {
        match inst.kind() {
            // Through floats, a quotient of 24-bit numbers can be one too large (201186).
            InstKind::Binary { op, lhs, rhs } if op.is_int_division() => {
                let may_be_narrow = !is_full_width(lhs, 6) && !is_full_width(rhs, 6);
                operand == rhs && !rhs.is_constant() && rhs.ty().scalar_bits() > 16 && may_be_narrow
            }
            // `0 - x` becomes `-x`, which differs for zero.
            InstKind::Binary { op: BinaryOp::FAdd | BinaryOp::FSub, .. } => {
                has_zero_lane(operand) && !inst.flags().contains(Flags::NO_SIGNED_ZEROS)
            }
            // `x <> K ? y : K` takes `x` for `K`, even if it is a NaN (213029).
            InstKind::Select { cond, .. } => {
                let Some(InstKind::FCmp { pred, lhs, rhs }) = cond.operation() else {
                    return false;
                };
                matches!(pred, FloatPredicate::One | FloatPredicate::Ueq)
                    && operand.is_constant()
                    && [lhs, rhs].contains(&operand)
            }
            // Adding a carry to `x + y` becomes one instruction, whose carry out includes that of
            // `x + y` (204362). Such a sum is also part of a long product.
            _ => may_show_sum(operand) && tells_carry(inst),
        }
    };
    let may_move_bytes = !matches!(
        inst.kind(),
        InstKind::Binary { op: Add | Sub | BinaryOp::Mul, .. }
            | InstKind::Gep { .. }
            | InstKind::ICmp { .. }
    );
    let operands = if inst.is_phi() { Vec::new() } else { inst.operands() };
    operands.into_iter().filter(move |operand| {
        misleads(operand)
            || may_move_bytes && shifts_in_sign_bytes(*operand)
            || is_odd_rounding(*operand)
    })
}

/// A copy of a number whose origin the code generator cannot see. A fence would do, but for the
/// scalar register that it may ask for.
fn hidden<'m>(b: &Builder<'m>, value: Value<'m>) -> Value<'m> {
    let (ty, word) = (value.ty(), b.module().i32());
    let bits = ty.scalar_bits() * ty.lanes();
    let (exact, whole) = (b.module().int(bits), b.module().int(bits.next_multiple_of(32)));
    let words = if bits <= 32 { word } else { word.vector(bits.div_ceil(32)) };
    let (signature, padded) =
        (word.function(&[word]), b.convert_unsigned(b.bitcast(value, exact), whole));
    let hide = |word| {
        let copy = b.call_indirect(signature, signature.empty_assembly("=v,0"), &[word]);
        copy.as_inst().inspect(|call| call.attributes().add_int("memory", 0));
        copy
    };
    let copies = Vec::from_iter(b.decompose(b.bitcast(padded, words)).into_iter().map(hide));
    b.bitcast(b.convert_unsigned(b.bitcast(b.compose(words, &copies), whole), exact), ty)
}

/// `v_perm_b32` takes other bytes of the operand for these (198708).
fn shifts_in_sign_bytes(value: Value<'_>) -> bool {
    let Some(InstKind::Binary { op: BinaryOp::AShr, rhs, .. }) = value.operation() else {
        return false;
    };
    rhs.is_constant() && rhs.const_splat().and_then(Value::const_u64).is_none_or(|by| by % 8 == 0)
}

/// There is no store that rounds five floats or the like, but one is made.
fn is_odd_rounding(value: Value<'_>) -> bool {
    let lanes = value.ty().lanes();
    let rounds = matches!(value.operation(), Some(InstKind::Cast { op: CastOp::FpTrunc, .. }));
    rounds && lanes > 4 && !lanes.is_power_of_two()
}

fn has_zero_lane(value: Value<'_>) -> bool {
    let mut lanes = (0..value.ty().member_count()).filter_map(|lane| value.const_member(lane));
    value.is_zero() || lanes.any(Value::is_zero)
}

/// Whether nothing can be known of the bits of some 32-bit number that it may equal.
fn is_full_width(value: Value<'_>, depth: u32) -> bool {
    let inner = |value| depth > 0 && is_full_width(value, depth - 1);
    value.ty().scalar_bits() >= 32
        && match value.operation() {
            Some(InstKind::Load { .. }) => true,
            Some(InstKind::Select { then, otherwise, .. }) => inner(then) || inner(otherwise),
            Some(
                InstKind::Freeze { value }
                | InstKind::Cast { op: CastOp::ZExt | CastOp::SExt, value, .. },
            ) => inner(value),
            _ => match value.as_inst() {
                Some(call) => call.intrinsic() == Some("llvm.umax") && inner(call.args()[0]),
                None => value.is_param(),
            },
        }
}

fn may_show_sum(value: Value<'_>) -> bool {
    let source = match value.operation() {
        Some(InstKind::Cast { value, .. }) => value,
        _ => value,
    };
    let is_computed =
        |inst: Inst<'_>| !inst.is_phi() && !matches!(inst.kind(), InstKind::Load { .. });
    value.ty().is_int() && source.as_inst().is_some_and(is_computed)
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

/// A search for dot products of bytes takes any operation for an addition (198412), and any sum for
/// one of 32 bits (216015). It needs two features, so one that the module does not use is taken away.
fn forbid_found_dot_products(module: &Module, target: &mut TargetMachine) {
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
