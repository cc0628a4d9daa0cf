//! Adds random kernels to a bundle, for CUDA and for Vulkan. `cargo xtask bundle` runs it.
//!
//! It is an example because Cargo cannot pack a program that depends on an unpublished crate.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use ir_core::{Kernel, Module};
use kernel_bench::bundle::{self, Job, pack};
use kernel_fuzz::{Argument, Case, Mode, Recipe, flush_subnormals, int_bytes, noise};

#[derive(Parser)]
struct Options {
    /// The number of kernels
    count: u64,
    /// The bundle's folder
    folder: PathBuf,
}

fn main() -> Result<()> {
    let Options { count, folder } = Options::parse();
    (0..count).try_for_each(|seed| {
        let (name, case) = (format!("random.{seed}"), Recipe::new(seed, Mode::Defined).case()?);
        add(&folder, &name, &case).context(name)
    })
}

fn add(folder: &Path, name: &str, case: &Case) -> Result<()> {
    let module = Module::parse("case.ll", case.ir())?;
    let kernel = Kernel::new(module.try_clone()?)?;
    let args = case.args().iter().zip(&kernel.signature().params).map(|(arg, param)| match *arg {
        Argument::Int(value) => bundle::Argument::Value(int_bytes(value, Some(param))),
        Argument::Local(bytes) => bundle::Argument::Local(bytes),
        Argument::Noise => {
            bundle::Argument::Buffer { start: noise(), tolerance: None, image: None }
        }
    });
    let job = Job::new(case.range(), kernel.signature(), args.collect())?;
    pack::for_ptx(folder, name, &kernel, &job)?;
    flush_subnormals(&module);
    pack::for_vulkan(folder, name, &Kernel::new(module)?, &job)
}
