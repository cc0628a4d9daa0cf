//! Why a derivative could not be made.

use std::fmt;

use ir_core::{Inst, SourceLoc};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a module could not be differentiated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The IR could not be read or transformed.
    #[error(transparent)]
    Ir(#[from] ir_core::Error),
    /// A [`Request`](crate::Request) or the [`Options`](crate::Options) do not fit the module.
    #[error("{0}")]
    BadRequest(String),
    /// One instruction stands in the way.
    #[error(transparent)]
    At(Box<Diagnostic>),
}

/// An instruction that cannot be differentiated, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[doc(alias("EmitFailure", "EmitNoDerivativeError", "EmitNoTypeError"))]
pub struct Diagnostic {
    /// The sort of problem.
    pub kind: ErrorKind,
    /// What is wrong.
    pub problem: String,
    /// The instruction, in LLVM's text form, after inlining.
    pub instruction: String,
    /// Its place in the source, if the IR has line tables.
    pub loc: Option<SourceLoc>,
    /// What the user can change.
    pub remedy: String,
}

/// The sorts of [`Diagnostic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "ErrorType")]
pub enum ErrorKind {
    /// The arguments of an `__enzyme_*` call do not fit the function.
    BadCall,
    /// An operation on active values has no rule.
    NoDerivative,
    /// Derivatives pass through memory that has no shadow.
    NoShadow,
    /// Nothing shows whether copied bytes are floats.
    NoType,
    /// Copied bytes are used as floats and as something else.
    ConflictingTypes,
}

impl Diagnostic {
    pub(crate) fn new(
        kind: ErrorKind,
        inst: Inst<'_>,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        let text = inst.to_string();
        let instruction = text.split(", !").next().unwrap_or_default().to_owned();
        let (problem, remedy) = (problem.into(), remedy.into());
        Self { kind, problem, instruction, loc: line_of(inst), remedy }
    }
}

/// An instruction that stands for a constant expression has no line, so it takes its first user's.
fn line_of(inst: Inst<'_>) -> Option<SourceLoc> {
    let has_line = |inst: &Inst<'_>| inst.debug_loc().is_some_and(|loc| loc.source_loc().line > 0);
    let users = std::iter::successors(Some(inst), |inst| inst.inst_users().pop());
    users.take(8).find(has_line).unwrap_or(inst).source_loc()
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(loc) = &self.loc {
            write!(f, "{loc}: ")?;
        }
        write!(f, "{}\n  at: {}\n  help: {}", self.problem, self.instruction, self.remedy)?;
        match self.loc {
            Some(_) => Ok(()),
            None => f.write_str("\n  note: compile with -g to see the source line"),
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::At(Box::new(diagnostic))
    }
}
