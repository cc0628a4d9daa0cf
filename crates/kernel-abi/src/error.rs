//! What can go wrong on a device.

use crate::Fault;

/// Why a device could not be opened, hold a buffer or finish a launch.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// No device has this name.
    #[error("there is no device named `{name}`; this machine has: {}", listing(.known))]
    UnknownDevice {
        /// The name asked for.
        name: String,
        /// The names of this machine's devices.
        known: Vec<String>,
    },
    /// A GPU's driver is not installed, or lacks the device.
    #[error("cannot open a {driver} device: {reason}")]
    Unavailable {
        /// Such as `CUDA`.
        driver: &'static str,
        /// What is missing, and what to install.
        reason: String,
    },
    /// The device cannot do what a binary or a launch needs.
    #[error("{0}")]
    Unsupported(String),
    /// A launch has too few or too many arguments.
    #[error("`{signature}` takes {expected} argument(s), but the launch has {given}")]
    ArgumentCount {
        /// The kernel's prototype.
        signature: String,
        /// How many parameters it has.
        expected: usize,
        /// How many arguments came.
        given: usize,
    },
    /// An argument does not suit its parameter.
    #[error("parameter `{param}` is `{expected}`, but the argument is {given}")]
    ArgumentType {
        /// The parameter's name.
        param: String,
        /// Its type.
        expected: String,
        /// What came instead.
        given: String,
    },
    /// A range or its work-group size cannot be launched.
    #[error("invalid range: {0}")]
    Range(String),
    /// A launch needs more of something than the device has.
    #[error("{what} takes {needed} bytes, but the device's limit is {limit}")]
    Limit {
        /// What is too large.
        what: String,
        /// Its size in bytes.
        needed: u64,
        /// The most that the device allows.
        limit: u64,
    },
    /// An allocation failed.
    #[error("out of memory: cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The size asked for.
        bytes: u64,
    },
    /// A copy or a sub-range does not fit its buffer.
    #[error("{start}..{end} does not fit a buffer of length {len}")]
    BufferRange {
        /// The first index asked for.
        start: u64,
        /// The index after the last.
        end: u64,
        /// The buffer's length.
        len: u64,
    },
    /// A safe launch was given code without bounds checks.
    #[error(
        "kernel `{kernel}` was compiled without checks; compile it with `checked`, \
         or use `launch_unchecked`"
    )]
    Unchecked {
        /// The kernel's name.
        kernel: String,
    },
    /// Checked code was stopped from doing something out of bounds.
    #[error(transparent)]
    Fault(#[from] Box<Fault>),
    /// A checking device found faults in the kernel. The device's own report can be downcast.
    #[error("{0}")]
    Findings(Box<dyn std::error::Error + Send + Sync>),
    /// One of a driver's functions returned an error.
    #[error("{call} failed: {reason}")]
    Driver {
        /// The function.
        call: &'static str,
        /// Its status, and any log that came with it.
        reason: String,
    },
    /// A device that compiles or loads code during a launch failed to. Its own error can be
    /// downcast.
    #[error("{0}")]
    Backend(Box<dyn std::error::Error + Send + Sync>),
    /// A file cannot be read.
    #[error("cannot read {}", .path.display())]
    Read {
        /// The file.
        path: std::path::PathBuf,
        /// The system's answer.
        source: std::io::Error,
    },
    /// A launch description cannot be read.
    #[error("invalid launch description: {0}")]
    Description(String),
}

fn listing(devices: &[String]) -> String {
    if devices.is_empty() { "none".to_owned() } else { devices.join(", ") }
}
