//! Links a relocatable object into the shared object that AMD's loader takes.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::Command;
use std::{env, fs};

use ir_core::{Error, Result};

const LINKERS: [&str; 3] = ["ld.lld-22", "ld.lld", "/opt/rocm/llvm/bin/ld.lld"];

/// Runs the linker that `KERNELSMITH_LLD` names, or else the first of [`LINKERS`] that exists.
pub(crate) fn link(object: &[u8]) -> Result<Vec<u8>> {
    let failed = |error| Error::Io(format!("cannot link a code object: {error}"));
    let folder = tempfile::tempdir().map_err(failed)?;
    let (input, output) = (folder.path().join("kernel.o"), folder.path().join("kernel.hsaco"));
    fs::write(&input, object).map_err(failed)?;

    let named = env::var_os("KERNELSMITH_LLD").filter(|name| !name.is_empty());
    let linkers = named.map_or(LINKERS.map(OsString::from).into(), |name| vec![name]);
    for linker in &linkers {
        let mut command = Command::new(linker);
        // Without `--no-undefined`, a call of a missing function would fail only on the GPU.
        command.args(["-shared", "--no-undefined", "--threads=1", "-o"]).args([&output, &input]);
        match command.output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(failed(error)),
            Ok(done) if done.status.success() => return fs::read(&output).map_err(failed),
            Ok(done) => {
                let (linker, log) = (linker.display(), String::from_utf8_lossy(&done.stderr));
                let message = format!("{linker} ended with {}: {}", done.status, log.trim());
                return Err(Error::Io(message));
            }
        }
    }
    Err(Error::Io(format!(
        "a code object needs LLVM's linker, and `{}` was not found; install lld-22, or name \
         ld.lld in KERNELSMITH_LLD",
        linkers[0].display()
    )))
}
