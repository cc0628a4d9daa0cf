//! LLVM's own instructions.

use ir_core::{
    Access, BinaryOp, CastOp, Flags, FloatPredicate, Inst, InstKind, RmwOp, Type, Value,
};
use kernel_lib::internal::pipeline::spirv;
use rspirv::spirv::{Decoration, Op, OpenclStd100Op as Cl, StorageClass};

use super::memory::ALL_MEMORY;
use super::{Producer, class_of};
use crate::compile::math::may_be_rough;

impl<'m> Producer<'_, 'm> {
    /// `None` if SPIR-V has no such instruction.
    pub(super) fn instruction(&mut self, inst: Inst<'m>) -> Option<()> {
        let (op, operands) = match inst.kind() {
            _ if inst.is_terminator() => return self.terminator(inst),
            InstKind::Binary { op: BinaryOp::FDiv, lhs, rhs }
                if may_be_rough(inst) && inst.ty().scalar_bits() == 32 =>
            {
                return self.library(inst, Cl::half_divide, &[lhs, rhs]);
            }
            InstKind::Binary { op, lhs, rhs } => {
                if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl) {
                    self.promise_no_wrap(inst)?;
                }
                (binary(op, lhs.ty().is_bool())?, self.operands(&[lhs, rhs])?)
            }
            InstKind::FNeg { value } if value.ty().scalar_bits() == 16 && !self.entry.f16 => {
                (Op::BitwiseXor, vec![self.value(value)?, self.out.integer(16, 0x8000)])
            }
            InstKind::FNeg { value } => (Op::FNegate, vec![self.value(value)?]),
            InstKind::ICmp { pred, lhs, rhs } => {
                let op = spirv::compare_ints(pred, lhs.ty().is_bool())?;
                (op, vec![self.number(lhs)?, self.number(rhs)?])
            }
            InstKind::FCmp { pred, lhs, rhs } => match compare_floats(pred) {
                Some(op) => (op, self.operands(&[lhs, rhs])?),
                None => {
                    let known = self.out.integer(1, (pred == FloatPredicate::True).into());
                    return self.alias(inst, known);
                }
            },
            InstKind::Select { cond, then, otherwise } => {
                (Op::Select, self.operands(&[cond, then, otherwise])?)
            }
            InstKind::Cast { op, value, to } => return self.cast(inst, op, value, to),
            InstKind::ExtractElement { vector, index } => {
                (Op::CompositeExtract, vec![self.value(vector)?, index.const_u64()? as u32])
            }
            InstKind::Phi { incoming, .. } => {
                let mut edges: Vec<[u32; 2]> = Vec::new();
                for (value, from) in incoming {
                    let Some(&from) = self.labels.get(&from) else { continue };
                    // LLVM lists a block once for each of its edges, and SPIR-V only once.
                    if edges.iter().all(|&[_, listed]| listed != from) {
                        edges.push([self.value(value)?, from]);
                    }
                }
                (Op::Phi, edges.concat())
            }
            InstKind::Alloca { ty, count, align } => {
                return self.alloca(inst, ty, count.const_u64()?, align);
            }
            InstKind::Gep { source, base, indices } => {
                return self.element_address(inst, source, base, &indices);
            }
            InstKind::Load { ptr, access: Access { atomic: Some(atomic), .. }, .. } => {
                return self.atomic(inst, Op::AtomicLoad, ptr, atomic, &[]);
            }
            InstKind::Load { ptr, access, .. } => return self.load(inst, ptr, access),
            InstKind::Store { ptr, value, access } => return self.store(ptr, value, access),
            InstKind::AtomicRmw { op, ptr, value, access } => {
                return self.atomic(inst, update(op)?, ptr, access.atomic?, &[value]);
            }
            InstKind::Fence(atomic) => {
                let operands =
                    [self.scope(atomic.scope), self.semantics(atomic.ordering, ALL_MEMORY)];
                self.out.code.push(Op::MemoryBarrier, &operands);
                return Some(());
            }
            InstKind::Call { args, .. } => return self.call(inst, &args),
            _ => return None,
        };
        self.define(inst, op, &operands)
    }

    fn terminator(&mut self, inst: Inst<'m>) -> Option<()> {
        let (op, operands) = match inst.kind() {
            InstKind::Branch { cond, then, otherwise } if then != otherwise => {
                let targets = [self.labels[&then], self.labels[&otherwise]];
                (Op::BranchConditional, vec![self.value(cond)?, targets[0], targets[1]])
            }
            InstKind::Jump { to } | InstKind::Branch { then: to, .. } => {
                (Op::Branch, vec![self.labels[&to]])
            }
            InstKind::Return { value: None } => (Op::Return, Vec::new()),
            InstKind::Unreachable => (Op::Unreachable, Vec::new()),
            _ => return None,
        };
        self.out.code.push(op, &operands);
        Some(())
    }

    /// Lets the driver widen an `int` index once, and not in each iteration.
    fn promise_no_wrap(&mut self, inst: Inst<'m>) -> Option<()> {
        if inst.flags().contains(Flags::NSW) {
            let id = self.value(*inst)?;
            self.out.extension("SPV_KHR_no_integer_wrap_decoration");
            self.out.decorate(id, Decoration::NoSignedWrap, &[]);
        }
        Some(())
    }

    fn cast(&mut self, inst: Inst<'m>, op: CastOp, value: Value<'m>, to: Type<'m>) -> Option<()> {
        let (from, id) = (value.ty(), self.value(value)?);
        let op = match op {
            _ if self.ty(from)? == self.ty(to)? => return self.alias(inst, id),
            _ if from.is_bool() => {
                let one = to.const_int(if op == CastOp::SExt { -1 } else { 1 });
                let operands = self.operands(&[value, one, to.zero()])?;
                return self.define(inst, Op::Select, &operands);
            }
            _ if to.is_bool() => {
                // Only a constant expression still makes one of a pointer.
                let (from, id) = match from.is_pointer() {
                    true => (from.module().i64(), self.number(value)?),
                    false => (from, id),
                };
                let (ty, one) = (self.ty(from)?, self.value(from.const_int(1))?);
                let low = self.out.compute(Op::BitwiseAnd, ty, &[id, one]);
                return self.define(inst, Op::IEqual, &[low, one]);
            }
            CastOp::AddrSpaceCast => match (class_of(from)?, class_of(to)?) {
                (StorageClass::UniformConstant, _) | (_, StorageClass::UniformConstant) => {
                    let address = self.number(value)?;
                    return self.define(inst, Op::ConvertUToPtr, &[address]);
                }
                (StorageClass::Generic, _) => Op::GenericCastToPtr,
                (_, StorageClass::Generic) => Op::PtrCastToGeneric,
                _ => {
                    let address = self.number(value)?;
                    return self.define(inst, Op::ConvertUToPtr, &[address]);
                }
            },
            CastOp::PtrToInt | CastOp::PtrToAddr => Op::ConvertPtrToU,
            CastOp::IntToPtr => Op::ConvertUToPtr,
            _ => spirv::cast(op)?,
        };
        self.define(inst, op, &[id])
    }
}

fn binary(op: BinaryOp, is_bool: bool) -> Option<Op> {
    use BinaryOp::*;
    Some(match op {
        And if is_bool => Op::LogicalAnd,
        Or if is_bool => Op::LogicalOr,
        Xor if is_bool => Op::LogicalNotEqual,
        And => Op::BitwiseAnd,
        Or => Op::BitwiseOr,
        Xor => Op::BitwiseXor,
        Shl => Op::ShiftLeftLogical,
        LShr => Op::ShiftRightLogical,
        AShr => Op::ShiftRightArithmetic,
        Add => Op::IAdd,
        Sub => Op::ISub,
        Mul => Op::IMul,
        SDiv => Op::SDiv,
        SRem => Op::SRem,
        UDiv => Op::UDiv,
        URem => Op::UMod,
        FAdd => Op::FAdd,
        FSub => Op::FSub,
        FMul => Op::FMul,
        FDiv => Op::FDiv,
        FRem => return None,
    })
}

/// `None` for the two predicates that ignore their operands.
fn compare_floats(pred: FloatPredicate) -> Option<Op> {
    use FloatPredicate::*;
    Some(match pred {
        False | True => return None,
        Ord => Op::Ordered,
        Uno => Op::Unordered,
        Oeq => Op::FOrdEqual,
        Ueq => Op::FUnordEqual,
        One => Op::FOrdNotEqual,
        Une => Op::FUnordNotEqual,
        Olt => Op::FOrdLessThan,
        Ult => Op::FUnordLessThan,
        Ole => Op::FOrdLessThanEqual,
        Ule => Op::FUnordLessThanEqual,
        Ogt => Op::FOrdGreaterThan,
        Ugt => Op::FUnordGreaterThan,
        Oge => Op::FOrdGreaterThanEqual,
        Uge => Op::FUnordGreaterThanEqual,
    })
}

fn update(op: RmwOp) -> Option<Op> {
    use RmwOp::*;
    Some(match op {
        Exchange => Op::AtomicExchange,
        Add => Op::AtomicIAdd,
        Sub => Op::AtomicISub,
        SMin => Op::AtomicSMin,
        SMax => Op::AtomicSMax,
        UMin => Op::AtomicUMin,
        UMax => Op::AtomicUMax,
        And => Op::AtomicAnd,
        Or => Op::AtomicOr,
        Xor => Op::AtomicXor,
        _ => return None,
    })
}
