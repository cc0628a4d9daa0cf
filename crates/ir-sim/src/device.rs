//! The interpreter as a device.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use ir_core::{Error, Function, Kernel, Result};
use kernel_abi::internal::{HostArgs, HostMemory, VariableBlocks};
use kernel_abi::{
    Arg, CompileOptions, Device, DeviceError, DeviceInfo, Event, Executable, LaunchDescription,
    Limits, NdRange, Printer, ProgramVariables, RawBuffer, Signature,
};

use crate::Models;
use crate::code::Code;
use crate::decode::decode;
use crate::internal::LoweredKernel;
use crate::machine::{self, SavedVariables};

/// How strict the checks are, and what declared functions mean.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most instructions that a work-group's work-items may run between them. Each lane of a
    /// vector instruction counts. The default is 500 million, which takes a few seconds.
    pub step_limit: u64,
    /// Whether it is a race when work-items write the same value to one place. Off by default.
    pub report_uniform_writes: bool,
    /// The models of intrinsics.
    pub models: Models,
}

impl Default for Options {
    fn default() -> Self {
        Self { step_limit: 500_000_000, report_uniform_writes: false, models: Models::default() }
    }
}

/// The device that interprets kernels and checks them. The [crate's docs](crate) have an example.
///
/// It runs on the caller's thread, in a fixed order, so a launch always has the same outcome.
#[derive(Clone, Debug)]
pub struct Sim {
    info: DeviceInfo,
    options: Options,
    printer: Printer,
    variables: Arc<VariableBlocks<Mutex<SavedVariables>>>,
}

impl Sim {
    /// The device, with the default [`Options`].
    pub fn new() -> Self {
        let mut info = DeviceInfo::new("sim", "interpreter that checks kernels as they run");
        // The race detector numbers work-items with 32 bits.
        info.limits.max_range_items = 1 << 31;
        info.features.host_memory = false;
        Self {
            info,
            options: Options::default(),
            printer: Printer::default(),
            variables: Arc::default(),
        }
    }

    /// Sets the options of the kernels that are compiled from now on.
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Sets where those kernels print.
    pub fn with_printer(self, printer: Printer) -> Self {
        Self { printer, ..self }
    }

    /// Decodes a kernel.
    pub fn compile(&self, kernel: &Kernel) -> Result<SimKernel> {
        self.compile_with(kernel, &CompileOptions::default())
    }

    /// Like [`compile`](Self::compile), with options. The kernel is checked whatever they say.
    pub fn compile_with(&self, kernel: &Kernel, options: &CompileOptions) -> Result<SimKernel> {
        let mut module = kernel.to_module()?;
        ir_core::internal::lower_accumulate(&mut module, Default::default())?;
        self.build(module.kernel()?, Some(kernel.signature()), kernel.variables(), options)
    }

    /// Decodes a kernel from a module for any little-endian target, such as one that a back end
    /// has lowered. `signature` describes the parameters of `entry`.
    ///
    /// Sizes and pointer widths follow the module's layout. Each declared function that is called
    /// needs an entry in [`Options::models`].
    pub fn compile_function(
        &self,
        entry: Function<'_>,
        signature: &Signature,
        options: &CompileOptions,
    ) -> Result<SimKernel> {
        self.build(entry, Some(signature), None, options)
    }

    /// Decodes the entry point of a module that is ready for a GPU's code generator, to be run
    /// with the very bytes that a driver would pass.
    ///
    /// ```
    /// use ir_sim::internal::Allocation;
    /// use ir_sim::Sim;
    /// use kernel_abi::internal::{Dispatch, Memory};
    ///
    /// let text = "define ptx_kernel void @set(ptr addrspace(1) %out, i8 %value) {
    ///     store i8 %value, ptr addrspace(1) %out
    ///     ret void
    /// }";
    /// let module = ir_core::Module::parse("set.ll", text)?;
    /// let set = Sim::new().compile_lowered(module.function("set").unwrap(), 32)?;
    ///
    /// let (out, mut bytes) = (Allocation::zeroed(2)?, [0; 2]);
    /// let params = vec![(out.address() + 1).to_le_bytes().to_vec(), vec![7]];
    /// let dispatch = Dispatch { groups: [1; 3], local: [1; 3], local_bytes: 0, params };
    /// set.dispatch(&dispatch, &[("out", &out)])?;
    /// out.read(0, &mut bytes)?;
    /// assert_eq!(bytes, [0, 7]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(hidden)]
    pub fn compile_lowered(
        &self,
        entry: Function<'_>,
        sub_group_size: u32,
    ) -> Result<LoweredKernel> {
        let mut options = CompileOptions::default();
        options.sub_group_size = Some(sub_group_size);
        Ok(LoweredKernel::new(self.build(entry, None, None, &options)?, entry))
    }

    fn build(
        &self,
        entry: Function<'_>,
        signature: Option<&Signature>,
        program: Option<&Arc<ProgramVariables>>,
        options: &CompileOptions,
    ) -> Result<SimKernel> {
        let (module, limits) = (entry.module(), self.info.limits.clone());
        let sub_group_size = entry.choose_sub_group_size(options.sub_group_size)?;
        let sub_group_size = sub_group_size.unwrap_or(limits.default_sub_group_size);
        let refuse = |construct: String| Err(Error::unsupported(construct, None));
        if !limits.sub_group_sizes.contains(&sub_group_size) {
            return refuse(format!("a sub-group size of {sub_group_size}"));
        } else if module.data_layout().split('-').any(|part| part == "E") {
            return refuse("simulating a big-endian module".to_owned());
        } else if !entry.is_defined() {
            return refuse(format!("simulating `{}`, which has no body,", entry.name()));
        }
        module.verify()?;
        let named = signature.cloned().unwrap_or_else(|| Signature::new(entry.name(), Vec::new()));
        let mut description = LaunchDescription::new("sim", "sim", named);
        description.checked = true;
        description.sub_group_size = sub_group_size;
        description.hidden.scratch = module.scratch_size()?;
        description.hidden.scratch_counts = entry.scratch_counts()?;
        description.hidden.fault_sites = module.fault_sites()?;
        let shared = program.map_or(&[][..], |program| &program.variables);
        Ok(SimKernel {
            code: decode(entry, signature, shared, &self.options.models)?,
            description,
            is_lowered: signature.is_none(),
            limits,
            step_limit: self.options.step_limit,
            report_uniform_writes: self.options.report_uniform_writes,
            printf_bytes: options.printf_bytes,
            printer: self.printer.clone(),
            program: program.cloned(),
            variables: Arc::clone(&self.variables),
        })
    }
}

impl Default for Sim {
    fn default() -> Self {
        Self::new()
    }
}

impl kernel_abi::internal::Sealed for Sim {}

impl Device for Sim {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        Ok(RawBuffer::new(HostMemory::zeroed(bytes)?))
    }
}

/// A kernel that [`Sim`] has decoded.
///
/// A launch with findings gives [`DeviceError::Findings`], which holds a [`Report`](crate::Report).
/// The buffers then hold what was written: a faulty write is dropped, and a faulty read gives zero.
pub struct SimKernel {
    pub(crate) code: Code,
    pub(crate) description: LaunchDescription,
    /// Whether the code is a [`LoweredKernel`]'s.
    pub(crate) is_lowered: bool,
    pub(crate) limits: Limits,
    pub(crate) step_limit: u64,
    pub(crate) report_uniform_writes: bool,
    pub(crate) printf_bytes: u32,
    printer: Printer,
    program: Option<Arc<ProgramVariables>>,
    variables: Arc<VariableBlocks<Mutex<SavedVariables>>>,
}

impl kernel_abi::internal::Sealed for SimKernel {}

impl Executable for SimKernel {
    fn description(&self) -> &LaunchDescription {
        &self.description
    }

    fn start(&self, range: &NdRange, args: &mut [Arg<'_>]) -> Result<Event, DeviceError> {
        let signature = &self.description.signature;
        let geometry = range.resolve(signature, &self.limits)?;
        let mut args = HostArgs::bind(signature, args)?;
        let block = match &self.program {
            Some(program) => {
                let unused = || Ok(Mutex::new(vec![None; program.variables.len()]));
                self.variables.get_or_create(program, unused)?
            }
            None => Arc::default(),
        };
        let mut variables = block.lock().unwrap_or_else(PoisonError::into_inner);
        let start = Instant::now();
        machine::launch(self, geometry, &mut args, &mut variables, &self.printer)?;
        Ok(Event::finished(start.elapsed()))
    }
}

impl std::fmt::Debug for SimKernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "SimKernel({})", self.description.signature)
    }
}
