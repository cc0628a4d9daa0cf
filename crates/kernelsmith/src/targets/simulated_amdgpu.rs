//! What `sim:amdgpu` adds to a simulated GPU: the argument block.
//!
//! An AMD kernel has no parameters, only the address of one block. LLVM's own pass turns the
//! parameters into loads from it, at the offsets that the machine code uses. Each dispatch then fills
//! the block as the runtime does, at the offsets that the code object's metadata gives.

use amdgpu_build::Arch;
use ir_core::transform::{extend_params, remove_unused_symbols};
use ir_core::{Builder, Module, Result};
use ir_sim::internal::LoweredKernel;
use ir_sim::{Options, Sim};
use kernel_abi::amdgpu::Layout;
use kernel_abi::internal::Dispatch;
use kernel_abi::{DeviceError, LaunchDescription};

use super::simulated;

/// The wave sizes of an architecture, the default first.
pub(super) fn wave_sizes(arch: &str) -> Vec<u32> {
    let chip: Arch = arch.parse().unwrap_or_default();
    let mut sizes = chip.wave_sizes().to_vec();
    sizes.sort_by_key(|&size| size != chip.wave_size());
    sizes
}

/// Decodes the entry, with the block as a further parameter and the others unused.
pub(super) fn decode(mut module: Module, description: &LaunchDescription) -> Result<LoweredKernel> {
    let (chip, layout): (Arch, _) = (description.arch.parse()?, layout(description));
    let entry = simulated::entry(&module, description)?;
    // The pass would leave these to instruction selection.
    (0..entry.params().len())
        .for_each(|index| entry.attributes().of_param(index).remove("noalias"));
    module.run_passes_for(&chip.kernel_target(), "function(amdgpu-lower-kernel-arguments)")?;

    let entry = simulated::entry(&module, description)?;
    let mut types: Vec<_> = entry.params().iter().map(|param| param.ty()).collect();
    types.push(module.ptr_in(4u32));
    let entry = extend_params(entry, &types, |_, _, param| param);
    let (block, bytes) = (types.len() - 1, block_bytes(&layout) as u64);
    entry.attributes().of_param(block).add_type("byref", module.i8().array(bytes));
    let params_end = layout.params.last().map_or(0, |last| last.offset + last.bytes);
    let starts = [("kernarg.segment.ptr", 0), ("implicitarg.ptr", params_end.next_multiple_of(8))];
    for (intrinsic, offset) in starts {
        let function = module.function(&format!("llvm.amdgcn.{intrinsic}"));
        for call in function.iter().flat_map(|function| function.callers()) {
            call.replace_with(Builder::before(call).offset_ptr(entry.param(block), offset));
        }
    }
    remove_unused_symbols(&module);

    let mut options = Options::default();
    if chip.permute_width() == 32 {
        options.models.confine_amdgcn_permutes();
    }
    Sim::new().with_options(options).compile_lowered(entry, chip.wave_size())
}

/// Moves a dispatch's arguments into the block, and adds the runtime's own.
pub(super) fn fill_block(
    description: &LaunchDescription,
    dispatch: &mut Dispatch,
) -> Result<(), DeviceError> {
    let layout = layout(description);
    let mut block = layout.pack(&dispatch.params)?;
    block.resize(block_bytes(&layout), 0);
    for (name, field) in &layout.runtime_fields {
        let axis = ["_x", "_y", "_z"].iter().position(|suffix| name.ends_with(suffix));
        let value = match axis {
            Some(axis) if name.starts_with("hidden_block_count") => dispatch.groups[axis].into(),
            Some(axis) if name.starts_with("hidden_group_size") => dispatch.local[axis].into(),
            None if name == "hidden_grid_dims" => 3,
            None if name == "hidden_dynamic_lds_size" => dispatch.local_bytes,
            // HIP's launches have no offset and no short groups.
            _ => 0,
        };
        let place = block.iter_mut().skip(field.offset as usize).take(field.bytes as usize);
        place.zip(value.to_le_bytes()).for_each(|(byte, value)| *byte = value);
    }
    dispatch.params.iter_mut().for_each(|param| param.fill(0));
    dispatch.params.push(block);
    Ok(())
}

fn layout(description: &LaunchDescription) -> Layout {
    description.amdgpu.clone().unwrap_or_default()
}

/// The hardware reads whole words.
fn block_bytes(layout: &Layout) -> usize {
    layout.block_bytes.next_multiple_of(4) as usize
}
