//! Interprets the lowered IR, and compares it with the kernel that it came from.

use ir_core::Kernel;
use ir_core::abi::internal::{Dispatch, Memory};
use ir_core::abi::{CompileOptions, Executable, NdRange, args};
use ir_sim::Sim;
use ir_sim::internal::Allocation;

use crate::{llvm, opencl};

/// Groups of two full warps and a short one, in rows that straddle warps.
const GROUP: [usize; 2] = [15, 5];
const ITEMS: usize = 75;

/// Runs both on one work-group, whose work-items have `words` each.
#[track_caller]
fn assert_agrees(kernel: &Kernel, words: usize) {
    let start: Vec<_> =
        (0..(ITEMS * words) as u32).map(|i| i.wrapping_mul(0x9e37_79b9) >> 12).collect();
    let (mut options, mut expected) = (CompileOptions::unchecked(), start.clone());
    options.sub_group_size = Some(32);
    let (judge, range) =
        (Sim::new().compile_with(kernel, &options), NdRange::from(GROUP).with_local(GROUP));
    judge.unwrap().launch(range, args![&mut expected]).unwrap().wait().unwrap();
    for arch in ["sm_60", "sm_90"] {
        assert_eq!(run_lowered(kernel, arch, GROUP, &start), expected, "{arch}");
    }
}

/// What one work-group leaves in the kernel's one buffer.
#[track_caller]
fn run_lowered(kernel: &Kernel, arch: &str, [x, y]: [usize; 2], start: &[u32]) -> Vec<u32> {
    let (options, mut lowered) = (CompileOptions::unchecked(), None);
    let target = ptx_gpu::Options::new(arch.parse().unwrap());
    ptx_gpu::compile_observed(kernel, &target, &options, &mut |stage, module| {
        if stage == "optimized" {
            lowered = Some(Sim::new().compile_lowered(module.function("k").unwrap(), 32).unwrap());
        }
    })
    .unwrap();
    let mut bytes: Vec<_> = start.iter().flat_map(|word| word.to_le_bytes()).collect();
    let memory = Allocation::zeroed(bytes.len() as u64).unwrap();
    memory.write(0, &bytes).unwrap();
    let (local, params) = ([x as u32, y as u32, 1], vec![memory.address().to_le_bytes().to_vec()]);
    let dispatch = Dispatch { groups: [1; 3], local, local_bytes: 0, params };
    let outcome = lowered.unwrap().dispatch(&dispatch, &[("data", &memory)]);
    outcome.unwrap_or_else(|error| panic!("{error}"));
    memory.read(0, &mut bytes).unwrap();
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn with_own_words(body: &str) -> Kernel {
    opencl(&format!(
        "kernel void k(global uint *data) {{
            global uint *p = data + 8 * (get_local_id(1) * get_local_size(0) + get_local_id(0));
            uint x = p[0];
            {body}
        }}"
    ))
}

#[test]
fn full_and_short_warps() {
    let kernel = with_own_words(
        "p[0] = get_sub_group_id() + 10 * get_sub_group_size() + 1000 * get_num_sub_groups();
        p[1] = sub_group_reduce_add(x);
        p[2] = sub_group_scan_inclusive_add((ulong)x << 20) >> 16;
        p[3] = sub_group_scan_exclusive_min((int)x - 500000);
        p[4] = as_uint(sub_group_scan_exclusive_max((float)x));
        p[5] = sub_group_broadcast((double)x / 3, 7);
        p[6] = work_group_scan_inclusive_add(x);
        p[7] = work_group_reduce_max(x);",
    );
    assert_agrees(&kernel, 8);
}

#[test]
fn masks_follow_branches_loops_and_returns() {
    let kernel = with_own_words(
        "if (x % 3 == 0 || x % 5 == 1) p[1] = sub_group_reduce_add(x);
        else p[1] = sub_group_scan_exclusive_add(x);
        for (uint i = 0; i < x % 4; i++) {
            if ((x >> i) % 7 == 0) continue;
            for (uint j = 0; j < (x >> 5) % 3; j++) p[2] += sub_group_reduce_max(x + j);
            if ((x >> i) % 11 == 0) break;
            p[3] += sub_group_scan_inclusive_add(i + 1);
        }
        p[4] = sub_group_reduce_add(1);
        switch (x % 4) {
        case 0: p[5] = sub_group_reduce_add(1); break;
        case 2: p[5] = sub_group_reduce_min(x); break;
        }
        if (x % 6 == 1) return;
        p[6] = sub_group_reduce_add(x);",
    );
    assert_agrees(&kernel, 8);
}

#[test]
fn clusters_ballots_and_narrow_vectors() {
    let body = "%x = call i64 @ks.local_id.x()
        %y = call i64 @ks.local_id.y()
        %row = getelementptr [15 x [2 x i32]], ptr addrspace(1) %p, i64 %y, i64 %x
        %own = load <3 x i8>, ptr addrspace(1) %row, align 4
        %sum = call <3 x i8> @ks.sub_group.clustered_reduce.add.v3i8(<3 x i8> %own, i32 4)
        store <3 x i8> %sum, ptr addrspace(1) %row, align 4
        %odd = trunc i64 %x to i1
        %votes = call <4 x i32> @ks.sub_group.ballot(i1 %odd)
        %word = extractelement <4 x i32> %votes, i32 0
        %next = getelementptr i32, ptr addrspace(1) %row, i64 1
        store i32 %word, ptr addrspace(1) %next";
    let declarations = "declare i64 @ks.local_id.x()
        declare i64 @ks.local_id.y()
        declare <3 x i8> @ks.sub_group.clustered_reduce.add.v3i8(<3 x i8>, i32)
        declare <4 x i32> @ks.sub_group.ballot(i1)";
    assert_agrees(&llvm(body, declarations), 2);
}

#[test]
fn generic_pointers_tables_and_null() {
    let kernel = with_own_words(
        "static constant uint table[3] = {4, 9, 25};
        local uint shared[75];
        uint own = 1, *any = x % 3 == 0 ? &own : x % 3 == 1 ? (uint *)(p + 1) : shared + (p - data) / 8;
        *any = table[x % 3];
        local uint *maybe = x % 2 ? shared : 0;
        uint *widened = maybe;
        p[2] = *any + own + 100 * !maybe + 1000 * !widened;",
    );
    assert_agrees(&kernel, 8);
}

#[test]
fn tiny_float_additions_take_a_loop_that_keeps_subnormals() {
    // Every word of the buffer is a subnormal.
    let body = "%y = call i64 @ks.local_id.y()
        %at = getelementptr float, ptr addrspace(1) %p, i64 %y
        %from = getelementptr float, ptr addrspace(1) %at, i64 8
        %tiny = load float, ptr addrspace(1) %from
        %old = atomicrmw fadd ptr addrspace(1) %at, float %tiny monotonic";
    let kernel = llvm(body, "declare i64 @ks.local_id.y()");
    assert_agrees(&kernel, 1);
    let text = crate::ptx(&kernel, "sm_90").unwrap();
    assert!(text.contains(".cas.b32") && text.contains(".add.f32"), "{text}");
}

#[test]
fn exponentials_add_little_to_the_error_of_the_instruction() {
    let specials =
        [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN, 1e-40];
    let whole = (-152..130).map(|n| n as f32);
    let between = (0..3806).map(|i| -152.0 + i as f32 * 0.0741);
    let inputs: Vec<_> = specials.into_iter().chain(whole).chain(between).collect();
    let bits: Vec<_> = inputs.iter().map(|x| x.to_bits()).collect();
    for (name, exact) in [("exp", f64::exp as fn(f64) -> f64), ("exp2", f64::exp2)] {
        let kernel = opencl(&format!(
            "kernel void k(global float4 *p) {{ p[get_local_id(0)] = {name}(p[get_local_id(0)]); }}"
        ));
        for (&x, got) in inputs.iter().zip(run_lowered(&kernel, "sm_75", [1024, 1], &bits)) {
            let wanted = exact(x.into()) as f32;
            let slack = u32::from(x != 0.0 && (name == "exp" || x.fract() != 0.0));
            let is_right = match wanted {
                _ if wanted.is_nan() => f32::from_bits(got).is_nan(),
                _ => got.abs_diff(wanted.to_bits()) <= slack,
            };
            assert!(is_right, "{name}({x}) is {:e}, not {wanted:e}", f32::from_bits(got));
        }
    }
}
