use spmd_vectorize::vectorize;

use crate::{from_opencl, wide};

fn refusal(source: &str) -> String {
    vectorize(&mut from_opencl(source), &wide()).unwrap_err().to_string()
}

#[test]
fn huge_variables_are_refused() {
    let private = refusal(
        "kernel void k(global int *a) { int big[1 << 28]; big[a[0]] = 1; a[1] = big[a[2]]; }",
    );
    assert!(
        private.starts_with("k.cl:1") && private.contains("16 MiB of private memory"),
        "{private}"
    );
    let local =
        refusal("kernel void k(global int *a) { local int big[1 << 28]; a[1] = big[a[2]]; }");
    assert!(local.contains("64 MiB of local memory"), "{local}");
}

#[test]
fn an_operation_that_needs_lowering_first_is_named() {
    let error = refusal("kernel void k() {\n printf(\"hello\"); }");
    assert!(error.starts_with("k.cl:2") && error.contains("ks.printf"), "{error}");
}

#[test]
fn a_lane_count_must_be_a_power_of_two() {
    let mut options = wide();
    options.lanes = Some(12);
    let error = vectorize(&mut from_opencl("kernel void k() {}"), &options).unwrap_err();
    assert!(error.to_string().contains("12 work-items"));
}
