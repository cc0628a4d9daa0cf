//! A lane that is picked at run time becomes an access to the stack, with its index clamped. LLVM
//! drops the clamp if the index is either in range or poison, so a poison index, which the
//! optimiser itself makes by hoisting, reads or writes anywhere.

use crate::{Builder, Inst, InstKind};

pub(super) fn freeze(inst: Inst<'_>) {
    if let InstKind::ExtractElement { index, .. } | InstKind::InsertElement { index, .. } =
        inst.kind()
        && !index.is_constant()
    {
        inst.replace_operand(index, Builder::before(inst).freeze(index));
    }
}
