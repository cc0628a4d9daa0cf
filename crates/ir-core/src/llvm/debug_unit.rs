//! Makes debug information: compile units, functions, blocks and variables.
//!
//! Every node is complete when it is made, so there is no step that finishes them.

use std::ptr;

use llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use crate::{DebugLoc, DebugScope, InstKind, Module, Type, TypeKind, Value};

const PRODUCER: &str = "kernelsmith";
// DWARF's `DW_ATE_*` encodings.
const ADDRESS: u32 = 1;
const BOOLEAN: u32 = 2;
const FLOAT: u32 = 4;
const SIGNED: u32 = 5;

/// A compile unit: the source-level functions that one run of a front end made.
///
/// ```
/// use ir_core::{Builder, Module};
///
/// let module = Module::new("demo");
/// let main = module.add_function("main", module.void().function(&[]));
/// let scope = module.add_debug_unit("demo.sl").function("main", "demo.sl", 3);
/// main.set_debug_scope(Some(scope));
/// let b = Builder::at_end(main.append_block("entry"));
/// b.set_debug_loc(Some(scope.in_file("header.sl").at(7, 1)));
/// b.ret_void();
/// module.verify()?;
/// assert_eq!(main.insts()[0].source_loc().unwrap().to_string(), "header.sl:7:1");
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct DebugUnit<'m> {
    /// It knows the unit, and lives as long as the module.
    builder: LLVMDIBuilderRef,
    module: &'m Module,
}

impl Module {
    /// Adds a compile unit for the source file `file`.
    #[doc(alias = "debug_setup_compilation_unit")]
    pub fn add_debug_unit(&self, file: &str) -> DebugUnit<'_> {
        // SAFETY: the module is live, and disposes of the builder before its context. LLVM copies
        // the strings.
        let builder = unsafe {
            let builder = LLVMCreateDIBuilder(self.raw);
            self.debug_builders.borrow_mut().push(builder);
            let none = c"".as_ptr();
            LLVMDIBuilderCreateCompileUnit(
                builder,
                LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC99,
                file_node(builder, file),
                PRODUCER.as_ptr().cast(),
                PRODUCER.len(),
                1,
                none,
                0,
                0,
                none,
                0,
                LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull,
                0,
                0,
                0,
                none,
                0,
                none,
                0,
            );
            builder
        };
        self.stamp_debug_version();
        DebugUnit { builder, module: self }
    }

    /// Without this flag, LLVM drops debug information when it reads the module back.
    fn stamp_debug_version(&self) {
        let key = "Debug Info Version";
        // SAFETY: the module is live, and LLVM reads exactly the key's bytes.
        unsafe {
            if LLVMGetModuleFlag(self.raw, key.as_ptr().cast(), key.len()).is_null() {
                let version = self.i32().const_int(LLVMDebugMetadataVersion());
                let (version, name) = (LLVMValueAsMetadata(version.raw), key.as_ptr().cast());
                LLVMAddModuleFlag(
                    self.raw,
                    LLVMModuleFlagBehaviorWarning,
                    name,
                    key.len(),
                    version,
                );
            }
        }
    }

    /// Makes one node that needs no compile unit.
    fn debug_node(&self, make: impl FnOnce(LLVMDIBuilderRef) -> LLVMMetadataRef) -> DebugScope<'_> {
        // SAFETY: the module is live, and nodes belong to its context, not to the builder.
        unsafe {
            let builder = LLVMCreateDIBuilder(self.raw);
            let raw = make(builder);
            LLVMDisposeDIBuilder(builder);
            DebugScope { raw, module: self }
        }
    }
}

impl<'m> DebugUnit<'m> {
    /// A source-level function that starts at `line` of `file`. Give it to
    /// [`Function::set_debug_scope`](crate::Function::set_debug_scope), or use it for code that
    /// the front end inlines, through [`DebugLoc::inlined_into`].
    pub fn function(self, name: &str, file: &str, line: u32) -> DebugScope<'m> {
        let (builder, flags) = (self.builder, LLVMDIFlagZero);
        // SAFETY: the builder is live and has a unit. LLVM copies the name.
        let raw = unsafe {
            let file = file_node(builder, file);
            let ty = LLVMDIBuilderCreateSubroutineType(builder, file, ptr::null_mut(), 0, flags);
            let (text, len, none) = (name.as_ptr().cast(), name.len(), c"".as_ptr());
            LLVMDIBuilderCreateFunction(
                builder, file, text, len, none, 0, file, line, ty, 0, 1, line, flags, 1,
            )
        };
        DebugScope { raw, module: self.module }
    }

    /// Tells debuggers that the stack slot `slot` is the variable `name`, declared at `loc`.
    /// Integers show as signed, and a struct's fields as `_0`, `_1` and so on.
    #[track_caller]
    pub fn variable(self, name: &str, slot: Value<'m>, loc: DebugLoc<'m>) {
        let module = self.module;
        let alloca = slot.as_inst().and_then(|inst| match (inst.block(), inst.kind()) {
            (Some(block), InstKind::Alloca { ty, .. }) => Some((inst, block, ty)),
            _ => None,
        });
        module.require(alloca.is_some(), "a variable must be a stack slot");
        let ours = module.owns(slot.module) && module.owns(loc.module);
        let Some((alloca, block, ty)) = alloca.filter(|_| ours) else { return };
        let (builder, scope, line) = (self.builder, loc.scope().raw, loc.source_loc().line);
        // SAFETY: the builder, the slot and the location are live and of one context.
        unsafe {
            let (file, ty) = (LLVMDIScopeGetFile(scope), self.describe(ty));
            let (text, len) = (name.as_ptr().cast(), name.len());
            let variable =
                LLVMDIBuilderCreateAutoVariable(builder, scope, text, len, file, line, ty, 0, 0, 0);
            let whole = LLVMDIBuilderCreateExpression(builder, ptr::null_mut(), 0);
            match alloca.next() {
                Some(next) => LLVMDIBuilderInsertDeclareRecordBefore(
                    builder, slot.raw, variable, whole, loc.raw, next.raw,
                ),
                None => LLVMDIBuilderInsertDeclareRecordAtEnd(
                    builder, slot.raw, variable, whole, loc.raw, block.raw,
                ),
            };
        }
    }

    /// The debugger's view of a sized type.
    fn describe(self, ty: Type<'m>) -> LLVMMetadataRef {
        let (builder, bits) = (self.builder, ty.size().saturating_mul(8));
        let basic = |encoding| {
            let name = ty.to_string();
            let (text, len) = (name.as_ptr().cast(), name.len());
            // SAFETY: the builder is live, and LLVM copies the name.
            unsafe { LLVMDIBuilderCreateBasicType(builder, text, len, bits, encoding, 0) }
        };
        match ty.kind() {
            TypeKind::Int(1) => basic(BOOLEAN),
            TypeKind::Float(_) => basic(FLOAT),
            TypeKind::Pointer(_) => basic(ADDRESS),
            // A vector of `i1` is packed, so it shows as one integer.
            TypeKind::Vector { .. } if ty.is_bool() => basic(SIGNED),
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => {
                let (element, count) = (self.describe(element), ty.member_count() as i64);
                // SAFETY: the builder and the element's node are live, and there is one range.
                unsafe {
                    let mut range = LLVMDIBuilderGetOrCreateSubrange(builder, 0, count);
                    LLVMDIBuilderCreateArrayType(builder, bits, 0, element, &mut range, 1)
                }
            }
            TypeKind::Struct { fields, .. } => self.describe_struct(ty, &fields),
            _ => basic(SIGNED),
        }
    }

    fn describe_struct(self, ty: Type<'m>, fields: &[Type<'m>]) -> LLVMMetadataRef {
        let (builder, null) = (self.builder, ptr::null_mut());
        let bits = |bytes: u64| bytes.saturating_mul(8);
        let member = |(index, &field): (u64, &Type<'m>)| {
            let (name, node) = (format!("_{index}"), self.describe(field));
            let (text, len) = (name.as_ptr().cast(), name.len());
            let (size, offset) = (bits(field.size()), bits(ty.member_offset(index).unwrap_or(0)));
            // SAFETY: the builder and the node are live, and a scope and a file are optional.
            unsafe {
                LLVMDIBuilderCreateMemberType(
                    builder, null, text, len, null, 0, size, 0, offset, 0, node,
                )
            }
        };
        let mut members: Vec<_> = (0..).zip(fields).map(member).collect();
        let name = ty.struct_name().unwrap_or_default();
        let (text, len, size) = (name.as_ptr().cast(), name.len(), bits(ty.size()));
        let (first, count, none) = (members.as_mut_ptr(), members.len() as u32, c"".as_ptr());
        // SAFETY: the builder and the members are live, and all that is null is optional.
        unsafe {
            LLVMDIBuilderCreateStructType(
                builder, null, text, len, null, 0, size, 0, 0, null, first, count, 0, null, none, 0,
            )
        }
    }
}

impl<'m> DebugScope<'m> {
    /// The same scope, for lines that come from another file, as through `#include`.
    pub fn in_file(self, file: &str) -> Self {
        if self.file() == file {
            return self;
        }
        // SAFETY: the builder and the scope are live.
        self.module.debug_node(|builder| unsafe {
            LLVMDIBuilderCreateLexicalBlockFile(builder, self.raw, file_node(builder, file), 0)
        })
    }

    /// A block within this scope, which can have variables of its own.
    pub fn block(self, line: u32, column: u32) -> Self {
        // SAFETY: the builder and the scope are live.
        self.module.debug_node(|builder| unsafe {
            let file = LLVMDIScopeGetFile(self.raw);
            LLVMDIBuilderCreateLexicalBlock(builder, self.raw, file, line, column)
        })
    }
}

/// # Safety
/// The builder is live.
unsafe fn file_node(builder: LLVMDIBuilderRef, path: &str) -> LLVMMetadataRef {
    // SAFETY: the caller vouches for the builder, and LLVM copies the path.
    unsafe { LLVMDIBuilderCreateFile(builder, path.as_ptr().cast(), path.len(), c"".as_ptr(), 0) }
}
