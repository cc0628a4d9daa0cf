//! Reads a compiler's output, after a look at which LLVM made it.

use ir_core::Module;

use crate::{Error, Result};

/// The major version of the LLVM that reads the IR.
pub(crate) const LLVM_VERSION: u32 = 22;

/// Reads and verifies IR, as text or bitcode, like [`Module::parse`]. IR from a later LLVM is
/// refused as such, where LLVM would complain about its syntax or misread it.
///
/// ```
/// let text = "!llvm.ident = !{!0}\n!0 = !{!\"clang version 99.0.0\"}";
/// let error = ad_utils::read_module("new.ll", text.as_bytes()).unwrap_err();
/// assert_eq!(error, ad_utils::Error::NewerLlvm { found: 99 });
/// ```
pub fn read_module(name: &str, ir: &[u8]) -> Result<Module> {
    let refuse_newer = |found: Option<u32>| match found {
        Some(found) if found > LLVM_VERSION => Err(Error::NewerLlvm { found }),
        _ => Ok(()),
    };
    let text = String::from_utf8_lossy(ir);
    let idents = || text.lines().filter(|line| line.starts_with('!'));
    refuse_newer(idents().filter_map(clang_version).max())?;
    let module = match Module::parse(name, ir) {
        Ok(module) => module,
        Err(error) => {
            refuse_newer(number_after(&error.to_string(), "Producer: 'LLVM"))?;
            // rustc names only its own version, so it is blamed only for what does not parse.
            let rustc = idents().find_map(|line| number_after(line, "rustc version 1."));
            refuse_newer(rustc.map(llvm_of_rustc))?;
            return Err(error.into());
        }
    };
    let idents = module.named_metadata("llvm.ident");
    refuse_newer(idents.iter().flatten().filter_map(|item| clang_version(item.as_str()?)).max())?;
    Ok(module)
}

fn clang_version(ident: &str) -> Option<u32> {
    number_after(ident, "clang version ").filter(|_| !ident.contains("Apple"))
}

/// Rust 1.95 brought LLVM 22, and a new LLVM comes about every four releases.
fn llvm_of_rustc(minor: u32) -> u32 {
    LLVM_VERSION + minor.saturating_sub(95) / 4
}

fn number_after(text: &str, prefix: &str) -> Option<u32> {
    text.split_once(prefix)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
