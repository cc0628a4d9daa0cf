//! Buffers, launches and threads, as a program sees them.

use std::sync::{Arc, Mutex};

use kernelsmith::abi::{DeviceError, Printer};
use kernelsmith::cpu::{Cpu, Isa};
use kernelsmith::{Arg, CompileOptions, Device, Error, Kernel, NdRange, args, opencl};
use rayon::prelude::*;

const ADD: &str = "kernel void add(global int *sums, global const int *terms) {
    size_t i = get_global_id(0);
    sums[i] += terms[i];
}";

fn kernel(source: &str) -> Kernel {
    opencl::compile("k.cl", source, &Default::default()).unwrap().sole_kernel().unwrap()
}

/// One device of each family.
fn families() -> Vec<Device> {
    let mut devices = crate::runner::devices();
    let is_first = |name: &str| !name.contains(':') || name.starts_with("sim:");
    devices.retain(|device| is_first(&device.info().name));
    devices
}

fn cpu() -> Cpu {
    Cpu::new(Isa::Host).unwrap()
}

fn pool(threads: usize) -> Arc<rayon::ThreadPool> {
    Arc::new(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

#[test]
fn buffers_keep_their_contents_and_may_be_passed_twice() {
    for device in families() {
        let add = device.compile(&kernel(ADD)).unwrap();
        let xs = device.buffer(&[1, 2, 3, 4]).unwrap();
        add.launch(4, args![&xs, &xs]).unwrap().wait().unwrap();
        let (front, back) = (xs.slice(..2).unwrap(), xs.slice(2..).unwrap());
        add.launch(2, args![&back, &front]).unwrap().wait().unwrap();
        assert_eq!(xs.to_vec().unwrap(), [2, 4, 8, 12]);
    }
}

#[test]
fn a_sub_range_bounds_the_kernel() {
    for device in families() {
        let add = device.compile(&kernel(ADD)).unwrap();
        let xs = device.zeros::<i32>(8).unwrap();
        let launched = add.launch(4, args![&xs.slice(2..5).unwrap(), &[1; 4]]);
        let error = launched.and_then(|event| Ok(event.wait()?)).unwrap_err().to_string();
        assert!(error.contains("k.cl:3:") && error.contains("`sums`"), "{error}");
        assert_eq!(xs.to_vec().unwrap()[5..], [0; 3]);
    }
}

#[test]
fn a_slice_that_is_lent_for_reading_is_never_written() {
    let source = "kernel void k(global const int *in) { *(global int *)in = 1; }";
    for device in families() {
        let lent = vec![7];
        let launched = device.compile(&kernel(source)).unwrap().launch(1, args![&lent]);
        assert!(launched.and_then(|event| Ok(event.wait()?)).is_err());
        assert_eq!(lent, [7]);
    }
}

#[test]
fn the_safe_launch_refuses_unchecked_code() {
    let add = Device::from(cpu()).compile_with(&kernel(ADD), &CompileOptions::unchecked()).unwrap();
    let error = add.launch(1, args![&mut [0], &[0]]).unwrap_err();
    assert!(matches!(error, Error::Device(DeviceError::Unchecked { .. })), "{error}");
}

#[test]
fn slices_of_vectors_need_only_the_alignment_of_a_scalar() {
    let source = "kernel void k(global float16 *xs, global const float16 *step) {
        xs[get_global_id(0)] += *step;
    }";
    for isa in [Isa::None, Isa::X64, Isa::Host] {
        let device = Device::from(Cpu::new(isa).unwrap());
        let kernel = device.compile_with(&kernel(source), &CompileOptions::unchecked()).unwrap();
        let (mut xs, step) = (vec![0.0f32; 16 * 21], [1.0f32; 20]);
        for start in 0..4 {
            let args = args![&mut xs[start..], &step[start..]];
            #[expect(unsafe_code, reason = "checks would hide the fault")]
            // SAFETY: the slices have room for 20 vectors and for one.
            unsafe { kernel.launch_unchecked(20, args) }.unwrap().wait().unwrap();
        }
        assert_eq!((xs[0], xs[100], xs[322], xs[323]), (1.0, 4.0, 1.0, 0.0));
    }
}

#[test]
fn misaligned_bytes_are_refused() {
    let add = Device::from(cpu()).compile(&kernel(ADD)).unwrap();
    let bytes = &bytemuck::cast_slice::<u32, u8>(&[0; 2])[1..5];
    let error = add.launch(1, args![&mut [0], Arg::Slice { bytes, data_type: None }]).unwrap_err();
    assert!(error.to_string().contains("`terms`") && error.to_string().contains("multiple of 4"));
}

#[test]
fn every_work_item_runs_once_on_any_number_of_threads() {
    let add = kernel(ADD);
    for threads in [1, 2, 7] {
        let add = Device::from(cpu().with_pool(pool(threads))).compile(&add).unwrap();
        for items in [1, 63, 65, 449, 100_003] {
            let (mut sums, ones) = (vec![0; items], vec![1; items]);
            // Later launches know how quick the kernel is, and take other paths.
            for _ in 0..20 {
                add.launch(items, args![&mut sums, &ones]).unwrap().wait().unwrap();
            }
            assert_eq!(sums, vec![20; items], "{items} work-items on {threads} threads");
        }
    }
}

#[test]
fn tasks_of_a_pool_can_launch_on_the_same_buffers() {
    let device = Device::from(cpu());
    let add = device.compile(&kernel(ADD)).unwrap();
    let (sums, ones) = (device.zeros::<i32>(50_000).unwrap(), device.buffer(&[1; 50_000]).unwrap());
    let zeros = device.zeros::<i32>(50_000).unwrap();
    pool(4).install(|| {
        (0..200).into_par_iter().for_each(|_| {
            add.launch(50_000, args![&sums, &ones]).unwrap().wait().unwrap();
            add.launch(50_000, args![&ones, &zeros]).unwrap().wait().unwrap();
        });
    });
    assert_eq!(sums.to_vec().unwrap(), vec![200; 50_000]);
}

#[test]
fn one_kernel_serves_many_group_sizes() {
    let source = "kernel void k(global int *out) { out[get_global_id(0)] = get_local_size(0); }";
    let kernel = Device::from(cpu()).compile(&kernel(source)).unwrap();
    for size in (1..=20).chain([1]) {
        let mut out = vec![0; 3 * size];
        let range = NdRange::from(3 * size).with_local([size]);
        kernel.launch(range, args![&mut out]).unwrap().wait().unwrap();
        assert_eq!(out, vec![size as i32; 3 * size]);
    }
}

#[test]
fn subnormals_are_flushed_only_inside_the_kernel_that_asks() {
    let halve = kernel("kernel void k(global float *xs) { xs[get_global_id(0)] *= 0.5f; }");
    let device = Device::from(cpu().with_pool(pool(2)));
    for (flush, expected) in [(true, 0), (false, 1 << 22)] {
        let mut options = CompileOptions::default();
        options.flush_denormals = flush;
        let mut xs = vec![f32::MIN_POSITIVE; 100_000];
        let halve = device.compile_with(&halve, &options).unwrap();
        halve.launch(xs.len(), args![&mut xs]).unwrap().wait().unwrap();
        assert!(xs.iter().all(|x| x.to_bits() == expected));
        assert_eq!((std::hint::black_box(f32::MIN_POSITIVE) * 0.5).to_bits(), 1 << 22);
    }
}

#[test]
fn printed_text_goes_to_the_devices_printer() {
    let greet = kernel(r#"kernel void k(int n) { printf("%d items\n", n); }"#);
    for device in families() {
        let text = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&text);
        let printer = Printer::new(move |bytes| sink.lock().unwrap().extend_from_slice(bytes));
        let greet = device.with_printer(printer).compile(&greet).unwrap();
        greet.launch(2, args![2]).unwrap().wait().unwrap();
        assert_eq!(*text.lock().unwrap(), b"2 items\n2 items\n");
    }
}

#[test]
fn sizes_beyond_the_limits_are_errors() {
    let scratch = kernel("kernel void k(local int *tile) { tile[0] = 1; }");
    for device in families() {
        assert!(device.zeros::<f64>(usize::MAX / 2).is_err());
        assert!(device.zeros::<u8>(0).unwrap().is_empty());
        let launched = device.compile(&scratch).unwrap().launch(1, args![Arg::Local(u64::MAX)]);
        assert!(launched.unwrap_err().to_string().contains("local memory"));
    }
}

#[test]
fn large_and_small_buffers_start_as_zeros() {
    let device = Device::from(cpu());
    let sizes = [3 << 20].into_iter().chain([100; 5000]);
    for buffer in sizes.map(|len| device.zeros::<u8>(len).unwrap()).collect::<Vec<_>>() {
        assert_eq!(buffer.to_vec().unwrap(), vec![0; buffer.len()]);
    }
}

#[test]
fn devices_open_by_name() {
    for device in kernelsmith::devices() {
        assert_eq!(Device::open(&device.info().name).unwrap().info(), device.info());
    }
    let error = Device::open("gpu").unwrap_err().to_string();
    assert!(
        error.contains("`gpu`") && error.contains("cpu:x64") && error.contains("sim"),
        "{error}"
    );
    assert!(Device::open("cpu:AVX3").unwrap_err().to_string().contains("AVX2_noFMA"));
}
