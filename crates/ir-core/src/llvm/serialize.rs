//! Modules to and from text and bitcode, and linking, which goes through bitcode.

use std::{fmt, ptr};

use llvm_sys::bit_reader::LLVMParseBitcodeInContext2;
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::*;
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::*;

use super::{c_string, take_message};
use crate::{Error, Module, Result};

impl Module {
    /// Reads and verifies LLVM IR, as text or as bitcode. Errors call it `name`.
    ///
    /// ```
    /// let module = ir_core::Module::parse("one.ll", "define i32 @one() { ret i32 1 }")?;
    /// assert!(module.function("one").is_some());
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    pub fn parse(name: &str, ir: impl AsRef<[u8]>) -> Result<Self> {
        let ir = ir.as_ref();
        let ir = ir.strip_prefix(b"\xef\xbb\xbf").unwrap_or(ir).to_vec();
        let label = name.to_owned();
        let mut module = Module::new(name);
        let outcome = module.guarded(move |module| {
            // SAFETY: the buffer is a copy with the closing NUL that the parser needs. The parser
            // only reads it, and on success hands over a module of this context.
            unsafe {
                let buffer = MemoryBuffer::copy(&label, &ir);
                let (mut raw, mut message) = (ptr::null_mut(), ptr::null_mut());
                if LLVMParseIRInContext2(module.context, buffer.0, &mut raw, &mut message) != 0 {
                    return Err(Error::Parse(take_message(message).trim_end().to_owned()));
                }
                LLVMDisposeModule(std::mem::replace(&mut module.raw, raw));
            }
            module.verify()
        });
        match outcome {
            Ok(()) => Ok(module),
            Err(Error::Llvm(message)) => Err(Error::Parse(format!("{name}: {message}"))),
            Err(error) => Err(error),
        }
    }

    /// The module as bitcode, once it is verified.
    pub fn to_bitcode(&self) -> Result<Vec<u8>> {
        self.verify()?;
        // SAFETY: the module is live and valid, and the buffer is ours.
        Ok(MemoryBuffer(unsafe { LLVMWriteBitcodeToMemoryBuffer(self.raw) }).to_vec())
    }

    /// An independent copy of a valid module.
    pub fn try_clone(&self) -> Result<Self> {
        Self::from_own_bitcode(&self.to_bitcode()?)
    }

    /// Reads what [`to_bitcode`](Self::to_bitcode) wrote in this process, which needs no guard.
    pub(crate) fn from_own_bitcode(bitcode: &[u8]) -> Result<Self> {
        let mut module = Module::new("");
        let raw = module.read_beside(bitcode)?;
        // SAFETY: no handle exists, and the new module belongs to the same context.
        unsafe { LLVMDisposeModule(std::mem::replace(&mut module.raw, raw)) };
        Ok(module)
    }

    /// Links a copy of `other` into this module.
    pub fn link(&mut self, other: &Module) -> Result<()> {
        self.verify()?;
        let bitcode = other.to_bitcode()?;
        self.guarded(move |module| {
            let source = module.read_beside(&bitcode)?;
            // SAFETY: both modules are valid and share a context. The call consumes `source`.
            match unsafe { LLVMLinkModules2(module.raw, source) } {
                0 => Ok(()),
                _ => Err(Error::Llvm("the modules cannot be linked".to_owned())),
            }
        })
    }

    /// Reads trusted bitcode as a second module of this context.
    fn read_beside(&self, bitcode: &[u8]) -> Result<LLVMModuleRef> {
        let buffer = MemoryBuffer::copy("", bitcode);
        let mut raw = ptr::null_mut();
        // SAFETY: LLVM wrote the bitcode, and reads all of it before it returns.
        match unsafe { LLVMParseBitcodeInContext2(self.context, buffer.0, &mut raw) } {
            0 => Ok(raw),
            _ => Err(Error::Parse(self.take_diagnostics().unwrap_or_default())),
        }
    }
}

/// LLVM's text form.
impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the module is live, and the string is ours to free.
        f.write_str(&unsafe { take_message(LLVMPrintModuleToString(self.raw)) })
    }
}

/// Bytes that LLVM allocated and we own.
pub(super) struct MemoryBuffer(pub(super) LLVMMemoryBufferRef);

impl MemoryBuffer {
    fn copy(name: &str, bytes: &[u8]) -> Self {
        let (data, name) = (bytes.as_ptr().cast(), c_string(name));
        // SAFETY: LLVM copies the bytes and the name.
        Self(unsafe { LLVMCreateMemoryBufferWithMemoryRangeCopy(data, bytes.len(), name.as_ptr()) })
    }

    pub(super) fn to_vec(&self) -> Vec<u8> {
        // SAFETY: the buffer is live and holds that many bytes.
        unsafe {
            let start = LLVMGetBufferStart(self.0).cast();
            std::slice::from_raw_parts(start, LLVMGetBufferSize(self.0)).to_vec()
        }
    }
}

impl Drop for MemoryBuffer {
    fn drop(&mut self) {
        // SAFETY: the buffer is ours.
        unsafe { LLVMDisposeMemoryBuffer(self.0) };
    }
}
