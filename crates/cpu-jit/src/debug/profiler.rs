//! Tells a profiler the names of compiled functions.

use super::{Symbolizer, perf};
use crate::{Error, Result};

/// A profiler to tell about compiled code. See [`EngineOptions`](crate::EngineOptions).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profiler {
    /// Names for `perf report`, in `/tmp/perf-PID.map`.
    Perf,
    /// Names, machine code and source lines for `perf record -k 1` and `perf inject --jit`, in
    /// `jit-PID.dump`. It goes to `$JITDUMPDIR`, or else to the temporary folder.
    JitDump,
    /// Names for Intel VTune. This needs the Cargo feature `vtune`.
    VTune,
}

impl Profiler {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        match name {
            "perf" => Some(Self::Perf),
            "jitdump" => Some(Self::JitDump),
            "vtune" => Some(Self::VTune),
            _ => None,
        }
    }

    /// Announces the functions of code that is loaded.
    pub(crate) fn announce(self, code: &Symbolizer) -> Result<()> {
        let failed = |error| Error::system("write perf's file", &error);
        match self {
            Self::Perf => perf::append_to_map(code).map_err(failed),
            Self::JitDump => perf::append_to_dump(code).map_err(failed),
            Self::VTune => notify_vtune(code)
                .map_err(|reason| Error::System { action: "notify VTune".to_owned(), reason }),
        }
    }
}

#[cfg(feature = "vtune")]
fn notify_vtune(code: &Symbolizer) -> Result<(), String> {
    use std::sync::{LazyLock, Mutex, PoisonError};

    use ittapi::jit::{Jit, MethodLoadBuilder};

    // Dropping it would end the profiling, and Intel's library is not safe to enter twice.
    static VTUNE: LazyLock<Mutex<Jit>> = LazyLock::new(Mutex::default);
    let vtune = VTUNE.lock().unwrap_or_else(PoisonError::into_inner);
    for routine in code.routines() {
        let start = std::ptr::with_exposed_provenance(routine.range.start);
        let mut method =
            MethodLoadBuilder::new(routine.name.to_owned(), start, routine.range.len());
        if let Some((_, loc)) = code.lines(&routine.range).into_iter().next() {
            method = method.source_file_name(loc.file);
        }
        vtune.load_method(method).map_err(|error| error.to_string())?;
    }
    Ok(())
}

#[cfg(not(feature = "vtune"))]
fn notify_vtune(_: &Symbolizer) -> Result<(), String> {
    Err("cpu-jit was built without its `vtune` feature".to_owned())
}
