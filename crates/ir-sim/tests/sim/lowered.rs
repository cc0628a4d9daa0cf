//! Modules that a back end has lowered, with their own layouts and intrinsics.

use ir_core::Module;
use ir_sim::{FindingKind, Options, Report, Sim};
use kernel_abi::{
    AddressSpace, CompileOptions, DataType, Executable, NdRange, Param, ParamKind, ScalarType,
    Signature, args,
};

/// Local and private pointers have 32 bits here, so the struct's second field is at byte 4.
const AMDGPU: &str = r#"
target datalayout = "e-p:64:64-p1:64:64-p3:32:32-p4:64:64-p5:32:32-i64:64-A5-G1"
target triple = "amdgcn-amd-amdhsa"
@tile = internal addrspace(3) global [4 x i32] undef

define amdgpu_kernel void @reverse(ptr addrspace(1) %out) {
    %pair = alloca { ptr addrspace(3), i32 }, addrspace(5)
    %id = call i32 @llvm.amdgcn.workitem.id.x()
    %own = getelementptr i32, ptr addrspace(3) @tile, i32 %id
    %tripled = call i32 @vendor.triple.i32(i32 %id)
    store i32 %tripled, ptr addrspace(3) %own
    call void @llvm.amdgcn.s.barrier()

    store ptr addrspace(3) @tile, ptr addrspace(5) %pair
    %field = getelementptr { ptr addrspace(3), i32 }, ptr addrspace(5) %pair, i32 0, i32 1
    store i32 3, ptr addrspace(5) %field
    %byte4 = getelementptr i8, ptr addrspace(5) %pair, i32 4
    %last = load i32, ptr addrspace(5) %byte4
    %start = load ptr addrspace(3), ptr addrspace(5) %pair
    %flat = addrspacecast ptr addrspace(3) %start to ptr
    %mirror = sub i32 %last, %id
    %other = getelementptr i32, ptr %flat, i32 %mirror
    %value = load i32, ptr %other
    %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
    store i32 %value, ptr addrspace(1) %at
    ret void
}
declare i32 @vendor.triple.i32(i32)
"#;

#[test]
fn the_layout_comes_from_the_module_and_models_are_found_by_name() {
    let module = Module::parse("reverse.ll", AMDGPU).unwrap();
    let element = DataType::Scalar(ScalarType::I32);
    let out = ParamKind::Buffer { element, space: AddressSpace::Global, read_only: false };
    let signature = Signature::new("reverse", vec![Param::new("out", out)]);
    let compile = |sim: Sim| {
        sim.compile_function(
            module.function("reverse").unwrap(),
            &signature,
            &CompileOptions::default(),
        )
    };
    let error = compile(Sim::new()).unwrap_err().to_string();
    assert_eq!(error, "simulating `vendor.triple.i32`, which has no model, is not supported");

    let mut options = Options::default();
    options.models.define("vendor.triple", |x| x.unsigned(0) * 3);
    let reverse = compile(Sim::new().with_options(options)).unwrap();
    let mut out = vec![0; 5];
    reverse.launch(&NdRange::from(4).with_local([4]), args![&mut out]).unwrap().wait().unwrap();
    assert_eq!(out, [9, 6, 3, 0, 0]);

    let error = reverse.launch(&NdRange::from(5).with_local([5]), args![&mut out]).unwrap_err();
    let finding = &Report::of(&error).unwrap().findings[0];
    assert_eq!(
        (finding.kind, finding.variable.as_deref()),
        (FindingKind::OutOfBounds, Some("tile"))
    );
}
