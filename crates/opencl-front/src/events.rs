//! Turns `event_t`, which holds nothing once copies are lowered, into a pointer of the same size.
//!
//! It may be in any signature, struct or array, and LLVM cannot change a type in place, so this
//! goes through the module's text. The quotes in the type's name cannot occur in a string there.

use std::collections::HashSet;

use ir_core::{InstKind, Module, Result, TypeKind};

pub(crate) fn remove(mut module: Module) -> Result<Module> {
    if !has_events(&module) {
        return Ok(module);
    }
    module.sweep();
    module.verify()?;
    Module::parse("", module.to_string().replace(r#"target("spirv.Event")"#, "ptr"))
}

fn has_events(module: &Module) -> bool {
    let mut pending = Vec::new();
    for function in module.functions() {
        pending.extend(function.params().iter().map(|param| param.ty()));
        pending.extend(function.insts().into_iter().map(|inst| match inst.kind() {
            InstKind::Alloca { ty, .. } | InstKind::Gep { source: ty, .. } => ty,
            InstKind::Store { value, .. } => value.ty(),
            _ => inst.ty(),
        }));
    }
    let mut seen = HashSet::new();
    while let Some(ty) = pending.pop() {
        match seen.insert(ty).then(|| ty.kind()) {
            Some(TypeKind::Target { name, .. }) if name == "spirv.Event" => return true,
            Some(TypeKind::Struct { fields, .. }) => pending.extend(fields),
            Some(TypeKind::Array { element, .. }) => pending.push(element),
            _ => {}
        }
    }
    false
}
