//! What the Vulkan compiler and a program that runs its SPIR-V agree on.
//!
//! [`Features`] describes a device to the compiler. [`Reflection`] says how to bind and dispatch the
//! result. Parameters are numbered through the signature and then through the hidden slots.

use serde::{Deserialize, Serialize};

use crate::{Axis, ImageType, Param, ParamKind, Piece, RangeValue, Sampler, ScalarType};

/// What a device can do. The default is the least that Vulkan 1.1 guarantees.
///
/// The compiler lowers what it can to what is here, and refuses the rest by name. It never needs
/// 8- or 16-bit arithmetic, variable pointers or buffer addresses.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Features {
    /// `shaderInt64`. Without it, `long` is done in halves.
    pub i64: bool,
    /// `shaderFloat64`.
    pub f64: bool,
    /// `shaderBufferInt64Atomics` and `shaderSharedInt64Atomics`.
    pub i64_atomics: bool,
    /// `shaderSignedZeroInfNanPreserveFloat32`, and with `f64` also `…Float64`. Before Vulkan
    /// 1.2 the device must be created with `VK_KHR_shader_float_controls`.
    pub float_controls: bool,
    /// `shaderRoundingModeRTEFloat32`, and with `f64` also `…Float64`.
    pub rounding_mode: bool,
    /// `shaderDenormPreserveFloat32`, and with `f64` also `…Float64`. Without it, subnormal
    /// numbers may count as zero.
    pub subnormals: bool,
    /// `storageBuffer8BitAccess` and `storageBuffer16BitAccess`. Without them, a store of less than
    /// a word takes two atomics.
    pub narrow_storage: bool,
    /// `shaderBufferFloat32AtomicAdd`. Without it, such an addition is a loop.
    pub float_atomics: bool,
    /// The size of a subgroup if compute shaders have the basic, ballot, arithmetic and shuffle
    /// operations, and otherwise 1.
    pub sub_group_size: u32,
    /// `shaderStorageImageWriteWithoutFormat`, and a host that binds real images. Without it,
    /// images are buffers, which the kernel samples in software.
    pub images: bool,
    /// `shaderStorageImageReadWithoutFormat`. Without it, a kernel with a `read_write` image
    /// samples in software.
    pub read_write_images: bool,
    /// `maxPushConstantsSize`. WebGPU has 0.
    pub max_push_constant_bytes: u32,
    /// `maxUniformBufferRange`.
    pub max_uniform_bytes: u32,
    /// `maxPerStageDescriptorStorageBuffers`.
    pub max_storage_buffers: u32,
    /// `maxComputeWorkGroupInvocations`.
    pub max_group_items: u32,
    /// `maxComputeSharedMemorySize`.
    pub max_local_bytes: u32,
    /// Whether the driver cuts loops short after a while, as Mesa 22's lavapipe does.
    /// A kernel with loops then has [`Content::LoopFlag`], and avoids that driver's other faults.
    pub truncates_loops: bool,
    /// Whether the driver may go on computing for lanes that have left a loop, as SwiftShader does.
    /// Each loop then has a last round that does nothing. It is on by default.
    pub loses_loop_values: bool,
    /// Whether the module will be translated for WebGPU, as wgpu does. Group and `local` sizes are
    /// then built in, and a binding has only one type.
    pub web_gpu: bool,
}

impl Features {
    /// What the desktop GPUs of the last decade have in common. A module still asks for each
    /// feature only if it uses it, except for float controls and the rounding mode.
    pub fn desktop() -> Self {
        Self {
            f64: true,
            i64_atomics: true,
            float_controls: true,
            rounding_mode: true,
            narrow_storage: true,
            loses_loop_values: false,
            max_storage_buffers: 32,
            max_group_items: 1024,
            max_local_bytes: 32 << 10,
            ..Self::default()
        }
    }

    /// WebGPU's default limits.
    pub fn web_gpu() -> Self {
        Self {
            max_push_constant_bytes: 0,
            max_uniform_bytes: 64 << 10,
            max_storage_buffers: 8,
            max_group_items: 256,
            web_gpu: true,
            ..Self::default()
        }
    }
}

impl Default for Features {
    fn default() -> Self {
        Self {
            i64: false,
            f64: false,
            i64_atomics: false,
            float_controls: false,
            rounding_mode: false,
            subnormals: false,
            narrow_storage: false,
            float_atomics: false,
            sub_group_size: 1,
            images: false,
            read_write_images: false,
            max_push_constant_bytes: 128,
            max_uniform_bytes: 16384,
            max_storage_buffers: 4,
            max_group_items: 128,
            max_local_bytes: 16384,
            truncates_loops: false,
            loses_loop_values: true,
            web_gpu: false,
        }
    }
}

/// How to run a kernel's SPIR-V. Only what the code uses is listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reflection {
    /// The descriptors, all in set 0.
    pub bindings: Vec<Binding>,
    /// The values in push constants. There may be none.
    pub push_constants: Block,
    /// The values in the buffer that holds [`Content::Arguments`].
    pub arguments: Block,
    /// The 32-bit specialisation constants.
    pub spec_constants: Vec<SpecConstant>,
    /// The shared memory that the kernel takes besides its `local` arguments.
    pub local_bytes: u32,
    /// The optional features, properties and extensions that the device must have, and be created
    /// with, by their names in Vulkan's specification.
    #[serde(default)]
    pub requirements: Vec<String>,
}

impl Reflection {
    /// Where kernels see the block of program-scope variables, for
    /// [`ProgramVariables::initialize`](crate::ProgramVariables::initialize).
    pub const VARIABLES_ADDRESS: u64 = 1 << 32;
    /// The most bytes in one buffer, since offsets are signed and have 32 bits.
    pub const MAX_BUFFER_BYTES: u64 = i32::MAX as u64;

    /// What the [`Input::BufferOffset`] of a buffer parameter must be a multiple of: the size of
    /// its elements if they are scalars or vectors, but at most 16, or 4 for checked code.
    pub fn alignment_of(param: &Param, checked: bool) -> u32 {
        let ParamKind::Buffer { element, .. } = &param.kind else { return 1 };
        let align = element.scalar().and(element.size()).unwrap_or(1);
        align.min(if checked { 4 } else { 16 }) as u32
    }
}

/// One descriptor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Binding {
    /// Its number in set 0.
    pub binding: u32,
    /// Its type.
    pub descriptor: Descriptor,
    /// What to bind.
    pub content: Content,
}

impl Binding {
    /// A descriptor of set 0.
    pub fn new(binding: u32, descriptor: Descriptor, content: Content) -> Self {
        Self { binding, descriptor, content }
    }
}

/// A `VkDescriptorType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Descriptor {
    /// A storage buffer. It is used in whole words, so its range is rounded up to 8 bytes.
    StorageBuffer {
        /// Whether it is declared `NonWritable`.
        read_only: bool,
    },
    /// A uniform buffer.
    UniformBuffer,
    /// A sampled image, whose texels the kernel sees as four of this type.
    SampledImage(ImageType, ScalarType),
    /// A storage image, likewise. `image1d_buffer_t` is a plain 1D image in both.
    StorageImage(ImageType, ScalarType),
    /// A sampler that **always has normalised coordinates** and a transparent black border.
    Sampler {
        /// Whether it is for integer texels, with an integer border and nearest filtering.
        integer: bool,
    },
}

/// What a descriptor refers to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// The buffer, image, sampler or hidden block of the parameter at this position. An image in a
    /// storage buffer is its texels. For a null pointer, any buffer will do.
    Param(u32),
    /// The bytes of [`Reflection::arguments`].
    Arguments,
    /// These bytes: the program's constants.
    Constants(Vec<u8>),
    /// This sampler, which the source spells out.
    LiteralSampler(Sampler),
    /// Eight zero bytes. If they are not zero afterwards, the driver cut a loop short.
    LoopFlag,
}

/// Values that the host writes for each dispatch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Block {
    /// Its size.
    pub bytes: u32,
    /// Its values, by rising offset.
    pub fields: Vec<Field>,
}

/// One value in a [`Block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Where it starts.
    pub offset: u32,
    /// Its size.
    pub bytes: u32,
    /// What it holds.
    pub input: Input,
}

/// A value that depends on the launch. Those about the range are three `u32`s, x first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Input {
    /// The global id of the dispatch's first work-item.
    RegionOffset,
    /// The id of the dispatch's first work-group.
    RegionGroupOffset,
    /// The launch's first global id.
    GlobalOffset,
    /// The launch's size.
    GlobalSize,
    /// The size of a full work-group.
    EnqueuedLocalSize,
    /// The launch's number of work-groups.
    GroupCount,
    /// The upper halves of [`RegionOffset`](Self::RegionOffset).
    RegionOffsetHigh,
    /// The upper halves of [`GlobalOffset`](Self::GlobalOffset).
    GlobalOffsetHigh,
    /// The bytes of a by-value parameter or of a hidden `u64`, a sampler's bits, or an image's
    /// [descriptor](crate::ImageLayout::descriptor) with any address.
    Argument(u32),
    /// A `u32`: how many bytes into its bound range this parameter's memory starts.
    BufferOffset(u32),
    /// A `u32`: 1 if this parameter is a null pointer, and otherwise 0.
    IsNull(u32),
    /// For comparing pointers, two `u32`s that are zero unless an earlier parameter is in the same
    /// buffer: the first such position plus one, and how far after its bound range this one's starts.
    SameBuffer(u32),
}

impl Block {
    /// The block's bytes for one dispatch. `of_param` gives the bytes of the inputs that concern a
    /// parameter, and may leave out trailing zeros.
    pub fn fill(&self, piece: &Piece, mut of_param: impl FnMut(Input) -> Vec<u8>) -> Vec<u8> {
        let words = |value: fn(Axis) -> RangeValue, shift: u32| -> Vec<u8> {
            let word = |axis| ((piece.value(value(axis)) >> shift) as u32).to_le_bytes();
            Axis::ALL.into_iter().flat_map(word).collect()
        };
        let mut block = vec![0; self.bytes as usize];
        for field in &self.fields {
            let value = match field.input {
                Input::RegionOffset => words(RangeValue::FirstId, 0),
                Input::RegionOffsetHigh => words(RangeValue::FirstId, 32),
                Input::RegionGroupOffset => words(RangeValue::FirstGroup, 0),
                Input::GlobalOffset => words(RangeValue::Offset, 0),
                Input::GlobalOffsetHigh => words(RangeValue::Offset, 32),
                Input::GlobalSize => words(RangeValue::GlobalSize, 0),
                Input::EnqueuedLocalSize => words(RangeValue::EnqueuedSize, 0),
                Input::GroupCount => words(RangeValue::GroupCount, 0),
                other => of_param(other),
            };
            let place = block.iter_mut().skip(field.offset as usize).take(field.bytes as usize);
            place.zip(value).for_each(|(byte, value)| *byte = value);
        }
        block
    }
}

/// A specialisation constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SpecConstant {
    /// Its `SpecId`.
    pub id: u32,
    /// What to set it to.
    pub value: SpecValue,
}

impl SpecConstant {
    /// The constant with this `SpecId`.
    pub fn new(id: u32, value: SpecValue) -> Self {
        Self { id, value }
    }
}

/// What a specialisation constant stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SpecValue {
    /// [`Piece::local`] along an axis.
    LocalSize(Axis),
    /// The number of dimensions of the launch.
    WorkDim,
    /// A `local` parameter's size in elements, rounded up, and at least 1.
    LocalLength {
        /// The parameter's position.
        param: u32,
        /// The size of an element.
        element_bytes: u32,
    },
}
