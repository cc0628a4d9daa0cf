//! The options that all back ends share.

use crate::{ImageSettings, NdRange};

/// How to compile a kernel, for any target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CompileOptions {
    /// Whether to check every memory access, as [`Executable::launch`](crate::Executable::launch) needs.
    /// On by default.
    pub checked: bool,
    /// The number of work-items in a sub-group. By default the target chooses.
    pub sub_group_size: Option<u32>,
    /// Whether subnormal floats may count as zero. Off by default.
    pub flush_denormals: bool,
    /// A range that the kernel will be launched with. A device that specialises code on the range
    /// does so now, and not in the first launch. Other ranges still work.
    pub range_hint: Option<NdRange>,
    /// The image formats and samplers of the launch that the range hint foretells.
    pub image_hint: ImageSettings,
    /// The room for the records of one launch's `printf` calls: 16 MiB by default. A call takes 20
    /// bytes, and 4 to 12 for each value.
    pub printf_bytes: u32,
}

impl CompileOptions {
    /// Options for code without checks, which only
    /// [`Executable::launch_unchecked`](crate::Executable::launch_unchecked) runs.
    pub fn unchecked() -> Self {
        Self { checked: false, ..Self::default() }
    }
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self {
            checked: true,
            sub_group_size: None,
            flush_denormals: false,
            range_hint: None,
            image_hint: ImageSettings::default(),
            printf_bytes: 16 << 20,
        }
    }
}
