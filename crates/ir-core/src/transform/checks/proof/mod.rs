//! Proves accesses to be in bounds from the sizes and the integer arguments of a launch.
//!
//! The kernel's integer arithmetic is copied into a graph that needs no LLVM. For each launch,
//! interval analysis (Cousot and Cousot, POPL 1977) runs on that graph with the real numbers, which
//! takes microseconds and, unlike a symbolic proof, copes with `row * width + column`. The launch
//! then runs a variant of the kernel that checks only the accesses that are left.

mod evaluate;
mod graph;
mod range;

use std::sync::{Mutex, PoisonError};

use evaluate::Evaluator;
use graph::{Graph, Input};
use kernel_abi::Geometry;
use range::Range;

use super::{Prepared, prepare};
use crate::kernel::{WorkItem, signature_of};
use crate::{Kernel, Result};

/// Finds the checks of one kernel that a launch does not need.
///
/// ```
/// use ir_core::abi::{Limits, NdRange};
/// use ir_core::internal::{LaunchArg, Prover};
/// use ir_core::{Axis, KernelBuilder};
///
/// let k = KernelBuilder::new("clear");
/// k.buffer_mut::<f32>("xs").store(k.global_id(Axis::X), 0.0);
/// let kernel = k.finish()?;
/// let prover = Prover::new(&kernel)?;
/// let geometry = NdRange::from(100).resolve(kernel.signature(), &Limits::default())?;
/// let buffer = |bytes| [LaunchArg::Memory { bytes, is_writable: true }];
/// assert_eq!(prover.prove(&geometry, &buffer(400)).remaining(), 0);
/// assert_eq!(prover.prove(&geometry, &buffer(399)).remaining(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Prover {
    graph: Graph,
    required_group_size: Option<[u32; 3]>,
    /// The latest answer, since most launches are like the one before.
    latest: Mutex<Option<(Vec<Range>, Proofs)>>,
}

/// What a [`Prover`] needs to know about one of a launch's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaunchArg<'a> {
    /// A value, by its little-endian bytes.
    Value(&'a [u8]),
    /// A buffer or local memory. A null buffer has no bytes.
    Memory {
        /// Its size.
        bytes: u64,
        /// Whether the kernel may write it.
        is_writable: bool,
    },
    /// Anything else.
    Other,
}

/// The accesses of one kernel that need no check. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Proofs(Vec<bool>);

impl Proofs {
    /// Whether everything that `other` proves is proved here too, so that code which was compiled
    /// for `other` is safe where these hold.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().enumerate().all(|(access, &proved)| !proved || self.contains(access))
    }

    /// The number of accesses that were looked at and could not be proved.
    pub fn remaining(&self) -> usize {
        self.0.iter().filter(|&&proved| !proved).count()
    }

    pub(super) fn contains(&self, access: usize) -> bool {
        self.0.get(access) == Some(&true)
    }
}

impl Prover {
    /// Studies `kernel`. It fails where [`insert_checks`](super::insert_checks) would.
    pub fn new(kernel: &Kernel) -> Result<Self> {
        Self::of(&prepare(&mut kernel.to_module()?)?)
    }

    pub(super) fn of(prepared: &Prepared<'_>) -> Result<Self> {
        let required_group_size = signature_of(prepared.kernel)?.required_group_size;
        Ok(Self { graph: Graph::new(prepared), required_group_size, latest: Mutex::default() })
    }

    /// What holds in every launch.
    pub fn prove_always(&self) -> Proofs {
        self.prove_from(|input, bits| match (input, self.required_group_size) {
            (Input::WorkItem(WorkItem::LocalId, axis), Some(size)) => {
                Range::new(bits, 0, i128::from(size[axis as usize]) - 1)
            }
            (
                Input::WorkItem(WorkItem::LocalSize | WorkItem::EnqueuedLocalSize, axis),
                Some(size),
            ) => Range::new(bits, 1, size[axis as usize].into()),
            _ => Range::full(bits),
        })
    }

    /// What holds in a launch of this geometry, with one of `args` for each parameter.
    pub fn prove(&self, geometry: &Geometry, args: &[LaunchArg<'_>]) -> Proofs {
        self.prove_from(|input, bits| {
            let arg = |param: u32| args.get(param as usize).copied().unwrap_or(LaunchArg::Other);
            match input {
                Input::WorkItem(query, axis) => {
                    let (least, most) = bounds(geometry, query, axis as usize);
                    Range::new(bits, least, most)
                }
                Input::Value(param) => match arg(param) {
                    LaunchArg::Value(bytes) if bytes.len() * 8 == bits as usize => {
                        let number =
                            bytes.iter().rfold(0, |sum, &byte| sum << 8 | i128::from(byte));
                        Range::constant(bits, number)
                    }
                    _ => Range::full(bits),
                },
                Input::Bytes { param, for_writing } => match arg(param) {
                    LaunchArg::Memory { is_writable: false, .. } if for_writing => {
                        Range::constant(bits, 0)
                    }
                    LaunchArg::Memory { bytes, .. } => Range::constant(bits, bytes.into()),
                    _ => Range::full(bits),
                },
            }
        })
    }

    fn prove_from(&self, range_of: impl Fn(Input, u32) -> Range) -> Proofs {
        let inputs: Vec<_> =
            self.graph.inputs.iter().map(|&(input, bits)| range_of(input, bits)).collect();
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, proofs)) = latest.as_ref().filter(|latest| latest.0 == inputs) {
            return proofs.clone();
        }
        let mut evaluator = Evaluator::solve(&self.graph, &inputs);
        let proofs = Proofs(self.graph.goals.iter().map(|goal| evaluator.proves(goal)).collect());
        *latest = Some((inputs, proofs.clone()));
        proofs
    }
}

/// The least and the greatest answer that a work-item can get.
fn bounds(geometry: &Geometry, query: WorkItem, axis: usize) -> (i128, i128) {
    let (offset, global) = (i128::from(geometry.offset[axis]), i128::from(geometry.global[axis]));
    let (local, groups) =
        (i128::from(geometry.local[axis]), i128::from(geometry.group_counts()[axis]));
    match query {
        WorkItem::GlobalId => (offset, offset + global - 1),
        WorkItem::LocalId => (0, local.min(global) - 1),
        WorkItem::GroupId => (0, groups - 1),
        WorkItem::GlobalSize => (global, global),
        WorkItem::LocalSize => (global - (groups - 1) * local, local.min(global)),
        WorkItem::EnqueuedLocalSize => (local, local),
        WorkItem::GroupCount => (groups, groups),
        WorkItem::GlobalOffset => (offset, offset),
    }
}
