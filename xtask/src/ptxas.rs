//! Installs NVIDIA's assembler and headers. Their licence is proprietary, so the repository holds
//! no copy.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::fetch;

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
    let fetched = || fetch::python_package(package, folder, path);
    fetch::named_by(variable)
        .map_or_else(fetched, Ok)
        .with_context(|| format!("install pip, or set {variable}"))
}
