//! The devices `sim:TARGET`: GPUs whose driver is the interpreter.
//!
//! The back end compiles as for hardware, and the module of its stage `optimized`, which is what
//! LLVM's code generator was given, stands in for the code. A launch then takes the same way through
//! `gpu-launch` as on the real driver, down to the bytes of each parameter.
#![allow(unsafe_code)]

use std::time::Instant;

use gpu_launch::internal::{Launch, Loaded};
use gpu_launch::{Driver, Gpu};
use ir_core::{Kernel, Module};
use ir_sim::Sim;
use ir_sim::internal::{Allocation, LoweredKernel};
use kernel_abi::internal::Dispatch;
use kernel_abi::{
    Binary, CompileOptions, DeviceError, DeviceInfo, Event, LaunchDescription, RawBuffer,
};

use super::Target;
use crate::{Device, Result};

/// What a simulated GPU has in common with the real ones of its target.
#[derive(Debug)]
struct Hardware {
    target: &'static str,
    /// Those of an architecture, the default first.
    sub_group_sizes: fn(&str) -> Vec<u32>,
    max_group_size: [u32; 3],
    max_groups: [u32; 3],
    max_local_bytes: u64,
    /// Makes the optimised module ready to run.
    decode: fn(Module, &LaunchDescription) -> ir_core::Result<LoweredKernel>,
    /// Does to a dispatch's parameters what the real runtime would.
    pass: fn(&LaunchDescription, &mut Dispatch) -> Result<(), DeviceError>,
}

const HARDWARE: &[Hardware] = &[
    #[cfg(feature = "ptx")]
    Hardware {
        target: "ptx",
        sub_group_sizes: |_| vec![32],
        max_group_size: [1024, 1024, 64],
        max_groups: [i32::MAX as u32, 65535, 65535],
        max_local_bytes: 64 << 10,
        decode: |module, description| {
            Sim::new().compile_lowered(entry(&module, description)?, description.sub_group_size)
        },
        pass: |_, _| Ok(()),
    },
    #[cfg(feature = "amdgpu")]
    Hardware {
        target: "amdgpu",
        sub_group_sizes: super::simulated_amdgpu::wave_sizes,
        max_group_size: [1024; 3],
        max_groups: [u32::MAX / 1024, 65535, 65535],
        max_local_bytes: 64 << 10,
        decode: super::simulated_amdgpu::decode,
        pass: super::simulated_amdgpu::fill_block,
    },
];

/// Opens `sim:` and then `choice`, if that is `TARGET` or `TARGET:ARCH`.
pub(crate) fn open_simulated(choice: &str) -> Option<Result<Device>> {
    let choice = choice.to_ascii_lowercase();
    let (target, arch) = choice.split_once(':').unwrap_or((&choice, ""));
    let hardware = HARDWARE.iter().find(|hardware| hardware.target == target)?;
    Some(Gpu::new(Simulated::new(hardware, arch)).try_into())
}

/// One for each target, with its default architecture.
pub(crate) fn all_simulated() -> Vec<Device> {
    HARDWARE.iter().filter_map(|hardware| open_simulated(hardware.target)?.ok()).collect()
}

/// Compiles a kernel for `gpu`, if that is simulated. The code is bitcode.
pub(super) fn compile(
    gpu: &Gpu,
    target: &Target,
    kernel: &Kernel,
    options: &CompileOptions,
) -> Option<Result<Binary>> {
    gpu.driver::<Simulated>()?;
    let mut code = Vec::new();
    let compiled = target.compile_observed(kernel, options, &mut |stage, module| {
        if stage == "optimized" {
            code = module.to_bitcode().unwrap_or_default();
        }
    });
    Some(compiled.map(|binary| Binary::new(code, binary.description)))
}

#[derive(Debug)]
struct Simulated {
    hardware: &'static Hardware,
    arch: String,
    info: DeviceInfo,
}

impl Simulated {
    fn new(hardware: &'static Hardware, arch: &str) -> Self {
        let target = hardware.target;
        let name = format!("sim:{target}:{arch}").trim_end_matches(':').to_owned();
        let description = format!("interpreter of what the `{target}` back end has lowered");
        let mut info = DeviceInfo::new(name, description);
        info.features.host_memory = false;
        let limits = &mut info.limits;
        limits.max_range_items = kernel_abi::Device::info(&Sim::new()).limits.max_range_items;
        limits.max_buffer_bytes = 1 << 32;
        limits.max_group_items = hardware.max_group_size[0];
        limits.max_group_size = hardware.max_group_size;
        limits.max_local_bytes = hardware.max_local_bytes;
        limits.sub_group_sizes = (hardware.sub_group_sizes)(arch);
        limits.default_sub_group_size = limits.sub_group_sizes[0];
        Self { hardware, arch: arch.to_owned(), info }
    }
}

impl kernel_abi::internal::Sealed for Simulated {}

impl Driver for Simulated {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &'static str {
        self.hardware.target
    }

    fn arch(&self) -> String {
        self.arch.clone()
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        Ok(RawBuffer::new(Allocation::zeroed(bytes)?))
    }

    fn owns(&self, buffer: &RawBuffer) -> bool {
        address(buffer).is_some()
    }

    fn address(&self, buffer: &RawBuffer) -> Option<u64> {
        address(buffer)
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Box<dyn Loaded>, DeviceError> {
        let description = &binary.description;
        let failed = |error: ir_core::Error| DeviceError::Backend(error.into());
        // SAFETY: the caller vouches that a back end wrote the code.
        let module = unsafe { Module::parse_trusted(&self.info.name, &binary.code) };
        let module = module.map_err(failed)?;
        // The optimiser folds vector operations into constants that the interpreter cannot read.
        module.functions().into_iter().for_each(ir_core::transform::expand_constant_exprs);
        let kernel = (self.hardware.decode)(module, description);
        let (kernel, description) = (kernel.map_err(failed)?, description.clone());
        Ok(Box::new(Code { kernel, hardware: self.hardware, description }))
    }
}

#[cfg(any(feature = "amdgpu", feature = "ptx"))]
pub(super) fn entry<'m>(
    module: &'m Module,
    description: &LaunchDescription,
) -> ir_core::Result<ir_core::Function<'m>> {
    let missing = format!("the code has no entry `{}`", description.entry);
    module.function(&description.entry).ok_or(ir_core::Error::Invalid(missing))
}

fn address(buffer: &RawBuffer) -> Option<u64> {
    Some(buffer.memory::<Allocation>()?.address() + buffer.offset())
}

struct Code {
    kernel: LoweredKernel,
    hardware: &'static Hardware,
    description: LaunchDescription,
}

impl Loaded for Code {
    unsafe fn dispatch(&self, launch: Launch) -> Result<Event, DeviceError> {
        let params = &self.description.signature.params;
        let name = |position: Option<usize>| params.get(position?).map(|it| it.name.as_str());
        let allocations = launch.buffers().filter_map(|(position, buffer)| {
            Some((name(position).unwrap_or_default(), buffer.memory::<Allocation>()?))
        });
        let allocations: Vec<_> = allocations.collect();
        let room = self.hardware.max_local_bytes.saturating_sub(self.kernel.local_bytes());
        let start = Instant::now();
        for mut dispatch in launch.dispatches(self.hardware.max_groups, room, address)? {
            (self.hardware.pass)(&self.description, &mut dispatch)?;
            self.kernel.dispatch(&dispatch, &allocations)?;
        }
        Ok(Event::finished(start.elapsed()))
    }
}
