//! Many launches from many threads leave nothing behind.
//!
//! It is the only test of its program, since it measures the whole process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Barrier;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::{fs, thread};

use kernelsmith::abi::Printer;
use kernelsmith::{Arg, CompileOptions, CompiledKernel, Device, NdRange, args, opencl};

const THREADS: usize = 8;
/// Queues and pools may grow a little. One block that one kind of launch lost would be far more.
const SLACK_BLOCKS: isize = 100;
/// The C library's count includes the freed blocks that each thread keeps at hand.
const SLACK_BYTES: usize = 400 << 10;
/// The heaps of a Vulkan driver and its validation layer vary more.
const DRIVER_SLACK_BYTES: usize = 2 << 20;

const SOURCE: &str = r#"kernel void turn(global int *xs, local int *tile, int prints) {
    size_t i = get_local_id(0);
    tile[i] = xs[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    xs[get_global_id(0)] = tile[i ^ 1] + 1;
    if (prints) printf("%d\n", tile[i]);
}
kernel void count(global int *xs) { xs[get_global_id(0)]++; }"#;

#[test]
fn launches_from_eight_threads_leak_nothing() {
    let mut options = CompileOptions::default();
    options.printf_bytes = 4096;
    // The last two stand for the launcher that all GPUs share, and for a driver.
    for (name, launches) in [("cpu", 100_000), ("sim:ptx", 2_400), ("vulkan", 2_400)] {
        let device = Device::open(name).unwrap().with_printer(Printer::new(|_| ()));
        let program = opencl::compile("leaks.cl", SOURCE, &Default::default()).unwrap();
        let kernels = ["turn", "count"]
            .map(|name| device.compile_with(&program.kernel(name).unwrap(), &options).unwrap());
        let (before, after) =
            around_launches(launches / THREADS, |number| launch(&device, &kernels, number));
        println!("{name}: {before:?}, then {after:?}");
        assert!(after.rust_blocks <= before.rust_blocks + SLACK_BLOCKS, "{name}");
        let slack = if name == "vulkan" { DRIVER_SLACK_BYTES } else { SLACK_BYTES };
        assert!(after.heap_bytes <= before.heap_bytes + slack, "{name}");
        assert!(after.mappings <= before.mappings + THREADS, "{name}");
        assert!(
            after.threads <= before.threads && after.descriptors <= before.descriptors,
            "{name}"
        );
    }
}

/// Takes turns at a buffer, a slice, printing, a fault, a refusal, and an event that is dropped.
fn launch(device: &Device, [turn, count]: &[CompiledKernel; 2], number: usize) {
    let (mut xs, groups) = ([1, 2, 3, 4], NdRange::new([4]).with_local([2]));
    match number % 6 {
        0 => {
            let buffer = device.buffer(&xs).unwrap();
            count.launch(4, args![&buffer]).unwrap().wait().unwrap();
            assert_eq!(buffer.to_vec().unwrap(), [2, 3, 4, 5]);
        }
        kind @ (1 | 2) => {
            let args = args![&mut xs, Arg::Local(8), i32::from(kind == 2)];
            turn.launch(groups, args).unwrap().wait().unwrap();
            assert_eq!(xs, [3, 2, 5, 4]);
        }
        3 => assert!(count.launch(8, args![&mut xs]).and_then(|event| Ok(event.wait()?)).is_err()),
        4 => assert!(count.launch(4, args![1.5f32]).is_err()),
        _ => drop(count.launch(4, args![&mut xs]).unwrap()),
    }
}

/// What the process holds after each thread has warmed up, and after it has done `each` more.
fn around_launches(each: usize, launch: impl Fn(usize) + Sync) -> (Usage, Usage) {
    let meeting = Barrier::new(THREADS + 1);
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                // A thread that fails must still come to the meetings.
                let outcomes = [120, each].map(|count| {
                    let work = std::panic::AssertUnwindSafe(|| (0..count).for_each(&launch));
                    let outcome = std::panic::catch_unwind(work);
                    meeting.wait();
                    meeting.wait();
                    outcome
                });
                assert!(outcomes.iter().all(Result::is_ok));
            });
        }
        let measure = || {
            meeting.wait();
            let usage = Usage::now();
            meeting.wait();
            usage
        };
        (measure(), measure())
    })
}

#[derive(Debug)]
struct Usage {
    rust_blocks: isize,
    heap_bytes: usize,
    mappings: usize,
    threads: usize,
    descriptors: usize,
}

impl Usage {
    #[expect(unsafe_code, reason = "asks the C library, whose heap Rust, LLVM and drivers share")]
    fn now() -> Self {
        let entries = |folder| fs::read_dir(folder).unwrap().count();
        // SAFETY: the call takes nothing, and only reads the allocator's state.
        let heap = unsafe { libc::mallinfo2() };
        Self {
            rust_blocks: ALLOCATOR.0.load(Relaxed),
            heap_bytes: heap.uordblks + heap.hblkhd,
            mappings: fs::read_to_string("/proc/self/maps").unwrap().lines().count(),
            threads: entries("/proc/self/task"),
            descriptors: entries("/proc/self/fd"),
        }
    }
}

/// The system's allocator, with a count of the blocks in use.
struct Counting(AtomicIsize);

#[global_allocator]
static ALLOCATOR: Counting = Counting(AtomicIsize::new(0));

#[expect(unsafe_code, reason = "wraps the system's allocator")]
// SAFETY: each call is passed on as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(1, Relaxed);
        // SAFETY: the two contracts are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(1, Relaxed);
        // SAFETY: the two contracts are the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(1, Relaxed);
        // SAFETY: the two contracts are the same.
        unsafe { System.dealloc(block, layout) }
    }
}
