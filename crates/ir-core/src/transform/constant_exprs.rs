//! Turns constant expressions into instructions, so that passes need to know only one form.

use rustc_hash::FxHashMap;

use crate::{Builder, Function, InstKind, Value, ValueKind};

/// Computes each constant expression that `function` uses, and each constant aggregate that holds
/// an address, in its entry block. Globals are then only ever direct operands of instructions.
pub fn expand_constant_exprs(function: Function<'_>) {
    let Some(entry) = function.entry() else { return };
    let b = Builder::at_start(entry);
    b.set_debug_loc(None);
    let mut expanded = FxHashMap::default();
    for inst in function.insts() {
        inst.map_operands(|operand| expand(&b, operand, &mut expanded));
    }
}

fn expand<'m>(
    b: &Builder<'m>,
    constant: Value<'m>,
    expanded: &mut FxHashMap<Value<'m>, Value<'m>>,
) -> Value<'m> {
    if !constant.is_constant() || !holds_address_or_expr(constant) {
        return constant;
    }
    if let Some(&known) = expanded.get(&constant) {
        return known;
    }
    // The builder would fold an operation on constants, so each starts on frozen stand-ins.
    let mut stand_ins = Vec::new();
    let mut stand_in = |part: Value<'m>| {
        let frozen = b.freeze(expand(b, part, expanded));
        stand_ins.extend(frozen.as_inst());
        frozen
    };
    let value = match constant.value_kind() {
        ValueKind::Expr(InstKind::Gep { source, base, indices }) => {
            b.gep(source, stand_in(base), &indices)
        }
        ValueKind::Expr(InstKind::Other { .. }) => match constant.operands()[..] {
            // Only `extractelement` makes a scalar of a vector and an index.
            [vector, index] if vector.ty().is_vector() && !constant.ty().is_vector() => {
                b.extract(stand_in(vector), index)
            }
            _ => constant,
        },
        ValueKind::Expr(mut kind) => {
            kind.operands_mut().into_iter().for_each(|operand| *operand = stand_in(*operand));
            b.emit(&kind)
        }
        ValueKind::Aggregate => b.compose(
            constant.ty(),
            &constant.operands().into_iter().map(stand_in).collect::<Vec<_>>(),
        ),
        _ => constant,
    };
    stand_ins.into_iter().for_each(|frozen| frozen.replace_with(frozen.operands()[0]));
    if let Some(inst) = value.as_inst() {
        let before = Builder::before(inst);
        inst.map_operands(|operand| expand(&before, operand, expanded));
    }
    expanded.insert(constant, value);
    value
}

fn holds_address_or_expr(constant: Value<'_>) -> bool {
    match constant.value_kind() {
        ValueKind::Expr(_) => true,
        ValueKind::Aggregate => constant
            .operands()
            .into_iter()
            .any(|part| part.as_global().is_some() || holds_address_or_expr(part)),
        _ => false,
    }
}
