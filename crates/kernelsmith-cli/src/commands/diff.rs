//! `kernelsmith diff`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernelsmith::ad::{self, ErrorHandler, Mode, Recovery, Request, Sanitize};
use kernelsmith::ir::Module;

use super::diff_kernel::KernelDerivative;
use crate::console::Console;
use crate::options::Source;
use crate::output::Outputs;

/// Differentiates a kernel, or the __enzyme_* calls in LLVM IR from clang or rustc.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # A kernel. Each active parameter gets a shadow, which carries its adjoint
  kernelsmith diff saxpy.cl --kernel saxpy --active a,x,y -o d_saxpy.ll
  kernelsmith run d_saxpy.ll --global 3 --arg a=2 --arg d_a=zeros:1 --arg x=list:1,2,3 \\
      --arg d_x=zeros:3 --arg y=zeros:3 --arg d_y=list:1,1,1 --print d_a --print d_x

  # A C program that calls __enzyme_autodiff
  clang-22 -O2 -g -S -emit-llvm model.c
  kernelsmith diff model.ll -o gradient.ll
  clang-22 -O2 gradient.ll -lm -o model")]
pub(crate) struct Diff {
    /// Where to write the result: bitcode if it ends in .bc, and text otherwise
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Make a zero derivative times an infinite or NaN partial zero
    #[arg(long, help_heading = "Ordinary code")]
    strong_zero: bool,
    /// Take a shadow that equals its own pointer to mean "constant"
    #[arg(long, help_heading = "Ordinary code")]
    runtime_activity: bool,
    /// A function or a global through which no derivative flows
    #[arg(long, value_name = "NAME", help_heading = "Ordinary code")]
    inactive: Vec<String>,
    /// What happens when a rule gives an infinity or a NaN
    #[arg(long, value_name = "HOW", value_parser = ["off", "zero", "abort"], default_value = "off")]
    #[arg(help_heading = "Ordinary code")]
    sanitize: String,
    /// Turn each instruction that cannot be differentiated into a warning, and an abort if it runs
    #[arg(long, help_heading = "Ordinary code")]
    defer_errors: bool,
    /// Also say what makes a derivative slower, such as a matrix that must be copied
    #[arg(long, help_heading = "Ordinary code")]
    remarks: bool,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    derivative: KernelDerivative,
}

impl Diff {
    pub(crate) fn execute(self) -> Result<()> {
        Outputs::check(&self.output)?;
        let is_cl = |path: &Path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("cl"));
        let is_kernel = self.source.kernel.is_some()
            || !self.derivative.active.is_empty()
            || is_cl(&self.source.file);
        ensure!(
            !is_cl(&self.output),
            "cannot write {}: a derivative is LLVM IR, so use .ll or .bc",
            self.output.display()
        );
        let module = if is_kernel {
            let has_flag =
                self.strong_zero || self.runtime_activity || self.defer_errors || self.remarks;
            ensure!(
                !has_flag && self.inactive.is_empty() && self.sanitize == "off",
                "a kernel's derivative takes only --active, --mode and --tape-entries"
            );
            self.derivative.of(&self.source.kernel()?)?
        } else {
            let mut module = read(&self.source.file)?;
            ad::differentiate(&mut module, &self.options())?;
            module
        };
        let is_bitcode = self.output.extension().is_some_and(|extension| extension == "bc");
        let bytes = if is_bitcode { module.to_bitcode()? } else { module.to_string().into_bytes() };
        // A module with its derivatives has all that it had, so it may replace its source.
        let mut outputs =
            if is_kernel { Outputs::sparing(&self.source) } else { Outputs::default() };
        outputs.stage_bytes(&self.output, bytes)?;
        outputs.commit()
    }

    fn options(&self) -> ad::Options {
        let mut options = ad::Options::default();
        options.strong_zero = self.strong_zero;
        options.runtime_activity = self.runtime_activity;
        options.inactive.clone_from(&self.inactive);
        options.sanitize = match self.sanitize.as_str() {
            "zero" => Sanitize::Zero,
            "abort" => Sanitize::Abort,
            _ => Sanitize::Off,
        };
        options.on_error = self.defer_errors.then(|| {
            ErrorHandler::new(|diagnostic| {
                match Console::Stderr.print_line(format!("warning: {diagnostic}")) {
                    Ok(()) => Recovery::AbortAtRunTime,
                    Err(_) => Recovery::Fail,
                }
            })
        });
        let remarks = self.remarks;
        options.on_warning = Some(ad::WarningHandler::new(move |warning| {
            let is_remark = warning.kind == ad::WarningKind::Cost;
            if remarks || !is_remark {
                let label = if is_remark { "remark" } else { "warning" };
                // The derivative is no worse if nobody is listening.
                _ = Console::Stderr.print_line(format!("{label}: {warning}"));
            }
        }));
        options
    }
}

/// Prints what the differentiator finds in each request of a file, or else in one function.
pub(crate) fn print_analyses(file: &Path, function: Option<&str>) -> Result<()> {
    let requests = Vec::from_iter(function.map(|name| Request::new(name, Mode::Reverse)));
    let text = ad::describe(&read(file)?, &requests, &ad::Options::default())?;
    let file = file.display();
    ensure!(!text.is_empty(), "{file} asks for no derivative; name a function with --function");
    Console::Stdout.print_line(text.trim_end())
}

fn read(file: &Path) -> Result<Module> {
    let name = file.display().to_string();
    let is_source = |extension: &std::ffi::OsStr| {
        ["c", "cc", "cpp", "rs", "cl"].iter().any(|known| extension == *known)
    };
    ensure!(
        !file.extension().is_some_and(is_source),
        "{name} is source code; compile it to LLVM IR first, with `clang -S -emit-llvm` or \
         `rustc --emit=llvm-ir`"
    );
    let ir = kernelsmith::ir::internal::read_input(file)
        .with_context(|| format!("cannot read {name}"))?;
    Ok(kernelsmith::ir::Module::parse(&name, &ir)?)
}
