//! `printf`. The kernel form checks a literal format against the arguments.

use ir_core::{Op, Value};

use super::Call;

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    if call.name != "printf" {
        return None;
    }
    // A struct arrives as a pointer to a copy, which would print as an address.
    if (0..call.args.len()).any(|index| call.inst.attributes().of_param(index).has("byval")) {
        return call.refuse("printing a struct");
    }
    Some(call.b.op(Op::Printf, call.args))
}
