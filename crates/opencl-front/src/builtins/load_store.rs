//! `vloadN` and `vstoreN`, and their forms that keep floats in memory as halves.

use ir_core::Value;
use kernel_lib::builtins::convert::{Rounding, float_to_float};
use kernel_lib::builtins::vector;

use super::Call;
use super::convert::split_rounding;

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    let b = &call.b;
    let (name, rounding) = split_rounding(call.name);
    let rounding = rounding.unwrap_or(Rounding::NearestEven);
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let halves = |ty: ir_core::Type<'m>| ty.with_scalar(b.module().f16());
    // The aligned forms step as an array of vectors does, in which three lanes take the room of four.
    let place = |ty, base, index: Value<'m>| match name {
        "vloada_half" | "vstorea_half" => (b.element_ptr(ty, base, index), index.ty().zero()),
        _ => (base, index),
    };
    match (name, call.args) {
        ("vload", &[index, base]) => Some(vector::load(b, call.result, base, index)),
        ("vstore", &[value, index, base]) => {
            vector::store(b, value, base, index);
            call.done()
        }
        ("vload_half" | "vloada_half", &[index, base]) => {
            let (base, index) = place(halves(call.result), base, index);
            let stored = vector::load(b, halves(call.result), base, index);
            Some(float_to_float(b, stored, call.result, rounding))
        }
        ("vstore_half" | "vstorea_half", &[value, index, base]) => {
            let stored = float_to_float(b, value, halves(value.ty()), rounding);
            let (base, index) = place(stored.ty(), base, index);
            vector::store(b, stored, base, index);
            call.done()
        }
        _ => None,
    }
}
