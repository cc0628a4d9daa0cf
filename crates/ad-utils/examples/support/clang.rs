//! Turns an example's C file into LLVM IR.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ir_core::Module;

/// The IR of `file`, which is named from the folder of the examples.
pub(crate) fn compile(file: &str, flags: &[String]) -> Result<Module> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(file);
    let names = std::env::var_os("KERNELSMITH_CLANG")
        .into_iter()
        .chain(["clang-22".into(), "clang".into()]);
    let mut outputs = names.filter_map(|name| {
        let mut clang = Command::new(name);
        clang.args(["-O1", "-S", "-emit-llvm", "-o", "-"]).args(flags).arg(&source);
        clang.stderr(Stdio::inherit()).output().ok()
    });
    let output = outputs.next().context("cannot run clang")?;
    ensure!(output.status.success(), "clang cannot compile {file}");
    Ok(ir_core::Module::parse(file, &output.stdout)?)
}
