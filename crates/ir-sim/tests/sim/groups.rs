//! Ids, sub-groups and work-group operations.

use ir_sim::Sim;
use kernel_abi::{Executable, NdRange, args};

use crate::run;

/// The results of the first group, whose sub-groups have four lanes.
#[track_caller]
fn first_group(body: &str) -> Vec<i32> {
    run("", body).unwrap_or_else(|report| panic!("{report}"))[..8].to_vec()
}

#[test]
fn sub_group_operations() {
    assert_eq!(first_group("out[i] = sub_group_reduce_add(i);"), [6, 6, 6, 6, 22, 22, 22, 22]);
    assert_eq!(
        first_group("out[i] = sub_group_scan_inclusive_add(i);"),
        [0, 1, 3, 6, 4, 9, 15, 22]
    );
    assert_eq!(first_group("out[i] = sub_group_scan_exclusive_max(i);")[3..6], [2, i32::MIN, 4]);
    assert_eq!(first_group("out[i] = sub_group_broadcast(i * 1.5f, 2);"), [3, 3, 3, 3, 9, 9, 9, 9]);
    assert_eq!(first_group("out[i] = sub_group_shuffle(i, 3 - lane);"), [3, 2, 1, 0, 7, 6, 5, 4]);
    assert_eq!(first_group("out[i] = sub_group_ballot(i % 3 == 0).x;"), [9, 9, 9, 9, 4, 4, 4, 4]);
    assert_eq!(
        first_group("out[i] = sub_group_clustered_reduce_add(i, 2);"),
        [1, 1, 5, 5, 9, 9, 13, 13]
    );
}

#[test]
fn lanes_meet_only_those_on_the_same_path_and_come_together_again() {
    let branch = "if (i & 1) out[i] = sub_group_non_uniform_reduce_add(i);
        out[i] += 100 * sub_group_reduce_add(1);";
    assert_eq!(first_group(branch), [400, 404, 400, 404, 400, 412, 400, 412]);
    let turns = "for (int k = 0; k < 2; k++) if (lane / 2 == k) out[i] = sub_group_ballot(1).x;";
    assert_eq!(first_group(turns), [3, 3, 12, 12, 3, 3, 12, 12]);
    let leaving = "for (int k = 0; k <= lane; k++) out[i] += sub_group_non_uniform_reduce_add(1);";
    assert_eq!(first_group(leaving)[..4], [4, 7, 9, 10]);
}

#[test]
fn work_group_operations() {
    assert_eq!(first_group("out[i] = work_group_reduce_max(i);"), [7; 8]);
    assert_eq!(first_group("out[i] = work_group_broadcast(i, 5);"), [5; 8]);
    assert_eq!(
        first_group("out[i] = work_group_scan_exclusive_add(i);"),
        [0, 0, 1, 3, 6, 10, 15, 21]
    );
}

#[test]
fn ids_in_a_short_last_group() {
    let source = "kernel void ids(global int *out) {
        if (get_global_id(0) != 14 || get_global_id(1) != 22) return;
        int all[] = {get_work_dim(), get_group_id(0), get_group_id(1), get_local_id(0),
            get_local_size(0), get_local_size(1), get_enqueued_local_size(1), get_num_groups(0),
            get_global_offset(1), get_global_size(0), get_sub_group_size(), get_num_sub_groups()};
        for (int k = 0; k < 12; k++) out[k] = all[k];
    }";
    let program = opencl_front::compile("ids.cl", source, &"-cl-std=CL2.0".parse().unwrap());
    let ids = Sim::new().compile(&program.unwrap().sole_kernel().unwrap());
    let mut out = vec![0; 12];
    let range = NdRange::from([5, 3]).with_local([3, 2]).with_offset([10, 20]);
    ids.unwrap().launch(range, args![&mut out]).unwrap().wait().unwrap();
    assert_eq!(out, [2, 1, 1, 1, 2, 1, 2, 2, 20, 5, 2, 1]);
}
