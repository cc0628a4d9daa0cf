//! Removes the functions and variables that nothing visible can reach.

use rustc_hash::FxHashSet;

use crate::{Linkage, Module, Value, ValueKind};

/// Erases each declaration, and each internal definition, that no other definition reaches.
///
/// Unlike LLVM's `globaldce`, this needs no `&mut Module`, so handles stay usable.
pub fn remove_unused_symbols(module: &Module) {
    let visible = |linkage| !matches!(linkage, Linkage::Internal | Linkage::Private);
    let (functions, globals) = (module.functions(), module.globals());
    let mut pending: Vec<Value<'_>> = Vec::new();
    pending
        .extend(functions.iter().filter(|f| f.is_defined() && visible(f.linkage())).map(|f| **f));
    pending.extend(
        globals.iter().filter(|g| g.initializer().is_some() && visible(g.linkage())).map(|g| **g),
    );
    // An alias or a personality reaches its target without any instruction naming it.
    let named_outside_code = |symbol: &Value<'_>| {
        symbol.users().iter().any(|user| {
            matches!(
                user.value_kind(),
                ValueKind::Alias(_) | ValueKind::Function(_) | ValueKind::Other
            )
        })
    };
    pending.extend(
        functions.iter().map(|f| **f).chain(globals.iter().map(|g| **g)).filter(named_outside_code),
    );

    let mut reached = FxHashSet::default();
    while let Some(constant) = pending.pop() {
        if !reached.insert(constant) {
            continue;
        }
        if let Some(function) = constant.as_function() {
            let operands = function.insts().into_iter().flat_map(|inst| inst.operands());
            pending.extend(operands.filter(|operand| operand.is_constant()));
        } else if let Some(global) = constant.as_global() {
            pending.extend(global.initializer());
        } else {
            pending.extend(constant.operands());
        }
    }
    functions.into_iter().filter(|f| !reached.contains(&**f)).for_each(|f| f.erase());
    globals.into_iter().filter(|g| !reached.contains(&**g)).for_each(|g| g.erase());
}
