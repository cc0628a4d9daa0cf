//! Checked compilation: makes any kernel safe to run.
//!
//! The result has no undefined behaviour in LLVM's sense, whatever the input, its arguments and
//! the order of its work-items. It touches only its own objects, and writes only those that may be
//! written. An access that would do otherwise is skipped, a read giving zero, and reported through
//! [`Op::Fault`](crate::Op::Fault); the work-item goes on, so that it still reaches its barriers.
//!
//! ```text
//! before: p = gep float, xs, i      after: entry: n = ks.buffer_bytes(xs) / 4
//!         x = load p                       p = gep float, xs, i
//!                                          if i <u n { v = load p } else { ks.fault(site, 4 * i) }
//!                                          x = phi v, 0
//! ```
//!
//! Comparing an index is the small part. LLVM deletes a check that it can "prove" from any false
//! promise, and poison may pass a check as one number and reach the address as another. So
//! [`prepare`] first takes away everything that could mislead it. Only the first step runs LLVM's
//! passes, and the later ones assume nothing about what it leaves, except that it is valid IR.
//!
//! Addresses stay as the kernel wrote them, because a clamped index would hide from a vectorizer
//! that neighbouring work-items touch neighbouring elements.

mod accesses;
mod barriers;
mod faults;
mod flatten;
mod guards;
mod handles;
mod loop_exits;
mod objects;
mod poison;
mod promises;
mod proof;
mod provenance;
mod refuse;

use accesses::Access;
use faults::Faults;
use loop_exits::ExitFlags;
use objects::Objects;
pub use proof::{LaunchArg, Proofs, Prover};
use provenance::Provenance;

use super::{expand_constant_exprs, remove_unused_symbols};
use crate::{Function, Module, Result};

/// Makes the module's kernel safe to run with any arguments, as the first stage of a back end.
///
/// It refuses, as [`Error::Unsupported`](crate::Error::Unsupported), what no check could make safe,
/// such as a pointer that is made from an integer. The stages that follow must keep the kernel's
/// meaning, and lower its operations safely for any operands.
///
/// ```
/// use ir_core::internal::{insert_checks, lower_hidden_args};
/// use ir_core::{Axis, KernelBuilder, abi::FaultKind};
///
/// let k = KernelBuilder::new("clear");
/// k.buffer_mut::<f32>("xs").store(k.global_id(Axis::X), 0.0);
/// let mut module = k.finish()?.to_module()?;
/// insert_checks(&mut module)?;
/// let hidden = lower_hidden_args(&mut module)?;
/// assert_eq!(hidden.fault_sites[0].kind, FaultKind::WriteOutOfBounds);
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn insert_checks(module: &mut Module) -> Result<()> {
    check(module, |prepared| Ok(Prover::of(prepared)?.prove_always()))
}

/// Like [`insert_checks`], but without the checks that a [`Prover`] of the same kernel found
/// needless. The result is safe only for launches whose own proofs
/// [cover](Proofs::covers) these.
pub fn insert_checks_except(module: &mut Module, proofs: &Proofs) -> Result<()> {
    check(module, |_| Ok(proofs.clone()))
}

fn check(module: &mut Module, prove: impl FnOnce(&Prepared<'_>) -> Result<Proofs>) -> Result<()> {
    let mut prepared = prepare(module)?;
    let proofs = prove(&prepared)?;
    guards::guard_accesses(&mut prepared, &proofs);
    prepared.faults.finish(prepared.kernel);
    remove_unused_symbols(module);
    module.sweep();
    module.verify()
}

/// A kernel whose only remaining danger is in its accesses.
struct Prepared<'m> {
    kernel: Function<'m>,
    objects: Objects<'m>,
    /// In the order of the program, which is the same each time that a kernel is prepared.
    accesses: Vec<Access<'m>>,
    exit_flags: ExitFlags<'m>,
    faults: Faults<'m>,
}

fn prepare(module: &mut Module) -> Result<Prepared<'_>> {
    module.verify()?;
    refuse::oversized_types(module)?;
    flatten::flatten(module)?;

    let kernel = promises::drop_promises(module)?;
    expand_constant_exprs(kernel);
    flatten::gather_allocas(kernel);
    refuse::uncheckable(kernel)?;
    let mut faults = Faults::adopt(kernel)?;
    poison::define_results(kernel);

    let objects = Objects::find(kernel)?;
    let handles = handles::decode_loaded_pointers(kernel, &objects)?;
    poison::freeze_what_decides(kernel);
    let provenance = Provenance::trace(kernel, &objects)?;
    handles.encode_stored_pointers(&objects, &provenance)?;
    let accesses = accesses::collect(kernel, &objects, &provenance);

    // These change what a branch tells about its condition, so proofs must come after them.
    let exit_flags = loop_exits::leave_loops_after_faults(kernel);
    barriers::make_barriers_uniform(kernel, &objects, &accesses, &mut faults)?;
    Ok(Prepared { kernel, objects, accesses, exit_flags, faults })
}
