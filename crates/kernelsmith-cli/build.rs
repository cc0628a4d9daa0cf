//! Lets the program find an LLVM that is outside the system's folders.

use std::env;
use std::path::Path;

const PREFIX: &str = "LLVM_SYS_221_PREFIX";

fn main() {
    println!("cargo::rerun-if-env-changed={PREFIX}");
    if let Some(prefix) = env::var_os(PREFIX).filter(|prefix| !prefix.is_empty()) {
        let folder = Path::new(&prefix).join("lib");
        println!("cargo::rustc-link-arg-bins=-Xlinker");
        println!("cargo::rustc-link-arg-bins=-rpath={}", folder.display());
    }
}
