//! What the `intel` back end lowers in a way of its own, run on each OpenCL device against `sim`.

use std::io::Write;

use kernelsmith::ir::Module;
use kernelsmith::{CompileOptions, Device, Kernel, NdRange, Target, args, opencl};

fn devices() -> Vec<Device> {
    let mut devices = crate::runner::devices();
    devices.retain(|device| device.info().name.starts_with("opencl"));
    if devices.is_empty() {
        let is_promised = std::env::var_os("OCL_ICD_VENDORS").is_some()
            && std::env::var_os("KERNELSMITH_TEST_TARGET").is_none();
        assert!(!is_promised, "OCL_ICD_VENDORS names no device that takes SPIR-V");
        let _ =
            writeln!(std::io::stderr(), "skipped: no OpenCL device; see `cargo xtask test intel`");
    }
    devices
}

fn source(text: &str) -> Kernel {
    let options = "-cl-std=CL2.0".parse().unwrap();
    opencl::compile("k.cl", text, &options).unwrap().sole_kernel().unwrap()
}

/// Runs a kernel of one buffer, with and without checks, in sub-groups of each size.
#[track_caller]
fn agrees_with_sim(kernel: &Kernel, range: NdRange, sizes: &[u32]) {
    let run = |device: &Device, options: &CompileOptions| {
        let mut words: Vec<_> = (0..512u32).map(|i| i.wrapping_mul(0x9e37_79b9)).collect();
        let compiled = device.compile_with(kernel, options).unwrap();
        #[expect(unsafe_code, reason = "unchecked code is under test too")]
        // SAFETY: `sim` runs the kernel first, and would find any undefined behaviour.
        unsafe { compiled.launch_unchecked(range, args![&mut words]) }.unwrap().wait().unwrap();
        words
    };
    for device in devices() {
        let offered = &device.info().limits.sub_group_sizes;
        for &size in sizes.iter().filter(|size| offered.contains(size)) {
            let mut options = CompileOptions::default();
            options.sub_group_size = Some(size);
            let expected = run(&Device::open("sim").unwrap(), &options);
            for checked in [true, false] {
                options.checked = checked;
                assert_eq!(run(&device, &options), expected, "size {size}, checked: {checked}");
            }
        }
    }
}

#[test]
fn sub_groups_span_the_rows_of_a_group() {
    let kernel = source(
        "kernel void k(global uint *x) {
            size_t i = get_global_linear_id();
            uint own = get_local_id(0) + 10 * get_local_id(1) + 100 * get_local_id(2);
            if (x[i] & 64) own += sub_group_non_uniform_scan_exclusive_min((char)x[i]);
            x[i] = sub_group_scan_inclusive_add(own) + sub_group_ballot(own & 1).x
                + work_group_reduce_max(own) * get_sub_group_size() + get_local_size(1);
        }",
    );
    agrees_with_sim(&kernel, NdRange::from([10, 7, 4]).with_local([5, 3, 2]), &[1, 8, 16, 32]);
}

#[test]
fn a_generic_pointer_knows_its_space() {
    let kernel = source(
        "kernel void k(global uint *x) {
            local uint shared[4];
            uint own[4], i = get_global_id(0), *p = own;
            for (int n = 0; n < i; n++) p = n == 1 ? (uint *)shared : n == 3 ? (uint *)x : p + n % 2;
            x[i] = !!to_private(p) + 2 * !!to_local(p) + 4 * !!to_global(p);
        }",
    );
    agrees_with_sim(&kernel, 6.into(), &[1]);
}

#[test]
fn a_negated_value_crosses_a_barrier() {
    let kernel = source(
        "kernel void k(global uint *x) {
            size_t i = get_global_id(0);
            float minus = -(float)i;
            barrier(CLK_LOCAL_MEM_FENCE);
            x[i] = as_uint(minus);
        }",
    );
    agrees_with_sim(&kernel, 64.into(), &[1]);
}

#[test]
fn constants_point_to_constants() {
    let kernel = source(
        "constant char one[] = \"one\", three[] = \"three\";
        constant struct { short n; constant char *text; } names[] = {{1, one}, {3, three + 1}};
        kernel void k(global uint *x) {
            uint i = get_global_id(0);
            x[i] = names[i % 2].n * 1000 + names[i % 2].text[i / 2];
        }",
    );
    agrees_with_sim(&kernel, 6.into(), &[1]);
}

#[test]
fn narrow_atomics_and_odd_integers() {
    let text = "define spir_kernel void @k(ptr addrspace(1) \"ks.type\"=\"uint\" %x) {
        %id = call i64 @ks.global_id.x()
        %place = urem i64 %id, 7
        %byte = getelementptr i8, ptr addrspace(1) %x, i64 %place
        atomicrmw add ptr addrspace(1) %byte, i8 37 monotonic
        %short = getelementptr i8, ptr addrspace(1) %x, i64 10
        %small = trunc i64 %id to i16
        atomicrmw max ptr addrspace(1) %short, i16 %small seq_cst

        %own = getelementptr [16 x i8], ptr addrspace(1) %x, i64 %id
        %wide = getelementptr i8, ptr addrspace(1) %own, i64 16
        %a = load i104, ptr addrspace(1) %wide, align 4
        %low = trunc i104 %a to i37
        %b = sext i37 %low to i104
        %odd = or i104 %b, 1
        %quotient = sdiv i104 %a, %odd
        %square = mul i104 %quotient, %quotient
        store i104 %square, ptr addrspace(1) %wide, align 4
        %word = trunc i104 %a to i32
        %reversed = call i32 @llvm.bitreverse.i32(i32 %word)
        store i32 %reversed, ptr addrspace(1) %wide
        ret void
    }
    declare i64 @ks.global_id.x()";
    let kernel = Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap();
    agrees_with_sim(&kernel, 100.into(), &[1]);
}

#[test]
fn a_device_refuses_native_code_for_another() {
    let kernel = source("kernel void k(global uint *x) { *x = 1; }");
    for device in devices() {
        let binary =
            Target::new("intel", Some("bxt")).unwrap().compile(&kernel, &Default::default());
        let gpu = device.downcast_ref::<kernelsmith::gpu::Gpu>().unwrap();
        #[expect(unsafe_code, reason = "loads compiled code")]
        // SAFETY: the binary comes straight from the back end.
        let loaded = unsafe { gpu.load(&binary.unwrap()) };
        assert!(loaded.is_err() || device.info().description.contains("HD Graphics 50"));
    }
}
