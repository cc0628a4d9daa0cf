//! The stages from the kernel form to OpenCL's SPIR-V, and on to native code.
//!
//! The SPIR-V is written here and not by LLVM's own SPIR-V target, which must guess a type for each
//! opaque pointer. What reaches the writer is one function of scalars, in the widths that SPIR-V
//! has. Intel's compilers take vectors apart anyway.

mod atomics;
mod cpu_runtime;
mod integers;
mod limits;
mod math;
mod poison;
mod spaces;
mod spirv;
mod sub_groups;

use ir_core::abi::{Binary, CompileOptions, LaunchDescription};
use ir_core::internal::{Accumulation, MAKE_REDUCIBLE};
use ir_core::{Error, Inst, Kernel, Module, Observer, Result, transform};
use kernel_lib::internal::pipeline::{self, Lowering, gpu, names};
use rspirv::binary::Disassemble;

pub(crate) use self::limits::{USUAL_GROUP_ITEMS, group_items};
use crate::{Arch, Dump, Ocloc, Options};

const BUILD_OPTIONS: &str = "build_options";

/// A kernel that IGC adds by itself. It aborts on another of that name.
const SYMBOL_TABLE: &str = "Intel_Symbol_Table_Void_Program";

/// How errors name this back end.
const TARGET: &str = "Intel's devices";

/// The driver optimises again. These get variables out of memory and shrink what it must read.
const OPTIMIZE: &str = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
    adce,simplifycfg),globaldce";

/// Compiles a kernel to SPIR-V or to a native binary. The [crate's docs](crate) have an example.
///
/// The entry has one parameter for each of the signature's, then the description's hidden ones.
/// The description has these properties:
///
/// - `build_options`: what to pass to `clBuildProgram`.
/// - `flat_groups`, if true: each work-group is launched as one row along x, and three more `u64`
///   parameters give its real size.
pub fn compile(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<Binary> {
    compile_observed(kernel, options, shared, &mut |_, _| ())
}

/// Like [`compile`], and shows `observe` the stages `kernel`, `checked`, `lowered`, `optimized` and
/// `legalized`.
pub fn compile_observed(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<Binary> {
    let arch = &options.arch;
    let mut description =
        LaunchDescription::new("intel", arch.to_string(), kernel.signature().clone());
    description.entry = names::identifier(kernel.name(), &[SYMBOL_TABLE]);
    let width = limits::choose_width(kernel, arch, shared)?;
    description.sub_group_size = width.sub_group_size;
    let mut lowering = Lowering::for_gpu();
    if width.sub_group_size == 1 {
        lowering.accumulation = Accumulation::Atomics;
    }
    let mut module = pipeline::lower(kernel, shared, &lowering, &mut description, observe)?;
    names::vacate(&module, "spirv.");

    module.functions().into_iter().for_each(transform::guard_division);
    gpu::forget_false_promises(&module);
    transform::inline_all(&mut module)?;
    let groups = sub_groups::lower(&module, kernel.signature(), width.sub_group_size)?;
    module.kernel()?.attributes().add("convergent");
    module.run_passes(OPTIMIZE)?;
    observe("optimized", &module);
    limits::check(module.kernel()?, arch)?;

    spaces::lower(&module);
    math::lower(&mut module, arch)?;
    let divides_exactly = math::needs_exact_division(module.kernel()?);
    legalize(&mut module, arch, shared)?;
    observe("legalized", &module);

    let signature = kernel.signature();
    let entry = spirv::Entry {
        name: &description.entry,
        group_size: signature
            .required_group_size
            .filter(|_| signature.uniform_groups && !groups.flat),
        simd: width.simd.or(groups.simd),
        f16: arch.f16,
        checked: shared.checked,
    };
    let mut code = spirv::write(&module, &entry)?;

    let flags = [
        (divides_exactly, "-cl-fp32-correctly-rounded-divide-sqrt"),
        (shared.flush_denormals, "-cl-denorms-are-zero"),
    ];
    let flags = Vec::from_iter(flags.iter().filter(|it| it.0).map(|it| it.1)).join(" ");
    if let Some(platform) = arch.platform.filter(|_| arch.native) {
        code = Ocloc::find()?.compile(&code, platform, &flags)?;
    }
    description.properties.insert(BUILD_OPTIONS.to_owned(), flags.into());
    description.properties.insert("flat_groups".to_owned(), groups.flat.into());
    Ok(Binary::new(code, description))
}

/// The kernel's code as text: SPIR-V's, or Gen assembly if the architecture is native.
pub fn assembly(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<String> {
    if options.arch.native {
        return Ok(dump(kernel, options, shared)?.assembly);
    }
    let module = rspirv::dr::load_bytes(compile(kernel, options, shared)?.code);
    Ok(module.map_err(|error| Error::Invalid(error.to_string()))?.disassemble() + "\n")
}

/// What IGC makes of the kernel for the architecture's platform.
pub fn dump(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<Dump> {
    let platform =
        options.arch.platform.ok_or_else(|| Error::unsupported("native code for no GPU", None))?;
    let mut options = options.clone();
    options.arch.native = false;
    let Binary { code, description, .. } = compile(kernel, &options, shared)?;
    let flags = description.properties.get(BUILD_OPTIONS).and_then(|flags| flags.as_str());
    Ocloc::find()?.dump(&code, platform, flags.unwrap_or_default())
}

/// Leaves only instructions that SPIR-V has.
fn legalize(module: &mut Module, arch: &Arch, shared: &CompileOptions) -> Result<()> {
    module.run_passes(&format!("function(lower-switch,{MAKE_REDUCIBLE},lower-switch)"))?;
    let kernel = module.kernel()?;
    transform::expand_constant_exprs(kernel);
    let is_transfer =
        |inst: &Inst<'_>| inst.intrinsic().is_some_and(|it| it.starts_with("llvm.mem"));
    kernel.insts().into_iter().filter(is_transfer).for_each(ir_core::internal::expand_transfer);
    atomics::lower(kernel)?;
    if shared.checked {
        poison::saturate_conversions(kernel);
    }
    ir_core::internal::expand_intrinsics(kernel);
    ir_core::internal::scalarize(kernel, TARGET, &|_, _, _| None)?;
    if !arch.fneg {
        cpu_runtime::hide_negations(kernel);
    }
    if arch.platform.is_none() {
        cpu_runtime::hide_products_of_shorts(kernel);
    }
    integers::legalize(kernel)?;
    poison::remove_freezes(kernel, shared.checked);
    module.run_passes("function(dce)")?;
    transform::expand_constant_exprs(module.kernel()?);
    module.verify()
}
