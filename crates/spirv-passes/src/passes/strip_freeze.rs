//! Removes `freeze`, and makes undefined operands zero. SPIR-V has no poison, and `OpUndef` may be
//! a different value at each use.

use ir_core::{InstKind, Module, Result};

use super::Context;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    for inst in module.kernel()?.insts() {
        inst.map_operands(
            |operand| if operand.is_undefined() { operand.ty().zero() } else { operand },
        );
        if let InstKind::Freeze { value } = inst.kind() {
            inst.replace_with(value);
        }
    }
    Ok(())
}
