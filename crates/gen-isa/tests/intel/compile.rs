//! Kernels to SPIR-V and to native code, judged by `spirv-val` and by IGC.

use std::process::Command;

use gen_isa::{Options, Report, ZeInfo};
use ir_core::abi::{Binary, CompileOptions};
use ir_core::{Kernel, Result};

fn opencl(source: &str) -> Kernel {
    let options = "-cl-std=CL2.0".parse().unwrap();
    opencl_front::compile("k.cl", source, &options).unwrap().sole_kernel().unwrap()
}

fn build(source: &str, arch: &str, sub_group_size: Option<u32>) -> Result<Binary> {
    let mut options = CompileOptions::unchecked();
    options.sub_group_size = sub_group_size;
    gen_isa::compile(&opencl(source), &Options::new(arch.parse()?), &options)
}

fn validate(binary: &Binary, environment: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &binary.code).unwrap();
    let output =
        Command::new("spirv-val").args(["--target-env", environment]).arg(file.path()).output();
    let output = output.expect("spirv-val is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

const FEATURES: &str = "
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef struct { char c; float3 v; } Options;
constant char one[] = \"one\", two[] = \"two\";
constant char *constant names[] = {one, two + 1};
global int launches;
kernel void k(global half *h, global atomic_float *sum, local int *shared, Options options, uchar16 bytes,
              read_only image2d_t image, sampler_t sampler, constant long *c, half scale) {
    size_t i = get_global_id(0);
    float own[20];
    for (int n = 0; n < 20; n++) own[n] = sinpi(options.v.y * n) + ilogb((float)h[n]);
    shared[get_local_id(0)] = names[i & 1][0] + bytes.s9 + atomic_inc(&launches);
    barrier(CLK_LOCAL_MEM_FENCE);
    int *any = i % 3 ? (int *)shared : (int *)&launches;
    h[i] = -h[i] * scale + own[*any % 20] + mul_hi(c[i], c[1]) + read_imagef(image, sampler, (float2)i).y;
    atomic_fetch_add(sum, options.c);
    if (i == 7) printf(\"%d\\n\", *any);
}";

const COLLECTIVES: &str = "kernel void k(global long *x, global short *y) {
    size_t i = get_global_id(0);
    if (x[i] > 3) y[i] = sub_group_non_uniform_scan_exclusive_max(y[i]) + sub_group_ballot(y[i]).x;
    x[i] = work_group_reduce_add(x[i]) + sub_group_shuffle(x[i], 3) + sub_group_clustered_reduce_xor(y[i], 4);
}";

#[test]
fn the_validator_and_igc_take_every_feature() {
    for (source, environment) in [(FEATURES, "opencl2.2"), (COLLECTIVES, "spv1.3")] {
        let kernel = opencl(source);
        let compile = |arch: &str, options| {
            gen_isa::compile(&kernel, &Options::new(arch.parse().unwrap()), &options).unwrap()
        };
        validate(&compile("spirv", CompileOptions::default()), environment);
        validate(&compile("spirv,-f64,-subgroups,-fneg", CompileOptions::unchecked()), "opencl2.2");
        let native = compile("dg2", CompileOptions::unchecked());
        assert_eq!(ZeInfo::parse(&native.code).unwrap().kernels[0].name, "k");
    }
}

#[test]
fn igc_finds_sub_group_operations_and_named_buffers() {
    let (kernel, options) = (opencl(COLLECTIVES), Options::new("pvc".parse().unwrap()));
    let report = Report::of_kernel(&kernel, &options, &CompileOptions::unchecked()).unwrap();
    assert!(
        ["wave", "sub_group", "barrier"].iter().all(|it| report.messages.contains_key(*it)),
        "{report:?}"
    );
    assert_eq!([&report.resources[0].name, &report.resources[1].name], ["x", "y"]);
    assert!(report.local_bytes > 0 && report.registers == Some(128));
}

#[test]
fn the_width_is_the_models_unless_it_is_fixed() {
    let width = |attributes: &str, floats: u32, arch, asked| {
        let source = format!(
            "kernel {attributes} void k(global float *x) {{
                local float tile[{floats}];
                tile[get_local_id(0)] = x[get_global_id(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
                x[get_global_id(0)] = tile[(int)x[0]];
            }}"
        );
        let binary = build(&source, arch, asked)?;
        let simd = ZeInfo::parse(&binary.code)?.kernels[0].execution_env.simd_size;
        assert_eq!(simd, binary.description.sub_group_size);
        Result::<u32>::Ok(simd)
    };
    let group = |items: u32| format!("__attribute__((reqd_work_group_size({items}, 1, 1)))");
    let demand = "__attribute__((intel_reqd_sub_group_size(32)))";
    assert_eq!(width("", 256, "dg2", None), Ok(16));
    assert_eq!(width("", 16384, "dg2", None), Ok(8));
    assert_eq!(width(&group(8), 256, "dg2", None), Ok(8));
    assert_eq!(width("", 16384, "dg2", Some(32)), Ok(32));
    assert_eq!(width(demand, 256, "skl", None), Ok(32));

    let refusal = |outcome: Result<u32>| outcome.unwrap_err().to_string();
    assert!(refusal(width("", 256, "pvc", Some(8))).contains("size of 8 on pvc"));
    let asking = format!("kernel {demand} void k(global int *x) {{ *x = get_sub_group_size(); }}");
    assert_eq!(build(&asking, "spirv", None).unwrap().description.sub_group_size, 32);
    assert!(build(&asking, "spirv", Some(8)).unwrap_err().to_string().contains("that requires 32"));
    assert!(refusal(width(&group(512), 512, "skl", None)).contains("more than 256"));
    assert!(refusal(width(&group(1024), 1024, "dg2", Some(8))).contains("sub-groups of 8"));
    assert!(refusal(width("", 20000, "dg2", None)).contains("80000 bytes of local memory"));
}

#[test]
fn doubles_are_refused_by_name() {
    let source = "kernel void k(global float *x) {\n    *x = *x * 0.1 + 1e-50;\n}";
    let error = build(source, "tgllp", None).unwrap_err().to_string();
    assert!(
        error.starts_with("k.cl:2:") && error.contains("`double`, which tgllp lacks"),
        "{error}"
    );
    validate(&build(source, "spirv:pvc", None).unwrap(), "opencl2.2");
}

#[test]
fn an_architecture_prints_as_it_is_spelled() {
    for text in ["spirv", "dg2", "spirv:pvc,-f64", "spirv,+f16,-subgroups,-fneg", "skl,-f16"] {
        assert_eq!(text.parse::<gen_isa::Arch>().unwrap().to_string(), text);
    }
    assert!(["", "spirv:", "dg2,fast"].iter().all(|text| text.parse::<gen_isa::Arch>().is_err()));
}

#[test]
fn fast_math_is_not_as_rough_as_the_half_functions() {
    let is_rough = |body: &str, options: &str| {
        let source = format!("kernel void k(global float *x) {{ x[0] = {body}; }}");
        let program = opencl_front::compile("k.cl", source, &options.parse().unwrap()).unwrap();
        let kernel = program.sole_kernel().unwrap();
        let binary = gen_isa::compile(&kernel, &Default::default(), &CompileOptions::unchecked());
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, binary.unwrap().code).unwrap();
        let text = Command::new("spirv-dis").arg(file.path()).output().unwrap().stdout;
        String::from_utf8(text).unwrap().contains(" half_")
    };
    assert!(is_rough("half_exp(x[1])", ""));
    assert!(!is_rough("exp(x[1]) / sqrt(x[2])", "-cl-fast-relaxed-math"));
}

#[test]
fn a_misaligned_atomic_is_refused() {
    let text = "define spir_kernel void @k(ptr addrspace(1) %at) {
        %old = atomicrmw add ptr addrspace(1) %at, i16 513 monotonic, align 1
        ret void
    }";
    let kernel = Kernel::new(ir_core::Module::parse("k.ll", text).unwrap()).unwrap();
    let outcome = gen_isa::compile(&kernel, &Default::default(), &CompileOptions::unchecked());
    assert!(outcome.unwrap_err().to_string().contains("misaligned atomic"));
}
