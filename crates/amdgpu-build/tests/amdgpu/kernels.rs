//! What kernels compile to, and what their code objects say.

use amdgpu_build::{Arch, CodeObject, Generation, KernelInfo, Options};
use ir_core::abi::CompileOptions;
use ir_core::{Kernel, Module};

use crate::{chips, reassemble, run_llvm};

pub(crate) fn opencl(source: &str) -> Kernel {
    let options = "-cl-std=CL2.0".parse().unwrap();
    opencl_front::compile("k.cl", source, &options).unwrap().sole_kernel().unwrap()
}

fn llvm(body: &str) -> Kernel {
    let text = format!("define spir_kernel void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}");
    Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap()
}

pub(crate) fn code(kernel: &Kernel, chip: Arch) -> String {
    let assembly =
        amdgpu_build::assembly(kernel, &Options::new(chip), &CompileOptions::unchecked()).unwrap();
    reassemble(chip, &assembly).remove("k").unwrap()
}

fn info(kernel: &Kernel, chip: Arch) -> KernelInfo {
    let binary =
        amdgpu_build::compile(kernel, &Options::new(chip), &CompileOptions::unchecked()).unwrap();
    let info = CodeObject::parse(&binary.code).unwrap().kernels.remove(0);
    assert_eq!(binary.description.amdgpu.as_ref(), Some(&info.layout));
    assert_eq!(binary.description.entry, info.name);
    info
}

fn refusal(kernel: &Kernel, chip: &str) -> String {
    let compiled = amdgpu_build::compile(
        kernel,
        &Options::new(chip.parse().unwrap()),
        &CompileOptions::unchecked(),
    );
    compiled.unwrap_err().to_string()
}

#[test]
fn every_feature_reassembles_on_every_chip() {
    let kernel = opencl(
        r#"kernel void k(global double *out, local float *tile, read_only image2d_t image, int n) {
            int i = get_global_id(0), own[40];
            for (int at = 0; at < n; at++) own[at] = at;
            tile[get_local_id(0)] = read_imagef(image, (int2)(i, 0)).x;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = exp(out[i]) + sub_group_scan_exclusive_add(tile[own[i]]);
            if (atomic_inc((global int *)out) == n) printf("%d\n", i);
        }"#,
    );
    for chip in chips() {
        let code = code(&kernel, chip);
        assert!(code.contains("s_barrier") && !code.contains("s_swappc"), "on {chip}:\n{code}");
    }
}

#[test]
fn each_kind_of_memory_gets_its_own_instructions() {
    let kernel = opencl(
        "kernel void k(global int *out, local int *given, constant int *table, int n) {
            local int own[64];
            int big[500], i = get_local_id(0);
            local int *either = out[i] > 0 ? own : out[i] < 0 ? given : 0;
            for (int at = 0; at < n; at++) big[at] = out[at];
            if (either) either[i] = table[n];
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = own[63 - i] + given[n] + big[i];
        }",
    );
    let code = code(&kernel, Arch::default());
    for wanted in ["ds_store_b32", "ds_load_b32", "scratch_load_b32", "global_store_b32"] {
        assert!(code.contains(wanted), "no {wanted}:\n{code}");
    }
    assert!(!code.contains("flat_") && !code.contains("buffer_gl0_inv"), "{code}");
    let info = info(&kernel, Arch::default());
    assert_eq!(info.layout.local_bytes, 256);
    assert!((2000..2100).contains(&info.private_bytes), "{info:?}");
}

#[test]
fn float_additions_are_single_instructions_where_those_keep_subnormals() {
    let kernel =
        llvm(r#"atomicrmw fadd ptr addrspace(1) %p, float 1.5 syncscope("device") monotonic"#);
    for chip in chips() {
        let has_it =
            chip.generation() == Generation::Cdna3 || chip.generation() >= Generation::Rdna3;
        assert_eq!(code(&kernel, chip).contains("global_atomic_add_f32"), has_it, "on {chip}");
    }
}

#[test]
fn native_functions_are_single_instructions() {
    let kernel = opencl(
        "kernel void k(global float *x) { x[get_local_id(0)] = native_exp2(native_log2(*x)); }",
    );
    let code = code(&kernel, Arch::default());
    assert!(
        code.contains("v_exp_f32") && code.contains("v_log_f32") && code.lines().count() < 20,
        "{code}"
    );
}

#[test]
fn arguments_lie_at_their_natural_alignment() {
    let kernel = opencl(
        "typedef struct { char c; local int *p; short s; } S;
        kernel void k(char a, float3 b, S c, short d, global float *out, local float *e) {
            *out = a + b.z + c.s + d + e[get_local_size(1)];
        }",
    );
    let layout = info(&kernel, "gfx90a".parse().unwrap()).layout;
    let places: Vec<_> = layout.params.iter().map(|field| (field.offset, field.bytes)).collect();
    assert_eq!(places, [(0, 1), (16, 16), (32, 24), (56, 2), (64, 8), (72, 8)]);
    let size = layout.runtime_fields.iter().find(|(name, _)| name == "hidden_group_size_y");
    assert_eq!(size.unwrap().1.offset, 80 + 14);
}

#[test]
fn occupancy_is_what_llvm_works_out() {
    // One is limited by LDS, and one by vector registers.
    let sources = [
        "local float tile[7000]; tile[i] = x[i].x; barrier(CLK_LOCAL_MEM_FENCE); x[i] = tile[i ^ 1];",
        "volatile global float16 *y = x + 8 * i;
         float16 a = y[0], b = y[1], c = y[2], d = y[3], e = y[4], f = y[5], g = y[6], h = y[7];
         y[0] = h; y[1] = g; y[2] = f; y[3] = e; y[4] = d; y[5] = c; y[6] = b; y[7] = a;",
    ];
    for body in sources {
        let source = format!(
            "kernel __attribute__((reqd_work_group_size(128, 1, 1))) void k(global float16 *x) {{
                int i = get_local_id(0);
                {body}
            }}"
        );
        let program = opencl_front::compile("k.cl", &source, &Default::default());
        let kernel = program.unwrap().sole_kernel().unwrap();
        for chip in chips() {
            let mut last = String::new();
            let mut keep = |_, module: &Module| last = module.to_string();
            let binary = amdgpu_build::compile_observed(
                &kernel,
                &Options::new(chip),
                &CompileOptions::unchecked(),
                &mut keep,
            );
            let waves =
                CodeObject::parse(&binary.unwrap().code).unwrap().kernels[0].occupancy(128, 0);
            assert!(waves < chip.max_waves());
            // LLVM's figure is only in the comments that `llc` writes.
            let text = run_llvm("llc", chip, &["-O3", "-o=-"], &last);
            let figure = text.lines().find_map(|line| line.strip_prefix("; Occupancy: "));
            assert_eq!(figure, Some(&*waves.to_string()), "on {chip}");
        }
    }
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    let cases = [
        (
            opencl(
                "kernel void k(global int *p) { local int a[20000]; a[p[0]] = 1; *p = a[p[1]]; }",
            ),
            "80000 bytes of local memory",
        ),
        (
            opencl("typedef struct { int a[2000]; } S; kernel void k(S s) {}"),
            "8000 bytes of arguments",
        ),
        (
            opencl("kernel __attribute__((reqd_work_group_size(64, 32, 1))) void k() {}"),
            "more than 1024",
        ),
        (llvm("atomicrmw add ptr addrspace(1) %p, i128 1 monotonic"), "more than 64 bits"),
        (
            opencl(
                "kernel void k(global int *p) { int a[90000]; a[p[0]] = 1; a[p[1]] = 2; *p = a[p[2]]; }",
            ),
            "bytes of private memory",
        ),
        (llvm("call i128 @llvm.fptosi.sat.i128.f32(float 1.0)"), "a saturating conversion"),
        (llvm("call void @llvm.x86.sse2.pause()"), "`llvm.x86.sse2.pause` on gfx942"),
        (llvm("call void @llvm.amdgcn.kill(i1 false)"), "`llvm.amdgcn.kill` on gfx942"),
    ];
    for (kernel, expected) in cases {
        let refusal = refusal(&kernel, "gfx942");
        assert!(refusal.contains(expected), "{refusal}");
    }
    let mut options = CompileOptions::default();
    options.sub_group_size = Some(32);
    let compiled =
        amdgpu_build::compile(&llvm(""), &Options::new("gfx942".parse().unwrap()), &options);
    assert!(compiled.unwrap_err().to_string().contains("a sub-group size of 32 on gfx942"));
}

#[test]
fn a_damaged_code_object_is_an_error() {
    let binary =
        amdgpu_build::compile(&llvm(""), &Options::default(), &Default::default()).unwrap();
    assert!(CodeObject::parse(&binary.code[..100]).is_err());
    assert!(CodeObject::parse(b"").is_err());
    for at in 0..binary.code.len() {
        let mut damaged = binary.code.clone();
        damaged[at] ^= 0xa5;
        for kernel in CodeObject::parse(&damaged).iter().flat_map(|object| &object.kernels) {
            assert!(kernel.occupancy(256, 0) <= kernel.arch.max_waves());
        }
    }
}
