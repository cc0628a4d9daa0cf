//! `kernelsmith inspect`

use anyhow::Result;
use kernelsmith::Kernel;
use kernelsmith::abi::Signature;
use kernelsmith::cpu::Isa;

use crate::emit::Emit;
use crate::options::{Codegen, Sizes, Source};
use crate::output::{Console, Outputs};

/// Lists a file's kernels and their parameters, or shows how they are compiled.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernelsmith inspect shaders.cl
  kernelsmith inspect blur.cl --remarks
  kernelsmith inspect blur.cl --arch AVX2 --global 1024,1024 --emit asm")]
pub(crate) struct Inspect {
    #[command(flatten)]
    source: Source,
    /// Print the signatures as a JSON array
    #[arg(long, conflicts_with_all = ["stages", "remarks"])]
    json: bool,
    /// The ISA for --emit and --remarks, which this machine need not have
    #[arg(long, default_value = "host")]
    arch: String,
    /// Show the code that a launch of this size would get [default: the code for any range]
    #[arg(long, value_name = "X[,Y,Z]")]
    global: Option<Sizes>,
    /// That launch's work-group size
    #[arg(long, value_name = "X[,Y,Z]", requires = "global")]
    local: Option<Sizes>,
    #[command(flatten)]
    codegen: Codegen,
    #[command(flatten)]
    emit: Emit,
}

impl Inspect {
    pub(crate) fn execute(self) -> Result<()> {
        let isa: Isa = self.arch.parse()?;
        if self.emit.wants_code() {
            return self.show_compilation(&self.source.kernel()?, isa);
        }
        let kernels = self.source.kernels()?;
        if self.json {
            let signatures: Vec<_> = kernels.iter().map(Kernel::signature).collect();
            return Console::Stdout.print_line(serde_json::to_string_pretty(&signatures)?);
        }
        for kernel in &kernels {
            Console::Stdout.print_line(describe(kernel.signature()))?;
            if self.emit.is_wanted() {
                self.show_compilation(kernel, isa)?;
            }
        }
        Ok(())
    }

    fn show_compilation(&self, kernel: &Kernel, isa: Isa) -> Result<()> {
        let range = self.global.as_ref().map(|global| global.range(self.local.as_ref(), None));
        if let Some(range) = range {
            range.resolve(kernel.signature(), &Default::default())?;
        }
        let options = self.codegen.pipeline(isa, self.codegen.options(&self.source, range)?);
        let mut outputs = Outputs::default();
        self.emit.compile(kernel, &options, Console::Stdout, &mut outputs)?;
        outputs.commit()
    }
}

fn describe(signature: &Signature) -> String {
    let params = signature.params.iter().enumerate();
    let mut lines = vec![format!("kernel {}", signature.name)];
    lines
        .extend(params.map(|(index, param)| format!("  {index:2}  {} {}", param.kind, param.name)));
    if let Some([x, y, z]) = signature.required_group_size {
        lines.push(format!("  requires the work-group size {x},{y},{z}"));
    }
    lines.join("\n")
}
