//! A step of `cargo xtask bundle`.
#![forbid(unsafe_code)]

use kernel_bench::bundle::pack;
use kernel_bench::workloads;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

/// Adds the benchmark kernels and their twins to a bundle.
#[derive(Parser)]
struct Options {
    /// The bundle's folder
    bundle: PathBuf,
}

fn main() -> Result<()> {
    let bundle = Options::parse().bundle;
    workloads::names()
        .filter(|&name| name != workloads::TINY)
        .try_for_each(|name| pack::benchmark(&bundle, &workloads::make(name)?).context(name))
}
