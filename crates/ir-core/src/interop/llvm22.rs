//! Copies modules to and from [`inkwell`] for LLVM 22.
//!
//! Both directions go through bitcode, so neither side can free what the other holds.
//!
//! ```
//! use ir_core::interop::llvm22::{from_inkwell, inkwell::context::Context, to_inkwell};
//!
//! let ours = ir_core::Module::parse("one.ll", "define i32 @one() { ret i32 1 }")?;
//! let context = Context::create();
//! let theirs = to_inkwell(&ours, &context)?;
//! theirs.add_function("two", context.i32_type().fn_type(&[], false), None);
//! assert_eq!(from_inkwell(&theirs)?.functions().len(), 2);
//! # Ok::<(), ir_core::Error>(())
//! ```

pub use inkwell;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;

use crate::{Error, Module, Result};

/// A copy of an inkwell module, once it is verified.
pub fn from_inkwell(module: &inkwell::module::Module<'_>) -> Result<Module> {
    module.verify().map_err(|message| Error::Invalid(message.to_string().trim_end().to_owned()))?;
    let copy = Module::from_own_bitcode(module.write_bitcode_to_memory().as_slice())?;
    copy.verify().map(|()| copy)
}

/// A copy of `module` in an inkwell context, once it is verified.
pub fn to_inkwell<'c>(
    module: &Module,
    context: &'c Context,
) -> Result<inkwell::module::Module<'c>> {
    let bitcode = module.to_bitcode()?;
    let buffer = MemoryBuffer::create_from_memory_range(&bitcode, "");
    inkwell::module::Module::parse_bitcode_from_buffer(&buffer, context)
        .map_err(|message| Error::Llvm(message.to_string()))
}
