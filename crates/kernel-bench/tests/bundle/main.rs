//! Packs small bundles, and runs them on Vulkan.

use std::fs;
use std::path::Path;
use std::process::Command;

use kernel_bench::bundle::{Argument, Job, Packed, job_names, pack};
use kernel_bench::workloads;
use kernelsmith::{NdRange, opencl};

const SOURCE: &str = "kernel void k(global float *xs, float step) {
    xs[get_global_id(0) - 1] += step * sub_group_reduce_add(1);
}";

fn bundle_of(names: &[&str]) -> tempfile::TempDir {
    let options = "-cl-std=CL2.0".parse().unwrap();
    let kernel = opencl::compile("k.cl", SOURCE, &options).unwrap().sole_kernel().unwrap();
    let xs = Argument::Buffer { start: floats(2.0), tolerance: Some(0.25), image: None };
    let args = vec![xs, Argument::Value(0.5_f32.to_le_bytes().to_vec())];
    let job = Job::new(NdRange::from(4).with_offset([1]), kernel.signature(), args).unwrap();
    let bundle = tempfile::tempdir().unwrap();
    for name in names {
        pack::for_ptx(bundle.path(), name, &kernel, &job).unwrap();
        pack::for_vulkan(bundle.path(), name, &kernel, &job).unwrap();
    }
    bundle
}

fn floats(value: f32) -> Vec<u8> {
    value.to_le_bytes().repeat(4)
}

/// Whether the runner succeeds, and what it prints.
fn run(bundle: &Path, args: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_run-bundle"));
    let output = command.arg(bundle).args(["--device", "vulkan"]).args(args).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn answers_are_sims_at_the_codes_own_sub_group_size() {
    let bundle = bundle_of(&["a"]);
    let bundle = bundle.path();
    assert_eq!(job_names(bundle, "ptx").unwrap(), ["a", "a.checked"]);
    let answers = |target, name| Packed::read(bundle, target, name).unwrap().answers;
    assert_eq!(answers("ptx", "a"), [floats(4.0)]);
    assert_eq!(answers("vulkan", "a"), [floats(2.5)]);
    assert_eq!(answers("vulkan", "a.sub_groups_32"), [floats(4.0)]);

    let (succeeds, printed) = run(bundle, &[]);
    assert!(succeeds && printed.contains(" 0 failed"), "{printed}");
    let (succeeds, printed) = run(bundle, &["--only", "absent"]);
    assert!(!succeeds && printed.contains("nothing was run"), "{printed}");
}

#[test]
fn a_wrong_or_damaged_job_fails_and_the_rest_still_run() {
    let bundle = bundle_of(&["damaged", "far", "near"]);
    let bundle = bundle.path();
    for (name, answer) in [("far", 3.0), ("near", 2.625)] {
        let packed = Packed::read(bundle, "vulkan", name).unwrap();
        Packed { answers: vec![floats(answer)], ..packed }.write(bundle, name).unwrap();
    }
    fs::write(bundle.join("jobs/vulkan/damaged.job"), "{").unwrap();

    let (succeeds, printed) = run(bundle, &[]);
    assert!(!succeeds && printed.contains(" 2 failed"), "{printed}");
    assert!(printed.contains("FAILED far: in `xs`: 4 words differ"), "{printed}");
    assert!(printed.contains("FAILED damaged") && !printed.contains(": 0 passed"), "{printed}");
    let (succeeds, printed) = run(bundle, &["--only", "near", "--time-limit", "0"]);
    assert!(!succeeds && printed.contains("did not end"), "{printed}");
}

#[test]
fn every_benchmark_has_a_twin() {
    for name in workloads::names().filter(|&name| name != workloads::TINY) {
        let twin = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("twins/{name}.cu"));
        assert!(fs::read_to_string(twin).unwrap().contains(&format!("{name}(")), "{name}");
    }
}
