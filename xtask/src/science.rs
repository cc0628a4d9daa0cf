//! Provides the libraries and compilers that derivatives are tested with, and runs their examples.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{fetch, shell, system};

/// Installs what the tests need, and tells `cargo` where Julia is.
pub(crate) fn provide(cargo: &mut Command, full: bool) -> Result<()> {
    system::require(system::SCIENCE)?;
    if full {
        system::require(system::FULL_SCIENCE)?;
        cargo.env("KERNELSMITH_JULIA", julia()?);
    }
    Ok(())
}

/// The Julia that `KERNELSMITH_JULIA` names, or else conda-forge's, since Debian has none.
fn julia() -> Result<PathBuf> {
    let fetched = || fetch::conda_package("julia=1.12", "julia", "bin/julia");
    let julia = fetch::named_by("KERNELSMITH_JULIA").map_or_else(fetched, Ok);
    julia.context("install micromamba, or set KERNELSMITH_JULIA")
}

/// Each example checks its own result.
pub(crate) fn run_examples(full: bool) -> Result<()> {
    let runs: [&[&str]; 3] = [&["fit"], &["heat", "--", "mpich"], &["heat", "--", "openmpi"]];
    // The same packages and features as the tests, so that no library is built again.
    let run = |args| {
        shell::run(shell::cargo(&["test", "--workspace", "--all-features", "--example"]).args(args))
    };
    runs.into_iter().take(2 + usize::from(full)).try_for_each(run)
}
