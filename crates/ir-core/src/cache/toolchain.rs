//! Tells builds of the toolkit apart, and says which folders may be trusted with code.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::sync::OnceLock;

use super::Key;

/// What changes when a file is replaced or written to. It stands for a tool in a [`Key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileStamp {
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
}

impl FileStamp {
    /// The stamp of the file that `path` leads to.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self {
            inode: file.ino(),
            bytes: file.len(),
            changed: (file.mtime(), file.mtime_nsec()),
        })
    }

    /// The stamp of the program that a command of this name would start.
    pub fn of_program(name: impl AsRef<Path>) -> Option<Self> {
        let name = name.as_ref();
        if name.components().count() > 1 {
            return Self::of(name);
        }
        std::env::split_paths(&std::env::var_os("PATH")?)
            .find_map(|folder| Self::of(folder.join(name)))
    }
}

/// A digest of the files that this crate's code and LLVM's were loaded from. A version number would
/// miss a patched build. There is none if either file has been replaced since.
pub(super) fn identity() -> Option<Key> {
    static IDENTITY: OnceLock<Option<Key>> = OnceLock::new();
    *IDENTITY.get_or_init(|| {
        let maps = fs::read_to_string("/proc/self/maps").ok()?;
        let ours = identity as fn() -> _ as usize;
        let llvm = llvm_sys::core::LLVMGetVersion as unsafe extern "C" fn(_, _, _) as usize;
        let stamp =
            |address| maps.lines().find_map(|line| file_at(line, address)).and_then(FileStamp::of);
        Some(Key::of((stamp(ours)?, stamp(llvm)?)))
    })
}

/// The file that a line of the process's memory map puts at `address`.
fn file_at(line: &str, address: usize) -> Option<&str> {
    let (start, end) = line.split_once(' ')?.0.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    line.find('/').filter(|_| range.contains(&address)).map(|at| &line[at..])
}

/// Whether this user alone can write to the folder.
pub(super) fn is_private(folder: &Path) -> bool {
    let user = fs::metadata("/proc/self").map(|own| own.uid()).ok();
    fs::metadata(folder).is_ok_and(|found| Some(found.uid()) == user && found.mode() & 0o022 == 0)
}

pub(super) fn make_private(folder: &Path) -> bool {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok() && is_private(folder)
}
