//! A step of `cargo xtask bundle`.
#![forbid(unsafe_code)]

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
    bench_workloads::names().filter(|&name| name != bench_workloads::TINY).try_for_each(|name| {
        kernel_bundle::pack::benchmark(&bundle, &bench_workloads::make(name)?).context(name)
    })
}
