//! Clears each private variable when the kernel starts, for drivers that mishandle undefined ones.

use ir_core::{Builder, InstKind, Module, Result};

use super::Context;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    for inst in module.kernel()?.insts() {
        if let InstKind::Alloca { ty, count, align } = inst.kind() {
            let bytes = ty.size().saturating_mul(count.const_u64().unwrap_or(1));
            Builder::after(inst).memset(*inst, 0, bytes, align);
        } else if inst.intrinsic().is_some_and(|name| name.starts_with("llvm.lifetime.")) {
            // It would make the variable undefined again.
            inst.erase();
        }
    }
    Ok(())
}
