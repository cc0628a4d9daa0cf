//! Line tables: where in the user's source an instruction comes from.

use std::ptr;

use kernel_abi::SourceLoc;
use llvm_sys::core::LLVMGlobalEraseMetadata;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use super::copy_text;
use crate::{Function, Inst, Module};

/// A line and column in a [`DebugScope`], perhaps inlined at another such place.
#[derive(Clone, Copy, Debug)]
pub struct DebugLoc<'m> {
    pub(super) raw: LLVMMetadataRef,
    pub(super) module: &'m Module,
}
identity!(DebugLoc);

/// A source-level function, or a block of one.
#[derive(Clone, Copy, Debug)]
pub struct DebugScope<'m> {
    pub(super) raw: LLVMMetadataRef,
    pub(super) module: &'m Module,
}
identity!(DebugScope);

impl<'m> DebugLoc<'m> {
    /// The file, line and column.
    pub fn source_loc(self) -> SourceLoc {
        // SAFETY: the node is a live location.
        let (line, column) =
            unsafe { (LLVMDILocationGetLine(self.raw), LLVMDILocationGetColumn(self.raw)) };
        SourceLoc { file: self.scope().file(), line, column }
    }

    /// The function or block that the place is in.
    pub fn scope(self) -> DebugScope<'m> {
        // SAFETY: the node is a live location, and each has a scope.
        DebugScope { raw: unsafe { LLVMDILocationGetScope(self.raw) }, module: self.module }
    }

    /// The call that this code was inlined at.
    pub fn inlined_at(self) -> Option<Self> {
        // SAFETY: the node is a live location.
        let raw = unsafe { LLVMDILocationGetInlinedAt(self.raw) };
        (!raw.is_null()).then_some(Self { raw, ..self })
    }

    /// This place, once the function that it ends up in is inlined at `call`.
    #[track_caller]
    pub fn inlined_into(self, call: Self) -> Self {
        if !self.module.owns(call.module) {
            return self;
        }
        let call = self.inlined_at().map_or(call, |outer| outer.inlined_into(call));
        // SAFETY: the node is a live location.
        let (line, column) =
            unsafe { (LLVMDILocationGetLine(self.raw), LLVMDILocationGetColumn(self.raw)) };
        self.scope().locate(line, column, call.raw)
    }
}

impl<'m> DebugScope<'m> {
    /// A place in this scope.
    pub fn at(self, line: u32, column: u32) -> DebugLoc<'m> {
        self.locate(line, column, ptr::null_mut())
    }

    fn locate(self, line: u32, column: u32, call: LLVMMetadataRef) -> DebugLoc<'m> {
        let context = self.module.context;
        // SAFETY: the scope is live, and `call` is null or a location of the same context.
        let raw =
            unsafe { LLVMDIBuilderCreateDebugLocation(context, line, column, self.raw, call) };
        DebugLoc { raw, module: self.module }
    }

    /// The name of the scope's source file.
    pub fn file(self) -> String {
        let mut len = 0;
        // SAFETY: the scope is live, and its file is read only if it has one.
        unsafe {
            let file = LLVMDIScopeGetFile(self.raw);
            if file.is_null() {
                return String::new();
            }
            copy_text(LLVMDIFileGetFilename(file, &mut len), len as usize)
        }
    }

    fn is_function(self) -> bool {
        // SAFETY: the node is live.
        let kind = unsafe { LLVMGetMetadataKind(self.raw) };
        matches!(kind, LLVMMetadataKind::LLVMDISubprogramMetadataKind)
    }
}

impl<'m> Inst<'m> {
    /// The instruction's place in the line tables.
    pub fn debug_loc(self) -> Option<DebugLoc<'m>> {
        // SAFETY: the instruction is live.
        let raw = unsafe { LLVMInstructionGetDebugLoc(self.raw) };
        (!raw.is_null()).then_some(DebugLoc { raw, module: self.module })
    }

    /// Sets or removes the instruction's place in the line tables.
    #[doc(alias = "updateDebugLoc")]
    #[track_caller]
    pub fn set_debug_loc(self, loc: Option<DebugLoc<'m>>) {
        if loc.is_none_or(|loc| self.module.owns(loc.module)) {
            let raw = loc.map_or(ptr::null_mut(), |loc| loc.raw);
            // SAFETY: the instruction is live, and the node is null or a location of its context.
            unsafe { LLVMInstructionSetDebugLoc(self.raw, raw) };
        }
    }

    /// The best place to name in a message: the instruction's own line, or else the call that it
    /// was inlined at, or else its function's.
    pub fn source_loc(self) -> Option<SourceLoc> {
        std::iter::successors(self.debug_loc(), |loc| loc.inlined_at())
            .map(DebugLoc::source_loc)
            .find(|loc| loc.line != 0)
            .or_else(|| self.block()?.function().source_loc())
    }
}

impl<'m> Function<'m> {
    /// The source-level function that this one stands for.
    pub fn debug_scope(self) -> Option<DebugScope<'m>> {
        // SAFETY: the function is live.
        let raw = unsafe { LLVMGetSubprogram(self.raw) };
        (!raw.is_null()).then_some(DebugScope { raw, module: self.module })
    }

    /// Sets or removes the source-level function. No two functions may have the same.
    #[track_caller]
    pub fn set_debug_scope(self, scope: Option<DebugScope<'m>>) {
        let module = self.module;
        let Some(scope) = scope else {
            // SAFETY: the function is live.
            return unsafe { LLVMGlobalEraseMetadata(self.raw, module.metadata_kind("dbg")) };
        };
        if module.owns(scope.module) && module.require(scope.is_function(), "the scope is a block")
        {
            // SAFETY: the function is live, and the node is a subprogram of its context.
            unsafe { LLVMSetSubprogram(self.raw, scope.raw) };
        }
    }

    /// Where the function is declared.
    pub fn source_loc(self) -> Option<SourceLoc> {
        let scope = self.debug_scope()?;
        // SAFETY: a function's scope is a subprogram.
        let line = unsafe { LLVMDISubprogramGetLine(scope.raw) };
        Some(SourceLoc { file: scope.file(), line, column: 0 })
    }
}

impl Module {
    /// Removes all debug information.
    pub fn strip_debug_info(&mut self) {
        // SAFETY: the module is live, and no handle exists.
        unsafe { LLVMStripModuleDebugInfo(self.raw) };
    }
}
