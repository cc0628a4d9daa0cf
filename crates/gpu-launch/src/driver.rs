//! The little that each GPU interface must provide.
//!
//! [`Gpu`](crate::Gpu) does the rest once: it checks ranges and arguments, copies borrowed slices,
//! fills hidden arguments, and reads faults and printed text.
#![allow(unsafe_code)]

use std::any::Any;
use std::fmt;

use kernel_abi::internal::Sealed;
use kernel_abi::{
    Binary, DeviceError, DeviceInfo, Event, Geometry, ImageLayout, RangeValue, RawBuffer, Sampler,
};

/// One open device: a `Cuda`, a `Hip`, a `Vulkan` or an `OpenCl`. [`Gpu::new`](crate::Gpu::new)
/// makes it usable. Its copies and dispatches take effect in the order that they were asked for.
///
/// Only the toolkit's own drivers implement this trait, and its methods are not part of the API.
pub trait Driver: Sealed + Any + Send + Sync + fmt::Debug {
    /// The name, limits and features.
    #[doc(hidden)]
    fn info(&self) -> &DeviceInfo;

    /// The kind of code that it loads.
    #[doc(hidden)]
    fn target(&self) -> &'static str;

    /// The architecture to compile that code for, or an empty string for the default.
    #[doc(hidden)]
    fn arch(&self) -> String;

    /// Zeroed memory at a multiple of 128 bytes. The size may be zero.
    #[doc(hidden)]
    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError>;

    /// Whether this very device allocated the buffer.
    #[doc(hidden)]
    fn owns(&self, buffer: &RawBuffer) -> bool;

    /// Where kernels see the start of one of its buffers, if pointers are plain numbers here.
    #[doc(hidden)]
    fn address(&self, buffer: &RawBuffer) -> Option<u64>;

    /// Where kernels see this buffer when it holds their program-scope variables.
    #[doc(hidden)]
    fn variables_address(&self, buffer: &RawBuffer) -> Option<u64> {
        self.address(buffer)
    }

    /// Makes code for its target ready to run.
    ///
    /// # Safety
    ///
    /// The code is valid, and does what its description says.
    #[doc(hidden)]
    unsafe fn load(&self, binary: &Binary) -> Result<Box<dyn Loaded>, DeviceError>;
}

/// A kernel's code on a device.
pub trait Loaded: Send + Sync {
    /// The most work-items in one of this kernel's groups, if the device's limit is too high.
    fn max_group_items(&self) -> Option<u32> {
        None
    }

    /// Starts the kernel. The code and the buffers must stay valid until it ends, even if their
    /// handles and the event are dropped first.
    ///
    /// # Safety
    ///
    /// The arguments suit the code's parameters, their buffers are this device's, and the kernel
    /// has no undefined behaviour on them.
    unsafe fn dispatch(&self, launch: Launch) -> Result<Event, DeviceError>;
}

/// A launch that has been checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The range. [`Geometry::pieces`] cuts it into dispatches.
    pub geometry: Geometry,
    /// One for each parameter of the lowered kernel: the signature's, then the hidden slots, then
    /// the range's values.
    pub args: Vec<RawArg>,
    /// Buffers that the kernel reaches only through addresses in other buffers.
    pub indirect: Vec<RawBuffer>,
}

/// What one parameter of a lowered kernel is given.
#[derive(Clone, Debug)]
pub enum RawArg {
    /// A value, padded to the size of its type.
    Value(Vec<u8>),
    /// Memory on the device.
    Buffer(RawBuffer),
    /// A null pointer.
    Null,
    /// This many bytes of local memory.
    Local(u64),
    /// An image. Code that samples in software gets a buffer with its descriptor instead, if the
    /// driver has [addresses](Driver::address).
    Image {
        /// Its size and format.
        layout: ImageLayout,
        /// Its texels, without padding.
        texels: RawBuffer,
    },
    /// A sampler. Code that samples in software gets the value of its bits instead.
    Sampler(Sampler),
    /// A `u64` that [`Piece::value`](kernel_abi::Piece::value) gives for each dispatch.
    Range(RangeValue),
}

/// The name that opens a driver's device, which leaves out the number of the first.
#[cfg(any(feature = "cuda", feature = "hip", feature = "opencl", feature = "vulkan"))]
pub(crate) fn device_name(driver: &str, number: usize) -> String {
    if number == 0 { driver.to_owned() } else { format!("{driver}:{number}") }
}
