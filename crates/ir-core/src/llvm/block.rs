//! Basic blocks.

use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::collect;
use super::function::Function;
use super::inst::Inst;
use crate::{Module, Value};

/// A straight run of instructions that ends in a terminator.
#[derive(Clone, Copy)]
pub struct Block<'m> {
    pub(super) raw: LLVMBasicBlockRef,
    pub(crate) module: &'m Module,
}
identity!(Block);

impl<'m> Block<'m> {
    /// The function that holds the block.
    pub fn function(self) -> Function<'m> {
        // SAFETY: the block is live, and even an erased one has a parent.
        Function(self.module.value(unsafe { LLVMGetBasicBlockParent(self.raw) }))
    }

    pub(super) fn as_value(self) -> Value<'m> {
        // SAFETY: the block is live.
        self.module.value(unsafe { LLVMBasicBlockAsValue(self.raw) })
    }

    /// The block's label, which is empty if it has none.
    pub fn name(self) -> String {
        self.as_value().name()
    }

    /// Whether the block was erased.
    pub fn is_erased(self) -> bool {
        self.function().raw == self.module.graveyard
    }

    /// The instructions, in order.
    pub fn insts(self) -> Vec<Inst<'m>> {
        let wrap = |raw| Inst(self.module.value(raw));
        // SAFETY: the block is live, and so are its instructions.
        unsafe { collect(LLVMGetFirstInstruction(self.raw), |i| LLVMGetNextInstruction(i), wrap) }
    }

    /// The first instruction.
    pub fn first_inst(self) -> Option<Inst<'m>> {
        // SAFETY: the block is live.
        self.module.maybe_value(unsafe { LLVMGetFirstInstruction(self.raw) }).map(Inst)
    }

    /// The phis that the block starts with.
    pub fn phis(self) -> Vec<Inst<'m>> {
        std::iter::successors(self.first_inst(), |i| i.next()).take_while(|i| i.is_phi()).collect()
    }

    /// The first instruction after the phis.
    pub fn first_non_phi(self) -> Option<Inst<'m>> {
        std::iter::successors(self.first_inst(), |i| i.next()).find(|i| !i.is_phi())
    }

    /// The last instruction, if it ends the block.
    pub fn terminator(self) -> Option<Inst<'m>> {
        // SAFETY: the block is live.
        self.module.maybe_value(unsafe { LLVMGetBasicBlockTerminator(self.raw) }).map(Inst)
    }

    /// The blocks that the terminator can go to, once for each edge.
    pub fn successors(self) -> Vec<Block<'m>> {
        self.terminator().map(Inst::successors).unwrap_or_default()
    }

    /// The blocks that can go to this one, once for each edge.
    pub fn predecessors(self) -> Vec<Block<'m>> {
        self.as_value().inst_users().into_iter().rev().filter_map(Inst::block).collect()
    }

    /// Lists the block right after `other`, which may be in another function.
    #[track_caller]
    pub fn move_after(self, other: Block<'m>) {
        let module = self.module;
        let present = module.owns(other.module) && !self.is_erased() && !other.is_erased();
        if module.require(present, "an erased block is moved") && self != other {
            // SAFETY: both blocks are live, distinct and in functions of one module.
            unsafe { LLVMMoveBasicBlockAfter(self.raw, other.raw) };
        }
    }

    /// Moves the block to the end of `function`, which may be another than its own.
    #[track_caller]
    pub fn move_to_end(self, function: Function<'m>) {
        let anchor = function.append_block("");
        self.move_after(anchor);
        anchor.erase();
    }

    /// Erases the block, its instructions and the terminators that lead to it. The phis of its
    /// successors are left as they are: see [`Inst::remove_incoming`].
    pub fn erase(self) {
        self.insts().into_iter().rev().for_each(Inst::erase);
        self.as_value().inst_users().into_iter().for_each(Inst::erase);
        // SAFETY: the block is live and empty, and it gets a new parent at once.
        unsafe {
            LLVMRemoveBasicBlockFromParent(self.raw);
            LLVMSetValueName2(self.as_value().raw, c"".as_ptr(), 0);
            LLVMAppendExistingBasicBlock(self.module.graveyard, self.raw);
        }
    }
}

impl Module {
    /// A stand-in for a block that could not be had, after a mistake.
    pub(crate) fn erased_block(&self) -> Block<'_> {
        Function(self.value(self.graveyard)).append_block("")
    }

    /// A stand-in for an instruction that could not be made, after a mistake.
    pub(crate) fn erased_inst(&self) -> Inst<'_> {
        let block = self.erased_block();
        // SAFETY: the builder and the block are live in this context.
        let inst = Inst(self.value(unsafe {
            LLVMPositionBuilderAtEnd(self.builder, block.raw);
            LLVMBuildUnreachable(self.builder)
        }));
        inst.erase();
        inst
    }
}

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self.function().blocks().iter().position(|block| block == self);
        write!(f, "{}#{}", self.name(), position.unwrap_or_default())
    }
}
