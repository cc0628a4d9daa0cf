//! `kernelsmith build`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kernelsmith::Target;
use kernelsmith::abi::{Binary, LaunchDescription};
use kernelsmith::cpu::aot;

use crate::emit::Emit;
use crate::options::{Codegen, Source, target_names};
use crate::output::{Console, Outputs};
use crate::vulkan::VulkanBuild;

/// Compiles a kernel to a file, and writes its launch description beside it as OUT.json.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernelsmith build saxpy.cl --target cpu --arch all -o saxpy.o --header saxpy.h
  kernelsmith build saxpy.cl --target cpu --arch AVX2 -o saxpy.o --emit asm=saxpy.s")]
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
    /// The file to write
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
        let mut outputs = Outputs::default();
        let (binary, description) = match self.target.as_str() {
            "cpu" => self.for_cpu(&mut outputs)?,
            "vulkan" if self.header.is_none() => self.for_vulkan(&mut outputs)?,
            name => {
                ensure!(self.header.is_none(), "--header needs --target cpu");
                let target = Target::new(name, self.arch.as_deref())?;
                let (kernel, options) =
                    (self.source.kernel()?, self.codegen.options(&self.source, None)?);
                let binary = self.emit.compile_for(
                    &target,
                    &kernel,
                    &options,
                    Console::Stdout,
                    &mut outputs,
                )?;
                (binary.code, binary.description)
            }
        };
        outputs.stage_bytes(&self.output, &binary)?;
        outputs.stage_bytes(&Binary::description_path(&self.output), description.to_json())?;
        outputs.commit()
    }

    fn for_vulkan(&self, outputs: &mut Outputs) -> Result<(Vec<u8>, LaunchDescription)> {
        let (kernel, shared) = (self.source.kernel()?, self.codegen.options(&self.source, None)?);
        let target = self.vulkan.options(self.arch.as_deref(), kernel.signature())?.into();
        let binary = self.emit.compile_for(&target, &kernel, &shared, Console::Stdout, outputs)?;
        let code = self.vulkan.render(binary.code, || target.assembly(&kernel, &shared))?;
        Ok((code, binary.description))
    }

    /// Stages the C header, and gives the object.
    fn for_cpu(&self, outputs: &mut Outputs) -> Result<(Vec<u8>, LaunchDescription)> {
        let arch: aot::Arch = self.arch.as_deref().unwrap_or("host").parse()?;
        let header = self.header.clone().unwrap_or_else(|| self.output.with_added_extension("h"));
        let others = [self.output.clone(), Binary::description_path(&self.output)];
        ensure!(!others.contains(&header), "the header needs a file of its own");

        let (mut options, shared) =
            (aot::Options::new(arch), self.codegen.options(&self.source, None)?);
        options.lanes = self.codegen.lanes;
        options.assume.small_ids = !self.large_ids;
        let kernel = self.source.kernel()?;
        if self.emit.is_wanted() {
            let isas = options.arch.isas();
            ensure!(isas.len() < 2, "--emit and --remarks show one ISA at a time");
            let mut single = self.codegen.pipeline(isas[0], shared.clone());
            single.assume = options.assume;
            self.emit.compile(&kernel, &single, Console::Stdout, outputs)?;
        }
        let binary = aot::compile(&kernel, &options, &shared)?;
        let written = aot::header(&binary.description)?;
        if let Some(what) = written.no_launcher {
            let note = format!("warning: the header has no launcher, since the kernel uses {what}");
            Console::Stderr.print_line(note)?;
        }
        outputs.stage_bytes(&header, written.text)?;
        Ok((binary.code, binary.description))
    }
}
