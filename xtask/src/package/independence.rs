//! Which crates a crate, or a feature of the umbrella, may pull in.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

/// The crates that do not depend on each other, and the umbrella's feature for each.
const PARTS: [(&str, &str); 9] = [
    ("ad-utils", "ad"),
    ("amdgpu-build", "amdgpu"),
    ("cpu-jit", "cpu"),
    ("gen-isa", "intel"),
    ("gpu-launch", "gpu"),
    ("ir-sim", "sim"),
    ("opencl-front", "opencl"),
    ("ptx-gpu", "ptx"),
    ("spirv-passes", "vulkan"),
];
const JOINING_ALL: [&str; 2] = ["kernelsmith", "kernelsmith-cli"];
const WITHOUT_LLVM: [&str; 2] = ["gpu-launch", "kernel-abi"];

/// `tree` is the `cargo tree` of the crate or the feature `name`.
pub(super) fn check(name: &str, tree: &mut Command) -> Result<()> {
    let listing = shell::output(tree.args(["--edges", "no-dev", "--prefix", "none"]))
        .with_context(|| format!("cannot list what `{name}` depends on"))?;
    let has = |wanted: &str| listing.lines().any(|line| line.split(' ').next() == Some(wanted));
    for (part, feature) in PARTS {
        let is_own = name == part || name == feature || JOINING_ALL.contains(&name);
        ensure!(has(part) || !is_own, "`{name}` lacks {part}");
        ensure!(is_own || !has(part), "`{name}` pulls in {part}");
    }
    ensure!(!WITHOUT_LLVM.contains(&name) || !has("llvm-sys"), "`{name}` pulls in LLVM");
    Ok(())
}
