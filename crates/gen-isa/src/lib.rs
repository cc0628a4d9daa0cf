//! Compiles kernels for Intel GPUs, and analyses the GenISA IR of Intel's graphics compiler, IGC.
//!
//! ```
//! use gen_isa::{CompileOptions, Options};
//! use ir_core::{Kernel, Module};
//!
//! let text = "define spir_kernel void @clear(ptr addrspace(1) %out) {
//!     store i32 0, ptr addrspace(1) %out
//!     ret void
//! }";
//! let kernel = Kernel::new(Module::parse("clear.ll", text)?)?;
//! let options = Options::new("dg2".parse()?);
//! let binary = gen_isa::compile(&kernel, &options, &CompileOptions::unchecked())?;
//! assert!(binary.code.starts_with(b"\x7fELF"));
//! # Ok::<(), ir_core::Error>(())
//! ```
//!
//! For IR that [`Ocloc::dump`] or IGC itself wrote, start from [`Report`] and [`Shader`].
//! [`Opcode`] and [`Intrinsic`] tell about one instruction, [`ResourceSpace`] and [`trace_pointer`]
//! about one pointer, and [`rewrite`] changes them.

#![forbid(unsafe_code)]

mod arch;
mod compile;
mod intrinsic;
mod ocloc;
mod opcode;
mod options;
mod platform;
mod report;
mod resource;
pub mod rewrite;
mod settings;
mod shader;
mod vector_variant;
mod ze_info;

pub use ir_core::abi::{Binary, CompileOptions};
pub use ir_core::{Error, Observer, Result};

pub use arch::Arch;
pub use compile::{assembly, compile, compile_observed, dump};
pub use intrinsic::{Intrinsic, RawAccess, RenderTargetWrite, UrbOffset, buffer_operand};
pub use ocloc::{Dump, Ocloc};
pub use opcode::{Class, Opcode, Properties};
pub use options::Options;
pub use platform::{Generation, Platform, Simd};
pub use report::{Report, Resource};
pub use resource::{
    AccessType, Binding, BufferType, ConstantAddress, DirectLoad, Origin, ResourceSpace,
    constant_offset, trace_pointer, trace_sources,
};
pub use settings::{CallControl, Settings};
pub use shader::{Phase, Shader};
pub use vector_variant::VectorVariant;
pub use ze_info::{
    BindingTableIndex, ExecutionEnv, PayloadArgument, ThreadMemory, ZeInfo, ZeKernel,
};
