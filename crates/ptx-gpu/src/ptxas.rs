//! Asks NVIDIA's assembler what a kernel takes of the hardware.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use ir_core::{Error, Result};

use crate::Arch;

/// NVIDIA's assembler, which CUDA and the PyPI package `nvidia-cuda-nvcc-cu12` have.
///
/// ```no_run
/// let ptx = std::fs::read("saxpy.ptx")?;
/// if let Some(ptxas) = ptx_gpu::Ptxas::find() {
///     println!("{} registers", ptxas.assemble(&ptx, "sm_90".parse()?)?.registers);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ptxas(PathBuf);

/// What an entry takes of the hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The 32-bit registers of each work-item.
    pub registers: u64,
    /// The bytes that its code stores for want of registers.
    pub spill_store_bytes: u64,
    /// The bytes that its code loads back.
    pub spill_load_bytes: u64,
    /// The stack of each work-item.
    pub stack_bytes: u64,
    /// The shared memory of each work-group, without that of `local` arguments.
    pub shared_bytes: u64,
}

impl Ptxas {
    /// The program that `KERNELSMITH_PTXAS` names, or else `ptxas` on the `PATH`.
    pub fn find() -> Option<Self> {
        let on_path = || {
            let folders = env::var_os("PATH")?;
            env::split_paths(&folders)
                .map(|folder| folder.join("ptxas"))
                .find(|path| path.is_file())
        };
        let named = env::var_os("KERNELSMITH_PTXAS").filter(|path| !path.is_empty());
        named.map(PathBuf::from).or_else(on_path).map(Self)
    }

    /// Assembles PTX that has one entry. If the assembler refuses it, the error has its log.
    pub fn assemble(&self, ptx: &[u8], arch: Arch) -> Result<Resources> {
        let failed = |error| Error::Io(format!("cannot run {}: {error}", self.0.display()));
        let folder = tempfile::tempdir().map_err(failed)?;
        let (input, cubin) = (folder.path().join("kernel.ptx"), folder.path().join("kernel.cubin"));
        fs::write(&input, ptx).map_err(failed)?;
        let mut command = Command::new(&self.0);
        command.args(["-v", &format!("-arch={arch}"), "-o"]).args([cubin, input]);
        let output = command.output().map_err(failed)?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let resources = Resources::from_log(&log).filter(|_| output.status.success());
        resources
            .ok_or_else(|| Error::Io(format!("ptxas ended with {}: {}", output.status, log.trim())))
    }
}

impl Resources {
    fn from_log(log: &str) -> Option<Self> {
        // Functions that the entry calls have lines of their own.
        let all = |unit: &'static str| {
            let number = |(at, _)| log[..at].split_whitespace().next_back()?.parse::<u64>().ok();
            log.match_indices(unit).filter_map(number)
        };
        Some(Self {
            registers: all(" registers").max()?,
            spill_store_bytes: all(" bytes spill stores").sum(),
            spill_load_bytes: all(" bytes spill loads").sum(),
            stack_bytes: all(" bytes stack frame").sum(),
            shared_bytes: all(" bytes smem").sum(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Resources;

    #[test]
    fn the_log_gives_each_figure() {
        let log = "ptxas info    : Function properties for k
    24 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads
ptxas info    : Used 32 registers, used 1 barriers, 1024 bytes smem, 368 bytes cmem[0]";
        let expected = Resources {
            registers: 32,
            spill_store_bytes: 8,
            spill_load_bytes: 12,
            stack_bytes: 24,
            shared_bytes: 1024,
        };
        assert_eq!(Resources::from_log(log), Some(expected));
        assert_eq!(Resources::from_log("ptxas fatal   : Unresolved extern function"), None);
    }
}
