//! Binds each array that is still in use to a storage buffer, in the order of the parameters, and
//! checks the device's limits.
//!
//! A few constants need no descriptor: each work-item has them in a private array.

use ir_core::abi::vulkan::{Content, Descriptor};
use ir_core::{AddressSpace, Error, InstKind, Module, Result, Value, transform};

use super::{Context, bind};
use crate::target::Array;

const MAX_PRIVATE_CONSTANT_BYTES: u64 = 128;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    transform::remove_unused_symbols(module);
    let (reflection, features) = (&mut *context.reflection, &context.options.arch.features);
    let globals = module.globals();
    let mut arrays: Vec<_> = globals.iter().filter_map(|&it| Some((Array::of(it)?, it))).collect();
    arrays.sort_by_key(|&(array, _)| array);
    for (array, global) in arrays {
        let content = match (array, global.initializer()) {
            (Array::Buffer(param), _) => Content::Param(param),
            (Array::LoopFlag, _) => Content::LoopFlag,
            (Array::Constants, Some(words)) if words.ty().size() > MAX_PRIVATE_CONSTANT_BYTES => {
                let word =
                    |at| words.const_member(at).and_then(Value::const_u64).unwrap_or(0) as u32;
                Content::Constants(
                    (0..words.ty().member_count()).flat_map(|at| word(at).to_le_bytes()).collect(),
                )
            }
            _ => continue,
        };
        let descriptor = Descriptor::StorageBuffer { read_only: is_only_read(*global) };
        global.set_name(&Array::Bound(bind(&mut reflection.bindings, descriptor, content)).name());
    }

    let locals =
        globals.iter().filter(|it| it.ty().address_space() == Some(AddressSpace::Local.into()));
    let local_bytes: u64 = locals.map(|it| it.value_type().size()).sum();
    let fixed_bytes: u64 = context.options.local_bytes.iter().map(|it| u64::from(it.1)).sum();
    let is_storage = |descriptor| matches!(descriptor, Descriptor::StorageBuffer { .. });
    let buffers = reflection.bindings.iter().filter(|it| is_storage(it.descriptor)).count() as u64;
    for (used, limit, what) in [
        (local_bytes + fixed_bytes, features.max_local_bytes, "bytes of local memory"),
        (buffers, features.max_storage_buffers, "storage buffers"),
    ] {
        if used > limit.into() {
            let construct = format!("using {used} {what} on a device that has {limit}");
            return Err(Error::unsupported(construct, module.kernel()?.source_loc()));
        }
    }
    reflection.local_bytes = local_bytes as u32;
    Ok(())
}

fn is_only_read(pointer: Value<'_>) -> bool {
    pointer.users().into_iter().all(|user| match user.operation() {
        Some(InstKind::Load { access, .. }) => access.atomic.is_none(),
        Some(InstKind::Gep { .. }) => is_only_read(user),
        _ => false,
    })
}
