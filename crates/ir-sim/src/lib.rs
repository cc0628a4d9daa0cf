//! An interpreter of the kernel form that checks a kernel as it runs.
//!
//! [`Sim`] is a device like any other. A launch on it ends in a [`Report`] if a work-item goes out
//! of bounds, races with another, misses a barrier or uses a value that was never initialised:
//! [`FindingKind`] has the list. It shares no lowering and no math with any back end, so it also
//! serves as their judge.
//!
//! ```
//! use ir_core::{Kernel, Module};
//! use ir_sim::{FindingKind, Report, Sim};
//! use kernel_abi::{Executable, args};
//!
//! let text = "define spir_kernel void @count(ptr addrspace(1) %out) {
//!     %id = call i64 @ks.global_id.x()
//!     %at = getelementptr i64, ptr addrspace(1) %out, i64 %id
//!     store i64 %id, ptr addrspace(1) %at
//!     ret void
//! }
//! declare i64 @ks.global_id.x()";
//! let kernel = Kernel::new(Module::parse("count.ll", text)?)?;
//! let count = Sim::new().compile(&kernel)?;
//!
//! let mut out = vec![0_u64; 4];
//! count.launch(4, args![&mut out])?.wait()?;
//! assert_eq!(out, [0, 1, 2, 3]);
//!
//! let error = count.launch(5, args![&mut out]).unwrap_err();
//! let finding = &Report::of(&error).unwrap().findings[0];
//! assert_eq!(finding.kind, FindingKind::OutOfBounds);
//! assert_eq!(finding.variable.as_deref(), Some("out"));
//! assert_eq!(finding.at.work_item.global, [4, 0, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod arithmetic;
mod code;
mod decode;
mod device;
mod lowered;
mod machine;
mod math;
mod models;
mod object;
mod report;

pub use device::{Options, Sim, SimKernel};
pub use models::{LaneFn, Models, Operands};
pub use report::{Finding, FindingKind, Report, Witness, WorkItemId};

/// What the simulated GPUs are made of. It is outside the stability promise: any release may change
/// it.
#[doc(hidden)]
pub mod internal {
    pub use crate::lowered::{Allocation, LoweredKernel};
}
