//! Refuses a binary that was built for a more capable device, which a driver may just crash on,
//! and a launch that differs from the sizes that it was built with.

use kernel_abi::vulkan::{Content, Descriptor, Features, Reflection, SpecValue};
use kernel_abi::{DeviceError, LaunchDescription, Piece};

use super::unsupported;
use crate::driver::{Launch, RawArg};

const HEADER_WORDS: usize = 5;
/// The first word of an `OpCapability`, with its length.
const OP_CAPABILITY: u32 = 2 << 16 | 17;
const OP_LOOP_MERGE: u32 = 246;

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
    let watches_loops = reflection.bindings.iter().any(|b| b.content == Content::LoopFlag);
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    while let &[first, operand, ..] = rest {
        match (first, operand) {
            (OP_CAPABILITY, 10) if !device.float64 => return lacks("shaderFloat64"),
            (OP_CAPABILITY, 11) if !device.int64 => return lacks("shaderInt64"),
            (OP_CAPABILITY, 12) if !device.int64_atomics => return lacks("64-bit atomics"),
            (OP_CAPABILITY, 55) if !device.read_write_images => {
                return lacks("shaderStorageImageReadWithoutFormat");
            }
            (OP_CAPABILITY, 56) if !device.images => {
                return lacks("shaderStorageImageWriteWithoutFormat");
            }
            (OP_CAPABILITY, 61) if description.sub_group_size != device.sub_group_size => {
                return lacks(&format!("sub-groups of {}", description.sub_group_size));
            }
            (OP_CAPABILITY, 4466) if !device.float_controls => return lacks("float controls"),
            _ if first & 0xffff == OP_LOOP_MERGE && device.truncates_loops && !watches_loops => {
                return lacks("a driver that finishes long loops, which this lavapipe does not");
            }
            _ => rest = rest.get((first as usize >> 16).max(1)..).unwrap_or_default(),
        }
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

/// The sizes that are built into a module, in place of specialisation constants.
pub(super) struct FixedSizes {
    pub(super) max_group_items: Option<u32>,
    group: Option<[u32; 3]>,
    /// The positions and bytes of `local` parameters.
    locals: Vec<(usize, u32)>,
}

impl FixedSizes {
    pub(super) fn of(description: &LaunchDescription, reflection: &Reflection) -> Self {
        let number = |key: &str| u32::try_from(description.properties.get(key)?.as_u64()?).ok();
        let local = |param| Some((param, number(&format!("local_bytes.{param}"))?));
        let is_free =
            reflection.spec_constants.iter().any(|it| matches!(it.value, SpecValue::LocalSize(_)));
        Self {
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
