//! Build options, and the files that source comes from.

use ir_core::Program;
use opencl_front::{Error, Options, Standard, compile, compile_with_warnings};

use crate::harness::run_each;

fn build(source: &str, options: &str) -> Result<Program, Error> {
    compile("test.cl", source, &options.parse()?)
}

/// What the kernel writes to its one `int`.
fn answer(program: Result<Program, Error>) -> i32 {
    run_each(&program.unwrap().sole_kernel().unwrap(), &1.into(), &[0]).remove(0).1[0]
}

#[test]
fn macros_are_defined_in_each_spelling() {
    let source = "kernel void k(global int *out) { *out = A + B + SUM(100, 200) + sizeof TEXT; }";
    let options = r#"-DA -D B=20 -D "SUM(x, y)=x + y" -DTEXT=\"a\ b\""#;
    assert_eq!(answer(build(source, options)), 1 + 20 + 300 + 4);
}

#[test]
fn headers_are_found_beside_the_source_and_then_in_include_folders() {
    let root = tempfile::tempdir().unwrap();
    let write = |folder: &str, file: &str, text: &str| {
        std::fs::create_dir_all(root.path().join(folder)).unwrap();
        std::fs::write(root.path().join(folder).join(file), text).unwrap();
    };
    write("my kernels", "near.h", "#define NEAR 1");
    write("more", "near.h", "#define NEAR 2");
    write("more", "far.h", "#define FAR 10");
    // The text that is passed in counts, not the file of that name.
    write("my kernels", "k.cl", "#error stale");
    let mut options = Options::default();
    options.include_dirs.push(root.path().join("more"));
    let source = "#include \"near.h\"\n#include <far.h>
        kernel void k(global int *out) { *out = NEAR + FAR; }";
    for file in ["k.cl", "odd;name.cl"] {
        let name = root.path().join("my kernels").join(file);
        assert_eq!(answer(compile(name.to_str().unwrap(), source, &options)), 11);
    }
}

#[test]
fn any_name_reaches_messages_and_line_tables() {
    for name in ["a/b.cl", "/no/such/noyau élevé.cl", "-o", "-", "@args", "x;y.cl", "<input>", "."]
    {
        let error = compile(name, "\nnonsense", &Options::default()).unwrap_err().to_string();
        assert!(error.starts_with(&format!("{name}:2:1: ")), "{error}");
        let program = compile(name, "\n\nkernel void k() {}", &Options::default()).unwrap();
        let module = program.to_module().unwrap();
        assert_eq!(module.kernel().unwrap().source_loc().unwrap().to_string(), format!("{name}:3"));
    }
}

#[test]
fn untidy_text_compiles() {
    let source = b"\xef\xbb\xbf// 5 \xb5m\r\n#define A \\\r\n 7\r\nkernel void k(global int *o) { *o = A; } //";
    for name in ["test.cl", "-test.cl"] {
        assert_eq!(answer(compile(name, source, &Options::default())), 7);
    }
    let large = format!("/*{}*/ kernel void k(global int *o) {{ *o = 8; }}", "x".repeat(1 << 20));
    assert_eq!(answer(build(&large, "")), 8);
}

#[test]
fn arithmetic_is_loose_only_by_request() {
    let source = "kernel void k(global float *x) { x[0] = exp(x[0]) / x[1]; x[1] *= 0.1; }";
    let cases = [
        ("", &["call float @ks.exp", "= fdiv float", "fmul double", "!fpmath"][..]),
        ("-cl-fast-relaxed-math", &["call fast float @ks.exp", "fdiv fast"]),
        ("-cl-finite-math-only", &["call nnan ninf float @ks.exp"]),
        ("-cl-unsafe-math-optimizations", &["fdiv reassoc nsz arcp contract afn"]),
        ("-cl-no-signed-zeros", &["fdiv nsz float"]),
        ("-cl-mad-enable", &["fdiv contract float"]),
        ("-cl-denorms-are-zero", &[r#""denormal-fp-math-f32"="preserve-sign"#]),
        ("-cl-single-precision-constant", &["fmul float"]),
    ];
    let text = |options| build(source, options).unwrap().to_module().unwrap().to_string();
    for (options, fragments) in cases {
        let text = text(options);
        assert!(fragments.iter().all(|it| text.contains(it)), "`{options}` gave {text}");
    }
    assert!(!text("-cl-fp32-correctly-rounded-divide-sqrt").contains("!fpmath"));
}

#[test]
fn versions_set_macros_and_whether_groups_must_be_uniform() {
    let source = "kernel void k(global int *out) { *out = __OPENCL_C_VERSION__; }";
    let cases = [
        ("", 120, true),
        ("-cl-std=CL1.1", 110, true),
        ("-cl-std=CL2.0", 200, false),
        ("-cl-std=CL3.0", 300, false),
        ("-cl-std=CL3.0 -cl-uniform-work-group-size", 300, true),
    ];
    for (options, version, uniform) in cases {
        let program = build(source, options);
        let kernel = program.as_ref().unwrap().sole_kernel().unwrap();
        assert_eq!((answer(program), kernel.signature().uniform_groups), (version, uniform));
    }
    assert_eq!("3.0".parse(), Ok(Standard::V3_0));
}

#[test]
fn what_older_compilers_let_pass_is_a_warning() {
    let source =
        "kernel void k(global int *out) { global uint4 *p = out; long n = p; const m = 1; }";
    let warnings = |options: &str| {
        compile_with_warnings("k.cl", source, &options.parse().unwrap()).map(|(_, text)| text)
    };
    assert_eq!(warnings("").unwrap().matches(": warning: ").count(), 3);
    assert_eq!(warnings("-w").unwrap(), "");
    assert!(matches!(warnings("-Werror"), Err(Error::Source(_))));
}

#[test]
fn a_bad_option_is_named() {
    for (options, message) in [
        ("-cl-fast", "the build option `-cl-fast` is not one of OpenCL's"),
        ("-w -I", "the build option `-I` needs a value"),
        ("-D 'A=1", "the build option `A=1` has no closing quote"),
        ("-cl-std=CL4", "the build option `-cl-std=CL4` is none of 1.0, 1.1, 1.2, 2.0 and 3.0"),
        ("-D ''", "the build option `-D` is not a macro's definition"),
    ] {
        assert_eq!(build("", options).unwrap_err().to_string(), message);
    }
}

#[test]
fn finite_math_still_allows_for_squares_that_overflow() {
    let source = "kernel void k(global int *out) {
        *out = rint(length((float2)(3e30f, 4e30f + *out)) / 1e30f);
    }";
    assert_eq!(answer(build(source, "-cl-finite-math-only")), 5);
}
