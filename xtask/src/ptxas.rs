//! Installs NVIDIA's assembler and headers. Their licence is proprietary, so the repository holds
//! no copy.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

/// The `ptxas` that `KERNELSMITH_PTXAS` names, or else one from PyPI.
pub(crate) fn provide() -> Result<PathBuf> {
    let package = "nvidia-cuda-nvcc-cu12==12.9.86";
    from_pypi("KERNELSMITH_PTXAS", package, "ptxas", "nvidia/cuda_nvcc/bin/ptxas")
}

/// The folder with `cuda.h` that `KERNELSMITH_CUDA_INCLUDE` names, or else one from PyPI.
pub(crate) fn provide_headers() -> Result<PathBuf> {
    let package = "nvidia-cuda-runtime-cu12==12.9.79";
    from_pypi("KERNELSMITH_CUDA_INCLUDE", package, "cuda", "nvidia/cuda_runtime/include")
}

/// What `variable` names, or else `path` in `package`, which is installed in `target/FOLDER`.
fn from_pypi(variable: &str, package: &str, folder: &str, path: &str) -> Result<PathBuf> {
    if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) {
        return Ok(path.into());
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target").join(folder);
    let path = folder.join(path);
    if !path.exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--upgrade", package, "--target"]).arg(folder);
        shell::run(&mut pip)
            .with_context(|| format!("cannot install {package}: install pip, or set {variable}"))?;
    }
    Ok(path)
}
