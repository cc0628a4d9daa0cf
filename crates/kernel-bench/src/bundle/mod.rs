//! A folder of compiled kernels with their right answers, which a machine with a GPU and no LLVM
//! can check and time. `cargo xtask bundle` makes one.
//!
//! | Path | What it holds |
//! | --- | --- |
//! | `run` | The program `run-bundle`, built without the feature `compiler` |
//! | `jobs/TARGET/NAME`, `NAME.json` | A kernel, as `kernelsmith build` writes it |
//! | `jobs/TARGET/NAME.job` | Its [`Job`], and what `sim` left in each buffer |
//! | `data/` | The buffers' bytes, compressed, each distinct one once |
//! | `bench/NAME.ptx`, `NAME.ptx.json` | A benchmark kernel. `run` makes its inputs |
//! | `bench/NAME.digest`, `NAME.cu` | The digest of its output on the CPU, and its twin in CUDA C |

mod job;
#[cfg(feature = "compiler")]
pub mod pack;
mod stored;

pub use job::{Argument, Job};
pub use stored::{Packed, job_names};

/// The range of a benchmark.
pub fn range_of(workload: &crate::workloads::Workload) -> gpu_launch::abi::NdRange {
    let range = gpu_launch::abi::NdRange::new(&workload.global);
    workload.local.as_ref().map_or(range, |local| range.with_local(local))
}
