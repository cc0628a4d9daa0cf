//! Compares signed integers as unsigned ones with their top bits flipped.

use ir_core::{Builder, InstKind, IntPredicate, Module, Result};

use super::Context;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    use IntPredicate::*;
    // The tests that a switch becomes are signed too.
    module.run_passes("function(lower-switch)")?;
    for inst in module.kernel()?.insts() {
        let InstKind::ICmp { pred, lhs, rhs } = inst.kind() else { continue };
        let twins = [(Slt, Ult), (Sle, Ule), (Sgt, Ugt), (Sge, Uge)];
        if let Some((_, unsigned)) =
            twins.into_iter().find(|twin| twin.0 == pred && lhs.ty().is_int())
        {
            let b = Builder::before(inst);
            let top = b.shl(lhs.ty().const_int(1), lhs.ty().scalar_bits() - 1);
            inst.replace_with(b.icmp(unsigned, b.xor(lhs, top), b.xor(rhs, top)));
        }
    }
    Ok(())
}
