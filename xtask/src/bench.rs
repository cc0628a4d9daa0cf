//! `cargo xtask bench`: fetches the peers that can be had, and runs the comparison.

use std::path::PathBuf;

use anyhow::Result;

use crate::{fetch, opencl, shell, system};

/// Runs `kernel-bench` with `args`. Unless they name peers of their own, it gets the usual ones.
pub(crate) fn run(mut args: Vec<String>) -> Result<()> {
    system::require(&[system::BUILD, system::BENCH, system::OPENCL].concat())?;
    if !args
        .iter()
        .any(|arg| ["--peer", "--ispc", "--help", "-h"].iter().any(|given| arg.starts_with(given)))
    {
        let peers = [
            ("--peer=PoCL (system)=", Some(PathBuf::from(system::POCL_ICD))),
            ("--peer=Intel=", optional("Intel's OpenCL runtime", opencl::intel_runtime())),
            ("--peer=PoCL 7=", optional("PoCL 7", opencl::pocl())),
            ("--ispc=", optional("ISPC", fetch::conda_package("ispc", "peers/ispc", "bin/ispc"))),
        ];
        args.extend(
            peers.into_iter().filter_map(|(flag, path)| Some(format!("{flag}{}", path?.display()))),
        );
    }
    shell::run(shell::cargo(&["run", "--release", "--package", "kernel-bench", "--"]).args(args))
}

/// A peer that cannot be had is left out.
fn optional(name: &str, fetched: Result<PathBuf>) -> Option<PathBuf> {
    fetched.inspect_err(|error| eprintln!("Leaving out {name}: {error:#}")).ok()
}
