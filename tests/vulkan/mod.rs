//! What is particular to Vulkan devices. `sim` is the judge.

mod arithmetic;
mod images;
mod wgpu;

use std::sync::{Arc, Mutex};

use kernelsmith::abi::vulkan::Features;
use kernelsmith::abi::{Executable, Printer};
use kernelsmith::gpu::Gpu;
use kernelsmith::gpu::vulkan::Vulkan;
use kernelsmith::{Arg, CompileOptions, Device, Kernel, NdRange, Result, args, opencl};

fn kernel(source: &str) -> Kernel {
    let options = "-cl-std=CL3.0".parse().unwrap();
    opencl::compile("k.cl", source, &options).unwrap().sole_kernel().unwrap()
}

fn device(driver: Vulkan) -> Device {
    Gpu::new(driver).try_into().unwrap()
}

fn driver() -> Vulkan {
    Vulkan::open(0).unwrap()
}

fn noise(len: u32) -> Vec<u32> {
    (1..=len).map(|i| i.wrapping_mul(0x9e37_79b9)).collect()
}

/// Runs a kernel whose one parameter is `global uint *`, on noise.
fn run(device: &Device, kernel: &Kernel, range: NdRange, len: u32) -> Result<Vec<u32>> {
    let mut xs = noise(len);
    device.compile(kernel)?.launch(range, args![&mut xs])?.wait()?;
    Ok(xs)
}

fn agrees_with_sim(device: &Device, source: &str, range: NdRange, len: u32) {
    let (kernel, sim) = (kernel(source), Device::open("sim").unwrap());
    assert_eq!(run(device, &kernel, range, len).unwrap(), run(&sim, &kernel, range, len).unwrap());
}

#[test]
fn the_least_device_computes_with_long_and_char() {
    let source = "kernel void k(global uint *xs) {
        size_t i = get_global_id(0);
        global ulong *pair = (global ulong *)xs + 2 * i;
        ulong a = pair[0], b = pair[1] >> (2 * i);
        pair[0] = a / (b | 1) + mul_hi(a, b) + (ulong)((long)a % (long)(b | 1)) + clz(b);
        pair[1] = (ulong)(float)(a >> 1);
        ((global char *)pair)[9] -= 3;
    }";
    let mut least = Features::default();
    least.truncates_loops = driver().features().truncates_loops;
    least.max_push_constant_bytes = 0;
    agrees_with_sim(&device(driver().with_features(least)), source, 32.into(), 128);
}

#[test]
fn a_barrier_in_an_irreducible_loop_keeps_the_group_together() {
    let source = "kernel void k(global uint *xs) {
        local uint tile[24];
        uint i = get_local_id(0), x = xs[get_global_id(0)], round = 0;
        if (get_group_id(0) & 1) goto middle;
    top:
        tile[i] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        x += tile[(i + 9) % 24];
        barrier(CLK_LOCAL_MEM_FENCE);
    middle:
        if (x & 4) x ^= x >> 3;
        if (++round < 4) goto top;
        xs[get_global_id(0)] = x;
    }";
    agrees_with_sim(&device(driver()), source, NdRange::from(48).with_local([24]), 48);
}

#[test]
fn a_range_may_exceed_the_dispatch_limit() {
    let source = "kernel void k(global uint *xs) {
        xs[get_global_id(1)] = get_group_id(1) + get_num_groups(1);
    }";
    let range = NdRange::from([1, 70_000]).with_local([1, 1]);
    let xs = run(&device(driver()), &kernel(source), range, 70_000).unwrap();
    assert!(xs.into_iter().eq(70_000..140_000));
}

#[test]
fn a_long_loop_is_right_or_is_an_error() {
    let source = "kernel void k(global uint *xs) {
        uint x = 1;
        for (uint i = 0; i < xs[0] % 2 + 99999; i++) x = x * 3 + i;
        xs[1] = x;
    }";
    let right = (0..100_000).fold(1u32, |x, i| x.wrapping_mul(3).wrapping_add(i));
    match run(&device(driver()), &kernel(source), 1.into(), 2) {
        Ok(xs) => assert_eq!(xs[1], right),
        Err(error) => {
            assert!(driver().features().truncates_loops, "{error}");
            assert!(error.to_string().contains("cut a loop short"), "{error}");
        }
    }
}

#[test]
fn values_outlive_a_loop_that_lanes_leave_at_different_times() {
    let source = "kernel void k(global uint *xs) {
        uint i = get_global_id(0), round = 0, last;
        do {
            last = atomic_add(&xs[i], xs[32 + round]) * 31 + round;
            mem_fence(CLK_GLOBAL_MEM_FENCE);
        } while (round++ < i / 8 + i % 3);
        xs[48 + i] = last;
    }";
    agrees_with_sim(&device(driver()), source, NdRange::from(32).with_local([32]), 80);
}

#[test]
fn only_work_items_count_a_loop_with_a_barrier() {
    let source = "kernel void k(global uint *xs) {
        uint x = xs[get_global_id(0)];
        for (uint round = xs[15] ? 3 : 0; round < 5; round++) {
            barrier(CLK_GLOBAL_MEM_FENCE);
            x = x * 3 + xs[10 + round];
        }
        xs[get_global_id(0)] = x;
    }";
    agrees_with_sim(&device(driver()), source, NdRange::from(10).with_local([10]), 16);
}

#[test]
fn work_items_take_a_lock_in_turn() {
    let source = "kernel void k(volatile global uint *xs) {
        local uint lock;
        if (get_local_id(0) == 0) lock = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (bool done = false; !done;) {
            if (atomic_cmpxchg(&lock, 0, 1) == 0) {
                xs[0] += get_local_id(0);
                atomic_xchg(&lock, 0);
                done = true;
            }
        }
    }";
    let xs = run(&device(driver()), &kernel(source), NdRange::from(16).with_local([16]), 1);
    assert_eq!(xs.unwrap(), [noise(1)[0] + 120]);
}

#[test]
fn pointers_into_one_buffer_compare_by_their_places() {
    let source = "kernel void k(global int *out, global int *a, global int *b) {
        *out = (a == b) + 2 * (a + 100 == b) + 4 * (a < b && b < a + 200) + 8 * (a == out);
    }";
    let device = device(driver());
    let compiled = device.compile(&kernel(source)).unwrap();
    let [out, xs, ys] = [(); 3].map(|()| device.zeros::<i32>(200).unwrap());
    for (b, right) in [(&xs, 1), (&xs.slice(100..).unwrap(), 6), (&ys, 0)] {
        compiled.launch(1, args![&out, &xs, b]).unwrap().wait().unwrap();
        assert_eq!(out.to_vec().unwrap()[0], right);
    }
}

#[test]
fn zeros_keep_their_signs() {
    let source = "kernel void k(global uint *xs) {
        xs += 4 * get_global_id(0);
        float x = (int)xs[0] >> 29;
        xs[0] = as_uint(x * 0.0f);
        xs[1] = as_uint(-x + 0.0f) ^ as_uint(x * get_local_id(1)) >> 1;
        xs[2] = as_uint(pow(x, (float)(xs[2] >> 31)));
        xs[3] = as_uint(fmin(0.0f / x, 1.0f));
    }";
    agrees_with_sim(&device(driver()), source, 32.into(), 128);
}

#[test]
fn narrow_stores_and_float_additions_work_with_and_without_the_features() {
    let source = "kernel void k(global uint *xs) {
        size_t i = get_global_id(0);
        ((global char *)xs)[i] += 3;
        ((global short *)(xs + 16))[i] ^= i;
        vstore3((uchar3)(i, 1, 2), i, (global uchar *)(xs + 48));
        ((global uint4 *)(xs + 96))[i] = ((global uint4 *)(xs + 96))[i].wzyx + 1;
    }";
    let add = "define spir_kernel void @k(ptr addrspace(1) %xs) {
        %old = atomicrmw fadd ptr addrspace(1) %xs, float 0.5 monotonic
        ret void
    }";
    let add = Kernel::new(kernelsmith::ir::Module::parse("k.ll", add).unwrap()).unwrap();
    let mut lesser = driver().features().clone();
    (lesser.narrow_storage, lesser.float_atomics) = (false, false);
    for device in [device(driver()), device(driver().with_features(lesser))] {
        agrees_with_sim(&device, source, 61.into(), 96 + 4 * 61);
        let sum = device.buffer(&[1.0f32]).unwrap();
        let arg = Arg::Buffer { buffer: sum.as_raw(), data_type: None };
        device.compile(&add).unwrap().launch(100, &mut [arg]).unwrap().wait().unwrap();
        assert_eq!(sum.to_vec().unwrap(), [51.0]);
    }
}

#[test]
fn a_kernel_prints_and_keeps_its_variables() {
    let source = r#"constant int primes[40] = {2, 3, 5, [39] = 7};
        global int launches = 40;
        kernel void k(char tag) {
            if (get_global_id(0) == 69999) printf("%c %d %d\n", tag, ++launches, primes[tag % 40]);
        }"#;
    let printed = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&printed);
    let printer = Printer::new(move |text| sink.lock().unwrap().extend_from_slice(text));
    let compiled = device(driver()).with_printer(printer).compile(&kernel(source)).unwrap();
    for tag in [b'y', b'w'] {
        compiled.launch(70_000, args![tag.cast_signed()]).unwrap().wait().unwrap();
    }
    assert_eq!(*printed.lock().unwrap(), b"y 41 3\nw 42 7\n");
}

#[test]
#[expect(unsafe_code, reason = "clspv's reflection cannot describe checks")]
fn a_kernel_with_clspv_reflection_runs_on_whole_buffers() {
    let kernel = kernel(
        "kernel void k(global uint *xs, global uint *unused, int n) { xs[get_global_id(0)] = n; }",
    );
    let device = device(driver()).with_vulkan_options(|it| it.embed_reflection = true).unwrap();
    let compiled = device.compile_with(&kernel, &CompileOptions::unchecked()).unwrap();
    let xs = device.zeros::<u32>(4).unwrap();
    // SAFETY: each buffer that is written has three elements or more.
    let launch = |args: &mut [Arg<'_>]| unsafe { compiled.launch_unchecked(3, args) };
    launch(args![&xs, &xs, 7i32]).unwrap().wait().unwrap();
    assert_eq!(xs.to_vec().unwrap(), [7, 7, 7, 0]);
    assert!(launch(args![&xs.slice(1..).unwrap(), &xs, 7i32]).is_err());
    assert!(launch(args![&xs, Arg::Null, 7i32]).is_err());
}

#[test]
fn a_misaligned_buffer_is_refused() {
    let device = device(driver());
    let compiled = device.compile(&kernel("kernel void k(global uint *xs) { xs[0] = 1; }"));
    let buffer = device.zeros::<u32>(4).unwrap().as_raw().slice(2, 8).unwrap();
    let launched =
        compiled.unwrap().launch(1, &mut [Arg::Buffer { buffer: &buffer, data_type: None }]);
    assert!(launched.unwrap_err().to_string().contains("`xs` must start at a multiple of 4"));
}

#[test]
fn a_launch_must_fit_the_sizes_that_were_built_in() {
    let source = "kernel void k(local int *tile) { tile[get_local_id(0)] = 1; }";
    let mut options = kernelsmith::vulkan::Options::new(driver().features().clone().into());
    (options.group_size, options.local_bytes) = (Some([4, 1, 1]), vec![(0, 16)]);
    let binary = kernelsmith::vulkan::compile(&kernel(source), &options, &Default::default());
    #[expect(unsafe_code, reason = "loads compiled code")]
    // SAFETY: the binary comes straight from the back end.
    let loaded = unsafe { Gpu::new(driver()).load(&binary.unwrap()) }.unwrap();
    let launch = |items: usize, bytes| loaded.launch(items, args![Arg::Local(bytes)])?.wait();
    launch(8, 16).unwrap();
    assert!(launch(7, 16).is_err());
    assert!(launch(8, 32).unwrap_err().to_string().contains("built for 16 bytes"));
}

#[test]
fn conditions_nest_to_any_depth() {
    let open = |level| format!("if (n % 97 > {level}) {{ x = x / (i + 1) + n;");
    let body: String = (0..82).map(open).chain(["} else x ^= 5; x *= 3;".repeat(82)]).collect();
    let kernel = kernel(&format!(
        "kernel void k(global uint *xs) {{ uint i = get_global_id(0), n = xs[i], x = n; {body} xs[i] = x; }}"
    ));
    let compiled = device(driver()).compile_with(&kernel, &CompileOptions::unchecked()).unwrap();
    let mut xs = noise(64);
    #[expect(unsafe_code, reason = "checks would take long to compile")]
    // SAFETY: the kernel stays within its 64 elements.
    unsafe { compiled.launch_unchecked(64, args![&mut xs]) }.unwrap().wait().unwrap();
    assert_eq!(xs, run(&Device::open("sim").unwrap(), &kernel, 64.into(), 64).unwrap());
}

#[test]
fn sub_group_functions_involve_only_the_lanes_that_call_them() {
    let kernel = kernel(
        "kernel void k(global uint *xs) {
            uint x = xs[4 * get_global_id(0)];
            xs += 4 * get_global_id(0);
            xs[1] = as_uint(sub_group_reduce_add(-0.0f));
            xs[2] = as_uint(sub_group_scan_exclusive_add(x & 64 ? 1.0f : -0.0f));
            if (x & 32) {
                xs[0] = sub_group_non_uniform_scan_inclusive_add((ulong)x) >> 3;
                xs[3] = sub_group_ballot(x & 16).x + sub_group_non_uniform_reduce_min((char)x);
            }
        }",
    );
    let mut options = CompileOptions::default();
    options.sub_group_size = Some(driver().features().sub_group_size);
    let [got, right] = [device(driver()), Device::open("sim").unwrap()].map(|device| {
        let (mut xs, compiled) = (noise(4 * 42), device.compile_with(&kernel, &options).unwrap());
        let range = NdRange::from(42).with_local([21]);
        compiled.launch(range, args![&mut xs]).unwrap().wait().unwrap();
        xs
    });
    assert_eq!(got, right);
}
