//! Vector loads and stores, shuffles, asynchronous copies and generic pointers.

use half::f16;
use ir_core::abi::NdRange;

use crate::harness::assert_run;

#[test]
fn three_lanes_touch_three_elements_at_any_alignment() {
    let source = "kernel void test(global short *data) {
        size_t i = get_global_id(0);
        vstore3(vload3(i, data + 1).zyx, i, data + 1);
    }";
    assert_run(source, 2, &[0_i16, 1, 2, 3, 4, 5, 6], &[0, 3, 2, 1, 6, 5, 4]);
}

#[test]
fn aligned_halves_of_three_lanes_step_by_four() {
    let source = "kernel void test(global half *data) {
        float3 aligned = vloada_half3(1, data), packed = vload_half3(1, data);
        vstorea_half3(packed + vload_half(1, data), 2, data);
        vstore_half3(aligned, 0, data);
    }";
    let halves = |values: [u8; 12]| values.map(f16::from);
    let before = halves([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
    assert_run(source, 1, &before, &halves([4, 5, 6, 3, 4, 5, 6, 7, 4, 5, 6, 11]));
}

#[test]
fn shuffles_ignore_the_high_bits_of_their_masks() {
    let source = "kernel void test(global uchar8 *data) {
        global uchar8 *at = data + get_global_id(0);
        uchar4 x = (uchar4)(10, 11, 12, 13), y = x + (uchar)10;
        *at = (uchar8)(shuffle(x, at->s01), shuffle((uchar16)(y, x, y, x), at->s23),
                       shuffle2(x, y, at->hi));
    }";
    let masks = [[3_u8, 4, 5, 255, 0, 7, 12, 251], [1, 130, 16, 2, 4, 4, 9, 2]];
    let picked = [[13, 10, 11, 13, 10, 23, 20, 13], [11, 12, 20, 22, 20, 20, 11, 12]];
    assert_run(source, 2, &masks, &picked);
}

#[test]
fn a_group_copies_together_and_passes_events_around() {
    let source = "typedef struct { int tag; event_t events[2]; } Pending;
    event_t fetch(local int3 *tile, global int3 *from, event_t earlier) {
        return async_work_group_strided_copy(tile, from, 7, 2, earlier);
    }
    kernel void test(global int3 *data) {
        local int3 tile[7];
        global int3 *mine = data + 14 * get_group_id(1);
        prefetch(mine, 14);
        Pending pending;
        pending.events[0] = fetch(tile, mine, 0);
        wait_group_events(1, pending.events);
        if (get_local_linear_id() == 5) tile[0].x += tile[6].z;
        barrier(CLK_LOCAL_MEM_FENCE);
        event_t done = async_work_group_copy(mine + 1, tile, 7, 0);
        wait_group_events(1, &done);
    }";
    let before: Vec<_> = (0..28).map(|i| [i, 100 + i, 200 + i, 0]).collect();
    let mut after = before.clone();
    for group in [0, 14] {
        (0..7).for_each(|i| after[group + 1 + i] = before[group + 2 * i]);
        after[group + 1][0] += before[group + 12][2];
    }
    assert_run(source, NdRange::new([3, 4]).with_local([3, 2]), &before, &after);
}

#[test]
fn generic_pointers_know_their_space() {
    let source = "int describe(int *p) {
        int spaces = (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0);
        return spaces + (get_fence(p) == CLK_LOCAL_MEM_FENCE ? 10 : 0);
    }
    kernel void test(global int *data) {
        local int shared;
        int own, i = get_global_id(0);
        data[i] = describe(i == 0 ? (int *)data : i == 1 ? (int *)&shared : i == 2 ? &own : 0);
    }";
    assert_run(source, 4, &[9; 4], &[1, 12, 4, 0]);
}
