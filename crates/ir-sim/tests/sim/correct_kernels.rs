//! Correct kernels that a careless checker would complain of.

use ir_core::{Kernel, Module};
use ir_sim::Sim;
use kernel_abi::{Arg, Executable, args};

use crate::run;

#[track_caller]
fn result(body: &str) -> Vec<i32> {
    run("", body).unwrap_or_else(|report| panic!("{report}"))
}

#[test]
fn padding_may_be_copied_before_and_after_optimisation() {
    let source = "typedef struct { char tag; int value; short last; } Padded;
    typedef union { char small; long large; } Either;
    kernel void copy(global Padded *structs, global Either *unions, global float3 *vectors) {
        local Padded staged[2];
        int i = get_global_id(0);
        Padded padded; padded.tag = 1; padded.value = i; padded.last = 3;
        staged[i] = padded;
        barrier(CLK_LOCAL_MEM_FENCE);
        structs[i] = staged[1 - i];
        structs[2 + i] = padded;
        Either either; either.small = 4;
        unions[i] = either;
        float3 vector; vector.x = i; vector.yz = 2;
        vectors[i] = vector;
    }";
    let program = opencl_front::compile("copy.cl", source, &Default::default()).unwrap();
    for passes in ["verify", "function(sroa)", "default<O2>"] {
        let mut module = program.sole_kernel().unwrap().to_module().unwrap();
        module.run_passes(passes).unwrap();
        let copy = Sim::new().compile(&Kernel::new(module).unwrap());
        let (mut structs, mut unions, mut vectors) = ([0_i32; 12], [0_i64; 2], [0_f32; 8]);
        let outcome =
            copy.unwrap().launch(2, args![&mut structs[..], &mut unions[..], &mut vectors[..]]);
        outcome.unwrap_or_else(|error| panic!("after {passes}: {error}")).wait().unwrap();
        assert_eq!((structs[1], structs[4], unions[1] as i8), (1, 0, 4));
        assert_eq!(vectors[4..7], [1.0, 2.0, 2.0]);
    }
}

#[test]
fn uninitialised_bits_that_decide_nothing_are_harmless() {
    assert_eq!(result("int x; x = x & ~0xff | 5; out[i] = x & 0xf;")[0], 5);
    assert_eq!(result("int x; int y = x * 3; out[i] = i < 0 ? y : 2;")[0], 2);
    assert_eq!(result("int4 v; v.y = 3; v += 1; out[i] = v.y;")[0], 4);
    assert_eq!(result("union { uint w; uchar b[4]; } u; u.b[3] = 9; out[i] = u.w >> 24;")[0], 9);
    assert_eq!(result("int x; out[i] = select(x, 6, i >= 0);")[0], 6);
}

#[test]
fn division_by_zero_gives_some_value() {
    let out = result("out[i] = 100 / in[i] + 100 % in[i]; shared[me] = INT_MIN / (in[i] - 1);");
    assert_eq!(out[7], 16);
}

#[test]
fn an_address_may_leave_its_buffer_and_come_back() {
    assert_eq!(
        result("global const int *far = in + (1L << 50); out[i] = far[i - (1L << 50)];")[9],
        9
    );
}

#[test]
fn whole_groups_may_return_before_a_barrier() {
    let body = "if (i >= 8) return; shared[me] = i; barrier(CLK_LOCAL_MEM_FENCE); out[i] = shared[7 - me];";
    assert_eq!(result(body)[..9], [7, 6, 5, 4, 3, 2, 1, 0, 0]);
}

#[test]
fn atomics_do_not_race_with_each_other() {
    let body = "atomic_add(out, i); atomic_max(out + 1, i); atomic_xchg(out + 2, 3);
        int old; do old = atomic_or(out + 3, 0); while (atomic_cmpxchg(out + 3, old, old + 2) != old);";
    assert_eq!(result(body)[..4], [120, 15, 3, 32]);
}

#[test]
fn the_last_group_may_read_what_the_others_released() {
    let body = "if (i >= 2) out[i] = i;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me == 0) shared[0] = atomic_inc(out);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (shared[0] == 1 && me == 3) for (int k = 2; k < 16; k++) out[1] += out[k];";
    assert_eq!(result(body)[1], 119);
}

#[test]
fn a_lock_orders_accesses_and_a_spin_lets_others_run() {
    let lock = "global atomic_int *lock = (global atomic_int *)out;
        while (atomic_exchange(lock, 1)) {}
        out[1] += i;
        atomic_store(lock, 0);";
    assert_eq!(result(lock)[1], 120);
    let relay =
        "global int *turn = out + i / 8; while (atomic_or(turn, 0) != 7 - me) {} atomic_inc(turn);";
    assert_eq!(result(relay)[..2], [8, 8]);
}

#[test]
fn what_cannot_be_simulated_is_an_error() {
    let compile = |body: &str| {
        let text =
            format!("define spir_kernel void @k(ptr addrspace(3) %p) {{ {body}\n ret void }}");
        let kernel = Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap();
        Sim::new().compile(&kernel)
    };
    let refusal = |body| compile(body).unwrap_err().to_string();
    assert!(refusal("%a = alloca [1099511627776 x i8]").contains("64 MiB of private memory"));
    assert!(
        refusal("%a = load [1099511627776 x i8], ptr addrspace(3) %p").contains("so many values")
    );
    assert!(refusal("%a = call i64 @llvm.readcyclecounter()").contains("which has no model"));
    let error = compile("").unwrap().launch(1, args![Arg::Local(u64::MAX)]).unwrap_err();
    assert!(error.to_string().starts_with("local memory takes"), "{error}");
}
