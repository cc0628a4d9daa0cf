//! Temporary files and folders that are removed even if a signal ends the program.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::{io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A path that is removed when this is dropped, or at a signal.
pub(crate) struct Litter(PathBuf);

impl Litter {
    /// A new, hidden file in `folder`.
    pub(crate) fn file_in(folder: &Path) -> io::Result<(File, Self)> {
        let mut paths = watched_paths();
        let mut builder = tempfile::Builder::new();
        builder.prefix(".kernelsmith-").permissions(Permissions::from_mode(0o666));
        let (file, path) = builder.tempfile_in(folder)?.keep()?;
        paths.push(path.clone());
        Ok((file, Self(path)))
    }

    /// A folder that takes all further temporary files, such as those of the vendors' tools. If
    /// there can be none, a tool that needs one says so.
    pub(crate) fn folder_for_tools() -> Option<Self> {
        let mut paths = watched_paths();
        let mut builder = tempfile::Builder::new();
        builder.prefix("kernelsmith-").permissions(Permissions::from_mode(0o700));
        let path = builder.tempdir().ok()?.keep();
        // This fails only if there is such a folder already.
        let _ = tempfile::env::override_temp_dir(&path);
        paths.push(path.clone());
        Some(Self(path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Litter {
    fn drop(&mut self) {
        let mut paths = paths();
        paths.retain(|path| *path != self.0);
        remove(&self.0);
    }
}

/// Runs `work`, which makes and drops no [`Litter`], while signals wait.
pub(crate) fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _held = paths();
    work()
}

fn paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Until there is something to remove, signals do as they always do.
fn watched_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        let ignored = ignored_signals();
        let ending = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter();
        let ending = ending.filter(|signal| ignored & (1 << (signal - 1)) == 0);
        // With SIGXFSZ caught, a write past `ulimit -f` fails as one to a full disk does.
        let Ok(mut signals) = Signals::new(ending.chain([SIGXFSZ])) else { return };
        thread::spawn(move || {
            for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
                let paths = paths();
                paths.iter().for_each(|path| remove(path));
                let _ = emulate_default_handler(signal);
            }
        });
    });
    paths()
}

/// The mask of signals that `nohup` or a shell has told this process to ignore.
fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}

fn remove(path: &Path) {
    // A file that has taken its final name is gone from here.
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}
