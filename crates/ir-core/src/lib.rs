//! Safe handles on LLVM IR, with builders, analyses, shared transforms and the portable kernel
//! form.
//!
//! A [`Module`] owns its LLVM context. [`Value`], [`Inst`], [`Block`], [`Function`], [`Global`]
//! and [`Type`] are small `Copy` handles that borrow it, and they stay valid even when what they
//! name is erased. Whatever can free a value takes `&mut Module`.
//!
//! ```
//! use ir_core::{Builder, Module};
//!
//! let module = Module::new("demo");
//! let float = module.f32();
//! let twice = module.add_function("twice", float.function(&[float]));
//! let b = Builder::at_end(twice.append_block("entry"));
//! b.ret(b.mul(twice.param(0), 2.0));
//! module.verify()?;
//! assert!(module.to_string().contains("fmul float"));
//! # Ok::<(), ir_core::Error>(())
//! ```
//!
//! | To make | Start at |
//! | --- | --- |
//! | A kernel, written in Rust | [`KernelBuilder`] |
//! | A kernel, from a language of your own | [`Module::add_kernel`] and [`Builder`] |
//! | A kernel, from saved IR | [`Kernel::parse`] and [`Program::parse`] |
//! | Plain functions for a JIT | [`Builder`], or for SIMD code [`shading::Emitter`] |
//! | A pass | [`Inst::kind`], [`analysis`] and [`transform`] |

pub mod analysis;
mod builder;
mod cache;
mod error;
mod inst_kind;
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "inkwell")]
pub mod interop;
pub mod kernel;
mod library;
mod limits;
mod llvm;
mod miscompiles;
pub mod shading;
mod struct_layout;
pub mod transform;
pub mod typed;

pub use builder::{Arm, Builder, Operand};
pub use error::{Error, Result};
pub use inst_kind::{Access, Atomic, InstKind};
pub use kernel::{Kernel, Op, Program};
pub use kernel_abi as abi;
pub use kernel_abi::{AddressSpace, Axis, SourceLoc};
pub use library::Library;
pub use llvm::attributes::Attributes;
pub use llvm::block::Block;
pub use llvm::debug::{DebugLoc, DebugScope};
pub use llvm::debug_unit::DebugUnit;
pub use llvm::function::Function;
pub use llvm::global::Global;
pub use llvm::inst::{Flags, Inst};
pub use llvm::metadata::Metadata;
pub use llvm::module::Module;
pub use llvm::opcodes::{
    BinaryOp, CallConv, CastOp, FloatPredicate, IntPredicate, Linkage, Ordering, RmwOp, Scope,
};
pub use llvm::target::{OptLevel, TargetMachine};
pub use llvm::types::{Type, TypeKind};
pub use llvm::value::{Value, ValueKind};
pub use struct_layout::{FieldLayout, StructLayout};
pub use typed::KernelBuilder;

/// Is shown the module after each stage of a back end's pipeline, with the stage's name.
pub type Observer<'a> = &'a mut dyn FnMut(&'static str, &Module);
