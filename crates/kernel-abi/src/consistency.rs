//! Checks that the parts of a stored description agree, so that a launcher can follow its indices
//! and offsets.

use crate::vulkan::{Block, Content, Input, SpecValue};
use crate::{LaunchDescription, ProgramVariables, Slot};

/// More bytes of arguments than any device takes.
const MAX_BLOCK_BYTES: u32 = 1 << 20;

/// On failure, says what is wrong.
pub(crate) fn check(description: &LaunchDescription) -> Result<(), &'static str> {
    let hidden = &description.hidden;
    let count = description.signature.params.len();
    let slots_fit = hidden.slots.iter().all(|slot| match *slot {
        Slot::BufferBytes(param) | Slot::WritableBytes(param) => (param as usize) < count,
        _ => true,
    });
    require(slots_fit, "a hidden argument names a parameter that is not there")?;
    require(description.sub_group_size > 0, "its sub-group size is zero")?;
    description.variables.iter().try_for_each(check_variables)?;
    if let Some(layout) = &description.amdgpu {
        let fits =
            |field: &crate::amdgpu::Field| within(field.offset, field.bytes, layout.block_bytes);
        let fit = layout.block_bytes <= MAX_BLOCK_BYTES && layout.params.iter().all(fits);
        require(fit, "an argument lies outside its block")?;
    }
    let Some(vulkan) = &description.vulkan else { return Ok(()) };
    let exists = |param: u32| (param as usize) < count + hidden.slots.len() + hidden.range.len();
    for Block { bytes, fields, .. } in [&vulkan.push_constants, &vulkan.arguments] {
        let fit = fields.iter().all(|field| within(field.offset, field.bytes, *bytes));
        require(fit && *bytes <= MAX_BLOCK_BYTES, "an argument lies outside its block")?;
    }
    let fields = vulkan.push_constants.fields.iter().chain(&vulkan.arguments.fields);
    let inputs = fields.filter_map(|field| match field.input {
        Input::Argument(at)
        | Input::BufferOffset(at)
        | Input::IsNull(at)
        | Input::SameBuffer(at) => Some(at),
        _ => None,
    });
    let bound = vulkan.bindings.iter().filter_map(|binding| match binding.content {
        Content::Param(at) => Some(at),
        _ => None,
    });
    let sized = vulkan.spec_constants.iter().filter_map(|constant| match constant.value {
        SpecValue::LocalLength { param, .. } => Some(param),
        _ => None,
    });
    require(inputs.chain(bound).chain(sized).all(exists), "it binds a parameter that is not there")
}

fn check_variables(program: &ProgramVariables) -> Result<(), &'static str> {
    let fits =
        |offset: u64, size: u64| offset.checked_add(size).is_some_and(|end| end <= program.bytes());
    let variables_fit =
        program.variables.iter().all(|it| fits(it.offset, it.size) && it.align.is_power_of_two());
    let data_fits = program.data.iter().all(|(offset, bytes)| fits(*offset, bytes.len() as u64));
    let pointers_fit =
        program.pointers.iter().all(|it| fits(it.offset, 8) && it.target < program.variables.len());
    require(variables_fit && data_fits && pointers_fit, "its variables do not fit their block")
}

fn within(offset: u32, size: u32, block: u32) -> bool {
    offset.checked_add(size).is_some_and(|end| end <= block)
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
