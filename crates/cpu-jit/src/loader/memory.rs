//! Pages for code, and the count of how many are held.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, ptr};

use crate::{Error, Result};

/// The size of a page on x86-64.
pub(super) const PAGE: usize = 4096;

static BYTES_HELD: AtomicUsize = AtomicUsize::new(0);

/// The bytes of code and data that all engines of this process hold, in whole pages.
#[doc(alias = "total_jit_memory_held")]
pub fn total_bytes_held() -> usize {
    BYTES_HELD.load(Ordering::Relaxed)
}

/// Zeroed, writable pages that are still being filled.
pub(super) struct Draft(Mapping);

/// Pages of this process, which are given back on drop.
pub(super) struct Mapping {
    /// What was mapped, which is more than `used` if that is aligned to more than a page.
    whole: Range<usize>,
    used: Range<usize>,
    /// Whether the addresses stay reserved once the memory behind them is given back.
    pub(super) retires_addresses: bool,
}

impl Draft {
    /// `len` is a multiple of the page size, and `align` a power of two.
    pub(super) fn new(len: usize, align: usize) -> Result<Self> {
        let size = len + align.saturating_sub(PAGE);
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Error::system("allocate memory for code", &io::Error::last_os_error()));
        }
        BYTES_HELD.fetch_add(len, Ordering::Relaxed);
        let start = start.expose_provenance();
        let aligned = start.next_multiple_of(align);
        let (whole, used) = (start..start + size, aligned..aligned + len);
        Ok(Self(Mapping { whole, used, retires_addresses: false }))
    }

    pub(super) fn address(&self) -> usize {
        self.0.used.start
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the pages are mapped, writable and ours alone until `seal` consumes the draft.
        unsafe { std::slice::from_raw_parts_mut(pointer(self.address()).cast(), self.0.used.len()) }
    }

    /// Makes the bytes before `code_end` executable, and those before `constants_end` read-only.
    pub(super) fn seal(self, code_end: usize, constants_end: usize) -> Result<Mapping> {
        assert!(code_end <= constants_end && constants_end <= self.0.used.len());
        let code = (0..code_end, libc::PROT_READ | libc::PROT_EXEC);
        for (part, access) in [code, (code_end..constants_end, libc::PROT_READ)] {
            let start = pointer(self.address() + part.start);
            // SAFETY: the pages are part of our mapping, and nothing refers to them.
            if !part.is_empty() && unsafe { libc::mprotect(start, part.len(), access) } != 0 {
                return Err(Error::system("make code executable", &io::Error::last_os_error()));
            }
        }
        Ok(self.0)
    }
}

impl Mapping {
    pub(super) fn range(&self) -> Range<usize> {
        self.used.clone()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (start, len) = (pointer(self.whole.start), self.whole.len());
        let reserve = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the mapping is ours, and whoever calls into it holds a handle on it.
        unsafe {
            if !self.retires_addresses
                || libc::mmap(start, len, libc::PROT_NONE, reserve, -1, 0) == libc::MAP_FAILED
            {
                libc::munmap(start, len);
            }
        }
        BYTES_HELD.fetch_sub(self.used.len(), Ordering::Relaxed);
    }
}

unsafe extern "C" {
    fn __register_frame(table: *mut c_void);
    fn __deregister_frame(table: *mut c_void);
}

/// An `.eh_frame` section that the process's unwinder knows, so that panics and backtraces can
/// pass through its code.
pub(super) struct UnwindTable(usize);

impl UnwindTable {
    /// # Safety
    /// A well-formed, terminated table is at `address` for as long as the result lives.
    pub(super) unsafe fn register(address: usize) -> Self {
        // SAFETY: the caller vouches for the table.
        unsafe { __register_frame(pointer(address)) };
        Self(address)
    }
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        // SAFETY: the table was registered once, and is still there.
        unsafe { __deregister_frame(pointer(self.0)) };
    }
}

fn pointer(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}
