//! Whole kernels, under each option.

use std::io::Write;
use std::process::{Command, Stdio};

use ir_core::abi::vulkan::{Content, Descriptor, Features, Input};
use ir_core::abi::{Addressing, CompileOptions, Filter, LaunchDescription, Sampler};
use ir_core::{Kernel, Result};
use spirv_passes::{ArgumentPlace, Binary, Options, assembly, compile};

const MIXED: &str = "
    typedef struct { char tag; float3 at; short count; } Item;
    constant int steps[3] = {2, -3, 5};
    kernel void k(Item item, global float *a, global char *b, local int *tile) {
        size_t i = get_global_id(0);
        int own[4] = {0};
        for (int n = 0; n < item.count; n++) own[n & 3] += steps[n % 3];
        tile[get_local_id(0)] = own[i & 3];
        barrier(CLK_LOCAL_MEM_FENCE);
        *(tile[0] < 0 ? b + i : (global char *)(a + i)) = item.tag + exp(item.at.y);
    }";

fn kernel(source: &str) -> Kernel {
    let options = "-cl-std=CL3.0".parse().unwrap();
    opencl_front::compile("k.cl", source, &options).unwrap().sole_kernel().unwrap()
}

#[derive(Debug)]
struct Shader {
    binary: Binary,
    text: String,
}

/// Compiles for the least of devices, and has `spirv-val` judge the result.
#[track_caller]
fn build(kernel: &Kernel, change: impl FnOnce(&mut Options)) -> Result<Shader> {
    let mut options = Options::new(Features::default().into());
    change(&mut options);
    let binary = compile(kernel, &options, &CompileOptions::unchecked())?;
    let mut command = Command::new("spirv-val");
    command.args(["--target-env", "vulkan1.1", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut validator = command.spawn().expect("spirv-val is installed");
    validator.stdin.take().unwrap().write_all(&binary.code).unwrap();
    let verdict = validator.wait_with_output().unwrap();
    assert!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stderr));
    Ok(Shader { binary, text: assembly(kernel, &options, &CompileOptions::unchecked())? })
}

#[test]
fn narrow_data_and_size_t_need_no_capability() {
    let shader = build(&kernel(MIXED), |_| ()).unwrap();
    assert_eq!(shader.text.matches("OpCapability").count(), 1);
    assert_eq!(shader.binary.code[..8], [3, 2, 0x23, 7, 0, 3, 1, 0]);
    let description = &shader.binary.description;
    assert_eq!(&LaunchDescription::from_json(&description.to_json()).unwrap(), description);
}

#[test]
fn arguments_go_where_they_are_asked_for() {
    let kernel = kernel(MIXED);
    for (place, descriptor) in [
        (ArgumentPlace::PushConstants, None),
        (ArgumentPlace::UniformBuffer, Some(Descriptor::UniformBuffer)),
        (ArgumentPlace::StorageBuffer, Some(Descriptor::StorageBuffer { read_only: true })),
    ] {
        let shader = build(&kernel, |options| options.arguments = Some(place)).unwrap();
        let bindings = &shader.binary.description.vulkan.as_ref().unwrap().bindings;
        let block = bindings.iter().find(|it| it.content == Content::Arguments);
        assert_eq!(block.map(|it| it.descriptor), descriptor);
    }
}

#[test]
fn each_option_shows_in_a_valid_module() {
    let shader = build(&kernel(MIXED), |options| {
        options.group_size = Some([8, 2, 1]);
        options.local_bytes = vec![(3, 64)];
        options.native_math = true;
        options.zero_private_memory = true;
        options.avoid_signed_compares = true;
    });
    let text = shader.unwrap().text;
    assert!(text.contains("LocalSize 8 2 1") && text.contains(" Exp "), "{text}");
    assert!(!text.contains("OpSpecConstant") && !text.contains("OpSLessThan"), "{text}");
}

#[test]
fn clspv_reflection_can_be_embedded() {
    let text = build(&kernel(MIXED), |options| options.embed_reflection = true).unwrap().text;
    assert!(text.contains("NonSemantic.ClspvReflection") && text.contains("OpString \"tile\""));
}

#[test]
fn clspv_reflection_lists_every_parameter_and_hides_nothing() {
    let source = "kernel void k(read_only image2d_t from, global float4 *out, global int *idle,
                               local int *tile, long spare, float x) {
        const sampler_t s = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        out[get_global_id(0)] = read_imagef(from, s, (float2)(x));
    }";
    let embed = |options: &mut Options| {
        (options.embed_reflection, options.arch.features.images) = (true, true)
    };
    let shader = build(&kernel(source), embed).unwrap();
    for name in ["from", "out", "idle", "tile", "spare", "x"] {
        assert!(shader.text.contains(&format!("OpString \"{name}\"")), "{name}");
    }
    let fields = &shader.binary.description.vulkan.as_ref().unwrap().push_constants.fields;
    let inputs = Vec::from_iter(fields.iter().map(|field| field.input));
    assert_eq!(inputs, [Input::RegionOffset, Input::Argument(4), Input::Argument(5)]);

    let error = build(&kernel(r#"kernel void k(int n) { printf("%d", n); }"#), embed).unwrap_err();
    assert!(error.to_string().contains("`printf`"), "{error}");
}

#[test]
fn a_module_asks_only_for_the_features_that_it_uses() {
    let requirements = |source: &str| {
        let shader = build(&kernel(source), |options| {
            options.arch.features = Features::desktop();
            options.arch.features.subnormals = true;
        });
        let description = shader.unwrap().binary.description;
        assert!(!description.flush_denormals);
        let mut names = description.vulkan.unwrap().requirements;
        names.retain(|name| !name.contains("Preserve") && !name.contains("RTE"));
        names
    };
    assert!(
        requirements("kernel void k(global float4 *x) { x[get_global_id(0)] /= 3; }").is_empty()
    );
    assert_eq!(
        requirements("kernel void k(global char *x) { x[1] = 1; }"),
        ["storageBuffer8BitAccess"]
    );
    assert_eq!(requirements("kernel void k(global double *x) { *x /= 3; }"), ["shaderFloat64"]);
}

#[test]
fn restrict_reaches_the_driver_unless_work_items_synchronise() {
    let count = |between: &str| {
        let source = format!(
            "kernel void k(global int *restrict a, global int *restrict b) {{ *a = 1; {between} *b = a[1]; }}"
        );
        build(&kernel(&source), |_| ()).unwrap().text.matches("Restrict").count()
    };
    assert_eq!((count(""), count("barrier(CLK_GLOBAL_MEM_FENCE);")), (2, 0));
}

#[test]
fn mapped_samplers_get_the_first_bindings() {
    let source = "kernel void k(read_only image2d_t image, global float4 *out) {
        const sampler_t s = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
        *out = read_imagef(image, s, (float2)(0.5f));
    }";
    let map = [Addressing::Clamp, Addressing::Repeat];
    let map = map.map(|addressing| Sampler::new(Filter::Linear, addressing).normalized());
    let shader = build(&kernel(source), |options| {
        options.arch.features.images = true;
        options.sampler_map = map.to_vec();
    });
    let reflection = shader.unwrap().binary.description.vulkan.clone().unwrap();
    let contents = Vec::from_iter(reflection.bindings.into_iter().map(|it| it.content));
    assert_eq!(contents[..2], map.map(Content::LiteralSampler));
    assert_eq!(contents[2..], [Content::Param(0), Content::Param(1)]);
}

#[test]
fn what_the_device_lacks_is_refused_by_name() {
    for (source, name) in [
        ("kernel void k(global double *x) { *x *= 3; }", "shaderFloat64"),
        ("kernel void k(global long *x) { atom_inc(x); }", "shaderBufferInt64Atomics"),
        (
            "kernel void k(global int *x) { local int big[5000]; big[*x] = 1; *x = big[x[1]]; }",
            "20000 bytes of local memory",
        ),
    ] {
        let error = build(&kernel(source), |_| ()).unwrap_err().to_string();
        assert!(error.contains(name), "{error}");
    }
}

#[test]
fn a_vector_can_be_stored_at_a_constant_address() {
    let source = "kernel void k(global int2 *xs) {
        local int2 pair;
        pair = xs[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        xs[1] = pair;
    }";
    assert!(build(&kernel(source), |_| ()).unwrap().text.contains("Workgroup"));
}

#[test]
fn constant_addresses_can_be_printed() {
    let source = r#"constant int one = 1;
        kernel void k(void) { printf("%p %p", (global int *)0, &one); }"#;
    assert!(build(&kernel(source), |_| ()).unwrap().binary.description.printf.is_some());
}

#[test]
fn constants_that_no_string_can_hold_are_not_embedded() {
    let embed = |words: u32| {
        let source = format!(
            "constant int table[{words}] = {{1}};
             kernel void k(global int *x) {{ x[0] = table[x[1]]; }}"
        );
        build(&kernel(&source), |options| options.embed_reflection = true).map(drop)
    };
    embed(32766).unwrap();
    assert!(embed(32767).unwrap_err().to_string().contains("131065 bytes of constants"));
}
