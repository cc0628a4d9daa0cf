//! Metadata other than debug information.

use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMGetMetadataKind, LLVMMetadataKind};
use llvm_sys::prelude::*;

use super::{c_string, copy_text};
use crate::{Function, Global, Inst, Module, Value};

/// A tree of metadata, copied out of the module.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Metadata<'m> {
    /// `!"text"`
    String(String),
    /// A constant.
    Constant(Value<'m>),
    /// `!{...}`
    Tuple(Vec<Metadata<'m>>),
    /// Anything else, and a tuple within itself. It is written back as `null`.
    Other,
}

impl<'m> Metadata<'m> {
    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The constant, if this is one.
    pub fn as_constant(&self) -> Option<Value<'m>> {
        if let Self::Constant(value) = self { Some(*value) } else { None }
    }
}

impl Module {
    /// The tuples under a module-level name, such as `opencl.ocl.version`.
    pub fn named_metadata(&self, name: &str) -> Vec<Vec<Metadata<'_>>> {
        let name = c_string(name);
        // SAFETY: the module is live, and the array has room for the count that LLVM gave.
        let nodes = unsafe {
            let count = LLVMGetNamedMetadataNumOperands(self.raw, name.as_ptr());
            let mut nodes = vec![std::ptr::null_mut(); count as usize];
            LLVMGetNamedMetadataOperands(self.raw, name.as_ptr(), nodes.as_mut_ptr());
            nodes
        };
        nodes.into_iter().filter_map(|node| self.read_tuple(node)).collect()
    }

    /// Adds a tuple under a module-level name.
    #[track_caller]
    pub fn add_named_metadata(&self, name: &str, items: &[Metadata<'_>]) {
        // SAFETY: the module is live, and the node is a tuple of its context.
        unsafe {
            let node = LLVMMetadataAsValue(self.context, self.write_tuple(items));
            LLVMAddNamedMetadataOperand(self.raw, c_string(name).as_ptr(), node);
        }
    }

    pub(super) fn metadata_kind(&self, name: &str) -> u32 {
        // SAFETY: the context is live, and LLVM reads exactly the name's bytes.
        unsafe { LLVMGetMDKindIDInContext(self.context, name.as_ptr().cast(), name.len() as u32) }
    }

    fn read_tuple(&self, node: LLVMValueRef) -> Option<Vec<Metadata<'_>>> {
        // Tuples can share parts and contain themselves, so the copy is cut short.
        let mut budget = 1 << 20;
        match self.read(node, &mut Vec::new(), &mut budget) {
            Metadata::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// Reads null, a constant, or metadata wrapped as a value.
    fn read(
        &self,
        raw: LLVMValueRef,
        open: &mut Vec<LLVMValueRef>,
        budget: &mut u32,
    ) -> Metadata<'_> {
        *budget = budget.saturating_sub(1);
        let Some(value) = self.maybe_value(raw) else { return Metadata::Other };
        if value.is_constant() {
            return Metadata::Constant(value);
        }
        // SAFETY: the value wraps live metadata, which is asked only what its kind can answer.
        unsafe {
            match LLVMGetMetadataKind(LLVMValueAsMetadata(raw)) {
                LLVMMetadataKind::LLVMMDStringMetadataKind => {
                    let mut len = 0;
                    Metadata::String(copy_text(LLVMGetMDString(raw, &mut len), len as usize))
                }
                LLVMMetadataKind::LLVMMDTupleMetadataKind
                    if *budget > 0 && open.len() < 16 && !open.contains(&raw) =>
                {
                    let mut items = vec![raw; LLVMGetMDNodeNumOperands(raw) as usize];
                    LLVMGetMDNodeOperands(raw, items.as_mut_ptr());
                    open.push(raw);
                    let items =
                        items.into_iter().map(|item| self.read(item, open, budget)).collect();
                    open.pop();
                    Metadata::Tuple(items)
                }
                // LLVM wraps a tuple of one constant as that constant.
                LLVMMetadataKind::LLVMConstantAsMetadataMetadataKind => {
                    let mut item = raw;
                    LLVMGetMDNodeOperands(raw, &mut item);
                    Metadata::Tuple(vec![self.read(item, open, budget)])
                }
                _ => Metadata::Other,
            }
        }
    }

    #[track_caller]
    fn write_tuple(&self, items: &[Metadata<'_>]) -> LLVMMetadataRef {
        let mut raws = Vec::with_capacity(items.len());
        // SAFETY: the context is live, and every operand is null or made in it.
        unsafe {
            for item in items {
                raws.push(match item {
                    Metadata::String(text) => {
                        LLVMMDStringInContext2(self.context, text.as_ptr().cast(), text.len())
                    }
                    Metadata::Constant(value) if self.owns(value.module) && value.is_constant() => {
                        LLVMValueAsMetadata(value.raw)
                    }
                    Metadata::Tuple(items) => self.write_tuple(items),
                    _ => std::ptr::null_mut(),
                });
            }
            LLVMMDNodeInContext2(self.context, raws.as_mut_ptr(), raws.len())
        }
    }

    /// The number of a kind that holds a plain tuple. LLVM casts the debug kinds unchecked.
    #[track_caller]
    fn tuple_kind(&self, name: &str) -> Option<u32> {
        let plain = !matches!(name, "dbg" | "DIAssignID");
        self.require(plain, "debug information is not a tuple").then(|| self.metadata_kind(name))
    }
}

impl<'m> Inst<'m> {
    /// The tuple attached as `!kind`.
    pub fn metadata(self, kind: &str) -> Option<Vec<Metadata<'m>>> {
        let module = self.module;
        // SAFETY: the instruction is live.
        module.read_tuple(unsafe { LLVMGetMetadata(self.raw, module.metadata_kind(kind)) })
    }

    /// Attaches a tuple as `!kind`.
    #[track_caller]
    pub fn set_metadata(self, kind: &str, items: &[Metadata<'m>]) {
        let Some(kind) = self.module.tuple_kind(kind) else { return };
        let node = self.module.write_tuple(items);
        // SAFETY: the instruction is live, and the node is a tuple of its context.
        unsafe { LLVMSetMetadata(self.raw, kind, LLVMMetadataAsValue(self.module.context, node)) };
    }

    /// Gives the instruction what `source` has as `!kind`, the very same node, or nothing.
    #[track_caller]
    pub fn copy_metadata(self, kind: &str, source: Inst<'m>) {
        if self.module.owns(source.module) {
            let kind = self.module.metadata_kind(kind);
            // SAFETY: both are live in one context, and the node suits its own kind.
            unsafe { LLVMSetMetadata(self.raw, kind, LLVMGetMetadata(source.raw, kind)) };
        }
    }

    /// Removes what is attached as `!kind`.
    pub fn remove_metadata(self, kind: &str) {
        // SAFETY: the instruction is live, and null removes.
        unsafe { LLVMSetMetadata(self.raw, self.module.metadata_kind(kind), std::ptr::null_mut()) };
    }
}

impl<'m> Value<'m> {
    fn symbol_metadata(self, kind: &str) -> Option<Vec<Metadata<'m>>> {
        assert!(self.is_symbol());
        let (module, mut count) = (self.module, 0);
        let kind = module.metadata_kind(kind);
        // SAFETY: the function or global is live, and the entries are read within their count and freed.
        let node = unsafe {
            let entries = LLVMGlobalCopyAllMetadata(self.raw, &mut count);
            let node = (0..count as u32)
                .find(|&index| LLVMValueMetadataEntriesGetKind(entries, index) == kind)
                .map(|index| LLVMValueMetadataEntriesGetMetadata(entries, index));
            LLVMDisposeValueMetadataEntries(entries);
            LLVMMetadataAsValue(module.context, node?)
        };
        module.read_tuple(node)
    }
}

impl<'m> Global<'m> {
    /// The tuple attached as `!kind`.
    pub fn metadata(self, kind: &str) -> Option<Vec<Metadata<'m>>> {
        self.symbol_metadata(kind)
    }
}

impl<'m> Function<'m> {
    /// The tuple attached as `!kind`.
    pub fn metadata(self, kind: &str) -> Option<Vec<Metadata<'m>>> {
        self.symbol_metadata(kind)
    }

    /// Attaches a tuple as `!kind`.
    #[track_caller]
    pub fn set_metadata(self, kind: &str, items: &[Metadata<'m>]) {
        if let Some(kind) = self.module.tuple_kind(kind) {
            // SAFETY: the function is live, and the node is a tuple of its context.
            unsafe { LLVMGlobalSetMetadata(self.raw, kind, self.module.write_tuple(items)) };
        }
    }

    /// Removes what is attached as `!kind`.
    pub fn remove_metadata(self, kind: &str) {
        // SAFETY: the function is live.
        unsafe { LLVMGlobalEraseMetadata(self.raw, self.module.metadata_kind(kind)) };
    }
}
