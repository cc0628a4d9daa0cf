//! Renames address spaces and scopes to NVPTX's.
//!
//! An address space is part of a pointer's type, and LLVM's C interface cannot change types in
//! place. So the module is printed, edited outside its strings, and parsed again, which also renames
//! the intrinsics that are overloaded on pointers.
//!
//! | Kernel form | NVPTX |
//! | --- | --- |
//! | 0 private, 4 generic | 0 generic; LLVM infers the real space where it can |
//! | 1 global, 2 constant | 1 global, since constant pointers may be buffers |
//! | 3 local | 3 shared |

use ir_core::{Module, Result};

/// A copy with NVPTX's address spaces and scopes. Its functions use no constant casts.
pub(crate) fn kernel_form(module: &Module) -> Result<Module> {
    edit(module, |code| code.replace("addrspace(2)", "addrspace(1)").replace(" addrspace(4)", ""))
}

/// A copy with NVPTX's scopes, and with the math library's tables in global memory. NVPTX has no
/// address space 2 of its own.
pub(crate) fn functions(module: &Module) -> Result<Module> {
    edit(module, |code| code.replace("addrspace(2)", "addrspace(1)"))
}

fn edit(module: &Module, change: impl Fn(&str) -> String) -> Result<Module> {
    module.verify()?;
    let mut text = String::new();
    for line in module.to_string().lines() {
        // LLVM escapes a quote within a string as `\22`, so every other part is code.
        let mut parts: Vec<_> = line.split('"').map(str::to_owned).collect();
        parts.iter_mut().step_by(2).for_each(|code| *code = change(code));
        for string in (1..parts.len()).step_by(2) {
            if parts[string - 1].ends_with("syncscope(") && parts[string] == "workgroup" {
                parts[string] = "block".to_owned();
            }
        }
        if casts_to_own_space(&parts.iter().step_by(2).map(String::as_str).collect::<String>()) {
            let cast = |code: &mut String| *code = code.replace("= addrspacecast ", "= bitcast ");
            parts.iter_mut().step_by(2).for_each(cast);
        }
        text += &parts.join("\"");
        text.push('\n');
    }
    Module::parse("nvvm.ll", text)
}

fn casts_to_own_space(code: &str) -> bool {
    fn space(typed: &str) -> Option<&str> {
        let rest = typed.split_once("ptr")?.1.strip_prefix(" addrspace(")?;
        Some(rest.split_once(')')?.0)
    }
    let cast = code.split_once("= addrspacecast ").and_then(|(_, cast)| cast.rsplit_once(" to "));
    cast.is_some_and(|(from, to)| space(from) == space(to))
}
