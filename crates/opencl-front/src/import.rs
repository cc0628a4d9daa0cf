//! Turns a SPIR module into the kernel form.

use ir_core::{Builder, CallConv, CastOp, InstKind, Linkage, Module, Program, Value};

use crate::{Result, blocks, builtins, events, intrinsics, kernel_args, older_spir};

/// Takes any compiler's SPIR output for spir64, or a module that is in the kernel form already.
///
/// A call of a function that is neither defined nor a builtin is refused only when a kernel that
/// makes it is taken from the program.
///
/// ```
/// let text = "define spir_kernel void @number(ptr addrspace(1) %out) {
///     %id = call spir_func i64 @_Z13get_global_idj(i32 0)
///     %at = getelementptr i64, ptr addrspace(1) %out, i64 %id
///     store i64 %id, ptr addrspace(1) %at
///     ret void
/// }
/// declare spir_func i64 @_Z13get_global_idj(i32)";
/// let program = opencl_front::import(ir_core::Module::parse("number.ll", text)?)?;
/// assert!(program.to_module()?.to_string().contains("@ks.global_id.x()"));
/// # Ok::<(), opencl_front::Error>(())
/// ```
pub fn import(mut module: Module) -> Result<Program> {
    module.verify()?;
    ir_core::internal::check_version(&module)?;
    // Another target is left for `Program::new` to refuse, since its builtins have other types.
    let triple = module.triple();
    if !triple.is_empty() && !triple.starts_with("spir64") && !triple.starts_with("spirv64") {
        return Ok(Program::new(module)?);
    }
    if module.named_metadata("ks.version").is_empty() {
        tidy_functions(&module);
        older_spir::attach_metadata(&module);
        older_spir::retype_images(&mut module)?;
        kernel_args::adopt(&module);
        blocks::forget_addresses(&module);
        freeze_conversions(&module);
    }
    intrinsics::lower(&module);
    builtins::lower(&module)?;
    Ok(Program::new(events::remove(module)?)?)
}

fn tidy_functions(module: &Module) {
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        // A C99 `inline` function has no other definition to fall back on.
        if function.linkage() == Linkage::AvailableExternally {
            function.set_linkage(Linkage::Internal);
        }
        if function.call_conv() != CallConv::SPIR_KERNEL {
            function.set_call_conv(CallConv::C);
        }
        // What -O0 leaves, and what only suits the compiler's own target.
        for name in ["optnone", "noinline", "frame-pointer", "target-cpu", "target-features"] {
            function.attributes().remove(name);
        }
    }
}

/// OpenCL gives some value for a float that is out of an integer's range, but LLVM gives poison,
/// and to branch on that is undefined.
fn freeze_conversions(module: &Module) {
    for inst in module.functions().into_iter().flat_map(|function| function.insts()) {
        if let InstKind::Cast { op: CastOp::FpToSi | CastOp::FpToUi, .. } = inst.kind() {
            let users = inst.inst_users();
            let frozen = Builder::after(inst).freeze(*inst);
            users.into_iter().for_each(|user| user.replace_operand(*inst, frozen));
        } else {
            // This is all that clang leaves of such a conversion of a constant.
            let is_folded = |value: &Value<'_>| {
                value.is_undefined() && value.ty().is_int() && !value.ty().is_vector()
            };
            for folded in inst.operands().into_iter().filter(is_folded) {
                inst.replace_operand(folded, folded.ty().zero());
            }
        }
    }
}
