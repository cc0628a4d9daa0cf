//! Vulkan 1.1 and later, through ash.
//!
//! Buffers are device-local, and are reached through staging copies. Each copy and each launch is
//! one submission to one queue, behind a barrier.
//!
//! With `KERNELSMITH_VULKAN_VALIDATION=1`, the Khronos validation layer is on, and what it finds
//! comes back as an error.
#![allow(unsafe_code)]

mod bindings;
mod code;
mod images;
mod instance;
mod kernel;
mod memory;
mod needs;
mod physical;
mod queue;

use std::fmt;
use std::sync::Arc;

use ash::vk;
use kernel_abi::vulkan::Features;
use kernel_abi::{Binary, DeviceError, DeviceInfo, RawBuffer};

use self::memory::VulkanMemory;
use self::queue::Queue;
use crate::driver::{Driver, Loaded, device_name};

/// A Vulkan device.
///
/// ```
/// let gpu = gpu_launch::Gpu::new(gpu_launch::vulkan::Vulkan::open(0)?);
/// assert_eq!(gpu.target(), "vulkan");
/// # Ok::<(), gpu_launch::abi::DeviceError>(())
/// ```
pub struct Vulkan {
    info: DeviceInfo,
    features: Features,
    queue: Arc<Queue>,
}

impl Vulkan {
    /// Opens a device. Discrete GPUs have the lowest numbers, and software renderers the highest.
    pub fn open(number: usize) -> Result<Self, DeviceError> {
        let mut devices = physical::usable_devices()?;
        let count = devices.len();
        if number >= count {
            return Err(unavailable(match count {
                0 => "no driver offers Vulkan 1.1; on Debian, install mesa-vulkan-drivers".into(),
                _ => format!("there is no device {number}; this machine has {count}"),
            }));
        }
        let physical = devices.swap_remove(number);
        let name = device_name("vulkan", number);
        let (info, features) = (physical.info(name), physical.features.clone());
        Ok(Self { info, features, queue: Arc::new(Queue::new(physical)?) })
    }

    /// The device, as the compiler needs to know it.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// Has kernels compiled as for a lesser device, to try them as they would run there. Launching
    /// one that needs more than the real device has is an error.
    pub fn with_features(self, features: Features) -> Self {
        Self { features, ..self }
    }
}

impl kernel_abi::internal::Sealed for Vulkan {}

impl Driver for Vulkan {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> &'static str {
        "vulkan"
    }

    fn arch(&self) -> String {
        serde_json::to_string(&self.features).expect("every key is a string")
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        VulkanMemory::zeroed(&self.queue, bytes).map(RawBuffer::new)
    }

    fn owns(&self, buffer: &RawBuffer) -> bool {
        buffer.memory::<VulkanMemory>().is_some_and(|own| Arc::ptr_eq(&own.queue, &self.queue))
    }

    fn address(&self, _: &RawBuffer) -> Option<u64> {
        None
    }

    fn variables_address(&self, _: &RawBuffer) -> Option<u64> {
        Some(kernel_abi::vulkan::Reflection::VARIABLES_ADDRESS)
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Box<dyn Loaded>, DeviceError> {
        // SAFETY: the caller vouches for the code.
        Ok(Box::new(unsafe { kernel::VulkanKernel::new(&self.queue, binary) }?))
    }
}

impl fmt::Debug for Vulkan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vulkan({})", self.info.description)
    }
}

fn unavailable(reason: String) -> DeviceError {
    DeviceError::Unavailable { driver: "Vulkan", reason }
}

fn unsupported(what: String) -> DeviceError {
    DeviceError::Unsupported(what)
}

/// Makes the status of the function `call` an error.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> DeviceError {
    move |status| DeviceError::Driver { call, reason: format!("{status} ({status:?})") }
}
