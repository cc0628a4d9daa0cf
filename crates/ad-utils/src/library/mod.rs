//! Calls of libraries whose rules are built in: BLAS, LAPACK, MPI, and what compilers other than
//! clang and rustc put in their code.
//!
//! This module recognises a call and says what it reads and writes, which is all that the analyses
//! need. `generate/library` emits the derivatives.

pub(crate) mod blas;
pub(crate) mod mpi;
pub(crate) mod runtimes;
mod symbol;

use ir_core::{Inst, InstKind, Value};

pub(crate) use symbol::Symbol;

use crate::analysis::{Kind, Layout};
use crate::known::Callee;

/// The identity on its first argument, whose adjoint it hands to the function that is its second,
/// together with its third and fourth: a trace and an address.
pub(crate) const PROBE: &str = "ad.probe.";

/// A call that has a built-in rule, or is known to need one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Library {
    Blas(blas::Call),
    Mpi(mpi::Call),
    /// A call of [`PROBE`].
    Probe,
    /// Gives an address in the object that its argument at this position points to.
    Pointer(usize),
    /// Has no derivative whatever its arguments, for this reason.
    Refused(Refusal),
}

/// What follows the callee's name in a diagnostic, and the remedy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Refusal {
    pub(crate) problem: &'static str,
    pub(crate) remedy: &'static str,
}

/// Memory that a call is given.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand<'m> {
    pub(crate) position: usize,
    pub(crate) pointer: Value<'m>,
    /// What it holds, where the routine's definition says so.
    pub(crate) kind: Kind,
    /// Its size in bytes, unless it is an array.
    pub(crate) size: Option<u64>,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
}

impl Operand<'_> {
    /// The distance at which its contents repeat, or 0, and what they are.
    pub(crate) fn contents(&self) -> (u64, Layout) {
        match (self.kind, self.size) {
            (Kind::Float(bytes), None) => (bytes.into(), Layout::filled(self.kind, bytes.into())),
            (_, size) => (0, Layout::filled(self.kind, size.unwrap_or(0) as usize)),
        }
    }
}

/// The meaning of `call`, if it goes to one of these libraries.
pub(crate) fn callee<'m>(call: Inst<'m>, reverse: bool) -> Option<Callee<'m>> {
    let symbol = Symbol::of_call(call)?;
    if symbol.plain.starts_with(PROBE) {
        return Some(Callee::Library(Library::Probe));
    }
    if symbol.has_body {
        return None;
    }
    blas::recognise(call, &symbol.plain)
        .or_else(|| mpi::recognise(call, &symbol.plain, reverse))
        .or_else(|| runtimes::recognise(call, &symbol.plain))
}

/// Whether this is the name of one of BLAS's routines that have rules, or of one of MPI's.
pub(crate) fn has(name: &str) -> bool {
    blas::Call::named(name).is_some() || mpi::canonical(name).is_some()
}

/// Whether an address is a constant, although it may have been spelt out as an instruction.
pub(crate) fn is_fixed(pointer: Value<'_>) -> bool {
    match pointer.operation() {
        Some(InstKind::Cast { value, .. }) => value.is_constant(),
        _ => pointer.is_constant(),
    }
}

impl Library {
    pub(crate) fn operands(self, call: Inst<'_>) -> Vec<Operand<'_>> {
        match self {
            Self::Blas(routine) => routine.operands(call),
            Self::Mpi(routine) => routine.operands(call),
            _ => Vec::new(),
        }
    }

    /// The arrays and scalars of floats that the call reads.
    pub(crate) fn inputs(self, call: Inst<'_>) -> impl Iterator<Item = Operand<'_>> {
        self.operands(call).into_iter().filter(|operand| operand.kind.is_float() && operand.reads)
    }

    /// The arrays and scalars of floats that the call writes.
    pub(crate) fn outputs(self, call: Inst<'_>) -> impl Iterator<Item = Operand<'_>> {
        self.operands(call).into_iter().filter(|operand| operand.kind.is_float() && operand.writes)
    }

    /// The terms by which a [`Pointer`](Self::Pointer) call moves its argument at `base`: an
    /// unknown distance if it takes an integer, and otherwise none.
    pub(crate) fn steps(call: Inst<'_>, base: usize) -> Vec<(Value<'_>, i64)> {
        let moves = call.args().iter().enumerate().any(|(at, arg)| at != base && arg.ty().is_int());
        Vec::from_iter(moves.then_some((*call, 1)))
    }

    /// Whether derivatives enter and leave the program here. A rank cannot know what the others do
    /// with a message, so each takes all messages of floats to be active.
    pub(crate) fn is_boundary(self) -> bool {
        matches!(self, Self::Mpi(_) | Self::Probe)
    }
}
