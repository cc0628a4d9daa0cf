//! Turns a kernel into a function that runs whole work-groups on one CPU thread, with work-items
//! in SIMD lanes and barriers as loops.
//!
//! This is a whole-function vectorizer. What all lanes agree on stays scalar, and so do the
//! branches on it. Other branches become masks, and a masked-off lane never faults, stores or
//! divides. The result is plain LLVM IR for any vector width, with the math operations left for a
//! back end to expand.
//!
//! ```
//! use spmd_vectorize::{ENTRY, Options, vectorize};
//!
//! let text = "define spir_kernel void @clear(ptr addrspace(1) %out) {
//!     %id = call i64 @ks.global_id.x()
//!     %at = getelementptr i32, ptr addrspace(1) %out, i64 %id
//!     store i32 0, ptr addrspace(1) %at
//!     ret void
//! }
//! declare i64 @ks.global_id.x()";
//! let mut module = ir_core::Kernel::parse("clear.ll", text)?.to_module()?;
//! let mut options = Options::default();
//! options.lanes = Some(8);
//! vectorize(&mut module, &options)?;
//! assert!(module.function(ENTRY).is_some() && module.to_string().contains("store <8 x i32>"));
//! # Ok::<(), ir_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod batch_sums;
mod bit_tests;
mod cost;
mod counters;
mod emit;
mod entry;
mod groups;
mod ids;
mod interleave;
mod layout;
mod leaves;
mod options;
mod prepare;
mod regions;
mod remark;
mod slots;
mod split_masks;
mod steady;
mod waiting;
mod width;

use ir_core::{Module, Result};
pub use layout::WorkerMemory;
pub use options::{Assumptions, Options};
pub use remark::{Remark, RemarkKind};

/// What only the CPU back end needs. Nothing here is part of the stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::groups::observes_groups;
    pub use crate::split_masks::split_masks;
    pub use crate::waiting::wants_single_lanes;
}

/// The name of the function that [`vectorize`] makes. In C, it is
///
/// ```c
/// void ks_entry(const uint64_t *args, const struct Grid *grid, void *memory,
///               uint64_t first_group, uint64_t end_group);
/// ```
///
/// It runs the groups from `first_group` up to, but without, `end_group`, numbered x first.
///
/// `args` has a slot for each kernel parameter. A global or constant pointer's is its address, and
/// a local pointer's is its offset in `memory`. Any other's is the address of its bytes, aligned
/// to 128.
///
/// `memory` is the calling thread's own, aligned to 128. It holds
/// the [`WorkerMemory`], then the local arguments, then 4 KiB of padding.
pub const ENTRY: &str = "ks_entry";

/// The range of a launch, as the [`ENTRY`] function reads it. Unused axes have size 1.
///
/// Fields may be added at its end, with zero as their usual value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
#[non_exhaustive]
pub struct Grid {
    /// The number of dimensions.
    pub work_dim: u64,
    /// The first global id.
    pub global_offset: [u64; 3],
    /// The number of work-items.
    pub global_size: [u64; 3],
    /// The size of a full work-group, below 2³¹.
    pub local_size: [u64; 3],
    /// The number of work-groups, a short last one included.
    pub group_count: [u64; 3],
    /// The whole size of a thread's memory.
    pub memory_bytes: u64,
}

/// What [`vectorize`] made of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Vectorized {
    /// The number of work-items that run at once.
    pub lanes: u32,
    /// What costs time, in source order.
    pub remarks: Vec<Remark>,
    /// The memory that each thread needs.
    pub memory: WorkerMemory,
    /// The buffers of which a thread may count in a copy.
    #[doc(hidden)]
    pub counters: Vec<ir_core::abi::internal::Tile>,
}

/// Replaces the kernel in `module`, which is from [`ir_core::Kernel::to_module`], by the [`ENTRY`]
/// function.
///
/// It refuses what needs a device's help: images, `printf`, work-group collectives, assertions and
/// the lengths of buffers. `cpu-jit` lowers those first.
pub fn vectorize(module: &mut Module, options: &Options) -> Result<Vectorized> {
    options.validate()?;
    let has_sub_groups = width::uses_sub_groups(module);
    prepare::prepare(module, options)?;

    let mut remarks = Vec::new();
    let kernel = module.kernel()?;
    let counters = counters::find(kernel);
    let width = width::choose(kernel, options, has_sub_groups, &mut remarks);
    batch_sums::batch_sums(kernel, width.lanes);
    let mut layout = layout::place_variables(kernel, width)?;
    ids::lower(kernel, width, &layout);
    let split = regions::split(kernel);
    regions::normalize(module)?;

    entry::build(module, &split, options, &mut layout, &mut remarks)?;
    module.run_passes("function(mem2reg,instsimplify,adce,simplifycfg),globaldce")?;
    remarks.sort();
    remarks.dedup();
    Ok(Vectorized { lanes: width.lanes, remarks, memory: layout.memory(), counters })
}
