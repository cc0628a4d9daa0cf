//! Keeps the results of compiling on disk, so that a later process need not repeat the work.
//!
//! An entry is one file, named by a digest of all that it depends on. It ends with a checksum, and
//! is renamed into place, so readers see a whole entry or none and no lock is needed. Each of the
//! cache's subfolders has an equal share of the size limit, and a writer trims only its own.
//! Nothing here fails: an entry that cannot be read or written is a miss.

mod toolchain;

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use sha2::{Digest, Sha256};

pub use toolchain::FileStamp;

use crate::llvm::serialize::replace_file;

const SUBFOLDERS: u8 = 32;
const DEFAULT_MEBIBYTES: u64 = 256;
const EXTENSION: &str = "ksc";

/// A folder of compiled code. Whoever can write to it can run code in its users' processes.
///
/// ```
/// use ir_core::internal::cache::{Cache, Key};
///
/// let folder = tempfile::tempdir()?;
/// let (cache, key) = (Cache::new(folder.path().join("cache"), 1 << 20), Key::of(("square", 7)));
/// assert_eq!(cache.get::<1>(&key), None);
/// cache.put(&key, [b"49"]);
/// assert_eq!(cache.get(&key), Some([b"49".to_vec()]));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

/// A digest of all that a result depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key([u8; 32]);

impl Key {
    /// The digest of `inputs`.
    pub fn of(inputs: impl Hash) -> Self {
        let mut hasher = Digesting(Sha256::new());
        inputs.hash(&mut hasher);
        Self(hasher.0.finalize().into())
    }

    /// The digest itself.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Cache {
    /// A cache in `folder` that keeps at most `limit` bytes. The folder is made when it is needed.
    pub fn new(folder: impl Into<PathBuf>, limit: u64) -> Self {
        Self { folder: folder.into(), limit }
    }

    /// The user's cache, unless `KERNELSMITH_CACHE` is `off`.
    ///
    /// It is in the folder that this variable names, or else in `kernelsmith` under
    /// `XDG_CACHE_HOME` or `~/.cache`. `KERNELSMITH_CACHE_MIB` sets its limit, which is 256 MiB.
    pub fn from_env() -> Option<Self> {
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder = match path("KERNELSMITH_CACHE") {
            Some(off) if off.as_os_str().eq_ignore_ascii_case("off") => return None,
            Some(folder) => folder,
            None => path("XDG_CACHE_HOME")
                .or(path("HOME").map(|home| home.join(".cache")))?
                .join("kernelsmith"),
        };
        let mebibytes = env::var("KERNELSMITH_CACHE_MIB").ok().and_then(|text| text.parse().ok());
        Some(Self::new(folder, mebibytes.unwrap_or(DEFAULT_MEBIBYTES).saturating_mul(1 << 20)))
    }

    /// The parts that this same build of the toolkit stored under `key`, if they are intact.
    pub fn get<const N: usize>(&self, key: &Key) -> Option<[Vec<u8>; N]> {
        let (path, key) = self.locate(key)?;
        let metadata = fs::metadata(&path).ok().filter(|file| file.is_file())?;
        if metadata.len() > self.share() || !toolchain::is_private(path.parent()?) {
            return None;
        }
        let entry = fs::read(&path).ok()?;
        let (mut rest, checksum) = entry.split_last_chunk()?;
        if Key::of((key, rest)) != Key(*checksum) {
            return None;
        }
        let mut parts = Vec::with_capacity(N);
        while let Some((length, after)) = rest.split_first_chunk() {
            let (part, after) = after.split_at_checked(usize::from_le_bytes(*length))?;
            parts.push(part.to_vec());
            rest = after;
        }
        // This only decides what is dropped first.
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        parts.try_into().ok()
    }

    /// Stores `parts` under `key`, and drops the entries that were used longest ago to make room.
    pub fn put<const N: usize>(&self, key: &Key, parts: [&[u8]; N]) {
        let Some((path, key)) = self.locate(key) else { return };
        let mut entry = Vec::new();
        for part in parts {
            entry.extend(part.len().to_le_bytes());
            entry.extend(part);
        }
        entry.extend(Key::of((key, &entry[..])).0);
        if let Some(subfolder) = path.parent().filter(|_| entry.len() as u64 <= self.share())
            && toolchain::make_private(subfolder)
            && replace_file(&path, &entry).is_ok()
        {
            // Another writer may be trimming too, and the next one will.
            let _ = trim(subfolder, self.share());
        }
    }

    fn share(&self) -> u64 {
        self.limit / u64::from(SUBFOLDERS)
    }

    /// The entry's file, and the key with the toolchain mixed in.
    fn locate(&self, key: &Key) -> Option<(PathBuf, Key)> {
        let key = Key::of((key, toolchain::identity()?));
        let name: String = key.0.iter().map(|byte| format!("{byte:02x}")).collect();
        let subfolder = self.folder.join(format!("{:02x}", key.0[0] % SUBFOLDERS));
        Some((subfolder.join(name).with_extension(EXTENSION), key))
    }
}

/// Only entries and their drafts are counted and removed, whatever else the folder holds.
fn trim(subfolder: &Path, limit: u64) -> io::Result<()> {
    let is_ours = |file: &fs::DirEntry| {
        let name = file.file_name();
        let mut pieces = name.to_str().unwrap_or_default().split('.');
        pieces.next().is_some_and(|stem| stem.len() == 64) && pieces.next() == Some(EXTENSION)
    };
    let describe = |file: fs::DirEntry| {
        let metadata = file.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), file.path()))
    };
    let mut files: Vec<_> =
        subfolder.read_dir()?.flatten().filter(is_ours).filter_map(describe).collect();
    files.sort();
    let mut total: u64 = files.iter().map(|(_, bytes, _)| bytes).sum();
    for (_, bytes, path) in files {
        if total <= limit {
            break;
        }
        match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => total -= bytes,
        }
    }
    Ok(())
}

struct Digesting(Sha256);

impl Hasher for Digesting {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.clone().finalize().iter().take(8).fold(0, |all, &byte| all << 8 | u64::from(byte))
    }
}
