//! What a physical device can do, and a logical device with all of that enabled.

use ash::{Instance, vk};
use kernel_abi::vulkan::Features;
use kernel_abi::{DeviceError, DeviceInfo};

use super::failed;
use super::instance::instance;

/// The first Mesa whose lavapipe is known to finish long loops.
const MESA_WITH_LONG_LOOPS: u32 = 26;

pub(super) struct Physical {
    pub(super) instance: &'static Instance,
    pub(super) handle: vk::PhysicalDevice,
    pub(super) limits: vk::PhysicalDeviceLimits,
    pub(super) features: Features,
    pub(super) queue_family: u32,
    /// The number of meaningful bits in a timestamp, which is 0 if there are none.
    pub(super) timestamp_bits: u32,
    /// If a pipeline can insist on the size of its sub-groups, how many its groups may then have.
    pub(super) max_pinned_sub_groups: Option<u32>,
    kind: vk::PhysicalDeviceType,
    description: String,
    max_allocation_bytes: u64,
}

/// The devices that have Vulkan 1.1 and a compute queue, the most powerful kind first.
pub(super) fn usable_devices() -> Result<Vec<Physical>, DeviceError> {
    let instance = instance()?;
    // SAFETY: the instance is live. A loader whose drivers all lack hardware fails here.
    let handles = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
    let mut devices: Vec<_> =
        handles.into_iter().filter_map(|h| Physical::query(instance, h)).collect();
    type Kind = vk::PhysicalDeviceType;
    let order = [Kind::DISCRETE_GPU, Kind::INTEGRATED_GPU, Kind::VIRTUAL_GPU];
    devices.sort_by_key(|device| order.iter().take_while(|&&kind| kind != device.kind).count());
    Ok(devices)
}

impl Physical {
    fn query(instance: &'static Instance, handle: vk::PhysicalDevice) -> Option<Self> {
        // SAFETY: the handle is the instance's.
        let (basic, families) = unsafe {
            let families = instance.get_physical_device_queue_family_properties(handle);
            (instance.get_physical_device_properties(handle), families)
        };
        let computes =
            |f: &vk::QueueFamilyProperties| f.queue_flags.contains(vk::QueueFlags::COMPUTE);
        let family = families.iter().position(computes)?;
        if basic.api_version < vk::API_VERSION_1_1 {
            return None;
        }

        // SAFETY: the handle is the instance's.
        let extensions = unsafe { instance.enumerate_device_extension_properties(handle) }.ok()?;
        let has = |name| extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(name));
        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut maintenance = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut later = vk::PhysicalDeviceVulkan12Properties::default();
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut later_features = vk::PhysicalDeviceVulkan12Features::default();
        let mut shorts = vk::PhysicalDevice16BitStorageFeatures::default();
        let mut atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
        let mut size_control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default();
        let mut properties = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut subgroup)
            .push_next(&mut maintenance);
        let mut available = vk::PhysicalDeviceFeatures2::default().push_next(&mut shorts);
        if basic.api_version >= vk::API_VERSION_1_2 {
            properties = properties.push_next(&mut later);
            available = available.push_next(&mut later_features);
        }
        if has(vk::EXT_SHADER_ATOMIC_FLOAT_NAME) {
            available = available.push_next(&mut atomics);
        }
        if has(vk::EXT_SUBGROUP_SIZE_CONTROL_NAME) {
            properties = properties.push_next(&mut sizes);
            available = available.push_next(&mut size_control);
        }
        // SAFETY: the device's version or its extensions have each structure in the two chains.
        unsafe {
            instance.get_physical_device_properties2(handle, &mut properties);
            instance.get_physical_device_features2(handle, &mut available);
        }
        let (core, limits) = (available.features, basic.limits);
        let name = basic.device_name_as_c_str().unwrap_or_default().to_string_lossy();
        let driver = later.driver_info_as_c_str().unwrap_or_default().to_string_lossy();

        let mut features = Features::default();
        features.i64 = core.shader_int64 != 0;
        features.f64 = core.shader_float64 != 0;
        features.i64_atomics = features.i64
            && later_features.shader_buffer_int64_atomics != 0
            && later_features.shader_shared_int64_atomics != 0;
        let has_doubles = features.f64;
        let both = |single, double| single != 0 && (!has_doubles || double != 0);
        features.float_controls = both(
            later.shader_signed_zero_inf_nan_preserve_float32,
            later.shader_signed_zero_inf_nan_preserve_float64,
        );
        features.rounding_mode =
            both(later.shader_rounding_mode_rte_float32, later.shader_rounding_mode_rte_float64);
        features.subnormals =
            both(later.shader_denorm_preserve_float32, later.shader_denorm_preserve_float64);
        features.narrow_storage = later_features.storage_buffer8_bit_access != 0
            && shorts.storage_buffer16_bit_access != 0;
        features.float_atomics = atomics.shader_buffer_float32_atomic_add != 0;
        features.sub_group_size = sub_group_size(&subgroup);
        let can_pin = size_control.subgroup_size_control != 0
            && sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && (sizes.min_subgroup_size..=sizes.max_subgroup_size)
                .contains(&features.sub_group_size);
        features.images = core.shader_storage_image_write_without_format != 0;
        features.read_write_images =
            features.images && core.shader_storage_image_read_without_format != 0;
        features.max_push_constant_bytes = limits.max_push_constants_size;
        features.max_uniform_bytes = limits.max_uniform_buffer_range;
        features.max_storage_buffers = limits.max_per_stage_descriptor_storage_buffers;
        features.max_group_items = limits.max_compute_work_group_invocations;
        features.max_local_bytes = limits.max_compute_shared_memory_size;
        features.truncates_loops = truncates_loops(&name, &driver);
        features.loses_loop_values = features.truncates_loops || name.starts_with("SwiftShader");

        let version = [vk::api_version_major, vk::api_version_minor].map(|f| f(basic.api_version));
        let description = format!("{name}: Vulkan {}.{} {driver}", version[0], version[1]);
        Some(Self {
            instance,
            handle,
            limits,
            features,
            queue_family: family as u32,
            timestamp_bits: families[family].timestamp_valid_bits,
            max_pinned_sub_groups: can_pin.then_some(sizes.max_compute_workgroup_subgroups),
            kind: basic.device_type,
            description: description.trim_end().to_owned(),
            max_allocation_bytes: maintenance.max_memory_allocation_size,
        })
    }

    pub(super) fn info(&self, name: String) -> DeviceInfo {
        let features = &self.features;
        let mut info = DeviceInfo::new(name, &self.description);
        info.limits.max_group_items = features.max_group_items;
        info.limits.max_group_size = self.limits.max_compute_work_group_size;
        info.limits.preferred_group_items = features.max_group_items.min(256);
        info.limits.max_local_bytes = features.max_local_bytes.into();
        info.limits.max_buffer_bytes =
            self.max_allocation_bytes.saturating_sub(super::memory::WORD);
        info.limits.sub_group_sizes = vec![features.sub_group_size];
        info.limits.default_sub_group_size = features.sub_group_size;
        info.features.f64 = features.f64;
        info.features.host_memory = false;
        info
    }

    pub(super) fn create_device(&self) -> Result<ash::Device, DeviceError> {
        let features = &self.features;
        let queue = vk::DeviceQueueCreateInfo::default().queue_family_index(self.queue_family);
        let queues = [queue.queue_priorities(&[1.0])];
        let core = vk::PhysicalDeviceFeatures::default()
            .shader_int64(features.i64)
            .shader_float64(features.f64)
            .shader_storage_image_write_without_format(features.images)
            .shader_storage_image_read_without_format(features.read_write_images);
        let mut later = vk::PhysicalDeviceVulkan12Features::default()
            .shader_buffer_int64_atomics(features.i64_atomics)
            .shader_shared_int64_atomics(features.i64_atomics)
            .storage_buffer8_bit_access(features.narrow_storage);
        let mut shorts = vk::PhysicalDevice16BitStorageFeatures::default()
            .storage_buffer16_bit_access(features.narrow_storage);
        let mut atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default()
            .shader_buffer_float32_atomic_add(true);
        let mut size_control =
            vk::PhysicalDeviceSubgroupSizeControlFeatures::default().subgroup_size_control(true);
        let mut info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&core);
        let mut extensions = Vec::new();
        if features.i64_atomics || features.narrow_storage {
            info = info.push_next(&mut later).push_next(&mut shorts);
        }
        if features.float_atomics {
            extensions.push(vk::EXT_SHADER_ATOMIC_FLOAT_NAME.as_ptr());
            info = info.push_next(&mut atomics);
        }
        if self.max_pinned_sub_groups.is_some() {
            extensions.push(vk::EXT_SUBGROUP_SIZE_CONTROL_NAME.as_ptr());
            info = info.push_next(&mut size_control);
        }
        let info = info.enabled_extension_names(&extensions);
        // SAFETY: the device has reported each of these features, and the queue family.
        unsafe { self.instance.create_device(self.handle, &info, None) }
            .map_err(failed("vkCreateDevice"))
    }
}

fn sub_group_size(subgroup: &vk::PhysicalDeviceSubgroupProperties<'_>) -> u32 {
    type Ops = vk::SubgroupFeatureFlags;
    let needed = Ops::BASIC | Ops::BALLOT | Ops::ARITHMETIC | Ops::SHUFFLE;
    let usable = subgroup.supported_operations.contains(needed)
        && subgroup.supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
    if usable { subgroup.subgroup_size } else { 1 }
}

/// `driver` is like `Mesa 22.3.6 (LLVM 15.0.6)`. A lavapipe of unknown age is not trusted.
fn truncates_loops(name: &str, driver: &str) -> bool {
    let major = driver.strip_prefix("Mesa ").and_then(|rest| rest.split('.').next()?.parse().ok());
    name.starts_with("llvmpipe") && major.unwrap_or(0) < MESA_WITH_LONG_LOOPS
}
