//! LLVM's own instructions.
//!
//! Translators to other shading languages take signedness from types and know no unordered
//! comparisons, so signed operations get signed types and those comparisons are negations.

use ir_core::{BinaryOp, CastOp, Flags, FloatPredicate, Inst, InstKind, RmwOp, Value};
use kernel_lib::internal::pipeline::spirv::{cast, compare_ints};
use rspirv::dr::Operand;
use rspirv::spirv::{
    Capability, Decoration, MemoryAccess, MemorySemantics, Op, Scope, StorageClass, Word,
};

use super::Producer;
use super::writer::{ids, literal};

impl<'m> Producer<'_, 'm> {
    /// `None` if the passes should have left no such instruction.
    pub(super) fn instruction(&mut self, inst: Inst<'m>) -> Option<()> {
        let (op, values) = match inst.kind() {
            _ if inst.is_terminator() => return self.terminator(inst),
            InstKind::Binary { op: op @ (BinaryOp::SDiv | BinaryOp::AShr), lhs, rhs } => {
                let (ty, lhs) = self.signed(lhs)?;
                let rhs = if op == BinaryOp::SDiv { self.signed(rhs)?.1 } else { self.value(rhs)? };
                let result = self.out.compute(binary(op, false)?, ty, ids([lhs, rhs]));
                return self.define(inst, Op::Bitcast, ids([result]));
            }
            InstKind::Binary { op, lhs, rhs } => {
                if op.is_float() && !inst.flags().contains(Flags::CONTRACT) {
                    let id = self.value(*inst)?;
                    self.out.decorate(id, Decoration::NoContraction, None);
                }
                (binary(op, lhs.ty().is_bool())?, vec![lhs, rhs])
            }
            InstKind::FNeg { value } => (Op::FNegate, vec![value]),
            InstKind::ICmp { pred, lhs, rhs } => {
                (compare_ints(pred, lhs.ty().is_bool())?, vec![lhs, rhs])
            }
            InstKind::FCmp { pred, lhs, rhs } => return self.compare_floats(inst, pred, lhs, rhs),
            InstKind::Select { cond, then, otherwise } => (Op::Select, vec![cond, then, otherwise]),
            InstKind::Cast { op, value, to } if value.ty().is_bool() => (
                Op::Select,
                vec![value, to.const_int(if op == CastOp::SExt { -1 } else { 1 }), to.zero()],
            ),
            InstKind::Cast { value, to, .. } if to.is_bool() => {
                let (ty, operands) =
                    (self.ty(value.ty())?, self.operands(&[value, value.ty().const_int(1)])?);
                let low = self.out.compute(Op::BitwiseAnd, ty, operands);
                let zero = self.value(value.ty().zero())?;
                return self.define(inst, Op::INotEqual, ids([low, zero]));
            }
            InstKind::Cast { op: op @ CastOp::SiToFp, value, .. } => {
                let operands = ids([self.signed(value)?.1]);
                return self.define(inst, cast(op)?, operands);
            }
            InstKind::Cast { op: op @ CastOp::FpToSi, value, to } => {
                let (ty, operands) =
                    (self.out.int(to.scalar_bits(), true), self.operands(&[value])?);
                let result = self.out.compute(cast(op)?, ty, operands);
                return self.define(inst, Op::Bitcast, ids([result]));
            }
            InstKind::Cast { op, value, .. } => (cast(op)?, vec![value]),
            InstKind::ExtractElement { vector, index } => {
                let operands =
                    vec![Operand::IdRef(self.value(vector)?), literal(index.const_u64()? as u32)];
                return self.define(inst, Op::CompositeExtract, operands);
            }
            InstKind::InsertElement { vector, element, index } => {
                let lane = literal(index.const_u64()? as u32);
                let operands = [self.operands(&[element, vector])?, vec![lane]].concat();
                return self.define(inst, Op::CompositeInsert, operands);
            }
            InstKind::Phi { incoming, .. } => {
                let edge = |(value, from)| Some([self.value(value)?, self.label(from)]);
                let edges = incoming.into_iter().map(edge).collect::<Option<Vec<_>>>()?;
                return self.define(inst, Op::Phi, ids(edges.concat()));
            }
            // Addresses are worked out where they are used, so that none is ever in a phi.
            InstKind::Alloca { .. } | InstKind::Gep { .. } => return Some(()),
            InstKind::Load { ptr, access, .. } if access.atomic.is_some() => {
                return self.atomic(inst, Op::AtomicLoad, ptr, &[]);
            }
            InstKind::Load { ptr, access, .. } => {
                let operands =
                    [ids([self.address(ptr, inst.ty())?.0]), memory_access(access.volatile)]
                        .concat();
                return self.define(inst, Op::Load, operands);
            }
            InstKind::Store { ptr, value, access } => {
                let operands = ids([self.address(ptr, value.ty())?.0, self.value(value)?]);
                self.out.statement(Op::Store, [operands, memory_access(access.volatile)].concat());
                return Some(());
            }
            InstKind::AtomicRmw { op, ptr, value, .. } => {
                return self.atomic(inst, update(op)?, ptr, &[value]);
            }
            InstKind::Fence(atomic) => {
                let scope = if atomic.scope > ir_core::Scope::WorkGroup {
                    Scope::Device
                } else {
                    Scope::Workgroup
                };
                let operands = vec![self.scope(scope), self.semantics(0b011)];
                self.out.statement(Op::MemoryBarrier, operands);
                return Some(());
            }
            InstKind::Call { args, .. } => return self.call(inst, &args),
            _ => return None,
        };
        let operands = self.operands(&values)?;
        self.define(inst, op, operands)
    }

    /// An integer's signed type, and its value as one of those.
    fn signed(&mut self, value: Value<'m>) -> Option<(Word, Word)> {
        let (ty, operands) =
            (self.out.int(value.ty().scalar_bits(), true), self.operands(&[value])?);
        Some((ty, self.out.compute(Op::Bitcast, ty, operands)))
    }

    fn compare_floats(
        &mut self,
        inst: Inst<'m>,
        pred: FloatPredicate,
        lhs: Value<'m>,
        rhs: Value<'m>,
    ) -> Option<()> {
        use FloatPredicate::*;
        let (bool, x, y) = (self.out.bool(), self.value(lhs)?, self.value(rhs)?);
        let mut test = |op, x, y| self.out.compute(op, bool, ids([x, y]));
        let (op, operands) = match pred {
            Oeq | Une => (Op::FOrdEqual, [x, y]),
            Ogt | Ule => (Op::FOrdGreaterThan, [x, y]),
            Oge | Ult => (Op::FOrdGreaterThanEqual, [x, y]),
            Olt | Uge => (Op::FOrdLessThan, [x, y]),
            Ole | Ugt => (Op::FOrdLessThanEqual, [x, y]),
            One | Ueq => {
                (Op::LogicalOr, [test(Op::FOrdLessThan, x, y), test(Op::FOrdLessThan, y, x)])
            }
            Ord | Uno => (Op::LogicalAnd, [test(Op::FOrdEqual, x, x), test(Op::FOrdEqual, y, y)]),
            _ => return None,
        };
        if matches!(pred, Une | Ule | Ult | Uge | Ugt | Ueq | Uno) {
            let opposite = test(op, operands[0], operands[1]);
            return self.define(inst, Op::LogicalNot, ids([opposite]));
        }
        self.define(inst, op, ids(operands))
    }

    /// A relaxed atomic.
    pub(super) fn atomic(
        &mut self,
        inst: Inst<'m>,
        op: Op,
        ptr: Value<'m>,
        values: &[Value<'m>],
    ) -> Option<()> {
        if inst.ty().scalar_bits() == 64 {
            self.out.require(Capability::Int64Atomics);
        }
        let (address, class) = self.address(ptr, inst.ty())?;
        let scope = if class == StorageClass::Workgroup { Scope::Workgroup } else { Scope::Device };
        let mut operands = vec![Operand::IdRef(address), self.scope(scope), self.semantics(0)];
        if op == Op::AtomicCompareExchange {
            operands.push(self.semantics(0));
        }
        operands.extend(self.operands(values)?);
        self.define(inst, op, operands)
    }

    pub(super) fn scope(&mut self, scope: Scope) -> Operand {
        Operand::IdScope(self.out.number(scope as u32))
    }

    /// Acquires and releases the memory that OpenCL's fence flags name.
    pub(super) fn semantics(&mut self, fences: u64) -> Operand {
        let kinds = [
            MemorySemantics::WORKGROUP_MEMORY,
            MemorySemantics::UNIFORM_MEMORY,
            MemorySemantics::IMAGE_MEMORY | MemorySemantics::UNIFORM_MEMORY,
        ];
        let named = (0..).zip(kinds).filter(|(bit, _)| fences >> bit & 1 == 1);
        let all =
            named.fold(0, |all, (_, kind)| all | (kind | MemorySemantics::ACQUIRE_RELEASE).bits());
        Operand::IdMemorySemantics(self.out.number(all))
    }
}

fn memory_access(volatile: bool) -> Vec<Operand> {
    Vec::from_iter(volatile.then(|| MemoryAccess::VOLATILE.into()))
}

fn binary(op: BinaryOp, is_bool: bool) -> Option<Op> {
    Some(match (op, is_bool) {
        (BinaryOp::And, true) => Op::LogicalAnd,
        (BinaryOp::Or, true) => Op::LogicalOr,
        (BinaryOp::Xor, true) => Op::LogicalNotEqual,
        (_, true) | (BinaryOp::SRem | BinaryOp::FRem, _) => return None,
        (BinaryOp::Add, _) => Op::IAdd,
        (BinaryOp::Sub, _) => Op::ISub,
        (BinaryOp::Mul, _) => Op::IMul,
        (BinaryOp::UDiv, _) => Op::UDiv,
        (BinaryOp::SDiv, _) => Op::SDiv,
        (BinaryOp::URem, _) => Op::UMod,
        (BinaryOp::Shl, _) => Op::ShiftLeftLogical,
        (BinaryOp::LShr, _) => Op::ShiftRightLogical,
        (BinaryOp::AShr, _) => Op::ShiftRightArithmetic,
        (BinaryOp::And, _) => Op::BitwiseAnd,
        (BinaryOp::Or, _) => Op::BitwiseOr,
        (BinaryOp::Xor, _) => Op::BitwiseXor,
        (BinaryOp::FAdd, _) => Op::FAdd,
        (BinaryOp::FSub, _) => Op::FSub,
        (BinaryOp::FMul, _) => Op::FMul,
        (BinaryOp::FDiv, _) => Op::FDiv,
    })
}

fn update(op: RmwOp) -> Option<Op> {
    Some(match op {
        RmwOp::Exchange => Op::AtomicExchange,
        RmwOp::Add => Op::AtomicIAdd,
        RmwOp::Sub => Op::AtomicISub,
        RmwOp::And => Op::AtomicAnd,
        RmwOp::Or => Op::AtomicOr,
        RmwOp::Xor => Op::AtomicXor,
        RmwOp::SMax => Op::AtomicSMax,
        RmwOp::SMin => Op::AtomicSMin,
        RmwOp::UMax => Op::AtomicUMax,
        RmwOp::UMin => Op::AtomicUMin,
        _ => return None,
    })
}
