//! Compiles kernels for Intel GPUs, and analyses the GenISA IR of Intel's graphics compiler, IGC.
//!
//! ```
//! use ir_core::abi::CompileOptions;
//! use ir_core::{Kernel, Module};
//!
//! let text = "define spir_kernel void @clear(ptr addrspace(1) %out) {
//!     store i32 0, ptr addrspace(1) %out
//!     ret void
//! }";
//! let kernel = Kernel::new(Module::parse("clear.ll", text)?)?;
//! let binary = gen_isa::compile(&kernel, &"dg2".parse()?, &CompileOptions::unchecked())?;
//! assert!(binary.code.starts_with(b"\x7fELF"));
//! # Ok::<(), ir_core::Error>(())
//! ```

#![forbid(unsafe_code)]

mod arch;
mod compile;
mod ocloc;
mod platform;

pub use arch::Arch;
pub use compile::{assembly, compile, compile_observed, dump};
pub use ocloc::{Dump, Ocloc};
pub use platform::{Generation, Platform, Simd};
