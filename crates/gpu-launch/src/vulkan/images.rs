//! Real images and samplers.
//!
//! An image argument is texels in a buffer. For each launch they are copied, on the device, into a
//! `VkImage`, and back again if the kernel can write it.

use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;
use kernel_abi::vulkan::Descriptor;
use kernel_abi::{
    Addressing, ChannelOrder, ChannelType, DeviceError, Filter, ImageAccess, ImageDim, ImageFormat,
    ImageLayout, Sampler,
};

use super::memory::{Backing, Buffer};
use super::queue::{Context, Owned, barrier};
use super::{failed, unsupported};

/// The one layout that suits copies, sampling and storage alike.
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub(super) struct Image {
    view: Owned<vk::ImageView>,
    image: Owned<vk::Image>,
    _backing: Backing,
    texels: Arc<Buffer>,
    region: vk::BufferImageCopy,
    is_written: bool,
}

impl Image {
    /// An image for the texels at `offset` in a buffer, which is `filtered` by some sampler or not.
    pub(super) fn new(
        context: &Arc<Context>,
        layout: &ImageLayout,
        (texels, offset): (Arc<Buffer>, u64),
        descriptor: Descriptor,
        filtered: bool,
    ) -> Result<Self, DeviceError> {
        let refuse = |why: &str| {
            unsupported(format!(
                "an image of {layout} {why}; sampling in software has no such limit"
            ))
        };
        let (usage, ty, seen_as) = match descriptor {
            Descriptor::StorageImage(ty, seen_as) => (vk::ImageUsageFlags::STORAGE, ty, seen_as),
            Descriptor::SampledImage(ty, seen_as) => (vk::ImageUsageFlags::SAMPLED, ty, seen_as),
            _ => return Err(refuse("is bound as something else")),
        };
        if layout.format().channel.seen_as() != seen_as {
            let why = format!("an image of {layout} cannot be read or written as `{seen_as}`");
            return Err(unsupported(why));
        }
        let unit = layout.format().texel_bytes().max(4);
        if !offset.is_multiple_of(unit) {
            return Err(refuse(&format!("must start at a multiple of {unit} bytes in its buffer")));
        }
        let (format, shape) = (format_of(layout.format()), Shape::of(layout));
        let info = vk::ImageCreateInfo::default()
            .image_type(shape.image_type)
            .format(format)
            .extent(shape.extent)
            .array_layers(shape.layers)
            .mip_levels(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        let filtered = filtered && seen_as.is_float() && usage == vk::ImageUsageFlags::SAMPLED;
        check_support(context, &info, filtered).map_err(refuse)?;

        let device = &context.device;
        // SAFETY: the device supports the image, which is bound once, to memory that suits it.
        let (view, image, backing) = unsafe {
            let image = context.own(
                "vkCreateImage",
                device.create_image(&info, None),
                ash::Device::destroy_image,
            )?;
            let needs = device.get_image_memory_requirements(image.handle);
            let backing = Backing::new(context, needs, MemoryLocation::GpuOnly, false)?;
            let (memory, at) = backing.place();
            device
                .bind_image_memory(image.handle, memory, at)
                .map_err(failed("vkBindImageMemory"))?;
            let info =
                vk::ImageViewCreateInfo::default().image(image.handle).view_type(shape.view_type);
            let view =
                device.create_image_view(&info.format(format).subresource_range(whole()), None);
            (
                context.own("vkCreateImageView", view, ash::Device::destroy_image_view)?,
                image,
                backing,
            )
        };
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        let region = vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_subresource(layers.layer_count(shape.layers))
            .image_extent(shape.extent);
        let is_written = ty.access != ImageAccess::ReadOnly;
        Ok(Self { view, image, _backing: backing, texels, region, is_written })
    }

    pub(super) fn descriptor(&self) -> vk::DescriptorImageInfo {
        vk::DescriptorImageInfo::default().image_view(self.view.handle).image_layout(GENERAL)
    }

    /// # Safety
    ///
    /// The command buffer is being recorded, and holds on to this image.
    pub(super) unsafe fn record_upload(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let transition = vk::ImageMemoryBarrier::default()
            .image(self.image.handle)
            .subresource_range(whole())
            .new_layout(GENERAL)
            .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED);
        let (before, after) =
            (vk::PipelineStageFlags::TOP_OF_PIPE, vk::PipelineStageFlags::TRANSFER);
        // SAFETY: the buffer holds all the texels, as the check of the arguments has shown.
        unsafe {
            device.cmd_pipeline_barrier(
                commands,
                before,
                after,
                Default::default(),
                &[],
                &[],
                &[transition],
            );
            device.cmd_copy_buffer_to_image(
                commands,
                self.texels.handle(),
                self.image.handle,
                GENERAL,
                &[self.region],
            );
            barrier(device, commands);
        }
    }

    /// # Safety
    ///
    /// As for [`record_upload`](Self::record_upload), which came before.
    pub(super) unsafe fn record_download(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        if self.is_written {
            // SAFETY: as above.
            unsafe {
                barrier(device, commands);
                device.cmd_copy_image_to_buffer(
                    commands,
                    self.image.handle,
                    GENERAL,
                    self.texels.handle(),
                    &[self.region],
                );
            }
        }
    }
}

pub(super) fn sampler(
    context: &Arc<Context>,
    sampler: Sampler,
    integer: bool,
) -> Result<Owned<vk::Sampler>, DeviceError> {
    type Mode = vk::SamplerAddressMode;
    let mode = match sampler.addressing {
        Addressing::None | Addressing::ClampToEdge => Mode::CLAMP_TO_EDGE,
        Addressing::Clamp => Mode::CLAMP_TO_BORDER,
        Addressing::Repeat => Mode::REPEAT,
        Addressing::MirroredRepeat => Mode::MIRRORED_REPEAT,
    };
    let (filter, border) = match (integer, sampler.filter) {
        (true, _) => (vk::Filter::NEAREST, vk::BorderColor::INT_TRANSPARENT_BLACK),
        (false, Filter::Nearest) => (vk::Filter::NEAREST, vk::BorderColor::FLOAT_TRANSPARENT_BLACK),
        (false, Filter::Linear) => (vk::Filter::LINEAR, vk::BorderColor::FLOAT_TRANSPARENT_BLACK),
    };
    let info =
        vk::SamplerCreateInfo::default().mag_filter(filter).min_filter(filter).border_color(border);
    let info = info.address_mode_u(mode).address_mode_v(mode).address_mode_w(mode);
    // SAFETY: every device has these modes.
    let made = unsafe { context.device.create_sampler(&info, None) };
    context.own("vkCreateSampler", made, ash::Device::destroy_sampler)
}

struct Shape {
    image_type: vk::ImageType,
    view_type: vk::ImageViewType,
    extent: vk::Extent3D,
    layers: u32,
}

impl Shape {
    fn of(layout: &ImageLayout) -> Self {
        use vk::{ImageType as Kind, ImageViewType as View};
        let (image_type, view_type) = match layout.dim() {
            ImageDim::D1Array => (Kind::TYPE_1D, View::TYPE_1D_ARRAY),
            ImageDim::D2 => (Kind::TYPE_2D, View::TYPE_2D),
            ImageDim::D2Array => (Kind::TYPE_2D, View::TYPE_2D_ARRAY),
            ImageDim::D3 => (Kind::TYPE_3D, View::TYPE_3D),
            _ => (Kind::TYPE_1D, View::TYPE_1D),
        };
        let mut sizes = layout.extents().to_vec();
        let layers = sizes.pop_if(|_| layout.dim().is_array()).unwrap_or(1);
        let [width, height, depth] = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        Self { image_type, view_type, extent: vk::Extent3D { width, height, depth }, layers }
    }
}

fn check_support(
    context: &Context,
    info: &vk::ImageCreateInfo<'_>,
    filtered: bool,
) -> Result<(), &'static str> {
    let (instance, device) = (context.physical.instance, context.physical.handle);
    let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, extent, .. } = *info;
    // SAFETY: the device is the instance's.
    let (most, abilities) = unsafe {
        (
            instance.get_physical_device_image_format_properties(
                device, format, image_type, tiling, usage, flags,
            ),
            instance.get_physical_device_format_properties(device, format).optimal_tiling_features,
        )
    };
    let most = most.map_err(|_| "has a format that this device lacks for such a use")?;
    let sizes = |extent: vk::Extent3D, layers| [extent.width, extent.height, extent.depth, layers];
    let limits = sizes(most.max_extent, most.max_array_layers);
    if sizes(extent, info.array_layers).into_iter().zip(limits).any(|(size, limit)| size > limit) {
        return Err("is too large for this device");
    }
    if filtered && !abilities.contains(vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR) {
        return Err("has a format that this device cannot filter");
    }
    Ok(())
}

fn whole() -> vk::ImageSubresourceRange {
    let range = vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR);
    range.level_count(1).layer_count(vk::REMAINING_ARRAY_LAYERS)
}

/// `UNDEFINED`, which no device supports, if Vulkan has no such format.
fn format_of(format: ImageFormat) -> vk::Format {
    use ChannelType::*;
    use vk::Format as F;
    let [r, rg, rgba, bgra] = match format.channel {
        Snorm8 => [F::R8_SNORM, F::R8G8_SNORM, F::R8G8B8A8_SNORM, F::B8G8R8A8_SNORM],
        Unorm8 => [F::R8_UNORM, F::R8G8_UNORM, F::R8G8B8A8_UNORM, F::B8G8R8A8_UNORM],
        I8 => [F::R8_SINT, F::R8G8_SINT, F::R8G8B8A8_SINT, F::B8G8R8A8_SINT],
        U8 => [F::R8_UINT, F::R8G8_UINT, F::R8G8B8A8_UINT, F::B8G8R8A8_UINT],
        Snorm16 => [F::R16_SNORM, F::R16G16_SNORM, F::R16G16B16A16_SNORM, F::UNDEFINED],
        Unorm16 => [F::R16_UNORM, F::R16G16_UNORM, F::R16G16B16A16_UNORM, F::UNDEFINED],
        I16 => [F::R16_SINT, F::R16G16_SINT, F::R16G16B16A16_SINT, F::UNDEFINED],
        U16 => [F::R16_UINT, F::R16G16_UINT, F::R16G16B16A16_UINT, F::UNDEFINED],
        F16 => [F::R16_SFLOAT, F::R16G16_SFLOAT, F::R16G16B16A16_SFLOAT, F::UNDEFINED],
        I32 => [F::R32_SINT, F::R32G32_SINT, F::R32G32B32A32_SINT, F::UNDEFINED],
        U32 => [F::R32_UINT, F::R32G32_UINT, F::R32G32B32A32_UINT, F::UNDEFINED],
        F32 => [F::R32_SFLOAT, F::R32G32_SFLOAT, F::R32G32B32A32_SFLOAT, F::UNDEFINED],
        _ => [F::UNDEFINED; 4],
    };
    match format.order {
        ChannelOrder::R => r,
        ChannelOrder::Rg => rg,
        ChannelOrder::Rgba => rgba,
        ChannelOrder::Bgra => bgra,
        _ => F::UNDEFINED,
    }
}
