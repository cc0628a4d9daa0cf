//! The project's tasks, run as `cargo xtask TASK`.
//!
//! This program does not link LLVM, so that it can install it.
#![forbid(unsafe_code)]

mod bench;
mod bundle;
mod docs;
mod fetch;
mod hip;
mod lint;
mod opencl;
mod package;
mod ptxas;
mod science;
mod shell;
mod system;
mod test;
mod valgrind;
mod vulkan;

use anyhow::Result;
use clap::Parser;

/// Each task first installs the system packages that it lacks, or says which ones to install.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the system packages that building and testing need
    Setup,
    /// Render a scene on each of this machine's instruction sets, and compare the times
    Demo(Forwarded),
    /// Measure the error of each math function, and write the tables of docs/accuracy.md
    Accuracy(Forwarded),
    /// Compare devices with `sim` on random kernels, or with --mutate try odd IR on every compiler
    Fuzz(Forwarded),
    /// Time kernels beside OpenCL's CPU runtimes and ISPC, which it fetches
    Bench(Forwarded),
    /// Pack the cases, random kernels and benchmarks with a runner that needs no LLVM
    Bundle(bundle::Bundle),
    /// Make the packages, build each crate and feature alone, and try the installed program
    Package,
    /// Run the tests
    Test(test::Test),
    /// Check formatting, clippy and rustdoc, with warnings denied
    Lint,
    /// Build the manual and the API's pages as a site in target/site, and check its links
    Docs(docs::Generate),
    /// Compare each published crate's public API with its record in ci/api
    Api(docs::Generate),
}

/// The arguments of a task that is a program in another crate.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Forwarded {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

impl Forwarded {
    /// Builds the program that `selection` names for `cargo run`, optimised, and runs it.
    fn run(self, selection: &[&str]) -> Result<()> {
        system::require(system::BUILD)?;
        shell::run(shell::cargo(&["run", "--release"]).args(selection).arg("--").args(self.args))
    }
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Setup => system::require(&[system::BUILD, system::TEST, system::SCIENCE].concat()),
        Task::Demo(args) => args.run(&["--package", "kernelsmith", "--example", "demo"]),
        Task::Accuracy(args) => args.run(&["--package", "math-accuracy"]),
        Task::Fuzz(args) => args.run(&["--package", "kernel-fuzz"]),
        Task::Bench(forwarded) => bench::run(forwarded.args),
        Task::Bundle(bundle) => bundle.make(),
        Task::Package => package::run(),
        Task::Test(test) => test.run(),
        Task::Lint => lint::run(),
        Task::Docs(docs) => docs.site(),
        Task::Api(docs) => docs.api(),
    }
}
