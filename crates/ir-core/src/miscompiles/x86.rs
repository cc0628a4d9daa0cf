//! What the x86 code generator gets wrong, all of it on vectors.

use crate::{BinaryOp, Builder, CastOp, Flags, Inst, InstKind, Value};

pub(super) fn avoid(inst: Inst<'_>) {
    if !inst.ty().is_vector() {
        return;
    }
    match inst.kind() {
        InstKind::Select { then, otherwise, .. } => {
            for (arm, other) in [(then, otherwise), (otherwise, then)] {
                forget_nuw(arm);
                // A masked `vpternlog` can get the truth table of another order of operands (157929).
                if inst.ty().scalar_bits() >= 32 && may_select_bits_of(arm, other) {
                    hide_from(inst, arm);
                }
            }
        }
        _ => shifted_product_of_shorts(inst).into_iter().for_each(|it| hide_from(inst, it)),
    }
}

/// What `inst` shifts to the right, if that may be a negative product of shorts, of more than 32
/// bits. `pmulhw` and a logical shift lose its sign (218844).
pub fn shifted_product_of_shorts(inst: Inst<'_>) -> Option<Value<'_>> {
    let InstKind::Binary { op: BinaryOp::AShr | BinaryOp::LShr, lhs, .. } = inst.kind() else {
        return None;
    };
    (inst.ty().scalar_bits() > 32 && may_be_negative_product_of_shorts(lhs)).then_some(lhs)
}

/// For `select (x < y), x, (sub nuw x, y)`, it relies on the flag in the lanes that take `x`.
fn forget_nuw(arm: Value<'_>) {
    if let Some(sub) = arm.as_inst()
        && matches!(sub.kind(), InstKind::Binary { op: BinaryOp::Sub, .. })
    {
        sub.set_flags(sub.flags() - Flags::NUW);
    }
}

/// Whether `value` may take some bits from `source`, and the rest from elsewhere.
fn may_select_bits_of<'m>(value: Value<'m>, source: Value<'m>) -> bool {
    let Some(join) = uncast(value).as_inst() else { return false };
    let is_source = |operand: &Value<'m>| uncast(*operand) == uncast(source);
    let masks_source = |part: &Value<'m>| {
        uncast(*part).as_inst().is_some_and(|mask| {
            let is_and = matches!(mask.kind(), InstKind::Binary { op: BinaryOp::And, .. });
            (is_and || mask.intrinsic() == Some("llvm.fabs"))
                && mask.operands().iter().any(is_source)
        })
    };
    match join.kind() {
        InstKind::Binary { op: BinaryOp::Or | BinaryOp::Xor | BinaryOp::Add, lhs, rhs } => {
            [lhs, rhs].iter().any(masks_source)
        }
        _ => {
            let selects = |name: &str| name == "llvm.copysign" || name.contains(".pternlog.");
            join.intrinsic().is_some_and(selects)
                && join.args().iter().any(|arg| is_source(arg) || masks_source(arg))
        }
    }
}

fn uncast(mut value: Value<'_>) -> Value<'_> {
    // Dead code may hold a cycle of casts.
    for _ in 0..4 {
        if let Some(InstKind::Cast { op: CastOp::BitCast, value: inner, .. }) = value.operation() {
            value = inner;
        }
    }
    value
}

fn may_be_negative_product_of_shorts(value: Value<'_>) -> bool {
    let Some(InstKind::Binary { op: BinaryOp::Mul, lhs, rhs }) = value.operation() else {
        return false;
    };
    let constant = |factor: Value<'_>| factor.const_splat().and_then(Value::const_i64);
    let is_long = |factor| constant(factor).is_some_and(|n| i16::try_from(n).is_err());
    let is_positive = |factor: Value<'_>| match factor.operation() {
        Some(InstKind::Cast { op, .. }) => op == CastOp::ZExt,
        Some(InstKind::Binary { op: BinaryOp::And, rhs, .. }) => constant(rhs) >= Some(0),
        _ => constant(factor) >= Some(0),
    };
    !(is_long(lhs) || is_long(rhs) || is_positive(lhs) && is_positive(rhs))
}

/// Makes `user` take a copy of the number `value` whose origin the code generator cannot see. It
/// costs no instruction.
fn hide_from<'m>(user: Inst<'m>, value: Value<'m>) {
    let (b, module, ty) = (Builder::before(user), user.module(), value.ty());
    let fence = |floats| b.elementwise("llvm.arithmetic.fence", &[floats]);
    let hidden = if ty.is_float() {
        fence(value)
    } else {
        let bits = ty.scalar_bits().next_multiple_of(32);
        let (words, whole) = (bits / 32 * ty.lanes(), ty.with_scalar(module.int(bits)));
        let floats = if words == 1 { module.f32() } else { module.f32().vector(words) };
        let hidden = fence(b.bitcast(b.convert_unsigned(value, whole), floats));
        b.convert_unsigned(b.bitcast(hidden, whole), ty)
    };
    user.replace_operand(value, hidden);
}
