//! Interprets the lowered IR, and compares it with the kernel that it came from.

use ir_core::abi::{CompileOptions, Executable, NdRange, args};
use ir_core::{AddressSpace, Builder, Kernel, Module, Op};
use ir_sim::{Sim, SimKernel};

use crate::{llvm, opencl};

/// Groups of two full warps and a short one, in rows that straddle warps.
const GROUP: [usize; 2] = [15, 5];
const ITEMS: usize = 75;

/// Runs both on one work-group, whose work-items have `words` each.
#[track_caller]
fn assert_agrees(kernel: &Kernel, words: usize) {
    let mut options = CompileOptions::unchecked();
    options.sub_group_size = Some(32);
    let run = |code: SimKernel| {
        let mut data: Vec<_> =
            (0..(ITEMS * words) as u32).map(|i| i.wrapping_mul(0x9e37_79b9) >> 12).collect();
        let range = NdRange::from(GROUP).with_local(GROUP);
        let launched = code.launch(&range, args![&mut data[..]]);
        launched.and_then(|event| event.wait()).unwrap_or_else(|error| panic!("{error}"));
        data
    };
    let mut lowered = None;
    let mut observe = |stage, module: &Module| {
        if stage == "nvvm" {
            lowered = module.try_clone().ok();
        }
    };
    ptx_gpu::compile_observed(kernel, Default::default(), &options, &mut observe).unwrap();
    let lowered = lowered.unwrap();
    model_warps(&lowered);
    let entry = lowered.function("k").unwrap();
    let got = run(Sim::new().compile_function(entry, kernel.signature(), &options).unwrap());
    assert_eq!(got, run(Sim::new().compile(kernel, &options).unwrap()));
}

/// Replaces shuffles and votes by the interpreter's own, which fault unless the mask names exactly
/// the lanes that are there.
fn model_warps(module: &Module) {
    for (name, op) in [("shfl.sync.idx.i32", Op::Shuffle), ("vote.ballot.sync", Op::Ballot)] {
        let function = module.function(&format!("llvm.nvvm.{name}"));
        for call in function.iter().flat_map(|function| function.callers()) {
            let (b, args) = (Builder::before(call), call.args());
            let ballot = |vote| b.extract(b.op(Op::Ballot, &[vote]), 0);
            let is_wrong = b.ne(args[0], ballot(module.const_bool(true)));
            let null = module.ptr_in(AddressSpace::Global).zero();
            b.when(is_wrong, || b.store(null, module.i32().zero()));
            let args = call.args();
            call.replace_with(if op == Op::Ballot {
                ballot(args[1])
            } else {
                b.op(op, &args[1..3])
            });
        }
    }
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
