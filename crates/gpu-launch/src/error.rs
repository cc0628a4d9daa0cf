//! What can go wrong in a driver.

use kernel_abi::DeviceError;

/// Why a driver failed. It comes inside [`DeviceError::Backend`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DriverError {
    /// No driver that was compiled in has devices of this name.
    #[error("there is no GPU driver for `{name}`; this build has: {}", .known.join(", "))]
    Unknown {
        /// The name asked for.
        name: String,
        /// The drivers' names.
        known: Vec<&'static str>,
    },
    /// The driver is not installed, or lacks the device.
    #[error("cannot open a {driver} device: {reason}")]
    Unavailable {
        /// Such as `CUDA`.
        driver: &'static str,
        /// What is missing, and what to install.
        reason: String,
    },
    /// One of the driver's functions returned an error.
    #[error("{call} failed: {reason}")]
    Call {
        /// The function.
        call: &'static str,
        /// Its status, and any log that came with it.
        reason: String,
    },
    /// The device cannot do what a binary or a launch needs.
    #[error("{0}")]
    Unsupported(String),
}

impl From<DriverError> for DeviceError {
    fn from(error: DriverError) -> Self {
        Self::Backend(Box::new(error))
    }
}
