//! Gives a kernel the name, the parameters and the shared memory of a PTX entry.

use ir_core::abi::internal::Dispatch;
use ir_core::abi::{CompileOptions, Signature};
use ir_core::transform::{expand_constant_exprs, extend_params, remove_unused_symbols};
use ir_core::{
    AddressSpace, Builder, CastOp, Error, Function, InstKind, Linkage, Module, Result, Type,
    TypeKind, Value,
};
use kernel_lib::internal::pipeline::{gpu, names};

const MAX_PARAM_BYTES: u64 = 4096;
const MAX_STATIC_SHARED_BYTES: u64 = 48 << 10;
const MAX_GROUP_ITEMS: u64 = 1024;

/// Rewrites the kernel, which has no calls left but of intrinsics and math. Returns its new name.
pub(crate) fn adapt(
    module: &Module,
    signature: &Signature,
    options: &CompileOptions,
) -> Result<String> {
    let kernel = pass_local_offsets(module.kernel()?);
    module.functions().into_iter().for_each(expand_constant_exprs);
    move_local_null(kernel, options.checked);
    remove_unused_symbols(module);
    check_layouts(kernel)?;
    let refuse = |construct: String| Err(Error::unsupported(construct, kernel.source_loc()));

    if options.checked {
        gpu::promise_alignment(kernel, signature);
    } else {
        gpu::promise_constant_params(kernel);
    }
    let mut bytes = 0u64;
    for (index, param) in kernel.params().into_iter().enumerate() {
        let attributes = kernel.attributes().of_param(index);
        let ty = attributes.ty("byval").unwrap_or(param.ty());
        if ty.size() == 0 {
            return refuse("passing an empty struct, in PTX,".to_owned());
        }
        bytes = bytes.next_multiple_of(ty.align().into()) + ty.size();
    }
    if bytes > MAX_PARAM_BYTES {
        return refuse(format!(
            "passing {bytes} bytes of arguments, over PTX's {MAX_PARAM_BYTES},"
        ));
    }
    if let Some([x, y, z]) = signature.required_group_size {
        if u64::from(x).saturating_mul(y.into()).saturating_mul(z.into()) > MAX_GROUP_ITEMS {
            return refuse(format!("a work-group of more than {MAX_GROUP_ITEMS} work-items"));
        }
        // `reqntid` would forbid the short groups at the end of a range.
        kernel.attributes().set_string("nvvm.maxntid", &format!("{x},{y},{z}"));
    }

    for (index, global) in module.globals().into_iter().enumerate() {
        let Some(value) = global.initializer() else { continue };
        if is_local(global.ty()) && !value.is_undefined() {
            return refuse(format!("the initial value of the local variable `{}`", global.name()));
        }
        global.set_name(&format!("{}${index}", identifier(&global.name())));
        global.set_linkage(Linkage::Internal);
        global.clear_placement();
    }
    kernel.set_name(&identifier(&signature.name));
    Ok(kernel.name())
}

/// The nearest name that PTX allows.
pub(crate) fn identifier(name: &str) -> String {
    // NVIDIA's assembler takes the first three for keywords, and declares the last by itself.
    names::identifier(name, &["WARP_SZ", "function_name", "inlined_at", "A7"])
}

/// Refuses more shared variables than any GPU lets a kernel declare.
pub(crate) fn check_shared_memory(module: &Module) -> Result<()> {
    let shared = module.globals().into_iter().filter(|global| is_local(global.ty()));
    let bytes = shared.fold(0u64, |end, global| {
        end.next_multiple_of(global.align().into()) + global.value_type().size()
    });
    if bytes <= MAX_STATIC_SHARED_BYTES {
        return Ok(());
    }
    let construct =
        format!("declaring {bytes} bytes of local memory, over PTX's {MAX_STATIC_SHARED_BYTES},");
    Err(Error::unsupported(construct, None))
}

fn is_local(ty: Type<'_>) -> bool {
    ty == ty.module().ptr_in(AddressSpace::Local)
}

/// Turns each `local` pointer parameter into an offset from the start of dynamic shared memory.
fn pass_local_offsets(kernel: Function<'_>) -> Function<'_> {
    let module = kernel.module();
    let types: Vec<_> = kernel.params().iter().map(|param| param.ty()).collect();
    if !types.iter().copied().any(is_local) {
        return kernel;
    }
    let start = module.add_global("$dynamic_shared", module.i8().array(0), AddressSpace::Local);
    start.set_align(Dispatch::LOCAL_ALIGN as u32);
    let types: Vec<_> =
        types.iter().map(|&ty| if is_local(ty) { module.i64() } else { ty }).collect();
    extend_params(kernel, &types, |b, _, offset| {
        // This changes no offset, and tells LLVM how they are aligned.
        b.offset_ptr(*start, b.and(offset, Dispatch::LOCAL_ALIGN.wrapping_neg()))
    })
}

/// Shared memory starts at address zero, so a null `local` pointer must have another value, and
/// conversions must translate it. Only kernels that mention a null pointer pay for that.
fn move_local_null(kernel: Function<'_>, checked: bool) {
    let (module, insts) = (kernel.module(), kernel.insts());
    let generic = module.ptr_in(AddressSpace::Generic);
    let is_null = |it: &Value<'_>| (is_local(it.ty()) || it.ty() == generic) && it.is_zero();
    let Some(entry) = kernel.entry() else { return };
    let (b, local) = (Builder::at_start(entry), module.ptr_in(AddressSpace::Local));
    // Shared addresses have 32 bits in hardware, and no GPU has this much.
    let null = b.cast(CastOp::IntToPtr, module.i64().const_int(1 << 30), local);
    let null_of = |ty| if ty == local { null } else { Type::zero(ty) };
    // Checked code keeps pointers in memory in a form of its own, in which null is zero.
    let is_initial = !checked && gpu::replace_initial_nulls(module, &null_of);
    if !is_initial && !insts.iter().any(|inst| inst.operands().iter().any(is_null)) {
        return;
    }
    for inst in insts {
        inst.map_operands(|operand| if operand == local.zero() { null } else { operand });
        let InstKind::Cast { op: op @ CastOp::AddrSpaceCast, value, to } = inst.kind() else {
            continue;
        };
        let (from_null, to_null) = match (value.ty(), to) {
            pair if pair == (local, generic) => (null, generic.zero()),
            pair if pair == (generic, local) => (generic.zero(), null),
            _ => continue,
        };
        let b = Builder::before(inst);
        inst.replace_with(b.select(b.eq(value, from_null), to_null, b.cast(op, value, to)));
    }
}

/// Refuses the one kind of type that NVPTX lays out otherwise than the kernel form does.
fn check_layouts(kernel: Function<'_>) -> Result<()> {
    fn differs(ty: Type<'_>, is_field: bool) -> bool {
        match ty.kind() {
            TypeKind::Int(bits) => bits > 64 && (is_field || bits > 128),
            TypeKind::Array { element, .. } => differs(element, is_field),
            TypeKind::Struct { fields, .. } => fields.into_iter().any(|field| differs(field, true)),
            _ => false,
        }
    }
    let accessed = kernel.insts().into_iter().filter_map(|inst| match inst.kind() {
        InstKind::Gep { source: ty, .. } | InstKind::Load { ty, .. } => {
            Some((ty, inst.source_loc()))
        }
        InstKind::Store { value, .. } => Some((value.ty(), inst.source_loc())),
        _ => None,
    });
    let variables = kernel.module().globals().into_iter().map(|global| global.value_type());
    let params =
        (0..kernel.params().len()).filter_map(|i| kernel.attributes().of_param(i).ty("byval"));
    let declared = variables.chain(params).map(|ty| (ty, kernel.source_loc()));
    match accessed.chain(declared).find(|&(ty, _)| differs(ty, false)) {
        Some((ty, loc)) => {
            Err(Error::unsupported(format!("the type {ty} in memory, in PTX,"), loc))
        }
        None => Ok(()),
    }
}
