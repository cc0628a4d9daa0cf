//! Tells whether IR comes from a later LLVM than the one that reads it.

use crate::{Error, Module, Result};

/// The major version of the LLVM that this crate is built on.
const LLVM_MAJOR: u32 = 22;

/// Adds the likely cause to an error in reading IR that a newer LLVM wrote.
pub(super) fn blame_newer_llvm(error: Error, ir: &[u8]) -> Error {
    let (Error::Parse(message) | Error::Invalid(message)) = &error else { return error };
    let producer = number_after(message.as_bytes(), b"Producer: 'LLVM")
        .or_else(|| clang_version(ir))
        .or_else(|| number_after(ir, b"LLVM version "))
        .or_else(|| number_after(ir, b"rustc version 1.").map(llvm_of_rustc));
    match producer {
        Some(major) if major > LLVM_MAJOR => Error::Parse(format!("{}\n{message}", advice(major))),
        _ => error,
    }
}

/// Refuses a module from a later clang although it could be read, since it may have been misread.
/// rustc names only its own version, so it is blamed only for what does not parse.
pub fn refuse_newer_llvm(module: &Module) -> Result<()> {
    let idents = module.named_metadata("llvm.ident");
    let versions = idents.iter().flatten().filter_map(|it| clang_version(it.as_str()?.as_bytes()));
    match versions.max() {
        Some(major) if major > LLVM_MAJOR => Err(Error::Parse(advice(major))),
        _ => Ok(()),
    }
}

fn advice(major: u32) -> String {
    format!(
        "this IR comes from LLVM {major}, but only IR up to LLVM {LLVM_MAJOR} can be read; \
         make it with an older compiler"
    )
}

/// Apple numbers its clang apart from LLVM.
fn clang_version(text: &[u8]) -> Option<u32> {
    let is_apples = number_after(text, b"Apple clang version ").is_some();
    number_after(text, b"clang version ").filter(|_| !is_apples)
}

/// Rust 1.95 brought LLVM 22, and a new LLVM comes about every four releases.
fn llvm_of_rustc(minor: u32) -> u32 {
    22 + minor.saturating_sub(95) / 4
}

fn number_after(text: &[u8], marker: &[u8]) -> Option<u32> {
    let rest = &text[text.windows(marker.len()).position(|w| w == marker)? + marker.len()..];
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    std::str::from_utf8(&rest[..digits]).ok()?.parse().ok()
}
