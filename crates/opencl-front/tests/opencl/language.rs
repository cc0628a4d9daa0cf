//! Work-item functions, signatures and the less common parts of the language.

use ir_core::abi::{DataType, NdRange, ParamKind};

use crate::harness::{assert_run, kernel};

#[test]
fn a_dimension_may_vary_or_not_exist() {
    let source = "kernel void test(global ulong8 *data) {
        if (get_global_linear_id() != 4 * 6 - 1) return;
        for (uint d = 0; d < 4; d++)
            data[d] = (ulong8)(get_global_id(d), get_local_id(d), get_group_id(d),
                               get_global_offset(d), get_global_size(d), get_local_size(d),
                               get_enqueued_local_size(d), get_num_groups(d));
        data[4] = (ulong8)(get_work_dim(), get_local_linear_id(), get_global_id(3),
                           get_local_size(-1), (ulong4)0);
    }";
    let range = NdRange::new([4, 6]).with_local([2, 4]).with_offset([10, 20]);
    let absent = [0, 0, 0, 0, 1, 1, 1, 1];
    let x = [13, 1, 1, 10, 4, 2, 2, 2];
    let y = [25, 1, 1, 20, 6, 2, 4, 2];
    assert_run(source, range, &[[9_u64; 8]; 5], &[x, y, absent, absent, [2, 3, 0, 1, 0, 0, 0, 0]]);
}

#[test]
fn inline_functions_blocks_and_other_kernels_can_be_called() {
    let source = "inline int twice(int x) { return 2 * x; }
    int (^const next)(int) = ^(int x) { return x + 1; };
    kernel void fill(global int *data) { data[0] = 3; }
    kernel void test(global int *data) {
        fill(data);
        int factor = data[0];
        int (^scale)(int) = ^(int x) { return x * factor; };
        data[1] = scale(next(twice(data[1])));
    }";
    let program = opencl_front::compile("test.cl", source, &"-cl-std=CL2.0".parse().unwrap());
    let kernel = program.unwrap().kernel("test").unwrap();
    for (device, data) in crate::harness::run_each(&kernel, &1.into(), &[0, 5]) {
        assert_eq!(data, [3, 33], "on {device}");
    }
}

#[test]
fn a_function_of_the_users_own_wins_over_a_builtin() {
    let source = "int __attribute__((overloadable)) hadd(int x, int y) { return x - y; }
    kernel void test(global int *data) { data[0] = hadd(data[0], data[1]); }";
    assert_run(source, 1, &[10, 4], &[6, 4]);
}

#[test]
fn signatures_have_the_sources_names_and_types() {
    let kernel = kernel(
        "typedef struct { float a; char b; } Pair;
        union Word { int i; uchar bytes[8]; };
        enum Mode { FAST };
        typedef unsigned short Index;
        kernel __attribute__((reqd_work_group_size(4, 2, 1)))
        void test(global Pair *pairs, global const union Word *words, global float (*rows)[5],
                  constant Index *order, local float3 *tile, global volatile atomic_uint *count,
                  global void *raw, Pair one, enum Mode mode, ulong2 seed, unsigned char level) {
            pairs->a = words[1].i;
        }",
    );
    let signature = kernel.signature();
    assert_eq!(
        signature.to_string(),
        "test(global Pair* pairs, global const union Word* words, global float[5]* rows, \
         constant ushort* order, local float3* tile, global uint* count, global void* raw, \
         Pair one, int mode, ulong2 seed, uchar level)"
    );
    let size = |index: usize| match &signature.params[index].kind {
        ParamKind::Buffer { element: ty, .. } | ParamKind::Value(ty) => DataType::size(ty),
        _ => None,
    };
    assert_eq!([0, 1, 2, 6, 7].map(size), [Some(8), Some(8), Some(20), None, Some(8)]);
    assert_eq!(signature.required_group_size, Some([4, 2, 1]));
}

#[test]
fn only_what_a_kernel_uses_is_built() {
    let kernel = kernel("kernel void test(global float *x) { *x = clamp(sin(*x), 0.0f, 1.0f); }");
    let module = kernel.to_module().unwrap();
    let names: Vec<_> = module.functions().iter().map(|function| function.name()).collect();
    assert_eq!(names.len(), 5, "the kernel, its body, sin, minnum and maxnum, not {names:?}");
}
