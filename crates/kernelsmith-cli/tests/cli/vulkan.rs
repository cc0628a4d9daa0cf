//! The options of the Vulkan compiler.

use crate::sandbox::{SCALE, Sandbox};

const BUILD: &str = "build k.cl --kernel scale --target vulkan";

#[test]
fn each_format_holds_the_same_module() {
    let sandbox = Sandbox::new(SCALE);
    for (format, file) in [("binary", "k.spv"), ("text", "k.spvasm"), ("c", "k.inc")] {
        sandbox.succeeds(&format!("{BUILD} --format {format} --group-size 8,2 -o {file}"));
    }
    let text = |name| String::from_utf8(sandbox.read(name)).unwrap();
    assert!(text("k.spvasm").contains("LocalSize 8 2 1"));
    let word = |hex: &str| u32::from_str_radix(&hex[..8], 16).unwrap().to_le_bytes();
    let listed: Vec<_> = text("k.inc").split("0x").skip(1).flat_map(word).collect();
    assert_eq!(listed, sandbox.read("k.spv"));
}

#[test]
fn options_reach_the_compiler() {
    let sandbox = Sandbox::new(SCALE);
    let flags = "--clspv-reflection --arguments uniform --map-sampler linear,repeat,normalized";
    sandbox.succeeds(&format!("{BUILD} {flags} -o k.spv"));
    let json = String::from_utf8(sandbox.read("k.spv.json")).unwrap();
    for word in ["VK_KHR_shader_non_semantic_info", "uniform_buffer", "literal_sampler"] {
        assert!(json.contains(word), "{json}");
    }
    let run = "run k.cl --kernel scale --global 4 --arg out=zeros:4 --arg in=in.npy --arg gain=2";
    let flags = "--work-around zero-private-memory,avoid-signed-compares --arguments storage";
    let shown = sandbox.succeeds(&format!(
        "{run} --device vulkan {flags} --print out --emit avoid_signed_compares"
    ));
    assert!(shown.ends_with("out = [2.0, 4.0, 6.0, 8.0]\n"), "{shown}");
    sandbox.refuses(&format!("{run} --native-math"), &["need a vulkan device"]);
}

#[test]
fn mistaken_options_are_explained() {
    let sandbox = Sandbox::new("kernel void scale(local int *tile, int n) { tile[0] = n; }");
    for (flags, phrase) in [
        ("--arch webgpu", "`tile` without a fixed size"),
        ("--local-bytes n=4", "not a `local` pointer"),
        ("--local-bytes tile=many", "not a number of bytes"),
        ("--local-bytes tile=99999", "99999 bytes of local memory"),
        ("--group-size 64,64", "allows 1024 work-items"),
        ("--checked --clspv-reflection", "a kernel with checks"),
    ] {
        sandbox.refuses(&format!("{BUILD} {flags} -o k.spv"), &[phrase]);
    }
    sandbox.refuses("build k.cl --target cpu --format c -o k.o", &["need --target vulkan"]);
    assert_eq!(sandbox.files(), ["in.npy", "k.cl"]);
}
