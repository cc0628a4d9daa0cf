//! Gives a kernel the parameters, the name and the attributes of an HSA entry point.

use ir_core::abi::internal::Dispatch;
use ir_core::abi::{CompileOptions, Signature};
use ir_core::transform::extend_params;
use ir_core::{AddressSpace, Error, Linkage, Metadata, Module, Result};
use kernel_lib::internal::pipeline::{gpu, names};

use super::spaces::{FUTURE_ARGUMENTS, LDS};
use crate::builder::AMDGPU_KERNEL;

const MAX_PARAM_BYTES: u64 = 4096;
const MAX_LOCAL_BYTES: u64 = 64 << 10;
const MAX_GROUP_ITEMS: u64 = 1024;

/// Turns each `local` pointer into an offset from the start of dynamic LDS, and each struct into a
/// copy of its place in the argument block.
pub(super) fn adapt_params(
    module: &Module,
    signature: &Signature,
    options: &CompileOptions,
) -> Result<()> {
    let (kernel, local) = (module.kernel()?, module.ptr_in(AddressSpace::Local));
    let refuse = |construct: String| Err(Error::unsupported(construct, kernel.source_loc()));
    for global in module.globals() {
        if global.ty() == local && global.initializer().is_some_and(|it| !it.is_undefined()) {
            return refuse(format!("the initial value of the local variable `{}`", global.name()));
        }
        global.set_linkage(Linkage::Internal);
        global.clear_placement();
    }
    if options.checked {
        gpu::promise_alignment(kernel, signature);
    } else {
        gpu::promise_constant_params(kernel);
    }

    let (mut types, mut structs, mut bytes) = (Vec::new(), Vec::new(), 0u64);
    for (index, param) in kernel.params().into_iter().enumerate() {
        let attributes = kernel.attributes().of_param(index);
        let by_value = attributes.ty("byval");
        let ty = by_value.unwrap_or(param.ty());
        let align = by_value.and(attributes.int("align")).map_or(ty.align(), |align| align as u32);
        bytes = bytes.next_multiple_of(align.max(1).into()).saturating_add(ty.size());
        structs.push(by_value.map(|ty| (ty, align)));
        types.push(match by_value {
            Some(_) => module.ptr_in(FUTURE_ARGUMENTS),
            None if ty == local => module.i64(),
            None => ty,
        });
    }
    if bytes > MAX_PARAM_BYTES {
        return refuse(format!(
            "passing {bytes} bytes of arguments, over HIP's {MAX_PARAM_BYTES},"
        ));
    }

    let dynamic = module.add_global("dynamic.lds", module.i8().array(0), AddressSpace::Local);
    dynamic.set_align(Dispatch::LOCAL_ALIGN as u32);
    let kernel = extend_params(kernel, &types, |b, index, param| match structs[index] {
        Some((ty, align)) => {
            let copy = b.alloca_aligned(ty, align.max(ty.align()));
            b.memcpy(copy, param, ty.size(), align);
            copy
        }
        // This changes no offset, and tells LLVM how they are aligned.
        None => b.offset_ptr(*dynamic, b.and(param, Dispatch::LOCAL_ALIGN.wrapping_neg())),
    });
    for (index, passed) in structs.into_iter().enumerate() {
        if let Some((ty, align)) = passed {
            kernel.attributes().of_param(index).add_type("byref", ty);
            kernel.attributes().of_param(index).add_int("align", align.into());
        }
    }
    Ok(())
}

/// Makes the retargeted kernel an entry point, and returns its name.
pub(super) fn finish(
    module: &Module,
    signature: &Signature,
    options: &CompileOptions,
) -> Result<String> {
    let kernel = module.kernel()?;
    let required = signature.required_group_size.map(|size| size.map(u64::from));
    let items = required.map_or(MAX_GROUP_ITEMS, |[x, y, z]| x.saturating_mul(y).saturating_mul(z));
    if items > MAX_GROUP_ITEMS {
        let construct = format!("a work-group of more than {MAX_GROUP_ITEMS} work-items");
        return Err(Error::unsupported(construct, None));
    }
    // With this, the runtime would refuse the short groups at the end of a range.
    if !signature.uniform_groups {
        kernel.remove_metadata("reqd_work_group_size");
    }
    let least = if required.is_some() && signature.uniform_groups { items } else { 1 };
    let attributes = kernel.attributes();
    attributes.set_string("amdgpu-flat-work-group-size", &format!("{least},{items}"));
    attributes.set_string("uniform-work-group-size", "true");
    attributes.remove("frame-pointer");
    if options.flush_denormals {
        attributes.set_string("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
    kernel.set_call_conv(AMDGPU_KERNEL);

    // The descriptor's symbol is the kernel's with `.kd` added, which no variable may take.
    for (index, global) in module.globals().into_iter().enumerate() {
        global.set_name(&format!("{}.{index}", symbol(&global.name())));
    }
    kernel.set_name(&symbol(&signature.name));
    let number = |number: i32| Metadata::Constant(module.i32().const_int(number));
    let key = Metadata::String("amdhsa_code_object_version".to_owned());
    module.add_named_metadata("llvm.module.flags", &[number(1), key, number(500)]);
    Ok(kernel.name())
}

/// The nearest C identifier that the linker does not define by itself.
fn symbol(name: &str) -> String {
    names::identifier(name, &["_GLOBAL_OFFSET_TABLE_", "_DYNAMIC"])
}

/// Refuses more local variables than any chip has room for.
pub(super) fn check_local_memory(module: &Module) -> Result<()> {
    let local = module.globals().into_iter().filter(|global| global.ty() == module.ptr_in(LDS));
    let bytes = local.map(|global| global.value_type().size()).fold(0, u64::saturating_add);
    if bytes <= MAX_LOCAL_BYTES {
        return Ok(());
    }
    let construct =
        format!("declaring {bytes} bytes of local memory, over AMDGPU's {MAX_LOCAL_BYTES},");
    Err(Error::unsupported(construct, None))
}
