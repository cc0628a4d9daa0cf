//! The stages from the kernel form to SPIR-V.

use ir_core::abi::vulkan::{Features, Reflection};
use ir_core::abi::{
    Binary, CompileOptions, ImageAccess, ImageDim, LaunchDescription, Param, ParamKind,
};
use ir_core::{Error, Kernel, Module, Observer, Result};
use kernel_lib::internal::ImageOptions;
use kernel_lib::internal::pipeline::{self, Lowering, names};
use rspirv::binary::{Assemble, Disassemble};

use crate::{Options, Pass, producer};

/// The size of a work-group on WebGPU, unless the kernel or the options give one.
const WEB_GROUP_SIZE: [u32; 3] = [64, 1, 1];

/// Compiles a kernel to SPIR-V 1.3, in little-endian words. The description's
/// [`vulkan`](LaunchDescription::vulkan) is the reflection. The [crate's docs](crate) have an example.
pub fn compile(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<Binary> {
    compile_observed(kernel, options, shared, &mut |_, _| ())
}

/// Like [`compile`], and shows `observe` the stages `kernel`, `checked` and `lowered`, and then
/// each [`Pass`].
pub fn compile_observed(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<Binary> {
    build(kernel, options, shared, observe).map(assemble)
}

/// The code that [`compile`] makes, as SPIR-V assembly.
pub fn assembly(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<String> {
    Ok(build(kernel, options, shared, &mut |_, _| ())?.0.disassemble() + "\n")
}

/// Writes a module that has been through the whole of [`Pass::pipeline`] as SPIR-V. `reflection` is
/// what the passes made. [`compile`] ends with this.
#[doc(alias = "createSPIRVProducerPass")]
pub fn produce(
    module: &Module,
    options: &Options,
    description: LaunchDescription,
    reflection: Reflection,
) -> Result<Binary> {
    write(module, options, description, reflection).map(assemble)
}

type Shader = (rspirv::dr::Module, LaunchDescription);

fn assemble((module, description): Shader) -> Binary {
    Binary::new(module.assemble().into_iter().flat_map(u32::to_le_bytes).collect(), description)
}

fn build(
    kernel: &Kernel,
    options: &Options,
    shared: &CompileOptions,
    observe: Observer<'_>,
) -> Result<Shader> {
    let arch = options.arch.to_string();
    let mut options = options.clone();
    options.arch.features.subnormals &= !shared.flush_denormals;
    let mut description = LaunchDescription::new("vulkan", arch, kernel.signature().clone());
    description.entry = names::identifier(kernel.name(), &[]);
    let device_size = options.arch.features.sub_group_size.max(1);
    description.sub_group_size = shared.sub_group_size.unwrap_or(device_size);
    if let Some(size) = shared.sub_group_size.filter(|size| !size.is_power_of_two()) {
        return Err(Error::unsupported(format!("a sub-group size of {size} on Vulkan"), None));
    }
    options.sub_group_size = Some(description.sub_group_size);
    fix_sizes(&mut options, &mut description)?;

    let mut lowering = Lowering::for_gpu();
    lowering.max_group_items = options.arch.features.max_group_items;
    lowering.in_pieces = false;
    let mut images = ImageOptions::default();
    images.aligned_texels = true;
    let in_software = |param| needs_software(param, &options.arch.features);
    let software =
        !options.arch.features.images || kernel.signature().params.iter().any(in_software);
    lowering.software_images = software.then_some(images);
    let mut module = pipeline::lower(kernel, shared, &lowering, &mut description, observe)?;
    names::vacate(&module, "vk.");
    promise_alignment(&module, &description)?;

    let mut reflection = Reflection::default();
    for pass in Pass::pipeline(&options) {
        pass.run(&mut module, &options, &mut reflection)?;
        observe(pass.name(), &module);
    }
    write(&module, &options, description, reflection)
}

fn write(
    module: &Module,
    options: &Options,
    mut description: LaunchDescription,
    mut reflection: Reflection,
) -> Result<Shader> {
    let module = producer::produce(module, options, &description, &mut reflection)?;
    description.flush_denormals = !options.arch.features.subnormals;
    description.vulkan = Some(reflection);
    Ok((module, description))
}

/// Settles the sizes that are built into the code, and tells a launcher of them.
fn fix_sizes(options: &mut Options, description: &mut LaunchDescription) -> Result<()> {
    let refuse = |what: String| Err(Error::unsupported(what, None));
    let (signature, limit) = (&mut description.signature, options.arch.features.max_group_items);
    if options.arch.features.web_gpu {
        options.group_size.get_or_insert(signature.required_group_size.unwrap_or(WEB_GROUP_SIZE));
    }
    if let Some(size) = options.group_size {
        let required = *signature.required_group_size.get_or_insert(size);
        if required != size {
            return refuse(format!(
                "a group size of {size:?} for a kernel that requires {required:?}"
            ));
        }
    }
    if let Some(size) = signature.required_group_size
        && !(1..=limit).contains(&size.into_iter().fold(1, u32::saturating_mul))
    {
        return refuse(format!(
            "a group size of {size:?} on a device that allows {limit} work-items"
        ));
    }

    let properties = &mut description.properties;
    properties.insert("max_group_items".to_owned(), limit.into());
    if options.embed_reflection {
        properties.insert("clspv_reflection".to_owned(), true.into());
    }
    for &(at, bytes) in &options.local_bytes {
        if !signature.params.get(at as usize).is_some_and(is_local) {
            return refuse(format!("a size for parameter {at}, which is not a `local` pointer,"));
        } else if options.embed_reflection {
            return refuse(
                "clspv's reflection of a `local` parameter with a fixed size".to_owned(),
            );
        }
        properties.entry(format!("local_bytes.{at}")).or_insert(bytes.into());
    }
    let is_free = |at| !options.local_bytes.iter().any(|fixed| fixed.0 == at);
    match (0..).zip(&signature.params).find(|&(at, param)| is_local(param) && is_free(at)) {
        Some((_, param)) if options.arch.features.web_gpu => refuse(format!(
            "on WebGPU, the `local` parameter `{}` without a fixed size",
            param.name
        )),
        _ => Ok(()),
    }
}

/// Checked code takes no alignment for granted, and would read two words for each that it needs.
fn promise_alignment(module: &Module, description: &LaunchDescription) -> Result<()> {
    let kernel = module.kernel()?;
    for (at, param) in description.signature.params.iter().enumerate() {
        let align = match param.kind {
            ParamKind::Buffer { .. } => Reflection::alignment_of(param, description.checked),
            ParamKind::Local(_) => 16,
            _ => continue,
        };
        let attributes = kernel.attributes().of_param(at);
        attributes.add_int("align", attributes.int("align").unwrap_or(1).max(align.into()));
    }
    Ok(())
}

pub(crate) fn is_local(param: &Param) -> bool {
    matches!(param.kind, ParamKind::Local(_))
}

/// A real image has one kind of texel and a limited width, and not every device can read one that
/// it can write.
fn needs_software(param: &Param, features: &Features) -> bool {
    let ParamKind::Image(image) = param.kind else { return false };
    param.texel_types.len() != 1
        || image.dim == ImageDim::D1Buffer
        || image.access == ImageAccess::ReadWrite && !features.read_write_images
}
