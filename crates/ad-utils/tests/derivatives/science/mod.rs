//! BLAS, MPI, probabilistic programs, Fortran and Julia.
//!
//! Open MPI, Flang and Julia are large, so only the full tests use them.

mod blas;
mod languages;
mod models;
mod mpi;

use std::path::PathBuf;
use std::process::Command;

use ad_utils::{Diagnostic, Error, Options};
use anyhow::Result;
use ir_core::Module;
use tempfile::TempDir;

use crate::toolchain::{clang, compile_text, succeed, test_file};

fn source(name: &str) -> PathBuf {
    test_file("science").join(name)
}

/// The IR of a C file, or of a Fortran one.
fn compile(name: &str, level: u32, flags: &[&str]) -> Result<Module> {
    let folder = TempDir::new()?;
    let mut compiler = if name.ends_with(".f90") { Command::new("flang-22") } else { clang() };
    compiler.current_dir(&folder).args([
        "-S",
        "-emit-llvm",
        "-w",
        "-o",
        "-",
        &format!("-O{level}"),
    ]);
    Ok(ir_core::Module::parse(name, &succeed(compiler.args(flags).arg(source(name)))?)?)
}

/// The IR of C text.
fn compile_with(text: &str, flags: &[&str]) -> Result<Module> {
    let file = tempfile::Builder::new().suffix(".c").tempfile()?;
    std::fs::write(&file, text)?;
    compile(&file.path().display().to_string(), 1, flags)
}

fn differentiated(mut module: Module) -> Result<Module> {
    ad_utils::differentiate(&mut module, &Options::default())?;
    Ok(module)
}

struct Executable(TempDir);

impl Executable {
    /// Links a module with further files and libraries.
    fn new(module: &Module, mut linker: Command, level: u32, flags: &[&str]) -> Result<Self> {
        let folder = TempDir::new()?;
        std::fs::write(folder.path().join("derived.ll"), module.to_string())?;
        succeed(clang().current_dir(&folder).args([
            "-c",
            "-w",
            "derived.ll",
            &format!("-O{level}"),
        ]))?;
        succeed(
            linker
                .current_dir(&folder)
                .arg("derived.o")
                .args(flags)
                .args(["-lm", "-Wl,--strip-debug"]),
        )?;
        Ok(Self(folder))
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("a.out")
    }

    fn run(&self) -> Result<()> {
        succeed(Command::new(self.path()).env("OPENBLAS_NUM_THREADS", "1")).map(drop)
    }
}

/// Why the C program `text` is refused.
#[track_caller]
fn refusal(text: &str) -> Diagnostic {
    let prelude = "extern int enzyme_const; double __enzyme_autodiff(void *, ...);\n";
    refused(compile_text("refused.c", &format!("{prelude}{text}"), 1).unwrap())
}

#[track_caller]
fn refused(mut module: Module) -> Diagnostic {
    match ad_utils::differentiate(&mut module, &Options::default()) {
        Err(Error::At(diagnostic)) => *diagnostic,
        other => panic!("{module}\ngave {other:?}"),
    }
}
