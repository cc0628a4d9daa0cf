//! Compiles a kernel ahead of time, to an object file and a C header.
//!
//! The object has an entry for each instruction set, and needs only the C library. The header has
//! a launcher that picks the best entry for the machine that it runs on.
//!
//! ```
//! use cpu_jit::aot::{self, CompileOptions, Options};
//!
//! let kernel = ir_core::KernelBuilder::new("nothing").finish()?;
//! let options = Options::new("AVX2,x64".parse()?);
//! let binary = aot::compile(&kernel, &options, &CompileOptions::unchecked())?;
//! assert!(binary.code.starts_with(b"\x7fELF"));
//! let header = aot::header(&binary.description)?;
//! assert!(header.text.contains("nothing_launch(const ks_launch *launch)"));
//! # Ok::<(), aot::Error>(())
//! ```

mod arch;
mod header;
mod properties;

pub use arch::Arch;
pub use header::{Header, header};
use ir_core::abi::LaunchDescription;
pub use ir_core::abi::{Binary, CompileOptions};
pub use ir_core::{Error, Observer, Result};
use ir_core::{Kernel, Module, TargetMachine};
use properties::{Properties, Variant};
pub use spmd_vectorize::{Assumptions, Remark, RemarkKind};

use crate::{Isa, pipeline};

/// What to compile for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The instruction sets. This machine need not have them.
    pub arch: Arch,
    /// The number of work-items to run side by side, instead of the vectorizer's choice.
    pub lanes: Option<u32>,
    /// What the code may rely on. The launcher refuses a range that breaks it.
    /// [`axes`](Assumptions::axes) is ignored.
    pub assume: Assumptions,
}

impl Options {
    /// Options that assume nothing, and leave the number of lanes to the vectorizer.
    pub fn new(arch: Arch) -> Self {
        Self { arch, ..Self::default() }
    }

    /// The launcher has no test of the number of axes.
    fn assumptions(&self) -> Assumptions {
        let mut assume = self.assume;
        assume.axes = Assumptions::default().axes;
        assume.row_multiple = assume.row_multiple.max(1);
        assume
    }
}

/// Compiles a kernel to a position-independent ELF object. A range hint is ignored.
///
/// The description's entry is the one for the least capable instruction set, and its property
/// `variants` lists them all. [`header()`] turns the description into C.
pub fn compile(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<Binary> {
    compile_observed(kernel, options, shared, &mut |_, _| ())
}

/// Like [`compile`], and shows `observe` the stages `kernel`, `checked`, `lowered`, `vectorized`,
/// `expanded` and `optimized`, for each instruction set in turn.
pub fn compile_observed(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<Binary> {
    let (module, machine, description) = link_variants(kernel, options, shared, observe)?;
    Ok(Binary::new(module.into_object(&machine)?, description))
}

/// The assembly text of what [`compile`] makes.
pub fn assembly(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<String> {
    let (module, machine, _) = link_variants(kernel, options, shared, &mut |_, _| ())?;
    module.into_assembly(&machine)
}

/// How a kernel is vectorized for one instruction set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The instruction set.
    pub isa: Isa,
    /// The number of work-items that run at once.
    pub lanes: u32,
    /// What costs time, in source order.
    pub remarks: Vec<Remark>,
}

/// Says how the kernel is vectorized for each instruction set, and where that is costly.
///
/// ```
/// use cpu_jit::aot::{self, CompileOptions, Options, RemarkKind};
/// use ir_core::{Axis, KernelBuilder};
///
/// let k = KernelBuilder::new("look_up");
/// let (table, keys) = (k.buffer::<u32>("table"), k.buffer_mut::<u32>("keys"));
/// let i = k.global_id(Axis::X);
/// keys.store(i, table.load(keys.load(i)));
/// let options = Options::new(cpu_jit::Isa::Avx2.into());
/// let reports = aot::report(&k.finish()?, &options, &CompileOptions::unchecked())?;
/// assert!(reports[0].remarks.iter().any(|remark| remark.kind == RemarkKind::Gather));
/// # Ok::<(), aot::Error>(())
/// ```
pub fn report(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<Vec<Report>> {
    let report = |&isa: &Isa| {
        let vectorized = compile_for(isa, kernel, options, shared, &mut |_, _| ())?.0.vectorized;
        Ok(Report { isa, lanes: vectorized.lanes, remarks: vectorized.remarks })
    };
    options.arch.isas().iter().map(report).collect()
}

/// Also tells whether the kernel can observe its work-groups.
fn compile_for(
    isa: Isa,
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<(pipeline::Compiled, bool)> {
    let mut single = pipeline::Options::new(isa, shared.clone());
    single.lanes = options.lanes;
    let compiled = pipeline::lower(kernel, &single, observe).and_then(|lowered| {
        let observes_groups = lowered.observes_groups;
        Ok((lowered.specialize(options.assumptions(), observe)?, observes_groups))
    });
    compiled.map_err(|error| match error {
        crate::Error::Ir(error) => error,
        other => Error::Llvm(other.to_string()),
    })
}

/// One module with an entry for each instruction set, and the machine to generate it for.
fn link_variants(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<(Module, TargetMachine, LaunchDescription)> {
    let stem = header::identifier(kernel.name());
    let mut properties =
        Properties { variants: Vec::new(), assume: options.assumptions(), observes_groups: false };
    let mut whole: Option<(Module, TargetMachine, LaunchDescription)> = None;
    for &isa in options.arch.isas() {
        let (mut compiled, observes_groups) = compile_for(isa, kernel, options, shared, observe)?;
        let entry = format!("{stem}_{}", header::identifier(isa.name()));
        rename(&compiled.module, &compiled.description.entry, &entry);
        compiled.description.entry.clone_from(&entry);
        properties.observes_groups |= observes_groups;
        properties.variants.push(Variant::new(isa, entry, &compiled.vectorized));
        if let Some((others, ..)) = &whole {
            compiled.module.link(others)?;
        }
        // Each function carries its own features, which override those of the least machine.
        whole = Some((compiled.module, isa.target_machine(), compiled.description));
    }
    let (module, machine, mut description) = whole.expect("an `Arch` has at least one ISA");
    description.arch = options.arch.to_string();
    properties.record(&mut description);
    Ok((module, machine, description))
}

fn rename(module: &Module, old: &str, new: &str) {
    let taken = module.function(new).map(|f| *f).or(module.global(new).map(|g| *g));
    if let Some(entry) = module.function(old).filter(|entry| Some(**entry) != taken) {
        taken.into_iter().for_each(|symbol| symbol.set_name(""));
        entry.set_name(new);
    }
}
