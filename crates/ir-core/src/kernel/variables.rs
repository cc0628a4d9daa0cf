//! Lays out a program's variables in global memory, and works out their first bytes.
//!
//! The block holds each writable variable. It also holds the constants that pointers join to them:
//! one whose value points into the block, and all of them if a variable can hold a pointer, since
//! one kernel may store a constant's address there for another to follow.

use kernel_abi::ProgramVariables;
use kernel_abi::internal::{Variable, VariablePointer};
use rustc_hash::FxHashMap;

use crate::{
    AddressSpace, BinaryOp, CastOp, Error, Global, InstKind, Module, Result, Type, TypeKind, Value,
    ValueKind,
};

/// The most bytes that a program's variables may take.
const SIZE_LIMIT: u64 = 1 << 30;

/// The layout of the module's program-scope variables, if it has any. Unnamed ones get names.
pub(super) fn lay_out(module: &Module) -> Result<Option<ProgramVariables>> {
    let members = members(module);
    (!members.is_empty()).then(|| lay_out_globals(&members)).transpose()
}

/// Lays out these globals as one block, in order. Unnamed ones get names.
///
/// Fails if one has no initial value, or one that points outside the block.
pub fn lay_out_globals(members: &[Global<'_>]) -> Result<ProgramVariables> {
    let mut layout = ProgramVariables::default();
    for member in members {
        if member.name().is_empty() {
            member.set_name("variable");
        }
        let (size, align) = (member.value_type().size(), member.align());
        let align = align.max(member.value_type().align());
        let offset = layout.bytes().next_multiple_of(align.into());
        if offset.saturating_add(size) > SIZE_LIMIT {
            let construct =
                format!("having more than {SIZE_LIMIT} bytes of program-scope variables");
            return Err(Error::unsupported(construct, None));
        }
        let (name, read_only) = (member.name(), !is_variable(*member));
        layout.variables.push(Variable { name, offset, size, align, read_only });
    }
    let indices = members.iter().enumerate().map(|(index, &member)| (*member, index)).collect();
    let mut writer = Writer { layout, indices };
    for (index, member) in members.iter().enumerate() {
        let offset = writer.layout.variables[index].offset;
        member.initializer().and_then(|value| writer.write(offset, value)).ok_or_else(|| {
            Error::unsupported(format!("the initial value of `{}`", member.name()), None)
        })?;
    }
    Ok(writer.layout)
}

/// Whether kernels can write `global`, and later launches see that.
pub(super) fn is_variable(global: Global<'_>) -> bool {
    global.ty().address_space() == Some(AddressSpace::Global.into()) && !global.is_read_only()
}

fn members(module: &Module) -> Vec<Global<'_>> {
    let shared = [AddressSpace::Global, AddressSpace::Constant].map(|space| Some(space.into()));
    let (mut members, mut constants): (Vec<_>, Vec<_>) = module
        .globals()
        .into_iter()
        .filter(|g| shared.contains(&g.ty().address_space()) && !g.name().starts_with("llvm."))
        .filter(|g| g.initializer().is_some())
        .partition(|&global| is_variable(global));
    let has_pointers = |global: &Global<'_>| {
        holds_pointer(global.value_type()) || global.initializer().is_some_and(mentions_global)
    };
    let points_at_variable = |constant: &Global<'_>| {
        let value = constant.initializer().filter(|&value| mentions_global(value));
        value.is_some_and(|value| members.iter().any(|member| value.mentions(**member)))
    };
    if members.iter().any(has_pointers) || constants.iter().any(points_at_variable) {
        members.append(&mut constants);
    }
    members
}

fn holds_pointer(ty: Type<'_>) -> bool {
    match ty.kind() {
        TypeKind::Pointer(_) => true,
        TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => {
            holds_pointer(element)
        }
        TypeKind::Struct { fields, .. } => fields.into_iter().any(holds_pointer),
        _ => false,
    }
}

fn mentions_global(constant: Value<'_>) -> bool {
    constant.as_global().is_some() || constant.operands().into_iter().any(mentions_global)
}

struct Writer<'m> {
    layout: ProgramVariables,
    indices: FxHashMap<Value<'m>, usize>,
}

impl<'m> Writer<'m> {
    /// Records `value` at `offset`, or gives `None` if only a linker could work it out.
    fn write(&mut self, offset: u64, value: Value<'m>) -> Option<()> {
        let ty = value.ty();
        if value.is_zero() || value.is_undefined() {
            return Some(());
        }
        if ty.is_aggregate() || ty.is_vector() {
            let stride = ty.member(0)?.size();
            if ty.is_vector() && u64::from(ty.scalar_bits()) < 8 * stride && !ty.is_pointer() {
                return None;
            }
            let is_struct = matches!(ty.kind(), TypeKind::Struct { .. });
            return (0..ty.member_count()).try_for_each(|index| {
                let at = if is_struct { ty.member_offset(index)? } else { index * stride };
                self.write(offset + at, value.const_member(index)?)
            });
        }
        let (target, number) = self.evaluate(value)?;
        let size = ty.store_size() as usize;
        match (target, self.layout.data.last_mut()) {
            (Some(_), _) if size != 8 => return None,
            (Some(target), _) => {
                self.layout.pointers.push(VariablePointer {
                    offset,
                    target,
                    addend: number as i64,
                });
            }
            (None, Some((start, run))) if *start + run.len() as u64 == offset => {
                run.extend(number.to_le_bytes().get(..size)?);
            }
            (None, _) => self.layout.data.push((offset, number.to_le_bytes().get(..size)?.into())),
        }
        Some(())
    }

    /// A scalar constant as a number, which is added to a variable's address if there is an index.
    fn evaluate(&self, value: Value<'m>) -> Option<(Option<usize>, u128)> {
        match value.value_kind() {
            ValueKind::Number => Some((None, value.const_bits()?)),
            ValueKind::Zero => Some((None, 0)),
            ValueKind::Global(_) => Some((Some(*self.indices.get(&value)?), 0)),
            ValueKind::Expr(InstKind::Cast {
                op: CastOp::AddrSpaceCast | CastOp::PtrToInt | CastOp::IntToPtr,
                value,
                ..
            }) => self.evaluate(value),
            ValueKind::Expr(InstKind::Binary { op: BinaryOp::Add, lhs, rhs }) => {
                let (target, number) = self.evaluate(lhs)?;
                Some((target, number.wrapping_add(rhs.const_bits()?)))
            }
            ValueKind::Expr(InstKind::Gep { source, base, indices }) => {
                let (target, number) = self.evaluate(base)?;
                Some((target, number.wrapping_add_signed(gep_offset(source, &indices)?.into())))
            }
            _ => None,
        }
    }
}

fn gep_offset(source: Type<'_>, indices: &[Value<'_>]) -> Option<i64> {
    let Some((first, rest)) = indices.split_first() else { return Some(0) };
    let (mut ty, mut offset) = (source, first.const_i64()?.wrapping_mul(source.size() as i64));
    for index in rest {
        let index = index.const_i64()?;
        let (member, at) = if matches!(ty.kind(), TypeKind::Struct { .. }) {
            (ty.member(index as u64)?, ty.member_offset(index as u64)? as i64)
        } else {
            (ty.member(0)?, index.wrapping_mul(ty.member(0)?.size() as i64))
        };
        (ty, offset) = (member, offset.wrapping_add(at));
    }
    Some(offset)
}
