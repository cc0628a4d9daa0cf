//! A device's context and queue, and its memory.

use std::ffi::c_void;
use std::sync::Arc;
use std::{fmt, ptr};

use cl3::command_queue::{self, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES};
use cl3::{context, event, memory};
use kernel_abi::DeviceError;
use kernel_abi::internal::{Memory, check_copy};

use super::failed;
use super::physical::Physical;

const ALIGN: u64 = 128;

/// One of OpenCL's objects, which is released when dropped.
pub(super) struct Handle {
    pub(super) raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> Result<(), i32>,
}

// SAFETY: OpenCL's calls are thread-safe but for those that set a kernel's arguments, and a kernel
// is behind a lock.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    /// # Safety
    ///
    /// `raw` is a reference that the caller owns, to an object of the kind that `release` takes.
    pub(super) unsafe fn new(
        raw: *mut c_void,
        release: unsafe fn(*mut c_void) -> Result<(), i32>,
    ) -> Self {
        Self { raw, release }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. OpenCL keeps the object while commands need it.
        let _ = unsafe { (self.release)(self.raw) };
    }
}

pub(super) struct Queue {
    pub(super) commands: Handle,
    pub(super) context: Handle,
    pub(super) device: Physical,
    pub(super) max_local_bytes: u64,
}

impl Queue {
    pub(super) fn new(device: Physical, max_local_bytes: u64) -> Result<Self, DeviceError> {
        let context = context::create_context(&[device.0], ptr::null(), None, ptr::null_mut());
        let properties = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0];
        // SAFETY: each handle is new. The device is the context's, and the properties end in zero.
        unsafe {
            let context =
                Handle::new(context.map_err(failed("clCreateContext"))?, context::release_context);
            let commands = command_queue::create_command_queue_with_properties(
                context.raw,
                device.0,
                properties.as_ptr(),
            );
            let commands = commands.map_err(failed("clCreateCommandQueueWithProperties"))?;
            let commands = Handle::new(commands, command_queue::release_command_queue);
            Ok(Self { commands, context, device, max_local_bytes })
        }
    }

    /// Waits for all commands so far.
    pub(super) fn finish(&self) -> Result<(), DeviceError> {
        command_queue::finish(self.commands.raw).map_err(failed("clFinish"))
    }

    /// Copies after the commands so far, and waits.
    ///
    /// # Safety
    ///
    /// Both ranges are valid, and do not overlap.
    unsafe fn copy(
        &self,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
    ) -> Result<(), DeviceError> {
        if bytes == 0 {
            return self.finish();
        }
        // SAFETY: the caller vouches for the ranges, which a blocking copy is done with on return.
        unsafe {
            let done = command_queue::enqueue_svm_mem_cpy(
                self.commands.raw,
                1,
                to,
                from,
                bytes,
                0,
                ptr::null(),
            );
            event::release_event(done.map_err(failed("clEnqueueSVMMemcpy"))?)
                .map_err(failed("clReleaseEvent"))
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

/// One allocation of shared virtual memory.
pub(super) struct SharedMemory {
    pub(super) queue: Arc<Queue>,
    start: *mut c_void,
    size: u64,
}

// SAFETY: the host never touches the memory itself, only through the queue.
unsafe impl Send for SharedMemory {}
// SAFETY: as above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    pub(super) fn zeroed(queue: &Arc<Queue>, size: u64) -> Result<Self, DeviceError> {
        // An empty range at the end must still point into the allocation.
        let room =
            (size / ALIGN + 1).checked_mul(ALIGN).and_then(|room| usize::try_from(room).ok());
        let room = room.ok_or(DeviceError::OutOfMemory { bytes: size })?;
        // SAFETY: the context is live.
        let start = unsafe {
            memory::svm_alloc(queue.context.raw, memory::CL_MEM_READ_WRITE, room, ALIGN as u32)
        };
        let start = start.map_err(|_| DeviceError::OutOfMemory { bytes: size })?;
        let memory = Self { queue: Arc::clone(queue), start, size };
        static ZERO: u64 = 0;
        // SAFETY: the range is the allocation, which is whole patterns, and outlives the command.
        unsafe {
            let (commands, pattern) = (queue.commands.raw, (&raw const ZERO).cast());
            let done = command_queue::enqueue_svm_mem_fill(
                commands,
                start,
                pattern,
                8,
                room,
                0,
                ptr::null(),
            );
            event::release_event(done.map_err(failed("clEnqueueSVMMemFill"))?)
                .map_err(failed("clReleaseEvent"))?;
        }
        Ok(memory)
    }

    pub(super) fn at(&self, offset: u64) -> *mut c_void {
        self.start.wrapping_byte_add(offset as usize)
    }
}

impl Memory for SharedMemory {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        check_copy(offset, bytes, self.size)?;
        // SAFETY: the range is inside the allocation, which no Rust slice overlaps.
        unsafe { self.queue.copy(bytes.as_mut_ptr().cast(), self.at(offset), bytes.len()) }
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        check_copy(offset, bytes, self.size)?;
        // SAFETY: the range is inside the allocation, which no Rust slice overlaps.
        unsafe { self.queue.copy(self.at(offset), bytes.as_ptr().cast(), bytes.len()) }
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // `clSVMFree` does not wait for commands that use the memory. If they cannot be waited for,
        // it is leaked.
        if self.queue.finish().is_ok() {
            // SAFETY: the allocation is ours, and no command is left that could use it.
            let _ = unsafe { memory::svm_free(self.queue.context.raw, self.start) };
        }
    }
}

impl fmt::Debug for SharedMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedMemory({} bytes)", self.size)
    }
}
