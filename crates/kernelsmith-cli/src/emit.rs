//! `--emit` and `--remarks`: a look inside the CPU's pipeline.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use kernelsmith::Kernel;
use kernelsmith::cpu::pipeline::{self, Compiled, Stage};

use crate::output::{Console, Outputs};

#[derive(clap::Args)]
#[command(next_help_heading = "Looking inside")]
pub(crate) struct Emit {
    /// Show the code after a stage: kernel, checked, lowered, vectorized, expanded, optimized or asm
    #[arg(long = "emit", value_name = "STAGE[=FILE]")]
    stages: Vec<Request>,
    /// Say how the kernel was vectorized, and where that was costly
    #[arg(long)]
    remarks: bool,
}

impl Emit {
    pub(crate) fn is_wanted(&self) -> bool {
        self.remarks || self.wants_code()
    }

    pub(crate) fn wants_code(&self) -> bool {
        !self.stages.is_empty()
    }

    /// Runs the pipeline and shows what was asked for. The console sees each stage even if a later
    /// one fails.
    pub(crate) fn compile(
        &self,
        kernel: &Kernel,
        options: &pipeline::Options,
        console: Console,
        outputs: &mut Outputs,
    ) -> Result<Compiled> {
        let mut shown = Ok(());
        let compiled = pipeline::compile(kernel, options, &mut |stage, module| {
            if shown.is_ok() {
                shown = self.show(Some(stage), || Ok(module.to_string()), console, outputs);
            }
        })?;
        shown?;
        let assembly = || Ok(compiled.module.try_clone()?.into_assembly(&options.isa.target())?);
        self.show(None, assembly, console, outputs)?;
        if self.remarks {
            let (name, isa, lanes) = (kernel.name(), options.isa, compiled.vectorized.lanes);
            console.print_line(format_args!(
                "`{name}` runs {lanes} work-item(s) at a time on {isa}"
            ))?;
            compiled.vectorized.remarks.iter().try_for_each(|remark| console.print_line(remark))?;
        }
        Ok(compiled)
    }

    fn show(
        &self,
        stage: Option<Stage>,
        text: impl Fn() -> Result<String>,
        console: Console,
        outputs: &mut Outputs,
    ) -> Result<()> {
        for request in self.stages.iter().filter(|request| request.stage == stage) {
            match &request.file {
                Some(path) => outputs.stage_bytes(path, text()?)?,
                None => console.print_line(text()?.trim_end())?,
            }
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Request {
    /// `None` stands for assembly.
    stage: Option<Stage>,
    file: Option<PathBuf>,
}

impl FromStr for Request {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, file) = text.split_once('=').map_or((text, None), |(name, f)| (name, Some(f)));
        let stage = Stage::ALL.iter().copied().find(|stage| stage.name() == name);
        if stage.is_none() && name != "asm" {
            let names: Vec<_> = Stage::ALL.iter().map(|stage| stage.name()).collect();
            return Err(format!("the stages are {} and asm", names.join(", ")));
        }
        Ok(Self { stage, file: file.map(PathBuf::from) })
    }
}
