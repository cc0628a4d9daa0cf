//! Aligned, zeroed memory for buffers and workers.
//!
//! A buffer gets a mapping of its own between inaccessible pages, so that unchecked code that runs
//! off its end is stopped before it can damage the heap. Large ones ask for huge pages. They start
//! at staggered offsets, or the same index of every buffer would compete for one cache set.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ir_core::abi::DeviceError;

/// The alignment of every block: that of OpenCL's largest type.
pub(super) const ALIGN: usize = 128;
const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
const GUARD: usize = 1 << 20;
/// From this size on, fresh pages are cheaper than clearing the heap's.
const ALWAYS_MAPPED: u64 = 256 << 10;
/// Linux allows a process 65,530 mappings, and each of ours counts as three.
const MAX_SMALL_MAPPINGS: usize = 4096;

static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

/// Bytes that start at a multiple of [`ALIGN`] and never move.
pub(super) struct Block {
    data: NonNull<u8>,
    len: usize,
    owner: Owner,
}

enum Owner {
    Heap(Layout),
    Mapping { base: *mut libc::c_void, len: usize },
}

// SAFETY: a block owns its memory, as a `Box<[u8]>` does.
unsafe impl Send for Block {}

impl Block {
    /// Zeroed memory, from wherever is quickest.
    pub(super) fn zeroed(bytes: u64) -> Result<Self, DeviceError> {
        let block = if bytes < ALWAYS_MAPPED { Self::on_heap(bytes) } else { Self::mapped(bytes) };
        block.ok_or(DeviceError::OutOfMemory { bytes })
    }

    /// Zeroed memory between guard pages, unless it is small and there are thousands of such.
    pub(super) fn guarded(bytes: u64) -> Result<Self, DeviceError> {
        if MAPPINGS.load(Relaxed) >= MAX_SMALL_MAPPINGS {
            return Self::zeroed(bytes);
        }
        Self::mapped(bytes).ok_or(DeviceError::OutOfMemory { bytes })
    }

    /// The address, for compiled code to read and write through.
    pub(super) fn address(&self) -> u64 {
        self.data.as_ptr().expose_provenance() as u64
    }

    fn on_heap(bytes: u64) -> Option<Self> {
        let len = usize::try_from(bytes).ok()?;
        let layout = Layout::from_size_align(len.max(1), ALIGN).ok()?;
        // SAFETY: the layout's size is not zero.
        let data = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self { data, len, owner: Owner::Heap(layout) })
    }

    fn mapped(bytes: u64) -> Option<Self> {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let len = usize::try_from(bytes).ok().filter(|&len| len < 1 << 56)?;
        let page = if len >= HUGE_PAGE { HUGE_PAGE } else { PAGE };
        let lead = PAGE + SERIAL.fetch_add(1, Relaxed) % 16 * (PAGE + 2 * ALIGN);
        let usable = (lead + len + PAGE).next_multiple_of(page);
        let total = GUARD + page + usable + GUARD;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping replaces nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), total, libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return None;
        }
        MAPPINGS.fetch_add(1, Relaxed);
        let start = base.map_addr(|address| (address + GUARD).next_multiple_of(page));
        let data = NonNull::new(start.cast::<u8>().wrapping_add(lead))?;
        let block = Self { data, len, owner: Owner::Mapping { base, len: total } };
        // SAFETY: the pages lie inside the new mapping.
        unsafe {
            if libc::mprotect(start, usable, libc::PROT_READ | libc::PROT_WRITE) != 0 {
                return None;
            }
            if page == HUGE_PAGE {
                // Only a hint: a system without huge pages refuses it.
                libc::madvise(start, usable, libc::MADV_HUGEPAGE);
            }
        }
        Some(block)
    }
}

impl Deref for Block {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the block owns `len` initialised bytes.
        unsafe { std::slice::from_raw_parts(self.data.as_ptr(), self.len) }
    }
}

impl DerefMut for Block {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the block owns `len` initialised bytes, and is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.data.as_ptr(), self.len) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        match self.owner {
            // SAFETY: the memory was allocated with this layout.
            Owner::Heap(layout) => unsafe { alloc::dealloc(self.data.as_ptr(), layout) },
            Owner::Mapping { base, len } => {
                // SAFETY: the mapping is this block's alone.
                unsafe { libc::munmap(base, len) };
                MAPPINGS.fetch_sub(1, Relaxed);
            }
        }
    }
}
