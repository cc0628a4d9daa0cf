//! Leaves only loads, stores, fences and relaxed atomics.
//!
//! A copy or a fill moves words and then the remaining bytes, in a loop unless it is short. An
//! atomic with a stronger ordering gets fences around it.

use ir_core::{Access, Atomic, Builder, Inst, InstKind, Module, Ordering, Result, Type, Value};

use super::Context;
use crate::target::Vk;

/// The most words that are moved without a loop.
const UNROLLED: u64 = 16;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    for inst in module.kernel()?.insts() {
        match (inst.kind(), inst.intrinsic()) {
            (_, Some(name)) if name.starts_with("llvm.mem") => transfer(inst, name),
            (
                InstKind::Load { access, .. }
                | InstKind::Store { access, .. }
                | InstKind::AtomicRmw { access, .. },
                _,
            ) => {
                fence_around(inst, access);
            }
            (InstKind::CmpXchg { ptr, expected, new, access, .. }, _) => {
                fence_around(inst, access);
                let (b, ty) = (&Builder::before(inst), new.ty());
                let int = if ty.is_pointer() { module.i64() } else { ty };
                let [expected, new] = [expected, new].map(|value| b.convert_unsigned(value, int));
                let old = Vk::CompareExchange.call(b, int, &[ptr, expected, new]);
                inst.replace_with(
                    b.compose(inst.ty(), &[b.convert_unsigned(old, ty), b.eq(old, expected)]),
                );
            }
            _ => {}
        }
    }
    Ok(())
}

fn fence_around(inst: Inst<'_>, access: Access) {
    let Some(Atomic { ordering, scope }) = access.atomic else { return };
    let fence = InstKind::Fence(Atomic { ordering: Ordering::AcqRel, scope });
    if matches!(ordering, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst) {
        Builder::before(inst).emit(&fence);
    }
    if matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst) {
        Builder::after(inst).emit(&fence);
    }
}

fn transfer<'m>(call: Inst<'m>, name: &str) {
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
    if name == "llvm.memmove" {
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
