//! Atomic functions: their results under contention, and the guarantees that they ask for.

use ir_core::abi::NdRange;

use crate::harness::{assert_run, kernel};

#[test]
fn every_update_of_every_work_item_counts() {
    let source = "kernel void test(global long *data) {
        int i = get_global_id(0);
        global int *narrow = (global int *)(data + 8);
        local uint count;
        if (get_local_id(0) == 0) count = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (atomic_inc(&count) == get_local_size(0) - 1) atom_dec(data + 7);
        atom_add(data, (long)i << 32);
        atom_min(data + 1, (long)i - 5);
        atom_max((global ulong *)data + 2, (ulong)(i - 5));
        atom_and(data + 3, ~(1L << i));
        atom_or(data + 4, 1L << i);
        atom_xor(data + 5, 3L << i);
        atom_sub(data + 6, 2L);
        if (atomic_cmpxchg(narrow, 0, 7) == 0) atomic_inc(narrow + 1);
    }";
    let before = [0, 0, 0, -1, 0, 0, 0, 0, 0_i64];
    let after = [780 << 32, -5, -1, -1 << 40, (1 << 40) - 1, 1 << 40 | 1, -80, -4, 1 << 32 | 7];
    assert_run(source, NdRange::new([40]).with_local([10]), &before, &after);
}

#[test]
fn floats_are_added_compared_and_exchanged() {
    let source = "kernel void test(global atomic_float *data) {
        float x = get_global_id(0);
        atomic_fetch_add(data, x);
        atomic_fetch_sub_explicit(data + 1, 0.5f, memory_order_relaxed);
        atomic_fetch_min(data + 2, 3 - x);
        atomic_fetch_max(data + 3, x);
        float seen = atomic_load(data + 4);
        while (!atomic_compare_exchange_weak(data + 4, &seen, 2 * seen)) {}
        atomic_fetch_add(data + 6, atomic_exchange(data + 5, 1.0f));
        atomic_xchg((global float *)data + 7, 2.5f);
    }";
    let before = [0.0_f32, 0.0, 0.0, 0.0, 1.0, 100.0, 0.0, 0.0];
    assert_run(source, 20, &before, &[190.0, -10.0, -16.0, 19.0, 1048576.0, 1.0, 119.0, 2.5]);
}

#[test]
fn halves_are_updated_without_harm_to_their_neighbours() {
    let source = "kernel void test(global atomic_half *data) {
        atomic_fetch_add(data + 1, 0.5h);
        atomic_fetch_max(data + 2, (half)get_global_id(0));
    }";
    let halves = |values: [u8; 4]| values.map(half::f16::from);
    assert_run(source, 20, &halves([7, 0, 0, 9]), &halves([7, 10, 19, 9]));
}

#[test]
fn one_work_item_wins_a_flag() {
    let source = "kernel void test(global atomic_int *data) {
        if (!atomic_flag_test_and_set((global atomic_flag *)data)) {
            atomic_init(data + 1, 5);
            atomic_store(data + 2, atomic_load(data + 2) + 1);
            atomic_flag_clear((global atomic_flag *)data + 3);
        }
    }";
    assert_run(source, 9, &[0, 0, 0, 1], &[1, 5, 1, 0]);
}

#[test]
fn orders_and_scopes_reach_the_ir() {
    let relaxed_device = r#"syncscope("device") monotonic"#;
    let cases = [
        ("atomic_inc((global int *)g)", relaxed_device),
        ("atomic_inc((local int *)l)", r#"syncscope("workgroup") monotonic"#),
        ("atomic_load(g)", r#"syncscope("device") seq_cst"#),
        ("atomic_load_explicit(g, RELAXED)", relaxed_device),
        ("atomic_store_explicit(g, 1, RELEASE, memory_scope_sub_group)", r#"("subgroup") release"#),
        ("atomic_exchange_explicit(g, 1, ACQUIRE, memory_scope_all_devices)", "i32 1 acquire"),
        ("atomic_fetch_or_explicit(g, 1, order, scope)", "i32 1 seq_cst"),
        ("atomic_load_explicit(g, RELEASE)", "seq_cst"),
        (
            "atomic_compare_exchange_strong_explicit(g, &order, 1, RELEASE, ACQUIRE)",
            "acq_rel acquire",
        ),
        ("mem_fence(CLK_GLOBAL_MEM_FENCE)", r#"fence syncscope("device") acq_rel"#),
        ("write_mem_fence(CLK_LOCAL_MEM_FENCE)", r#"fence syncscope("workgroup") release"#),
        ("atomic_work_item_fence(2, ACQUIRE, memory_scope_work_group)", r#"("workgroup") acquire"#),
    ];
    let statements: String = cases.iter().map(|(statement, _)| format!("{statement};\n")).collect();
    let source = format!(
        "#define RELAXED memory_order_relaxed
        #define ACQUIRE memory_order_acquire
        #define RELEASE memory_order_release
        kernel void test(global atomic_int *g, local atomic_int *l, int order, int scope) {{
            {statements}
        }}"
    );
    let text = kernel(&source).to_module().unwrap().to_string();
    let is_atomic = |line: &&str| {
        let words = ["atomicrmw ", "cmpxchg ", " atomic ", "fence "];
        line.starts_with("  ") && words.iter().any(|word| line.contains(word))
    };
    let lines: Vec<_> = text.lines().filter(is_atomic).collect();
    assert_eq!(lines.len(), cases.len());
    for (line, (statement, guarantee)) in lines.into_iter().zip(cases) {
        assert!(line.contains(guarantee), "{statement} became {line}");
    }
}

#[test]
fn a_barrier_with_a_wider_scope_releases_and_acquires_in_it() {
    for (call, scope) in [
        ("work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device)", Some("device")),
        ("sub_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_work_group)", Some("workgroup")),
        ("work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_device)", None),
        ("work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_work_group)", None),
        ("barrier(CLK_GLOBAL_MEM_FENCE)", None),
    ] {
        let source = format!("kernel void test(global int *data) {{ {call}; }}");
        let text = kernel(&source).to_module().unwrap().to_string();
        let fences =
            text.lines().filter_map(|line| line.strip_prefix("  fence ")?.split(',').next());
        let expected = scope.into_iter().flat_map(|scope| {
            ["release", "acquire"].map(|order| format!("syncscope(\"{scope}\") {order}"))
        });
        assert_eq!(fences.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{call}");
    }
}
