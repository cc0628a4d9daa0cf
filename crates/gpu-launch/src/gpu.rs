//! A GPU, whatever its driver.
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use kernel_abi::internal::VariableBlocks;
use kernel_abi::{Binary, Device, DeviceError, DeviceInfo, Printer, RawBuffer};

use crate::GpuKernel;
use crate::driver::Driver;

/// Opens a driver's device of some number.
type Open = fn(usize) -> Result<Gpu, DeviceError>;

const DRIVERS: &[(&str, Open)] = &[
    #[cfg(feature = "cuda")]
    ("cuda", |number| crate::cuda::Cuda::open(number).map(Gpu::new)),
    #[cfg(feature = "hip")]
    ("hip", |number| crate::hip::Hip::open(number).map(Gpu::new)),
    #[cfg(feature = "vulkan")]
    ("vulkan", |number| crate::vulkan::Vulkan::open(number).map(Gpu::new)),
    #[cfg(feature = "opencl")]
    ("opencl", |number| crate::opencl::OpenCl::open(number).map(Gpu::new)),
];

/// A device that runs compiled kernels. Clones are the same device.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub(crate) driver: Arc<dyn Driver>,
    pub(crate) printer: Printer,
    pub(crate) variables: Arc<VariableBlocks<RawBuffer>>,
}

impl Gpu {
    /// Opens `DRIVER` or `DRIVER:N`, such as `vulkan` or `cuda:1`.
    pub fn open(name: &str) -> Result<Self, DeviceError> {
        let (family, number) = name.split_once(':').unwrap_or((name, "0"));
        let found = DRIVERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(family));
        match found.zip(number.parse().ok()) {
            Some(((_, open), number)) => open(number),
            None => Err(DeviceError::UnknownDevice {
                name: name.to_owned(),
                known: Self::all().iter().map(|gpu| gpu.info().name.clone()).collect(),
            }),
        }
    }

    /// The names of the drivers that were compiled in.
    pub fn drivers() -> Vec<&'static str> {
        DRIVERS.iter().map(|&(name, _)| name).collect()
    }

    /// Opens every device that this machine has.
    pub fn all() -> Vec<Self> {
        let of_driver = |&(_, open): &(_, Open)| (0..).map_while(move |number| open(number).ok());
        DRIVERS.iter().flat_map(of_driver).collect()
    }

    /// The device of a driver that is already open.
    pub fn new(driver: impl Driver) -> Self {
        Self { driver: Arc::new(driver), printer: Printer::default(), variables: Arc::default() }
    }

    /// Sends what the kernels loaded from now on print to `printer`.
    pub fn with_printer(self, printer: Printer) -> Self {
        Self { printer, ..self }
    }

    /// The driver, if it is a `D`.
    pub fn driver<D: Driver>(&self) -> Option<&D> {
        (&*self.driver as &dyn Any).downcast_ref()
    }

    /// The target to build this device's kernels for, such as `ptx`.
    pub fn target(&self) -> &'static str {
        self.driver.target()
    }

    /// The architecture to build them for, such as `sm_90`.
    pub fn arch(&self) -> String {
        self.driver.arch()
    }

    /// Where kernels see the start of one of this device's buffers, for other code that uses the
    /// same driver. Vulkan's buffers have no address.
    pub fn address(&self, buffer: &RawBuffer) -> Option<u64> {
        self.driver.address(buffer).filter(|_| self.driver.owns(buffer))
    }

    /// Makes a compiled kernel ready to launch.
    ///
    /// # Safety
    ///
    /// The code and its description are as a kernelsmith back end made them. In particular, a
    /// description that says `checked` is believed.
    pub unsafe fn load(&self, binary: &Binary) -> Result<GpuKernel, DeviceError> {
        let (given, wanted) = (&binary.description.target, self.target());
        if given != wanted {
            let name = &self.info().name;
            let why = format!("`{name}` runs code for the target `{wanted}`, not `{given}`");
            return Err(DeviceError::Unsupported(why));
        }
        // SAFETY: the caller vouches for the code.
        let code = unsafe { self.driver.load(binary) }?;
        Ok(GpuKernel::new(self.clone(), code, binary.description.clone()))
    }

    /// A buffer that holds a copy of `bytes`.
    pub(crate) fn upload(&self, bytes: &[u8]) -> Result<RawBuffer, DeviceError> {
        let buffer = self.allocate(bytes.len() as u64)?;
        buffer.write(bytes)?;
        Ok(buffer)
    }
}

impl kernel_abi::internal::Sealed for Gpu {}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        let limit = self.info().limits.max_buffer_bytes;
        if bytes > limit {
            return Err(DeviceError::Limit { what: "a buffer".to_owned(), needed: bytes, limit });
        }
        self.driver.allocate(bytes)
    }
}
