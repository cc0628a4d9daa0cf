//! Installs NVIDIA's assembler. Its licence is proprietary, so the repository holds no copy.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

const PACKAGE: &str = "nvidia-cuda-nvcc-cu12==12.9.86";

/// The `ptxas` that `KERNELSMITH_PTXAS` names, or else one from PyPI, under `target/`.
pub(crate) fn provide() -> Result<PathBuf> {
    if let Some(path) = env::var_os("KERNELSMITH_PTXAS").filter(|path| !path.is_empty()) {
        return Ok(path.into());
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/ptxas");
    let program = folder.join("nvidia/cuda_nvcc/bin/ptxas");
    if !program.is_file() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--upgrade", PACKAGE, "--target"]).arg(folder);
        shell::run(&mut pip)
            .context("cannot install ptxas: install pip, or set KERNELSMITH_PTXAS")?;
    }
    Ok(program)
}
