//! The CUDA driver, on `libcuda.c`. Under `KERNELSMITH_FULL_TESTS`, that is compiled against
//! NVIDIA's own `cuda.h`, from the folder `KERNELSMITH_CUDA_INCLUDE`.
#![allow(unsafe_code)]

use std::env;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpu_launch::abi::{
    AddressSpace, Arg, Axis, Binary, Buffer, DataType, Device, DeviceError, Event, Executable,
    LaunchDescription, NdRange, Param, ParamKind, Printer, RangeValue, ScalarType, Signature, args,
};
use gpu_launch::cuda::Cuda;
use gpu_launch::{Gpu, GpuKernel};

fn with_driver(flags: &[&str], test: impl FnOnce()) {
    let include = env::var_os("KERNELSMITH_FULL_TESTS").map(|_| {
        env::var("KERNELSMITH_CUDA_INCLUDE").expect("`cargo xtask test --full` fetches cuda.h")
    });
    let mut flags = flags.to_vec();
    flags.extend(include.iter().flat_map(|it| ["-DREAL_HEADER", "-Wmissing-prototypes", "-I", it]));
    crate::double::with_double("libcuda.so", "libcuda.c", &flags, test);
}

/// The double's one kernel, with this text.
fn load_text(gpu: &Gpu, text: &str) -> Result<GpuKernel, DeviceError> {
    let element = DataType::Scalar(ScalarType::U32);
    let (space, local) = (AddressSpace::Global, ParamKind::Local(element.clone()));
    let params = vec![
        Param::new("out", ParamKind::Buffer { element: element.clone(), space, read_only: false }),
        Param::new("term", ParamKind::Value(element)),
        Param::new("first", local.clone()),
        Param::new("second", local),
    ];
    let mut description = LaunchDescription::new("ptx", "sm_75", Signature::new("add", params));
    description.hidden.range = vec![RangeValue::FirstId(Axis::Y)];
    description.checked = true;
    // SAFETY: the double checks every access.
    unsafe { gpu.load(&Binary::new(text.into(), description)) }
}

fn load(gpu: &Gpu) -> GpuKernel {
    load_text(gpu, ".entry add() {}").unwrap()
}

fn add(
    kernel: &GpuKernel,
    range: impl Into<NdRange>,
    out: &Buffer<u32>,
) -> Result<Event, DeviceError> {
    kernel.launch(range, args![out, 1u32, Arg::Local(128), Arg::Local(4)])
}

/// What [`add`] adds.
const SUM: u32 = 129;

#[test]
fn a_machine_has_a_cuda_device_or_is_told_why_not() {
    match Gpu::open("cuda") {
        Ok(gpu) => assert_eq!(gpu.target(), "ptx"),
        Err(error) => {
            assert!(error.to_string().starts_with("cannot open a CUDA device"), "{error}")
        }
    }
}

#[test]
fn a_driver_without_a_device_is_an_error() {
    with_driver(&["-DNO_DEVICE"], || {
        let error = Cuda::open(0).unwrap_err().to_string();
        assert!(error.starts_with("cannot open") && error.contains("NO_DEVICE"), "{error}");
    });
}

#[test]
fn a_driver_that_lacks_a_function_is_an_error() {
    with_driver(&["-DOLD_DRIVER"], || {
        let error = Cuda::open(0).unwrap_err().to_string();
        assert!(error.contains("lacks cuFuncSetAttribute"), "{error}");
    });
}

#[test]
fn devices_tell_their_limits_and_the_architecture_to_compile_for() {
    with_driver(&[], || {
        let archs = [0, 1, 2, 3, 4].map(|number| Gpu::new(Cuda::open(number).unwrap()).arch());
        assert_eq!(archs, ["sm_90", "sm_80", "sm_75", "sm_100", "sm_120"]);
        assert!(Cuda::open(5).unwrap_err().to_string().contains("(sm_52) is older than sm_60"));
        assert!(Cuda::open(6).unwrap_err().to_string().contains("this machine has 6"));

        let gpu = Gpu::open("cuda:1").unwrap();
        let (info, limits) = (gpu.info(), &gpu.info().limits);
        assert_eq!((&info.name[..], &info.description[..]), ("cuda:1", "Double 1 (sm_86)"));
        assert_eq!((limits.max_group_items, limits.max_group_size), (1024, [1024, 1024, 64]));
        assert_eq!((limits.max_local_bytes, limits.max_buffer_bytes), (99 << 10, 16 << 30));
        assert_eq!((&limits.sub_group_sizes[..], limits.compute_units), (&[32][..], 132));
    });
}

#[test]
fn buffers_stay_on_the_device_and_events_tell_the_time() {
    with_driver(&[], || {
        let gpu = Gpu::open("cuda").unwrap();
        let (kernel, out) = (load(&gpu), Buffer::<u32>::zeros(&gpu, 4).unwrap());
        let first = add(&kernel, 4, &out).unwrap();
        let second = add(&kernel, 2, &out.slice(1..3).unwrap()).unwrap();
        assert_eq!(out.to_vec().unwrap(), [SUM, 2 * SUM, 2 * SUM, SUM]);
        assert_eq!([second, first].map(|it| it.wait().unwrap()), [Duration::from_millis(2); 2]);

        let mut lent = [7u32; 2];
        let args = args![&mut lent[..], 1u32, Arg::Local(130), Arg::Local(4)];
        kernel.launch(2, args).unwrap().wait().unwrap();
        assert_eq!(lent, [7 + 1 + 256; 2]);

        assert!(Buffer::<u8>::from_slice(&gpu, &[]).unwrap().to_vec().unwrap().is_empty());
        assert!(matches!(gpu.allocate(2 << 30), Err(DeviceError::OutOfMemory { .. })));
    });
}

#[test]
fn a_range_beyond_the_grid_takes_several_dispatches() {
    with_driver(&[], || {
        let gpu = Gpu::open("cuda").unwrap();
        let (rows, out) = (2 * 65536 + 1, Buffer::zeros(&gpu, 2 * 65536 + 1).unwrap());
        let event = add(&load(&gpu), NdRange::from([1, rows]).with_local([1, 2]), &out).unwrap();
        assert_eq!(event.wait().unwrap().as_millis(), 3 * 2);
        assert_eq!(out.to_vec().unwrap(), vec![SUM; rows]);
    });
}

#[test]
fn a_launch_is_held_to_the_kernels_own_limits() {
    with_driver(&[], || {
        let gpu = Gpu::open("cuda").unwrap();
        let (kernel, out) = (load(&gpu), Buffer::zeros(&gpu, 1024).unwrap());
        let error = add(&kernel, NdRange::from(1024).with_local([1024]), &out).unwrap_err();
        assert!(error.to_string().contains("limit of 512"), "{error}");

        // The kernel's own variables take 1 KiB, and more than 48 in all must be asked for.
        let with_local = |bytes: u64| {
            let args = args![&out, 1u32, Arg::Local(128), Arg::Local(bytes - 128)];
            kernel.launch(1, args).and_then(Event::wait)
        };
        [47 << 10, (47 << 10) + 1, 98 << 10].into_iter().for_each(|it| _ = with_local(it).unwrap());
        assert!(matches!(with_local((98 << 10) + 1), Err(DeviceError::Limit { .. })));
    });
}

#[test]
fn misaligned_and_foreign_buffers_never_reach_the_driver() {
    with_driver(&[], || {
        let [gpu, again, other] = ["cuda", "cuda:0", "cuda:1"].map(|it| Gpu::open(it).unwrap());
        let kernel = load(&gpu);
        add(&kernel, 1, &Buffer::zeros(&again, 1).unwrap()).unwrap().wait().unwrap();
        let error = add(&kernel, 1, &Buffer::zeros(&other, 1).unwrap()).unwrap_err();
        assert!(error.to_string().contains("another device"), "{error}");
        let odd = gpu.allocate(8).unwrap().slice(2, 4).unwrap().typed();
        assert!(add(&kernel, 1, &odd).unwrap_err().to_string().contains("multiple of 4"));
    });
}

#[test]
fn handles_may_be_dropped_while_the_kernel_runs_and_on_any_thread() {
    with_driver(&[], || {
        let gpu = Gpu::open("cuda").unwrap();
        let kept = Buffer::zeros(&gpu, 2).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    drop(add(&load(&gpu), 2, &kept).unwrap());
                    let event = add(&load(&gpu), 2, &Buffer::zeros(&gpu, 2).unwrap()).unwrap();
                    std::thread::spawn(|| drop(event)).join().unwrap();
                });
            }
        });
        drop(gpu);
        assert_eq!(kept.to_vec().unwrap(), [4 * SUM; 2]);
    });
}

#[test]
fn a_foreign_pointer_is_used_in_place_and_is_left_to_its_owner() {
    with_driver(&[], || {
        let gpu = Gpu::open("cuda").unwrap();
        let cuda = gpu.driver::<Cuda>().unwrap();
        let theirs = Arc::new(Buffer::from_slice(&gpu, &[1u32, 2, 3]).unwrap());
        let address = gpu.address(theirs.as_raw()).unwrap();
        // SAFETY: the owner holds 12 bytes at the address.
        let ours = unsafe { cuda.adopt(address + 4, 8, Arc::clone(&theirs)) }.typed();
        let event = add(&load(&gpu), 2, &ours).unwrap();
        drop(ours);
        assert_eq!(Arc::strong_count(&theirs), 2);
        event.wait().unwrap();
        assert_eq!(Arc::strong_count(&theirs), 1);
        assert_eq!(theirs.to_vec().unwrap(), [1, 2 + SUM, 3 + SUM]);
    });
}

#[test]
fn the_compilers_log_reaches_the_user() {
    with_driver(&[], || {
        let log = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&log);
        let printer = Printer::new(move |text| sink.lock().unwrap().extend_from_slice(text));
        let gpu = Gpu::new(Cuda::open_with_log(0, printer).unwrap());
        load(&gpu);
        load_text(&gpu, ".entry add() { dubious }").unwrap();
        assert_eq!(*log.lock().unwrap(), b"ptxas warning : dubious\n");

        let error = load_text(&gpu, "nonsense").unwrap_err().to_string();
        assert!(error.contains("INVALID_PTX") && error.ends_with("Parsing error"), "{error}");
        let error = load_text(&gpu, ".entry other() {}").unwrap_err().to_string();
        assert!(error.contains("status 500") && error.contains("\"add\""), "{error}");
    });
}

#[test]
fn a_wild_access_is_an_error_that_points_to_sim() {
    with_driver(&[], || {
        let gpu = Gpu::open("cuda").unwrap();
        let (kernel, out) = (load(&gpu), Buffer::zeros(&gpu, 1).unwrap());
        let error = add(&kernel, 64, &out).and_then(Event::wait).unwrap_err().to_string();
        assert!(error.contains("ILLEGAL_ADDRESS") && error.contains("--device sim"), "{error}");
        assert!(out.to_vec().is_err() && add(&kernel, 1, &out).is_err());
    });
}
