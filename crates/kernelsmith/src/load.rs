//! Reads a program from a file in any of the input languages.

use std::path::Path;

use ir_core::{Module, Program};
use opencl_front::Options;

use crate::{Error, Result};

/// Reads OpenCL C from a `.cl` file, or LLVM IR from a `.ll` or `.bc` file.
///
/// IR may be in the kernel form, or any compiler's SPIR output. The options apply only to OpenCL C.
///
/// ```no_run
/// let program = kernelsmith::load("filters.cl", &"-D RADIUS=3".parse()?)?;
/// let blur = program.kernel("blur")?;
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Program> {
    load_with_warnings(path, options).map(|(program, _)| program)
}

/// Like [`load`], and also gives the compiler's warnings, or an empty string.
pub fn load_with_warnings(path: impl AsRef<Path>, options: &Options) -> Result<(Program, String)> {
    let path = path.as_ref();
    let name = path.to_string_lossy();
    let read = || {
        ir_core::internal::read_input(path)
            .map_err(|source| Error::Read { path: path.into(), source })
    };
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("cl") => {
            let compile = || Ok(opencl_front::compile_with_warnings(&name, read()?, options)?);
            // This thread only waits for clang.
            #[cfg(feature = "cpu")]
            let compile = || cpu_jit::Isa::Host.warm_up_during(compile);
            compile()
        }
        Some("ll" | "bc") => {
            Ok((opencl_front::import(Module::parse(&name, read()?)?)?, String::new()))
        }
        _ => Err(Error::UnknownLanguage(path.into())),
    }
}
