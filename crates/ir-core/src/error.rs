//! What can go wrong with IR.

use kernel_abi::SourceLoc;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why IR could not be read, built or compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Text or bitcode is not LLVM IR.
    #[error("{0}")]
    Parse(String),
    /// IR breaks LLVM's rules, or those of the kernel form.
    #[error("invalid IR: {0}")]
    Invalid(String),
    /// Valid IR uses something that cannot be compiled.
    #[error("{}{construct} is not supported", prefix(.loc))]
    Unsupported {
        /// What it uses.
        construct: String,
        /// Where, if the IR has line tables.
        loc: Option<SourceLoc>,
    },
    /// A builder or a handle was misused.
    #[error("{loc}: {message}{}", suffix(.emitting))]
    #[non_exhaustive]
    Build {
        /// What was wrong.
        message: String,
        /// The Rust call that made the mistake.
        loc: SourceLoc,
        /// The builder's [debug location](crate::Builder::set_debug_loc), if it refused an
        /// instruction and that is another line.
        emitting: Option<Box<SourceLoc>>,
    },
    /// LLVM reported an error of its own.
    #[error("LLVM failed: {0}")]
    Llvm(String),
    /// The operating system refused a request.
    #[error("{0}")]
    Io(String),
    /// A back end has no architecture of this name.
    #[error("there is no architecture `{name}` for the target `{target}`; {hint}")]
    UnknownArch {
        /// The back end, as `kernelsmith build --target` names it.
        target: &'static str,
        /// The name asked for.
        name: String,
        /// What to write in its place.
        hint: String,
    },
    /// A program that a back end runs is not installed.
    #[error("`{tool}` was not found; {hint}")]
    MissingTool {
        /// The program.
        tool: String,
        /// What to install.
        hint: String,
    },
    /// A program that a back end runs could not start, or failed.
    #[error("`{tool}` failed: {log}")]
    ToolFailed {
        /// The program.
        tool: String,
        /// How it ended, and what it wrote.
        log: String,
    },
    /// A program has no kernel of the name asked for.
    #[error("there is no kernel named `{name}`; {}", listing(.known))]
    UnknownKernel {
        /// The name asked for.
        name: String,
        /// The program's kernels.
        known: Vec<String>,
    },
    /// No kernel was named, and the program does not have exactly one.
    #[error("cannot choose a kernel: {}", listing(.known))]
    NoSoleKernel {
        /// The program's kernels.
        known: Vec<String>,
    },
}

impl Error {
    /// An [`Error::Unsupported`]. `construct` is a noun phrase, such as "inline assembly".
    pub fn unsupported(construct: impl Into<String>, loc: Option<SourceLoc>) -> Self {
        Self::Unsupported { construct: construct.into(), loc }
    }
}

fn prefix(loc: &Option<SourceLoc>) -> String {
    loc.as_ref().map(|loc| format!("{loc}: ")).unwrap_or_default()
}

fn suffix(emitting: &Option<Box<SourceLoc>>) -> String {
    emitting.as_ref().map(|loc| format!(", while emitting {loc}")).unwrap_or_default()
}

fn listing(kernels: &[String]) -> String {
    if kernels.is_empty() {
        "the program has no kernels".to_owned()
    } else {
        format!("the program has: {}", kernels.join(", "))
    }
}
