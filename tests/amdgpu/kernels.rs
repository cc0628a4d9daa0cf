//! Compares kernels on `sim:amdgpu` with `sim`, in each way that chips move values between lanes.

use kernelsmith::ir::Module;
use kernelsmith::{Device, Kernel, NdRange, Target, args};

use super::{interpret, opencl};

const CHIPS: [(&str, u32); 4] = [("gfx90a", 64), ("gfx1030", 32), ("gfx1100", 64), ("gfx1201", 64)];

/// Runs one group of full waves and a short one, in rows that straddle waves. Each work-item has
/// eight words.
#[track_caller]
fn assert_agrees(kernel: &Kernel, chips: &[(&str, u32)]) {
    let run = |device: &str, wave_size| {
        let mut words: Vec<_> =
            (0..150 * 8_u32).map(|i| i.wrapping_mul(0x9e37_79b9) >> 12).collect();
        let range = NdRange::from([15, 10]).with_local([15, 10]);
        interpret(device, wave_size, kernel, range, args![&mut words[..]]);
        words
    };
    for &(chip, wave_size) in chips {
        let (got, expected) =
            (run(&format!("sim:amdgpu:{chip}"), wave_size), run("sim", wave_size));
        let wrong = got.iter().zip(&expected).position(|(got, expected)| got != expected);
        assert_eq!(wrong.map(|at| (at / 8, at % 8)), None, "on {chip}, in waves of {wave_size}");
    }
}

fn with_own_words(declarations: &str, body: &str) -> Kernel {
    opencl(&format!(
        "{declarations}
        kernel void k(global uint *data) {{
            uint id = get_local_linear_id();
            global uint *p = data + 8 * id;
            uint x = p[0];
            {body}
        }}"
    ))
}

#[test]
fn reductions_and_scans_in_full_and_short_waves() {
    let body =
        "p[0] = get_sub_group_id() + 10 * get_sub_group_size() + 1000 * get_num_sub_groups();
        p[1] = sub_group_reduce_add(x);
        p[2] = sub_group_scan_inclusive_add((ulong)x << 20) >> 16;
        p[3] = sub_group_scan_exclusive_min((int)x - 500000);
        p[4] = as_uint(sub_group_scan_exclusive_max((float)x));
        p[5] = sub_group_broadcast((double)x / 3, 7);
        p[6] = as_uint(sub_group_scan_inclusive_add(id < 40 ? -0.0f : 1.0f));
        p[7] = work_group_scan_inclusive_add(x);";
    assert_agrees(&with_own_words("", body), &CHIPS);
}

#[test]
fn only_active_lanes_take_part() {
    let body = "if (x % 3 == 0 || x % 5 == 1) p[1] = sub_group_reduce_add(x);
        else p[1] = sub_group_scan_exclusive_add(x);
        for (uint i = 0; i < x % 4; i++) p[2] += sub_group_scan_inclusive_max(x >> i);
        if (x % 6 == 1) return;
        p[3] = sub_group_reduce_min(x);";
    assert_agrees(&with_own_words("", body), &CHIPS[..2]);
}

#[test]
fn shuffles_clusters_and_ballots() {
    let text = "define spir_kernel void @k(ptr addrspace(1) %data) {
        %x = call i64 @ks.local_id.x()
        %y = call i64 @ks.local_id.y()
        %p = getelementptr [15 x <8 x i32>], ptr addrspace(1) %data, i64 %y, i64 %x
        %words = load <8 x i32>, ptr addrspace(1) %p, align 4
        %own = extractelement <8 x i32> %words, i32 0
        %size = call i32 @ks.sub_group.size()
        %from = urem i32 %own, %size
        %odd = trunc i32 %own to i1
        %votes = call <4 x i32> @ks.sub_group.ballot(i1 %odd)
        %far = call i32 @ks.sub_group.shuffle.i32(i32 %own, i32 %from)
        %two = call i32 @ks.sub_group.clustered_reduce.add.i32(i32 %own, i32 2)
        %eight = call i32 @ks.sub_group.clustered_reduce.umax.i32(i32 %own, i32 8)
        %half = call i32 @ks.sub_group.clustered_reduce.xor.i32(i32 %own, i32 32)
        %a = shufflevector <4 x i32> %votes, <4 x i32> %votes, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 0, i32 0, i32 0, i32 0>
        %b = insertelement <8 x i32> %a, i32 %far, i32 4
        %c = insertelement <8 x i32> %b, i32 %two, i32 5
        %d = insertelement <8 x i32> %c, i32 %eight, i32 6
        %e = insertelement <8 x i32> %d, i32 %half, i32 7
        store <8 x i32> %e, ptr addrspace(1) %p, align 4
        ret void
    }
    declare i64 @ks.local_id.x()
    declare i64 @ks.local_id.y()
    declare i32 @ks.sub_group.size()
    declare <4 x i32> @ks.sub_group.ballot(i1)
    declare i32 @ks.sub_group.shuffle.i32(i32, i32)
    declare i32 @ks.sub_group.clustered_reduce.add.i32(i32, i32)
    declare i32 @ks.sub_group.clustered_reduce.umax.i32(i32, i32)
    declare i32 @ks.sub_group.clustered_reduce.xor.i32(i32, i32)";
    assert_agrees(&Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap(), &CHIPS);
}

#[test]
fn narrow_pointers_keep_their_size_and_their_null() {
    let declarations = "typedef struct { local uint *near; private uint *own; uint after; } Both;
        constant uint table[3] = {4, 9, 25};";
    let body = "local uint shared[150];
        uint own = 1, *any = x % 3 == 0 ? &own : x % 3 == 1 ? (uint *)(p + 1) : shared + id;
        *any = table[x % 3];
        Both both[2] = {{shared, &own, 5}, {0, 0, 6}};
        Both *picked = both + x % 2;
        uint *widened = picked->near;
        p[2] = *any + own + 100 * !picked->near + 1000 * !widened + 10000 * !picked->own;
        p[3] = ((uint *)picked)[4] + 10 * sizeof(Both) + 1000 * ((size_t)picked->near == 0);
        p[4] = !to_global(any) + 2 * !to_local(any) + 4 * !to_private(any);";
    assert_agrees(&with_own_words(declarations, body), &CHIPS[..1]);
}

#[test]
fn tables_of_pointers() {
    let declarations = "constant uint few[2] = {4, 9}, more[3] = {1, 2, 3};
        constant uint *constant rows[3] = {few + 1, more, more + 2};";
    assert_agrees(&with_own_words(declarations, "p[1] = *rows[x % 3];"), &CHIPS[..1]);
}

/// LLVM's loop vectorizer makes this intrinsic of a loop that ends early.
#[test]
fn the_first_set_lane_is_found() {
    let text = "define spir_kernel void @k(ptr addrspace(1) %p) {
        %x = call i64 @ks.local_id.x()
        %at = getelementptr i32, ptr addrspace(1) %p, i64 %x
        %low = trunc i64 %x to i4
        %lanes = bitcast i4 %low to <4 x i1>
        %first = call i32 @llvm.experimental.cttz.elts(<4 x i1> %lanes, i1 false)
        store i32 %first, ptr addrspace(1) %at
        ret void
    }
    declare i64 @ks.local_id.x()";
    let (kernel, mut got) = (Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap(), [9; 16]);
    interpret("sim:amdgpu", 32, &kernel, NdRange::from(16), args![&mut got]);
    assert_eq!(got, std::array::from_fn(|x| (x | 16).trailing_zeros()));
}

#[test]
fn the_device_has_its_chips_wave_sizes() {
    let sizes = |name| Device::open(name).unwrap().info().limits.sub_group_sizes.clone();
    assert_eq!(sizes("sim:amdgpu"), [32, 64]);
    assert_eq!(sizes("sim:amdgpu:gfx942"), [64]);
    assert_eq!(sizes("sim:amdgpu:gfx1030:wave64"), [64, 32]);
    assert!(Device::open("sim:amdgpu:gfx1").unwrap_err().to_string().contains("one of gfx900"));
}

#[test]
fn the_report_comes_from_the_code_object() {
    let body =
        "local uint tile[8192]; tile[x] = 1; barrier(CLK_LOCAL_MEM_FENCE); p[1] = tile[p[2]];";
    let target = Target::new("amdgpu", Some("gfx942")).unwrap();
    let report = target
        .report(&with_own_words("", body), &kernelsmith::CompileOptions::unchecked())
        .unwrap();
    assert_eq!(report["local_bytes"], 32768);
    assert_eq!(report["private_bytes"], 0);
    assert!(report["vector_registers"].as_u64() > Some(1));
    // Two groups of four waves fit a compute unit, which has four SIMDs.
    assert_eq!(report["occupancy"]["waves_per_simd"], 2);
}
