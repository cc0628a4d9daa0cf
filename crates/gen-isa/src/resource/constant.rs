//! Loads whose buffer and offset are known, which a driver can push into registers or fold.

use ir_core::analysis::Address;
use ir_core::{BinaryOp, CastOp, Inst, InstKind, Value};

use crate::{BufferType, Intrinsic, Origin, ResourceSpace};

/// The bytes from `base` to `address`, or from zero without a base, if that is a constant.
///
/// ```
/// let module = ir_core::Module::parse("f.ll", "define ptr @f(ptr %p) {
///     %field = getelementptr { i32, double }, ptr %p, i64 2, i32 1
///     ret ptr %field }")?;
/// let f = module.function("f").unwrap();
/// assert_eq!(gen_isa::constant_offset(*f.insts()[0], Some(f.param(0))), Some(40));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[doc(alias("EvalConstantAddress", "getConstantBufferLoadOffset"))]
pub fn constant_offset<'m>(mut address: Value<'m>, base: Option<Value<'m>>) -> Option<u32> {
    use CastOp::{AddrSpaceCast, BitCast, IntToPtr, PtrToInt};
    let mut offset = 0i64;
    // Code that never runs can add to its own result.
    for _ in 0..1024 {
        let (rest, step) = match address.operation() {
            _ if Some(address) == base => return offset.try_into().ok(),
            None if base.is_none() => {
                let start = if address.is_zero() { 0 } else { address.const_u64()? };
                return offset.checked_add_unsigned(start)?.try_into().ok();
            }
            Some(InstKind::Cast {
                op: BitCast | AddrSpaceCast | IntToPtr | PtrToInt,
                value,
                ..
            }) => (value, 0),
            Some(InstKind::Binary { op: BinaryOp::Add, lhs, rhs }) => (lhs, rhs.const_i64()?),
            Some(InstKind::Gep { source, base, indices }) => {
                let step = Address::of_gep(source, base, &indices);
                (base, step.terms.is_empty().then_some(step.constant)?)
            }
            _ => return None,
        };
        (address, offset) = (rest, offset.checked_add(step)?);
    }
    None
}

/// A load from a resource whose number is known, and that nothing writes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DirectLoad<'m> {
    /// The resource.
    pub space: ResourceSpace,
    /// The address in it.
    pub pointer: Value<'m>,
}

impl<'m> DirectLoad<'m> {
    /// A load from a constant buffer or a texture, or one that is marked as invariant.
    #[doc(alias = "IsReadOnlyLoadDirectCB")]
    pub fn read_only(inst: Inst<'m>) -> Option<Self> {
        let InstKind::Load { ptr: pointer, .. } = inst.kind() else { return None };
        let space = pointer.ty().address_space().filter(|&it| ResourceSpace::is_stateful(it))?;
        let space = ResourceSpace::decode(space).filter(|space| space.direct)?;
        let is_read_only =
            matches!(space.buffer_type, BufferType::ConstantBuffer | BufferType::Resource);
        (is_read_only || inst.metadata("invariant.load").is_some())
            .then_some(Self { space, pointer })
    }

    /// A load from a constant buffer.
    #[doc(alias = "IsLoadFromDirectCB")]
    pub fn of_constant_buffer(inst: Inst<'m>) -> Option<Self> {
        Self::read_only(inst).filter(|load| load.space.buffer_type == BufferType::ConstantBuffer)
    }
}

/// The bytes of a constant buffer that a load reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ConstantAddress {
    /// The buffer's number, or where its address is, if it has an [`origin`](Self::origin) that is
    /// not bound.
    pub buffer: u32,
    /// What tracing found, if the address space does not name the buffer.
    pub origin: Option<Origin>,
    /// The first byte.
    pub offset: u32,
    /// The number of bytes.
    pub bytes: u32,
}

impl ConstantAddress {
    /// What a load or a raw load reads, if that is known.
    ///
    /// A buffer whose address arrives in a register counts only if `static_addresses` has that
    /// register's offset in bytes: the driver must promise that its contents do not change.
    #[doc(alias = "getConstantAddress")]
    pub fn of(inst: Inst<'_>, static_addresses: &[u32]) -> Option<Self> {
        use BufferType::*;
        let (pointer, raw_offset) = match inst.kind() {
            InstKind::Load { ptr, .. } => (ptr, None),
            _ => {
                let raw = Intrinsic::of(inst)?.raw_access().filter(|raw| raw.stored.is_none())?;
                (raw.buffer, Some(raw.offset))
            }
        };
        let space = ResourceSpace::decode(pointer.ty().address_space()?)?;
        let (buffer, traced) = match space.buffer_type {
            ConstantBuffer if space.direct => (space.id.into(), None),
            StatelessReadOnly | BindlessConstantBuffer | SshBindlessConstantBuffer => {
                let (origin, source) = Origin::of(pointer)?;
                let buffer = match origin {
                    Origin::Bound(binding) if binding.buffer_type == ConstantBuffer => binding.id,
                    Origin::Register(word) if static_addresses.contains(&word.checked_mul(4)?) => {
                        word
                    }
                    Origin::RootConstant(offset) => offset,
                    _ => return None,
                };
                (buffer, Some((origin, source)))
            }
            _ => return None,
        };
        let from_source = || constant_offset(pointer, traced.map(|it| it.1));
        let offset = match raw_offset {
            // A handle that was moved from its source names another buffer.
            Some(_) if traced.is_some() && from_source() != Some(0) => return None,
            Some(offset) => constant_offset(offset, None)?,
            None => from_source()
                .or_else(|| constant_offset(pointer, Some(crate::trace_pointer(pointer)?)))?,
        };
        let bytes = inst.ty().store_size().try_into().ok()?;
        Some(Self { buffer, origin: traced.map(|it| it.0), offset, bytes })
    }
}
