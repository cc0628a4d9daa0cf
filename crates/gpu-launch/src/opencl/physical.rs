//! Finds the devices, and asks what they have.

use std::sync::OnceLock;

use cl3::device::*;
use kernel_abi::DeviceInfo;

use super::{number, text};

const SUB_GROUP_SIZES_INTEL: u32 = 0x4108;

/// What the compiler's sub-group operations need.
const SUB_GROUP_EXTENSIONS: [&str; 5] = [
    "cl_intel_required_subgroup_size",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_shuffle",
];

#[derive(Clone, Copy)]
pub(super) struct Physical(pub(super) cl_device_id);

// SAFETY: a root device's id is valid in any thread, for the life of the process.
unsafe impl Send for Physical {}
// SAFETY: as above.
unsafe impl Sync for Physical {}

/// The devices that can run our code, GPUs first, or why there are none.
///
/// They are listed once: some runtimes set themselves up here, and not safely across threads.
pub(super) fn usable_devices() -> Result<&'static [Physical], String> {
    static DEVICES: OnceLock<Result<Vec<Physical>, String>> = OnceLock::new();
    DEVICES.get_or_init(list).as_deref().map_err(String::clone)
}

fn list() -> Result<Vec<Physical>, String> {
    if !cl3::is_opencl_runtime_available() {
        return Err("there is no libOpenCL.so.1; on Debian, install ocl-icd-libopencl1".to_owned());
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    super::isolate::load_runtimes_with_own_llvm();
    let platforms = cl3::platform::get_platform_ids().unwrap_or_default();
    let all = platforms
        .into_iter()
        .flat_map(|it| get_device_ids(it, CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let (mut usable, others): (Vec<_>, Vec<_>) = all.map(Physical).partition(|it| it.is_usable());
    usable.sort_by_key(|device| device.number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU == 0);
    if !usable.is_empty() {
        return Ok(usable);
    }
    let others = others.iter().map(|it| format!(", which `{}` does not", it.text(CL_DEVICE_NAME)));
    Err(format!(
        "no device takes SPIR-V and has shared virtual memory{}; install intel-opencl-icd for an \
         Intel GPU, or point OCL_ICD_VENDORS at Intel's CPU runtime or PoCL 7",
        others.take(1).collect::<String>()
    ))
}

impl Physical {
    fn ask(self, query: u32) -> Vec<u8> {
        get_device_data(self.0, query).unwrap_or_default()
    }

    fn number(self, query: u32) -> u64 {
        number(&self.ask(query))
    }

    fn numbers(self, query: u32) -> Vec<u32> {
        let sizes = self.ask(query);
        sizes
            .chunks(size_of::<usize>())
            .map(|it| number(it).try_into().unwrap_or(u32::MAX))
            .collect()
    }

    fn text(self, query: u32) -> String {
        text(&self.ask(query))
    }

    fn is_usable(self) -> bool {
        self.text(CL_DEVICE_IL_VERSION).contains("SPIR-V")
            && self.number(CL_DEVICE_SVM_CAPABILITIES) != 0
            && self.number(CL_DEVICE_ADDRESS_BITS) == 64
    }

    /// What users are told, and the architecture to compile for.
    pub(super) fn describe(self, name: String) -> (DeviceInfo, String) {
        let (model, version) = (self.text(CL_DEVICE_NAME), self.text(CL_DRIVER_VERSION));
        let mut info = DeviceInfo::new(name, format!("{model}, OpenCL driver {version}"));
        let extensions = self.text(CL_DEVICE_EXTENSIONS);
        let has = |wanted: &str| extensions.split_whitespace().any(|it| it == wanted);
        let mut sizes = self.numbers(SUB_GROUP_SIZES_INTEL);
        let sub_groups = SUB_GROUP_EXTENSIONS.into_iter().all(has) && sizes.contains(&16);
        sizes.retain(|size| sub_groups && matches!(size, 8 | 16 | 32));

        let limits = &mut info.limits;
        // The compiler sizes the memory of work-group collectives for no more.
        limits.max_group_items = self.number(CL_DEVICE_MAX_WORK_GROUP_SIZE).min(1024) as u32;
        limits.preferred_group_items = limits.max_group_items.min(256);
        let along = self.numbers(CL_DEVICE_MAX_WORK_ITEM_SIZES);
        limits.max_group_size =
            [0, 1, 2].map(|axis| along.get(axis).map_or(1, |&most| most.min(1024)));
        limits.max_local_bytes = self.number(CL_DEVICE_LOCAL_MEM_SIZE);
        limits.max_buffer_bytes = self.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
        limits.compute_units = self.number(CL_DEVICE_MAX_COMPUTE_UNITS) as u32;
        limits.sub_group_sizes = [vec![1], sizes].concat();
        limits.default_sub_group_size = if sub_groups { 16 } else { 1 };
        info.features.f64 = has("cl_khr_fp64");
        info.features.host_memory = false;

        let is_intels_cpu_runtime = has("cl_intel_exec_by_local_thread");
        let features = [
            (info.features.f64, ",-f64"),
            (sub_groups, ",-subgroups"),
            (!is_intels_cpu_runtime, ",-fneg"),
        ];
        let lacks: String = features.iter().filter(|it| !it.0).map(|it| it.1).collect();
        let f16 = if has("cl_khr_fp16") { ",+f16" } else { "" };
        (info, format!("spirv{f16}{lacks}"))
    }
}
