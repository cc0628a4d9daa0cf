//! Leaves only loads, stores, fences and relaxed atomics.
//!
//! A copy or a fill moves words and then the remaining bytes, in a loop unless it is short. An
//! atomic with a stronger ordering gets fences around it.

use ir_core::{Access, Atomic, Builder, Inst, InstKind, Module, Ordering, Result};

use super::Context;
use crate::target::Vk;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    for inst in module.kernel()?.insts() {
        match (inst.kind(), inst.intrinsic()) {
            (_, Some(name)) if name.starts_with("llvm.mem") => {
                ir_core::internal::expand_transfer(inst)
            }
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
