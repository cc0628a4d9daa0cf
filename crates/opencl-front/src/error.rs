//! What can go wrong on the way to the kernel form.

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why OpenCL C or a SPIR module could not be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source has errors. This holds clang's messages, each with its file and line.
    #[error("{0}")]
    Source(String),
    /// A build option is unknown or malformed.
    #[error("the build option `{option}` {problem}")]
    BuildOption {
        /// The option as it was given.
        option: String,
        /// What is wrong with it.
        problem: String,
    },
    /// No clang was found.
    #[error(
        "OpenCL C needs clang 22, but found none of: {}. Install it (on Debian and Ubuntu, \
         `apt install clang-22`), or set KERNELSMITH_CLANG to its path",
        .tried.join(", ")
    )]
    ClangMissing {
        /// The programs that were looked for.
        tried: Vec<String>,
    },
    /// Clang could not be run, or failed through no fault of the source.
    #[error("`{program}` failed: {problem}")]
    ClangFailed {
        /// The program that was run.
        program: String,
        /// What happened.
        problem: String,
    },
    /// The module is invalid, or uses something that cannot be compiled.
    #[error(transparent)]
    Ir(#[from] ir_core::Error),
}
