//! Checks cases in a child process, so that a crash or a hang is a failure like any other.
//!
//! A request is a device's name, a newline and a case. An answer is empty for a pass, or else a
//! failure's kind, a newline and its detail. Each ends with a NUL.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use kernel_fuzz::{Case, Check, Failure, FailureKind};
use kernelsmith::Device;

/// A child that is started when it is needed, and again whenever it has died.
pub(crate) struct Worker {
    check: Check,
    time_limit: Duration,
    process: Option<Process>,
}

struct Process {
    child: Child,
    answers: Receiver<Vec<u8>>,
}

impl Worker {
    pub(crate) fn new(check: Check, time_limit: Duration) -> Self {
        Self { check, time_limit, process: None }
    }

    /// How the case fails, if it does.
    pub(crate) fn check(&mut self, case: &Case, device: &str) -> Result<Option<Failure>> {
        let mut process = self.process.take().map_or_else(|| Process::start(self.check), Ok)?;
        let input = process.child.stdin.as_mut().context("the worker has no input")?;
        // A child that cannot be written to has died, which the lack of an answer will show.
        let _ = input.write_all(format!("{device}\n{case}\0").as_bytes());
        let (kind, detail) = match process.answers.recv_timeout(self.time_limit) {
            Ok(answer) => {
                self.process = Some(process);
                let answer = String::from_utf8_lossy(&answer);
                let Some((kind, detail)) = answer.split_once('\n') else { return Ok(None) };
                (
                    FailureKind::from_str(kind, true).map_err(|error| anyhow!(error))?,
                    detail.to_owned(),
                )
            }
            Err(RecvTimeoutError::Timeout) => {
                (FailureKind::Hang, format!("no answer in {:?}", self.time_limit))
            }
            Err(RecvTimeoutError::Disconnected) => {
                (FailureKind::Crash, process.child.wait()?.to_string())
            }
        };
        Ok(Some(Failure { kind, detail }))
    }
}

impl Process {
    fn start(check: Check) -> Result<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .args(["--worker", "--check", &format!("{check:?}").to_lowercase()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a worker")?;
        let output = BufReader::new(child.stdout.take().context("the worker has no output")?);
        let (sender, answers) = channel();
        std::thread::spawn(move || {
            output.split(0).map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Ok(Self { child, answers })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It fails only if the child is gone already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The child's side.
pub(crate) fn serve(check: Check) -> Result<()> {
    let mut output = std::io::stdout();
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        let _ = std::io::stdin().lock().split(0).try_for_each(|request| sender.send(request));
        // The parent is gone, and a case that hangs must not outlive it.
        std::process::exit(0);
    });
    for request in requests {
        let request = String::from_utf8(request?)?;
        let (device, case) = request.split_once('\n').context("a request names no device")?;
        if let Err(Failure { kind, detail }) =
            kernel_fuzz::check(&case.parse()?, &Device::open(device)?, check)
        {
            write!(output, "{kind:?}\n{detail}")?;
        }
        output.write_all(&[0])?;
        output.flush()?;
    }
    Ok(())
}
