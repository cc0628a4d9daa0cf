//! Computes constant expressions with instructions, so that later passes see only one form.

use ir_core::{Function, Inst, Module, Result, ValueKind, transform};

use super::Context;
use crate::split::refusal;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    expand(module.kernel()?)
}

/// Refuses an expression that stays, since it could hide a variable's address.
pub(super) fn expand(kernel: Function<'_>) -> Result<()> {
    transform::expand_constant_exprs(kernel);
    let has_expression = |inst: &Inst<'_>| {
        inst.operands().iter().any(|operand| matches!(operand.value_kind(), ValueKind::Expr(_)))
    };
    kernel.insts().into_iter().find(has_expression).map_or(Ok(()), |inst| Err(refusal(inst)))
}
