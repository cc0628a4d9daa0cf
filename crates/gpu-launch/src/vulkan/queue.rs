//! A logical device, the objects that belong to it, and submissions to its queue.
//!
//! Vulkan frees nothing by itself, and nothing may be freed while the device uses it. So each
//! object is [`Owned`], and a submission holds on to what it uses until its fence has fired.

use std::any::Any;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ash::vk;
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use kernel_abi::DeviceError;

use super::failed;
use super::instance::check_validation;
use super::physical::Physical;

/// A caller that never waits is held back after this many submissions.
const MAX_IN_FLIGHT: usize = 256;

pub(super) struct Context {
    pub(super) physical: Physical,
    pub(super) device: ash::Device,
    allocator: ManuallyDrop<Mutex<Allocator>>,
}

impl Context {
    pub(super) fn allocator(&self) -> MutexGuard<'_, Allocator> {
        self.allocator.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes over what the function `call` has made, which `destroy` frees.
    pub(super) fn own<T: Copy>(
        self: &Arc<Self>,
        call: &'static str,
        made: ash::prelude::VkResult<T>,
        destroy: Destroy<T>,
    ) -> Result<Owned<T>, DeviceError> {
        let owned = made.map(|handle| Owned { handle, destroy, context: Arc::clone(self) });
        check_validation()?;
        owned.map_err(failed(call))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every object of the device holds this context, so none is left.
        unsafe {
            ManuallyDrop::drop(&mut self.allocator);
            self.device.destroy_device(None);
        }
    }
}

type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>);

/// A Vulkan object that is destroyed when this is dropped.
pub(super) struct Owned<T: Copy> {
    pub(super) handle: T,
    pub(super) context: Arc<Context>,
    destroy: Destroy<T>,
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is this value's alone, and each submission that used it has ended.
        unsafe { (self.destroy)(&self.context.device, self.handle, None) }
    }
}

/// Anything that the device may still be using.
pub(super) type InUse = Arc<dyn Any + Send + Sync>;

pub(super) struct Queue {
    pub(super) context: Arc<Context>,
    handle: vk::Queue,
    /// The lock also guards the queue itself.
    in_flight: Mutex<VecDeque<Arc<Submission>>>,
}

impl Queue {
    pub(super) fn new(physical: Physical) -> Result<Self, DeviceError> {
        let device = physical.create_device()?;
        let sizes =
            AllocationSizes::new(32 << 20, 32 << 20).with_max_device_memblock_size(256 << 20);
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: physical.instance.clone(),
            device: device.clone(),
            physical_device: physical.handle,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: sizes,
        });
        let allocator = allocator.map_err(|error| {
            // SAFETY: nothing has been made with the device.
            unsafe { device.destroy_device(None) };
            DeviceError::Driver { call: "vkCreateDevice", reason: error.to_string() }
        })?;
        // SAFETY: the device was made with this one queue.
        let handle = unsafe { device.get_device_queue(physical.queue_family, 0) };
        let allocator = ManuallyDrop::new(Mutex::new(allocator));
        let context = Arc::new(Context { physical, device, allocator });
        Ok(Self { context, handle, in_flight: Mutex::default() })
    }

    /// Runs the commands that `record` gives, after all earlier ones.
    ///
    /// # Safety
    ///
    /// The commands are valid, and `in_use` holds all that they use.
    pub(super) unsafe fn submit(
        &self,
        in_use: Vec<InUse>,
        record: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<Arc<Submission>, DeviceError> {
        let (context, device) = (&self.context, &self.context.device);
        let pool = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::TRANSIENT)
            .queue_family_index(context.physical.queue_family);
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the pool and its command buffer are new, so no other thread has them.
        let (pool, commands, fence) = unsafe {
            let pool = device.create_command_pool(&pool, None);
            let pool =
                context.own("vkCreateCommandPool", pool, ash::Device::destroy_command_pool)?;
            let one = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool.handle)
                .command_buffer_count(1);
            let commands = device
                .allocate_command_buffers(&one)
                .map_err(failed("vkAllocateCommandBuffers"))?;
            device
                .begin_command_buffer(commands[0], &begin)
                .map_err(failed("vkBeginCommandBuffer"))?;
            record(device, commands[0]);
            barrier(device, commands[0]);
            device.end_command_buffer(commands[0]).map_err(failed("vkEndCommandBuffer"))?;
            let fence = device.create_fence(&Default::default(), None);
            (pool, commands, context.own("vkCreateFence", fence, ash::Device::destroy_fence)?)
        };
        let submission = Arc::new(Submission { fence, _pool: pool, _in_use: in_use });

        let mut in_flight = self.in_flight.lock().unwrap_or_else(PoisonError::into_inner);
        if in_flight.len() >= MAX_IN_FLIGHT {
            in_flight[0].wait()?;
        }
        while in_flight.pop_front_if(|oldest| oldest.has_ended()).is_some() {}
        let info = [vk::SubmitInfo::default().command_buffers(&commands)];
        // SAFETY: the queue is locked, and the list keeps the submission until it has ended.
        let submitted = unsafe { device.queue_submit(self.handle, &info, submission.fence.handle) };
        in_flight.extend(submitted.is_ok().then(|| Arc::clone(&submission)));
        check_validation()?;
        submitted.map(|()| submission).map_err(failed("vkQueueSubmit"))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: no other thread has the queue. If the device is lost, it is idle too.
        let _ = unsafe { self.context.device.queue_wait_idle(self.handle) };
    }
}

/// Makes all that was written so far visible to later commands, and to the host.
///
/// # Safety
///
/// The command buffer is being recorded.
pub(super) unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    type Access = vk::AccessFlags;
    let memory = vk::MemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ);
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    let (after, flags) = (all | vk::PipelineStageFlags::HOST, vk::DependencyFlags::empty());
    // SAFETY: the caller vouches for the command buffer.
    unsafe { device.cmd_pipeline_barrier(commands, all, after, flags, &[memory], &[], &[]) }
}

pub(super) struct Submission {
    fence: Owned<vk::Fence>,
    _pool: Owned<vk::CommandPool>,
    _in_use: Vec<InUse>,
}

impl Submission {
    pub(super) fn wait(&self) -> Result<(), DeviceError> {
        let device = &self.fence.context.device;
        // SAFETY: the fence is live, and has been submitted.
        unsafe { device.wait_for_fences(&[self.fence.handle], true, u64::MAX) }
            .map_err(failed("vkWaitForFences"))
    }

    fn has_ended(&self) -> bool {
        // SAFETY: the fence is live.
        unsafe { self.fence.context.device.get_fence_status(self.fence.handle) }.unwrap_or(true)
    }
}
