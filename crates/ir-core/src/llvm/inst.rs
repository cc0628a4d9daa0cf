//! Instructions: finding, editing, moving and erasing them.

use llvm_sys::LLVMOpcode::{self, *};
use llvm_sys::core::*;

use super::emit::Position;
use crate::{BinaryOp, Block, CallConv, Function, InstKind, Value};

/// An instruction. As a [`Value`], it is the instruction's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst<'m>(pub(super) Value<'m>);
value_subclass!(Inst);

bitflags::bitflags! {
    /// What an instruction promises or permits. A broken promise gives poison.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// Float operations may be regrouped.
        const REASSOC = 1;
        /// No operand or result is NaN.
        const NO_NANS = 1 << 1;
        /// No operand or result is infinite.
        const NO_INFS = 1 << 2;
        /// The sign of a zero does not matter.
        const NO_SIGNED_ZEROS = 1 << 3;
        /// Division may multiply by the reciprocal.
        const RECIPROCAL = 1 << 4;
        /// Operations may be fused.
        const CONTRACT = 1 << 5;
        /// A function may be approximated, as OpenCL's `native_` ones are.
        const APPROX = 1 << 6;
        /// All of the float flags.
        const FAST = 0x7f;
        /// The signed result does not wrap; on an address, `nusw`.
        const NSW = 1 << 8;
        /// The unsigned result does not wrap.
        const NUW = 1 << 9;
        /// A division or a right shift leaves no remainder.
        const EXACT = 1 << 10;
        /// The operands of an `or` share no set bit.
        const DISJOINT = 1 << 11;
        /// The operand of an unsigned conversion is not negative.
        const NON_NEGATIVE = 1 << 12;
        /// The operands of a comparison have the same sign.
        const SAME_SIGN = 1 << 13;
        /// An address stays within its object.
        const IN_BOUNDS = 1 << 14;
    }
}

const GEP_FLAGS: [(Flags, u32); 3] = [
    (Flags::IN_BOUNDS, llvm_sys::LLVMGEPFlagInBounds),
    (Flags::NSW, llvm_sys::LLVMGEPFlagNUSW),
    (Flags::NUW, llvm_sys::LLVMGEPFlagNUW),
];

type Getter = unsafe extern "C" fn(llvm_sys::prelude::LLVMValueRef) -> i32;
type Setter = unsafe extern "C" fn(llvm_sys::prelude::LLVMValueRef, i32);

/// The integer flags that an opcode can have, with LLVM's accessors.
fn integer_flags(opcode: LLVMOpcode) -> &'static [(Flags, Getter, Setter)] {
    match opcode {
        LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMTrunc => {
            &[(Flags::NSW, LLVMGetNSW, LLVMSetNSW), (Flags::NUW, LLVMGetNUW, LLVMSetNUW)]
        }
        LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr => &[(Flags::EXACT, LLVMGetExact, LLVMSetExact)],
        LLVMOr => &[(Flags::DISJOINT, LLVMGetIsDisjoint, LLVMSetIsDisjoint)],
        LLVMZExt | LLVMUIToFP => &[(Flags::NON_NEGATIVE, LLVMGetNNeg, LLVMSetNNeg)],
        LLVMICmp => &[(Flags::SAME_SIGN, LLVMGetICmpSameSign, LLVMSetICmpSameSign)],
        _ => &[],
    }
}

impl<'m> Inst<'m> {
    /// The operation and its operands.
    pub fn kind(self) -> InstKind<'m> {
        super::decode::instruction(self)
    }

    pub(super) fn opcode(self) -> LLVMOpcode {
        // SAFETY: the instruction is live.
        unsafe { LLVMGetInstructionOpcode(self.raw) }
    }

    /// The block that holds the instruction, unless it was erased.
    pub fn block(self) -> Option<Block<'m>> {
        // SAFETY: the instruction is live.
        let raw = unsafe { LLVMGetInstructionParent(self.raw) };
        (!raw.is_null()).then_some(Block { raw, module: self.module })
    }

    /// The function that holds the instruction, unless it was erased.
    pub fn function(self) -> Option<Function<'m>> {
        self.block().map(Block::function)
    }

    /// The next instruction of the block.
    pub fn next(self) -> Option<Self> {
        self.block()?;
        // SAFETY: the instruction is live and in a block.
        self.module.maybe_value(unsafe { LLVMGetNextInstruction(self.raw) }).map(Inst)
    }

    /// The previous instruction of the block.
    pub fn previous(self) -> Option<Self> {
        self.block()?;
        // SAFETY: the instruction is live and in a block.
        self.module.maybe_value(unsafe { LLVMGetPreviousInstruction(self.raw) }).map(Inst)
    }

    /// Whether this is a phi.
    pub fn is_phi(self) -> bool {
        self.opcode() == LLVMPHI && !self.is_erased()
    }

    /// Whether this is a call or an invoke.
    pub fn is_call(self) -> bool {
        matches!(self.opcode(), LLVMCall | LLVMInvoke) && !self.is_erased()
    }

    /// Whether this ends a block.
    pub fn is_terminator(self) -> bool {
        // SAFETY: the instruction is live.
        !self.is_erased() && !unsafe { LLVMIsATerminatorInst(self.raw) }.is_null()
    }

    /// The function that a direct call calls.
    pub fn callee(self) -> Option<Function<'m>> {
        self.is_call().then(|| self.raw_operand(self.operand_count() - 1).as_function())?
    }

    /// A call's arguments, and nothing for other instructions.
    pub fn args(self) -> Vec<Value<'m>> {
        // SAFETY: the instruction is a live call.
        let count = if self.is_call() { unsafe { LLVMGetNumArgOperands(self.raw) } } else { 0 };
        (0..count).map(|index| self.raw_operand(index)).collect()
    }

    /// The name, without types, of the LLVM intrinsic that this calls.
    pub fn intrinsic(self) -> Option<&'static str> {
        self.callee()?.intrinsic_name()
    }

    /// Sets a call's convention. The builder already copies a direct callee's.
    pub fn set_call_conv(self, conv: CallConv) {
        if self.is_call() {
            // SAFETY: the call is live, and the number is cut to the 10 bits that LLVM keeps.
            unsafe { LLVMSetInstructionCallConv(self.raw, conv.0 & 1023) };
        }
    }

    /// Whether the instruction only computes its result: it touches no memory, cannot trap, and
    /// may run where it otherwise would not.
    pub fn is_speculatable(self) -> bool {
        match self.opcode() {
            LLVMCall => self.callee().is_some_and(|f| f.attributes().has("speculatable")),
            LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem => {
                let divisor = self.operands().get(1).and_then(|v| v.const_splat()?.const_i64());
                divisor.is_some_and(|divisor| divisor != 0 && divisor != -1)
            }
            LLVMFNeg | LLVMICmp | LLVMFCmp | LLVMSelect | LLVMFreeze | LLVMGetElementPtr
            | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector | LLVMExtractValue
            | LLVMInsertValue => true,
            other => {
                BinaryOp::from_raw(other).is_some() || crate::CastOp::from_raw(other).is_some()
            }
        }
    }

    /// The instruction's flags.
    pub fn flags(self) -> Flags {
        let mut flags = Flags::empty();
        // SAFETY: the instruction is live, and is asked only for flags that its opcode has.
        unsafe {
            for &(flag, get, _) in integer_flags(self.opcode()) {
                flags.set(flag, get(self.raw) != 0);
            }
            if self.opcode() == LLVMGetElementPtr {
                let raw = LLVMGEPGetNoWrapFlags(self.raw);
                GEP_FLAGS.iter().for_each(|&(flag, bit)| flags.set(flag, raw & bit != 0));
            } else if LLVMCanValueUseFastMathFlags(self.raw) != 0 {
                flags |= Flags::from_bits_truncate(LLVMGetFastMathFlags(self.raw));
            }
        }
        flags
    }

    /// Replaces the instruction's flags. Those that its operation cannot have are ignored.
    ///
    /// LLVM's C API can only add float flags: to take some away, emit the instruction anew.
    pub fn set_flags(self, flags: Flags) {
        // SAFETY: the instruction is live, and is given only flags that its opcode has.
        unsafe {
            for &(flag, _, set) in integer_flags(self.opcode()) {
                set(self.raw, flags.contains(flag).into());
            }
            if self.opcode() == LLVMGetElementPtr {
                let set = GEP_FLAGS.iter().filter(|(flag, _)| flags.contains(*flag));
                LLVMGEPSetNoWrapFlags(self.raw, set.map(|(_, bit)| bit).sum());
            } else if LLVMCanValueUseFastMathFlags(self.raw) != 0 {
                LLVMSetFastMathFlags(self.raw, (flags & Flags::FAST).bits());
            }
        }
    }

    /// Sets the alignment of an alloca, a load, a store or an atomic update.
    #[track_caller]
    pub fn set_align(self, align: u32) {
        let has_one = matches!(self.opcode(), LLVMAlloca | LLVMLoad | LLVMStore)
            || matches!(self.opcode(), LLVMAtomicRMW | LLVMAtomicCmpXchg);
        if self.module.require(has_one && align.is_power_of_two(), "the alignment is invalid") {
            // SAFETY: the instruction is live and has an alignment, and this one is valid.
            unsafe { LLVMSetAlignment(self.raw, align) };
        }
    }

    /// Replaces each value operand by what `map` gives for it, which has the same type.
    #[track_caller]
    pub fn map_operands(self, mut map: impl FnMut(Value<'m>) -> Value<'m>) {
        for index in 0..self.operand_count() {
            // `map` may erase the instruction.
            if self.is_erased() {
                return;
            }
            let old = self.raw_operand(index);
            if old.tag() != llvm_sys::LLVMValueKind::LLVMBasicBlockValueKind {
                self.set_raw_operand(index, map(old));
            }
        }
    }

    /// Replaces the operand `old`, wherever the instruction has it, by `new`.
    #[track_caller]
    pub fn replace_operand(self, old: Value<'m>, new: Value<'m>) {
        self.map_operands(|operand| if operand == old { new } else { operand });
    }

    /// Replaces a call's argument at `index`.
    #[track_caller]
    pub fn set_arg(self, index: usize, new: Value<'m>) {
        if self.module.require(index < self.args().len(), "the call has no such argument") {
            self.set_raw_operand(index as u32, new);
        }
    }

    #[track_caller]
    fn set_raw_operand(self, index: u32, new: Value<'m>) {
        let Some(old) = (index < self.operand_count()).then(|| self.raw_operand(index)) else {
            return;
        };
        if new != old
            && new.usable_in(self.module)
            && self.module.require(new.ty() == old.ty(), "a new operand has another type")
        {
            // SAFETY: the index is in range, and the operand keeps its type and context.
            unsafe { LLVMSetOperand(self.raw, index, new.raw) };
        }
    }

    /// The blocks that a terminator can go to, once for each edge.
    pub fn successors(self) -> Vec<Block<'m>> {
        if !self.is_terminator() {
            return Vec::new();
        }
        let wrap = |raw| Block { raw, module: self.module };
        // SAFETY: the instruction is a live terminator, and the indices are in range.
        unsafe {
            (0..LLVMGetNumSuccessors(self.raw))
                .map(|i| wrap(LLVMGetSuccessor(self.raw, i)))
                .collect()
        }
    }

    /// Sends a terminator's edges to `old` to `new` instead. Phis are left as they are.
    #[track_caller]
    pub fn replace_successor(self, old: Block<'m>, new: Block<'m>) {
        if self.module.owns(new.module)
            && self.module.require(!new.is_erased(), "the block is erased")
        {
            for (index, _) in (0..).zip(self.successors()).filter(|&(_, block)| block == old) {
                // SAFETY: the index is in range, and the block is live in this module.
                unsafe { LLVMSetSuccessor(self.raw, index, new.raw) };
            }
        }
    }

    /// A phi's values with the blocks that they come from, and nothing for other instructions.
    pub fn incoming(self) -> Vec<(Value<'m>, Block<'m>)> {
        let count = if self.is_phi() { self.operand_count() } else { 0 };
        // SAFETY: the instruction is a live phi, and the index is in range.
        let from = |index| unsafe { LLVMGetIncomingBlock(self.raw, index) };
        (0..count)
            .map(|i| (self.raw_operand(i), Block { raw: from(i), module: self.module }))
            .collect()
    }

    /// The value that a phi takes when control comes from `block`.
    pub fn incoming_from(self, block: Block<'m>) -> Option<Value<'m>> {
        self.incoming().into_iter().find(|&(_, from)| from == block).map(|(value, _)| value)
    }

    /// Makes a phi take `value` when control comes from `block`.
    #[track_caller]
    pub fn add_incoming(self, value: impl Into<Value<'m>>, block: Block<'m>) {
        let (value, module) = (value.into(), self.module);
        if value.usable_in(module)
            && module.owns(block.module)
            && module
                .require(self.is_phi() && value.ty() == self.ty(), "the value does not fit the phi")
        {
            // SAFETY: the phi, the value and the block are live in one module, and the types agree.
            unsafe { LLVMAddIncoming(self.raw, &mut { value.raw }, &mut { block.raw }, 1) };
        }
    }

    /// Replaces a phi by a new one with these edges, and returns that. LLVM's C API cannot edit them.
    #[track_caller]
    pub fn with_incoming(self, incoming: Vec<(Value<'m>, Block<'m>)>) -> Self {
        let kind = InstKind::Phi { ty: self.ty(), incoming };
        let new = super::emit::emit(self.module, Position::Before(self), &kind).as_inst();
        let Some(new) = new else { return self };
        let name = self.name();
        new.set_debug_loc(self.debug_loc());
        self.replace_with(new);
        new.set_name(&name);
        new
    }

    /// Replaces a phi by one without the edges from `block`, and returns that.
    #[track_caller]
    pub fn remove_incoming(self, block: Block<'m>) -> Self {
        self.with_incoming(self.incoming().into_iter().filter(|&(_, from)| from != block).collect())
    }

    /// Replaces all uses of the instruction by `new`, and erases it.
    #[track_caller]
    pub fn replace_with(self, new: impl Into<Value<'m>>) {
        let new = new.into();
        if new != self.0 {
            self.replace_uses(new);
            self.erase();
        }
    }

    /// Takes the instruction out of its block. Remaining uses become poison.
    pub fn erase(self) {
        if self.is_erased() {
            return;
        }
        if self.is_used() {
            self.replace_uses(self.ty().poison());
        }
        let count = self.operand_count();
        // SAFETY: the instruction is live and in a block. Nothing reads a parked one's operands.
        unsafe {
            LLVMInstructionRemoveFromParent(self.raw);
            (0..count).for_each(|index| LLVMSetOperand(self.raw, index, std::ptr::null_mut()));
        }
        self.module.erased_insts.borrow_mut().push(self.raw);
    }
}
