//! `cargo xtask package`: checks the crates as their users get them.
//!
//! `cargo package` would verify each crate against a copy of its dependencies, and so build most of
//! them many times. Here the packages are unpacked once, side by side, and all builds share one
//! folder and are not optimised.

mod independence;
mod main_job;
mod unpacked;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::unpacked::Unpacked;
use crate::{shell, system};

const PROGRAM: &str = "kernelsmith-cli";

pub(crate) fn run() -> Result<()> {
    system::require(system::BUILD)?;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent")?;
    let work = root.join("target/packaging");
    let packages = Unpacked::new(root, &work)?;
    let cargo = |args: &[&str]| {
        let mut command = shell::cargo(args);
        command.current_dir(&packages.folder).env("CARGO_TARGET_DIR", work.join("build"));
        command.env("CARGO_INCREMENTAL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
        command
    };

    for name in &packages.names {
        let alone = |verb| cargo(&[verb, "--quiet", "--package", name]);
        independence::check(name, &mut alone("tree"))?;
        // Installing builds the program alone.
        if name != PROGRAM {
            shell::run(&mut alone("check"))?;
        }
        let features = packages.features(name)?;
        for feature in features.iter().map(String::as_str).chain(features.first().map(|_| "")) {
            let only = ["--no-default-features", "--features", feature];
            if name == "kernelsmith" {
                independence::check(feature, alone("tree").args(only))?;
            }
            shell::run(alone("check").args(only))?;
        }
    }
    check_without_llvm(&mut cargo(&["check", "--package", "ir-core"]), &work.join("no-llvm"))?;

    let url = format!("file://{}", root.display());
    for source in [&["--path", PROGRAM][..], &["--git", &url, PROGRAM]] {
        let prefix = work.join("installed");
        let mut install = cargo(&["install", "--quiet", "--debug", "--locked", "--force"]);
        shell::run(install.args(source).arg("--root").arg(&prefix))?;
        main_job::check(&prefix.join("bin/kernelsmith"))?;
    }
    println!("The packages are in {}.", work.join("package").display());
    Ok(())
}

/// This build has a folder of its own, since it would make all the others start again.
fn check_without_llvm(build: &mut Command, folder: &Path) -> Result<()> {
    build.env("CARGO_TARGET_DIR", folder).env("LLVM_SYS_221_PREFIX", folder.join("nothing"));
    // Otherwise it would depend on timing whether `llvm-sys` fails first.
    build.arg("--keep-going");
    let messages = String::from_utf8(build.output().context("cannot start cargo")?.stderr)?;
    ensure!(
        messages.contains("apt install llvm-22-dev"),
        "without LLVM, the build does not say what to install:\n{messages}"
    );
    Ok(())
}
