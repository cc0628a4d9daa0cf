//! Buffers, kernels and events on an interface like CUDA's, which has one ordered stream of work
//! and memory at plain addresses.
//!
//! Nothing is freed while a kernel may use it: an event holds what its launch needs, and whoever
//! drops the last handle on a buffer or on code waits for the stream first.
#![allow(unsafe_code)]

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kernel_abi::internal::{Dispatch, Memory, check_copy};
use kernel_abi::{Binary, DeviceError, Event, RawBuffer};

use crate::driver::{Launch, Loaded};

/// Makes a driver for `target` of a type that has its [`Api`] in the field `api`, a field `info`
/// and a method `arch`.
macro_rules! driver {
    ($driver:ident, $api:ident, $target:literal) => {
        impl kernel_abi::internal::Sealed for $driver {}

        impl $crate::driver::Driver for $driver {
            fn info(&self) -> &DeviceInfo {
                &self.info
            }

            fn target(&self) -> &'static str {
                $target
            }

            fn arch(&self) -> String {
                $driver::arch(self)
            }

            fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
                $crate::stream::allocate(&self.$api, bytes)
            }

            fn owns(&self, buffer: &RawBuffer) -> bool {
                self.address(buffer).is_some()
            }

            fn address(&self, buffer: &RawBuffer) -> Option<u64> {
                $crate::stream::address(&*self.$api, buffer)
            }

            unsafe fn load(
                &self,
                binary: &kernel_abi::Binary,
            ) -> Result<Box<dyn $crate::driver::Loaded>, DeviceError> {
                // SAFETY: the two contracts are the same.
                unsafe { $crate::stream::load(&self.$api, binary) }
            }
        }

        impl std::fmt::Debug for $driver {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({})", stringify!($driver), self.info.description)
            }
        }
    };
}
pub(crate) use driver;

/// The calls of one open device. Any thread may make them, and they take effect in order.
pub(crate) trait Api: Send + Sync + 'static {
    /// A loaded kernel.
    type Code: Send + Sync;
    /// A point in the stream.
    type Mark: Send;

    /// Whether both name one device, so that they share memory and the stream.
    fn is_same_device(&self, other: &Self) -> bool;

    /// Blocks until all work so far has ended.
    fn synchronize(&self) -> Result<(), DeviceError>;

    /// The address of new, zeroed memory. `bytes` is not zero.
    fn allocate(&self, bytes: u64) -> Result<u64, DeviceError>;

    /// # Safety
    ///
    /// The address came from [`allocate`](Self::allocate), and nothing uses it any more.
    unsafe fn free(&self, address: u64);

    /// # Safety
    ///
    /// The device has memory for all of `bytes` at `address`. They are not empty.
    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), DeviceError>;

    /// # Safety
    ///
    /// As for [`write`](Self::write).
    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), DeviceError>;

    /// # Safety
    ///
    /// The code is valid, and does what its description says.
    unsafe fn load(&self, binary: &Binary) -> Result<(Self::Code, CodeLimits), DeviceError>;

    /// # Safety
    ///
    /// The code is this device's, is not running, and is not used again.
    unsafe fn unload(&self, code: &Self::Code);

    /// # Safety
    ///
    /// The code is this device's, and has no undefined behaviour in this dispatch.
    unsafe fn launch(&self, code: &Self::Code, dispatch: &Dispatch) -> Result<(), DeviceError>;

    /// Marks the present end of the stream.
    fn mark(&self) -> Result<Self::Mark, DeviceError>;

    /// Blocks until the stream has reached `end`, and tells how long after `start` that was.
    ///
    /// # Safety
    ///
    /// The marks are this device's.
    unsafe fn elapsed(&self, start: &Self::Mark, end: &Self::Mark)
    -> Result<Duration, DeviceError>;

    /// # Safety
    ///
    /// The mark is this device's, and is not used again.
    unsafe fn forget(&self, mark: &Self::Mark);
}

/// The largest dispatches that one kernel can have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CodeLimits {
    pub(crate) max_group_items: u32,
    pub(crate) max_groups: [u32; 3],
    /// The local memory that the kernel's own variables leave.
    pub(crate) max_local_bytes: u64,
}

/// A zeroed buffer.
pub(crate) fn allocate<A: Api>(api: &Arc<A>, size: u64) -> Result<RawBuffer, DeviceError> {
    let address = api.allocate(size.max(1))?;
    Ok(RawBuffer::new(DeviceMemory { api: Arc::clone(api), address, size, owner: None }))
}

/// A buffer over memory that `owner` keeps alive.
///
/// # Safety
///
/// The device has `size` bytes at `address` until `owner` is dropped.
pub(crate) unsafe fn adopt<A: Api>(
    api: &Arc<A>,
    address: u64,
    size: u64,
    owner: Box<dyn Any + Send + Sync>,
) -> RawBuffer {
    RawBuffer::new(DeviceMemory { api: Arc::clone(api), address, size, owner: Some(owner) })
}

/// Where kernels see a buffer, if it is this device's.
pub(crate) fn address<A: Api>(api: &A, buffer: &RawBuffer) -> Option<u64> {
    let memory = buffer.memory::<DeviceMemory<A>>().filter(|it| it.api.is_same_device(api))?;
    Some(memory.address + buffer.offset())
}

/// # Safety
///
/// The code is valid, and does what its description says.
pub(crate) unsafe fn load<A: Api>(
    api: &Arc<A>,
    binary: &Binary,
) -> Result<Box<dyn Loaded>, DeviceError> {
    // SAFETY: the two contracts are the same.
    let (code, limits) = unsafe { api.load(binary) }?;
    Ok(Box::new(Arc::new(Kernel { api: Arc::clone(api), code, limits })))
}

struct DeviceMemory<A: Api> {
    api: Arc<A>,
    address: u64,
    size: u64,
    /// What frees the memory, unless this does.
    owner: Option<Box<dyn Any + Send + Sync>>,
}

impl<A: Api> Memory for DeviceMemory<A> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        check_copy(offset, bytes, self.size)?;
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the range has just been checked.
        unsafe { self.api.read(self.address + offset, bytes) }
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        check_copy(offset, bytes, self.size)?;
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the range has just been checked.
        unsafe { self.api.write(self.address + offset, bytes) }
    }
}

impl<A: Api> Drop for DeviceMemory<A> {
    fn drop(&mut self) {
        // If this fails, a fault has ended all work on the device.
        let _ = self.api.synchronize();
        if self.owner.is_none() {
            // SAFETY: this was the last handle, and no kernel is running.
            unsafe { self.api.free(self.address) };
        }
    }
}

impl<A: Api> fmt::Debug for DeviceMemory<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceMemory({} bytes at {:#x})", self.size, self.address)
    }
}

struct Kernel<A: Api> {
    api: Arc<A>,
    code: A::Code,
    limits: CodeLimits,
}

impl<A: Api> Loaded for Arc<Kernel<A>> {
    fn max_group_items(&self) -> Option<u32> {
        Some(self.limits.max_group_items)
    }

    unsafe fn dispatch(&self, launch: Launch) -> Result<Event, DeviceError> {
        let (api, limits) = (&self.api, self.limits);
        let locate = |buffer: &RawBuffer| address(&**api, buffer);
        let dispatches = launch.dispatches(limits.max_groups, limits.max_local_bytes, locate)?;
        let mut dispatches = dispatches.peekable();
        // The first is made ready before the clock starts.
        dispatches.peek();
        let start = Mark::new(api)?;
        for dispatch in dispatches {
            // SAFETY: the caller vouches for the kernel and its arguments.
            unsafe { api.launch(&self.code, &dispatch) }?;
        }
        let end = Mark::new(api)?;
        let held = (Arc::clone(self), launch);
        Ok(Event::pending(move || {
            let elapsed = end.since(&start);
            drop(held);
            elapsed
        }))
    }
}

impl<A: Api> Drop for Kernel<A> {
    fn drop(&mut self) {
        // If this fails, a fault has ended all work on the device.
        let _ = self.api.synchronize();
        // SAFETY: this was the last handle, and no kernel is running.
        unsafe { self.api.unload(&self.code) };
    }
}

struct Mark<A: Api> {
    api: Arc<A>,
    raw: A::Mark,
}

impl<A: Api> Mark<A> {
    fn new(api: &Arc<A>) -> Result<Self, DeviceError> {
        Ok(Self { raw: api.mark()?, api: Arc::clone(api) })
    }

    fn since(&self, start: &Self) -> Result<Duration, DeviceError> {
        // SAFETY: a launch's marks come from its one device.
        unsafe { self.api.elapsed(&start.raw, &self.raw) }
    }
}

impl<A: Api> Drop for Mark<A> {
    fn drop(&mut self) {
        // SAFETY: the mark came from this device, and has no other handle.
        unsafe { self.api.forget(&self.raw) };
    }
}
