//! Compiles portable kernels to SPIR-V for Vulkan.
//!
//! Vulkan has no pointer arithmetic, no arbitrary jumps and, on many devices, no integers but those
//! of 32 bits. Rather than search for the source's types and structure, the passes lower everything
//! to what every device has: memory is arrays of words, a pointer is a number that names an array
//! and an offset into it, values are scalars, and control flow is nested `if`s and loops.
//!
//! ```
//! use spirv_passes::{Options, compile};
//!
//! let source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }";
//! let kernel = opencl_front::compile("twice.cl", source, &Default::default())?.sole_kernel()?;
//! let shader = compile(&kernel, &Options::default(), &Default::default(), &mut |_, _| ())?;
//! assert!(shader.to_text().contains("OpEntryPoint GLCompute"));
//! assert!(!shader.to_text().contains("Int64"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod options;
mod pass;
mod passes;
mod producer;
mod shader;
mod split;
mod target;

use ir_core::abi::vulkan::{Features, Reflection};
use ir_core::abi::{CompileOptions, ImageAccess, ImageDim, LaunchDescription, Param, ParamKind};
use ir_core::{Error, Kernel, Result};
use kernel_lib::ImageOptions;
use kernel_lib::pipeline::{self, Lowering, Observer};

pub use options::{ArgumentPlace, Options};
pub use pass::Pass;
pub use shader::Shader;

/// Compiles a kernel for the device that `options` describes. `observe` sees the module after the
/// shared stages and after each [`Pass`].
pub fn compile(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<Shader> {
    let mut options = options.clone();
    let mut description = LaunchDescription::new("vulkan", "vulkan1.1", kernel.signature().clone());
    let device_size = options.features.sub_group_size.max(1);
    description.sub_group_size = shared.sub_group_size.unwrap_or(device_size);
    options.sub_group_size = Some(description.sub_group_size);
    record_limits(&options, &mut description)?;

    let mut lowering = Lowering::for_gpu();
    lowering.max_group_items = options.features.max_group_items;
    lowering.in_pieces = false;
    let mut images = ImageOptions::default();
    images.aligned_texels = true;
    let in_software = |param| needs_software(param, &options.features);
    let software = !options.features.images || kernel.signature().params.iter().any(in_software);
    lowering.software_images = software.then_some(images);
    let mut module = pipeline::lower(kernel, shared, &lowering, &mut description, observe)?;

    let mut reflection = Reflection::default();
    for pass in Pass::pipeline(&options) {
        pass.run(&mut module, &options, &mut reflection)?;
        observe(pass.name(), &module);
    }
    let module = producer::produce(&module, &options, &description.signature, &mut reflection)?;
    // Vulkan leaves subnormal numbers to the driver.
    description.flush_denormals = true;
    description.vulkan = Some(reflection);
    Ok(Shader::new(module, description))
}

/// Tells a launcher the sizes that are built into the code.
fn record_limits(options: &Options, description: &mut LaunchDescription) -> Result<()> {
    let properties = &mut description.properties;
    properties.insert("max_group_items".to_owned(), options.features.max_group_items.into());
    for &(param, bytes) in &options.local_sizes {
        properties.entry(format!("local_bytes.{param}")).or_insert(bytes.into());
    }
    if let Some(size) = options.group_size {
        let required = *description.signature.required_group_size.get_or_insert(size);
        if required != size || size.contains(&0) {
            return Err(Error::unsupported(
                format!("a group size of {size:?} for this kernel"),
                None,
            ));
        }
    }
    Ok(())
}

/// A real image has one kind of texel and a limited width, and not every device can read one that
/// it can write.
fn needs_software(param: &Param, features: &Features) -> bool {
    let ParamKind::Image(image) = param.kind else { return false };
    param.texel_types.len() != 1
        || image.dim == ImageDim::D1Buffer
        || image.access == ImageAccess::ReadWrite && !features.read_write_images
}
