//! The arithmetic of reductions and scans.

use super::Combine;
use crate::{Builder, Type, Value};

/// One step of a reduction or a scan.
pub fn combine<'m>(b: &Builder<'m>, how: Combine, lhs: Value<'m>, rhs: Value<'m>) -> Value<'m> {
    match how {
        Combine::Add => b.add(lhs, rhs),
        Combine::Mul => b.mul(lhs, rhs),
        Combine::Min => b.min(lhs, rhs),
        Combine::Max => b.max(lhs, rhs),
        Combine::UMin => b.umin(lhs, rhs),
        Combine::UMax => b.umax(lhs, rhs),
        Combine::And => b.and(lhs, rhs),
        Combine::Or => b.or(lhs, rhs),
        Combine::Xor => b.xor(lhs, rhs),
    }
}

/// What an exclusive scan gives the first lane.
pub fn identity(how: Combine, ty: Type<'_>) -> Value<'_> {
    let signed_max = i128::MAX >> 128u32.saturating_sub(ty.scalar_bits());
    match how {
        Combine::Min if ty.is_float() => ty.const_float(f64::INFINITY),
        Combine::Max if ty.is_float() => ty.const_float(f64::NEG_INFINITY),
        Combine::Add | Combine::UMax | Combine::Or | Combine::Xor => ty.zero(),
        Combine::Mul => ty.const_int(1),
        Combine::Min => ty.const_int(signed_max),
        Combine::Max => ty.const_int(-signed_max - 1),
        Combine::UMin | Combine::And => ty.const_int(-1),
    }
}

/// The value that changes no other, not even a NaN or a negative zero.
pub fn neutral(how: Combine, ty: Type<'_>) -> Value<'_> {
    match how {
        Combine::Add if ty.is_float() => ty.const_float(-0.0),
        Combine::Min | Combine::Max if ty.is_float() => ty.const_float(f64::NAN),
        _ => identity(how, ty),
    }
}
