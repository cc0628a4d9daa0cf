//! OpenCL 2.1 and later, for the SPIR-V and the native binaries of the `intel` target.
//!
//! Buffers are coarse-grained shared virtual memory, so a kernel can be given any sub-range, and
//! memory can hold pointers. Copies and launches go through one queue, in order.
#![allow(unsafe_code)]

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod isolate;
mod kernel;
mod physical;
mod queue;

use std::fmt;
use std::sync::Arc;

use kernel_abi::{Binary, DeviceError, DeviceInfo, RawBuffer};

use self::queue::{Queue, SharedMemory};
use crate::driver::{Driver, Loaded, device_name};

/// An OpenCL device that takes SPIR-V.
///
/// ```no_run
/// let gpu = gpu_launch::Gpu::new(gpu_launch::opencl::OpenCl::open(0)?);
/// assert_eq!(gpu.target(), "intel");
/// # Ok::<(), gpu_launch::abi::DeviceError>(())
/// ```
pub struct OpenCl {
    info: DeviceInfo,
    arch: String,
    queue: Arc<Queue>,
}

impl OpenCl {
    /// Opens a device. GPUs have the lowest numbers, and devices that take no SPIR-V have none.
    pub fn open(number: usize) -> Result<Self, DeviceError> {
        let devices = physical::usable_devices().map_err(unavailable)?;
        let Some(device) = devices.get(number) else {
            let count = devices.len();
            return Err(unavailable(format!(
                "there is no device {number}; this machine has {count}"
            )));
        };
        let name = device_name("opencl", number);
        let (info, arch) = device.describe(name);
        let queue = Arc::new(Queue::new(*device, info.limits.max_local_bytes)?);
        Ok(Self { info, arch, queue })
    }
}

impl kernel_abi::internal::Sealed for OpenCl {}

impl Driver for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &'static str {
        "intel"
    }

    fn arch(&self) -> String {
        self.arch.clone()
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        SharedMemory::zeroed(&self.queue, bytes).map(RawBuffer::new)
    }

    fn owns(&self, buffer: &RawBuffer) -> bool {
        buffer.memory::<SharedMemory>().is_some_and(|own| Arc::ptr_eq(&own.queue, &self.queue))
    }

    fn address(&self, buffer: &RawBuffer) -> Option<u64> {
        Some(buffer.memory::<SharedMemory>()?.at(buffer.offset()).addr() as u64)
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Box<dyn Loaded>, DeviceError> {
        // SAFETY: the caller vouches for the code.
        Ok(Box::new(unsafe { kernel::OpenClKernel::new(&self.queue, binary) }?))
    }
}

impl fmt::Debug for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenCl({})", self.info.description)
    }
}

fn unavailable(reason: String) -> DeviceError {
    DeviceError::Unavailable { driver: "OpenCL", reason }
}

/// Makes the status of the function `call` an error.
fn failed(call: &'static str) -> impl Fn(i32) -> DeviceError {
    move |status| DeviceError::Driver { call, reason: status_text(status) }
}

fn status_text(status: i32) -> String {
    format!("{} ({status})", cl3::error_codes::error_text(status))
}

/// The number that a query answered with, of any size.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rfold(0, |high, &byte| high << 8 | u64::from(byte))
}

/// The C string that a query answered with.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().to_owned()
}
