//! Fetches the Vulkan drivers that the full tests use besides the system's own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::{fetch, shell};

/// An earlier build of this lavapipe needs its own LLVM 22, which clashes with the system's.
const LAVAPIPE: &str = "mesa-lavapipe=26.2.3";

/// The manifests that `KERNELSMITH_VULKAN_DRIVERS` lists, or else those of SwiftShader, which has
/// hardly an optional feature, and of a lavapipe that finishes long loops.
pub(crate) fn provide_drivers() -> Result<Vec<PathBuf>> {
    if let Some(list) = env::var_os("KERNELSMITH_VULKAN_DRIVERS") {
        return Ok(env::split_paths(&list).filter(|path| path != Path::new("")).collect());
    }
    let folder = fetch::folder("vulkan");
    fs::create_dir_all(&folder)?;
    [swiftshader(&folder), lavapipe()].into_iter().collect::<Result<_>>().context(
        "cannot fetch Vulkan drivers with apt-get and micromamba: install those, or list drivers' \
         manifests in KERNELSMITH_VULKAN_DRIVERS",
    )
}

/// Debian has it only as a part of Chromium, whose package is unpacked and not installed.
fn swiftshader(folder: &Path) -> Result<PathBuf> {
    let manifest = folder.join("chromium/usr/lib/chromium/vk_swiftshader_icd.json");
    if !manifest.is_file() {
        shell::run(
            Command::new("apt-get").args(["download", "chromium-common"]).current_dir(folder),
        )?;
        let mut files = folder.read_dir()?.flatten().map(|file| file.path());
        let package = files.find(|path| path.extension().is_some_and(|it| it == "deb"));
        let package = package.context("apt-get left no package")?;
        shell::run(
            Command::new("dpkg-deb").arg("--extract").arg(&package).arg(folder.join("chromium")),
        )?;
        fs::remove_file(package)?;
    }
    Ok(manifest)
}

fn lavapipe() -> Result<PathBuf> {
    fetch::conda_package(LAVAPIPE, "vulkan/lavapipe", "share/vulkan/icd.d/lvp_icd.x86_64.json")
}
