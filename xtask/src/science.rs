//! Provides the libraries and compilers that derivatives are tested with, and runs their examples.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{shell, system};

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
    if let Some(path) = env::var_os("KERNELSMITH_JULIA").filter(|path| !path.is_empty()) {
        return Ok(path.into());
    }
    let prefix = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/julia");
    if !prefix.join("bin/julia").is_file() {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]);
        shell::run(micromamba.args(["julia=1.12", "--prefix"]).arg(&prefix))
            .context("cannot install Julia 1.12: install micromamba, or set KERNELSMITH_JULIA")?;
    }
    Ok(prefix.join("bin/julia"))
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
