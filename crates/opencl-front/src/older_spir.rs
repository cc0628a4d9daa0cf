//! Brings the SPIR of compilers before LLVM 17 up to date.
//!
//! SPIR 1.2 lists its kernels' metadata under `!opencl.kernels`. Images and samplers were pointers
//! to opaque structs, which today's LLVM reads as plain pointers, so their types are recovered
//! from that metadata and carried to the builtins that take them.

use std::collections::HashMap;

use ir_core::abi::{ImageAccess, ImageDim, ImageType};
use ir_core::transform::{extend_params, inline_all};
use ir_core::{Builder, Error, Function, Inst, Linkage, Metadata, Module, Op, Result, Type, Value};

use crate::kernel_args::listed;
use crate::mangling::{SourceType, demangle};

/// Attaches each list under `!opencl.kernels` to its kernel.
pub(crate) fn attach_metadata(module: &Module) {
    for entry in module.named_metadata("opencl.kernels") {
        let Some(kernel) = entry.first().and_then(|first| first.as_constant()?.as_function())
        else {
            continue;
        };
        for list in &entry[1..] {
            if let Metadata::Tuple(list) = list
                && let [Metadata::String(kind), items @ ..] = &list[..]
                && (kind.starts_with("kernel_arg_") || kind == "reqd_work_group_size")
            {
                kernel.set_metadata(kind, items);
            }
        }
    }
}

/// Gives images and samplers the kernel form's types.
pub(crate) fn retype_images(module: &mut Module) -> Result<()> {
    let is_dated = |kernel: &Function<'_>| {
        kernel.params().iter().map(|param| param.ty()).ne(current_types(*kernel))
    };
    if !module.kernels().iter().any(is_dated) {
        return Ok(());
    }
    // Without calls and stack slots in between, each builtin's argument is the handle itself.
    let kernels = module.kernels();
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        match kernels.contains(&function) {
            true => function.attributes().add("alwaysinline"),
            false => function.set_linkage(Linkage::Internal),
        }
    }
    inline_all(module)?;
    module.run_passes("sroa")?;

    let mut handles = HashMap::new();
    for kernel in module.kernels() {
        if let Some(call) = kernel.callers().first() {
            let construct = format!("recursion through `{}`", kernel.name());
            return Err(Error::unsupported(construct, call.source_loc()));
        }
        let old = kernel.params().iter().map(|param| param.ty()).collect::<Vec<_>>();
        let lists = crate::kernel_args::LISTS.map(|list| (list, kernel.metadata(list)));
        let new = extend_params(kernel, &current_types(kernel), |b, index, param| {
            let stand_in = b.freeze(old[index].poison());
            handles.insert(stand_in, param);
            stand_in
        });
        for (list, items) in lists {
            items.inspect(|items| new.set_metadata(list, items));
        }
    }
    for builtin in module.functions().into_iter().filter(|function| !function.is_defined()) {
        redeclare(builtin, &handles)?;
    }
    let literals = module.function(SAMPLER_LITERAL).map(|f| f.callers()).unwrap_or_default();
    for stand_in in handles.keys().filter_map(|it| it.as_inst()).chain(literals) {
        match stand_in.inst_users().first() {
            Some(&user) => return Err(untraceable(user)),
            None => stand_in.erase(),
        }
    }
    Ok(())
}

const SAMPLER_LITERAL: &str = "__translate_sampler_initializer";

/// The types that today's clang would give the kernel's parameters.
fn current_types(kernel: Function<'_>) -> Vec<Type<'_>> {
    let current = |index, old: Type<'_>| {
        let spelled = listed(kernel, "kernel_arg_base_type", index)
            .or_else(|| listed(kernel, "kernel_arg_type", index))
            .filter(|_| old.is_pointer() || old.is_int())?;
        let dim = match spelled.as_str() {
            "sampler_t" => return Some(kernel.module().sampler_type()),
            "image1d_t" => ImageDim::D1,
            "image1d_buffer_t" => ImageDim::D1Buffer,
            "image1d_array_t" => ImageDim::D1Array,
            "image2d_t" => ImageDim::D2,
            "image2d_array_t" => ImageDim::D2Array,
            "image3d_t" => ImageDim::D3,
            _ => return None,
        };
        let access = match listed(kernel, "kernel_arg_access_qual", index).as_deref() {
            Some("write_only") => ImageAccess::WriteOnly,
            Some("read_write") => ImageAccess::ReadWrite,
            _ => ImageAccess::ReadOnly,
        };
        Some(kernel.module().image_type(ImageType { dim, access }))
    };
    let params = kernel.params().into_iter().enumerate();
    params.map(|(index, param)| current(index, param.ty()).unwrap_or(param.ty())).collect()
}

/// Makes the calls of a builtin that takes images or samplers pass them with their new types.
fn redeclare<'m>(builtin: Function<'m>, handles: &HashMap<Value<'m>, Value<'m>>) -> Result<()> {
    let symbol = builtin.name();
    let Some(prototype) = demangle(&symbol) else { return Ok(()) };
    let is_handle = |param: &SourceType| matches!(param, SourceType::Named(name) if name == "ocl_sampler" || name.starts_with("ocl_image"));
    if !prototype.params.iter().any(is_handle) {
        return Ok(());
    }
    builtin.set_name("");
    for call in builtin.callers() {
        let (b, mut args) = (Builder::before(call), call.args());
        for (arg, _) in args.iter_mut().zip(&prototype.params).filter(|(_, it)| is_handle(it)) {
            let handle = handles.get(arg).copied().or_else(|| literal_sampler(&b, *arg));
            *arg = handle.ok_or_else(|| untraceable(call))?;
        }
        let types: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        let current = b.module().declare_function(&symbol, call.ty().function(&types));
        let result = b.call(current, &args);
        if call.ty().is_void() { call.erase() } else { call.replace_with(result) }
    }
    Ok(())
}

/// SPIR 1.2 passes a literal's bits, and later compilers the result of a call that takes them.
fn literal_sampler<'m>(b: &Builder<'m>, old: Value<'m>) -> Option<Value<'m>> {
    let is_literal = |call: &Inst<'_>| call.callee().is_some_and(|f| f.name() == SAMPLER_LITERAL);
    let bits = old.as_inst().filter(is_literal).map_or(Some(old), |call| call.args().pop())?;
    (bits.ty() == b.module().i32()).then(|| b.op(Op::Sampler, &[bits]))
}

fn untraceable(user: Inst<'_>) -> Error {
    let construct = "choosing an image or a sampler at run time, in SPIR from before LLVM 17,";
    Error::unsupported(construct, user.source_loc())
}
