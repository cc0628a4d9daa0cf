//! The stages from the kernel form, or from plain functions, to PTX.

use ir_core::abi::{Binary, CompileOptions, LaunchDescription};
use ir_core::{CallConv, Error, Kernel, Library, Module, Observer, Result, transform};
use kernel_lib::internal::pipeline::{self, Lowering, gpu};

use crate::{Arch, Options, atomics, by_value, constants, entry, math, operations, refuse, warp};

const PTX_KERNEL: CallConv = CallConv(71);
/// A `constant` pointer may be a buffer.
const CONSTANT_AS_GLOBAL: (u32, u32) = (2, 1);
/// Private pointers are in space 0 already, and LLVM infers the real space where it can.
const GENERIC: (u32, u32) = (4, 0);
const SCOPES: &[(&str, &str)] = &[("workgroup", "block")];

/// Compiles a kernel to PTX text with one entry. The [crate's docs](crate) have an example.
///
/// The entry has one parameter for each of the signature's, then the description's hidden ones. A
/// `local` pointer is a 64-bit offset into the launch's dynamic shared memory.
pub fn compile(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<Binary> {
    compile_observed(kernel, options, shared, &mut |_, _| ())
}

/// Like [`compile`], and shows `observe` the stages `kernel`, `checked`, `lowered`, `nvvm` and
/// `optimized`.
pub fn compile_observed(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<Binary> {
    let arch = options.arch;
    if let Some(size) = shared.sub_group_size.filter(|&size| size != warp::LANES) {
        return Err(Error::unsupported(format!("a sub-group size of {size} in PTX"), None));
    }
    let mut description =
        LaunchDescription::new("ptx", arch.to_string(), kernel.signature().clone());
    description.sub_group_size = warp::LANES;
    let lowering = Lowering::for_gpu();
    let mut module = pipeline::lower(kernel, shared, &lowering, &mut description, observe)?;

    module.functions().into_iter().for_each(transform::guard_division);
    gpu::flatten(&mut module)?;
    refuse::check(&module)?;
    warp::lower(&mut module, arch)?;
    operations::lower(&module)?;
    atomics::lower(&module)?;
    math::lower(&mut module)?;
    description.entry = entry::adapt(&module, kernel.signature(), shared)?;

    module.strip_debug_info();
    let mut module = gpu::respell(&module, &[CONSTANT_AS_GLOBAL, GENERIC], SCOPES)?;
    for function in module.functions().into_iter().filter(|f| f.is_defined()) {
        if function.call_conv() == CallConv::SPIR_KERNEL {
            function.set_call_conv(PTX_KERNEL);
        }
        if shared.flush_denormals {
            function.attributes().set_string("denormal-fp-math-f32", "preserve-sign,preserve-sign");
        }
    }
    optimize(&mut module, arch, observe)?;
    entry::check_shared_memory(&module)?;
    Ok(Binary::new(assemble(module, arch)?.into_bytes(), description))
}

/// The code that [`compile`] makes, which is text already.
pub fn assembly(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<String> {
    Ok(String::from_utf8_lossy(&compile(kernel, options, shared)?.code).into_owned())
}

/// Compiles device functions to PTX that other code can link with and call.
///
/// What `module` uses of `library` is linked in. The symbols in `exports` stay visible, and what
/// nothing defines becomes `.extern`. Address spaces are NVPTX's own, so a plain `ptr` is generic.
///
/// ```
/// use ir_core::{Library, Module};
///
/// let library = Library::parse("ops.ll", "define float @same(float %x) { ret float %x }")?;
/// let text = "define float @shade(float %u) {
///     %v = call float @same(float %u)
///     ret float %v
/// }
/// declare float @same(float)";
/// let module = Module::parse("group.ll", text)?;
/// let ptx = ptx_gpu::compile_functions(&module, Some(&library), &["shade"], &Default::default())?;
/// assert!(ptx.contains(".visible .func") && !ptx.contains("same"));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[doc(alias = "ptx_compile_group")]
pub fn compile_functions(
    module: &Module,
    library: Option<&Library>,
    exports: &[&str],
    options: &Options,
) -> Result<String> {
    let (arch, mut module) = (options.arch, module.try_clone()?);
    if let Some(library) = library {
        module.link_library(library)?;
    }
    transform::prune(&mut module, exports)?;
    let is_allowed = |plain: String| entry::identifier(&plain) == plain;
    if let Some(name) = exports.iter().find(|name| !is_allowed(name.replace('$', "_"))) {
        return Err(Error::unsupported(format!("the name `{name}` in PTX"), None));
    }
    atomics::lower(&module)?;
    math::lower(&mut module)?;
    if let Some(&(call, op)) = module.ops().first() {
        let construct = format!("`{}` outside a kernel", op.name());
        return Err(Error::unsupported(construct, call.source_loc()));
    }
    module.strip_debug_info();
    // The math library keeps its tables in constant memory.
    let mut module = gpu::respell(&module, &[CONSTANT_AS_GLOBAL], SCOPES)?;
    optimize(&mut module, arch, &mut |_, _| ())?;
    assemble(module, arch)
}

fn assemble(module: Module, arch: Arch) -> Result<String> {
    constants::refuse_cycles(&module)?;
    constants::refuse_odd_lanes(&module)?;
    let mut machine = arch.target_machine();
    // LLVM picks the oldest version of PTX that has the architecture, which from here on will do.
    if arch.number() < 86 && constants::has_packed_pointers(&module) {
        machine.features = "+ptx71".to_owned();
    }
    module.into_assembly(&machine)
}

fn optimize(module: &mut Module, arch: Arch, observe: Observer<'_>) -> Result<()> {
    gpu::forget_processor(module);
    module.set_target(&arch.target_machine())?;
    observe("nvvm", module);
    module.run_passes_for(&arch.target_machine(), "default<O3>")?;
    let kernels = module.functions().into_iter().filter(|it| it.call_conv() == PTX_KERNEL);
    kernels.for_each(by_value::copy_if_address_matters);
    observe("optimized", module);
    Ok(())
}
