//! Shares a launch's work-groups among threads.
//!
//! The groups are cut into one run for each thread, so that a thread works on neighbouring data,
//! and on the same data in each launch. It takes batches from the front of its run, smaller ones
//! towards the end, and then helps with the others' runs.
//!
//! The calling thread works too, and waits for the groups, not for the threads. So a helper that is
//! slow to wake costs nothing, and a launch ends even if the pool is busy. Unlike `rayon::scope`,
//! waiting runs no other task, which could ask for a buffer that this launch has locked.
//!
//! Waking a thread takes longer than a small launch does. A kernel that was quick last time
//! therefore starts alone, and calls for help only if its first groups turn out slow.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ir_core::abi::DeviceError;
use rayon::ThreadPool;

use super::call::Call;
use super::memory::Block;

/// Less work than this is not worth waking a thread for.
const WORTH_SHARING: Duration = Duration::from_micros(25);
/// A launch that starts alone looks at the clock after this fraction of its groups.
const PROBE_FRACTION: u64 = 8;
/// The largest batch, as a fraction of a run.
const BATCHES_PER_RUN: u64 = 32;
/// How long the caller spins for the last batches before it sleeps.
const SPIN: Duration = Duration::from_micros(100);
/// A thread keeps its memory for the next launch, up to this size.
const MAX_KEPT_BYTES: usize = 64 << 20;

/// The threads that launches run on.
#[derive(Clone, Debug)]
pub(super) enum Workers {
    /// The pool that the caller runs in, or else rayon's global one.
    Current,
    Pool(Arc<ThreadPool>),
}

impl Workers {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::Current => rayon::current_num_threads(),
            Self::Pool(pool) => pool.current_num_threads(),
        }
    }

    /// Runs all `groups`, which hold `items` work-items, and returns when they have finished.
    ///
    /// # Safety
    ///
    /// Until then, `call` is fit for [`Call::run`].
    pub(super) unsafe fn run(
        &self,
        call: Call,
        groups: u64,
        items: u64,
        cost: &CostEstimate,
    ) -> Result<(), DeviceError> {
        with_worker_memory(call.worker_bytes, |memory| {
            let threads = groups.min(call.max_threads as u64);
            // SAFETY: the caller vouches for `call`, and the memory has its size.
            let mut run_here = |groups| unsafe { call.run(memory, groups) };
            if threads == 1 {
                return run_here(0..groups);
            }
            let (start, mut next) = (Instant::now(), 0);
            if cost.of(items) < WORTH_SHARING {
                next = groups.div_ceil(PROBE_FRACTION);
                run_here(0..next);
                if start.elapsed() * (PROBE_FRACTION as u32) < 2 * WORTH_SHARING {
                    run_here(next..groups);
                    return cost.record(start.elapsed(), items);
                }
            }
            let job = Arc::new(Job::new(call, next..groups, threads));
            for helper in 1..threads as usize {
                let job = Arc::clone(&job);
                self.spawn(move || {
                    // A helper without memory leaves the work to the others.
                    let _ = with_worker_memory(job.call.worker_bytes, |memory| {
                        // SAFETY: the launch waits below until every group has finished.
                        unsafe { job.work(helper, memory) }
                    });
                });
            }
            let working = Instant::now();
            // SAFETY: as above.
            let done_here = unsafe { job.work(0, memory) };
            // The time to wake the helpers is left out, or a quick kernel would never look quick.
            let share = done_here as f64 / groups as f64;
            cost.record(working.elapsed(), (items as f64 * share) as u64);
            job.wait();
        })
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Current => rayon::spawn(task),
            Self::Pool(pool) => pool.spawn(task),
        }
    }
}

/// How long one work-item of a kernel took in its last launch, in picoseconds.
pub(super) struct CostEstimate(AtomicU64);

impl CostEstimate {
    fn of(&self, items: u64) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed).saturating_mul(items) / 1000)
    }

    fn record(&self, elapsed: Duration, items: u64) {
        let picoseconds = (elapsed.as_nanos() as u64).saturating_mul(1000);
        self.0.store(picoseconds.checked_div(items).unwrap_or(u64::MAX).max(1), Relaxed);
    }
}

impl Default for CostEstimate {
    /// An unknown kernel counts as slow.
    fn default() -> Self {
        Self(AtomicU64::new(u64::MAX))
    }
}

/// The groups of one launch that are still to do.
struct Job {
    call: Call,
    runs: Vec<Run>,
    largest_batch: u64,
    unfinished: AtomicU64,
    sleeper: Mutex<()>,
    finished: Condvar,
}

/// One thread's groups, on a cache line of their own.
#[repr(align(128))]
struct Run {
    next: AtomicU64,
    end: u64,
}

impl Job {
    fn new(call: Call, groups: Range<u64>, threads: u64) -> Self {
        let count = groups.end - groups.start;
        let bound = |run: u64| groups.start + (count.div_ceil(threads) * run).min(count);
        let run = |run| Run { next: AtomicU64::new(bound(run)), end: bound(run + 1) };
        Self {
            call,
            runs: (0..threads).map(run).collect(),
            largest_batch: (count / (threads * BATCHES_PER_RUN)).max(1),
            unfinished: AtomicU64::new(count),
            sleeper: Mutex::new(()),
            finished: Condvar::new(),
        }
    }

    /// Runs groups until none is left to claim, and tells how many that were.
    ///
    /// # Safety
    ///
    /// The call is fit for [`Call::run`] with `memory` for as long as any group is unfinished.
    unsafe fn work(&self, home: usize, memory: &mut [u8]) -> u64 {
        let mut done = 0;
        for run in self.runs[home..].iter().chain(&self.runs[..home]) {
            while let Some(batch) = run.claim(self.largest_batch) {
                done += batch.end - batch.start;
                // SAFETY: the batch is still unfinished.
                unsafe { self.call.of_thread(home).run(memory, batch) };
            }
        }
        // Streaming stores are not ordered by the release below.
        // SAFETY: every x86-64 processor has SSE.
        unsafe { std::arch::x86_64::_mm_sfence() };
        if done > 0 && self.unfinished.fetch_sub(done, AcqRel) == done && home != 0 {
            drop(self.sleeper.lock());
            self.finished.notify_one();
        }
        done
    }

    fn wait(&self) {
        let running = || self.unfinished.load(Acquire) != 0;
        let start = Instant::now();
        while running() && start.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        let sleeper = self.sleeper.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.finished.wait_while(sleeper, |()| running()));
    }
}

impl Run {
    fn claim(&self, largest: u64) -> Option<Range<u64>> {
        let end_of_batch = |next: u64| next + ((self.end - next) / 4).clamp(1, largest);
        let advance = |next| (next < self.end).then(|| end_of_batch(next));
        let start = self.next.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(start..end_of_batch(start))
    }
}

/// Lends out this thread's memory, with at least `bytes` bytes of unspecified content.
fn with_worker_memory<T>(bytes: u64, work: impl FnOnce(&mut [u8]) -> T) -> Result<T, DeviceError> {
    thread_local! {
        static KEPT: Cell<Option<Block>> = const { Cell::new(None) };
    }
    // `try_with` fails in a thread that is shutting down, which then just keeps nothing.
    let kept = KEPT.try_with(Cell::take).ok().flatten().filter(|kept| kept.len() as u64 >= bytes);
    let mut memory = kept.map_or_else(|| Block::guarded(bytes), Ok)?;
    let result = work(&mut memory);
    if memory.len() <= MAX_KEPT_BYTES {
        let _ = KEPT.try_with(|kept| kept.set(Some(memory)));
    }
    Ok(result)
}
