//! Says what to install if LLVM is missing. `llvm-sys` would name neither its version nor a package.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Documentation builds without LLVM.
    if env::var_os("DEP_LLVM_22_CONFIG_PATH").is_none() && env::var_os("DOCS_RS").is_none() {
        println!(
            "cargo::error=LLVM 22 was not found. Install it (on Debian and Ubuntu, `apt install \
             llvm-22-dev`), or set LLVM_SYS_221_PREFIX to the folder that has bin/llvm-config"
        );
    }
}
