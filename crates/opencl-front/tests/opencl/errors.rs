//! What is refused, and the words that say why.

use opencl_front::{Error, Options, compile};

fn refusal(source: &str, options: &str) -> String {
    let program = compile("k.cl", source, &options.parse().unwrap());
    program.and_then(|program| Ok(program.sole_kernel()?)).unwrap_err().to_string()
}

#[test]
fn a_misspelt_builtin_has_its_line() {
    let message = refusal("kernel void k(global float *x) {\n*x = nromalize(*x); }", "");
    assert!(message.starts_with("k.cl:2:6: error: ") && message.contains("nromalize"), "{message}");
}

#[test]
fn an_undefined_function_spoils_only_the_kernels_that_call_it() {
    let source = "float4 __attribute__((overloadable)) soften(float4, global const uint *);
kernel void bad(global float4 *x) { *x = soften(*x, 0); }
kernel void good(global float4 *x) { *x = 0; }";
    let program = compile("k.cl", source, &Options::default()).unwrap();
    assert_eq!(
        program.kernel("bad").unwrap_err().to_string(),
        "k.cl:2:42: a call to the undefined function `soften(float4, global uint*)` is not supported"
    );
    assert_eq!(program.kernel("good").unwrap().name(), "good");
}

#[test]
fn pipes_and_device_side_enqueue_are_refused_by_name() {
    let pipe = "kernel void k(read_only pipe int p, global int *x) { read_pipe(p, x); }";
    assert_eq!(refusal(pipe, "-cl-std=CL2.0"), "k.cl:1:54: a pipe (`read_pipe`) is not supported");
    assert!(refusal(pipe, "-cl-std=CL3.0").contains("does not support the 'pipe' type"));
    let enqueue = "kernel void k() { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{}); }";
    for options in ["", "-cl-std=CL2.0", "-cl-std=CL3.0"] {
        let message = refusal(enqueue, options);
        assert!(message.contains("note: device-side enqueue (`"), "{message}");
    }
}

#[test]
fn a_builtin_of_a_later_version_says_which() {
    let message = refusal("kernel void k(global int *x) { *x = work_group_reduce_add(1); }", "");
    assert!(message.ends_with("`work_group_reduce_add` needs OpenCL C 2.0 or 3.0, not 1.2"));
}

#[test]
fn a_demand_for_a_sub_group_size_is_not_ignored() {
    let source = "kernel __attribute__((intel_reqd_sub_group_size(16)))
        void k(global int *x) { *x = get_sub_group_size(); }";
    let program = opencl_front::compile("k.cl", source, &"-cl-std=CL3.0".parse().unwrap());
    let module = program.unwrap().sole_kernel().unwrap().to_module().unwrap();
    let choose = |asked| module.kernel().unwrap().choose_sub_group_size(asked);
    assert_eq!(choose(None), Ok(Some(16)));
    assert!(choose(Some(8)).unwrap_err().to_string().contains("for a kernel that requires 16"));
}

#[test]
fn a_missing_or_broken_clang_is_told_from_bad_source() {
    let with_clang = |path: &str| {
        let mut options = Options::default();
        options.clang = Some(path.into());
        compile("k.cl", "kernel void k() {}", &options).unwrap_err()
    };
    let missing = with_clang("/no/such/clang").to_string();
    assert!(missing.contains("/no/such/clang") && missing.contains("apt install clang-22"));
    for path in ["false", "true", "/"] {
        let error = with_clang(path);
        assert!(matches!(error, Error::Ir(ir_core::Error::ToolFailed { .. })), "{error}");
    }
}
