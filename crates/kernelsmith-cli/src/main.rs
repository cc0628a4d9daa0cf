//! The `kernelsmith` command.

mod argument;
mod array;
mod commands;
mod console;
mod emit;
mod image;
mod includes;
mod literal;
mod litter;
mod npy;
mod number;
mod options;
mod output;
mod picture;
mod vulkan;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Compiles, runs and inspects SPMD kernels written in OpenCL C or LLVM IR.
#[derive(Parser)]
#[command(name = "kernelsmith", version, propagate_version = true, max_term_width = 100)]
#[command(after_help = "\
Examples:
  echo 'kernel void square(global float *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }' > sq.cl
  kernelsmith run sq.cl --global 4 --arg x=list:1,2,3,4 --print x
  kernelsmith run sq.cl --global 4 --arg x=ramp:4 --device sim
  kernelsmith build sq.cl --target ptx --arch sm_90 -o sq.ptx

Environment:
  KERNELSMITH_CLANG   clang 22, for OpenCL C
  KERNELSMITH_LLD     ld.lld, for AMD code objects
  KERNELSMITH_OCLOC   ocloc, for Intel's native code
  KERNELSMITH_PTXAS   ptxas, for the registers of PTX
  KERNELSMITH_CACHE   the disk cache's folder, or `off`
  RAYON_NUM_THREADS   the number of the CPU's threads

The exit status is 0 on success, 1 for a reported error and 2 for wrong usage.")]
enum Command {
    Run(commands::run::Run),
    Build(commands::build::Build),
    Diff(commands::diff::Diff),
    CheckGradient(commands::diff_kernel::CheckGradient),
    Inspect(commands::inspect::Inspect),
    Devices(commands::devices::Devices),
    Completions(commands::completions::Completions),
}

fn main() -> ExitCode {
    let result = match Command::parse_from(options::gather_build_options(std::env::args_os())) {
        Command::Run(command) => command.execute(),
        Command::Build(command) => command.execute(),
        Command::Diff(command) => command.execute(),
        Command::CheckGradient(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
        Command::Devices(command) => command.execute(),
        Command::Completions(command) => command.execute(Command::command()),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    console::print_error(&error);
    ExitCode::FAILURE
}
