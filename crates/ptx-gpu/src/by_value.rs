//! Copies a struct argument whose address is compared or kept.
//!
//! LLVM 22 reads a `byval` parameter in place unless it is written or escapes. It overlooks the
//! other uses of an address, and then crashes on them.

use std::collections::HashSet;

use ir_core::{Builder, Function, InstKind, Value};

pub(crate) fn copy_if_address_matters(kernel: Function<'_>) {
    let Some(entry) = kernel.entry() else { return };
    for (index, param) in kernel.params().into_iter().enumerate() {
        let attributes = kernel.attributes().of_param(index);
        let Some(ty) = attributes.ty("byval").filter(|_| address_matters(param)) else { continue };
        let align = attributes.int("align").map_or(ty.align(), |align| align as u32);
        let (b, one) = (Builder::at_start(entry), kernel.module().i32().const_int(1));
        let copy = b.emit(&InstKind::Alloca { ty, count: one, align });
        param.replace_uses(copy);
        b.memcpy(copy, param, ty.size(), align);
    }
}

fn address_matters(param: Value<'_>) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), param.inst_users());
    while let Some(user) = pending.pop() {
        match user.kind() {
            _ if !seen.insert(user) => {}
            InstKind::Load { .. } | InstKind::Store { .. } | InstKind::Call { .. } => {}
            InstKind::Gep { .. }
            | InstKind::Cast { .. }
            | InstKind::Phi { .. }
            | InstKind::Select { .. }
                if user.ty().is_pointer() && !user.ty().is_vector() =>
            {
                pending.extend(user.inst_users());
            }
            _ => return true,
        }
    }
    false
}
