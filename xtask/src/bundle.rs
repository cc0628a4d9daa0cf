//! `cargo xtask bundle`: packs the cases, random kernels and benchmarks for a machine with a GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{shell, system};

const MAX_BYTES: u64 = 60 << 20;

#[derive(clap::Args)]
pub(crate) struct Bundle {
    /// How many random kernels to add
    #[arg(long, value_name = "N", default_value_t = 100)]
    random: u32,
    /// Run the bundle on this machine's GPUs, or on lavapipe
    #[arg(long)]
    run: bool,
}

impl Bundle {
    pub(crate) fn make(self) -> Result<()> {
        system::require(&[system::BUILD, if self.run { system::TEST } else { &[] }].concat())?;
        let target = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target");
        let folder = target.join("bundle");
        if folder.exists() {
            fs::remove_dir_all(&folder).context("cannot remove the last bundle")?;
        }

        let mut cases = shell::cargo(&["test", "--quiet", "--package", "kernelsmith-tests"]);
        cases.args(["--test", "toolkit", "on_every_device"]);
        shell::run(cases.env("KERNELSMITH_BUNDLE", &folder))?;
        let mut random = shell::cargo(&["run", "--package", "kernel-fuzz", "--example", "bundle"]);
        shell::run(random.arg(self.random.to_string()).arg(&folder))?;
        let benchmarks = ["run", "--package", "kernel-bench", "--bin", "pack-benchmarks", "--"];
        shell::run(shell::cargo(&benchmarks).arg(&folder))?;

        // Without the default features, nothing that the runner depends on needs LLVM.
        let mut build = shell::cargo(&["build", "--release", "--no-default-features"]);
        build.args(["--package", "kernel-bench", "--bin", "run-bundle", "--target-dir"]);
        shell::run(build.arg(&target))?;
        let runner = folder.join("run");
        fs::copy(target.join("release/run-bundle"), &runner).context("cannot copy the runner")?;

        let bytes = size(&folder)?;
        let mebibytes = bytes as f64 / f64::from(1 << 20);
        ensure!(bytes < MAX_BYTES, "the bundle has {mebibytes:.1} MiB; pass a lower --random");
        println!("Wrote {} ({mebibytes:.1} MiB). Copy it, and start its `run`.", folder.display());
        if self.run { shell::run(&mut Command::new(runner)) } else { Ok(()) }
    }
}

fn size(path: &Path) -> Result<u64> {
    if path.is_dir() {
        path.read_dir()?.map(|entry| size(&entry?.path())).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}
