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
    #[non_exhaustive]
    BuildOption {
        /// The option as it was given.
        option: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The module is invalid or uses something that cannot be compiled, or clang
    /// [is missing](ir_core::Error::MissingTool) or [failed](ir_core::Error::ToolFailed) through no
    /// fault of the source.
    #[error(transparent)]
    Ir(#[from] ir_core::Error),
}

impl Error {
    /// `tried` are the programs that were looked for.
    pub(crate) fn clang_missing(tried: &[String]) -> Self {
        let hint = format!(
            "OpenCL C needs clang 22, and there is none of: {}. Install it (on Debian and Ubuntu, \
             `apt install clang-22`), or set KERNELSMITH_CLANG to its path",
            tried.join(", ")
        );
        ir_core::Error::MissingTool { tool: "clang".to_owned(), hint }.into()
    }

    pub(crate) fn clang_failed(program: &str, log: impl ToString) -> Self {
        ir_core::Error::ToolFailed { tool: program.to_owned(), log: log.to_string() }.into()
    }
}
