//! Keeps the names of a kernel's variables clear of the code generator's own symbols.

use crate::{Linkage, Module};

pub(crate) const PREFIX: &str = "variable.";

/// Gives each variable that is not exported a prefix, unless it has that already. Under the name
/// `memcpy`, say, it would capture the code generator's own calls.
pub fn prefix_globals(module: &Module) {
    for global in module.globals() {
        let name = global.name();
        if global.linkage() != Linkage::External && !name.starts_with(PREFIX) {
            global.set_name(&format!("{PREFIX}{name}"));
        }
    }
}
