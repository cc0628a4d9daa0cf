//! Does integers of widths that SPIR-V lacks, and arithmetic on `i1`, in 32-bit limbs.

use ir_core::internal::split::{Limbs, Split, reslice, split_values};
use ir_core::{
    Access, BinaryOp, Builder, CastOp, Function, Inst, InstKind, IntPredicate, Result, Type,
    TypeKind, Value,
};

use super::TARGET;

/// Leaves integers of 8, 16, 32 and 64 bits, and `i1` only in logic. The kernel has no vectors.
pub(super) fn legalize(kernel: Function<'_>) -> Result<()> {
    split_values(kernel, &OddIntegers, TARGET)
}

struct OddIntegers;

fn is_odd(ty: Type<'_>) -> bool {
    matches!(ty.kind(), TypeKind::Int(bits) if !matches!(bits, 1 | 8 | 16 | 32 | 64))
}

/// The limbs of a number of `bits` bits that is made of `pieces`, lowest first.
fn limbs_of<'m>(b: &Builder<'m>, pieces: &[Value<'m>], bits: u32) -> Vec<Value<'m>> {
    reslice(b, pieces, (0..bits.div_ceil(32)).map(|_| 32))
}

/// The pieces that a `ty` is stored in, each with its address and its access.
fn pieces<'m>(
    b: &Builder<'m>,
    ty: Type<'m>,
    ptr: Value<'m>,
    access: Access,
) -> Vec<(Type<'m>, Value<'m>, Access)> {
    let size = access.align.min(4);
    let words = ty.store_size() / u64::from(size) * u64::from(size);
    let places = (0..words)
        .step_by(size as usize)
        .map(|at| (at, 8 * size))
        .chain((words..ty.store_size()).map(|at| (at, 8)));
    let piece = |(offset, bits): (u64, u32)| {
        let align = access.align.min(1 << offset.trailing_zeros().min(31));
        (b.module().int(bits), b.offset_ptr(ptr, offset), Access { align, ..access })
    };
    places.map(piece).collect()
}

impl<'m> Split<'m> for OddIntegers {
    fn part_types(&self, ty: Type<'m>) -> Option<Vec<Type<'m>>> {
        is_odd(ty).then(|| vec![ty.module().i32(); ty.scalar_bits().div_ceil(32) as usize])
    }

    fn split_leaf(&self, b: &Builder<'m>, value: Value<'m>) -> Option<Vec<Value<'m>>> {
        let limbs = limbs_of(b, &[value], value.ty().scalar_bits());
        limbs.iter().all(|limb| limb.const_u64().is_some()).then_some(limbs)
    }

    fn also_lowers(&self, inst: Inst<'m>) -> bool {
        use {BinaryOp::*, IntPredicate::*};
        match inst.kind() {
            InstKind::Binary { op, .. } => inst.ty().is_bool() && !matches!(op, And | Or | Xor),
            InstKind::ICmp { pred, lhs, .. } => lhs.ty().is_bool() && !matches!(pred, Eq | Ne),
            InstKind::Cast { value, to, .. } => {
                let from = value.ty();
                from.is_bool() && !to.is_int() || to.is_bool() && !from.is_int()
            }
            InstKind::Load { ty, .. } => ty.is_bool(),
            // The GPU scatters such a store anyway, and Intel's CPU runtime can lose a part of it.
            InstKind::Store { value, access, .. } => {
                let is_misaligned = u64::from(access.align) < value.ty().store_size().min(4);
                value.ty().is_bool() || value.ty().is_int() && is_misaligned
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
        use IntPredicate::{Sge, Sgt, Sle, Slt};
        let (l, ty, long) = (Limbs { b, has_int64: true }, inst.ty(), b.module().i64());
        let widths: Vec<_> = inst.operands().iter().map(|it| it.ty().scalar_bits()).collect();
        let unsigned = |at: usize| limbs_of(b, &parts[at], widths[at]);
        let signed = |at: usize| l.sign_extend(&unsigned(at), widths[at]);
        let as_long = |at, is_signed| {
            l.join(&l.resize(&if is_signed { signed(at) } else { unsigned(at) }, 64, is_signed))
        };
        let finish = |limbs: &[Value<'m>], is_signed| {
            let width = ty.scalar_bits();
            let limbs = l.resize(limbs, width, is_signed);
            if is_odd(ty) { l.truncate(&limbs, width) } else { reslice(b, &limbs, [width]) }
        };
        Some(match inst.kind() {
            InstKind::Binary { op: op @ (BinaryOp::SDiv | BinaryOp::SRem), .. } => {
                finish(&l.binary(op, &signed(0), &signed(1))?, false)
            }
            InstKind::Binary { op: op @ BinaryOp::AShr, .. } => {
                finish(&l.binary(op, &signed(0), &unsigned(1))?, false)
            }
            InstKind::Binary { op, .. } => {
                finish(&l.binary(op, &unsigned(0), &unsigned(1))?, false)
            }
            InstKind::ICmp { pred: pred @ (Slt | Sle | Sgt | Sge), .. } => {
                vec![l.compare(pred, &signed(0), &signed(1))]
            }
            InstKind::ICmp { pred, .. } => vec![l.compare(pred, &unsigned(0), &unsigned(1))],
            InstKind::Select { cond, .. } => l.select(cond, &parts[1], &parts[2]),
            InstKind::Freeze { .. } => parts[0].iter().map(|&limb| b.freeze(limb)).collect(),
            InstKind::Cast { op, value, .. } => match op {
                CastOp::Trunc | CastOp::ZExt => finish(&unsigned(0), false),
                CastOp::SExt => finish(&signed(0), true),
                CastOp::IntToPtr => vec![b.cast(op, as_long(0, false), ty)],
                CastOp::PtrToInt => finish(&l.halves(b.cast(op, value, long)), false),
                CastOp::UiToFp | CastOp::SiToFp if widths[0] <= 64 => {
                    vec![b.cast(op, as_long(0, op == CastOp::SiToFp), ty)]
                }
                CastOp::FpToUi | CastOp::FpToSi if ty.scalar_bits() <= 64 => {
                    finish(&l.halves(b.cast(op, value, long)), false)
                }
                _ => return None,
            },
            InstKind::Gep { source, base, indices } => {
                let index = |at: usize| match is_odd(indices[at - 1].ty()) {
                    true => as_long(at, true),
                    false => indices[at - 1],
                };
                vec![b.gep(source, base, &(1..=indices.len()).map(index).collect::<Vec<_>>())]
            }
            InstKind::Load { ptr, access, .. } => {
                let load = |(piece, ptr, access)| b.load_with(piece, ptr, access);
                let loaded: Vec<_> = pieces(b, ty, ptr, access).into_iter().map(load).collect();
                finish(&limbs_of(b, &loaded, ty.scalar_bits()), false)
            }
            InstKind::Store { ptr, value, access } => {
                let pieces = pieces(b, value.ty(), ptr, access);
                let values = reslice(b, &parts[0], pieces.iter().map(|it| it.0.scalar_bits()));
                for ((_, ptr, access), value) in pieces.into_iter().zip(values) {
                    b.store_with(ptr, value, access);
                }
                Vec::new()
            }
            _ => return None,
        })
    }
}
