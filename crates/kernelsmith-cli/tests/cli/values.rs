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
        ("t", "64", "local int*", "local:BYTES"),
    ] {
        let good = [("n", "1"), ("v", "1,2"), ("xs", "null"), ("t", "local:4")];
        let args =
            good.map(|(n, good)| format!("--arg {n}={}", if n == name { value } else { good }));
        let command = format!("run k.cl --global 1 {}", args.join(" "));
        sandbox.refuses(&command, &[&format!("parameter `{name}` is `{ty}`"), given]);
    }
}
