//! The end of a launch.

use std::fmt;
use std::time::Duration;

use crate::DeviceError;

/// A launch that has started.
#[must_use = "a launch's faults may show only in `wait`"]
pub struct Event(Progress);

enum Progress {
    Finished(Duration),
    Pending(Box<dyn FnOnce() -> Result<Duration, DeviceError> + Send>),
}

impl Event {
    /// Blocks until the launch has ended, and tells how long the kernel ran.
    pub fn wait(self) -> Result<Duration, DeviceError> {
        match self.0 {
            Progress::Finished(elapsed) => Ok(elapsed),
            Progress::Pending(wait) => wait(),
        }
    }

    /// The event of a launch that has already ended well.
    #[doc(hidden)]
    pub fn finished(elapsed: Duration) -> Self {
        Self(Progress::Finished(elapsed))
    }

    /// The event of a launch that `wait` blocks on.
    #[doc(hidden)]
    pub fn pending(wait: impl FnOnce() -> Result<Duration, DeviceError> + Send + 'static) -> Self {
        Self(Progress::Pending(Box::new(wait)))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Progress::Finished(elapsed) => write!(f, "Event(finished in {elapsed:?})"),
            Progress::Pending(_) => f.write_str("Event(pending)"),
        }
    }
}
