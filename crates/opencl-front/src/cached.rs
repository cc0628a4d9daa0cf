//! Keeps clang's output in the disk cache.
//!
//! Which headers a source includes is known only after it has been compiled. So an entry lists
//! them, and is used only if they are as they were, and if no new file would be found before them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ir_core::internal::cache::{Cache, FileStamp, Key};

/// Text whose meaning depends on more than the files that clang reports.
const UNREPEATABLE: [&str; 5] = ["__DATE__", "__TIME", "__has_include", "__has_embed", "embed"];
/// A header that is younger may have changed while clang ran, for all that its time stamp shows.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// One source's place in the cache.
pub(crate) struct Entry {
    cache: Cache,
    key: Key,
    /// Where clang looks for headers, besides the folders of the headers themselves.
    folders: Vec<PathBuf>,
    started: SystemTime,
}

impl Entry {
    /// There is none if the cache is off, or cannot hold this source.
    pub(crate) fn new(
        clang: FileStamp,
        args: &[OsString],
        (path, source): (&str, &[u8]),
        include_dirs: &[PathBuf],
    ) -> Option<Self> {
        let cache = Cache::from_env()?;
        let texts = args.iter().map(|arg| arg.as_bytes()).chain([source]);
        let own_folder = Path::new(path).parent()?.to_owned();
        let folders = include_dirs.iter().cloned().chain([own_folder]).collect();
        let key = Key::of(("opencl", clang, args, source));
        let started = SystemTime::now();
        texts.into_iter().all(is_repeatable).then_some(Self { cache, key, folders, started })
    }

    /// The bitcode and the warnings.
    pub(crate) fn get(&self) -> Option<(Vec<u8>, String)> {
        let [listing, digest, bitcode, warnings] = self.cache.get(&self.key)?;
        let is_current = self.digest(&headers(&listing))?.as_bytes() == digest;
        is_current.then(|| (bitcode, String::from_utf8_lossy(&warnings).into_owned()))
    }

    /// `listing` names the headers that clang read, one on each line.
    pub(crate) fn put(&self, listing: &[u8], bitcode: &[u8], warnings: &str) {
        let headers = headers(listing);
        let is_settled = |header: &&Path| {
            let changed = fs::metadata(header).and_then(|file| file.modified());
            changed.is_ok_and(|changed| changed + CLOCK_SLACK < self.started)
        };
        if let Some(digest) = self.digest(&headers).filter(|_| headers.iter().all(is_settled)) {
            self.cache.put(&self.key, [listing, digest.as_bytes(), bitcode, warnings.as_bytes()]);
        }
    }

    /// Of the headers' text, and of which other files could answer to the same names.
    fn digest(&self, headers: &[&Path]) -> Option<Key> {
        let read = |header| fs::read(header).ok().filter(|text| is_repeatable(text));
        let texts: Vec<_> = headers.iter().map(read).collect::<Option<_>>()?;
        let beside = headers.iter().filter_map(|header| header.parent());
        let mut folders: Vec<_> = self.folders.iter().map(PathBuf::as_path).chain(beside).collect();
        folders.sort();
        folders.dedup();
        let mut rivals = Vec::new();
        for header in headers {
            for name in folders.iter().filter_map(|folder| header.strip_prefix(folder).ok()) {
                rivals.extend(folders.iter().map(|folder| folder.join(name).exists()));
            }
        }
        Some(Key::of((texts, rivals)))
    }
}

fn headers(listing: &[u8]) -> Vec<&Path> {
    let lines = listing.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    lines.map(|line| Path::new(OsStr::from_bytes(line))).collect()
}

fn is_repeatable(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    !UNREPEATABLE.iter().any(|word| text.contains(word))
}
