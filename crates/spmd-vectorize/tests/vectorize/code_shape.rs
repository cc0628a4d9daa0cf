use spmd_vectorize::RemarkKind;
use spmd_vectorize::internal::observes_groups;

use crate::{from_opencl, vectorized, wide};

/// The kinds and lines of the remarks on a kernel.
fn remarks(source: &str) -> Vec<(RemarkKind, u32)> {
    let (_, result) = vectorized(source, &wide());
    result.remarks.iter().map(|remark| (remark.kind, remark.loc.as_ref().unwrap().line)).collect()
}

#[test]
fn an_int_index_gives_plain_vector_accesses() {
    let source = "kernel void k(global float *a, int width) {
        int x = get_global_id(0), y = get_global_id(1);
        a[y * width + x] += a[(y + 1) * width + x - 1];
    }";
    let (code, _) = vectorized(source, &wide());
    assert!(code.contains("load <16 x float>") && code.contains("store <16 x float>"));
    assert!(!code.contains("llvm.masked"), "{code}");
}

#[test]
fn a_sum_of_many_loads_gets_two_registers() {
    let source = "kernel void k(global float *out, global float *in, constant float *weights) {
        int i = get_global_id(0);
        float sum = 0;
        for (int tap = 0; tap < 25; tap++) sum += weights[tap] * in[i + tap];
        out[i] = sum;
    }";
    let mut options = spmd_vectorize::Options::default();
    (options.vector_bits, options.mask_registers) = (256, false);
    assert_eq!(vectorized(source, &options).1.lanes, 16);
}

#[test]
fn only_buffers_that_nothing_reads_are_counters() {
    let source = "kernel void k(global int *counted, global int *tickets, global int *read,
                                global int *mixed, global int *out) {
        int i = get_global_id(0);
        atomic_inc(&counted[i & 7]);
        atomic_inc(read);
        atomic_inc(mixed);
        atom_inc((global long *)mixed + 1);
        out[i] = atomic_inc(tickets) + read[1];
    }";
    let counters = vectorized(source, &wide()).1.counters;
    assert_eq!(counters.iter().map(|tile| tile.param).collect::<Vec<_>>(), [0]);
}

#[test]
fn lanes_that_walk_along_long_rows_are_no_more_than_the_cache_has_ways() {
    for (length, lanes) in [("1024", 8), ("n", 8), ("1000", 16)] {
        let source = format!(
            "kernel void k(global float *out, global float *rows, global float *xs, int n) {{
            int i = get_global_id(0);
            float sum = 0;
            for (int j = 0; j < n; j++) sum += rows[i * {length} + j] * xs[j];
            out[i] = sum;
        }}"
        );
        let mut options = spmd_vectorize::Options::default();
        (options.vector_bits, options.mask_registers) = (256, false);
        assert_eq!(vectorized(&source, &options).1.lanes, lanes, "{length}");
    }
}

#[test]
fn an_update_that_changes_nothing_is_skipped_unless_a_fence_makes_it_a_release() {
    for (fence, is_skipped) in [("", true), ("write_mem_fence(CLK_GLOBAL_MEM_FENCE);", false)] {
        let source = format!(
            "kernel void k(global int *data, global int *flags) {{
            int i = get_global_id(0);
            data[i] = 1; {fence}
            atomic_or(&flags[i / 100], 1);
        }}"
        );
        let (code, _) = vectorized(&source, &wide());
        assert!(code.contains("atomicrmw or"), "{code}");
        assert_eq!(code.contains("load atomic"), is_skipped, "{code}");
    }
}

#[test]
fn uniform_work_stays_scalar() {
    let source = "kernel void k(global float *a, global float *table, int n) {
        float sum = 0;
        for (int i = 0; i < n; i++)
            if (table[i] > 0) sum += table[2 * i];
        a[get_global_id(0)] = sum;
    }";
    let (code, result) = vectorized(source, &wide());
    assert!(code.contains("fadd float") && !code.contains("x i1>"), "{code}");
    assert!(result.remarks.is_empty());
}

#[test]
fn a_uniform_loop_inside_a_divergent_branch_keeps_a_scalar_counter() {
    let source = "kernel void k(global float *a, global float *table, int n) {
        size_t i = get_global_id(0);
        if (a[i] > 0)
            for (int j = 0; j < n; j++) a[i] *= table[j];
    }";
    assert_eq!(remarks(source), [(RemarkKind::DivergentBranch, 3)]);
    assert!(vectorized(source, &wide()).0.contains("load float"));
}

#[test]
fn clamped_wrapping_and_divided_indices_get_a_fast_path() {
    for index in ["clamp(i - 2, 0, n - 1)", "(uint)i + (uint)n", "i % n", "i & 1023"] {
        let source = format!(
            "kernel void k(global float *out, global float *in, int n) {{
            int i = get_global_id(0);
            out[i] = in[{index}];
        }}"
        );
        let (code, result) = vectorized(&source, &wide());
        assert!(code.contains("load <16 x float>") && result.remarks.is_empty(), "{index}: {code}");
    }
}

#[test]
fn short_vectors_and_reversed_rows_are_shuffled_not_gathered() {
    let source = "kernel void k(global float4 *a, global float *b, int n) {
        int i = get_global_id(0);
        vstore3(a[i].zyx * b[n - i], i, b);
    }";
    assert_eq!(remarks(source), []);
}

#[test]
fn a_private_array_with_a_uniform_index_is_contiguous() {
    let source = "kernel void k(global int *a, int n) {
        int kept[100] = {0};
        for (int j = 0; j < n; j++) kept[j] = a[get_global_id(0) + j];
        a[get_global_id(0)] = kept[n / 2];
    }";
    assert_eq!(remarks(source), []);
}

#[test]
fn remarks_name_the_line_and_the_cost() {
    let source = "kernel void k(global int *a, global int *at) {
        int i = at[get_global_id(0)];
        int x = a[i];
        a[x] = i;
        atomic_xchg(&at[x], 1);
    }";
    use RemarkKind::*;
    assert_eq!(remarks(source), [(Gather, 3), (Scatter, 4), (LaneByLane, 5)]);
}

#[test]
fn lanes_that_update_one_counter_do_it_once() {
    let source = "kernel void k(global int *out, global int *count) { out[get_global_id(0)] = atomic_inc(count); }";
    assert_eq!(remarks(source), []);
}

#[test]
fn a_lock_runs_one_work_item_at_a_time() {
    let source = "kernel void k(global int *lock, global int *sum) {
        while (atomic_cmpxchg(lock, 0, 1)) {}
        *sum += 1;
        atomic_xchg(lock, 0);
    }";
    let mut options = wide();
    options.lanes = None;
    let (_, result) = vectorized(source, &options);
    assert_eq!((result.lanes, result.remarks[0].kind), (1, RemarkKind::Scalar));
}

#[test]
fn only_what_varies_is_kept_across_a_barrier() {
    let kernel = |result: &str| {
        format!(
            "kernel void k(global int *a, local int *tile, int n) {{
            int me = get_local_id(0), own = a[me];
            for (int round = 0; round < n; round++) {{
                tile[me] = round;
                barrier(CLK_LOCAL_MEM_FENCE);
            }}
            a[me] = {result};
        }}"
        )
    };
    let growth = |result| {
        let (_, made) = vectorized(&kernel(result), &wide());
        made.memory.bytes([128, 1, 1]) - made.memory.bytes([64, 1, 1])
    };
    assert_eq!(growth("tile[me + 1]"), 0);
    assert!(growth("own + tile[me + 1]") > 0);
}

#[test]
fn masks_get_the_width_of_the_data_on_avx2() {
    let mut module = from_opencl(
        "kernel void k(global float *a) {
        float x = a[get_global_id(0)];
        while (x < 100) x *= x;
        a[get_global_id(0)] = x;
    }",
    );
    let mut options = wide();
    (options.vector_bits, options.mask_registers) = (256, false);
    spmd_vectorize::vectorize(&mut module, &options).unwrap();
    assert!(module.to_string().contains("phi <16 x i1>"));
    spmd_vectorize::internal::split_masks(&module, &options);
    module.run_passes("adce").unwrap();
    let code = module.to_string();
    assert!(!code.contains("phi <16 x i1>") && code.contains("phi <8 x i32>"), "{code}");
}

#[test]
fn global_ids_alone_do_not_observe_groups() {
    let observes = |body: &str| {
        observes_groups(&from_opencl(&format!("kernel void k(global int *a) {{ {body}; }}")))
    };
    assert!(!observes("a[get_global_id(0)] = get_global_size(1)"));
    assert!(
        observes("*a = get_group_id(0)")
            && observes("local int x; *a = x")
            && observes("*a = get_sub_group_id()")
    );
}

/// LLVM expands those element by element, which took minutes for 64 lanes with gaps.
#[test]
fn no_masked_access_is_asked_of_a_machine_without_one() {
    let source = "kernel void k(global short2 *a, global short *b) {
        int i = get_global_id(0);
        if (b[i]) a[4 * i] += (short2)(1, 2);
    }";
    let mut options = wide();
    (options.vector_bits, options.mask_registers, options.lanes) = (256, false, Some(64));
    assert!(!vectorized(source, &options).0.contains("llvm.masked"));
}

#[test]
fn a_variable_cannot_take_the_name_of_a_runtime_function() {
    let source = "constant int memset[2] = {1, 2};
        kernel void k(global int *a) { a[0] = memset[a[1]]; }";
    assert!(!vectorized(source, &wide()).0.contains("@memset"));
}

#[test]
fn chunks_away_from_the_border_test_once() {
    let source = "kernel void k(global const float *in, int n, global float *out) {
        int x = get_global_id(0);
        if (x < n)
            out[x] = in[x == 0 ? n - 1 : x - 1] + in[min(x + 1, n - 1)] + in[abs(x - 2)];
    }";
    let mut module = from_opencl(source);
    spmd_vectorize::vectorize(&mut module, &wide()).unwrap();
    let code = module.to_string();
    let is_steady = |block: &&str| {
        block.matches("load <16 x float>").count() == 3 && block.contains("store <16 x float>")
    };
    assert_eq!(code.split("\n\n").filter(is_steady).count(), 1, "{code}");
}

#[test]
fn scattered_work_runs_on_scalars_unless_its_branches_are_unpredictable() {
    let lanes = |body: &str| {
        let source = format!(
            "kernel void k(global const int *a, global const int *b, global int *out) {{
                int i = get_global_id(0), sum = 0;
                for (int j = a[i]; j < a[i + 1]; j++) {{ {body} }}
                out[i] = sum;
            }}"
        );
        let mut options = wide();
        options.lanes = None;
        vectorized(&source, &options).1.lanes
    };
    assert_eq!(lanes("sum += a[j] * b[b[j]];"), 1);
    assert!(lanes("if (b[j] > sum) out[i + 64] = sum++;") > 1);
}
