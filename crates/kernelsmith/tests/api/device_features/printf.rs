//! What kernels print, on every device.

use std::sync::{Arc, Mutex};

use kernelsmith::abi::Printer;
use kernelsmith::{CompileOptions, Device, NdRange, args};

use super::{devices, kernel, try_program};

/// Runs a kernel whose one parameter is an `int` for each work-item. Gives its text, those numbers
/// and whether the launch went well.
fn run(
    device: Device,
    source: &str,
    range: NdRange,
    options: &CompileOptions,
) -> (String, [i32; 64], bool) {
    let text = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&text);
    let device = device.with_printer(Printer::new(move |more| sink.lock().unwrap().extend(more)));
    let (kernel, mut numbers) = (device.compile_with(&kernel(source), options).unwrap(), [7; 64]);
    let ended_well =
        kernel.launch(range, args![&mut numbers]).and_then(|event| Ok(event.wait()?)).is_ok();
    (String::from_utf8(text.lock().unwrap().clone()).unwrap(), numbers, ended_well)
}

fn assert_prints(source: &str, range: NdRange, expected: &str) {
    for device in devices() {
        let name = device.info().name.clone();
        let (text, _, ended_well) = run(device, source, range, &Default::default());
        assert_eq!((&text[..], ended_well), (expected, true), "on {name}");
    }
}

#[test]
fn every_kind_of_value_is_printed() {
    let source = r#"#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void show(global int *n) {
        printf("%d %u %lx %c %5.2f|%-8.3e|%s|%%\n", -n[0], -n[0], -1L, 'a' + n[0], 3.14159f, 1e10, "hi");
        printf("f4 = %2.2v4hlf uc = %#v4hhx\n", (float4)(1, 2, 3, 4), (uchar4)(0xFA, 0xFB, 0xFC, 0xFD));
        printf("%v3hd %v2ld %v2lg %.1v2hf %a\n", (short3)(-1, 2, n[0]), (long2)(1L << 40, -1),
            (double2)(0.1, 1e100), (half2)(0.5h, 2), (half)n[0]);
        printf("%v16hhd\n", (char16)((char8)(-1), (char8)(n[0])));
        printf("");
        printf("%d %p%s\n", get_global_size(0), (global int *)0, "");
    }"#;
    let expected = "-7 4294967289 ffffffffffffffff h  3.14|1.000e+10|hi|%\n\
        f4 = 1.00,2.00,3.00,4.00 uc = 0xfa,0xfb,0xfc,0xfd\n\
        -1,2,7 1099511627776,-1 0.1,1e+100 0.5,2.0 0x1.cp+2\n\
        -1,-1,-1,-1,-1,-1,-1,-1,7,7,7,7,7,7,7,7\n1 0x0\n";
    assert_prints(source, 1.into(), expected);
}

#[test]
fn text_comes_in_the_order_of_work_items() {
    let source = r#"kernel void show(global int *n) {
        int x = get_global_id(0), y = get_global_id(1);
        printf("(%d,%d", x, y);
        for (int i = 0; i < x % 3; i++) printf(".");
        barrier(CLK_LOCAL_MEM_FENCE);
        printf(")");
    }"#;
    let item = |x: usize, y| format!("({x},{y}{})", ".".repeat(x % 3));
    let expected: String = (1..5).flat_map(|y| (5..45).map(move |x| item(x, y))).collect();
    assert_prints(source, NdRange::new([40, 4]).with_local([20, 2]).with_offset([5, 1]), &expected);
}

#[test]
fn strings_and_formats_may_be_chosen_at_run_time() {
    let source = r#"constant char names[][6] = {"zero", "one", "two"};
    void say(constant char *format, int n) { printf(format, n); }
    kernel void show(global int *n) {
        int i = get_global_id(0);
        printf("%s %s %s ", i % 2 ? "odd" : "even", names[i], "abc" + i);
        say(i < 2 ? "%d\n" : "%f\n", i);
    }"#;
    let expected = "even zero abc 0\nodd one bc 1\neven two c [printf: `%f` is given an integer]\n";
    assert_prints(source, 3.into(), expected);
}

#[test]
fn a_full_buffer_is_reported_to_the_kernel_and_to_the_reader() {
    let source = r#"kernel void show(global int *n) { n[get_global_id(0)] = printf("%c", 'x'); }"#;
    let mut options = CompileOptions::default();
    options.printf_bytes = 10 * 24 + 23;
    for device in devices() {
        let (text, results, _) = run(device, source, 64.into(), &options);
        assert_eq!(text, "xxxxxxxxxx\n[printf: the buffer was full; 54 calls were lost]\n");
        let count = |result| results.iter().filter(|&&n| n == result).count();
        assert_eq!((count(0), count(-1)), (10, 54));
    }
}

#[test]
fn text_survives_a_fault() {
    let source = r#"kernel void show(global int *n) { printf("before\n"); n[100] = 1; }"#;
    for device in devices() {
        let (text, _, ended_well) = run(device, source, 1.into(), &Default::default());
        assert_eq!((&text[..], ended_well), ("before\n", false));
    }
}

#[test]
fn a_format_that_does_not_suit_its_arguments_is_refused_with_its_line() {
    let refusal = |call: &str| {
        let source =
            format!("struct pair {{ int a, b; }};\nkernel void k(struct pair p) {{ {call}; }}");
        let program = try_program(&source).map_err(|error| error.to_string());
        program.and_then(|p| p.sole_kernel().map_err(|error| error.to_string())).unwrap_err()
    };
    for (call, reason) in [
        (r#"printf("%d", 1.5f)"#, "`%d` is given a float"),
        (r#"printf("%v4hlf", (float2)1)"#, "`%v4hlf` is given a vector of 2 floats"),
        (r#"printf("%d %d", 1)"#, "`%d` has no argument"),
        (r#"printf("%d", p)"#, "printing a struct"),
    ] {
        let error = refusal(call);
        assert!(error.contains("test.cl:2") && error.contains(reason), "{error}");
    }
}
