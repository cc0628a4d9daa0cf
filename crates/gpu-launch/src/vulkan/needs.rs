//! Refuses a binary that was built for a more capable device, which a driver may just crash on,
//! and a launch that differs from what its code takes for granted.

use kernel_abi::vulkan::{Content, Descriptor, Features, Reflection, SpecValue};
use kernel_abi::{DeviceError, Geometry, LaunchDescription, Param, Piece};

use super::{code, unsupported};
use crate::driver::{Launch, RawArg};

pub(super) fn check(
    words: &[u32],
    description: &LaunchDescription,
    reflection: &Reflection,
    device: &Features,
) -> Result<(), DeviceError> {
    let lacks = |what: &str| {
        let name = &description.signature.name;
        Err(unsupported(format!("kernel `{name}` was built for a device with {what}")))
    };
    for capability in code::capabilities(words) {
        let (is_there, what) = match capability {
            10 => (device.f64, "shaderFloat64"),
            11 => (device.i64, "shaderInt64"),
            12 => (device.i64_atomics, "64-bit atomics"),
            55 => (device.read_write_images, "shaderStorageImageReadWithoutFormat"),
            56 => (device.images, "shaderStorageImageWriteWithoutFormat"),
            4433 | 4448 => (device.narrow_storage, "8- and 16-bit storage"),
            4464 => (device.subnormals, "shaderDenormPreserveFloat32"),
            4466 => (device.float_controls, "float controls"),
            4467 => (device.rounding_mode, "shaderRoundingModeRTEFloat32"),
            6033 => (device.float_atomics, "shaderBufferFloat32AtomicAdd"),
            _ => continue,
        };
        if !is_there {
            return lacks(what);
        }
    }
    if code::uses_sub_groups(words) && description.sub_group_size != device.sub_group_size {
        return lacks(&format!("sub-groups of {}", description.sub_group_size));
    }
    let watches_loops = reflection.bindings.iter().any(|b| b.content == Content::LoopFlag);
    if device.truncates_loops && !watches_loops && code::has_loops(words) {
        return lacks(
            "a driver that finishes long loops, and this lavapipe cuts them short in silence; use \
             Mesa 26, or build it for an architecture with `\"truncates_loops\": true`",
        );
    }

    let is_storage = |descriptor| matches!(descriptor, Descriptor::StorageBuffer { .. });
    let buffers = reflection.bindings.iter().filter(|b| is_storage(b.descriptor)).count() as u32;
    for (what, needed, limit) in [
        ("storage buffers", buffers, device.max_storage_buffers),
        (
            "bytes of push constants",
            reflection.push_constants.bytes,
            device.max_push_constant_bytes,
        ),
    ] {
        if needed > limit {
            return lacks(&format!("{needed} {what}, and this one has {limit}"));
        }
    }
    Ok(())
}

/// What a module takes for granted about its launches.
pub(super) struct Assumptions {
    pub(super) max_group_items: Option<u32>,
    group: Option<[u32; 3]>,
    /// The positions and bytes of `local` parameters.
    locals: Vec<(usize, u32)>,
    /// Each parameter's name, and what the start of a buffer for it must be a multiple of.
    alignments: Vec<(String, u32)>,
    /// Whether no buffer is null and every id fits 32 bits, as with clspv.
    is_like_clspv: bool,
}

impl Assumptions {
    pub(super) fn of(description: &LaunchDescription, reflection: &Reflection) -> Self {
        let number = |key: &str| u32::try_from(description.properties.get(key)?.as_u64()?).ok();
        let local = |param| Some((param, number(&format!("local_bytes.{param}"))?));
        let is_free =
            reflection.spec_constants.iter().any(|it| matches!(it.value, SpecValue::LocalSize(_)));
        let alignment = |param: &Param| {
            (param.name.clone(), Reflection::alignment_of(param, description.checked))
        };
        Self {
            alignments: description.signature.params.iter().map(alignment).collect(),
            is_like_clspv: description.properties.contains_key("clspv_reflection"),
            max_group_items: number("max_group_items"),
            group: description.signature.required_group_size.filter(|_| !is_free),
            locals: (0..description.signature.params.len()).filter_map(local).collect(),
        }
    }

    pub(super) fn local_bytes(&self) -> u64 {
        self.locals.iter().map(|&(_, bytes)| u64::from(bytes)).sum()
    }

    pub(super) fn check(&self, launch: &Launch, piece: &Piece) -> Result<(), DeviceError> {
        if let Some(size) = self.group.filter(|&size| size != piece.local) {
            return Err(DeviceError::Range(format!(
                "the kernel was built for whole groups of {size:?}"
            )));
        }
        let Geometry { offset, global, .. } = launch.geometry;
        if self.is_like_clspv && (0..3).any(|axis| offset[axis] + global[axis] > 1 << 32) {
            let why = "a kernel with clspv's reflection has ids of 32 bits";
            return Err(DeviceError::Range(why.to_owned()));
        }
        for ((name, align), arg) in self.alignments.iter().zip(&launch.args) {
            let why = match arg {
                RawArg::Buffer(buffer) if !buffer.offset().is_multiple_of((*align).into()) => {
                    format!("must start at a multiple of {align} bytes in its buffer")
                }
                RawArg::Null if self.is_like_clspv => {
                    "cannot be null in a kernel with clspv's reflection".to_owned()
                }
                _ => continue,
            };
            return Err(unsupported(format!("argument `{name}` {why}")));
        }
        for &(param, limit) in &self.locals {
            if matches!(launch.args.get(param), Some(&RawArg::Local(bytes)) if bytes > limit.into())
            {
                return Err(unsupported(format!(
                    "the kernel was built for {limit} bytes in argument {param}"
                )));
            }
        }
        Ok(())
    }
}
