//! `kernelsmith build`

use std::path::PathBuf;

use anyhow::Result;
use kernelsmith::Target;
use kernelsmith::abi::Binary;
use kernelsmith::cpu::Isa;

use crate::emit::Emit;
use crate::options::{Codegen, Source, target_names};
use crate::output::{Console, Outputs};

/// Compiles a kernel to a file, and writes its launch description beside it as OUT.json.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  kernelsmith build saxpy.cl --target cpu --arch AVX2 -o saxpy.o --emit asm=saxpy.s")]
pub(crate) struct Build {
    #[command(flatten)]
    source: Source,
    /// The kind of code
    #[arg(long, value_parser = target_names())]
    target: String,
    /// The ISA or the GPU, which this machine need not have, such as AVX2 or sm_90
    #[arg(long)]
    arch: Option<String>,
    /// The file to write
    #[arg(short, long = "output", value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    codegen: Codegen,
    #[command(flatten)]
    emit: Emit,
}

impl Build {
    pub(crate) fn execute(self) -> Result<()> {
        let mut outputs = Outputs::default();
        let (binary, description) = match self.target.as_str() {
            "cpu" => {
                let isa = self.arch.as_deref().map_or(Ok(Isa::Host), str::parse)?;
                let options = self.codegen.pipeline(isa, self.codegen.options(&self.source, None)?);
                let kernel = self.source.kernel()?;
                let compiled =
                    self.emit.compile(&kernel, &options, Console::Stdout, &mut outputs)?;
                (compiled.module.into_object(&isa.target())?, compiled.description)
            }
            name => {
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
}
