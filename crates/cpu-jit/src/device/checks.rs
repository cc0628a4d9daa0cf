//! Picks the bounds checks that a launch can do without.

use std::sync::{Mutex, PoisonError};

use ir_core::abi::Geometry;
use ir_core::abi::internal::{HostArg, HostArgs};
use ir_core::internal::{LaunchArg, Proofs, Prover};
use ir_core::{Kernel, Result};

/// A kernel whose launches keep proving other things is compiled for this many sets of proofs.
const MAX_SETS: usize = 4;

/// The sets of proofs that one kernel is compiled for.
pub(super) struct LaunchProofs {
    prover: Prover,
    /// What the general code already leaves out.
    always: Proofs,
    /// `None` until the first launch.
    admitted: Mutex<Option<Vec<Proofs>>>,
}

impl LaunchProofs {
    pub(super) fn new(kernel: &Kernel) -> Result<Self> {
        let prover = Prover::new(kernel)?;
        Ok(Self { always: prover.prove_always(), prover, admitted: Mutex::default() })
    }

    /// Proofs that hold for this launch, or `None` if it should run the general code. With
    /// `is_compiled_ahead` the first launch does, so that it need not wait for the compiler.
    pub(super) fn choose(
        &self,
        geometry: &Geometry,
        args: &mut HostArgs<'_>,
        is_compiled_ahead: bool,
    ) -> Option<Proofs> {
        let launch_args = args.args.iter().map(|arg| match *arg {
            HostArg::Value(bytes) => LaunchArg::Value(bytes),
            HostArg::Memory { region, ref bytes } => LaunchArg::Memory {
                bytes: bytes.len() as u64,
                is_writable: args.regions[region].bytes_mut().is_some(),
            },
            HostArg::Local(bytes) => LaunchArg::Memory { bytes, is_writable: true },
            HostArg::Null => LaunchArg::Memory { bytes: 0, is_writable: true },
            _ => LaunchArg::Other,
        });
        let proofs = self.prover.prove(geometry, &launch_args.collect::<Vec<_>>());

        let mut admitted = self.admitted.lock().unwrap_or_else(PoisonError::into_inner);
        let is_first = admitted.is_none();
        let admitted = admitted.get_or_insert_default();
        if is_first && is_compiled_ahead || self.always.covers(&proofs) {
            return None;
        }
        if admitted.len() < MAX_SETS && !admitted.contains(&proofs) {
            admitted.push(proofs.clone());
        }
        admitted.iter().filter(|set| proofs.covers(set)).min_by_key(|set| set.remaining()).cloned()
    }
}
