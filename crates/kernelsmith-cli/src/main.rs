//! The `kernelsmith` command.

mod argument;
mod array;
mod commands;
mod emit;
mod image;
mod npy;
mod number;
mod options;
mod output;
mod picture;
mod vulkan;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

/// Compiles, runs and inspects SPMD kernels written in OpenCL C or LLVM IR.
#[derive(Parser)]
#[command(name = "kernelsmith", version, propagate_version = true)]
enum Command {
    Run(commands::run::Run),
    Build(commands::build::Build),
    Diff(commands::diff::Diff),
    CheckGradient(commands::diff_kernel::CheckGradient),
    Inspect(commands::inspect::Inspect),
    Devices(commands::devices::Devices),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(command) => command.execute(),
        Command::Build(command) => command.execute(),
        Command::Diff(command) => command.execute(),
        Command::CheckGradient(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
        Command::Devices(command) => command.execute(),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // With standard error closed, the status is all that can be told.
    let _ = writeln!(io::stderr(), "error: {}", format!("{error:#}").trim_end());
    ExitCode::FAILURE
}
