//! Tells the time that LLVM takes from the toolkit's own.

use std::cell::Cell;
use std::time::Duration;

thread_local! {
    static IN_LLVM: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// This thread's CPU time so far, outside LLVM's passes and code generators.
pub fn own_cpu_time() -> Duration {
    thread_time().saturating_sub(IN_LLVM.get())
}

pub(super) fn in_llvm<T>(work: impl FnOnce() -> T) -> T {
    let start = thread_time();
    let result = work();
    IN_LLVM.set(IN_LLVM.get() + thread_time().saturating_sub(start));
    result
}

fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
