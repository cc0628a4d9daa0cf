//! What PTX allows in the initial values of variables.

use std::collections::HashSet;

use ir_core::{Error, Global, Module, Result, Type, TypeKind, Value};

/// Refuses variables that point at each other, since each must be declared before it is named.
pub(crate) fn refuse_cycles(module: &Module) -> Result<()> {
    let (mut entered, mut finished) = (HashSet::new(), HashSet::new());
    // A list of constants can be long, so the search keeps its own stack.
    let mut stack: Vec<_> = module.globals().into_iter().map(|global| (global, false)).collect();
    while let Some((global, is_leaving)) = stack.pop() {
        if is_leaving {
            finished.insert(*global);
        } else if entered.insert(*global) {
            stack.push((global, true));
            stack.extend(pointees(global).into_iter().map(|pointee| (pointee, false)));
        } else if !finished.contains(&*global) {
            let name = global.name();
            let name = name.rsplit_once('$').map_or(&*name, |(own, _number)| own);
            let construct =
                format!("in PTX, the constant `{name}`, whose pointers lead back to it,");
            return Err(Error::unsupported(construct, None));
        }
    }
    Ok(())
}

/// Refuses the vectors whose lanes LLVM would write in the wrong place, or past its buffer.
pub(crate) fn refuse_odd_lanes(module: &Module) -> Result<()> {
    fn find(ty: Type<'_>) -> Option<Type<'_>> {
        match ty.kind() {
            TypeKind::Array { element, .. } => find(element),
            TypeKind::Struct { fields, .. } => fields.into_iter().find_map(find),
            _ => {
                let is_odd = |bits: u32| bits < 8 || !bits.is_power_of_two();
                (ty.is_vector() && ty.is_int() && is_odd(ty.scalar_bits())).then_some(ty)
            }
        }
    }
    let initial = module.globals().into_iter().filter_map(Global::initializer);
    let mut written = initial.filter(|value| !value.is_zero() && !value.is_undefined());
    written.find_map(|value| find(value.ty())).map_or(Ok(()), |ty| {
        Err(Error::unsupported(format!("in PTX, a variable that starts with a {ty}"), None))
    })
}

/// Whether a variable must be spelled as bytes although it holds an address, which needs PTX 7.1.
pub(crate) fn has_packed_pointers(module: &Module) -> bool {
    fn is_packed(ty: Type<'_>) -> bool {
        match ty.kind() {
            TypeKind::Array { element, .. } => is_packed(element),
            TypeKind::Struct { fields, packed } => packed || fields.into_iter().any(is_packed),
            _ => false,
        }
    }
    let holds_address = |global: Global<'_>| !symbols(global).is_empty();
    module.globals().into_iter().any(|it| is_packed(it.value_type()) && holds_address(it))
}

fn pointees(global: Global<'_>) -> Vec<Global<'_>> {
    symbols(global).into_iter().filter_map(Value::as_global).collect()
}

/// The variables and functions that its initial value names.
fn symbols(global: Global<'_>) -> Vec<Value<'_>> {
    let (mut seen, mut pending) = (HashSet::new(), Vec::from_iter(global.initializer()));
    let mut found = Vec::new();
    while let Some(value) = pending.pop() {
        if value.as_global().is_some() || value.as_function().is_some() {
            found.push(value);
        } else if seen.insert(value) {
            pending.extend(value.operands());
        }
    }
    found
}
