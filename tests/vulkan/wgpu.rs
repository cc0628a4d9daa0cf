//! The example that runs SPIR-V from wgpu. Building wgpu takes minutes, so only the full tests do.

use std::fmt::Display;
use std::path::Path;
use std::process::Command;

use kernelsmith::abi::Binary;
use kernelsmith::abi::vulkan::Features;
use kernelsmith::vulkan::{Options, compile};
use kernelsmith::{Arg, CompileOptions, Device, NdRange, args};

use super::{kernel, noise};

fn list(numbers: &[impl Display]) -> String {
    numbers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

#[test]
fn wgpu_runs_a_kernel_from_its_reflection_alone() {
    let (kernel, mut options) = (
        kernel(include_str!("../../examples/wgpu/mixed.cl")),
        Options::new(Features::web_gpu().into()),
    );
    options.local_bytes = vec![(5, 256)];
    let binary = compile(&kernel, &options, &CompileOptions::unchecked()).unwrap();
    let reflection = binary.description.vulkan.as_ref().unwrap();
    assert!(reflection.requirements.is_empty() && reflection.push_constants.bytes == 0);
    if !crate::runner::is_full() {
        return;
    }

    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let file = scratch.join("mixed.spv");
    std::fs::write(&file, &binary.code).unwrap();
    std::fs::write(Binary::description_path(&file), binary.description.to_json()).unwrap();
    let mut xs: Vec<_> = noise(128).into_iter().map(|x| x.cast_signed() >> 12).collect();
    let mut fs: Vec<_> =
        xs.iter().map(|&x| if x % 5 == 0 { f32::NAN } else { (x % 64) as f32 / 4.0 }).collect();
    let (mut cs, mut limits) = (Vec::from_iter(xs.iter().map(|&x| x as i8)), vec![0i32; 3]);
    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--manifest-path"])
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/wgpu/Cargo.toml"))
        .env("CARGO_TARGET_DIR", scratch.join("wgpu"))
        .arg("--")
        .arg(file)
        .args(["128", "-77", &list(&xs), &list(&fs), &list(&cs), &list(&limits), "local"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let judge = Device::open("sim").unwrap().compile(&kernel).unwrap();
    let args = args![-77i32, &mut xs, &mut fs, &mut cs, &mut limits, Arg::Local(256)];
    judge.launch(NdRange::from(128).with_local([64]), args).unwrap().wait().unwrap();
    let [xs, fs, cs, limits] = [list(&xs), list(&fs), list(&cs), list(&limits)];
    let right = format!("xs = {xs}\nfs = {fs}\ncs = {cs}\nlimits = {limits}\n");
    assert_eq!(String::from_utf8_lossy(&output.stdout), right);
}
