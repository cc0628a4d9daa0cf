//! Links only the needed parts of a bitcode library.

use std::ptr;
use std::sync::Arc;

use llvm_sys::LLVMLinkage::*;
use llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2;
use llvm_sys::core::*;
use llvm_sys::linker::LLVMLinkModules2;

use super::collect;
use crate::{Error, Module, Result};

impl Module {
    /// Links the definitions that this module needs, and reads no other function's body. The
    /// bitcode came from [`to_bitcode`](Self::to_bitcode).
    pub(crate) fn link_needed(&mut self, bitcode: Arc<[u8]>) -> Result<()> {
        self.verify()?;
        self.guarded(move |module| {
            let (data, len, name) = (bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr());
            let mut source = ptr::null_mut();
            // SAFETY: LLVM wrote the bitcode, which outlives the lazy module. That takes over the
            // buffer, and the linker consumes it in turn.
            unsafe {
                let buffer = LLVMCreateMemoryBufferWithMemoryRange(data, len, name, 0);
                if LLVMGetBitcodeModuleInContext2(module.context, buffer, &mut source) != 0 {
                    LLVMDisposeMemoryBuffer(buffer);
                    return Err(Error::Llvm("the library cannot be read".to_owned()));
                }
                let symbols = [
                    collect(LLVMGetFirstFunction(source), |f| LLVMGetNextFunction(f), |f| f),
                    collect(LLVMGetFirstGlobal(source), |g| LLVMGetNextGlobal(g), |g| g),
                    collect(LLVMGetFirstGlobalAlias(source), |a| LLVMGetNextGlobalAlias(a), |a| a),
                ];
                // The linker leaves a `linkonce` definition behind unless something uses it.
                for symbol in symbols.into_iter().flatten().filter(|&s| LLVMIsDeclaration(s) == 0) {
                    if matches!(
                        LLVMGetLinkage(symbol),
                        LLVMExternalLinkage | LLVMWeakAnyLinkage | LLVMWeakODRLinkage
                    ) {
                        LLVMSetLinkage(symbol, LLVMLinkOnceODRLinkage);
                    }
                }
                match LLVMLinkModules2(module.raw, source) {
                    0 => Ok(()),
                    _ => Err(Error::Llvm("the library cannot be linked".to_owned())),
                }
            }
        })
    }
}
