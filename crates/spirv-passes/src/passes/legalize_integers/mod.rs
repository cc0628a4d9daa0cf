//! Does every integer that is not 32 bits wide, and every `half`, in 32-bit limbs.
//!
//! A narrow value is one limb and a wide one several, lowest first, with zeros above its width.
//! GPUs add and shift 64-bit integers in halves anyway, and here the upper half of a `size_t` that
//! only indexes memory becomes dead code. A device that has `Int64` uses it to multiply and divide,
//! and for 64-bit atomics.

use ir_core::internal::split::Limbs;
use ir_core::{
    BinaryOp, Builder, CastOp, Inst, InstKind, IntPredicate, Module, Result, Type, TypeKind, Value,
};

use super::{Context, expand_math};
use crate::split::{Split, refuse_types, split_values};
use crate::target::Vk;

/// The bits of a `long16`. A product's code grows with the cube of the width.
const MAX_BITS: u32 = 1024;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    refuse_types(module.kernel()?, |ty| ty.is_int() && ty.scalar_bits() > MAX_BITS)?;
    // A loop around an atomic may have brought new arithmetic on `half`.
    let computes_half = |inst: &Inst<'_>| {
        inst.ty() == module.float(16)
            && (inst.is_call() || matches!(inst.kind(), InstKind::Binary { .. }))
    };
    if module.kernel()?.insts().iter().any(computes_half) {
        expand_math::run(module, context)?;
        super::lower_intrinsics::run(module, context)?;
    }
    module.run_passes("function(lower-switch)")?;
    split_values(module.kernel()?, &Integers { has_int64: context.options.arch.features.i64 })?;
    if !context.options.arch.features.rounding_mode && !context.options.native_math {
        module.kernel()?.insts().into_iter().for_each(round_conversion);
    }
    Ok(())
}

/// Without a rounding mode, a driver may round a `uint` twice on its way to `float`, as SwiftShader
/// does. Its two halves convert exactly, so their sum is rounded once.
fn round_conversion(inst: Inst<'_>) {
    if let InstKind::Cast { op: CastOp::UiToFp, value, to } = inst.kind()
        && to == inst.module().f32()
    {
        let b = Builder::before(inst);
        let [high, low] =
            [b.lshr(value, 16), b.and(value, 0xffff)].map(|it| b.convert_signed(it, to));
        inst.replace_with(b.add(b.mul(high, 65536.0), low));
    }
}

struct Integers {
    has_int64: bool,
}

impl<'m> Split<'m> for Integers {
    fn part_types(&self, ty: Type<'m>) -> Option<Vec<Type<'m>>> {
        match ty.kind() {
            TypeKind::Int(1 | 32) => None,
            TypeKind::Int(bits) | TypeKind::Float(bits @ 16) => {
                Some(vec![ty.module().i32(); bits.div_ceil(32) as usize])
            }
            _ => None,
        }
    }

    fn split_leaf(&self, b: &Builder<'m>, value: Value<'m>) -> Option<Vec<Value<'m>>> {
        let whole =
            Some(value).filter(|it| it.is_constant()).map(|it| b.bitcast(it, it.ty().as_int()))?;
        let limb = |start| {
            Some(b.convert_unsigned(b.lshr(whole, start), b.module().i32()))
                .filter(|it| it.const_u64().is_some())
        };
        (0..whole.ty().scalar_bits()).step_by(32).map(limb).collect()
    }

    /// SPIR-V has only logic for `bool`, and leaves a signed remainder undefined below zero.
    fn also_lowers(&self, inst: Inst<'m>) -> bool {
        use {BinaryOp::*, IntPredicate::*};
        match inst.kind() {
            InstKind::Binary { op, .. } => {
                op == SRem || inst.ty().is_bool() && !matches!(op, And | Or | Xor)
            }
            InstKind::ICmp { pred, lhs, .. } => lhs.ty().is_bool() && !matches!(pred, Eq | Ne),
            InstKind::Cast { value, to, .. } => {
                value.ty().is_bool() && to.is_float() || to.is_bool() && value.ty().is_float()
            }
            _ => false,
        }
    }

    fn lower(
        &self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        parts: &[Vec<Value<'m>>],
    ) -> Option<Vec<Value<'m>>> {
        let (l, ty) = (Limbs { b, has_int64: self.has_int64 }, inst.ty());
        let (width, types) =
            (ty.scalar_bits(), inst.operands().iter().map(|it| it.ty()).collect::<Vec<_>>());
        let limbs = |at: usize| match types[at].is_bool() {
            true => vec![b.zext(parts[at][0], b.module().i32())],
            false => parts[at].clone(),
        };
        let signed = |at: usize| l.sign_extend(&limbs(at), types[at].scalar_bits());
        let finish = |limbs: Vec<Value<'m>>| match ty.is_bool() {
            true => vec![b.trunc(limbs[0], ty)],
            false => l.truncate(&limbs, width),
        };
        Some(match inst.kind() {
            InstKind::Binary { op: op @ (BinaryOp::SDiv | BinaryOp::SRem), .. } => {
                finish(l.binary(op, &signed(0), &signed(1))?)
            }
            InstKind::Binary { op: op @ BinaryOp::AShr, .. } => {
                finish(l.binary(op, &signed(0), &limbs(1))?)
            }
            InstKind::Binary { op, .. } => finish(l.binary(op, &limbs(0), &limbs(1))?),
            InstKind::FNeg { .. } => vec![b.xor(parts[0][0], 0x8000)],
            InstKind::ICmp { pred, .. } if is_signed(pred) => {
                vec![l.compare(pred, &signed(0), &signed(1))]
            }
            InstKind::ICmp { pred, .. } => vec![l.compare(pred, &limbs(0), &limbs(1))],
            InstKind::Select { cond, .. } => l.select(cond, &parts[1], &parts[2]),
            InstKind::Freeze { .. } => parts[0].iter().map(|&limb| b.freeze(limb)).collect(),
            InstKind::Cast { op, value, .. } => match op {
                CastOp::Trunc | CastOp::ZExt => finish(l.resize(&limbs(0), width, false)),
                CastOp::SExt => finish(l.resize(&signed(0), width, true)),
                CastOp::BitCast if width != 64 => parts[0].clone(),
                CastOp::BitCast if ty.is_float() => vec![Vk::JoinDouble.call(b, ty, &parts[0])],
                CastOp::BitCast => {
                    let int = b.module().i32();
                    (0..2)
                        .map(|half| Vk::SplitDouble.call(b, int, &[value, int.const_int(half)]))
                        .collect()
                }
                CastOp::UiToFp => vec![l.to_float(&limbs(0), ty, false)?],
                CastOp::SiToFp => vec![l.to_float(&signed(0), ty, true)?],
                CastOp::FpToUi | CastOp::FpToSi => {
                    finish(l.of_float(value, width, op == CastOp::FpToSi)?)
                }
                _ => return None,
            },
            InstKind::Load { .. }
            | InstKind::Store { .. }
            | InstKind::AtomicRmw { .. }
            | InstKind::Call { .. } => {
                return on_wide_words(&l, inst, parts);
            }
            _ => return None,
        })
    }
}

fn is_signed(pred: IntPredicate) -> bool {
    use IntPredicate::*;
    matches!(pred, Slt | Sle | Sgt | Sge)
}

/// Keeps an access to an array of 64-bit words as it is.
fn on_wide_words<'m>(
    l: &Limbs<'_, 'm>,
    inst: Inst<'m>,
    parts: &[Vec<Value<'m>>],
) -> Option<Vec<Value<'m>>> {
    let is_access = !inst.is_call() || Vk::of(inst) == Some(Vk::CompareExchange);
    if !is_access || !inst.operands().iter().chain([&*inst]).any(|it| it.ty() == it.module().i64())
    {
        return None;
    }
    let mut kind = inst.kind();
    for (operand, parts) in
        kind.operands_mut().into_iter().zip(parts).filter(|(_, parts)| parts.len() == 2)
    {
        *operand = l.join(parts);
    }
    let result = l.b.emit(&kind);
    Some(if inst.ty().is_void() { Vec::new() } else { l.halves(result) })
}
