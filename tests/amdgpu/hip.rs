//! The HIP driver, on the double in `hip_double.c`.
#![expect(unsafe_code, reason = "loads a library and prebuilt code")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use kernelsmith::abi::DeviceError;
use kernelsmith::gpu::Driver;
use kernelsmith::gpu::Gpu;
use kernelsmith::gpu::hip::Hip;
use kernelsmith::{Arg, CompileOptions, Device, NdRange, Target, args};

use super::opencl;

/// A copy of the double that no other test uses, with gfx90a as its chip.
struct Double {
    library: PathBuf,
    log: PathBuf,
}

impl Double {
    fn build(name: &str) -> Self {
        let stem = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("hip-double-{name}"));
        let (library, log) = (stem.with_extension("so"), stem.with_extension("log"));
        fs::write(&log, "").unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-Wall", "-Werror", "-DCHIP=\"gfx90a\"", "-DMACHINE=0x3f"]);
        if let Some(folder) = env::var_os("KERNELSMITH_HIP_INCLUDE") {
            cc.arg("-isystem").arg(folder);
        }
        cc.arg(format!("-DLOG={log:?}")).arg("-o").arg(&library);
        let done =
            cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/amdgpu/hip_double.c")).output().unwrap();
        let said = String::from_utf8_lossy(&done.stderr);
        assert!(done.status.success(), "`cargo xtask test` provides HIP's header\n{said}");
        Self { library, log }
    }

    fn open(&self, number: usize) -> Result<Hip, DeviceError> {
        // SAFETY: the double has HIP's functions, and only this test's thread calls them.
        unsafe { Hip::open_in(&self.library, number) }
    }

    fn device(&self, number: usize) -> Device {
        Gpu::new(self.open(number).unwrap()).try_into().unwrap()
    }

    /// The launches, once everything has been dropped.
    fn launches(&self) -> Vec<String> {
        let log = fs::read_to_string(&self.log).unwrap();
        assert!(!log.contains("MISUSE") && log.ends_with("all freed\n"), "{log}");
        log.lines().filter(|&line| line != "all freed").map(String::from).collect()
    }
}

#[test]
fn arguments_lie_where_the_metadata_says() {
    let kernel = opencl(
        "typedef struct { char c; int i; } S;
        kernel void mix(char a, short3 b, global uchar *c, S d, local int *e, constant int *f,
                        local long *g) {
            c[get_global_id(0)] = a + b.z + d.i + *e + *f + *g;
        }",
    );
    let double = Double::build("arguments");
    let device = double.device(1);
    let mix = device.compile_with(&kernel, &CompileOptions::unchecked()).unwrap();
    let bytes = device.buffer(&[7_u8, 8, 9, 10]).unwrap();
    let rest = bytes.slice(1..).unwrap();
    let untyped = |bytes: &[u8]| Arg::Value { bytes: bytes.to_vec(), data_type: None };
    let (b, d) = (untyped(&[1, 0, 2, 0, 3, 0, 0, 0]), untyped(&[4, 0, 0, 0, 5, 0, 0, 0]));
    let args = args![-2_i8, b, &rest, d, Arg::Local(12), Arg::Null, Arg::Local(16)];
    let range = NdRange::from([100, 2]).with_local([32, 1]).with_offset([0x1000, 0]);
    // SAFETY: the double runs no code.
    let elapsed = unsafe { mix.launch_unchecked(range, args) }.unwrap().wait().unwrap();
    assert_eq!(elapsed, Duration::from_millis(2));
    assert_eq!(bytes.to_vec().unwrap(), [7, 8, 9, 10]);
    drop((mix, bytes, rest));

    let args = "144 of LDS: fe 0100020003000000 [3 from 08] 0400000005000000 0000000000000000 \
                null 8000000000000000";
    let expected = [
        format!("mix on 1: 3x2x1 of 32x1x1, {args} 0010000000000000"),
        format!("mix on 1: 1x2x1 of 4x1x1, {args} 6010000000000000"),
    ];
    assert_eq!(double.launches(), expected);
}

#[test]
fn checked_code_gets_its_hidden_arguments_and_huge_ranges_are_cut() {
    let double = Double::build("ranges");
    let device = double.device(0);
    let clear =
        device.compile(&opencl("kernel void clear(global int *out) { out[get_local_id(0)] = 0; }"));
    let (clear, mut out) = (clear.unwrap(), [5; 3]);
    let range = NdRange::from([1 << 32, 65536]).with_local([1024, 1]);
    clear.launch(range, args![&mut out]).unwrap().wait().unwrap();
    assert_eq!(out, [5; 3]);
    drop(clear);

    let launches = double.launches();
    assert_eq!(launches.len(), 4);
    assert!(launches[0].starts_with("clear on 0: 4194303x65535x1 of 1024x1x1"), "{launches:?}");
    // The buffer, its size, and a record of faults that starts as zeros.
    assert!(launches[0].contains("[12 from 05] 0c00000000000000"), "{launches:?}");
    assert!(launches[0].ends_with(" from 00]"), "{launches:?}");
}

#[test]
fn devices_tell_their_limits_and_refuse_what_exceeds_them() {
    let double = Double::build("limits");
    let (first, second) = (double.device(0), double.device(1));
    let info = second.info();
    assert_eq!((&*info.name, &*info.description), ("hip:1", "A gfx double (gfx90a)"));
    let limits = &info.limits;
    assert_eq!(
        (limits.compute_units, limits.max_group_items, limits.max_local_bytes),
        (105, 1024, 65536)
    );
    assert_eq!(limits.sub_group_sizes, [64]);
    assert!(double.open(2).unwrap_err().to_string().contains("no device 2; this machine has 2"));
    assert!(first.zeros::<u8>(1 << 24).unwrap_err().to_string().contains("out of memory"));

    let kernel = opencl(
        "kernel void faults(global int *out, local int *more) {
            local int own[256];
            own[*out] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            *out = own[*more];
        }",
    );
    let faults = first.compile(&kernel).unwrap();
    let refusal = |buffer: &kernelsmith::Buffer<i32>, bytes| {
        let launched = faults.launch(1, args![buffer, Arg::Local(bytes)]);
        launched.and_then(|event| Ok(event.wait()?)).unwrap_err().to_string()
    };
    let (own, foreign) = (first.zeros(1).unwrap(), second.zeros(1).unwrap());
    assert!(refusal(&foreign, 4).contains("a buffer of another device"));
    assert!(refusal(&own, 65000).contains("the device's limit is 64512"));

    let other =
        Target::new("amdgpu", Some("gfx1100")).unwrap().compile(&kernel, &Default::default());
    // SAFETY: the code is the back end's.
    let loaded = unsafe { first.downcast_ref::<Gpu>().unwrap().load(&other.unwrap()) };
    assert_eq!(
        loaded.unwrap_err().to_string(),
        "the code is for gfx1100, but the device is gfx90a"
    );

    let fault = refusal(&own, 4);
    assert!(fault.contains("hipErrorIllegalAddress") && fault.contains("--device sim"), "{fault}");
    drop((faults, own, foreign));
    assert_eq!(double.launches().len(), 1);
}

#[test]
fn adopted_memory_is_shared_and_left_to_its_owner() {
    let double = Double::build("adopted");
    let hip = double.open(0).unwrap();
    let own = hip.allocate(4).unwrap();
    // SAFETY: the owner keeps the four bytes alive.
    let adopted = unsafe { hip.adopt(hip.address(&own).unwrap() + 2, 2, own.clone()) };
    adopted.write(&[1, 2]).unwrap();
    assert_eq!(own.typed::<u8>().to_vec().unwrap(), [0, 0, 1, 2]);
    drop(adopted);
    assert_eq!(double.launches().len(), 0);
}

#[test]
fn a_missing_or_wrong_library_is_an_error() {
    // SAFETY: the first does not exist, and the second has none of HIP's names.
    let refusal = |name| unsafe { Hip::open_in(name, 0) }.unwrap_err().to_string();
    assert!(refusal("/nonexistent/libamdhip64.so").contains("install ROCm"));
    assert!(refusal("libm.so.6").contains("lacks hipInit"));
}
