//! Keeps LLVM's passes away from the user's functions.
//!
//! A pipeline runs on a whole module, but skips what is marked `optnone`.

use ir_core::{Function, Module};

/// Lists the attributes that the function had before.
const FROZEN: &str = "ad.frozen";
const REPLACED: [&str; 6] =
    ["optnone", "noinline", "alwaysinline", "optsize", "minsize", "optdebug"];

/// Freezes every function that has a body.
pub(crate) fn freeze(module: &Module) {
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        let attributes = function.attributes();
        if !attributes.has(FROZEN) {
            let had: Vec<_> = REPLACED.into_iter().filter(|name| attributes.has(name)).collect();
            had.iter().for_each(|name| attributes.remove(name));
            attributes.set_string(FROZEN, &had.join(" "));
            ["optnone", "noinline"].iter().for_each(|name| attributes.add(name));
        }
    }
}

/// Gives every function its own attributes back.
pub(crate) fn thaw_all(module: &Module) {
    for function in module.functions() {
        if let Some(had) = function.attributes().string(FROZEN) {
            thaw(function);
            had.split_whitespace().for_each(|name| function.attributes().add(name));
        }
    }
}

/// Lets LLVM optimise and inline the function, whatever it asked for.
pub(crate) fn thaw(function: Function<'_>) {
    REPLACED.iter().chain([&FROZEN]).for_each(|name| function.attributes().remove(name));
}
