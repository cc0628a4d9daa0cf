//! Questions about where a generic pointer points.

use ir_core::{AddressSpace, CastOp, Op, Value};

use super::Call;

const LOCAL_FENCE: i32 = 1;
const GLOBAL_FENCE: i32 = 2;

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    let (b, &[ptr]) = (&call.b, call.args) else { return None };
    let is_in = |space| b.op(Op::InSpace(space), &[ptr]);
    let space = match call.name {
        "__to_global" | "to_global" => AddressSpace::Global,
        "__to_local" | "to_local" => AddressSpace::Local,
        "__to_private" | "to_private" => AddressSpace::Private,
        "get_fence" => {
            return Some(b.select(is_in(AddressSpace::Local), LOCAL_FENCE, GLOBAL_FENCE));
        }
        _ => return None,
    };
    let named = b.cast(CastOp::AddrSpaceCast, ptr, call.result);
    Some(b.select(is_in(space), named, call.result.zero()))
}
