//! `kernelsmith build`

use std::path::PathBuf;

use anyhow::Result;
use kernelsmith::cpu::Isa;

use crate::emit::Emit;
use crate::options::{Codegen, Source};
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
    #[arg(long)]
    target: Target,
    /// The ISA, which this machine need not have [default: host]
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// An x86-64 ELF object
    Cpu,
}

impl Build {
    pub(crate) fn execute(self) -> Result<()> {
        let mut outputs = Outputs::default();
        let (binary, description) = match self.target {
            Target::Cpu => {
                let isa = self.arch.as_deref().map_or(Ok(Isa::Host), str::parse)?;
                let options = self.codegen.pipeline(isa, self.codegen.options(&self.source, None)?);
                let kernel = self.source.kernel()?;
                let compiled =
                    self.emit.compile(&kernel, &options, Console::Stdout, &mut outputs)?;
                (compiled.module.into_object(&isa.target())?, compiled.description)
            }
        };
        outputs.stage_bytes(&self.output, &binary)?;
        outputs.stage_bytes(&self.output.with_added_extension("json"), description.to_json())?;
        outputs.commit()
    }
}
