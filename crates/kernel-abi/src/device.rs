//! What every device and compiled kernel offers.

use std::any::Any;
use std::fmt;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use crate::{Arg, DeviceError, DeviceInfo, ImageSettings, LaunchDescription, NdRange, RawBuffer};

/// Something that holds buffers and runs kernels.
///
/// Each kind of device has its own way to get an [`Executable`]: the CPU compiles a kernel, and a
/// GPU driver loads a binary.
pub trait Device: Any + Send + Sync + fmt::Debug {
    /// Its name, limits and features.
    fn info(&self) -> &DeviceInfo;

    /// A buffer of this many zero bytes. [`Buffer::zeroed`](crate::Buffer::zeroed) gives it a type.
    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError>;
}

/// A kernel that is ready to run on one device. Its code is freed when it is dropped.
///
/// Launches and copies from one thread take effect in order. A launch that borrows a slice has
/// finished with it by the time it returns. A fault in the kernel comes from the launch or from
/// [`Event::wait`], whichever the device knows first.
///
/// One buffer, or overlapping sub-ranges, may be passed for several parameters. They then name the
/// same memory, with the usual rules for races between work-items. In unchecked code, writing it
/// while one of those parameters is `restrict` or `constant` gives undefined behaviour.
pub trait Executable: Any + Send + Sync + fmt::Debug {
    /// The signature, and how the kernel was compiled.
    fn description(&self) -> &LaunchDescription;

    /// Starts a kernel that cannot touch memory outside its arguments.
    ///
    /// Code without checks is refused with [`DeviceError::Unchecked`].
    fn launch(&self, range: &NdRange, args: &mut [Arg<'_>]) -> Result<Event, DeviceError>;

    /// Starts a kernel, whether or not it has checks.
    ///
    /// A device that checks everything keeps the default, which is [`launch`](Self::launch).
    ///
    /// # Safety
    ///
    /// With this range and these arguments, the kernel must have no undefined behaviour. Above all,
    /// it must stay inside its buffers and must not write to a read-only slice.
    #[expect(unsafe_code, reason = "declares the contract, and does nothing unsafe")]
    unsafe fn launch_unchecked(
        &self,
        range: &NdRange,
        args: &mut [Arg<'_>],
    ) -> Result<Event, DeviceError> {
        self.launch(range, args)
    }
}

/// How to compile a kernel, for any target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CompileOptions {
    /// Whether to check every memory access, as [`Executable::launch`] needs. On by default.
    pub checked: bool,
    /// The number of work-items in a sub-group. By default the target chooses.
    pub sub_group_size: Option<u32>,
    /// Whether subnormal floats may count as zero. Off by default.
    pub flush_denormals: bool,
    /// A range that the kernel will be launched with. A device that specialises code on the range
    /// does so now, and not in the first launch. Other ranges still work.
    pub range_hint: Option<NdRange>,
    /// The image formats and samplers of the launch that the range hint foretells.
    pub image_hint: ImageSettings,
    /// The room for the records of one launch's `printf` calls: 16 MiB by default. A call takes 20
    /// bytes, and 4 to 12 for each value.
    pub printf_bytes: u32,
}

impl CompileOptions {
    /// Options for code without checks, which only [`Executable::launch_unchecked`] runs.
    pub fn unchecked() -> Self {
        Self { checked: false, ..Self::default() }
    }
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self {
            checked: true,
            sub_group_size: None,
            flush_denormals: false,
            range_hint: None,
            image_hint: ImageSettings::default(),
            printf_bytes: 16 << 20,
        }
    }
}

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
    pub fn finished(elapsed: Duration) -> Self {
        Self(Progress::Finished(elapsed))
    }

    /// The event of a launch that `wait` blocks on.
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

/// Where a device sends what its kernels print. The default is standard output.
#[derive(Clone)]
pub struct Printer(Arc<PrintFn>);

type PrintFn = dyn Fn(&[u8]) + Send + Sync;

impl Printer {
    /// A printer that hands each launch's text to `print`.
    pub fn new(print: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        Self(Arc::new(print))
    }

    /// A printer to standard error.
    pub fn stderr() -> Self {
        Self::new(|text| write_or_drop(std::io::stderr().lock(), text))
    }

    /// Prints a launch's text.
    pub fn print(&self, text: &[u8]) {
        if !text.is_empty() {
            (self.0)(text);
        }
    }
}

impl Default for Printer {
    fn default() -> Self {
        Self::new(|text| write_or_drop(std::io::stdout().lock(), text))
    }
}

/// As with C's `printf`, a closed stream loses the text and stops nothing.
fn write_or_drop(mut stream: impl Write, text: &[u8]) {
    let _ = stream.write_all(text).and_then(|()| stream.flush());
}

impl fmt::Debug for Printer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Printer").finish_non_exhaustive()
    }
}
