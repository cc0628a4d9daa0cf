//! The options of the Vulkan compiler.

use anyhow::{Context, Result, ensure};
use kernelsmith::Device;
use kernelsmith::abi::{Sampler, Signature};
use kernelsmith::vulkan::{ArgumentPlace, Options};

use crate::options::{Sizes, assignment};
use crate::{argument, image};

/// What both `run` and `build` take.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Vulkan")]
pub(crate) struct Vulkan {
    /// Where by-value arguments go [default: the first place that they fit]
    #[arg(long, value_name = "PLACE")]
    arguments: Option<Place>,
    /// Use Vulkan's own sin, exp, division and so on, which are far less accurate
    #[arg(long)]
    native_math: bool,
    /// Use the device's images and samplers, or sample in software [default: real for `run`, and
    /// software for `build`]
    #[arg(long, value_name = "KIND")]
    images: Option<Images>,
    /// Avoid a fault of some drivers
    #[arg(long = "work-around", value_name = "NAME", value_delimiter = ',')]
    work_arounds: Vec<WorkAround>,
}

impl Vulkan {
    pub(crate) fn apply_to(&self, device: Device) -> Result<Device> {
        if *self == Self::default() {
            return Ok(device);
        }
        let changed = device.with_vulkan_options(|options| self.apply(options));
        changed.context("Vulkan's options need a vulkan device")
    }

    fn apply(&self, options: &mut Options) {
        options.arguments = self.arguments.map(|place| match place {
            Place::Push => ArgumentPlace::PushConstants,
            Place::Uniform => ArgumentPlace::UniformBuffer,
            Place::Storage => ArgumentPlace::StorageBuffer,
        });
        options.native_math = self.native_math;
        options.arch.features.images =
            self.images.map_or(options.arch.features.images, |it| it == Images::Real);
        options.zero_private_memory = self.work_arounds.contains(&WorkAround::ZeroPrivateMemory);
        options.avoid_signed_compares =
            self.work_arounds.contains(&WorkAround::AvoidSignedCompares);
    }
}

/// What `build` takes.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Vulkan")]
pub(crate) struct VulkanBuild {
    #[command(flatten)]
    shared: Vulkan,
    /// The form of OUT [default: binary]
    #[arg(long)]
    format: Option<Format>,
    /// Embed NonSemantic.ClspvReflection, and keep to what a host that reads it can do
    #[arg(long)]
    clspv_reflection: bool,
    /// Build in the size of a work-group [default: specialisation constants, or 64 for webgpu]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = group_size)]
    group_size: Option<[u32; 3]>,
    /// Build in the size of a `local` parameter, by name or position
    #[arg(long, value_name = "NAME=BYTES", value_parser = assignment::<String>)]
    local_bytes: Vec<(String, String)>,
    /// Give a literal sampler the next binding, from 0
    #[arg(long, value_name = "FILTER,MODE[,normalized]", value_parser = image::sampler)]
    map_sampler: Vec<Sampler>,
}

impl VulkanBuild {
    /// Fails if any of these options is given for another target.
    pub(crate) fn check(&self, target: &str) -> Result<()> {
        let is_fine = target == "vulkan" || *self == Self::default();
        ensure!(is_fine, "Vulkan's options need --target vulkan");
        Ok(())
    }

    pub(crate) fn options(&self, arch: Option<&str>, signature: &Signature) -> Result<Options> {
        let mut options = Options::new(arch.map_or(Ok(Default::default()), str::parse)?);
        // A host that reads clspv's reflection binds real images.
        options.arch.features.images |= self.clspv_reflection;
        self.shared.apply(&mut options);
        options.embed_reflection = self.clspv_reflection;
        options.group_size = self.group_size;
        options.sampler_map.clone_from(&self.map_sampler);
        for (name, bytes) in &self.local_bytes {
            let bytes =
                bytes.parse().with_context(|| format!("`{bytes}` is not a number of bytes"))?;
            options.local_bytes.push((argument::position(signature, name)? as u32, bytes));
        }
        Ok(options)
    }

    /// The module's `code` in the format that was asked for.
    pub(crate) fn render(
        &self,
        code: Vec<u8>,
        assembly: impl FnOnce() -> kernelsmith::Result<String>,
    ) -> Result<Vec<u8>> {
        Ok(match self.format.unwrap_or(Format::Binary) {
            Format::Binary => code,
            Format::Text => assembly()?.into_bytes(),
            Format::C => c_initializer(&code).into_bytes(),
        })
    }
}

/// The words in braces, to be `#include`d as the initialiser of a `uint32_t` array.
fn c_initializer(code: &[u8]) -> String {
    let word = |&bytes: &[u8; 4]| format!("{:#010x}", u32::from_le_bytes(bytes));
    let words: Vec<_> = code.as_chunks().0.iter().map(word).collect();
    let lines: Vec<_> = words.chunks(8).map(|line| line.join(", ")).collect();
    format!("{{{}}}\n", lines.join(",\n "))
}

fn group_size(text: &str) -> Result<[u32; 3], String> {
    let mut size = [1; 3];
    for (slot, given) in size.iter_mut().zip(text.parse::<Sizes>()?.0) {
        *slot = given.try_into().map_err(|_| format!("{given} is too large"))?;
    }
    Ok(size)
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    /// Push constants
    Push,
    /// A uniform buffer
    Uniform,
    /// A storage buffer
    Storage,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Images {
    /// The device's images and samplers
    Real,
    /// Buffers, sampled by the kernel's own code
    Software,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WorkAround {
    /// Start private variables as zero
    ZeroPrivateMemory,
    /// Compare signed integers as unsigned ones
    AvoidSignedCompares,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// SPIR-V's words
    Binary,
    /// SPIR-V assembly
    Text,
    /// The initialiser list of an array of uint32_t
    C,
}
