//! The instructions that Vulkan's dialect of SPIR-V and OpenCL's have in common.
//!
//! All else about the two differs: one has arrays of words and nested control flow, and the other
//! has addresses and jumps. Each back end therefore has its own producer.

use ::spirv::Op;
use ir_core::kernel::Combine;
use ir_core::{CastOp, IntPredicate};

/// The sub-group instruction that combines values in this way.
pub fn combination(how: Combine, is_float: bool) -> Option<Op> {
    Some(match (how, is_float) {
        (Combine::Add, true) => Op::GroupNonUniformFAdd,
        (Combine::Mul, true) => Op::GroupNonUniformFMul,
        (Combine::Min, true) => Op::GroupNonUniformFMin,
        (Combine::Max, true) => Op::GroupNonUniformFMax,
        (_, true) => return None,
        (Combine::Add, _) => Op::GroupNonUniformIAdd,
        (Combine::Mul, _) => Op::GroupNonUniformIMul,
        (Combine::Min, _) => Op::GroupNonUniformSMin,
        (Combine::Max, _) => Op::GroupNonUniformSMax,
        (Combine::UMin, _) => Op::GroupNonUniformUMin,
        (Combine::UMax, _) => Op::GroupNonUniformUMax,
        (Combine::And, _) => Op::GroupNonUniformBitwiseAnd,
        (Combine::Or, _) => Op::GroupNonUniformBitwiseOr,
        (Combine::Xor, _) => Op::GroupNonUniformBitwiseXor,
    })
}

/// A cast between numbers.
pub fn cast(op: CastOp) -> Option<Op> {
    Some(match op {
        CastOp::Trunc | CastOp::ZExt => Op::UConvert,
        CastOp::SExt => Op::SConvert,
        CastOp::FpToUi => Op::ConvertFToU,
        CastOp::FpToSi => Op::ConvertFToS,
        CastOp::UiToFp => Op::ConvertUToF,
        CastOp::SiToFp => Op::ConvertSToF,
        CastOp::FpTrunc | CastOp::FpExt => Op::FConvert,
        CastOp::BitCast => Op::Bitcast,
        _ => return None,
    })
}

/// A comparison of integers or of `bool`s, which have no order.
pub fn compare_ints(pred: IntPredicate, is_bool: bool) -> Option<Op> {
    Some(match pred {
        IntPredicate::Eq if is_bool => Op::LogicalEqual,
        IntPredicate::Ne if is_bool => Op::LogicalNotEqual,
        _ if is_bool => return None,
        IntPredicate::Eq => Op::IEqual,
        IntPredicate::Ne => Op::INotEqual,
        IntPredicate::Ugt => Op::UGreaterThan,
        IntPredicate::Uge => Op::UGreaterThanEqual,
        IntPredicate::Ult => Op::ULessThan,
        IntPredicate::Ule => Op::ULessThanEqual,
        IntPredicate::Sgt => Op::SGreaterThan,
        IntPredicate::Sge => Op::SGreaterThanEqual,
        IntPredicate::Slt => Op::SLessThan,
        IntPredicate::Sle => Op::SLessThanEqual,
    })
}
