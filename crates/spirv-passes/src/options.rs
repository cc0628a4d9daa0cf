//! What to compile for, and how.

use ir_core::abi::Sampler;

use crate::Arch;

/// The options of this back end. Those that all back ends share are
/// [`CompileOptions`](crate::CompileOptions).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The device.
    pub arch: Arch,
    /// Where by-value arguments go. By default, the first of the three places that they fit.
    pub arguments: Option<ArgumentPlace>,
    /// The size of every work-group, in place of specialisation constants, which WebGPU lacks.
    pub group_size: Option<[u32; 3]>,
    /// `local` parameters by position, each with its bytes, in place of a specialisation constant.
    pub local_bytes: Vec<(u32, u32)>,
    /// Literal samplers that get the first bindings, in this order, so that many kernels can share
    /// them. Those that it lacks get later ones.
    pub sampler_map: Vec<Sampler>,
    /// Whether to use Vulkan's own `sin`, `exp`, division and so on everywhere, and not only for
    /// OpenCL's `native_` functions. They are far less accurate.
    pub native_math: bool,
    /// Whether to embed clspv's reflection, and to keep to what a host that reads only that can
    /// do: buffers are whole and never null, ids are below 2³², and there are no hidden arguments.
    pub embed_reflection: bool,
    /// A work-around: whether private variables start as zero.
    pub zero_private_memory: bool,
    /// A work-around for drivers that get signed comparisons wrong: whether to avoid them.
    pub avoid_signed_compares: bool,
    /// The size that the launch description promises, if it is not the device's.
    pub(crate) sub_group_size: Option<u32>,
}

impl Options {
    /// The default options for this architecture.
    pub fn new(arch: Arch) -> Self {
        Self { arch, ..Self::default() }
    }

    pub(crate) fn sub_group_size(&self) -> u32 {
        self.sub_group_size.unwrap_or(self.arch.features.sub_group_size).max(1)
    }
}

/// Where a kernel's by-value arguments are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArgumentPlace {
    /// In push constants.
    PushConstants,
    /// In one uniform buffer.
    UniformBuffer,
    /// In one storage buffer.
    StorageBuffer,
}
