//! Keeps users' names apart from the syntax and the symbols of a target.

use ir_core::Module;

/// SPIR-V's strings and the assemblers' lines have limits, all far above this.
const MAX_BYTES: usize = 1024;

/// The nearest C identifier to `name` that is not one of `reserved`.
pub fn identifier(name: &str, reserved: &[&str]) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let name: String = name.chars().map(plain).take(MAX_BYTES).collect();
    let is_taken = ["", "_"].iter().chain(reserved).any(|&taken| taken == name);
    if is_taken || name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("k_{name}")
    } else {
        name
    }
}

/// Renames the variables and the defined functions that start with `prefix`, by which a back end
/// knows its own symbols.
pub fn vacate(module: &Module, prefix: &str) {
    let functions = module.functions().into_iter().filter(|function| function.is_defined());
    for symbol in functions.map(|it| *it).chain(module.globals().into_iter().map(|it| *it)) {
        if symbol.name().starts_with(prefix) {
            symbol.set_name(&format!("user.{}", symbol.name()));
        }
    }
}
