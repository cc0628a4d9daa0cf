//! What a device tells about itself.

use serde::Serialize;

use crate::{Arg, DeviceError};

/// A device's name, limits and features.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that opens it, such as `cpu:AVX2`.
    pub name: String,
    /// One line for people.
    pub description: String,
    /// The largest launches that it takes.
    pub limits: Limits,
    /// What its kernels may use.
    pub features: Features,
}

impl DeviceInfo {
    /// A device with the default limits and every feature.
    #[doc(hidden)]
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            limits: Limits::default(),
            features: Features::default(),
        }
    }
}

/// The largest launches that a device takes. The defaults are those of the CPU and `sim`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// Work-items in a launch.
    pub max_range_items: u64,
    /// Work-items in a group.
    pub max_group_items: u32,
    /// Work-items in a group along each axis.
    pub max_group_size: [u32; 3],
    /// Work-items in a group whose size the device chooses.
    pub preferred_group_items: u32,
    /// Bytes of local memory for a group.
    pub max_local_bytes: u64,
    /// Bytes in one buffer.
    pub max_buffer_bytes: u64,
    /// The sub-group sizes that kernels can be compiled for.
    pub sub_group_sizes: Vec<u32>,
    /// The sub-group size of a kernel that is compiled without one.
    pub default_sub_group_size: u32,
    /// Work-groups that can run at the same time, roughly: threads or multiprocessors.
    pub compute_units: u32,
}

impl Limits {
    /// Checks that a launch's local arguments fit a work-group's local memory.
    #[doc(hidden)]
    pub fn check_local_memory(&self, args: &[Arg<'_>]) -> Result<(), DeviceError> {
        let needed = args.iter().fold(0, |sum: u64, arg| match *arg {
            Arg::Local(bytes) => sum.saturating_add(bytes),
            _ => sum,
        });
        let limit = self.max_local_bytes;
        if needed > limit {
            return Err(DeviceError::Limit { what: "local memory".to_owned(), needed, limit });
        }
        Ok(())
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_range_items: 1 << 48,
            max_group_items: 8192,
            max_group_size: [8192; 3],
            preferred_group_items: 256,
            max_local_bytes: 64 << 20,
            max_buffer_bytes: 1 << 40,
            sub_group_sizes: vec![1, 2, 4, 8, 16, 32, 64],
            default_sub_group_size: 8,
            compute_units: 1,
        }
    }
}

/// The optional things that a device's kernels may use. By default they all are there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Features {
    /// Arithmetic on `half`.
    pub f16: bool,
    /// Arithmetic on `double`.
    pub f64: bool,
    /// Arithmetic and atomics on `long`.
    pub i64: bool,
    /// Images and samplers.
    pub images: bool,
    /// `printf`.
    pub printf: bool,
    /// Whether borrowed slices are used in place, without a copy.
    pub host_memory: bool,
}

impl Default for Features {
    fn default() -> Self {
        Self { f16: true, f64: true, i64: true, images: true, printf: true, host_memory: true }
    }
}
