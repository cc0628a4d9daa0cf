//! The two files in which Linux's `perf` looks for JIT code: the map and the dump.
//!
//! The formats are in the kernel's `tools/perf/Documentation`, as `jit-interface.txt` and
//! `jitdump-specification.txt`.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{process, ptr};

use super::Symbolizer;

const DUMP_MAGIC: u32 = 0x4a69_5444;
const DUMP_HEADER_BYTES: u32 = 40;
const RECORD_HEADER_BYTES: usize = 16;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

pub(super) fn append_to_map(code: &Symbolizer) -> io::Result<()> {
    static MAP: Mutex<Option<File>> = Mutex::new(None);
    let lines = code.routines().into_iter().map(|routine| {
        let name = routine.name.replace('\n', " ");
        format!("{:x} {:x} {name}\n", routine.range.start, routine.range.len())
    });
    let open = || create(Path::new(&format!("/tmp/perf-{}.map", process::id())));
    append(&MAP, open, lines.collect::<String>().as_bytes())
}

/// The code is loaded for the whole call.
pub(super) fn append_to_dump(code: &Symbolizer) -> io::Result<()> {
    static DUMP: Mutex<Option<File>> = Mutex::new(None);
    static FUNCTIONS: AtomicU64 = AtomicU64::new(0);
    let mut records = Vec::new();
    for routine in code.routines() {
        let (start, len) = (routine.range.start as u64, routine.range.len());
        // A function's lines come before its code.
        let lines = code.lines(&routine.range);
        if !lines.is_empty() {
            let mut body = Fields::default().u64(start).u64(lines.len() as u64);
            for (address, loc) in lines {
                body = body.u64(address as u64).u32(loc.line).u32(0).text(&loc.file);
            }
            records.extend(body.into_record(DEBUG_INFO));
        }
        let first = ptr::with_exposed_provenance(routine.range.start);
        // SAFETY: the function lies in loaded, readable code. `gettid` has no precondition.
        let (bytes, thread) = unsafe { (std::slice::from_raw_parts(first, len), libc::gettid()) };
        let body = Fields::default().u32(process::id()).u32(thread as u32).u64(start).u64(start);
        let body = body.u64(len as u64).u64(FUNCTIONS.fetch_add(1, Ordering::Relaxed));
        records.extend(body.text(routine.name).bytes(bytes).into_record(CODE_LOAD));
    }
    append(&DUMP, open_dump, &records)
}

fn open_dump() -> io::Result<File> {
    let folder = std::env::var_os("JITDUMPDIR").map_or_else(std::env::temp_dir, PathBuf::from);
    let mut file = create(&folder.join(format!("jit-{}.dump", process::id())))?;
    let header = Fields::default().u32(DUMP_MAGIC).u32(1).u32(DUMP_HEADER_BYTES);
    let header = header.u32(object::elf::EM_X86_64.into()).u32(0).u32(process::id());
    file.write_all(&header.u64(now()).u64(0).0)?;
    // perf learns of the file by seeing it mapped as code.
    let (access, fd) = (libc::PROT_READ | libc::PROT_EXEC, file.as_raw_fd());
    // SAFETY: a new mapping disturbs nothing, and this one is never used.
    match unsafe { libc::mmap(ptr::null_mut(), 4096, access, libc::MAP_PRIVATE, fd, 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        _ => Ok(file),
    }
}

fn append(
    file: &Mutex<Option<File>>,
    open: impl FnOnce() -> io::Result<File>,
    bytes: &[u8],
) -> io::Result<()> {
    let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
    match &mut *file {
        Some(file) => file.write_all(bytes),
        None => file.insert(open()?).write_all(bytes),
    }
}

/// Replaces an earlier process's file, without following a link that someone left in its place.
fn create(path: &Path) -> io::Result<File> {
    let _ = fs::remove_file(path);
    let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    File::create_new(path).map_err(named)
}

/// The clock that `perf record -k 1` uses, in nanoseconds.
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the struct is live.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u32(self, value: u32) -> Self {
        self.bytes(&value.to_ne_bytes())
    }

    fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_ne_bytes())
    }

    fn text(self, text: &str) -> Self {
        self.bytes(text.as_bytes()).bytes(&[0])
    }

    fn into_record(self, kind: u32) -> Vec<u8> {
        let len = (RECORD_HEADER_BYTES + self.0.len()) as u32;
        Self::default().u32(kind).u32(len).u64(now()).bytes(&self.0).0
    }
}
