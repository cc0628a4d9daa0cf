//! Text for the terminal, or for whatever stands in its place.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc;

use anyhow::{Context, Result};
use kernelsmith::abi::Printer;

/// A stream for text. A reader that has had enough, such as `head`, is not an error.
#[derive(Clone, Copy)]
pub(crate) enum Console {
    Stdout,
    Stderr,
}

impl Console {
    pub(crate) fn print_line(self, line: impl Display) -> Result<()> {
        self.print(format!("{line}\n").as_bytes())
    }

    /// A printer for a kernel's `printf`, and a check that none of its text was lost.
    pub(crate) fn printer(self) -> (Printer, impl FnOnce() -> Result<()>) {
        let (sender, failures) = mpsc::sync_channel(1);
        let printer = Printer::new(move |text| {
            if let Err(error) = self.print(text) {
                // One failure is enough to report.
                let _ = sender.try_send(error);
            }
        });
        (printer, move || failures.try_recv().map_or(Ok(()), Err))
    }

    fn print(mut self, text: &[u8]) -> Result<()> {
        self.write_all(text).and_then(|()| self.flush()).context("cannot print")
    }
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match self {
            Self::Stdout => io::stdout().write(bytes),
            Self::Stderr => io::stderr().write(bytes),
        };
        unless_closed(written, bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stdout => unless_closed(io::stdout().flush(), ()),
            Self::Stderr => Ok(()),
        }
    }
}

pub(crate) fn print_error(error: &anyhow::Error) {
    let text = format!("{error:#}");
    // A compiler's `FILE:LINE:COLUMN: error:` must start its line, for editors to follow it.
    let is_labelled = [": error: ", ": fatal error: "].iter().any(|label| text.contains(label));
    let label = if is_labelled { "" } else { "error: " };
    // With standard error closed, the status is all that can be told.
    let _ = Console::Stderr.print_line(format_args!("{label}{}", text.trim_end()));
}

fn unless_closed<T>(result: io::Result<T>, done: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(done),
        other => other,
    }
}
