//! Calls a compiled kernel's entry.
#![allow(unsafe_code)]

use std::arch::asm;
use std::ops::Range;

use spmd_vectorize::Grid;

/// The "flush to zero" and "denormals are zero" bits of MXCSR.
const FLUSH_BITS: u32 = 0x8040;

type Entry = unsafe extern "C" fn(*const u64, *const Grid, *mut u8, u64, u64);

/// All that the threads of one launch share.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) entry: *const u8,
    pub(super) args: *const u64,
    /// The slots from one thread's arguments to the next one's.
    pub(super) thread_stride: usize,
    /// The number of threads that may run, for each of which there are arguments.
    pub(super) max_threads: usize,
    pub(super) grid: *const Grid,
    pub(super) worker_bytes: u64,
    pub(super) flush_denormals: bool,
}

// SAFETY: the pointers are only used in `run`, whose caller answers for them on any thread.
unsafe impl Send for Call {}
// SAFETY: as above.
unsafe impl Sync for Call {}

impl Call {
    /// The call with the arguments of one of the threads.
    pub(super) fn of_thread(self, thread: usize) -> Self {
        Self { args: self.args.wrapping_add(thread * self.thread_stride), ..self }
    }

    /// Runs some of the work-groups.
    ///
    /// # Safety
    ///
    /// The code, the slots and the grid are alive and fit each other, the kernel has no undefined
    /// behaviour on them, and `memory` is aligned and has `worker_bytes` bytes.
    pub(super) unsafe fn run(&self, memory: &mut [u8], groups: Range<u64>) {
        let memory = memory.as_mut_ptr();
        if !self.flush_denormals {
            // SAFETY: the caller vouches for the entry and its arguments.
            return unsafe {
                let entry = std::mem::transmute::<*const u8, Entry>(self.entry);
                entry(self.args, self.grid, memory, groups.start, groups.end);
            };
        }
        let mut control = [0u32; 2];
        // SAFETY: as above. Rust code must never run with a changed MXCSR, so one block sets it,
        // makes the call and restores it. The callee keeps r12.
        unsafe {
            asm!(
                "stmxcsr [r12]",
                "stmxcsr [r12 + 4]",
                "or dword ptr [r12 + 4], {bits}",
                "ldmxcsr [r12 + 4]",
                "call {entry}",
                "ldmxcsr [r12]",
                bits = const FLUSH_BITS,
                entry = in(reg) self.entry,
                in("r12") control.as_mut_ptr(),
                in("rdi") self.args,
                in("rsi") self.grid,
                in("rdx") memory,
                in("rcx") groups.start,
                in("r8") groups.end,
                clobber_abi("C"),
            );
        }
    }
}
