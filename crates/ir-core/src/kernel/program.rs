//! Finished, immutable modules in the kernel form.

use std::fmt;
use std::sync::Arc;

use kernel_abi::{ProgramVariables, Signature};

use super::{allocas, intrinsics, portable, signature_of, validate, variables};
use crate::{CallConv, Error, Function, Linkage, Metadata, Module, Result};

/// The kernel form's target triple.
pub const TRIPLE: &str = "spir64-unknown-unknown";
/// The kernel form's data layout.
pub const DATA_LAYOUT: &str =
    "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1";
/// The version of the kernel form that this crate writes, as `!ks.version`.
pub const FORMAT_VERSION: u64 = 1;
const VERSION: &str = "ks.version";

impl Module {
    /// An empty module with the kernel form's triple and layout.
    pub fn for_kernels(name: &str) -> Self {
        let module = Self::new(name);
        module.set_triple_and_layout(TRIPLE, DATA_LAYOUT);
        module
    }

    /// The functions that are kernels.
    pub fn kernels(&self) -> Vec<Function<'_>> {
        let is_kernel = |f: &Function<'_>| f.is_defined() && f.call_conv() == CallConv::SPIR_KERNEL;
        self.functions().into_iter().filter(is_kernel).collect()
    }
}

/// Any number of kernels, with the functions and variables that they share.
///
/// ```
/// use ir_core::Program;
///
/// let text = "define spir_kernel void @clear(ptr addrspace(1) %out) {
///     %id = call i64 @ks.global_id.x()
///     %at = getelementptr i32, ptr addrspace(1) %out, i64 %id
///     store i32 0, ptr addrspace(1) %at
///     ret void
/// }
/// declare i64 @ks.global_id.x()";
/// let kernel = Program::parse("clear.ll", text)?.kernel("clear")?;
/// assert_eq!(kernel.signature().to_string(), "clear(global void* out)");
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Program {
    bitcode: Arc<[u8]>,
    names: Vec<String>,
    /// An error spoils only the kernels that use variables.
    variables: Result<Option<Arc<ProgramVariables>>>,
}

impl Program {
    /// Takes a module in the kernel form. One without a target and a layout gets the form's.
    pub fn new(mut module: Module) -> Result<Self> {
        module.sweep();
        check_version(&module)?;
        let triple = module.triple();
        if !triple.is_empty() && !triple.starts_with("spir64") && !triple.starts_with("spirv64") {
            return Err(Error::unsupported(
                format!("a kernel for the target `{triple}`, not spir64,"),
                None,
            ));
        }
        let layout = module.data_layout();
        if !layout.is_empty() && sizes_in(&layout) != sizes_in(DATA_LAYOUT) {
            return Err(Error::unsupported(
                format!("the data layout `{layout}`, not spir64's,"),
                None,
            ));
        }
        module.set_triple_and_layout(TRIPLE, DATA_LAYOUT);
        if module.named_metadata(VERSION).is_empty() {
            let version = Metadata::Constant(module.i32().const_int(FORMAT_VERSION));
            module.add_named_metadata(VERSION, &[version]);
        }
        validate::adopt_ops(&module)?;
        let names = module.kernels().iter().map(|kernel| kernel.name()).collect();
        module.verify()?;
        let variables = variables::lay_out(&module).map(|layout| layout.map(Arc::new));
        Ok(Self { bitcode: module.to_bitcode()?.into(), names, variables })
    }

    /// Reads a program that was saved as [bitcode](Self::bitcode) or as text. Errors call it `name`.
    ///
    /// Every [version](FORMAT_VERSION) of the form up to this crate's is read.
    pub fn parse(name: &str, ir: impl AsRef<[u8]>) -> Result<Self> {
        Self::new(Module::parse(name, ir)?)
    }

    /// The kernels' names, in the source's order.
    pub fn kernel_names(&self) -> &[String] {
        &self.names
    }

    /// The kernel of this name, with only what it uses.
    ///
    /// This is where a construct that no target can compile is refused, so one faulty kernel does
    /// not spoil the others.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let unknown = || Error::UnknownKernel { name: name.to_owned(), known: self.names.clone() };
        let mut module = self.to_module()?;
        let entry = module
            .kernels()
            .into_iter()
            .find(|kernel| kernel.name() == name)
            .ok_or_else(unknown)?;
        for function in module.functions() {
            function.set_call_conv(CallConv::C);
            if function.is_defined() {
                function.set_linkage(Linkage::Internal);
            }
        }
        // A kernel that is also called stays the entry: such a call is recursion, and is refused.
        entry.set_call_conv(CallConv::SPIR_KERNEL);
        entry.set_linkage(Linkage::External);
        for global in module.globals() {
            if global.name().starts_with("llvm.") {
                global.erase();
            } else if global.initializer().is_some() {
                global.set_linkage(Linkage::Internal);
            }
        }
        crate::transform::remove_unused_symbols(&module);
        validate::check_kernel(entry)?;
        crate::limits::bound_kernel(&module)?;
        let signature = signature_of(entry)?;
        let variables = self.share_variables(&module)?;
        intrinsics::settle(&mut module)?;
        module.functions().into_iter().try_for_each(allocas::hoist)?;
        portable::make_portable(&module);
        module.sweep();
        Ok(Kernel { bitcode: module.to_bitcode()?.into(), signature: signature.into(), variables })
    }

    /// The program's variables, if `module` uses any. Those become external, so that no pass takes
    /// this kernel for their only user.
    fn share_variables(&self, module: &Module) -> Result<Option<Arc<ProgramVariables>>> {
        let mut used = module.globals();
        if !used.iter().any(|&global| variables::is_variable(global)) {
            return Ok(None);
        }
        let layout = self.variables.clone()?;
        used.retain(|global| layout.iter().any(|layout| layout.find(&global.name()).is_some()));
        used.iter().for_each(|global| global.set_linkage(Linkage::External));
        Ok(layout)
    }

    /// The program's only kernel.
    pub fn sole_kernel(&self) -> Result<Kernel> {
        match &self.names[..] {
            [name] => self.kernel(name),
            _ => Err(Error::NoSoleKernel { known: self.names.clone() }),
        }
    }

    /// The stored form, which [`parse`](Self::parse) reads.
    pub fn bitcode(&self) -> &[u8] {
        &self.bitcode
    }

    /// A copy to read or transform.
    pub fn to_module(&self) -> Result<Module> {
        Module::from_own_bitcode(&self.bitcode)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("kernels", &self.names).finish_non_exhaustive()
    }
}

/// The parts of a layout that decide sizes and offsets.
fn sizes_in(layout: &str) -> Vec<&str> {
    layout
        .split('-')
        .filter(|part| !part.starts_with(['G', 'n', 'm']) && *part != "p:64:64:64")
        .collect()
}

/// Refuses a later version of the form. It comes before all other checks, whose rules may differ.
pub fn check_version(module: &Module) -> Result<()> {
    for stamp in module.named_metadata(VERSION) {
        match stamp.first().and_then(|item| item.as_constant()?.const_u64()) {
            Some(1..=FORMAT_VERSION) => {}
            Some(other) => {
                let known = format!("this release reads up to version {FORMAT_VERSION}");
                let form = format!("version {other} of the kernel form ({known})");
                return Err(Error::unsupported(form, None));
            }
            None => return Err(Error::Invalid(format!("`!{VERSION}` must hold an integer"))),
        }
    }
    Ok(())
}

/// One valid kernel, ready for any back end. It is immutable, `Send`, `Sync` and cheap to clone.
///
/// Its module has one kernel function. All other functions with a body are internal, and there is
/// no recursion, indirect call, undefined symbol or array of variable length.
#[derive(Clone)]
pub struct Kernel {
    bitcode: Arc<[u8]>,
    signature: Arc<Signature>,
    variables: Option<Arc<ProgramVariables>>,
}

impl Kernel {
    /// Takes a module in the kernel form that has exactly one kernel.
    pub fn new(module: Module) -> Result<Self> {
        Program::new(module)?.sole_kernel()
    }

    /// Reads a kernel that was saved as [bitcode](Self::bitcode) or as text. Errors call it `name`.
    ///
    /// ```
    /// let saved = ir_core::KernelBuilder::new("nothing").finish()?.bitcode().to_vec();
    /// assert_eq!(ir_core::Kernel::parse("nothing.bc", saved)?.name(), "nothing");
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    pub fn parse(name: &str, ir: impl AsRef<[u8]>) -> Result<Self> {
        Program::parse(name, ir)?.sole_kernel()
    }

    /// The kernel's name, which is also its function's.
    pub fn name(&self) -> &str {
        &self.signature.name
    }

    /// What the kernel asks of its caller.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The variables that it shares with the other kernels of its [`Program`], if it uses any.
    #[doc(hidden)]
    pub fn variables(&self) -> Option<&Arc<ProgramVariables>> {
        self.variables.as_ref()
    }

    /// The stored form, which [`parse`](Self::parse) reads.
    pub fn bitcode(&self) -> &[u8] {
        &self.bitcode
    }

    /// A copy to read or transform. [`Module::kernel`] finds the kernel in it.
    pub fn to_module(&self) -> Result<Module> {
        Module::from_own_bitcode(&self.bitcode)
    }
}

impl Module {
    /// The only kernel function, as in a module from [`Kernel::to_module`].
    pub fn kernel(&self) -> Result<Function<'_>> {
        match self.kernels()[..] {
            [only] => Ok(only),
            ref all => Err(Error::NoSoleKernel { known: all.iter().map(|f| f.name()).collect() }),
        }
    }
}

impl Function<'_> {
    /// The sub-group size that this kernel demands with `intel_reqd_sub_group_size`.
    pub fn required_sub_group_size(self) -> Option<u32> {
        let items = self.metadata("intel_reqd_sub_group_size")?;
        items.first()?.as_constant()?.const_u64()?.try_into().ok()
    }

    /// The sub-group size that was `asked` for, or else the one that this kernel demands.
    ///
    /// It fails if the two differ. A demand counts only if the kernel could tell the difference.
    #[doc(hidden)]
    pub fn choose_sub_group_size(self, asked: Option<u32>) -> Result<Option<u32>> {
        let can_tell =
            || self.module().functions().iter().any(|f| f.name().starts_with("ks.sub_group."));
        match (self.required_sub_group_size().filter(|_| can_tell()), asked) {
            (Some(own), Some(asked)) if own != asked => {
                let construct =
                    format!("a sub-group size of {asked} for a kernel that requires {own}");
                Err(Error::unsupported(construct, self.source_loc()))
            }
            (own, asked) => Ok(asked.or(own)),
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.signature)
    }
}
