//! The errors of all the toolkit's crates, as one type.

use std::path::PathBuf;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a kernel could not be loaded, compiled or launched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No back end has this name.
    #[error("there is no target named `{name}`; this build has: {}", .known.join(", "))]
    #[non_exhaustive]
    UnknownTarget {
        /// The name asked for.
        name: String,
        /// The [`names`](crate::Target::names) of the targets.
        known: Vec<&'static str>,
    },
    /// A file could not be read.
    #[error("cannot read {}", .path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// The system's answer.
        source: std::io::Error,
    },
    /// A file's name does not tell its language.
    #[error("{}: the name must end in .cl for OpenCL C, or in .ll or .bc for LLVM IR", .0.display())]
    UnknownLanguage(PathBuf),
    /// IR is invalid or cannot be compiled, an architecture is unknown, or an outside program is
    /// missing or failed. These come as this variant from whichever crate meets them.
    #[error(transparent)]
    Ir(#[from] ir_core::Error),
    /// A derivative could not be made.
    #[cfg(feature = "ad")]
    #[error(transparent)]
    Ad(ad_utils::Error),
    /// A device could not be opened, or a launch or an allocation failed.
    #[error(transparent)]
    Device(#[from] kernel_abi::DeviceError),
    /// An image's layout is not a valid one.
    #[error(transparent)]
    Image(#[from] kernel_abi::ImageError),
    /// OpenCL C could not be compiled.
    #[cfg(feature = "opencl")]
    #[error(transparent)]
    OpenCl(opencl_front::Error),
    /// The CPU's code could not be loaded or run.
    #[cfg(feature = "cpu")]
    #[error(transparent)]
    Cpu(cpu_jit::Error),
}

#[cfg(feature = "cpu")]
impl From<cpu_jit::Error> for Error {
    fn from(error: cpu_jit::Error) -> Self {
        match error {
            cpu_jit::Error::Ir(error) => Self::Ir(error),
            other => Self::Cpu(other),
        }
    }
}

#[cfg(feature = "ad")]
impl From<ad_utils::Error> for Error {
    fn from(error: ad_utils::Error) -> Self {
        match error {
            ad_utils::Error::Ir(error) => Self::Ir(error),
            other => Self::Ad(other),
        }
    }
}

#[cfg(feature = "opencl")]
impl From<opencl_front::Error> for Error {
    fn from(error: opencl_front::Error) -> Self {
        match error {
            opencl_front::Error::Ir(error) => Self::Ir(error),
            other => Self::OpenCl(other),
        }
    }
}
