//! Checks cases in a child process, so that a crash or a hang is a failure like any other.
//!
//! A request is a line with a device's name and then a case, or a line with a stage and a variant
//! and then a mutant. An answer is a line with the kind of outcome, and then its detail. Each ends
//! with a NUL.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use kernel_fuzz::{Answer, Case, Check, Failure, FailureKind, Trial};
use kernelsmith::Device;

type Outcome = Result<Answer, Failure>;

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
        Ok(self.ask(&format!("{device}\n{case}"))?.err())
    }

    /// Runs one stage of a mutant's trial.
    pub(crate) fn try_stage(&mut self, ir: &str, stage: &str, variant: u64) -> Result<Outcome> {
        self.ask(&format!("{stage} {variant}\n{ir}"))
    }

    fn ask(&mut self, request: &str) -> Result<Outcome> {
        let mut process = self.process.take().map_or_else(|| Process::start(self.check), Ok)?;
        let input = process.child.stdin.as_mut().context("the worker has no input")?;
        // A child that cannot be written to has died, which the lack of an answer will show.
        let _ = input.write_all(format!("{request}\0").as_bytes());
        let (kind, detail) = match process.answers.recv_timeout(self.time_limit) {
            Ok(answer) => {
                let outcome = decode(&String::from_utf8_lossy(&answer))?;
                let has_died = outcome.as_ref().is_err_and(|it| it.kind == FailureKind::Crash);
                self.process = Some(process).filter(|_| !has_died);
                return Ok(outcome);
            }
            Err(RecvTimeoutError::Timeout) => {
                (FailureKind::Hang, format!("no answer in {:?}", self.time_limit))
            }
            Err(RecvTimeoutError::Disconnected) => {
                (FailureKind::Crash, process.child.wait()?.to_string())
            }
        };
        Ok(Err(Failure { kind, detail }))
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
    std::panic::set_hook(Box::new(|panic| {
        let detail = panic.to_string().replacen('\n', " ", 1);
        let _ = answer(&Err(Failure { kind: FailureKind::Crash, detail }));
        std::process::exit(1);
    }));
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        let _ = std::io::stdin().lock().split(0).try_for_each(|request| sender.send(request));
        // The parent is gone, and a case that hangs must not outlive it.
        std::process::exit(0);
    });
    let mut latest: Option<((String, u64), Trial)> = None;
    for request in requests {
        let request = String::from_utf8(request?)?;
        let (head, text) = request.split_once('\n').context("a request has no head")?;
        let outcome = match head.split_once(' ') {
            Some((stage, variant)) => {
                let mutant = (text.to_owned(), variant.parse()?);
                latest.take_if(|(known, _)| *known != mutant);
                let trial = Trial::new(text, mutant.1);
                latest.get_or_insert((mutant, trial)).1.run(stage)
            }
            None => kernel_fuzz::check(&text.parse()?, &Device::open(head)?, check)
                .map(|()| Answer::Result),
        };
        answer(&outcome)?;
    }
    Ok(())
}

fn answer(outcome: &Outcome) -> std::io::Result<()> {
    let text = match outcome {
        Ok(Answer::Refusal(message)) => format!("Refusal\n{message}"),
        Ok(answer) => format!("{answer:?}\n"),
        Err(Failure { kind, detail }) => format!("{kind:?}\n{detail}"),
    };
    let mut output = std::io::stdout();
    write!(output, "{}\0", text.replace('\0', "")).and_then(|()| output.flush())
}

fn decode(answer: &str) -> Result<Outcome> {
    let (kind, detail) = answer.split_once('\n').context("an answer has no kind")?;
    Ok(match kind {
        "Result" => Ok(Answer::Result),
        "Skipped" => Ok(Answer::Skipped),
        "Refusal" => Ok(Answer::Refusal(detail.to_owned())),
        _ => {
            let kind = FailureKind::from_str(kind, true).map_err(|error| anyhow!(error))?;
            Err(Failure { kind, detail: detail.to_owned() })
        }
    })
}
