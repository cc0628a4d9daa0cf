//! Looks at the instructions, above all where LLVM's code generator alone would go wrong.

use ir_core::abi::CompileOptions;
use ir_core::{Library, Module};

use crate::{llvm, opencl, ptx};

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let found = parts.iter().try_fold(text, |rest, part| Some(rest.split_once(part)?.1));
    assert!(found.is_some(), "{parts:?} are not in:\n{text}");
}

#[test]
fn atomic_updates_keep_their_order_and_scope() {
    let update = |how: &str, arch| {
        ptx(&llvm(&format!("%old = atomicrmw add ptr addrspace(1) %p, i32 1 {how}"), ""), arch)
            .unwrap()
    };
    let strongest = "syncscope(\"device\") seq_cst";
    assert_in_order(&update(strongest, "sm_90"), &["fence.sc.gpu", "atom.", "fence.acq_rel.gpu"]);
    assert_in_order(&update(strongest, "sm_60"), &["membar.gl", "atom.", "membar.gl"]);
    let release = update("syncscope(\"workgroup\") release", "sm_90");
    assert_in_order(&release, &["fence.acq_rel.cta", "atom."]);
    assert_eq!(release.matches("fence").count(), 1);
    assert_in_order(&update("acquire", "sm_90"), &["atom.", "fence.acq_rel.sys"]);
    assert!(!update("monotonic", "sm_90").contains("fence"));
}

#[test]
fn narrow_scopes_become_the_block() {
    for scope in ["singlethread", "subgroup", "workgroup"] {
        let kernel = llvm(&format!("fence syncscope(\"{scope}\") seq_cst"), "");
        assert_in_order(&ptx(&kernel, "sm_90").unwrap(), &["fence.sc.cta"]);
    }
}

#[test]
fn llvms_math_intrinsics_get_the_library() {
    for name in ["sin", "exp", "log2", "exp2"] {
        let body = format!(
            "%x = load float, ptr addrspace(1) %p
            %y = call float @llvm.{name}.f32(float %x)
            store float %y, ptr addrspace(1) %p"
        );
        let text =
            ptx(&llvm(&body, &format!("declare float @llvm.{name}.f32(float)")), "sm_90").unwrap();
        // The instruction for `exp2` is accurate enough, once the argument has been reduced.
        assert_eq!(text.contains(".approx"), name.starts_with("exp"), "{text}");
        assert!(text.contains(".rn.f32") && !text.contains(".extern"), "{text}");
    }
}

#[test]
fn arithmetic_is_exact_unless_the_kernel_allows_less() {
    let kernel = opencl(
        "#pragma OPENCL FP_CONTRACT OFF
        kernel void k(global float *p) { p[0] = sqrt(p[1] / p[2]) * p[3] + native_exp2(p[4]); }",
    );
    let text = ptx(&kernel, "sm_90").unwrap();
    assert_in_order(&text, &["div.rn.f32", "sqrt.rn.f32", "mul.rn.f32", "add.rn.f32"]);
    assert!(
        text.contains("ex2.approx.f32") && !text.contains("fma") && !text.contains("ftz"),
        "{text}"
    );
    let mut options = CompileOptions::unchecked();
    options.flush_denormals = true;
    let flushed = ptx_gpu::compile(&kernel, &Default::default(), &options).unwrap();
    assert_in_order(&String::from_utf8_lossy(&flushed.code), &["add.rn.ftz.f32"]);
}

#[test]
fn the_oldest_gpus_get_warp_operations_and_an_entry_without_calls() {
    let kernel = opencl("kernel void k(global int *p) { *p = sub_group_broadcast(*p, 3); }");
    let text = ptx(&kernel, "sm_60").unwrap();
    assert_in_order(&text, &[".version 6.0", ".target sm_60", ".entry k(", "shfl.sync.idx"]);
    assert!(!text.contains(".func") && !text.contains("activemask"), "{text}");
}

#[test]
fn accesses_find_their_space_and_are_merged() {
    let kernel = opencl(
        "void put(float *to, float x) { *to = x; }
        kernel void k(global float4 *restrict out, constant float4 *in, local float *tile) {
            put(tile + get_local_id(0), in[9].x);
            barrier(CLK_LOCAL_MEM_FENCE);
            *out = *in * tile[0];
        }",
    );
    let text = ptx(&kernel, "sm_90").unwrap();
    assert_in_order(&text, &[".extern .shared .align 128", "st.shared", "bar.sync", "st.global.v"]);
    assert!(text.contains("ld.global.nc.v") && !text.contains("cvta"), "{text}");
}

#[test]
fn restrict_does_not_carry_a_value_across_a_barrier() {
    let kernel = opencl(
        "kernel void k(global int *restrict p, global int *restrict out) {
            int before = *p;
            barrier(CLK_GLOBAL_MEM_FENCE);
            if (get_local_id(0) == 0) *out = before;
            barrier(CLK_GLOBAL_MEM_FENCE);
            p[get_local_id(0) + 1] = *out;
        }",
    );
    let text = ptx(&kernel, "sm_90").unwrap();
    assert_in_order(&text, &["bar.sync", "st.global", "bar.sync", "ld.global", "st.global"]);
    assert!(!text.contains(".nc"), "{text}");
}

#[test]
fn a_restrict_buffer_that_is_only_read_keeps_the_read_only_path_across_barriers() {
    let kernel = opencl(
        "kernel void k(global const int *restrict in, global int *out) {
            out[0] = in[0];
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[1] = in[out[2]];
        }",
    );
    let order = ["ld.global.nc", "bar.sync", "ld.global.b32", "ld.global.nc"];
    assert_in_order(&ptx(&kernel, "sm_90").unwrap(), &order);
}

#[test]
fn checked_code_moves_whole_scalars() {
    let kernel = opencl(
        "kernel void k(global float *out, global const double *in, local int *tile) {
            tile[get_local_id(0)] = in[get_global_id(0)];
            for (int i = 0; i < tile[0]; i++) out[get_global_id(0) + i] += in[i];
        }",
    );
    let binary = ptx_gpu::compile(&kernel, &Default::default(), &Default::default()).unwrap();
    let text = String::from_utf8(binary.code).unwrap();
    assert!(text.contains("st.shared.b32") && !text.contains(".b8 \t"), "{text}");
}

#[test]
fn integer_reductions_are_one_instruction_from_sm_80_on() {
    let kernel = opencl("kernel void k(global uint *p) { *p = sub_group_reduce_max(*p); }");
    assert!(!ptx(&kernel, "sm_75").unwrap().contains("redux"));
    let text = ptx(&kernel, "sm_80").unwrap();
    assert!(text.contains("redux.sync.max.u32") && !text.contains("shfl"), "{text}");
}

#[test]
fn what_ptx_cannot_hold_is_refused_by_name() {
    let refusal = |body, rest| ptx(&llvm(body, rest), "sm_90").unwrap_err().to_string();
    let keep = "store ptr addrspace(3) @v, ptr addrspace(1) %p";
    let big = refusal(keep, "@v = internal addrspace(3) global [50000 x i8] undef");
    assert!(big.contains("50000 bytes of local memory"), "{big}");
    let wide = refusal("%x = atomicrmw add ptr addrspace(1) %p, i128 1 monotonic", "");
    assert!(wide.contains("more than 64 bits"), "{wide}");
    let field = refusal("store {i8, i128} zeroinitializer, ptr addrspace(1) %p", "");
    assert!(field.contains("i128"), "{field}");
    let empty = opencl("struct none {}; kernel void k(struct none it, global int *p) { *p = 1; }");
    assert!(ptx(&empty, "sm_90").unwrap_err().to_string().contains("empty struct"));

    let kernel = llvm("", "");
    assert!(ptx(&kernel, "sm_35").unwrap_err().to_string().contains("`sm_35`"));
    let mut options = CompileOptions::unchecked();
    options.sub_group_size = Some(8);
    let error = ptx_gpu::compile(&kernel, &Default::default(), &options).unwrap_err();
    assert!(error.to_string().contains("sub-group size of 8"), "{error}");
}

#[test]
fn a_group_of_functions_links_with_its_library() {
    let library = "define float @wave(float %x) {
        %y = call float @llvm.sin.f32(float %x)
        ret float %y
    }
    define float @spare() { ret float 0.0 }
    declare float @llvm.sin.f32(float)";
    let group = "define void @shade(ptr %globals) {
        %u = call float @renderer(ptr %globals)
        %v = call float @wave(float %u)
        store atomic float %v, ptr %globals syncscope(\"workgroup\") release, align 4
        ret void
    }
    define void @unused_layer() { ret void }
    declare float @wave(float)
    declare float @renderer(ptr)";
    let library = Library::parse("ops.ll", library).unwrap();
    let group = Module::parse("group.ll", group).unwrap();
    let compile =
        |name| ptx_gpu::compile_functions(&group, Some(&library), &[name], &Default::default());
    let text = compile("shade").unwrap();
    assert_in_order(
        &text,
        &[".extern .func", "renderer", ".visible .func shade(", "fence.acq_rel.cta"],
    );
    assert!(
        ["wave", "spare", "unused_layer", ".entry"].iter().all(|it| !text.contains(it)),
        "{text}"
    );
    assert!(compile("absent").unwrap_err().to_string().contains("`absent`"));
}

#[test]
fn a_shift_into_the_sign_is_no_signed_product() {
    let body = "%x = load i32, ptr addrspace(1) %p
        %high = shl nsw i32 %x, 31
        %wide = sext i32 %high to i64
        store i64 %wide, ptr addrspace(1) %p";
    let text = crate::ptx(&crate::llvm(body, ""), "sm_90").unwrap();
    assert!(text.contains("shl.b") && !text.contains("mul.wide.s32"), "{text}");
}
