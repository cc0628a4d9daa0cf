//! Writes out copies and fills of memory, for targets that have no instruction for them.

use crate::{Access, Builder, Inst, Type, Value};

/// The most words that are moved without a loop.
const UNROLLED: u64 = 16;

/// Replaces a call of `llvm.memcpy`, `llvm.memmove` or `llvm.memset`, of less than 4 GiB. It moves
/// words and then the remaining bytes, in a loop unless there are few.
pub fn expand_transfer<'m>(call: Inst<'m>) {
    let (b, module) = (&Builder::before(call), call.module());
    let [dest, source, bytes, ..] = call.args()[..] else { return };
    let (int, bytes) = (module.i32(), b.convert_unsigned(bytes, module.i32()));
    let access = |arg: usize, ty: Type<'m>| {
        let promised = call.attributes().of_param(arg).int("align").unwrap_or(1);
        Access::aligned(promised.min(ty.size()) as u32)
    };
    let move_one = |ty: Type<'m>, index: Value<'m>| {
        let value = match source.ty().is_pointer() {
            true => b.load_with(ty, b.element_ptr(ty, source, index), access(1, ty)),
            false => b.trunc(b.mul(b.zext(source, int), 0x0101_0101), ty),
        };
        b.store_with(b.element_ptr(ty, dest, index), value, access(0, ty));
    };
    if call.intrinsic() == Some("llvm.memmove") {
        let [to, from] = [dest, source].map(|ptr| b.freeze(b.convert_unsigned(ptr, module.i64())));
        let forwards = b.ult(to, from);
        b.for_range(0, bytes, |at| {
            move_one(module.i8(), b.select(forwards, at, b.sub(b.sub(bytes, 1), at)))
        });
    } else {
        for (ty, start, end) in
            [(int, int.zero(), b.lshr(bytes, 2)), (module.i8(), b.and(bytes, -4), bytes)]
        {
            match start.const_u64().zip(end.const_u64()) {
                Some((start, end)) if end - start <= UNROLLED => {
                    (start..end).for_each(|index| move_one(ty, int.const_int(index)));
                }
                _ => b.for_range(start, end, |index| move_one(ty, index)),
            }
        }
    }
    call.erase();
}
