//! Modules from other compilers.

use ir_core::{Module, Program};
use opencl_front::{Result, import};

use crate::harness::run_each;

fn import_text(text: &str) -> Result<Program> {
    import(Module::parse("foreign.ll", text)?)
}

#[test]
fn intrinsics_and_c_functions_become_operations() {
    let text = "define spir_kernel void @k(ptr addrspace(1) %data) {
        %x = load double, ptr addrspace(1) %data
        %power = call double @llvm.powi.f64.i16(double %x, i16 3)
        %rest = frem double %power, 10.0
        %parts = call { double, i32 } @llvm.frexp.f64.i32(double %rest)
        %fraction = extractvalue { double, i32 } %parts, 0
        %narrow = fptrunc double %fraction to float
        %sine = call float @sinf(float %narrow)
        %wide = fpext float %sine to double
        %result = call double @llvm.exp.f64(double %wide)
        store double %result, ptr addrspace(1) %data
        ret void
    }
    declare float @sinf(float)";
    let kernel = import_text(text).unwrap().sole_kernel().unwrap();
    let ops: Vec<_> = kernel.to_module().unwrap().ops().iter().map(|(_, op)| op.name()).collect();
    assert!(
        ["ks.pown", "ks.fmod", "ks.sin", "ks.exp"].iter().all(|it| ops.contains(&it.to_string()))
    );
    for (device, data) in run_each(&kernel, &1.into(), &[3.0_f64]) {
        assert!((data[0] - 0.875_f64.sin().exp()).abs() < 1e-6, "{data:?} on {device}");
    }
}

#[test]
fn the_kernel_form_reads_back_unchanged() {
    let source = "kernel void k(global const uint3 *x, global int *n) { *n = exp((float)x->y); }";
    let program = opencl_front::compile("k.cl", source, &Default::default()).unwrap();
    let text = program.to_module().unwrap().to_string();
    assert_eq!(import_text(&text).unwrap().to_module().unwrap().to_string(), text);
}

#[test]
fn images_that_were_pointers_get_their_types_back() {
    let program = import_text(include_str!("spir_1_2.ll")).unwrap();
    let kernel = program.sole_kernel().unwrap();
    assert_eq!(
        kernel.signature().to_string(),
        "blend(read_only image2d_t picture, sampler_t chosen, global float4* out)"
    );
    assert_eq!(kernel.signature().required_group_size, Some([8, 8, 1]));
    let module = kernel.to_module().unwrap();
    let mut ops: Vec<_> = module.ops().iter().map(|(_, op)| op.name()).collect();
    ops.sort();
    assert_eq!(ops, ["ks.image.sample.float", "ks.image.sample.float", "ks.sampler"]);
}

#[test]
fn a_builtin_with_the_wrong_types_is_refused() {
    for (result, symbol, param) in [
        ("i32", "_Z13get_global_idj", "i32"),
        ("i32", "_Z8popcounti", "float"),
        ("float", "_Z6lengthDv4_f", "ptr"),
        ("float", "_Z9normalizef", "{ i8 }"),
        ("i32", "_Z15convert_int_satf", "i128"),
        ("i32", "_Z10atomic_incPU3AS1Vi", "i64"),
        ("i32", "_Z8isnormalf", "i1"),
    ] {
        let text = format!(
            "define spir_kernel void @k() {{
                %value = call {result} @{symbol}({param} zeroinitializer)
                ret void
            }}
            declare {result} @{symbol}({param})"
        );
        let message = import_text(&text).unwrap_err().to_string();
        assert!(
            message.ends_with(&format!("of type {result} ({param}) is not supported")),
            "{message}"
        );
    }
}

#[test]
fn another_target_is_refused_as_such() {
    let text = r#"target triple = "spir-unknown-unknown"
    define spir_kernel void @k() {
        %id = call i32 @_Z13get_global_idj(i32 0)
        ret void
    }
    declare i32 @_Z13get_global_idj(i32)"#;
    assert!(
        import_text(text).unwrap_err().to_string().contains("`spir-unknown-unknown`, not spir64")
    );
}
