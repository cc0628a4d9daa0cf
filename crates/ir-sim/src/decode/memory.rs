//! Private variables, addresses, loads and stores.

use ir_core::{Access, AddressSpace, Function, Inst, InstKind, Result, Type, TypeKind, Value};

use super::Decoder;
use super::shape::{is_bit_packed, register_count};
use crate::code::{Cell, Instr, Reg, Transfer};
use crate::object::{Content, Object};

const MAX_PRIVATE_BYTES: u64 = 1 << 26;

/// What an array or a vector holds, even an empty one.
pub(super) fn element_of(ty: Type<'_>) -> Type<'_> {
    match ty.kind() {
        TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element,
        _ => ty,
    }
}

impl<'m> Decoder<'m> {
    pub(super) fn alloca(
        &mut self,
        alloca: Value<'m>,
        dst: Reg,
        ty: Type<'m>,
        count: Value<'m>,
    ) -> Result<()> {
        let count =
            count.const_u64().ok_or_else(|| self.unsupported("an array of variable length"))?;
        let pointer = self.private_object(alloca, ty, count)?;
        self.code.registers[dst as usize] = pointer;
        if count == 1 && is_only_loaded_and_stored(alloca, ty) {
            // It needs no memory. The registers after its own hold its uninitialised state.
            let home = self.allocate_for(ty)?;
            for part in self.parts(ty)? {
                self.register_with(Cell::undefined(part.width, pointer.origin));
            }
            self.promoted.insert(alloca, home);
        }
        self.forget(alloca)
    }

    /// Makes the variable that `ptr` points into uninitialised.
    pub(crate) fn forget(&mut self, ptr: Value<'m>) -> Result<()> {
        if let (Some(&home), Some(InstKind::Alloca { ty, .. })) =
            (self.promoted.get(&ptr), ptr.operation())
        {
            self.copy(home, home + register_count(ty), ty);
        } else {
            let ptr = self.reg(ptr)?;
            self.emit(Instr::Forget { ptr });
        }
        Ok(())
    }

    fn private_object(&mut self, pointer: Value<'m>, ty: Type<'m>, count: u64) -> Result<Cell> {
        let (start, size) = (self.code.private_bytes, ty.size().saturating_mul(count));
        self.code.private_bytes = start.saturating_add(size);
        if self.code.private_bytes > MAX_PRIVATE_BYTES {
            let limit = MAX_PRIVATE_BYTES >> 20;
            return Err(self.unsupported(format!("more than {limit} MiB of private memory")));
        }
        // Clang and LLVM's passes add suffixes such as `.addr` and `.i`.
        let name = pointer.name().split('.').next().unwrap_or_default().to_owned();
        let content = Content::Repeated(ty.size().max(1), Content::of(ty).into());
        let object = Object::new(name, AddressSpace::Private, size, content);
        self.object(Object { start: start as usize, ..object }, pointer.ty())
    }

    /// A `byval` parameter stands for the callee's own copy of what the argument points to.
    pub(super) fn copy_params_passed_by_value(&mut self, function: Function<'m>) -> Result<()> {
        for (index, param) in function.params().into_iter().enumerate() {
            if let Some(ty) = function.attributes().of_param(index).ty("byval") {
                let copy = self.private_object(param, ty, 1)?;
                let (src, dst) = (self.reg(param)?, self.register_with(copy));
                let len = self.number(ty.size());
                self.emit(Instr::CopyMemory { dst, src, len, align: [1; 2] });
                self.values.insert(param, dst);
            }
        }
        Ok(())
    }

    pub(super) fn address(
        &mut self,
        dst: Reg,
        result: Type<'m>,
        source: Type<'m>,
        base: Value<'m>,
        indices: &[Value<'m>],
    ) -> Result<()> {
        let (mut fixed, mut scaled, mut outer) = (0_u64, Vec::new(), None::<Type<'m>>);
        for &index in indices {
            let known = index.const_splat().and_then(Value::const_i64).map(|index| index as u64);
            outer = Some(match (outer, known) {
                (Some(ty), Some(field)) if matches!(ty.kind(), TypeKind::Struct { .. }) => {
                    fixed = fixed.wrapping_add(ty.member_offset(field).unwrap_or(0));
                    ty.member(field).unwrap_or(ty)
                }
                _ => {
                    let element = outer.map_or(source, element_of);
                    match known {
                        Some(index) => {
                            fixed = fixed.wrapping_add(element.size().wrapping_mul(index))
                        }
                        None => scaled.push((self.narrow(index)?, index.ty(), element.size())),
                    }
                    element
                }
            });
        }
        if fixed != 0 || scaled.is_empty() {
            scaled.push((self.number(fixed), base.module().i64(), 1));
        }
        let (first, width) = (self.reg(base)?, self.width(result, 64)?);
        for lane in 0..result.lanes() {
            let (dst, mut base) = (dst + lane, self.lane(first, base.ty(), lane)?.reg);
            for &(index, ty, scale) in &scaled {
                let index = self.lane(index, ty, lane)?;
                let (index, index_width) = (index.reg, index.width);
                self.emit(Instr::Offset { width, index_width, dst, base, index, scale });
                base = dst;
            }
        }
        Ok(())
    }

    pub(super) fn load(
        &mut self,
        dst: Reg,
        ty: Type<'m>,
        ptr: Value<'m>,
        access: Access,
    ) -> Result<()> {
        if let Some(&home) = self.promoted.get(&ptr) {
            self.copy(dst, home, ty);
        } else if is_bit_packed(ty) {
            let packed = packed_int(ty);
            let bits = self.allocate_for(packed)?;
            self.load(bits, packed, ptr, access)?;
            self.repack(dst, ty, bits, packed)?;
        } else {
            let (ptr, how) = (self.reg(ptr)?, self.transfer(ty, access)?);
            self.emit(Instr::Load { dst, ptr, how });
        }
        Ok(())
    }

    pub(super) fn store(&mut self, ptr: Value<'m>, value: Value<'m>, access: Access) -> Result<()> {
        let (mut ty, mut src) = (value.ty(), self.reg(value)?);
        if let Some(&home) = self.promoted.get(&ptr) {
            self.copy(home, src, ty);
            return Ok(());
        }
        if is_bit_packed(ty) {
            let bits = self.allocate_for(packed_int(ty))?;
            self.repack(bits, packed_int(ty), src, ty)?;
            (ty, src) = (packed_int(ty), bits);
        }
        let (ptr, how) = (self.reg(ptr)?, self.transfer(ty, access)?);
        self.emit(Instr::Store { src, ptr, how });
        Ok(())
    }

    pub(super) fn transfer(&self, ty: Type<'m>, access: Access) -> Result<Box<Transfer>> {
        self.check_storable(ty)?;
        let parts = self.parts(ty)?;
        let size = parts.last().map_or(0, |last| u64::from(last.offset) + last.bytes() as u64);
        let Access { align, volatile, atomic } = access;
        let atomic = atomic.map(|atomic| atomic.ordering);
        Ok(Transfer { parts, size, align: align.max(1), atomic, volatile }.into())
    }

    pub(super) fn check_storable(&self, ty: Type<'m>) -> Result<()> {
        match ty.kind() {
            TypeKind::Array { element, .. } => self.check_storable(element),
            TypeKind::Struct { fields, .. } => {
                fields.into_iter().try_for_each(|field| self.check_storable(field))
            }
            _ if is_bit_packed(ty) => Err(self.unsupported(format!("this access to a {ty}"))),
            _ => Ok(()),
        }
    }

    /// `llvm.masked.load` and `llvm.masked.gather`.
    pub(crate) fn masked_load(&mut self, call: Inst<'m>) -> Result<()> {
        let ([ptr, mask, otherwise], dst) = (self.args(call)?, self.reg(*call)?);
        let src = self.reg(otherwise)?;
        self.copy(dst, src, call.ty());
        let align = alignment_of(call, 0);
        self.each_enabled_lane(call.ty(), ptr, mask, align, |at, ptr, how| Instr::Load {
            dst: dst + at,
            ptr,
            how,
        })
    }

    /// `llvm.masked.store` and `llvm.masked.scatter`.
    pub(crate) fn masked_store(&mut self, call: Inst<'m>) -> Result<()> {
        let [value, ptr, mask] = self.args(call)?;
        let (src, align) = (self.reg(value)?, alignment_of(call, 1));
        self.each_enabled_lane(value.ty(), ptr, mask, align, |at, ptr, how| Instr::Store {
            src: src + at,
            ptr,
            how,
        })
    }

    fn each_enabled_lane(
        &mut self,
        ty: Type<'m>,
        ptr: Value<'m>,
        mask: Value<'m>,
        align: u32,
        access: impl Fn(u32, Reg, Box<Transfer>) -> Instr,
    ) -> Result<()> {
        self.check_storable(ty)?;
        let (first, mask, width) = (self.reg(ptr)?, self.reg(mask)?, self.width(ptr.ty(), 64)?);
        let address = self.register_with(Cell::new(0));
        for lane in 0..ty.lanes() {
            let offset = if ptr.ty().is_vector() { 0 } else { lane * ty.scalar_bits() / 8 };
            let (base, index) = (self.lane(first, ptr.ty(), lane)?.reg, self.number(offset.into()));
            let align = 1 << (align | offset).trailing_zeros();
            let how = self.transfer(ty.scalar(), Access::aligned(align))?;
            let (then, otherwise) = (self.new_label(), self.new_label());
            self.emit(Instr::Branch { cond: mask + lane, then, otherwise });
            self.place_label(then);
            self.emit(Instr::Offset {
                width,
                index_width: 64,
                dst: address,
                base,
                index,
                scale: 1,
            });
            self.emit(access(lane * register_count(ty.scalar()), address, how));
            self.place_label(otherwise);
        }
        Ok(())
    }

    /// `llvm.memcpy` and `llvm.memmove`.
    pub(crate) fn copy_memory(&mut self, call: Inst<'m>) -> Result<()> {
        let [dst, src, len] = self.args(call)?;
        let (dst, src, len) = (self.reg(dst)?, self.reg(src)?, self.narrow(len)?);
        let align = [0, 1].map(|index| alignment_of(call, index));
        self.emit(Instr::CopyMemory { dst, src, len, align });
        Ok(())
    }

    /// `llvm.memset`.
    pub(crate) fn fill_memory(&mut self, call: Inst<'m>) -> Result<()> {
        let [dst, byte, len] = self.args(call)?;
        let (dst, byte, len) = (self.reg(dst)?, self.reg(byte)?, self.narrow(len)?);
        self.emit(Instr::FillMemory { dst, byte, len, align: alignment_of(call, 0) });
        Ok(())
    }
}

fn packed_int(vector: Type<'_>) -> Type<'_> {
    vector.module().int(vector.lanes() * vector.scalar_bits())
}

fn alignment_of(call: Inst<'_>, arg: usize) -> u32 {
    call.attributes().of_param(arg).int("align").map_or(1, |align| align.clamp(1, 1 << 31) as u32)
}

fn is_only_loaded_and_stored<'m>(alloca: Value<'m>, whole: Type<'m>) -> bool {
    !whole.is_aggregate()
        && alloca.inst_users().into_iter().all(|user| match user.kind() {
            InstKind::Load { ty, .. } => ty == whole,
            InstKind::Store { value, .. } => value.ty() == whole && value != alloca,
            _ => user.intrinsic().is_some_and(|name| name.starts_with("llvm.lifetime.")),
        })
}
