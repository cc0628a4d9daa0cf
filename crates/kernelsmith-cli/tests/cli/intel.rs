//! `build` and `inspect` for Intel GPUs.

use std::io::Write;

use kernelsmith::intel::Ocloc;
use serde_json::{Value, json};

use crate::sandbox::{SCALE, Sandbox};

#[test]
fn build_writes_spirv_or_native_code() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.succeeds("build k.cl --kernel scale --target intel -o k.spv");
    assert!(sandbox.read("k.spv").starts_with(&0x0723_0203_u32.to_le_bytes()));
    sandbox.succeeds("build k.cl --kernel scale --target intel --arch dg2 -o k.bin");
    assert!(sandbox.read("k.bin").starts_with(b"\x7fELF"));
    sandbox.refuses("build k.cl --kernel scale --target intel --arch dg9 -o k", &["`dg9`", "pvc"]);
}

#[test]
fn a_missing_ocloc_or_linker_is_named_with_its_package() {
    let mut sandbox = Sandbox::new(SCALE);
    sandbox.env.push(("KERNELSMITH_OCLOC", "no/such/ocloc"));
    sandbox.env.push(("KERNELSMITH_LLD", "no-such-lld"));
    for (target, phrases) in [
        ("intel --arch dg2", ["no/such/ocloc", "install intel-opencl-icd"]),
        ("amdgpu", ["no-such-lld", "install lld-22"]),
    ] {
        sandbox.refuses(&format!("build k.cl --kernel wipe --target {target} -o k"), &phrases);
    }
}

#[test]
fn inspect_reports_on_a_kernel_through_igc() {
    let sandbox = Sandbox::new(SCALE);
    let json = sandbox.succeeds("inspect k.cl --kernel scale --target intel --arch pvc --json");
    let report = &serde_json::from_str::<Value>(&json).unwrap()[0]["intel"];
    assert_eq!((&report["simd_width"], &report["occupancy"]), (&json!(16), &json!(1.0)));
    let uses = |index: usize| ["name", "uses"].map(|field| &report["resources"][index][field]);
    assert_eq!(uses(0), [&json!("out"), &json!({ "write": 1 })]);
    assert_eq!(uses(1), [&json!("in"), &json!({ "read": 1 })]);
}

#[test]
fn inspect_reads_a_dump() {
    let sandbox = Sandbox::new(SCALE);
    let dump = Ocloc::find().unwrap().dump(SCALE.as_bytes(), "tgllp".parse().unwrap(), "").unwrap();
    sandbox.write("dump.ll", &dump.codegen);
    let text = sandbox.succeeds("inspect dump.ll --arch tgllp --global 448 --local 448");
    for phrase in ["kernel: scale", "kernel: wipe", "memory store: 1", "occupancy: 1.0"] {
        assert!(text.contains(phrase), "{text}");
    }
    let json = sandbox.succeeds("inspect dump.ll --kernel wipe --json");
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()[0]["resources"][0]["binding"], 0);
    sandbox.refuses("inspect dump.ll --kernel other", &["`other`", "scale, wipe"]);
}

#[test]
fn a_wild_access_on_a_cpu_runtime_ends_in_a_message() {
    if kernelsmith::Device::open("opencl").is_err() {
        let note = "skipped: no OpenCL device; see `cargo xtask test intel`";
        return writeln!(std::io::stderr(), "{note}").unwrap();
    }
    let sandbox = Sandbox::new("kernel void k(global int *x) { x[1L << 50] = 1; }");
    sandbox.refuses("run k.cl --device opencl --global 1 --arg x=zeros:1", &[]);
}
