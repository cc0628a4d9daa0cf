//! Constants, and the module's variables.

use ir_core::{
    AddressSpace, BinaryOp, CastOp, Global, InstKind, Module, Result, Type, TypeKind, Value,
    ValueKind,
};
use kernel_abi::internal::Variable;
use num_bigint::BigInt;

use super::{Decoder, shape};
use crate::arithmetic::int;
use crate::code::{Cell, Part, mask, signed};
use crate::object::{Content, Object, Role};

const MAX_VARIABLE_BYTES: u64 = 1 << 30;

impl<'m> Decoder<'m> {
    /// Gives every variable an object, and then the bytes that it starts with. The `shared` ones
    /// come first, even those that the module lacks, which another kernel may leave a pointer to.
    pub(super) fn variables(&mut self, module: &'m Module, shared: &[Variable]) -> Result<()> {
        let is_own =
            |name: &str| !name.starts_with("llvm.") && shared.iter().all(|it| it.name != name);
        let own = module.globals().into_iter().filter(|global| is_own(&global.name()));
        let mut initialised = Vec::new();
        for global in shared.iter().map(|it| module.global(&it.name).ok_or(it)).chain(own.map(Ok)) {
            let global = match global {
                Ok(global) => global,
                Err(absent) => {
                    let space = if absent.read_only {
                        AddressSpace::Constant
                    } else {
                        AddressSpace::Global
                    };
                    let content = Content::All(Role::Unknown);
                    let object = Object::new(absent.name.clone(), space, 0, content);
                    self.object(object, module.ptr_in(space))?;
                    continue;
                }
            };
            let (ty, space) = (global.value_type(), space_of(global));
            if ty.size() > MAX_VARIABLE_BYTES {
                return Err(self.unsupported(format!("a variable as large as `{}`", global.name())));
            }
            let object = Object::new(source_name(global), space, ty.size(), Content::of(ty));
            let pointer = self.object(object, global.ty())?;
            let reg = self.register_with(pointer);
            self.values.insert(*global, reg);
            if space != AddressSpace::Local {
                initialised.push((pointer.origin, global));
            }
        }
        for (id, global) in initialised {
            let undefined = || format!("the undefined variable `{}`", global.name());
            let value = global.initializer().ok_or_else(|| self.unsupported(undefined()))?;
            let mut bytes = vec![0; value.ty().size() as usize];
            self.write_constant(value, &mut bytes)?;
            self.code.variables.push((id, bytes));
        }
        Ok(())
    }

    fn write_constant(&self, value: Value<'m>, bytes: &mut [u8]) -> Result<()> {
        let ty = value.ty();
        if value.is_zero() || value.is_undefined() {
            return Ok(());
        } else if ty.is_aggregate() {
            return (0..ty.member_count()).try_for_each(|index| {
                let offset = ty.member_offset(index).unwrap_or(0) as usize;
                self.write_constant(self.member(value, index)?, &mut bytes[offset..])
            });
        }
        self.check_storable(ty)?;
        for (part, cell) in self.parts(ty)?.into_iter().zip(self.constant(value)?) {
            let size = part.bytes();
            bytes[part.offset as usize..][..size].copy_from_slice(&cell.bits.to_le_bytes()[..size]);
        }
        Ok(())
    }

    /// The registers of a constant.
    pub(super) fn constant(&self, value: Value<'m>) -> Result<Vec<Cell>> {
        let ty = value.ty();
        let refusal = || self.unsupported(format!("the constant `{value:?}`"));
        let each_part = |make: fn(u8) -> Cell| {
            Ok(self.parts(ty)?.into_iter().map(|part| make(part.width)).collect())
        };
        match value.value_kind() {
            ValueKind::Zero => each_part(|_| Cell::new(0)),
            ValueKind::Undef | ValueKind::Poison => each_part(|width| Cell::undefined(width, 0)),
            ValueKind::Number if ty.scalar_bits() <= 64 => {
                Ok(vec![Cell::new(value.const_bits().ok_or_else(refusal)? as u64)])
            }
            ValueKind::Number => {
                let text = value.to_string();
                let number: Option<BigInt> = text.rsplit(' ').next().and_then(|n| n.parse().ok());
                let unsigned =
                    number.ok_or_else(refusal)? & ((BigInt::from(1) << ty.scalar_bits()) - 1_u8);
                let mut limbs: Vec<_> = unsigned.iter_u64_digits().map(Cell::new).collect();
                limbs.resize(shape::register_count(ty) as usize, Cell::new(0));
                Ok(limbs)
            }
            ValueKind::Global(_) => {
                let reg = self.values.get(&value).ok_or_else(refusal)?;
                Ok(vec![self.code.registers[*reg as usize]])
            }
            ValueKind::Alias(target) => self.constant(target),
            ValueKind::Aggregate => {
                let members = (0..ty.member_count()).map(|i| self.constant(self.member(value, i)?));
                Ok(members.collect::<Result<Vec<_>>>()?.concat())
            }
            ValueKind::Expr(InstKind::Cast { op, value, .. })
                if op == CastOp::BitCast || op == CastOp::Trunc && !ty.is_vector() =>
            {
                self.reinterpret(value, ty)
            }
            // Only `extractelement` makes a scalar of a vector and an index.
            ValueKind::Expr(InstKind::Other { .. }) if !ty.is_vector() => {
                let [vector, index] = value.operands()[..] else { return Err(refusal()) };
                let (cells, count) = (self.constant(vector)?, shape::register_count(ty) as usize);
                let lane = index.const_u64().and_then(|at| cells.chunks(count).nth(at as usize));
                lane.filter(|_| vector.ty().is_vector()).map(<[_]>::to_vec).ok_or_else(refusal)
            }
            ValueKind::Expr(kind) => {
                let width = self.width(ty, 64)?;
                let lane = |lane| self.evaluate(&kind, lane, width)?.ok_or_else(refusal);
                (0..ty.lanes() as usize).map(lane).collect()
            }
            _ => Err(refusal()),
        }
    }

    fn member(&self, value: Value<'m>, index: u64) -> Result<Value<'m>> {
        value.const_member(index).ok_or_else(|| self.unsupported(format!("the constant `{value}`")))
    }

    /// The lowest bits of a constant, as a `ty`.
    fn reinterpret(&self, value: Value<'m>, ty: Type<'m>) -> Result<Vec<Cell>> {
        let cells = self.constant(value)?.into_iter().zip(self.parts(value.ty())?);
        let mut bits = cells.flat_map(|(cell, part)| (0..part.width).map(move |at| (cell, at)));
        let gather = |part: Part| {
            let taken = (0..part.width).zip(&mut bits);
            taken.fold(Cell::new(0), |low, (to, (cell, from))| int::deposit(low, to, cell, from, 1))
        };
        Ok(self.parts(ty)?.into_iter().map(gather).collect())
    }

    /// One lane of a constant expression, if it is one that LLVM has.
    fn evaluate(&self, kind: &InstKind<'m>, lane: usize, width: u8) -> Result<Option<Cell>> {
        let scalar = |value: Value<'m>| -> Result<(Cell, u8)> {
            let width = self.width(value.ty(), 64)?;
            Ok((self.constant(value)?[if value.ty().is_vector() { lane } else { 0 }], width))
        };
        Ok(match kind.clone() {
            InstKind::Binary { op, lhs, rhs } if !BinaryOp::is_float(op) => {
                Some(int::binary(op, width, scalar(lhs)?.0, scalar(rhs)?.0))
            }
            InstKind::Cast { op, value, .. } => {
                let (cell, from) = scalar(value)?;
                Some(int::resize(op, from, width, cell))
            }
            InstKind::Gep { source, base, indices } => {
                let (mut pointer, mut ty) = (scalar(base)?.0, None);
                for index in indices {
                    let (cell, index_width) = scalar(index)?;
                    let index = signed(cell.bits, index_width) as u64;
                    let (member, offset) = match ty.map(|ty: Type<'m>| (ty, ty.kind())) {
                        Some((ty, TypeKind::Struct { .. })) => {
                            (ty.member(index).unwrap_or(ty), ty.member_offset(index).unwrap_or(0))
                        }
                        _ => {
                            let element = ty.map_or(source, super::memory::element_of);
                            (element, element.size().wrapping_mul(index))
                        }
                    };
                    pointer.bits = pointer.bits.wrapping_add(offset) & mask(width);
                    ty = Some(member);
                }
                Some(pointer)
            }
            _ => None,
        })
    }
}

/// SPIR, NVPTX and AMDGPU all number local memory 3. Constant memory is 2 or 4.
fn space_of(global: Global<'_>) -> AddressSpace {
    match global.ty().address_space() {
        Some(3) => AddressSpace::Local,
        Some(2 | 4) => AddressSpace::Constant,
        _ if global.is_read_only() => AddressSpace::Constant,
        _ => AddressSpace::Global,
    }
}

/// Clang names a function's static and local variables `FUNCTION.NAME`, perhaps with a number.
fn source_name(global: Global<'_>) -> String {
    let name = global.name();
    let is_word = |piece: &&str| piece.starts_with(|c: char| !c.is_ascii_digit());
    name.rsplit('.').find(is_word).unwrap_or(&name).to_owned()
}
