//! `kernelsmith diff --kernel` and `kernelsmith check-gradient`

use anyhow::{Result, ensure};
use kernelsmith::ad::kernel::{self, Options};
use kernelsmith::ir::Module;
use kernelsmith::{Device, Kernel, check_gradient};

use crate::argument::{self, Argument};
use crate::console::Console;
use crate::options::{DeviceName, Sizes, Source, assignment};

/// The options of `diff` that ask for a whole kernel's derivative.
#[derive(clap::Args)]
#[command(next_help_heading = "Whole kernels")]
pub(crate) struct KernelDerivative {
    /// The parameters, inputs and outputs alike, that get a shadow d_NAME in the new kernel d_KERNEL
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    pub(crate) active: Vec<String>,
    /// Which derivative to make [default: reverse]
    #[arg(long, value_enum, requires = "active")]
    mode: Option<Mode>,
    /// The most values that a work-item can remember in its loops [default: each launch works it out]
    #[arg(long, value_name = "N", requires = "active")]
    tape_entries: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// Runs the kernel, and then carries adjoints from its outputs back to its inputs
    Reverse,
    /// Runs the kernel, and carries tangents from its inputs to its outputs
    Forward,
    /// fwd_KERNEL, which runs the kernel and fills a tape
    SplitRecord,
    /// rev_KERNEL, which takes that tape and carries adjoints back
    SplitReverse,
}

impl KernelDerivative {
    pub(crate) fn of(&self, primal: &Kernel) -> Result<Module> {
        ensure!(
            !self.active.is_empty(),
            "name the inputs and outputs to differentiate with --active"
        );
        let (active, mut options) = (names(&self.active), Options::default());
        options.tape_entries = self.tape_entries;
        let derivative = match self.mode.unwrap_or(Mode::Reverse) {
            Mode::Reverse => kernel::reverse_with(primal, &active, &options)?,
            Mode::Forward => kernel::forward(primal, &active)?,
            Mode::SplitRecord => kernel::split_with(primal, &active, &options)?.forward,
            Mode::SplitReverse => kernel::split_with(primal, &active, &options)?.reverse,
        };
        Ok(derivative.to_module()?)
    }
}

/// Compares a kernel's derivatives with finite differences.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernelsmith check-gradient saxpy.cl --active a,x,y --global 64 \\
      --arg a=2 --arg x=random:64 --arg y=random:64")]
pub(crate) struct CheckGradient {
    #[command(flatten)]
    source: Source,
    /// The inputs and outputs to differentiate
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', required = true)]
    active: Vec<String>,
    /// Where to run, as for `run`
    #[arg(long, default_value = "cpu", value_parser = DeviceName, hide_possible_values = true)]
    device: String,
    /// The number of work-items
    #[arg(long, value_name = "X[,Y,Z]")]
    global: Sizes,
    /// The size of a work-group [default: the device chooses]
    #[arg(long, value_name = "X[,Y,Z]")]
    local: Option<Sizes>,
    /// The first work-item's id
    #[arg(long, value_name = "X[,Y,Z]")]
    offset: Option<Sizes>,
    /// Give a parameter its value, as for `run`
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = assignment::<String>)]
    args: Vec<(String, String)>,
}

impl CheckGradient {
    pub(crate) fn execute(self) -> Result<()> {
        let (device, kernel) = (Device::open(&self.device)?, self.source.kernel()?);
        let arguments = argument::bind(kernel.signature(), &self.args, &device)?;
        arguments.iter().try_for_each(Argument::upload)?;
        let args: Vec<_> = arguments.iter().map(Argument::as_arg).collect();
        let range = self.global.range(self.local.as_ref(), self.offset.as_ref());
        let check = check_gradient(&device, &kernel, range, &args, &names(&self.active))?;
        Console::Stdout.print_line(&check)?;
        ensure!(
            check.passes(),
            "the derivatives differ from finite differences by more than {:e}; the kernel may jump \
             near these arguments, meet a NaN or an infinity, or lose too much to rounding",
            check.tolerance
        );
        Ok(())
    }
}

fn names(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}
