//! Hides from Intel's CPU runtime 2026.2.1 what it compiles wrongly, behind a number that it cannot
//! see through and fold back.

use ir_core::internal::shifted_product_of_shorts;
use ir_core::kernel::WorkItem;
use ir_core::{Axis, Builder, Function, InstKind, Op, Type, Value};

/// No dispatch has this many groups along an axis.
const ABSENT_GROUP: u64 = 1 << 24;

/// It takes the result of every `fneg` to be the same for all work-items, and keeps only one copy of
/// it across a barrier. So the sign is flipped as an integer.
pub(super) fn hide_negations(kernel: Function<'_>) {
    let insts = kernel.insts();
    if !insts.iter().any(|inst| matches!(inst.op(), Some(Op::Barrier(_)))) {
        return;
    }
    for inst in insts {
        let InstKind::FNeg { value } = inst.kind() else { continue };
        let (b, int) = (Builder::before(inst), value.ty().as_int());
        let sign = b.shl(hidden_one(&b, int), int.scalar_bits() - 1);
        inst.replace_with(b.bitcast(b.xor(b.bitcast(value, int), sign), value.ty()));
    }
}

/// It shares the fault of LLVM's x86 code generator with the high part of a long product of shorts.
pub(super) fn hide_products_of_shorts(kernel: Function<'_>) {
    for inst in kernel.insts() {
        let Some(product) = shifted_product_of_shorts(inst) else { continue };
        let b = Builder::before(inst);
        let zero = b.sub(hidden_one(&b, product.ty()), 1);
        inst.replace_operand(product, b.xor(product, zero));
    }
}

fn hidden_one<'m>(b: &Builder<'m>, int: Type<'m>) -> Value<'m> {
    b.zext(b.ne(b.op(Op::WorkItem(WorkItem::GroupId, Axis::Z), &[]), ABSENT_GROUP), int)
}
