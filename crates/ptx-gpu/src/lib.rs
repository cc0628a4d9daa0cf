//! Compiles kernels and device functions to PTX, for NVIDIA GPUs. It needs no CUDA installation.
//!
//! ```
//! use ir_core::{Kernel, Module};
//! use ptx_gpu::{CompileOptions, Options};
//!
//! let text = "define spir_kernel void @clear(ptr addrspace(1) %out) {
//!     store i32 0, ptr addrspace(1) %out
//!     ret void
//! }";
//! let kernel = Kernel::new(Module::parse("clear.ll", text)?)?;
//! let options = Options::new("sm_90".parse()?);
//! let binary = ptx_gpu::compile(&kernel, &options, &CompileOptions::unchecked())?;
//! assert!(String::from_utf8_lossy(&binary.code).contains(".entry clear"));
//! # Ok::<(), ir_core::Error>(())
//! ```

#![forbid(unsafe_code)]

mod arch;
mod atomics;
mod by_value;
mod constants;
mod entry;
mod math;
mod operations;
mod options;
mod pipeline;
mod ptxas;
mod refuse;
mod warp;

pub use ir_core::abi::{Binary, CompileOptions};
pub use ir_core::{Error, Observer, Result};

pub use arch::Arch;
pub use options::Options;
pub use pipeline::{assembly, compile, compile_functions, compile_observed};
pub use ptxas::{Ptxas, Resources};
