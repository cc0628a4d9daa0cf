//! A shader module, its pipelines, and the commands of a launch.

use std::collections::HashMap;
use std::ffi::CString;
use std::io::Cursor;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ash::vk;
use kernel_abi::internal::Memory;
use kernel_abi::vulkan::{Content, Reflection, SpecValue};
use kernel_abi::{Binary, DeviceError, Event, Piece};

use super::bindings::{self, Bindings};
use super::memory::VulkanMemory;
use super::needs::Assumptions;
use super::queue::{Context, InUse, Owned, Queue};
use super::{code, failed, unsupported};
use crate::driver::{Launch, Loaded, RawArg};

const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
/// A program that keeps changing its group size starts over after this many pipelines.
const MAX_PIPELINES: usize = 64;

type Pipeline = Arc<Owned<vk::Pipeline>>;

pub(super) struct VulkanKernel {
    queue: Arc<Queue>,
    reflection: Reflection,
    entry: CString,
    fixed: Assumptions,
    uses_sub_groups: bool,
    /// The program's constants, which go to the device once.
    constants: Option<VulkanMemory>,
    shader: Owned<vk::ShaderModule>,
    set_layout: Arc<Owned<vk::DescriptorSetLayout>>,
    layout: Arc<Owned<vk::PipelineLayout>>,
    /// By the values of the specialisation constants.
    pipelines: Mutex<HashMap<Vec<u32>, Pipeline>>,
}

impl VulkanKernel {
    /// # Safety
    ///
    /// The SPIR-V is valid, and its reflection is right.
    pub(super) unsafe fn new(queue: &Arc<Queue>, binary: &Binary) -> Result<Self, DeviceError> {
        let invalid = |why: &str| DeviceError::Description(why.to_owned());
        let reflection = binary.description.vulkan.clone();
        let reflection = reflection.ok_or_else(|| invalid("it has no reflection for Vulkan"))?;
        let entry = CString::new(&*binary.description.entry);
        let entry = entry.map_err(|_| invalid("the name of its entry has a zero byte"))?;
        let words = ash::util::read_spv(&mut Cursor::new(&binary.code))
            .map_err(|error| unsupported(format!("the code is not SPIR-V: {error}")))?;
        let (context, device) = (&queue.context, &queue.context.device);
        super::needs::check(&words, &binary.description, &reflection, &context.physical.features)?;
        let words = code::without_reflection(&words);
        let mut constants = None;
        for binding in &reflection.bindings {
            if let Content::Constants(bytes) = &binding.content {
                constants
                    .insert(VulkanMemory::zeroed(queue, bytes.len() as u64)?)
                    .write(0, bytes)?;
            }
        }

        let bindings: Vec<_> = reflection.bindings.iter().map(bindings::layout_of).collect();
        let size = reflection.push_constants.bytes.next_multiple_of(4);
        let range =
            vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::COMPUTE, offset: 0, size };
        let ranges = Vec::from_iter((size > 0).then_some(range));
        // SAFETY: the caller vouches for the code, and the device has all that it needs.
        let (shader, set_layout, layout) = unsafe {
            let shader = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None);
            let shader =
                context.own("vkCreateShaderModule", shader, ash::Device::destroy_shader_module)?;
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let set = device.create_descriptor_set_layout(&info, None);
            let set = context.own(
                "vkCreateDescriptorSetLayout",
                set,
                ash::Device::destroy_descriptor_set_layout,
            )?;
            let sets = [set.handle];
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&ranges);
            let layout = device.create_pipeline_layout(&info, None);
            let layout = context.own(
                "vkCreatePipelineLayout",
                layout,
                ash::Device::destroy_pipeline_layout,
            )?;
            (shader, Arc::new(set), Arc::new(layout))
        };
        let (queue, pipelines) = (Arc::clone(queue), Mutex::default());
        let fixed = Assumptions::of(&binary.description, &reflection);
        let uses_sub_groups = code::uses_sub_groups(&words);
        Ok(Self {
            queue,
            reflection,
            entry,
            fixed,
            uses_sub_groups,
            constants,
            shader,
            set_layout,
            layout,
            pipelines,
        })
    }

    fn pipeline(&self, launch: &Launch, piece: &Piece) -> Result<Pipeline, DeviceError> {
        let context = &self.queue.context;
        self.fixed.check(launch, piece)?;
        let mut local_bytes = u64::from(self.reflection.local_bytes) + self.fixed.local_bytes();
        let mut value_of = |value| match value {
            SpecValue::LocalSize(axis) => piece.local[axis as usize],
            SpecValue::WorkDim => launch.geometry.dims,
            SpecValue::LocalLength { param, element_bytes } => {
                let Some(&RawArg::Local(bytes)) = launch.args.get(param as usize) else { return 1 };
                let length = bytes.div_ceil(element_bytes.into()).max(1);
                local_bytes += length * u64::from(element_bytes);
                length as u32
            }
            other => unreachable!("{other:?} is new in kernel-abi, and has no case here"),
        };
        let constants = &self.reflection.spec_constants;
        let values: Vec<u32> = constants.iter().map(|constant| value_of(constant.value)).collect();
        let limit = context.physical.features.max_local_bytes.into();
        if local_bytes > limit {
            return Err(DeviceError::Limit {
                what: "local memory".into(),
                needed: local_bytes,
                limit,
            });
        }

        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = pipelines.get(&values) {
            return Ok(Arc::clone(pipeline));
        }
        let entry = |(index, id): (u32, u32)| vk::SpecializationMapEntry {
            constant_id: id,
            offset: 4 * index,
            size: 4,
        };
        let entries: Vec<_> = (0..).zip(constants.iter().map(|c| c.id)).map(entry).collect();
        let specialization = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::cast_slice(&values));
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.shader.handle)
            .name(&self.entry)
            .specialization_info(&specialization);
        // Some drivers would otherwise pick a smaller size than the one that they report.
        let mut pinned = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(context.physical.features.sub_group_size);
        if self.max_pinned_items().is_some() {
            stage = stage.push_next(&mut pinned);
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout.handle);
        // SAFETY: the shader and the layout are live, and the sizes are within the device's limits.
        let made =
            unsafe { context.device.create_compute_pipelines(Default::default(), &[info], None) };
        let made = made.map(|all| all[0]).map_err(|(_, status)| status);
        let pipeline = Arc::new(context.own(
            "vkCreateComputePipelines",
            made,
            ash::Device::destroy_pipeline,
        )?);
        if pipelines.len() == MAX_PIPELINES {
            pipelines.clear();
        }
        pipelines.insert(values, Arc::clone(&pipeline));
        Ok(pipeline)
    }

    /// If its pipelines insist on the size of sub-groups, the most work-items that a group can have.
    fn max_pinned_items(&self) -> Option<u32> {
        let physical = &self.queue.context.physical;
        let count = physical.max_pinned_sub_groups.filter(|_| self.uses_sub_groups)?;
        Some(count.saturating_mul(physical.features.sub_group_size))
    }
}

impl Loaded for VulkanKernel {
    fn max_group_items(&self) -> Option<u32> {
        // A kernel that can tell its sub-groups has each group in one row.
        let row = self.queue.context.physical.limits.max_compute_work_group_size[0];
        let limits = [
            self.fixed.max_group_items,
            self.max_pinned_items(),
            self.uses_sub_groups.then_some(row),
        ];
        limits.into_iter().flatten().min()
    }

    unsafe fn dispatch(&self, launch: Launch) -> Result<Event, DeviceError> {
        let (context, layout) = (&self.queue.context, self.layout.handle);
        if let Some(size) = launch.geometry.global.iter().find(|&&size| size > u32::MAX.into()) {
            let why = format!("a global size of {size} is over Vulkan's limit of 32 bits an axis");
            return Err(DeviceError::Range(why));
        }
        let mut bindings =
            Bindings::new(context, &self.reflection, &launch, self.constants.as_ref())?;
        let mut in_use: Vec<InUse> = vec![self.layout.clone(), self.set_layout.clone()];
        let mut dispatches = Vec::new();
        for piece in launch.geometry.pieces(context.physical.limits.max_compute_work_group_count) {
            let pipeline = self.pipeline(&launch, &piece)?;
            let set = bindings.descriptor_set(self.set_layout.handle, &piece)?;
            let pushed = bindings.fill(&self.reflection.push_constants, &piece);
            dispatches.push((pipeline.handle, set, pushed, piece.groups));
            in_use.push(pipeline);
        }
        let clock = Arc::new(Clock::new(context)?);
        in_use.extend(bindings.in_use.drain(..).chain([clock.clone() as InUse]));

        // SAFETY: all that the commands use is in use, and the caller vouches for the kernel.
        let submission = unsafe {
            self.queue.submit(in_use, |device, commands| {
                bindings.images.iter().for_each(|image| image.record_upload(device, commands));
                clock.record(device, commands, 0);
                for (pipeline, set, pushed, [x, y, z]) in dispatches {
                    device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
                    if let Some(set) = set {
                        device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
                    }
                    if !pushed.is_empty() {
                        device.cmd_push_constants(
                            commands,
                            layout,
                            vk::ShaderStageFlags::COMPUTE,
                            0,
                            &pushed,
                        );
                    }
                    device.cmd_dispatch(commands, x, y, z);
                }
                clock.record(device, commands, 1);
                bindings.images.iter().for_each(|image| image.record_download(device, commands));
            })
        }?;

        // Results that may be wrong must not reach a caller who never waits for the event.
        if let Some(flag) = &bindings.loop_flag {
            submission.wait()?;
            if flag.mapped()?[..8] != [0; 8] {
                return Err(unsupported(LOOP_WAS_CUT.to_owned()));
            }
        }
        Ok(Event::pending(move || submission.wait().and_then(|()| clock.elapsed())))
    }
}

const LOOP_WAS_CUT: &str = "the driver cut a loop short, so the results are wrong: this version \
    of lavapipe allows a work-item about 65,535 iterations in all; use Mesa 26 or a GPU";

/// Times a submission on the device, or on the host if the queue has no timestamps.
struct Clock {
    timestamps: Option<Owned<vk::QueryPool>>,
    started: Instant,
}

impl Clock {
    fn new(context: &Arc<Context>) -> Result<Self, DeviceError> {
        let timestamps = (context.physical.timestamp_bits > 0).then(|| {
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(2);
            // SAFETY: the device is live.
            let pool = unsafe { context.device.create_query_pool(&info, None) };
            context.own("vkCreateQueryPool", pool, ash::Device::destroy_query_pool)
        });
        Ok(Self { timestamps: timestamps.transpose()?, started: Instant::now() })
    }

    /// # Safety
    ///
    /// The command buffer is being recorded, and `query` is 0 or 1.
    unsafe fn record(&self, device: &ash::Device, commands: vk::CommandBuffer, query: u32) {
        let Some(pool) = &self.timestamps else { return };
        // SAFETY: the query is reset before it is written.
        unsafe {
            device.cmd_reset_query_pool(commands, pool.handle, query, 1);
            device.cmd_write_timestamp(
                commands,
                vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                pool.handle,
                query,
            );
        }
    }

    fn elapsed(&self) -> Result<Duration, DeviceError> {
        let Some(pool) = &self.timestamps else { return Ok(self.started.elapsed()) };
        let (mut ticks, physical) = ([0u64; 2], &pool.context.physical);
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: the submission that writes both queries has ended.
        unsafe { pool.context.device.get_query_pool_results(pool.handle, 0, &mut ticks, flags) }
            .map_err(failed("vkGetQueryPoolResults"))?;
        let ticks = ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - physical.timestamp_bits);
        Ok(Duration::from_nanos(
            (ticks as f64 * f64::from(physical.limits.timestamp_period)) as u64,
        ))
    }
}
