//! Links a relocatable object into the shared object that AMD's loader takes.

use ir_core::Result;
use kernel_lib::internal::pipeline::tool::Tool;

const LINKERS: [&str; 3] = ["ld.lld-22", "ld.lld", "/opt/rocm/llvm/bin/ld.lld"];

/// Runs the linker that `KERNELSMITH_LLD` names, or else the first of [`LINKERS`] that exists.
pub(crate) fn link(object: &[u8]) -> Result<Vec<u8>> {
    let linker = Tool::find("KERNELSMITH_LLD", &LINKERS, "lld-22")?;
    let mut job = linker.job("kernel.o", object)?;
    // Without `--no-undefined`, a call of a missing function would fail only on the GPU.
    job.command.args(["-shared", "--no-undefined", "--threads=1"]);
    job.command.args(["-o", "kernel.hsaco", "kernel.o"]);
    job.run()?;
    job.read("kernel.hsaco")
}
