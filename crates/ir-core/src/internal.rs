//! What only the toolkit's own crates need.
//!
//! Nothing here is part of the stable API, and nor is any method that the documentation hides. It
//! can change in any release, which is why the crates depend on each other's exact versions.

pub use crate::analysis::overwrites::LinearAddress;
pub use crate::analysis::schedule::{Lanes, Level, Next, Schedule, Step};
pub use crate::analysis::shape::{Shape, Stride};
pub use crate::analysis::uniformity::Uniformity;
pub use crate::kernel::program::check_version;
pub use crate::kernel::variables::lay_out_globals;
pub use crate::limits::read_input;
pub use crate::llvm::clock::own_cpu_time;
pub use crate::llvm::producer::refuse_newer_llvm;
pub use crate::miscompiles::shifted_product_of_shorts;
pub use crate::transform::accumulate::{Accumulation, lower_accumulate};
pub use crate::transform::checks::{
    LaunchArg, Proofs, Prover, insert_checks, insert_checks_except,
};
pub use crate::transform::clone::{CloneMap, clone_blocks};
pub use crate::transform::expand_intrinsics::expand_intrinsics;
pub use crate::transform::expand_transfer::expand_transfer;
pub use crate::transform::hidden_args::lower_hidden_args;
pub use crate::transform::prefix_globals::prefix_globals;
pub use crate::transform::scalarize::{LaneOfCall, scalarize};

/// The disk cache.
pub mod cache {
    pub use crate::cache::*;
}

/// The arithmetic of reductions and scans.
pub mod collectives {
    pub use crate::kernel::collectives::*;
}

/// The walker of the passes that replace a value by several others.
pub mod split {
    pub use crate::transform::split::*;
}

/// LLVM's function passes that leave only natural loops, in a function without switches.
///
/// Alone, LLVM 22's `fix-irreducible` loses a phi's value where one block branches to two entries
/// of its cycle. Without critical edges, none does.
pub const MAKE_REDUCIBLE: &str = "break-crit-edges,fix-irreducible";
