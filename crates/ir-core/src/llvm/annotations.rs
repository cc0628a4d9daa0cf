//! What rides along with instructions and symbols: operand bundles, metadata and the used list.

use llvm_sys::core::*;

use super::copy_text;
use crate::{Inst, Linkage, Module, Value};

impl<'m> Inst<'m> {
    /// Whether this is a call with operand bundles.
    pub(crate) fn has_operand_bundles(self) -> bool {
        // SAFETY: the instruction is a live call.
        self.is_call() && unsafe { LLVMGetNumOperandBundles(self.raw) } > 0
    }

    /// The operands of a call's bundle of this tag.
    pub fn operand_bundle(self, tag: &str) -> Option<Vec<Value<'m>>> {
        // SAFETY: the instruction is a live call.
        let count = if self.is_call() { unsafe { LLVMGetNumOperandBundles(self.raw) } } else { 0 };
        // SAFETY: each index is in range, and the copy of a bundle is ours to free.
        (0..count).find_map(|index| unsafe {
            let (bundle, mut len) = (LLVMGetOperandBundleAtIndex(self.raw, index), 0);
            let name = LLVMGetOperandBundleTag(bundle, &mut len);
            let operands = (copy_text(name, len) == tag).then(|| {
                let operand = |at| self.module.value(LLVMGetOperandBundleArgAtIndex(bundle, at));
                (0..LLVMGetNumOperandBundleArgs(bundle)).map(operand).collect()
            });
            LLVMDisposeOperandBundle(bundle);
            operands
        })
    }

    /// Attaches all the metadata that `source` has, but for its place in the source.
    #[track_caller]
    pub fn copy_all_metadata(self, source: Inst<'m>) {
        if !self.module.owns(source.module) {
            return;
        }
        // SAFETY: both instructions are live and of one context, and the list is ours to free.
        unsafe {
            let mut count = 0;
            let entries = LLVMInstructionGetAllMetadataOtherThanDebugLoc(source.raw, &mut count);
            for index in 0..count as u32 {
                let node = LLVMValueMetadataEntriesGetMetadata(entries, index);
                let kind = LLVMValueMetadataEntriesGetKind(entries, index);
                LLVMSetMetadata(self.raw, kind, LLVMMetadataAsValue(self.module.context, node));
            }
            LLVMDisposeValueMetadataEntries(entries);
        }
    }
}

impl Module {
    /// Adds functions and variables of any address space to `llvm.used`, so that no pass drops
    /// them. Unnamed ones get names, which the list demands.
    ///
    /// ```
    /// let mut module = ir_core::Module::parse("t.ll", "@t = internal addrspace(2) constant i8 7")?;
    /// module.append_to_used(&[*module.global("t").unwrap()]);
    /// module.run_passes("globaldce")?;
    /// assert!(module.global("t").is_some());
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[doc(alias = "appendToUsed")]
    #[track_caller]
    pub fn append_to_used<'m>(&'m self, symbols: &[Value<'m>]) {
        let old = self.global("llvm.used");
        let listed = old.and_then(|list| list.initializer()).map(Value::operands);
        let mut members = Vec::new();
        for &member in listed.iter().flatten().chain(symbols) {
            let is_address =
                member.is_constant() && member.ty().is_pointer() && !member.ty().is_vector();
            if !self.owns(member.module) || !self.require(is_address, "only a symbol can be used") {
                return;
            }
            if member.is_symbol() && member.name().is_empty() {
                member.set_name("used");
            }
            // SAFETY: the member is a constant pointer of this context.
            let member = self.value(unsafe { LLVMConstPointerCast(member.raw, self.ptr().raw) });
            if !members.contains(&member) {
                members.push(member);
            }
        }
        if members.is_empty() {
            return;
        }
        old.inspect(|list| list.erase());
        let ty = self.ptr().array(members.len() as u64);
        let list = self.add_global("llvm.used", ty, 0u32);
        list.set_initializer(ty.const_aggregate(&members));
        list.set_linkage(Linkage::Appending);
        // SAFETY: the variable is live, and LLVM copies the name.
        unsafe { LLVMSetSection(list.raw, c"llvm.metadata".as_ptr()) };
    }
}
