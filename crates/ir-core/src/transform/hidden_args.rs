//! Turns the operations that need the device's help into further parameters of the kernel.
//!
//! A fault becomes one store to its site's own word of the record. That needs no atomic, so it is
//! a few instructions on every target, and work-items that fault together cannot mix one's site
//! with another's detail.

use std::collections::BTreeSet;

use kernel_abi::{Hidden, Slot};

use super::{extend_params, inline_all, remove_unused_symbols};
use crate::{AddressSpace, Builder, Error, Inst, Module, Op, Result, Value};

/// Appends a parameter to the module's kernel for each [`Slot`] that it uses, and returns what the
/// device must pass. Passes that use a slot's operation, such as [`Op::BufferBytes`] or
/// [`Op::Fault`], come before this one.
///
/// ```
/// use ir_core::{Module, abi::Slot, internal::lower_hidden_args};
///
/// let text = "define spir_kernel void @size(ptr addrspace(1) %out) {
///     %bytes = call i64 @ks.buffer_bytes(i32 0)
///     store i64 %bytes, ptr addrspace(1) %out
///     ret void
/// }
/// declare i64 @ks.buffer_bytes(i32)";
/// let mut module = Module::parse("size.ll", text)?;
/// assert_eq!(lower_hidden_args(&mut module)?.slots, [Slot::BufferBytes(0)]);
/// assert_eq!(module.kernel()?.params().len(), 2);
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn lower_hidden_args(module: &mut Module) -> Result<Hidden> {
    let kernel = module.kernel()?;
    if module.ops().iter().any(|&(call, op)| uses_slot(op) && call.function() != Some(kernel)) {
        inline_all(module)?;
    }
    let mut hidden = Hidden::default();
    hidden.scratch = module.scratch_size()?;
    hidden.scratch_counts = module.kernel()?.take_scratch_counts()?;
    hidden.fault_sites = module.fault_sites()?;

    let uses = module.ops().into_iter().filter(|&(_, op)| uses_slot(op));
    let uses = uses.map(|(call, op)| Ok((call, slot_of(call, op)?))).collect::<Result<Vec<_>>>()?;
    hidden.slots = BTreeSet::from_iter(uses.iter().map(|&(_, slot)| slot)).into_iter().collect();
    if hidden.slots.is_empty() {
        return Ok(hidden);
    }
    let params = append_params(module, &hidden.slots)?;
    for (call, slot) in uses {
        let param = params[hidden.slots.partition_point(|&other| other < slot)];
        if slot == Slot::FaultRecord {
            record_fault(call, param, hidden.fault_sites.len());
        } else {
            call.replace_with(param);
        }
    }
    remove_unused_symbols(module);
    Ok(hidden)
}

fn uses_slot(op: Op) -> bool {
    use Op::*;
    matches!(op, BufferBytes | WritableBytes | Fault | Scratch | PrintfBuffer | Variables)
}

fn slot_of(call: Inst<'_>, op: Op) -> Result<Slot> {
    let kernel = call.module().kernel()?;
    let invalid = |why: &str| Error::Invalid(format!("`{}` {why}", op.name()));
    if call.function() != Some(kernel) {
        return Err(invalid("is used by a function that cannot be inlined into the kernel"));
    }
    let buffer = || {
        let index = call.args().first()?.const_u64()?;
        let space = kernel.params().get(index as usize)?.ty().address_space()?;
        (space != u32::from(AddressSpace::Private)).then_some(index as u32)
    };
    let buffer = || buffer().ok_or_else(|| invalid("takes the constant position of a buffer"));
    Ok(match op {
        Op::BufferBytes => Slot::BufferBytes(buffer()?),
        Op::WritableBytes => Slot::WritableBytes(buffer()?),
        Op::Fault => Slot::FaultRecord,
        Op::Scratch => Slot::Scratch,
        Op::PrintfBuffer => Slot::PrintfBuffer,
        _ => Slot::Variables,
    })
}

fn append_params<'m>(module: &'m Module, slots: &[Slot]) -> Result<Vec<Value<'m>>> {
    let kernel = module.kernel()?;
    let mut types: Vec<_> = kernel.params().iter().map(|param| param.ty()).collect();
    let first = types.len();
    let pointer = module.ptr_in(AddressSpace::Global);
    types.extend(slots.iter().map(|slot| if slot.is_pointer() { pointer } else { module.i64() }));
    let kernel = extend_params(kernel, &types, |_, _, param| param);
    for (index, slot) in (first..).zip(slots) {
        let name = match slot {
            Slot::BufferBytes(param) => format!("ks.bytes.{param}"),
            Slot::WritableBytes(param) => format!("ks.writable.{param}"),
            Slot::FaultRecord => "ks.faults".to_owned(),
            Slot::Scratch => "ks.scratch".to_owned(),
            Slot::PrintfBuffer => "ks.printf".to_owned(),
            Slot::Variables => "ks.variables".to_owned(),
            other => unreachable!("{other:?} is new in kernel-abi, and has no case here"),
        };
        kernel.param(index).set_name(&name);
        let attributes = kernel.attributes().of_param(index);
        attributes.add("noundef");
        if slot.is_pointer() {
            attributes.add_int("align", Slot::ALIGN.into());
        }
        // The other blocks carry data between work-items, and `noalias` would let LLVM move their
        // accesses across a barrier.
        if *slot == Slot::FaultRecord {
            attributes.add("noalias");
        }
    }
    Ok(kernel.params().split_off(first))
}

fn record_fault<'m>(call: Inst<'m>, record: Value<'m>, sites: usize) {
    let (b, i64) = (Builder::before(call), call.module().i64());
    let [site, detail] = call.args()[..] else { return };
    let word = match site.const_u64() {
        Some(site) => i64.const_int(site.min(sites as u64)),
        None => b.zext(b.umin(site, sites), i64),
    };
    b.store(b.element_ptr(i64, record, word), b.or(b.shl(detail, 1), 1));
    call.erase();
}
