//! `--emit` and `--remarks`: a look inside a back end's pipeline.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use kernelsmith::abi::Binary;
use kernelsmith::cpu::internal::pipeline::{self, Compiled};
use kernelsmith::ir::Observer;
use kernelsmith::{CompileOptions, Kernel, Target};

use crate::console::Console;
use crate::output::Outputs;

/// The stage after the last one that has IR.
const ASSEMBLY: &str = "asm";

#[derive(clap::Args)]
#[command(next_help_heading = "Looking inside")]
pub(crate) struct Emit {
    /// Show the code after a stage. The CPU's are kernel, checked, lowered, vectorized, expanded,
    /// optimized and asm
    #[arg(long = "emit", value_name = "STAGE[=FILE]")]
    stages: Vec<Request>,
    /// Say how the kernel was vectorized for the CPU, and where that was costly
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

    /// Runs the CPU's pipeline, and shows what was asked for.
    pub(crate) fn compile(
        &self,
        kernel: &Kernel,
        options: &pipeline::Options,
        console: Console,
        outputs: &mut Outputs,
    ) -> Result<Compiled> {
        let compile = |observe: Observer<'_>| Ok(pipeline::compile(kernel, options, observe)?);
        let compiled = self.watch(compile, console, outputs)?;
        let assembly =
            || Ok(compiled.module.try_clone()?.into_assembly(&options.isa.target_machine())?);
        self.show(ASSEMBLY, assembly, console, outputs)?;
        if self.remarks {
            let (name, isa, lanes) = (kernel.name(), options.isa, compiled.vectorized.lanes);
            console.print_line(format_args!(
                "`{name}` runs {lanes} work-item(s) at a time on {isa}"
            ))?;
            compiled.vectorized.remarks.iter().try_for_each(|remark| console.print_line(remark))?;
        }
        Ok(compiled)
    }

    /// Runs a GPU's pipeline, and shows what was asked for.
    pub(crate) fn compile_for(
        &self,
        target: &Target,
        kernel: &Kernel,
        options: &CompileOptions,
        console: Console,
        outputs: &mut Outputs,
    ) -> Result<Binary> {
        ensure!(!self.remarks, "--remarks is about the CPU's vectorizer, and this is a GPU target");
        if !self.wants_code() {
            return Ok(target.compile(kernel, options)?);
        }
        let compile =
            |observe: Observer<'_>| Ok(target.compile_observed(kernel, options, observe)?);
        let binary = self.watch(compile, console, outputs)?;
        self.show(ASSEMBLY, || Ok(target.assembly(kernel, options)?), console, outputs)?;
        Ok(binary)
    }

    /// The console sees each stage even if a later one fails.
    fn watch<T>(
        &self,
        compile: impl FnOnce(Observer<'_>) -> Result<T>,
        console: Console,
        outputs: &mut Outputs,
    ) -> Result<T> {
        let (mut seen, mut shown) = (Vec::new(), Ok(()));
        let compiled = compile(&mut |stage, module| {
            seen.push(stage);
            if shown.is_ok() {
                shown = self.show(stage, || Ok(module.to_string()), console, outputs);
            }
        })?;
        seen.push(ASSEMBLY);
        if let Some(unknown) = self.stages.iter().find(|request| !seen.contains(&&*request.stage)) {
            bail!("there is no stage `{}`; this target has: {}", unknown.stage, seen.join(", "));
        }
        shown.map(|()| compiled)
    }

    fn show(
        &self,
        stage: &str,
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
    stage: String,
    file: Option<PathBuf>,
}

impl From<&str> for Request {
    fn from(text: &str) -> Self {
        let (stage, file) = text.split_once('=').map_or((text, None), |(s, f)| (s, Some(f.into())));
        Self { stage: stage.to_owned(), file }
    }
}
