//! Compiles LLVM IR for x86-64 processors and runs it.
//!
//! | To run | Use |
//! | --- | --- |
//! | A [`Kernel`](ir_core::Kernel), across SIMD lanes and cores | [`Cpu`] |
//! | Plain functions, which may call the host's | [`Engine`], and the [`Code`] that it makes |
//! | A kernel from a C program, without LLVM | [`aot`] |
//!
//! An [`Isa`] names an instruction set. [`locate`] and [`report_faults`] lead from the addresses of
//! compiled code back to source lines. The examples `formula` and `shade` are two whole languages,
//! one for [`Cpu`] and one for [`Engine`].

pub mod aot;
mod debug;
mod device;
mod engine;
mod error;
mod isa;
mod loader;
mod pipeline;
mod warm_up;

pub use debug::{Frame, Profiler, locate, report_faults};
pub use device::{Cpu, CpuKernel};
pub use engine::{
    AbiKind, AbiType, Code, Engine, EngineOptions, FnSignature, HostFunction, JitFunction,
    MemoryScope,
};
pub use error::{Error, Result};
pub use isa::Isa;
pub use loader::total_bytes_held;
/// The version of rayon whose pools [`Cpu::with_pool`] takes.
pub use rayon;

/// What only the toolkit's own programs need. Nothing here is part of the stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::debug::report_foreign_faults;

    /// The stages from a kernel to a module for LLVM's code generator.
    pub mod pipeline {
        pub use crate::pipeline::*;
    }
}
