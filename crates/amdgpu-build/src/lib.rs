//! Builds shaders and compiles kernels for AMD GPUs. It needs no ROCm installation.
//!
//! [`AmdBuilder`] emits what a shader compiler needs of the hardware, and picks the form that its
//! [`Arch`] has. [`compile`] uses it to turn a kernel into a code object that HIP can load.
//!
//! ```
//! use amdgpu_build::{CodeObject, CompileOptions, Options};
//! use ir_core::{Kernel, Module};
//!
//! let text = "define spir_kernel void @clear(ptr addrspace(1) %out) {
//!     store i32 0, ptr addrspace(1) %out
//!     ret void
//! }";
//! let kernel = Kernel::new(Module::parse("clear.ll", text)?)?;
//! let options = Options::new("gfx1100".parse()?);
//! let binary = amdgpu_build::compile(&kernel, &options, &CompileOptions::unchecked())?;
//! assert_eq!(CodeObject::parse(&binary.code)?.kernels[0].name, "clear");
//! # Ok::<(), ir_core::Error>(())
//! ```
//!
//! Nothing that this crate makes has run on an AMD GPU yet.

#![forbid(unsafe_code)]

mod arch;
mod builder;
mod code_object;
mod kernel;
mod link;
mod options;

pub use ir_core::abi::{Binary, CompileOptions};
pub use ir_core::{Error, Observer, Result};

pub use arch::{Arch, Generation};
pub use builder::{
    AmdBuilder, BufferAddress, BufferFormat, BufferLoad, CachePolicy, CubeCoords, DataFormat,
    Derivative, Export, ExportTarget, ExportValues, Fenced, Gradients, GsOp, Image, ImageDim,
    ImageOp, Input, Lod, Message, NumberFormat, Parameter, Sampling, Scan, Signedness, Stage,
    Uniformity, Varying,
};
pub use code_object::{CodeObject, KernelInfo};
pub use kernel::{assembly, compile, compile_observed};
pub use options::Options;
