//! Compiles portable kernels to SPIR-V for Vulkan.
//!
//! Vulkan has no pointer arithmetic, no arbitrary jumps and, on many devices, no integers but those
//! of 32 bits. Rather than search for the source's types and structure, the passes lower everything
//! to what every device has: memory is arrays of words, a pointer is a number that names an array
//! and an offset into it, values are scalars, and control flow is nested `if`s and loops.
//!
//! ```
//! use spirv_passes::{CompileOptions, Options, compile};
//!
//! let source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }";
//! let kernel = opencl_front::compile("twice.cl", source, &Default::default())?.sole_kernel()?;
//! let options = Options::new("minimal".parse()?);
//! let binary = compile(&kernel, &options, &CompileOptions::unchecked())?;
//! assert!(binary.code.starts_with(&0x0723_0203_u32.to_le_bytes()));
//! assert!(binary.description.vulkan.unwrap().requirements.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod arch;
mod options;
mod pass;
mod passes;
mod pipeline;
mod producer;
mod split;
mod target;

pub use ir_core::abi::{Binary, CompileOptions};
pub use ir_core::{Error, Observer, Result};

pub use arch::Arch;
pub use options::{ArgumentPlace, Options};
pub use pass::Pass;
pub use pipeline::{assembly, compile, compile_observed, produce};
