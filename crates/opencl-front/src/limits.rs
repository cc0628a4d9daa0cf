//! Bounds on what one source may cost. A few lines of macros can expand for ever.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Output};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};

use crate::Error;

const MAX_SOURCE_MIB: usize = 64;
/// Multiplies clang's time and memory.
const SCALE_VARIABLE: &str = "KERNELSMITH_CLANG_LIMIT_SCALE";

pub(crate) fn check_source(name: &str, source: &[u8]) -> Result<(), Error> {
    if source.len() > MAX_SOURCE_MIB << 20 {
        return Err(Error::Source(format!(
            "{name} is over the limit of {MAX_SOURCE_MIB} MiB for OpenCL C"
        )));
    }
    Ok(())
}

/// What clang may take for one source.
pub(crate) struct Allowance {
    seconds: u64,
    mebibytes: u64,
}

impl Allowance {
    pub(crate) fn for_source(source: &[u8]) -> Self {
        let scale = std::env::var(SCALE_VARIABLE).ok().and_then(|text| text.parse::<f64>().ok());
        let scale = scale.filter(|&scale| scale > 0.0).unwrap_or(1.0).min(1e6);
        let size = source.len() as f64 / f64::from(1 << 20);
        let scaled = |base: f64, per_mebibyte: f64| ((base + per_mebibyte * size) * scale) as u64;
        Self { seconds: scaled(10.0, 10.0).max(1), mebibytes: scaled(1024.0, 256.0).max(1) }
    }

    /// Limits a clang that has not been given its source yet. Doing so before it starts would cost
    /// a fork of this process.
    pub(crate) fn impose_on(&self, clang: &Child) {
        for (resource, limit) in [
            (Resource::Cpu, self.seconds),
            (Resource::Data, self.mebibytes << 20),
            (Resource::Core, 0),
        ] {
            let limit = Some(getrlimit(resource).current.map_or(limit, |own| own.min(limit)));
            // Where a sandbox forbids this, clang runs without limits.
            let limit = Rlimit { current: limit, maximum: limit };
            let _ = prlimit(Some(Pid::from_child(clang)), resource, limit);
        }
    }

    /// The error, if the source made clang run out of something.
    pub(crate) fn blame(&self, output: &Output) -> Option<Error> {
        let signal = Signal::from_named_raw(output.status.signal()?)?;
        let messages = String::from_utf8_lossy(&output.stderr);
        let advice =
            format!("look for a macro that expands without end, or raise {SCALE_VARIABLE}");
        let problem = if ["out of memory", "bad_alloc"].iter().any(|it| messages.contains(it)) {
            format!("ran out of memory, of which it may take {} MiB; {advice}", self.mebibytes)
        } else if signal == Signal::KILL {
            format!("was killed, as it is after {} s of CPU time; {advice}", self.seconds)
        } else if signal == Signal::SEGV {
            "crashed, as it does when statements or expressions nest thousands deep".to_owned()
        } else {
            return None;
        };
        // The first step of clang's crash report is its command line, and the second its place.
        let place = messages.lines().find_map(|line| line.strip_prefix("1.\t"));
        let place = place.map(|place| format!("\nnote: it stopped at {place}")).unwrap_or_default();
        Some(Error::Source(format!("clang {problem}{place}")))
    }
}
