//! Pairs each device with its compiler, and opens one by name.

use std::sync::Arc;

use ir_core::Kernel;
use kernel_abi::{Buffer, CompileOptions, DeviceError, DeviceInfo, Element, Printer, RawBuffer};

use crate::{CompiledKernel, Error, Result, Target};

/// The devices that this machine has, with the default one first.
///
/// ```
/// for device in kernelsmith::devices() {
///     println!("{}: {}", device.info().name, device.info().description);
/// }
/// ```
pub fn devices() -> Vec<Device> {
    let families: Vec<Vec<Device>> = vec![
        #[cfg(feature = "cpu")]
        cpu::all(),
        #[cfg(feature = "sim")]
        vec![ir_sim::Sim::new().into()],
        #[cfg(all(feature = "gpu", feature = "sim"))]
        crate::targets::all_simulated(),
        #[cfg(feature = "gpu")]
        crate::targets::all_gpus(),
    ];
    families.concat()
}

/// Something that runs kernels, with the compiler for it. Clones are the same device.
///
/// [`open`](Self::open) gives one with default settings. For others, set up a device of one of the
/// back ends and convert it with `into`.
///
/// ```
/// # use kernelsmith::{Device, args, opencl};
/// let source = "kernel void twice(global int *xs) { xs[get_global_id(0)] *= 2; }";
/// let kernel = opencl::compile("twice.cl", source, &Default::default())?.sole_kernel()?;
///
/// let device = Device::open("cpu:x64")?;
/// let (twice, xs) = (device.compile(&kernel)?, device.buffer(&[1, 2, 3, 4])?);
/// twice.launch(4, args![&xs])?.wait()?;
/// twice.launch(2, args![&xs.slice(2..)?])?.wait()?;
/// assert_eq!(xs.to_vec()?, [2, 4, 12, 16]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Device(Arc<dyn Compiling>);

impl Device {
    /// Opens `cpu`, `cpu:ISA`, `sim`, a GPU as `DRIVER` or `DRIVER:N`, such as `vulkan`, or a
    /// simulated GPU as `sim:TARGET` or `sim:TARGET:ARCH`, such as `sim:ptx`.
    pub fn open(name: &str) -> Result<Self> {
        let (family, choice) = name.split_once(':').map_or((name, None), |(a, b)| (a, Some(b)));
        let family = family.to_ascii_lowercase();
        #[cfg(feature = "gpu")]
        if let Some(opened) = crate::targets::open_gpu(&family, name) {
            return opened;
        }
        #[cfg(all(feature = "gpu", feature = "sim"))]
        if let Some(opened) =
            choice.filter(|_| family == "sim").and_then(crate::targets::open_simulated)
        {
            return opened;
        }
        match (family.as_str(), choice) {
            #[cfg(feature = "cpu")]
            ("cpu", isa) => cpu::open(isa),
            #[cfg(feature = "sim")]
            ("sim", None) => Ok(ir_sim::Sim::new().into()),
            _ => Err(Error::Device(DeviceError::UnknownDevice {
                name: name.to_owned(),
                known: devices().iter().map(|device| device.info().name.clone()).collect(),
            })),
        }
    }

    /// The name, limits and features.
    pub fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    /// The same device, except that kernels compiled from now on print to `printer`.
    pub fn with_printer(self, printer: Printer) -> Self {
        self.0.with_printer(printer)
    }

    /// Compiles a kernel with bounds checks, for the safe [`launch`](CompiledKernel::launch).
    pub fn compile(&self, kernel: &Kernel) -> Result<CompiledKernel> {
        self.compile_with(kernel, &CompileOptions::default())
    }

    /// Compiles a kernel with these options.
    pub fn compile_with(
        &self,
        kernel: &Kernel,
        options: &CompileOptions,
    ) -> Result<CompiledKernel> {
        self.0.compile(kernel, options)
    }

    /// A buffer on the device that holds a copy of `data`.
    pub fn buffer<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        Ok(Buffer::from_slice(self, data)?)
    }

    /// A buffer on the device of `len` zeros.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer::zeros(self, len)?)
    }

    /// The back end's own device, if it is a `D`.
    pub fn downcast_ref<D: kernel_abi::Device>(&self) -> Option<&D> {
        (self.0.own_device() as &dyn std::any::Any).downcast_ref()
    }

    /// The compiler of a device that runs binaries.
    pub fn target(&self) -> Option<&Target> {
        self.0.target()
    }

    #[cfg(any(feature = "cpu", feature = "gpu", feature = "sim"))]
    pub(crate) fn new(device: impl Compiling) -> Self {
        Self(Arc::new(device))
    }
}

impl kernel_abi::internal::Sealed for Device {}

impl kernel_abi::Device for Device {
    fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        self.0.allocate(bytes)
    }
}

/// What a device adds to [`kernel_abi::Device`] once LLVM is at hand.
pub(crate) trait Compiling: kernel_abi::Device {
    fn compile(&self, kernel: &Kernel, options: &CompileOptions) -> Result<CompiledKernel>;
    fn with_printer(&self, printer: Printer) -> Device;
    fn own_device(&self) -> &dyn kernel_abi::Device;

    fn target(&self) -> Option<&Target> {
        None
    }
}

/// Makes a [`Compiling`] of a device that has methods of the same names.
macro_rules! compiling {
    ($feature:literal, $device:ty) => {
        #[cfg(feature = $feature)]
        impl Compiling for $device {
            fn compile(&self, kernel: &Kernel, options: &CompileOptions) -> Result<CompiledKernel> {
                Ok(<$device>::compile_with(self, kernel, options)?.into())
            }

            fn with_printer(&self, printer: Printer) -> Device {
                <$device>::with_printer(self.clone(), printer).into()
            }

            fn own_device(&self) -> &dyn kernel_abi::Device {
                self
            }
        }

        #[cfg(feature = $feature)]
        impl From<$device> for Device {
            fn from(device: $device) -> Self {
                Self::new(device)
            }
        }
    };
}

compiling!("cpu", cpu_jit::Cpu);
compiling!("sim", ir_sim::Sim);

#[cfg(feature = "cpu")]
mod cpu {
    use cpu_jit::{Cpu, Isa};

    use super::{Device, Result};

    pub(super) fn open(isa: Option<&str>) -> Result<Device> {
        Ok(Cpu::new(isa.map_or(Ok(Isa::Host), str::parse)?)?.into())
    }

    /// The most capable first.
    pub(super) fn all() -> Vec<Device> {
        Isa::ALL.iter().rev().filter_map(|&isa| Cpu::new(isa).ok()).map(Device::from).collect()
    }
}
