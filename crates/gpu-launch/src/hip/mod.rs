//! AMD's HIP runtime. It is loaded at run time, and has not yet met a real GPU through this code.
//!
//! All work goes to the device's null stream, so memory can be shared with other HIP code in the
//! process. A thread's current device is left as it was.
#![allow(unsafe_code)]

mod device;
mod library;

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use kernel_abi::{DeviceError, DeviceInfo, RawBuffer};

use self::device::{Attribute, Card};
use self::library::{Library, unavailable};
use crate::driver::device_name;
use crate::stream;

const LIBRARIES: [&str; 5] = [
    "libamdhip64.so.7",
    "libamdhip64.so.6",
    "/opt/rocm/lib/libamdhip64.so",
    "libamdhip64.so.5",
    "libamdhip64.so",
];

/// How the runtime reaches a GPU on Linux, and under WSL.
const DEVICE_FILES: [&str; 2] = ["/dev/kfd", "/dev/dxg"];

/// An AMD GPU.
///
/// ```no_run
/// let gpu = gpu_launch::Gpu::new(gpu_launch::hip::Hip::open(0)?);
/// assert_eq!(gpu.target(), "amdgpu");
/// # Ok::<(), gpu_launch::abi::DeviceError>(())
/// ```
pub struct Hip {
    info: DeviceInfo,
    card: Arc<Card>,
}

impl Hip {
    /// Opens a device, by the number that HIP gives it. The runtime is the library that
    /// `KERNELSMITH_HIP_LIBRARY` names, or else the system's.
    pub fn open(number: usize) -> Result<Self, DeviceError> {
        let named = env::var_os("KERNELSMITH_HIP_LIBRARY").filter(|name| !name.is_empty());
        // The runtime brings an LLVM of its own, which is a lot to load in vain.
        if named.is_none() && !DEVICE_FILES.iter().any(|file| Path::new(file).exists()) {
            let reason = "there is no /dev/kfd, so no AMD GPU with its driver; install ROCm. Without \
                          a GPU, the device `sim:amdgpu` interprets the same code";
            return Err(unavailable(reason.to_owned()));
        }
        let names = named.as_deref().map_or(LIBRARIES.map(OsStr::new).into(), |name| vec![name]);
        // SAFETY: these are the runtime's names, and the environment is as trusted as the loader's.
        Self::new(unsafe { Library::load(&names) }?, number)
    }

    /// Opens a device of the runtime at `library`.
    ///
    /// # Safety
    ///
    /// The file is HIP's runtime, or behaves as it does.
    #[doc(hidden)]
    pub unsafe fn open_in(library: impl AsRef<OsStr>, number: usize) -> Result<Self, DeviceError> {
        // SAFETY: the caller vouches for the library.
        Self::new(unsafe { Library::load(&[library.as_ref()]) }?, number)
    }

    fn new(library: Library, number: usize) -> Result<Self, DeviceError> {
        let card = Card::new(library, number)?;
        let name = device_name("hip", number);
        let mut info = DeviceInfo::new(name, format!("{} ({})", card.product, card.chip));
        info.features.host_memory = false;
        let limits = &mut info.limits;
        limits.max_group_items = card.attribute(Attribute::MaxThreadsPerBlock)?;
        limits.max_group_size = [limits.max_group_items; 3];
        limits.max_local_bytes = card.attribute(Attribute::MaxSharedMemoryPerBlock)?.into();
        limits.max_buffer_bytes = card.memory_bytes()?;
        limits.compute_units = card.attribute(Attribute::MultiprocessorCount)?;
        limits.sub_group_sizes =
            if card.chip.starts_with("gfx9") { vec![64] } else { vec![32, 64] };
        limits.default_sub_group_size = limits.sub_group_sizes[0];
        Ok(Self { info, card: Arc::new(card) })
    }

    /// Makes a buffer of memory that other HIP code has allocated, without a copy.
    /// [`Gpu::address`](crate::Gpu::address) goes the other way.
    ///
    /// `owner` is dropped once the buffer's last handle is gone and its launches have ended. Pass
    /// `()` to free the memory yourself after that.
    ///
    /// # Safety
    ///
    /// Until then, `hipMalloc` has `bytes` bytes of this device at `address`. Work on a
    /// non-blocking stream is not ordered with launches, and must not race with them.
    pub unsafe fn adopt(
        &self,
        address: u64,
        bytes: u64,
        owner: impl Send + Sync + 'static,
    ) -> RawBuffer {
        // SAFETY: the caller vouches for the memory.
        unsafe { stream::adopt(&self.card, address, bytes, Box::new(owner)) }
    }

    fn arch(&self) -> String {
        self.card.chip.clone()
    }
}

stream::driver!(Hip, card, "amdgpu");
