//! Where kernels' text goes.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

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
