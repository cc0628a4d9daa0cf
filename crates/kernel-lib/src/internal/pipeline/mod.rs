//! The first half of every back end's pipeline.
//!
//! It turns all that needs a device's help into plain memory and hidden arguments. What is left for
//! the back end is ids, barriers, sub-group operations and math.

pub mod gpu;
pub mod names;
mod range_queries;
#[cfg(feature = "internal-spirv")]
pub mod spirv;
pub mod sub_groups;
pub mod tool;

use ir_core::abi::{CompileOptions, LaunchDescription};
use ir_core::{Error, InstKind, Kernel, Module, Observer, Result};

use super::{
    ImageOptions, lower_images, lower_printf, lower_variables, lower_work_group_collectives,
};

/// Lowers a kernel, and records in `description` what a device must do to launch the result.
///
/// The description's sub-group size must be set already. `observe` sees the stages `kernel`,
/// `checked` and `lowered`.
///
/// ```
/// use ir_core::abi::{Axis, CompileOptions, LaunchDescription, RangeValue};
/// use kernel_lib::internal::pipeline::{self, Lowering};
///
/// let text = "define spir_kernel void @size(ptr addrspace(1) %out) {
///     %size = call i64 @ks.global_size.y()
///     store i64 %size, ptr addrspace(1) %out
///     ret void
/// }
/// declare i64 @ks.global_size.y()";
/// let kernel = ir_core::Kernel::parse("size.ll", text)?;
/// let mut description = LaunchDescription::new("demo", "", kernel.signature().clone());
/// let options = CompileOptions::unchecked();
/// pipeline::lower(&kernel, &options, &Lowering::for_gpu(), &mut description, &mut |_, _| ())?;
/// assert_eq!(description.hidden.range, [RangeValue::GlobalSize(Axis::Y)]);
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn lower(
    kernel: &Kernel,
    options: &CompileOptions,
    lowering: &Lowering,
    description: &mut LaunchDescription,
    observe: Observer<'_>,
) -> Result<Module> {
    description.checked = options.checked;
    description.flush_denormals = options.flush_denormals;
    description.software_images = lowering.software_images.is_some();
    let mut module = kernel.to_module()?;
    module.kernel()?.choose_sub_group_size(Some(description.sub_group_size))?;
    observe("kernel", &module);
    if let Some(mebibytes) = lowering.max_private_mib {
        check_private_variables(&module, mebibytes)?;
    }

    match &lowering.proofs {
        _ if !options.checked => {}
        Some(proofs) => ir_core::internal::insert_checks_except(&mut module, proofs)?,
        None => ir_core::internal::insert_checks(&mut module)?,
    }
    observe("checked", &module);

    let tiles = ir_core::internal::lower_accumulate(&mut module, lowering.accumulation)?;
    if let Some(images) = &lowering.software_images {
        lower_images(&mut module, images)?;
    }
    description.printf = lower_printf(&mut module, options.printf_bytes)?;
    if let Some(variables) = kernel.variables() {
        lower_variables(&mut module, variables);
        description.variables = Some((**variables).clone());
    }
    let max_sub_groups = lowering.max_group_items.div_ceil(description.sub_group_size.max(1));
    lower_work_group_collectives(&mut module, max_sub_groups);
    description.hidden = ir_core::internal::lower_hidden_args(&mut module)?;
    description.hidden.tiles = tiles;
    if lowering.in_pieces {
        description.hidden.range = range_queries::lower_range_queries(&mut module)?;
    }
    observe("lowered", &module);
    Ok(module)
}

fn check_private_variables(module: &Module, mebibytes: u64) -> Result<()> {
    for inst in module.functions().into_iter().flat_map(|function| function.insts()) {
        if let InstKind::Alloca { ty, count, .. } = inst.kind()
            && ty.size().saturating_mul(count.const_u64().unwrap_or(1)) > mebibytes << 20
        {
            let construct = format!("on a GPU, a private variable of more than {mebibytes} MiB");
            return Err(Error::unsupported(
                construct,
                inst.function().and_then(|it| it.source_loc()),
            ));
        }
    }
    Ok(())
}

/// What a target wants of [`lower`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Lowering {
    /// How to sample images in software. With `None`, image operations are left to the back end.
    pub software_images: Option<ImageOptions>,
    /// The most work-items that a group can have.
    pub max_group_items: u32,
    /// The size of the largest private variable, unless the back end has a limit of its own.
    pub max_private_mib: Option<u64>,
    /// Whether launches come in [`Piece`](ir_core::abi::Piece)s. The only questions about the range
    /// that then remain are the local id, the local size, and the group's id within its piece.
    pub in_pieces: bool,
    /// The checks to leave out, because the device has proved them for every launch of the result.
    pub proofs: Option<ir_core::internal::Proofs>,
    /// How adjoints that may collide are added up.
    pub accumulation: ir_core::internal::Accumulation,
}

impl Lowering {
    /// Software images, groups of up to 1,024 work-items, and launches in pieces.
    pub fn for_gpu() -> Self {
        Self {
            software_images: Some(ImageOptions::default()),
            max_group_items: 1024,
            // At 4 MiB, the size for a whole group overflows in LLVM's AMDGPU target, which then
            // moves the variable to local memory and reserves none.
            max_private_mib: Some(2),
            in_pieces: true,
            proofs: None,
            accumulation: ir_core::internal::Accumulation::SubGroups,
        }
    }
}
