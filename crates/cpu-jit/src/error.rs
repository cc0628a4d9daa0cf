//! What can go wrong between a module and running code.

use crate::Isa;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why code could not be compiled, loaded or looked up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The IR is invalid, or LLVM could not compile it.
    #[error(transparent)]
    Ir(#[from] ir_core::Error),
    /// This machine cannot run the instruction set.
    #[error("this machine cannot run {isa} code; the best ISA that it supports is {best}")]
    IsaNotSupported {
        /// What was asked for.
        isa: Isa,
        /// What the processor and the operating system offer.
        best: Isa,
    },
    /// The code uses functions or variables that nothing defines.
    #[error("nothing defines the symbol{} `{}`", if .0.len() == 1 { "" } else { "s" }, .0.join("`, `"))]
    Unresolved(Vec<String>),
    /// The code exports no symbol of this name.
    #[error("the code exports no symbol named `{0}`")]
    UnknownSymbol(String),
    /// A function's type in IR is not the one that Rust gives it.
    #[error("`{name}` has the type {ir} in IR, which does not match {rust}")]
    #[non_exhaustive]
    Signature {
        /// The function's name.
        name: String,
        /// Its type in IR.
        ir: String,
        /// Its type in Rust.
        rust: &'static str,
    },
    /// A symbol was asked for as a function, but no module says that it is one.
    #[error("`{0}` is a variable, or comes from an object file, so only its address is known")]
    Untyped(String),
    /// An object file is malformed, or needs something that the loader does not do.
    #[error("cannot load the object file: {0}")]
    Object(String),
    /// The operating system refused a request.
    #[error("cannot {action}: {reason}")]
    #[non_exhaustive]
    System {
        /// What was tried.
        action: String,
        /// The system's answer.
        reason: String,
    },
}

impl Error {
    pub(crate) fn system(action: impl Into<String>, error: &std::io::Error) -> Self {
        Self::System { action: action.into(), reason: error.to_string() }
    }
}
