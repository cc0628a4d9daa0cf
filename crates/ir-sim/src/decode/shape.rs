//! How types are flattened into registers.

use ir_core::{Result, Type, TypeKind};

use super::Decoder;
use crate::code::{Lanes, Number, Part, Reg};

/// The registers that a value of this type takes. It saturates.
pub(super) fn register_count(ty: Type<'_>) -> u32 {
    match ty.kind() {
        TypeKind::Void => 0,
        TypeKind::Int(bits) => bits.div_ceil(64),
        TypeKind::Vector { element, lanes } => register_count(element).saturating_mul(lanes),
        TypeKind::Array { element, len } => {
            register_count(element).saturating_mul(len.try_into().unwrap_or(u32::MAX))
        }
        TypeKind::Struct { fields, .. } => {
            fields.into_iter().map(register_count).fold(0, u32::saturating_add)
        }
        _ => 1,
    }
}

/// The number of registers before the member at `path`.
pub(super) fn member_index(mut ty: Type<'_>, path: &[u32]) -> u32 {
    let mut before = 0;
    for &index in path {
        let member = ty.member(index.into()).unwrap_or(ty);
        before += match ty.kind() {
            TypeKind::Struct { fields, .. } => {
                fields.into_iter().take(index as usize).map(register_count).sum()
            }
            _ => register_count(member) * index,
        };
        ty = member;
    }
    before
}

/// The bits in a lane. Images and samplers are 64-bit handles.
pub(super) fn lane_bits(ty: Type<'_>) -> u32 {
    if matches!(ty.kind(), TypeKind::Target { .. }) { 64 } else { ty.scalar_bits() }
}

/// Whether this is a vector whose lanes share bytes in memory.
pub(super) fn is_bit_packed(ty: Type<'_>) -> bool {
    ty.is_vector() && !ty.scalar_bits().is_multiple_of(8)
}

impl<'m> Decoder<'m> {
    /// The registers of a type, in order. For a bit-packed vector, only their widths hold.
    pub(super) fn parts(&self, ty: Type<'m>) -> Result<Vec<Part>> {
        if register_count(ty) as usize > super::MAX_REGISTERS {
            return Err(self.unsupported(format!("a value of type {ty}")));
        }
        let mut parts = Vec::new();
        self.collect_parts(ty, 0, &mut parts)?;
        Ok(parts)
    }

    fn collect_parts(&self, ty: Type<'m>, offset: u32, parts: &mut Vec<Part>) -> Result<()> {
        match ty.kind() {
            _ if register_count(ty) == 0 => {}
            TypeKind::Vector { element, lanes } => {
                for lane in 0..lanes {
                    self.collect_parts(element, offset + lane * element.scalar_bits() / 8, parts)?;
                }
            }
            TypeKind::Array { .. } | TypeKind::Struct { .. } => {
                for index in 0..ty.member_count() {
                    let member = ty.member(index).unwrap_or(ty);
                    let at = offset + ty.member_offset(index).unwrap_or(0) as u32;
                    self.collect_parts(member, at, parts)?;
                }
            }
            TypeKind::Int(_)
            | TypeKind::Float(_)
            | TypeKind::Pointer(_)
            | TypeKind::Target { .. } => {
                let bits = lane_bits(ty);
                parts.extend((0..bits).step_by(64).map(|low| Part {
                    offset: offset + low / 8,
                    width: (bits - low).min(64) as u8,
                }));
            }
            _ => return Err(self.unsupported(format!("the type {ty}"))),
        }
        Ok(())
    }

    /// The width of a lane that is a number of up to `limit` bits.
    pub(super) fn width(&self, ty: Type<'m>, limit: u32) -> Result<u8> {
        match ty.scalar().kind() {
            TypeKind::Int(_)
            | TypeKind::Float(_)
            | TypeKind::Pointer(_)
            | TypeKind::Target { .. }
                if lane_bits(ty) <= limit =>
            {
                Ok(lane_bits(ty) as u8)
            }
            _ => Err(self.unsupported(format!("this use of the type {ty}"))),
        }
    }

    /// A lane of the value of type `ty` at `first`. A scalar stands for all lanes.
    pub(super) fn lane(&self, first: Reg, ty: Type<'m>, lane: u32) -> Result<Number> {
        let skipped = if ty.is_vector() { lane * register_count(ty.scalar()) } else { 0 };
        Ok(Number { reg: first + skipped, width: self.width(ty, 128)? })
    }

    pub(super) fn lanes(&self, reg: Reg, ty: Type<'m>) -> Result<Lanes> {
        if ty.is_void() {
            return Ok(Lanes::default());
        }
        Ok(Lanes { reg, count: ty.lanes(), width: self.width(ty, 64)?, float: ty.is_float() })
    }
}
