//! Code that LLVM's code generator gets wrong when left to itself. With no GPU to run it on, these
//! look for the wrong instruction.

use crate::chips;
use crate::kernels::{code, opencl};

/// Checks the code of a kernel that has the words `a` to `d`, the floats `x` and `y`, and
/// the same `n` for all work-items.
#[track_caller]
fn never(body: &str, is_wrong: impl Fn(&str) -> bool) {
    let kernel = opencl(&format!(
        "kernel void k(global const uint4 *in, global ulong *out, uint n) {{
            size_t i = get_local_id(0);
            uint a = in[i].x, b = in[i].y, c = in[i].z, d = in[i].w;
            float x = as_float(a), y = as_float(b);
            {body}
        }}"
    ));
    for chip in chips() {
        let code = code(&kernel, chip);
        assert!(!is_wrong(&code), "on {chip}:\n{code}");
    }
}

#[test]
fn a_long_product_keeps_the_masks_of_its_factors() {
    never("out[i] += (ulong)(a & 0xffffff) * (b & 0xffffff);", |code| {
        !code.contains("0xffffff") && !code.contains("v_mul_hi_u32_u24")
    });
}

#[test]
fn a_shifted_product_is_no_dot_product() {
    let body = "uchar4 p = as_uchar4(a), q = as_uchar4(b); out[i] = (p.x * q.x >> 4) + p.y * q.y;";
    never(body, |code| code.contains("v_dot4"));
}

#[test]
fn a_carry_leaves_out_that_of_an_inner_sum() {
    // The wrong code takes the answer from the addition, and compares nothing.
    for big in ["(ulong)(a + b) << 32 | c", "as_ulong((uint2)(a, b)) * out[i]"] {
        let body =
            format!("ulong big = {big}, sum = big + d; out[i] = sum; out[i + 9] = sum < big;");
        never(&body, |code| !code.contains("v_cmp"));
    }
}

#[test]
fn a_uniform_sum_in_a_vector_register_can_be_hidden() {
    never("out[i] = add_sat((uint)as_float(n) + n, n * n);", |code| !code.contains("clamp"));
}

#[test]
fn a_quotient_of_24_bits_is_corrected_in_integers() {
    never("out[i] = (a >> 8) % (b >> 8);", |code| !code.contains("v_mul_hi_u32"));
    never("out[i] = ((int)a >> 8) / ((int)b >> 8);", |code| !code.contains("v_mul_hi_u32"));
}

#[test]
fn a_difference_from_zero_is_no_negation() {
    never("out[i] = as_uint((0.0f - x) * y);", |code| !code.contains("v_sub_f32"));
}

#[test]
fn a_select_keeps_its_constant_for_a_nan() {
    // The constant must be in a register that the select reads.
    never("out[i] = as_uint(islessgreater(x, 2.7f) ? y : 2.7f);", |code| {
        !code.lines().any(|line| line.contains("v_mov_b32") && line.contains("0x402ccccd"))
    });
}

#[test]
fn the_bytes_of_a_sign_survive() {
    never("out[i] = as_uint(as_uchar4((int)a >> 8).wzyx);", |code| !code.contains("v_ashr"));
    let body = "short s = ((global short *)in)[i]; out[i] = (ushort)(s >> 8) + d; out[i + 9] = s;";
    never(body, |code| code.contains("sdwa"));
}
