//! Program-scope variables outlive launches, and belong to one program on one device.

use kernelsmith::{CompileOptions, CompiledKernel, Device, NdRange, Program, args};

use super::{devices, try_program};

const COUNTERS: &str = "
    global int total = 100;
    global struct { char tag; double weights[2]; int3 corner; } settings = {'x', {0.5, 2}, (int3)(1, 2, 3)};
    global int table[1000];
    kernel void add(global int *out) {
        atomic_inc(&total);
        table[get_global_id(0)] += get_global_id(0);
    }
    kernel void peek(global int *out) {
        static global int calls;
        out[0] = total;
        out[1] = table[7];
        out[2] = ++calls;
        out[3] = settings.tag + settings.weights[1] * settings.corner.z++;
    }";

fn compile(device: &Device, program: &Program, name: &str) -> CompiledKernel {
    device.compile(&program.kernel(name).unwrap()).unwrap()
}

fn launch(kernel: &CompiledKernel, range: impl Into<NdRange>) -> [i32; 4] {
    let mut out = [0; 4];
    kernel.launch(range, args![&mut out]).unwrap().wait().unwrap();
    out
}

#[test]
fn kernels_and_their_variants_share_a_programs_variables() {
    let program = try_program(COUNTERS).unwrap();
    for device in devices() {
        let peek = compile(&device, &program, "peek");
        assert_eq!(launch(&peek, 1), [100, 0, 1, 126]);
        let add = compile(&device, &program, "add");
        launch(&add, 13);
        launch(&add, NdRange::new([256]).with_local([64]));
        drop((add, peek));
        assert_eq!(launch(&compile(&device.clone(), &program, "peek"), 1), [369, 14, 2, 128]);
    }
}

#[test]
fn another_program_or_device_starts_afresh() {
    let (program, twin) = (try_program(COUNTERS).unwrap(), try_program(COUNTERS).unwrap());
    for (device, other) in devices().into_iter().zip(devices()) {
        launch(&compile(&device, &program, "add"), 8);
        assert_eq!(launch(&compile(&device, &twin, "peek"), 1)[0], 100);
        assert_eq!(launch(&compile(&other, &program, "peek"), 1)[0], 100);
        assert_eq!(launch(&compile(&device, &program, "peek"), 1)[0], 108);
    }
}

#[test]
fn a_checked_launch_stays_inside_each_variable() {
    let program = try_program(COUNTERS).unwrap();
    for device in devices() {
        let launched = compile(&device, &program, "add").launch(1001, args![&mut [0; 4]]);
        let error = launched.and_then(|event| Ok(event.wait()?)).unwrap_err();
        assert!(error.to_string().contains("table"), "{error}");
    }
}

#[test]
#[expect(unsafe_code, reason = "checked code follows no pointer that it finds in global memory")]
fn pointers_between_variables_and_to_constants_hold_in_every_kernel() {
    let program = try_program(
        r#"constant int primes[] = {2, 3, 5, 7};
        global int cells[4] = {10, 20, 30, 40};
        global int *global cursor = &cells[1];
        global int *constant last = cells + 3;
        int *global anywhere = &cells[2];
        constant int *global prime;
        constant char *global name = "abc";
        kernel void move(global int *out) { *cursor++ += 1; prime = primes + 2; name++; }
        kernel void follow(global int *out) {
            out[0] = cursor[-1]; out[1] = *last + *anywhere; out[2] = prime[1]; out[3] = *name;
        }"#,
    )
    .unwrap();
    for device in devices() {
        let mut out = [0; 4];
        for name in ["move", "follow"] {
            let kernel = program.kernel(name).unwrap();
            let kernel = device.compile_with(&kernel, &CompileOptions::unchecked()).unwrap();
            // SAFETY: the kernels stay inside their variables and write four results.
            unsafe { kernel.launch_unchecked(1, args![&mut out]) }.unwrap().wait().unwrap();
        }
        assert_eq!(out, [21, 70, 7, i32::from(b'b')], "on {}", device.info().name);
    }
}
