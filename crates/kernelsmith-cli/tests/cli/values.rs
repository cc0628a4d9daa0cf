//! The forms of `--arg`.

use crate::sandbox::{Sandbox, npy};

#[test]
fn numbers_arrive_exactly() {
    let sandbox = Sandbox::new(
        "kernel void k(char a, ulong b, float c, double d, int3 e, global long *out) {
            vstore8((long8)(a, (long)b, as_int(c), as_long(d), e.x, e.y, e.z, 0), 0, out);
        }",
    );
    // Rounding this float by way of a double would give 1.
    let printed = sandbox.succeeds(
        "run k.cl --global 1 --arg a=0x80 --arg b=18446744073709551615 --arg 4=1,-2,3 \
         --arg c=1.00000005960464477539062500001 --arg d=-inf --arg out=zeros:8 --print out",
    );
    assert_eq!(printed, "out = [-128, -1, 1065353217, -4503599627370496, 1, -2, 3, 0]\n");
}

#[test]
fn structs_bytes_null_and_local_memory() {
    let sandbox = Sandbox::new(
        "typedef struct { short a, b; } Pair;
        kernel void k(Pair one, global Pair *many, global int *none, local int *tile, global int *raw) {
            tile[3] = one.a + one.b;
            many[1].b = tile[3] + !none;
            *raw += 1;
        }",
    );
    sandbox.write("pair.npy", npy(">i2", "(2,)", &[300i16.swap_bytes(), 4i16.swap_bytes()]));
    sandbox.write("raw", [255, 0, 0, 0]);
    sandbox.succeeds(
        "run k.cl --global 1 --arg one=pair.npy --arg many=zeros:2 --arg none=null \
         --arg tile=local:16 --arg raw=bytes:raw --out many=many.npy --out raw=raw.npy",
    );
    assert_eq!(sandbox.read("many.npy"), npy("|u1", "(2, 4)", &[0i16, 0, 0, 305]));
    assert_eq!(sandbox.read("raw.npy"), npy("|u1", "(4,)", &[256]));
}

#[test]
fn a_wrong_value_names_the_parameter_and_both_types() {
    let sandbox =
        Sandbox::new("kernel void k(uchar n, float2 v, global int3 *xs, local int *t) {}");
    sandbox.write("rows.npy", npy("<i4", "(1, 3)", &[1, 2, 3]));
    for (name, value, ty, given) in [
        ("n", "256", "uchar", "out of range"),
        ("n", "-1", "uchar", "out of range"),
        ("n", "2.5", "uchar", "the float 2.5"),
        ("n", "many", "uchar", "`many`"),
        ("n", "zeros:4", "uchar", "a buffer"),
        ("v", "1", "float2", "the number 1"),
        ("v", "1,1e39", "float2", "out of range"),
        ("v", "in.npy", "float2", "16 bytes"),
        ("xs", "7", "global int3*", "the number 7"),
        ("xs", "in.npy", "global int3*", "float32"),
        ("xs", "rows.npy", "global int3*", "rows of 3"),
        ("xs", "zeros:-1", "global int3*", "whole number"),
        ("xs", "1,2,3", "global int3*", "list:1,2,3"),
        ("xs", "list:1,2", "global int3*", "2 numbers"),
        ("xs", "list:1,2,x", "global int3*", "`x`"),
        ("xs", "struct:int=1", "global int3*", "a struct"),
        ("t", "64", "local int*", "local:BYTES"),
    ] {
        let good = [("n", "1"), ("v", "1,2"), ("xs", "null"), ("t", "local:4")];
        let args =
            good.map(|(n, good)| format!("--arg {n}={}", if n == name { value } else { good }));
        let command = format!("run k.cl --global 1 {}", args.join(" "));
        sandbox.refuses(&command, &[&format!("parameter `{name}` is `{ty}`"), given]);
    }
}

#[test]
fn buffers_can_be_spelled_out() {
    let sandbox = Sandbox::new(
        "kernel void k(global short3 *v, global double *r, global uchar *b, global void *any) {}",
    );
    let printed = sandbox.succeeds(
        "run k.cl --global 1 --arg v=list:1,2,3,-4,5,6 --arg r=ramp:2,2 --arg b=ramp:258 \
         --arg any=list:0.5,inf:half --print v --print any --out r=r.npy --out b=bytes:b.png",
    );
    assert_eq!(printed, "v = [1, 2, 3, 0, -4, 5, 6, 0]\nany = [0.5, inf]\n");
    assert_eq!(sandbox.read("r.npy"), npy("<f8", "(2, 2)", &[0.0, 1.0, 2.0, 3.0]));
    assert_eq!(sandbox.read("b.png"), Vec::from_iter((0..=255).chain(0..2)));
}

#[test]
fn random_buffers_are_uniform_distinct_and_repeatable() {
    let sandbox = Sandbox::new("kernel void k(global float *x, global float *y) {}");
    let run = "run k.cl --global 1 --arg x=random:4000 --arg y=random:4000";
    sandbox.succeeds(&format!("{run} --out x=bytes:x --out y=bytes:y"));
    sandbox.succeeds(&format!("{run} --out x=bytes:again"));
    assert!(sandbox.read("x") == sandbox.read("again") && sandbox.read("x") != sandbox.read("y"));
    let mut quarters = [0; 4];
    for x in bytemuck::pod_collect_to_vec::<u8, f32>(&sandbox.read("x")) {
        quarters[(x * 4.0) as usize] += 1;
    }
    assert!(quarters.iter().all(|count| (900..1100).contains(count)), "{quarters:?}");
}

#[test]
fn a_struct_is_laid_out_as_clang_does_it() {
    let sandbox = Sandbox::new(
        "typedef struct { char c; float3 v; short a[3]; double d; uchar u; } S;
        kernel void k(S s, constant S *p, global float *out) {
            vstore8((float8)(s.c, s.v.z, s.a[2], (float)s.d, s.u, p->v.x, p->a[0], p->u), 0, out);
        }",
    );
    let fields = "struct:char=-1,float3=2,3,4,short=5,6,7,double=8,uchar=9";
    let run = format!("run k.cl --global 1 --arg out=zeros:8 --print out --arg s={fields}");
    let printed = sandbox.succeeds(&format!("{run} --arg p={fields}"));
    assert_eq!(printed, "out = [-1.0, 4.0, 7.0, 8.0, 9.0, 2.0, 5.0, 9.0]\n");
    for (value, why) in [("char=1", "1 bytes, not 64"), ("real=1", "`real`"), ("1", "TYPE=NUMBER")]
    {
        sandbox.refuses(&format!("{run} --arg p=struct:{value}"), &["`p`", why]);
    }
}
