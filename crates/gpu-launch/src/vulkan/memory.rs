//! Buffers, and the copies between them and the host.

use std::fmt;
use std::sync::Arc;

use ash::vk;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};
use kernel_abi::DeviceError;
use kernel_abi::internal::Memory;

use super::queue::{Context, InUse, Owned, Queue, Submission};
use super::{failed, unsupported};

/// Kernels use storage buffers in whole words of this size, so every buffer has room to spare.
pub(super) const WORD: u64 = 8;
/// A large copy goes through the host's memory in pieces of this size.
const STAGING_BYTES: usize = 8 << 20;

/// Device-local memory.
pub(super) struct VulkanMemory {
    pub(super) buffer: Arc<Buffer>,
    pub(super) queue: Arc<Queue>,
    size: u64,
}

impl VulkanMemory {
    pub(super) fn zeroed(queue: &Arc<Queue>, size: u64) -> Result<Self, DeviceError> {
        let buffer = Arc::new(Buffer::new(&queue.context, size, MemoryLocation::GpuOnly)?);
        // SAFETY: the buffer is in use, and can be the destination of a transfer.
        unsafe {
            queue.submit(vec![buffer.clone()], |device, commands| {
                device.cmd_fill_buffer(commands, buffer.handle(), 0, vk::WHOLE_SIZE, 0);
            })
        }?;
        Ok(Self { buffer, queue: Arc::clone(queue), size })
    }

    fn copy(
        &self,
        (from, src_offset): (&Arc<Buffer>, u64),
        (to, dst_offset): (&Arc<Buffer>, u64),
        size: usize,
    ) -> Result<Arc<Submission>, DeviceError> {
        let region = vk::BufferCopy { src_offset, dst_offset, size: size as u64 };
        let in_use: Vec<InUse> = vec![from.clone(), to.clone()];
        // SAFETY: both buffers are in use, and the callers have checked the region.
        unsafe {
            self.queue.submit(in_use, |device, commands| {
                device.cmd_copy_buffer(commands, from.handle(), to.handle(), &[region]);
            })
        }
    }
}

impl Memory for VulkanMemory {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        kernel_abi::internal::check_copy(offset, bytes, self.size)?;
        for (at, piece) in (offset..).step_by(STAGING_BYTES).zip(bytes.chunks_mut(STAGING_BYTES)) {
            let staging =
                Buffer::new(&self.queue.context, piece.len() as u64, MemoryLocation::GpuToCpu);
            let staging = Arc::new(staging?);
            self.copy((&self.buffer, at), (&staging, 0), piece.len())?.wait()?;
            piece.copy_from_slice(&staging.mapped()?[..piece.len()]);
        }
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        kernel_abi::internal::check_copy(offset, bytes, self.size)?;
        let mut previous: Option<Arc<Submission>> = None;
        for (at, piece) in (offset..).step_by(STAGING_BYTES).zip(bytes.chunks(STAGING_BYTES)) {
            let staging = Arc::new(Buffer::holding(&self.queue.context, piece)?);
            let copy = self.copy((&staging, 0), (&self.buffer, at), piece.len())?;
            // One piece is filled while the one before it is copied.
            previous.replace(copy).map_or(Ok(()), |copy| copy.wait())?;
        }
        Ok(())
    }
}

impl fmt::Debug for VulkanMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VulkanMemory({} bytes)", self.size)
    }
}

/// A `VkBuffer` with its memory, for any use.
pub(super) struct Buffer {
    buffer: Owned<vk::Buffer>,
    backing: Backing,
}

impl Buffer {
    pub(super) fn new(
        context: &Arc<Context>,
        size: u64,
        location: MemoryLocation,
    ) -> Result<Self, DeviceError> {
        type Usage = vk::BufferUsageFlags;
        let usage = Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default()
            .size((size + 1).next_multiple_of(WORD) + WORD)
            .usage(usage);
        let device = &context.device;
        // SAFETY: the buffer is new, and is bound once, to memory that meets its requirements.
        unsafe {
            let buffer = device.create_buffer(&info, None);
            let buffer = context.own("vkCreateBuffer", buffer, ash::Device::destroy_buffer)?;
            let needs = device.get_buffer_memory_requirements(buffer.handle);
            let backing = Backing::new(context, needs, location, true)?;
            let (memory, offset) = backing.place();
            device
                .bind_buffer_memory(buffer.handle, memory, offset)
                .map_err(failed("vkBindBufferMemory"))?;
            Ok(Self { buffer, backing })
        }
    }

    /// A buffer that the host can reach, with a copy of `bytes`.
    pub(super) fn holding(context: &Arc<Context>, bytes: &[u8]) -> Result<Self, DeviceError> {
        let mut buffer = Self::new(context, bytes.len() as u64, MemoryLocation::CpuToGpu)?;
        let mapped = buffer.backing.allocation.mapped_slice_mut().ok_or_else(unmapped)?;
        mapped[..bytes.len()].copy_from_slice(bytes);
        Ok(buffer)
    }

    pub(super) fn handle(&self) -> vk::Buffer {
        self.buffer.handle
    }

    /// The contents of a buffer that the host can reach, and that the device has finished with.
    pub(super) fn mapped(&self) -> Result<&[u8], DeviceError> {
        self.backing.allocation.mapped_slice().ok_or_else(unmapped)
    }
}

fn unmapped() -> DeviceError {
    unsupported("the device has no memory that the host can reach".to_owned())
}

/// The memory of a buffer or an image.
pub(super) struct Backing {
    allocation: Allocation,
    context: Arc<Context>,
}

impl Backing {
    pub(super) fn new(
        context: &Arc<Context>,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
        linear: bool,
    ) -> Result<Self, DeviceError> {
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let wanted =
            AllocationCreateDesc { name: "", requirements, location, linear, allocation_scheme };
        let allocation = context.allocator().allocate(&wanted).map_err(|error| match error {
            AllocationError::OutOfMemory => DeviceError::OutOfMemory { bytes: requirements.size },
            _ => DeviceError::Driver { call: "vkAllocateMemory", reason: error.to_string() },
        })?;
        Ok(Self { allocation, context: Arc::clone(context) })
    }

    pub(super) fn place(&self) -> (vk::DeviceMemory, u64) {
        // SAFETY: the handle is only used to bind this allocation's own range.
        (unsafe { self.allocation.memory() }, self.allocation.offset())
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        // Freeing fails only for an allocation that the allocator does not know.
        let _ = self.context.allocator().free(std::mem::take(&mut self.allocation));
    }
}
