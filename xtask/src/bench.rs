//! `cargo xtask bench`: fetches the peers that can be had, and runs the comparison.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{shell, system};

/// Runs `kernel-bench` with `args`. Unless they name peers of their own, it gets the usual ones.
pub(crate) fn run(mut args: Vec<String>) -> Result<()> {
    system::require(&[system::BUILD, system::BENCH].concat())?;
    if !args
        .iter()
        .any(|arg| ["--peer", "--ispc", "--help", "-h"].iter().any(|given| arg.starts_with(given)))
    {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/peers");
        let peers = [
            ("--peer=PoCL (system)=", Some(PathBuf::from(system::POCL_ICD))),
            ("--peer=Intel=", intel_runtime(&folder.join("intel"))),
            ("--ispc=", from_conda(&folder, "ispc", "bin/ispc")),
        ];
        args.extend(
            peers.into_iter().filter_map(|(flag, path)| Some(format!("{flag}{}", path?.display()))),
        );
    }
    shell::run(shell::cargo(&["run", "--release", "--package", "kernel-bench", "--"]).args(args))
}

fn from_conda(folder: &Path, package: &str, file: &str) -> Option<PathBuf> {
    let prefix = folder.join(package);
    provide(package, prefix.join(file), || {
        let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(shell::find);
        let mut command =
            Command::new(conda.ok_or_else(|| anyhow::anyhow!("it needs micromamba or conda"))?);
        command.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "-c",
            "conda-forge",
            package,
        ]);
        shell::run(command.arg("--prefix").arg(&prefix))
    })
}

fn intel_runtime(venv: &Path) -> Option<PathBuf> {
    provide("Intel's OpenCL runtime", venv.join("lib/libintelocl.so"), || {
        shell::run(Command::new("python3").args(["-m", "venv"]).arg(venv))?;
        let packages = ["intel-opencl-rt==2026.2.1", "intel-cmplr-lib-rt==2026.2.1"];
        shell::run(Command::new(venv.join("bin/pip")).args(["install", "--quiet"]).args(packages))
    })
}

/// Gives `file`, after installing it if it is missing. A peer that cannot be had is left out.
fn provide(name: &str, file: PathBuf, install: impl FnOnce() -> Result<()>) -> Option<PathBuf> {
    if !file.exists() {
        eprintln!("Fetching {name}");
        install().inspect_err(|error| eprintln!("Leaving out {name}: {error:#}")).ok()?;
    }
    Some(file)
}
