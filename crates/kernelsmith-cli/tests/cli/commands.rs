//! Each command's ordinary use.

use serde_json::Value;

use crate::sandbox::{SCALE, Sandbox};

const ARGS: &str = "--global 4 --arg out=zeros:4 --arg in=in.npy --arg gain=0.5 --print out";
const HALVED: &str = "out = [0.5, 1.0, 1.5, 2.0]\n";

#[test]
fn run_works_on_each_kind_of_device() {
    let sandbox = Sandbox::new(SCALE);
    for how in ["", "--device sim", "--device cpu:x64", "--checked", "--lanes 16 --local 2"] {
        assert_eq!(sandbox.succeeds(&format!("run k.cl --kernel scale {ARGS} {how}")), HALVED);
    }
}

#[test]
fn the_emitted_kernel_form_runs_again() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.succeeds("inspect k.cl --kernel scale --emit kernel=k.ll");
    assert_eq!(sandbox.succeeds(&format!("run k.ll {ARGS}")), HALVED);
}

#[test]
fn json_is_alone_on_standard_output_and_each_repeat_starts_afresh() {
    let sandbox = Sandbox::new(r#"kernel void k(global float *x) { printf("%g\n", x[3] *= 2); }"#);
    let (_, stdout, stderr) = sandbox.run("run k.cl --global 1 --arg 0=in.npy --repeat 3 --json");
    assert_eq!(stderr, "8\n8\n8\n");
    let report: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(report["run_ms"].as_array().unwrap().len(), 3);
    assert!(report["compile_ms"].as_f64().unwrap() > 0.0);
}

#[test]
fn build_options_reach_the_compiler() {
    let sandbox = Sandbox::new(
        "#include <start.h>
        kernel void k(global int *out) {
            vstore4((int4)(START, STEP, __OPENCL_C_VERSION__, (int)get_max_sub_group_size()), 0, out);
            out[4] = __FAST_RELAXED_MATH__ + get_global_id(0);
        }",
    );
    std::fs::create_dir(sandbox.path("headers")).unwrap();
    sandbox.write("headers/start.h", "#define START 7");
    let printed = sandbox.succeeds(
        "run k.cl -I headers -D STEP=2 --cl-std 3.0 --cl-options -cl-fast-relaxed-math \
         --sub-group-size 4 --global 1 --offset 10 --arg out=zeros:5 --print out",
    );
    assert_eq!(printed, "out = [7, 2, 300, 4, 11]\n");
}

#[test]
fn inspect_lists_kernels_stages_and_remarks() {
    let sandbox = Sandbox::new(SCALE);
    let listing = sandbox.succeeds("inspect k.cl");
    assert!(listing.contains("   1  global const float* in\n") && listing.contains("kernel wipe"));
    let json: Value = serde_json::from_str(&sandbox.succeeds("inspect k.cl --json")).unwrap();
    assert_eq!(json[0]["params"][2]["name"], "gain");

    let show =
        |what| sandbox.succeeds(&format!("inspect k.cl --kernel scale --arch AVX512 {what}"));
    assert!(show("--emit vectorized --lanes 16").contains("<16 x float>"));
    assert!(show("--emit asm").contains("zmm"));
    sandbox.write("k.cl", "kernel void scale(global int *x) {\n x[x[get_global_id(0)]] = 1; }");
    assert!(
        show("--remarks").lines().any(|line| line.contains("k.cl:2") && line.contains("scatter"))
    );
}

#[test]
fn build_writes_an_object_and_its_description_for_any_isa() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.succeeds("build k.cl --kernel scale --target cpu --arch AVX512 -o k.o");
    let binary = kernelsmith::abi::Binary::read(sandbox.path("k.o")).unwrap();
    assert!(binary.code.starts_with(b"\x7fELF"));
    assert_eq!(
        (&*binary.description.arch, &*binary.description.signature.name),
        ("AVX512", "scale")
    );
}

#[test]
fn build_writes_a_header_that_chooses_among_isas() {
    let sandbox = Sandbox::new(SCALE);
    let build = "build k.cl --kernel scale --target cpu -o k.o";
    sandbox.succeeds(&format!("{build} --arch x64,AVX2"));
    sandbox.succeeds(&format!("{build} --arch all --large-ids --header all.h"));
    let [two, all] = ["k.o.h", "all.h"].map(|name| String::from_utf8(sandbox.read(name)).unwrap());
    assert!(two.contains("ks_entry scale_AVX2;\nks_entry scale_x64;\n"));
    assert!(two.contains("| KS_SMALL_IDS") && !all.contains("| KS_SMALL_IDS"));
    assert_eq!(all.matches("ks_entry scale_").count(), 5);
    sandbox.refuses(&format!("{build} --header k.o"), &["two outputs"]);
    sandbox.refuses(&format!("{build} --arch all --emit asm"), &["one ISA at a time"]);
}

#[test]
fn devices_lists_the_default_first() {
    let sandbox = Sandbox::new("");
    let listing = sandbox.succeeds("devices");
    assert!(
        listing.starts_with("cpu ") && listing.contains("\ncpu:x64 ") && listing.contains("\nsim ")
    );
    let json: Value = serde_json::from_str(&sandbox.succeeds("devices --json")).unwrap();
    assert_eq!(json.as_array().unwrap().len(), listing.lines().count());
}

#[test]
fn build_names_a_file_after_each_kernel() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.refuses("build k.cl --target ptx -o k.ptx", &["{kernel}", "scale, wipe"]);
    sandbox.refuses("build k.cl --target cpu -o {kernel}.o --header k.h", &["two outputs"]);
    sandbox.succeeds("build k.cl --target cuda -o {kernel}.ptx");
    for name in ["scale", "wipe"] {
        let binary = kernelsmith::abi::Binary::read(sandbox.path(&format!("{name}.ptx"))).unwrap();
        assert!(String::from_utf8(binary.code).unwrap().contains(&format!(".entry {name}(")));
    }
    assert_eq!(sandbox.files().len(), 6);
}

#[test]
fn build_options_may_stand_alone() {
    let sandbox = Sandbox::new(
        "#warning old\nkernel void k(global int *x) { *x = __OPENCL_C_VERSION__ + __FAST_RELAXED_MATH__; }",
    );
    let run = "run -cl-std=CL2.0 k.cl -cl-fast-relaxed-math --global 1 --arg x=zeros:1 --print x";
    assert_eq!(sandbox.run(&format!("{run} -w")), (Some(0), "x = [201]\n".into(), String::new()));
    sandbox.refuses(&format!("{run} -Werror"), &["k.cl:1:2: error: old"]);
}

#[test]
fn inspect_goes_on_after_a_faulty_file() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.write("bad.cl", "kernel void k() { oops; }");
    let (status, stdout, stderr) = sandbox.run("inspect bad.cl k.cl --json");
    assert_eq!(status, Some(1));
    assert!(stderr.starts_with("bad.cl:1:19: error:") && stderr.ends_with("1 of 2 files failed\n"));
    let json: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!([&json[1]["file"], &json[1]["name"]], ["k.cl", "wipe"]);
    assert!(sandbox.run("inspect bad.cl k.cl").1.starts_with("bad.cl:\nk.cl:\nkernel scale\n"));
}

#[test]
fn a_run_without_results_says_so_only_on_a_terminal() {
    let sandbox = Sandbox::new("kernel void k() {}");
    assert_eq!(sandbox.run("run k.cl --global 1").2, "");
    let (_, screen, _) = sandbox.shell("script -qec 'kernelsmith run k.cl --global 1' /dev/null");
    assert!(screen.contains("`k` ran on cpu"), "{screen}");
}
