//! `kernelsmith build`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kernelsmith::abi::{Binary, LaunchDescription};
use kernelsmith::cpu::aot;
use kernelsmith::{Kernel, Target};

use crate::console::Console;
use crate::emit::Emit;
use crate::litter::Litter;
use crate::options::{Codegen, Source, target_names};
use crate::output::{self, KERNEL_PLACEHOLDER, Outputs};
use crate::vulkan::VulkanBuild;

/// Compiles a kernel to a file, and writes its launch description beside it as OUT.json.
#[derive(clap::Args)]
#[command(after_help = "\
Targets:
  cpu      an ELF object and a C header    ARCH: host, all, or ISAs such as AVX2,x64
  ptx      PTX, for NVIDIA GPUs            ARCH: such as sm_90
  amdgpu   a code object, for AMD GPUs     ARCH: such as gfx1100
  vulkan   SPIR-V, for Vulkan              ARCH: desktop, minimal or webgpu
  intel    SPIR-V, for OpenCL              ARCH: such as dg2, which gives native code instead

Examples:
  kernelsmith build saxpy.cl --target cpu --arch all -o saxpy.o --header saxpy.h
  kernelsmith build saxpy.cl --target cpu --arch AVX2 -o saxpy.o --emit asm=saxpy.s
  kernelsmith build saxpy.cl --target amdgpu --arch gfx1100 -o saxpy.hsaco
  kernelsmith build saxpy.cl --target vulkan --format text -o -

  # Each of a file's kernels
  kernelsmith build filters.cl -I include -D RADIUS=2 --target ptx --arch sm_90 -o '{kernel}.ptx'")]
pub(crate) struct Build {
    #[command(flatten)]
    source: Source,
    /// The kind of code
    #[arg(long, value_parser = target_names())]
    target: String,
    /// The ISA or the GPU, which this machine need not have, such as AVX2 or sm_90. With several
    /// ISAs, as in AVX2,x64 or all, the C launcher picks one at run time
    #[arg(long)]
    arch: Option<String>,
    /// The file to write. With {kernel} in its name, each kernel gets its own. `-` is standard
    /// output, and has no files beside it
    #[arg(short, long = "output", value_name = "OUT")]
    output: PathBuf,
    /// For the CPU, where to write the C header [default: OUT.h]
    #[arg(long, value_name = "FILE")]
    header: Option<PathBuf>,
    /// For the CPU, allow global ids of 2^31 and more, at some cost in speed
    #[arg(long)]
    large_ids: bool,
    #[command(flatten)]
    codegen: Codegen,
    #[command(flatten)]
    vulkan: VulkanBuild,
    #[command(flatten)]
    emit: Emit,
}

impl Build {
    pub(crate) fn execute(self) -> Result<()> {
        self.vulkan.check(&self.target)?;
        self.codegen.check(&self.target)?;
        let is_cpu = self.target == "cpu";
        ensure!(is_cpu || self.header.is_none(), "--header needs --target cpu");
        ensure!(is_cpu || !self.large_ids, "--large-ids needs --target cpu");
        let _tools = (!is_cpu).then(Litter::folder_for_tools);

        let kernels = self.source.kernels()?;
        ensure!(
            kernels.len() == 1 || self.output.to_string_lossy().contains(KERNEL_PLACEHOLDER),
            "{} has several kernels; choose one with --kernel, or put {KERNEL_PLACEHOLDER} in OUT \
             to build each: {}",
            self.source.file.display(),
            Vec::from_iter(kernels.iter().map(Kernel::name)).join(", ")
        );
        let mut outputs = Outputs::sparing(&self.source);
        for kernel in &kernels {
            outputs.name_after(kernel.name());
            let (code, description) = match self.target.as_str() {
                "cpu" => self.for_cpu(kernel, &mut outputs)?,
                "vulkan" => self.for_vulkan(kernel, &mut outputs)?,
                name => self.for_gpu(name, kernel, &mut outputs)?,
            };
            outputs.stage_bytes(&self.output, code)?;
            if !output::is_stream(&self.output) {
                outputs
                    .stage_bytes(&Binary::description_path(&self.output), description.to_json())?;
            }
        }
        outputs.commit()
    }

    fn for_gpu(
        &self,
        name: &str,
        kernel: &Kernel,
        outputs: &mut Outputs,
    ) -> Result<(Vec<u8>, LaunchDescription)> {
        let target = Target::new(name, self.arch.as_deref())?;
        let options = self.codegen.options(&self.source, None)?;
        let binary = self.emit.compile_for(&target, kernel, &options, Console::Stdout, outputs)?;
        Ok((binary.code, binary.description))
    }

    fn for_vulkan(
        &self,
        kernel: &Kernel,
        outputs: &mut Outputs,
    ) -> Result<(Vec<u8>, LaunchDescription)> {
        let shared = self.codegen.options(&self.source, None)?;
        let target = self.vulkan.options(self.arch.as_deref(), kernel.signature())?.into();
        let binary = self.emit.compile_for(&target, kernel, &shared, Console::Stdout, outputs)?;
        let code = self.vulkan.render(binary.code, || target.assembly(kernel, &shared))?;
        Ok((code, binary.description))
    }

    /// Stages the C header, and gives the object.
    fn for_cpu(
        &self,
        kernel: &Kernel,
        outputs: &mut Outputs,
    ) -> Result<(Vec<u8>, LaunchDescription)> {
        let arch: aot::Arch = self.arch.as_deref().unwrap_or("host").parse()?;
        let header = self.header.clone().unwrap_or_else(|| self.output.with_added_extension("h"));

        let (mut options, shared) =
            (aot::Options::new(arch), self.codegen.options(&self.source, None)?);
        options.lanes = self.codegen.lanes;
        options.assume.small_ids = !self.large_ids;
        if self.emit.is_wanted() {
            let isas = options.arch.isas();
            ensure!(isas.len() < 2, "--emit and --remarks show one ISA at a time");
            let mut single = self.codegen.pipeline(isas[0], shared.clone());
            single.assume = options.assume;
            self.emit.compile(kernel, &single, Console::Stdout, outputs)?;
        }
        let binary = aot::compile(kernel, &options, &shared)?;
        let written = aot::header(&binary.description)?;
        if let Some(what) = written.no_launcher {
            let note = format!("warning: the header has no launcher, since the kernel uses {what}");
            Console::Stderr.print_line(note)?;
        }
        if self.header.is_some() || !output::is_stream(&self.output) {
            outputs.stage_bytes(&header, written.text)?;
        }
        Ok((binary.code, binary.description))
    }
}
