//! Asks NVIDIA's assembler what a kernel takes of the hardware.

use std::path::Path;

use ir_core::Result;
use kernel_lib::internal::pipeline::tool::Tool;

use crate::Arch;

/// NVIDIA's assembler, which CUDA and the PyPI package `nvidia-cuda-nvcc-cu12` have.
///
/// ```no_run
/// let ptx = std::fs::read("saxpy.ptx")?;
/// let used = ptx_gpu::Ptxas::find()?.assemble(&ptx, "sm_90".parse()?)?;
/// println!("{} registers", used.registers);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ptxas(Tool);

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
    /// The private memory of each work-item, which NVIDIA calls its stack.
    pub private_bytes: u64,
    /// The local memory of each work-group, which NVIDIA calls shared, without that of `local`
    /// arguments.
    pub local_bytes: u64,
}

impl Ptxas {
    /// The program that `KERNELSMITH_PTXAS` names, or else `ptxas` on the `PATH`.
    pub fn find() -> Result<Self> {
        let package = "the CUDA toolkit or the PyPI package nvidia-cuda-nvcc-cu12";
        Tool::find("KERNELSMITH_PTXAS", &["ptxas"], package).map(Self)
    }

    /// Where the program is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Assembles PTX that has one entry. If the assembler refuses it, the error has its log.
    pub fn assemble(&self, ptx: &[u8], arch: Arch) -> Result<Resources> {
        let mut job = self.0.job("kernel.ptx", ptx)?;
        job.command.args(["-v", &format!("-arch={arch}"), "-o", "kernel.cubin", "kernel.ptx"]);
        let log = job.run()?;
        let silent = || self.0.failed(format!("it reported no registers: {}", log.trim()));
        Resources::from_log(&log).ok_or_else(silent)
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
            private_bytes: all(" bytes stack frame").sum(),
            local_bytes: all(" bytes smem").sum(),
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
            private_bytes: 24,
            local_bytes: 1024,
        };
        assert_eq!(Resources::from_log(log), Some(expected));
        assert_eq!(Resources::from_log("ptxas fatal   : Unresolved extern function"), None);
    }
}
