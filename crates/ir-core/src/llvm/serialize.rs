//! Modules to and from text and bitcode, and linking, which goes through bitcode.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, fs, ptr};

use llvm_sys::bit_reader::LLVMParseBitcodeInContext2;
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::*;
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::*;

use super::{c_string, foreign, take_message};
use crate::{Error, Module, Result, limits};

impl Module {
    /// Reads and verifies LLVM IR, as text or as bitcode. Errors call it `name`.
    ///
    /// Damaged bitcode can crash LLVM's reader, so bitcode is read in a child process first.
    ///
    /// ```
    /// let module = ir_core::Module::parse("one.ll", "define i32 @one() { ret i32 1 }")?;
    /// assert!(module.function("one").is_some());
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    pub fn parse(name: &str, ir: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse_guarded(name, ir.as_ref(), false)
    }

    /// Like [`parse`](Self::parse), without the child process and the milliseconds that it takes.
    ///
    /// # Safety
    /// Bitcode is exactly as some version of LLVM wrote it.
    pub unsafe fn parse_trusted(name: &str, ir: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse_guarded(name, ir.as_ref(), true)
    }

    fn parse_guarded(name: &str, ir: &[u8], trusted: bool) -> Result<Self> {
        let mut copy = ir.strip_prefix(b"\xef\xbb\xbf").unwrap_or(ir).to_vec();
        if !foreign::is_bitcode(&copy) {
            limits::check_brackets(name, &copy)?;
        }
        let label = name.to_owned();
        let mut module = Module::new(name);
        let outcome = module.guarded(move |module| {
            if !trusted && foreign::is_bitcode(&copy) {
                copy = foreign::rewrite(&label, &copy)?;
            }
            module.read_over(&label, &copy)?;
            module.verify()?;
            limits::check_types(module)
        });
        let error = match outcome {
            Ok(()) => return Ok(module),
            Err(Error::Llvm(message)) => Error::Parse(format!("{name}: {message}")),
            Err(error) => error,
        };
        Err(super::producer::blame_newer_llvm(error, ir))
    }

    /// Replaces a new module by what `ir` holds, which is text or sound bitcode.
    pub(super) fn read_over(&mut self, name: &str, ir: &[u8]) -> Result<()> {
        let buffer = MemoryBuffer::copy(name, ir);
        let (mut raw, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the buffer is a copy with the closing NUL that the parser needs. The parser only
        // reads it, and on success hands over a module of this context.
        unsafe {
            if LLVMParseIRInContext2(self.context, buffer.0, &mut raw, &mut message) != 0 {
                return Err(Error::Parse(take_message(message).trim_end().to_owned()));
            }
            LLVMDisposeModule(std::mem::replace(&mut self.raw, raw));
        }
        Ok(())
    }

    /// Writes the module to a file as bitcode. The file is replaced whole or not at all.
    #[doc(alias = "write_bitcode_file")]
    pub fn write_bitcode(&self, path: impl AsRef<Path>) -> Result<()> {
        replace_file(path.as_ref(), &self.to_bitcode()?)
    }

    /// Writes the module to a file as text, valid or not. The file is replaced whole or not at
    /// all. `to_string` gives the same text, of a module or of one function.
    #[doc(alias = "bitcode_string")]
    pub fn write_text(&self, path: impl AsRef<Path>) -> Result<()> {
        replace_file(path.as_ref(), self.to_string().as_bytes())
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

pub(crate) fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{}-{}.tmp", std::process::id(), DRAFTS.fetch_add(1, Ordering::Relaxed)));
    fs::write(&draft, contents).and_then(|()| fs::rename(&draft, path)).map_err(|error| {
        // There may be no draft to remove.
        let _ = fs::remove_file(&draft);
        Error::Io(format!("cannot write {}: {error}", path.display()))
    })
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
