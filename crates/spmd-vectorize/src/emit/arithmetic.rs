//! Instructions that touch no memory, on all lanes.

use ir_core::{BinaryOp, CastOp, Inst, InstKind, Type, Value};

use super::Emitter;
use crate::leaves;

impl<'m> Emitter<'_, 'm> {
    /// A vector for each scalar of the result, if the instruction has a vector form.
    pub(super) fn arithmetic(&self, inst: Inst<'m>, kind: InstKind<'m>) -> Option<Vec<Value<'m>>> {
        let b = self.b;
        Some(match kind {
            InstKind::Binary { op, lhs, rhs }
                if op.is_int_division() && !inst.is_speculatable() =>
            {
                self.vectors(lhs)
                    .into_iter()
                    .zip(self.vectors(rhs))
                    .map(|(lhs, rhs)| self.divide(op, lhs, rhs))
                    .collect()
            }
            InstKind::Cast { op: CastOp::BitCast, value, to }
                if value.ty().lanes() != to.lanes() =>
            {
                self.regroup(value, to)
            }
            InstKind::Cast { op, value, to } => {
                let cast = |value| InstKind::Cast { op, value, to: to.scalar().vector(self.lanes) };
                self.vectors(value)
                    .into_iter()
                    .map(|value| b.emit_flagged(&cast(value), inst.flags()))
                    .collect()
            }
            InstKind::Select { cond, then, otherwise } => {
                let conds = self
                    .uniform(cond)
                    .filter(|cond| !cond.ty().is_vector())
                    .map_or_else(|| self.vectors(cond), |cond| vec![cond]);
                let arms = self.vectors(then).into_iter().zip(self.vectors(otherwise));
                arms.zip(conds.into_iter().cycle())
                    .map(|((then, otherwise), cond)| b.select(cond, then, otherwise))
                    .collect()
            }
            InstKind::Binary { .. }
            | InstKind::FNeg { .. }
            | InstKind::ICmp { .. }
            | InstKind::FCmp { .. }
            | InstKind::Freeze { .. } => {
                let operands: Vec<_> =
                    inst.operands().into_iter().map(|operand| self.vectors(operand)).collect();
                let on_leaf = |leaf: usize| {
                    let mut kind = kind.clone();
                    kind.operands_mut()
                        .into_iter()
                        .zip(&operands)
                        .for_each(|(operand, vectors)| *operand = vectors[leaf]);
                    b.emit_flagged(&kind, inst.flags())
                };
                (0..operands[0].len()).map(on_leaf).collect()
            }
            InstKind::Gep { source, base, indices } if !inst.ty().is_vector() => {
                let operand = |value| self.uniform(value).unwrap_or_else(|| self.vector(value));
                let address = b.gep(
                    source,
                    operand(base),
                    &indices.into_iter().map(operand).collect::<Vec<_>>(),
                );
                vec![b.splat_like(address, self.mask.lanes.ty())]
            }
            InstKind::ExtractElement { vector, index } => {
                let elements = self.vectors(vector);
                let first = elements[0].ty().poison();
                vec![elements.into_iter().zip(0..).fold(first, |picked, (element, at)| {
                    b.select(self.picks(index, at), element, picked)
                })]
            }
            InstKind::InsertElement { vector, element, index } => {
                let element = self.vector(element);
                self.vectors(vector)
                    .into_iter()
                    .zip(0..)
                    .map(|(old, at)| b.select(self.picks(index, at), element, old))
                    .collect()
            }
            InstKind::Shuffle { lhs, rhs, mask } => {
                let all = [self.vectors(lhs), self.vectors(rhs)].concat();
                mask.into_iter()
                    .map(|pick| pick.map_or(all[0].ty().poison(), |pick| all[pick as usize]))
                    .collect()
            }
            InstKind::ExtractValue { aggregate, indices } => {
                self.vectors(aggregate)[leaves::span(aggregate.ty(), &indices)].to_vec()
            }
            InstKind::InsertValue { aggregate, element, indices } => {
                let mut all = self.vectors(aggregate);
                all.splice(leaves::span(aggregate.ty(), &indices), self.vectors(element));
                all
            }
            _ => return None,
        })
    }

    /// Whether `index` names the element at `position`: one `i1`, or one for each lane.
    fn picks(&self, index: Value<'m>, position: u32) -> Value<'m> {
        let (b, index) = (self.b, self.uniform(index).unwrap_or_else(|| self.vector(index)));
        let wide = if index.ty().scalar_bits() < 32 {
            b.zext(index, index.ty().with_scalar(b.module().i32()))
        } else {
            index
        };
        b.eq(wide, position)
    }

    /// No CPU divides vectors of integers, but a float with enough digits gives the exact quotient.
    fn divide(&self, op: BinaryOp, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
        let (b, ty) = (self.b, lhs.ty());
        if ty.scalar_bits() > 32 || ty.is_bool() {
            return b.binary(op, b.freeze(lhs), self.mask.blend(b, rhs, ty.const_int(1)));
        }
        let float =
            b.module().float(if ty.scalar_bits() <= 16 { 32 } else { 64 }).vector(self.lanes);
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let convert = |value, to| {
            if signed { b.convert_signed(value, to) } else { b.convert_unsigned(value, to) }
        };
        let quotient = convert(b.div(convert(lhs, float), convert(rhs, float)), ty);
        if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) {
            quotient
        } else {
            b.sub(lhs, b.mul(quotient, rhs))
        }
    }

    /// A bit cast that changes the number of scalars, done with shifts on each lane.
    fn regroup(&self, value: Value<'m>, to: Type<'m>) -> Vec<Value<'m>> {
        let b = self.b;
        let (from_bits, to_bits) = (value.ty().scalar_bits(), to.scalar_bits());
        let (work, result) = (
            b.module().int(from_bits.max(to_bits)).vector(self.lanes),
            to.scalar().vector(self.lanes),
        );
        let pieces: Vec<_> = self
            .vectors(value)
            .into_iter()
            .map(|piece| b.zext(b.bitcast(piece, piece.ty().as_int()), work))
            .collect();
        let assemble = |index: u32| {
            let start = index * to_bits;
            let moved = |piece: u32| match (pieces[piece as usize], piece * from_bits) {
                (bits, at) if at >= start => b.shl(bits, at - start),
                (bits, at) => b.lshr(bits, start - at),
            };
            let bits = (start / from_bits..(start + to_bits).div_ceil(from_bits))
                .fold(work.zero(), |all, piece| b.or(moved(piece), all));
            b.bitcast(b.trunc(bits, result.as_int()), result)
        };
        (0..to.lanes()).map(assemble).collect()
    }
}
