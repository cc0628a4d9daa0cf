//! Provides HIP's headers, which the double of its library is compiled against.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::{shell, system};

const HEADER: &str = "hip/hip_runtime_api.h";

/// The folder to include, unless the system or `KERNELSMITH_HIP_INCLUDE` has the headers.
///
/// Debian's package is only unpacked, since installing it would bring 200 MB of runtime.
pub(crate) fn provide_headers() -> Result<Option<PathBuf>> {
    if env::var_os("KERNELSMITH_HIP_INCLUDE").is_some()
        || Path::new("/usr/include").join(HEADER).exists()
    {
        return Ok(None);
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/hip");
    if !folder.join("usr/include").join(HEADER).exists() {
        unpack(&folder)
            .context("cannot get HIP's headers; name their folder in KERNELSMITH_HIP_INCLUDE")?;
    }
    Ok(Some(folder.join("usr/include")))
}

fn unpack(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let download = || {
        shell::run(
            Command::new("apt-get").args(["download", "libamdhip64-dev"]).current_dir(folder),
        )
    };
    if download().is_err() {
        shell::run(system::apt_get().arg("update"))?;
        download()?;
    }
    for entry in folder.read_dir()? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            shell::run(Command::new("dpkg-deb").arg("--extract").arg(&file).arg(folder))?;
        }
    }
    Ok(())
}
