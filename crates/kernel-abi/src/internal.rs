//! What the toolkit's own crates share with each other.
//!
//! It is outside the stability promise: any release may change it. The same goes for every method
//! and field that is marked `#[doc(hidden)]`.

pub use crate::buffer::{Memory, check_copy};
pub use crate::count::{Count, CountInput, CountOp};
pub use crate::dispatch::Dispatch;
pub use crate::fault::{Extent, FaultObject};
pub use crate::hidden::Tile;
pub use crate::host::{HostArg, HostArgs, HostMemory, Region};
pub use crate::variables::{Variable, VariableBlocks, VariablePointer};

/// All of `printf`, with the records' layout and the formatter.
pub mod printf {
    pub use crate::printf::formatter::{Argument, FormatError, MAX_WIDTH, check, format};
    pub use crate::printf::records::{ArgKind, ArgType, Output, Table, header};
}

/// Keeps the device traits to the toolkit's own types, so that they can gain methods.
pub trait Sealed {}
