//! Runs jobs in a child process, which is replaced after each failure.
//!
//! A fault leaves CUDA unusable for the rest of a process, and a driver may crash or hang.

use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use gpu_launch::Gpu;
use gpu_launch::abi::DeviceError;
use kernel_bench::bundle::Packed;
use serde::{Deserialize, Serialize};

/// How many jobs had each outcome.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) passed: usize,
    pub(crate) failed: usize,
    skipped: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Passed,
    /// The device lacks something that the code was built for.
    Skipped(String),
    Failed(String),
}

/// Checks the jobs of these names, and prints each that does not pass.
pub(crate) fn run(
    bundle: &Path,
    device: &str,
    names: &[String],
    time_limit: Duration,
) -> Result<Tally> {
    let (mut tally, mut idle) = (Tally::default(), None);
    for name in names {
        let mut worker = idle.take().map_or_else(|| Worker::start(bundle, device), Ok)?;
        match worker.check(name, time_limit) {
            Outcome::Passed => tally.passed += 1,
            Outcome::Skipped(why) => {
                println!("  skipped {name}: {why}");
                tally.skipped += 1;
            }
            Outcome::Failed(why) => {
                println!("  FAILED {name}: {why}");
                tally.failed += 1;
                continue;
            }
        }
        idle = Some(worker);
    }
    Ok(tally)
}

/// The child's side: it answers each name on standard input with a line of JSON.
pub(crate) fn serve(bundle: &Path, gpu: &Gpu) -> Result<()> {
    for name in std::io::stdin().lines() {
        let outcome = check(bundle, gpu, &name?);
        let outcome = outcome.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")));
        println!("{}", serde_json::to_string(&outcome)?);
    }
    Ok(())
}

#[expect(unsafe_code, reason = "calls compiled code")]
fn check(bundle: &Path, gpu: &Gpu, name: &str) -> Result<Outcome> {
    let packed = Packed::read(bundle, gpu.target(), name)?;
    // SAFETY: a bundle is trusted as its runner is, and this process exists to take the risk.
    let kernel = match unsafe { gpu.load(&packed.binary) } {
        Err(DeviceError::Unsupported(why)) => return Ok(Outcome::Skipped(why)),
        loaded => loaded?,
    };
    // SAFETY: as above.
    unsafe { packed.check(gpu, &kernel) }.map(|()| Outcome::Passed)
}

struct Worker {
    child: Child,
    outcomes: Receiver<Outcome>,
}

impl Worker {
    fn start(bundle: &Path, device: &str) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--worker", device, "--"]).arg(bundle);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().context("the child has a pipe")?).lines();
        let (sender, outcomes) = mpsc::channel();
        std::thread::spawn(move || {
            // Kernels and drivers may print too.
            let mut outcomes =
                lines.map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
            outcomes.try_for_each(|outcome| sender.send(outcome).ok())
        });
        Ok(Self { child, outcomes })
    }

    fn check(&mut self, name: &str, time_limit: Duration) -> Outcome {
        // If the child is gone, the answer's absence says so.
        let _ = self.child.stdin.as_ref().map(|mut input| writeln!(input, "{name}"));
        self.outcomes.recv_timeout(time_limit).unwrap_or_else(|error| {
            Outcome::Failed(match error {
                RecvTimeoutError::Timeout => format!("it did not end in {time_limit:?}"),
                RecvTimeoutError::Disconnected => match self.child.wait() {
                    Ok(status) => format!("the process ended with {status}"),
                    Err(error) => error.to_string(),
                },
            })
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
