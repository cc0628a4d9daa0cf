//! Compiles LLVM IR for x86-64 processors and runs it.
//!
//! An [`Isa`] names an instruction set. An [`Engine`] turns a module or an object file into
//! [`Code`], which stays in memory until its last handle is dropped. [`locate`] and
//! [`report_faults`] lead from its addresses back to source lines, and [`aot`] compiles kernels for
//! C programs.

pub mod aot;
mod debug;
mod device;
mod engine;
mod error;
mod isa;
mod loader;
pub mod pipeline;
mod warm_up;

pub use debug::{Frame, Profiler, locate, report_faults, report_foreign_faults};
pub use device::{Cpu, CpuKernel};
pub use engine::{
    AbiKind, AbiType, Code, Engine, EngineOptions, FnSignature, HostFunction, JitFunction,
    MemoryScope,
};
pub use error::{Error, Result};
pub use isa::Isa;
pub use loader::total_bytes_held;
