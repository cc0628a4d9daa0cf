//! Avoids three faults of Mesa 22's lavapipe.
//!
//! It takes `x * 0` and `0 / x` to be 0, and `x + 0` to be `x`, whatever the module asks for, which
//! loses NaNs and signs. So it must not see that an operand is zero, be that a constant or an
//! integer that it knows, such as the id in a group that is one wide.
//!
//! On a processor with AVX-512, its LLVM can miscompile `(a & mask) | (b & ~mask)`, as in
//! `copysign`. So it must not see that the masks are opposites.
//!
//! It treats a fence as a barrier, and abandons a group when its first work-items end. So no fence
//! may be in a loop. Its atomics are sequentially consistent anyway.

use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::{BinaryOp, Builder, CastOp, Inst, InstKind, Module, Result, Value};

use super::Context;
use crate::target::opaque_zero;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    let cfg = Cfg::new(module.kernel()?);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    for (number, block) in cfg.blocks().iter().enumerate() {
        for inst in block.insts() {
            match inst.kind() {
                InstKind::Fence(_) if loops.around(number).next().is_some() => inst.erase(),
                InstKind::Binary { op: BinaryOp::Or, lhs, rhs } => hide_mask(lhs, rhs),
                InstKind::Binary { .. } => hide_zeros(inst),
                InstKind::Cast { op: CastOp::SiToFp | CastOp::UiToFp, value, .. } => {
                    let b = &Builder::before(inst);
                    inst.replace_operand(
                        value,
                        b.xor(value, b.convert_unsigned(opaque_zero(b), value.ty())),
                    );
                }
                _ if inst.intrinsic() == Some("llvm.fmuladd") => hide_zeros(inst),
                _ => {}
            }
        }
    }
    Ok(())
}

fn hide_mask<'m>(lhs: Value<'m>, rhs: Value<'m>) {
    let mask_of = |value: Value<'m>| match value.operation()? {
        InstKind::Binary { op: BinaryOp::And, rhs, .. } => Some((rhs, rhs.const_u64()?)),
        _ => None,
    };
    if let (Some((_, first)), Some((mask, second))) = (mask_of(lhs), mask_of(rhs))
        && let Some(and) = rhs.as_inst().filter(|_| first ^ second == u64::from(u32::MAX))
    {
        let b = &Builder::before(and);
        and.replace_operand(mask, b.xor(opaque_zero(b), mask));
    }
}

fn hide_zeros(inst: Inst<'_>) {
    let b = Builder::before(inst);
    inst.map_operands(|operand| match operand.const_f64() {
        Some(zero @ 0.0) => {
            let hidden = b.convert_unsigned(opaque_zero(&b), inst.ty());
            if zero.is_sign_negative() { b.neg(hidden) } else { hidden }
        }
        _ => operand,
    });
}
