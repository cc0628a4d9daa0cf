//! Makes a kernel's results the same whether or not a device keeps subnormal numbers.

use ir_core::{Builder, CastOp, InstKind, Module, Value};

/// Flushes the `float` and `double` operands and results of all arithmetic, by their bits.
pub fn flush_subnormals(module: &Module) {
    for inst in module.functions().into_iter().flat_map(|function| function.insts()) {
        let computes = match inst.kind() {
            InstKind::Binary { .. } | InstKind::FNeg { .. } | InstKind::FCmp { .. } => true,
            InstKind::Cast { op, .. } => op != CastOp::BitCast,
            _ => inst.intrinsic().is_some(),
        };
        if computes {
            inst.map_operands(|operand| flushed(&Builder::before(inst), operand));
            let (users, result) = (inst.inst_users(), flushed(&Builder::after(inst), *inst));
            users.into_iter().for_each(|user| user.replace_operand(*inst, result));
        }
    }
}

fn flushed<'m>(b: &Builder<'m>, value: Value<'m>) -> Value<'m> {
    let ty = value.ty();
    let (exponent, sign): (u64, u64) = match (ty.is_float(), ty.scalar_bits()) {
        (true, 32) => (0xff << 23, 1 << 31),
        (true, 64) => (0x7ff << 52, 1 << 63),
        _ => return value,
    };
    let bits = b.bitcast(value, ty.as_int());
    b.bitcast(b.select(b.eq(b.and(bits, exponent), 0), b.and(bits, sign), bits), ty)
}
