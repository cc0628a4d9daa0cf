//! What a kernel and its caller agree on: signatures, arguments, ranges and devices.
//!
//! This crate does not link LLVM, so a program can launch prebuilt kernels with it alone.
#![forbid(unsafe_code)]

mod fault;
mod hidden;
mod signature;
mod source_loc;
mod types;

pub use fault::{Extent, Fault, FaultKind, FaultObject, FaultSite};
pub use hidden::{Hidden, ScratchSize, Slot};
pub use signature::{Param, ParamKind, Signature};
pub use source_loc::SourceLoc;
pub use types::{AddressSpace, Axis, DataType, ImageAccess, ImageDim, ImageType, ScalarType};
