//! Modules that a back end has lowered, with their own layouts and intrinsics.

use ir_core::Module;
use ir_sim::internal::Allocation;
use ir_sim::{FindingKind, Options, Report, Sim};
use kernel_abi::internal::{Dispatch, Memory};
use kernel_abi::{
    AddressSpace, CompileOptions, DataType, DeviceError, Executable, NdRange, Param, ParamKind,
    ScalarType, Signature, args,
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
    reverse.launch(NdRange::from(4).with_local([4]), args![&mut out]).unwrap().wait().unwrap();
    assert_eq!(out, [9, 6, 3, 0, 0]);

    let error = reverse.launch(NdRange::from(5).with_local([5]), args![&mut out]).unwrap_err();
    let finding = &Report::of(&error).unwrap().findings[0];
    assert_eq!(
        (finding.kind, finding.variable.as_deref()),
        (FindingKind::OutOfBounds, Some("tile"))
    );
}

/// What 8 lanes store after `body`, which makes `%result` of their number `%lane`.
fn in_a_warp(body: &str) -> Result<Vec<u8>, DeviceError> {
    let text = format!(
        "define ptx_kernel void @k(ptr addrspace(1) %out) {{
            %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
            %low = icmp ult i32 %lane, 3
            {body}
            %at = getelementptr i8, ptr addrspace(1) %out, i32 %lane
            %byte = trunc i32 %result to i8
            store i8 %byte, ptr addrspace(1) %at
            ret void
        }}"
    );
    let module = Module::parse("warp.ll", text).unwrap();
    let kernel = Sim::new().compile_lowered(module.function("k").unwrap(), 32).unwrap();
    let (out, mut bytes) = (Allocation::zeroed(8)?, vec![0; 8]);
    let params = vec![out.address().to_le_bytes().to_vec()];
    let dispatch = Dispatch { groups: [1; 3], local: [8, 1, 1], local_bytes: 0, params };
    kernel.dispatch(&dispatch, &[("out", &out)])?;
    out.read(0, &mut bytes).map(|()| bytes)
}

#[test]
fn shuffles_stay_within_their_segment() {
    // As CUDA's `__shfl_sync` and its kin pack a width of 4.
    let shuffle = |mode: &str, operand: u32| {
        let packed = 28 << 8 | if mode == "up" { 0 } else { 31 };
        let args = format!("i32 255, i32 %lane, i32 {operand}, i32 {packed}");
        in_a_warp(&format!("%result = call i32 @llvm.nvvm.shfl.sync.{mode}.i32({args})")).unwrap()
    };
    assert_eq!(shuffle("idx", 5), [1, 1, 1, 1, 5, 5, 5, 5]);
    assert_eq!(shuffle("up", 1), [0, 0, 1, 2, 4, 4, 5, 6]);
    assert_eq!(shuffle("down", 2), [2, 3, 2, 3, 6, 7, 6, 7]);
    assert_eq!(shuffle("bfly", 1), [1, 0, 3, 2, 5, 4, 7, 6]);
    assert_eq!(shuffle("bfly", 4), [0, 1, 2, 3, 0, 1, 2, 3]);
}

#[test]
fn lanes_meet_as_their_masks_say() {
    let in_halves =
        |call: &str| in_a_warp(&format!("%mask = select i1 %low, i32 7, i32 248\n{call}"));
    let sum = in_halves("%result = call i32 @llvm.nvvm.redux.sync.add(i32 %lane, i32 %mask)");
    assert_eq!(sum.unwrap(), [3, 3, 3, 25, 25, 25, 25, 25]);
    for (mode, low, high) in [("any", 1, 0), ("all", 1, 0), ("uni", 1, 1)] {
        let vote = format!("%vote = call i1 @llvm.nvvm.vote.{mode}.sync(i32 %mask, i1 %low)");
        let votes = in_halves(&format!("{vote}\n%result = zext i1 %vote to i32")).unwrap();
        assert_eq!((votes[0], votes[7]), (low, high), "{mode}");
    }

    let ballot = |mask| {
        in_a_warp(&format!("%result = call i32 @llvm.nvvm.vote.ballot.sync({mask}, i1 %low)"))
    };
    assert_eq!(ballot("i32 255").unwrap(), [7; 8]);
    for wrong in ["i32 127", "i32 511"] {
        let error = ballot(wrong).unwrap_err();
        assert_eq!(Report::of(&error).unwrap().findings[0].kind, FindingKind::DivergentBarrier);
    }
}

#[test]
fn a_dispatch_reports_what_a_gpu_would_fault_on() {
    let load = |offset: u32| {
        let body = format!(
            "%from = getelementptr i8, ptr addrspace(1) %out, i32 {offset}
            %result = load i32, ptr addrspace(1) %from"
        );
        in_a_warp(&body).map_err(|error| Report::of(&error).unwrap().findings[0].kind)
    };
    assert!(load(4).is_ok(), "a race is no fault");
    assert_eq!(load(2), Err(FindingKind::Misaligned));
    assert_eq!(load(8), Err(FindingKind::OutOfBounds));
}
