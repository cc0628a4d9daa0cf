//! NVIDIA's driver, through cudarc. It is loaded at run time, and no CUDA toolkit is needed.
//!
//! All work goes to the legacy default stream of the device's primary context. That is the context
//! of CUDA's runtime, so memory can be shared with other CUDA code in the process. A thread's
//! current context is left as it was.
#![allow(unsafe_code)]

mod context;
mod library;

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute as Attribute;
use kernel_abi::{DeviceError, DeviceInfo, Printer, RawBuffer};

use self::context::Context;
use self::library::{Card, unavailable};
use crate::driver::device_name;
use crate::stream;

/// An NVIDIA GPU of compute capability 6.0 or later.
///
/// ```no_run
/// let gpu = gpu_launch::Gpu::new(gpu_launch::cuda::Cuda::open(0)?);
/// assert_eq!(gpu.target(), "ptx");
/// # Ok::<(), gpu_launch::abi::DeviceError>(())
/// ```
pub struct Cuda {
    info: DeviceInfo,
    capability: (u32, u32),
    context: Arc<Context>,
}

impl Cuda {
    /// Opens a device, by the number that CUDA gives it. Warnings of the driver's compiler go to
    /// standard error.
    pub fn open(number: usize) -> Result<Self, DeviceError> {
        Self::open_with_log(number, Printer::stderr())
    }

    /// Like [`open`](Self::open), with those warnings going to `log`. The log of code that is
    /// refused is part of the error.
    pub fn open_with_log(number: usize, log: Printer) -> Result<Self, DeviceError> {
        let card = Card::find(number)?;
        let major = card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let description = format!("{} (sm_{major}{minor})", card.name()?);
        if major < 6 {
            return Err(unavailable(format!("{description} is older than sm_60")));
        }
        let context = Arc::new(Context::new(card, log)?);

        let name = device_name("cuda", number);
        let mut info = DeviceInfo::new(name, description);
        info.features.host_memory = false;
        let limits = &mut info.limits;
        limits.max_group_items =
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        limits.max_group_size = [
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ];
        limits.max_local_bytes = context.max_shared_bytes.into();
        limits.max_buffer_bytes = card.memory_bytes()?;
        limits.compute_units =
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        limits.default_sub_group_size = card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
        limits.sub_group_sizes = vec![limits.default_sub_group_size];
        Ok(Self { info, capability: (major, minor), context })
    }

    /// The compute capability, such as `(8, 6)`.
    pub fn capability(&self) -> (u32, u32) {
        self.capability
    }

    /// Makes a buffer of memory that other CUDA code has allocated, without a copy.
    /// [`Gpu::address`](crate::Gpu::address) goes the other way.
    ///
    /// `owner` is dropped once the buffer's last handle is gone and its launches have ended. Pass
    /// `()` to free the memory yourself after that.
    ///
    /// ```no_run
    /// # let pointer = 0;
    /// let cuda = gpu_launch::cuda::Cuda::open(0)?;
    /// // SAFETY: `cudaMalloc` gave this pointer for 1,000 floats, and they are never freed.
    /// let floats = unsafe { cuda.adopt(pointer, 4000, ()) }.typed::<f32>();
    /// assert_eq!(floats.to_vec()?.len(), 1000);
    /// # Ok::<(), gpu_launch::abi::DeviceError>(())
    /// ```
    ///
    /// # Safety
    ///
    /// Until then, this device's primary context can read and write `bytes` bytes at `address`.
    /// Work on a non-blocking stream is not ordered with launches, and must not race with them.
    pub unsafe fn adopt(
        &self,
        address: u64,
        bytes: u64,
        owner: impl Send + Sync + 'static,
    ) -> RawBuffer {
        // SAFETY: the caller vouches for the memory.
        unsafe { stream::adopt(&self.context, address, bytes, Box::new(owner)) }
    }

    fn arch(&self) -> String {
        // The driver compiles PTX for the very chip, so its generation is all that must be named.
        let generation = match self.capability {
            (7, 5..) => 75,
            (11, _) => 100,
            (major, _) => 10 * major.min(12),
        };
        format!("sm_{generation}")
    }
}

stream::driver!(Cuda, context, "ptx");
