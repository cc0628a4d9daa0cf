//! Compiles OpenCL C, and any compiler's SPIR output, to the portable kernel form.
//!
//! [`compile`] has clang turn source into a SPIR module, and [`import`] turns that into a
//! [`Program`]: it replaces each call of a builtin by plain IR or by a `ks.` operation, and records
//! the kernels' signatures. Nothing is optimised here, and no library is linked, so the cost
//! follows the size of the source alone.
//!
//! ```
//! use opencl_front::Options;
//!
//! let source = "kernel void scale(global float *xs) { xs[get_global_id(0)] *= FACTOR; }";
//! let options: Options = "-D FACTOR=2 -cl-std=CL3.0".parse()?;
//! let kernel = opencl_front::compile("scale.cl", source, &options)?.kernel("scale")?;
//! assert_eq!(kernel.signature().to_string(), "scale(global float* xs)");
//! # Ok::<(), opencl_front::Error>(())
//! ```

mod blocks;
mod builtins;
mod cached;
mod clang;
mod error;
mod events;
mod exchange;
mod features;
mod hints;
mod import;
mod intrinsics;
mod kernel_args;
mod limits;
mod mangling;
mod older_spir;
mod options;

use ir_core::{Metadata, Program};

pub use error::{Error, Result};
pub use features::{EXTENSIONS, FEATURES};
pub use import::import;
pub use options::{Options, Standard, Warnings};

/// Compiles OpenCL C source.
///
/// Messages and line tables call the source `name`, and `#include "…"` looks first in the folder
/// that `name` has, but no file of that name need exist. The source may be in UTF-8 or any
/// encoding that extends ASCII. Warnings are dropped: [`compile_with_warnings`] keeps them.
///
/// ```
/// let source = "kernel void k(global int *out) {\n    *out = missing;\n}";
/// let error = opencl_front::compile("k.cl", source, &Default::default()).unwrap_err();
/// assert!(error.to_string().starts_with("k.cl:2:12: error: use of undeclared identifier"));
/// ```
pub fn compile(name: &str, source: impl AsRef<[u8]>, options: &Options) -> Result<Program> {
    compile_with_warnings(name, source, options).map(|(program, _)| program)
}

/// Like [`compile`], and also gives clang's warnings as it would print them, or an empty string.
///
/// ```
/// let source = "kernel void k(global int *out) { global float *alias = out; }";
/// let (_, warnings) = opencl_front::compile_with_warnings("k.cl", source, &Default::default())?;
/// assert!(warnings.contains("k.cl:1:48: warning: incompatible pointer types"));
/// # Ok::<(), opencl_front::Error>(())
/// ```
pub fn compile_with_warnings(
    name: &str,
    source: impl AsRef<[u8]>,
    options: &Options,
) -> Result<(Program, String)> {
    let source = source.as_ref();
    let source = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
    // Reports can then quote lines, although no file may hold them.
    let record = [name, &String::from_utf8_lossy(source)].map(|it| Metadata::String(it.to_owned()));
    clang::run(name, source, options, |module| {
        module.add_named_metadata("ks.source", &record);
        import(module)
    })
}
