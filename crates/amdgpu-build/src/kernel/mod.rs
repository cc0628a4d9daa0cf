//! The stages from the kernel form to a code object.

mod atomics;
mod entry;
mod math;
mod operations;
mod spaces;

use ir_core::abi::{Binary, CompileOptions, LaunchDescription};
use ir_core::{Error, Kernel, Module, Observer, Result, transform};
use kernel_lib::internal::pipeline::{self, Lowering, gpu};

use crate::{Arch, CodeObject, Options, link};

/// Compiles a kernel to a linked HSA code object of version 5. The [crate's docs](crate) have an
/// example. A sub-group size in `shared` overrides the chip's wave size.
///
/// The entry has one parameter for each of the signature's, then the description's hidden ones. A
/// `local` pointer is a 64-bit offset into the launch's dynamic LDS.
///
/// It runs `ld.lld`: the program that `KERNELSMITH_LLD` names, or else the one on the `PATH`.
pub fn compile(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<Binary> {
    compile_observed(kernel, options, shared, &mut |_, _| ())
}

/// Like [`compile`], and shows `observe` the stages `kernel`, `checked`, `lowered`, `amdgcn` and
/// `optimized`.
pub fn compile_observed(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<Binary> {
    let (module, chip, mut description) = lower(kernel, options, shared, observe)?;
    let code = module.into_object(&chip.kernel_target()).map_err(name_limit);
    let code = link::link(&code?)?;
    let entry = CodeObject::parse(&code)?.kernels.into_iter().next();
    let entry = entry.ok_or_else(|| Error::Llvm("the code object has no kernel".to_owned()))?;
    description.amdgpu = Some(entry.layout);
    Ok(Binary::new(code, description))
}

/// The code that [`compile`] makes, as assembly text.
pub fn assembly(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<String> {
    let (module, chip, _) = lower(kernel, options, shared, &mut |_, _| ())?;
    module.into_assembly(&chip.kernel_target()).map_err(name_limit)
}

/// Only the code generator knows how much scratch memory a kernel needs.
fn name_limit(error: Error) -> Error {
    let sizes = || {
        let Error::Llvm(text) = &error else { return None };
        let (needed, rest) = text.split_once("stack frame size (")?.1.split_once(')')?;
        let limit = rest.split_once('(')?.1.split_once(')')?.0;
        Some(format!("using {needed} bytes of private memory, over the chip's {limit},"))
    };
    sizes().map_or(error, |construct| Error::unsupported(construct, None))
}

/// The module for the code generator, and the chip with the wave size that it is for.
fn lower(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<(Module, Arch, LaunchDescription)> {
    let size = shared.sub_group_size.unwrap_or(options.arch.wave_size());
    let refusal = |_| {
        Error::unsupported(format!("a sub-group size of {size} on {}", options.arch.name()), None)
    };
    let chip = options.arch.with_wave_size(size).map_err(refusal)?;
    let signature = kernel.signature();
    let mut description = LaunchDescription::new("amdgpu", chip.to_string(), signature.clone());
    description.sub_group_size = chip.wave_size();
    let mut module =
        pipeline::lower(kernel, shared, &Lowering::for_gpu(), &mut description, observe)?;

    chip.check_intrinsics(&module)?;
    module.functions().into_iter().for_each(transform::guard_division);
    gpu::flatten(&mut module)?;
    operations::lower(&module, chip)?;
    atomics::annotate(&module, shared)?;
    math::lower(&mut module, chip)?;
    entry::adapt_params(&module, signature, shared)?;

    module.strip_debug_info();
    let mut module = spaces::retarget(&module, chip)?;
    operations::lower_group_sizes(&module, chip, signature);
    description.entry = entry::finish(&module, signature, shared)?;
    observe("amdgcn", &module);
    chip.optimize(&mut module, &chip.kernel_target())?;
    operations::return_after_traps(&module);
    observe("optimized", &module);
    entry::check_local_memory(&module)?;
    Ok((module, chip, description))
}
