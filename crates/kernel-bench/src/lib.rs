//! What the benchmark programs share. Without the feature `compiler`, none of it needs LLVM.

pub mod bundle;
pub mod workloads;
