//! Rewrites what would change its meaning on the way from SPIR-V to WebGPU's language.
//!
//! There, `min` and `max` may give NaN for one NaN, and the type of an array decides whether an
//! atomic minimum or maximum is signed. Float arithmetic may be fused and reordered, which turns
//! the math library's `(x + big) - big` into `x`. So what must be rounded where it stands passes
//! through an integer operation that the driver cannot see through.

use ir_core::{Access, Builder, Flags, Inst, InstKind, Module, Result, RmwOp};

use super::Context;
use crate::target::{Vk, opaque_zero};

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    for inst in module.kernel()?.insts() {
        if !context.options.native_math {
            keep_rounding(inst);
        }
        let b = &Builder::before(inst);
        match (inst.kind(), inst.intrinsic()) {
            (InstKind::Call { args, .. }, Some(name @ ("llvm.minnum" | "llvm.maxnum"))) => {
                let (x, y) = (args[0], args[1]);
                let is_better = if name == "llvm.minnum" { b.lt(y, x) } else { b.gt(y, x) };
                inst.replace_with(b.select(b.or(is_better, b.not(b.eq(x, x))), y, x));
            }
            (
                InstKind::AtomicRmw { op: op @ (RmwOp::SMin | RmwOp::SMax), ptr, value, access },
                _,
            ) => {
                let first = b.load_with(value.ty(), ptr, Access { volatile: false, ..access });
                let seen = b.do_while(&[first], |state| {
                    let old = state[0];
                    let keeps = if op == RmwOp::SMin { b.lt(old, value) } else { b.gt(old, value) };
                    let args = [ptr, old, b.select(keeps, old, value)];
                    let seen = Vk::CompareExchange.call(b, value.ty(), &args);
                    (b.ne(seen, old), vec![seen])
                });
                inst.replace_with(seen[0]);
            }
            _ => {}
        }
    }
    Ok(())
}

fn keep_rounding(inst: Inst<'_>) {
    let is_binary =
        |inst: Inst<'_>| matches!(inst.kind(), InstKind::Binary { op, .. } if op.is_float());
    let is_strict = |inst| is_binary(inst) && !inst.flags().contains(Flags::CONTRACT);
    let computes = |inst: Inst<'_>| {
        is_binary(inst)
            || matches!(inst.kind(), InstKind::FNeg { .. })
            || inst.intrinsic() == Some("llvm.fmuladd")
    };
    if inst.ty() != inst.module().f32() || !computes(inst) {
        return;
    }
    let mut users = inst.inst_users();
    users.retain(|&user| computes(user) && (is_strict(inst) || is_strict(user)));
    if !users.is_empty() {
        let b = &Builder::after(inst);
        let bits = b.xor(b.bitcast(*inst, b.module().i32()), opaque_zero(b));
        let hidden = b.bitcast(bits, inst.ty());
        users.into_iter().for_each(|user| user.replace_operand(*inst, hidden));
    }
}
