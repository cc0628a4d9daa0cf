//! Gives a launch's arguments to a shader as its reflection asks.

use std::sync::Arc;

use ash::vk;
use kernel_abi::vulkan::{Binding, Block, Content, Descriptor, Input, Reflection};
use kernel_abi::{DeviceError, Filter, Piece, RawBuffer};

use super::images::{self, Image};
use super::memory::{Buffer, VulkanMemory, WORD};
use super::queue::{Context, InUse};
use super::{failed, unsupported};
use crate::driver::{Launch, RawArg};

pub(super) struct Bindings<'a> {
    context: &'a Arc<Context>,
    reflection: &'a Reflection,
    launch: &'a Launch,
    constants: Option<&'a VulkanMemory>,
    /// One for each binding.
    resources: Vec<Resource>,
    pub(super) images: Vec<Arc<Image>>,
    pub(super) loop_flag: Option<Arc<Buffer>>,
    pub(super) in_use: Vec<InUse>,
}

#[derive(Clone, Copy)]
enum Resource {
    Buffer(vk::DescriptorBufferInfo),
    Image(vk::DescriptorImageInfo),
    /// The buffer of values, which differs from piece to piece.
    Arguments,
}

impl<'a> Bindings<'a> {
    pub(super) fn new(
        context: &'a Arc<Context>,
        reflection: &'a Reflection,
        launch: &'a Launch,
        constants: Option<&'a VulkanMemory>,
    ) -> Result<Self, DeviceError> {
        let (resources, images, in_use) = Default::default();
        let mut this = Self {
            context,
            reflection,
            launch,
            constants,
            resources,
            images,
            loop_flag: None,
            in_use,
        };
        for binding in &reflection.bindings {
            let resource = this.resource(binding)?;
            this.resources.push(resource);
        }
        Ok(this)
    }

    /// The bytes of a block of values, in whole words.
    pub(super) fn fill(&self, block: &Block, piece: &Piece) -> Vec<u8> {
        let arg = |param: u32| self.launch.args.get(param as usize);
        let mut bytes = block.fill(piece, |input| match input {
            Input::Argument(param) => match arg(param) {
                Some(RawArg::Value(bytes)) => bytes.clone(),
                Some(RawArg::Sampler(sampler)) => sampler.bits().to_le_bytes().to_vec(),
                Some(RawArg::Image { layout, .. }) => {
                    bytemuck::pod_collect_to_vec(&layout.descriptor(0).0)
                }
                Some(&RawArg::Range(value)) => piece.value(value).to_le_bytes().to_vec(),
                _ => Vec::new(),
            },
            Input::BufferOffset(param) => match arg(param) {
                Some(RawArg::Buffer(buffer) | RawArg::Image { texels: buffer, .. }) => {
                    self.misalignment(buffer).to_le_bytes().to_vec()
                }
                _ => Vec::new(),
            },
            Input::SameBuffer(param) => self.same_buffer(param).unwrap_or_default(),
            Input::IsNull(param) => vec![matches!(arg(param), Some(RawArg::Null)).into()],
            _ => Vec::new(),
        });
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    }

    /// A set with all the bindings, if there are any.
    pub(super) fn descriptor_set(
        &mut self,
        layout: vk::DescriptorSetLayout,
        piece: &Piece,
    ) -> Result<Option<vk::DescriptorSet>, DeviceError> {
        let (context, bindings) = (self.context, &self.reflection.bindings);
        if bindings.is_empty() {
            return Ok(None);
        }
        let mut resources = self.resources.clone();
        for resource in resources.iter_mut().filter(|it| matches!(it, Resource::Arguments)) {
            let bytes = self.fill(&self.reflection.arguments, piece);
            let buffer = self.holding(&bytes)?.0.handle();
            // The room to spare could take a uniform buffer over the device's limit.
            let range = bytes.len() as u64;
            *resource = Resource::Buffer(vk::DescriptorBufferInfo { buffer, offset: 0, range });
        }

        let size = |b: &Binding| vk::DescriptorPoolSize { ty: type_of(b), descriptor_count: 1 };
        let (sizes, layouts) = (bindings.iter().map(size).collect::<Vec<_>>(), [layout]);
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        // SAFETY: the pool has room for one set of the layout.
        let (pool, set) = unsafe {
            let pool = context.device.create_descriptor_pool(&info, None);
            let pool = context.own(
                "vkCreateDescriptorPool",
                pool,
                ash::Device::destroy_descriptor_pool,
            )?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.handle);
            let sets = context.device.allocate_descriptor_sets(&info.set_layouts(&layouts));
            (pool, sets.map_err(failed("vkAllocateDescriptorSets"))?[0])
        };
        self.in_use.push(Arc::new(pool));

        let writes = bindings.iter().zip(&resources).map(|(binding, resource)| {
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding.binding);
            let write = write.descriptor_type(type_of(binding));
            match resource {
                Resource::Buffer(info) => write.buffer_info(std::slice::from_ref(info)),
                Resource::Image(info) => write.image_info(std::slice::from_ref(info)),
                Resource::Arguments => unreachable!("it has just been replaced"),
            }
        });
        // SAFETY: the set is new, and each resource is live and of its binding's type.
        unsafe { context.device.update_descriptor_sets(&writes.collect::<Vec<_>>(), &[]) };
        Ok(Some(set))
    }

    fn resource(&mut self, binding: &Binding) -> Result<Resource, DeviceError> {
        let (launch, descriptor) = (self.launch, binding.descriptor);
        let (param, arg) = match &binding.content {
            Content::Arguments => return Ok(Resource::Arguments),
            Content::Constants(_) if let Some(constants) = self.constants => {
                return Ok(self.whole(&constants.buffer));
            }
            Content::Constants(_) => (0, None),
            Content::LiteralSampler(sampler) => (0, Some(&RawArg::Sampler(*sampler))),
            Content::LoopFlag => {
                let (flag, resource) = self.holding(&[0; 8])?;
                self.loop_flag = Some(flag);
                return Ok(resource);
            }
            &Content::Param(param) => (param, launch.args.get(param as usize)),
            other => unreachable!("{other:?} is new in kernel-abi, and has no case here"),
        };
        let is_buffer =
            matches!(descriptor, Descriptor::StorageBuffer { .. } | Descriptor::UniformBuffer);
        match (arg, descriptor) {
            (Some(RawArg::Buffer(buffer) | RawArg::Image { texels: buffer, .. }), _)
                if is_buffer =>
            {
                self.buffer(param, buffer, descriptor)
            }
            (Some(RawArg::Null), _) if is_buffer => Ok(self.holding(&[])?.1),
            (Some(&RawArg::Sampler(sampler)), Descriptor::Sampler { integer }) => {
                let sampler = images::sampler(self.context, sampler, integer)?;
                let info = vk::DescriptorImageInfo::default().sampler(sampler.handle);
                self.in_use.push(Arc::new(sampler));
                Ok(Resource::Image(info))
            }
            (
                Some(RawArg::Image { layout, texels }),
                Descriptor::SampledImage(..) | Descriptor::StorageImage(..),
            ) => {
                let place = (Arc::clone(&memory_of(texels)?.buffer), texels.offset());
                let image =
                    Arc::new(Image::new(self.context, layout, place, descriptor, self.filters())?);
                self.images.push(Arc::clone(&image));
                self.in_use.push(image.clone());
                Ok(Resource::Image(image.descriptor()))
            }
            _ => Err(DeviceError::Description(format!(
                "binding {} fits no argument",
                binding.binding
            ))),
        }
    }

    /// Whether any of the launch's samplers is linear.
    fn filters(&self) -> bool {
        self.reflection.bindings.iter().any(|binding| match binding.content {
            Content::LiteralSampler(sampler) => sampler.filter == Filter::Linear,
            Content::Param(param) => matches!(
                self.launch.args.get(param as usize),
                Some(RawArg::Sampler(sampler)) if sampler.filter == Filter::Linear
            ),
            _ => false,
        })
    }

    /// Binds from the last aligned offset before the buffer's start. The shader adds the rest.
    fn buffer(
        &mut self,
        param: u32,
        buffer: &RawBuffer,
        descriptor: Descriptor,
    ) -> Result<Resource, DeviceError> {
        let (limits, reflection) = (&self.context.physical.limits, self.reflection);
        let rest = u64::from(self.misalignment(buffer));
        let mut fields =
            reflection.push_constants.fields.iter().chain(&reflection.arguments.fields);
        if rest != 0 && !fields.any(|field| field.input == Input::BufferOffset(param)) {
            return Err(unsupported(format!(
                "argument {param} is a sub-range, and the kernel has clspv's reflection"
            )));
        }
        let range = (rest + buffer.size()).next_multiple_of(WORD).max(WORD);
        let limit = match descriptor {
            Descriptor::UniformBuffer => limits.max_uniform_buffer_range.into(),
            _ => Reflection::MAX_BUFFER_BYTES.min(limits.max_storage_buffer_range.into()),
        };
        if range > limit {
            return Err(DeviceError::Limit {
                what: format!("argument {param}"),
                needed: range,
                limit,
            });
        }
        let whole = &memory_of(buffer)?.buffer;
        self.in_use.push(whole.clone());
        let offset = buffer.offset() - rest;
        Ok(Resource::Buffer(vk::DescriptorBufferInfo { buffer: whole.handle(), offset, range }))
    }

    /// The bytes of [`Input::SameBuffer`]. Ranges that are 2 GiB apart have nothing in common.
    fn same_buffer(&self, param: u32) -> Option<Vec<u8>> {
        let place = |at: u32| {
            let RawArg::Buffer(buffer) = self.launch.args.get(at as usize)? else { return None };
            let start = buffer.offset() - u64::from(self.misalignment(buffer));
            Some((memory_of(buffer).ok()?.buffer.handle(), start.cast_signed()))
        };
        let (handle, start) = place(param)?;
        (0..param).find_map(|earlier| {
            let (_, other) = place(earlier).filter(|it| it.0 == handle)?;
            let distance = i32::try_from(start - other).ok()?;
            Some([(earlier + 1).to_le_bytes(), distance.to_le_bytes()].concat())
        })
    }

    fn misalignment(&self, buffer: &RawBuffer) -> u32 {
        let limits = &self.context.physical.limits;
        let align = limits
            .min_storage_buffer_offset_alignment
            .max(limits.min_uniform_buffer_offset_alignment);
        // The shader's widest access must stay aligned within the bound range.
        (buffer.offset() % align.max(16)) as u32
    }

    fn holding(&mut self, bytes: &[u8]) -> Result<(Arc<Buffer>, Resource), DeviceError> {
        let buffer = Arc::new(Buffer::holding(self.context, bytes)?);
        let resource = self.whole(&buffer);
        Ok((buffer, resource))
    }

    fn whole(&mut self, buffer: &Arc<Buffer>) -> Resource {
        self.in_use.push(buffer.clone());
        Resource::Buffer(vk::DescriptorBufferInfo {
            buffer: buffer.handle(),
            offset: 0,
            range: vk::WHOLE_SIZE,
        })
    }
}

pub(super) fn layout_of(binding: &Binding) -> vk::DescriptorSetLayoutBinding<'static> {
    vk::DescriptorSetLayoutBinding::default()
        .binding(binding.binding)
        .descriptor_type(type_of(binding))
        .descriptor_count(1)
        .stage_flags(vk::ShaderStageFlags::COMPUTE)
}

fn type_of(binding: &Binding) -> vk::DescriptorType {
    match binding.descriptor {
        Descriptor::StorageBuffer { .. } => vk::DescriptorType::STORAGE_BUFFER,
        Descriptor::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
        Descriptor::SampledImage(..) => vk::DescriptorType::SAMPLED_IMAGE,
        Descriptor::StorageImage(..) => vk::DescriptorType::STORAGE_IMAGE,
        Descriptor::Sampler { .. } => vk::DescriptorType::SAMPLER,
        other => unreachable!("{other:?} is new in kernel-abi, and has no case here"),
    }
}

fn memory_of(buffer: &RawBuffer) -> Result<&VulkanMemory, DeviceError> {
    buffer.memory().ok_or_else(|| unsupported("a buffer is not Vulkan's".to_owned()))
}
