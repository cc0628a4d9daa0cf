//! Values of every kind, and who uses them.

use std::fmt;

use llvm_sys::LLVMValueKind::*;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::function::Function;
use super::global::Global;
use super::inst::Inst;
use super::{collect, copy_text, take_message};
use crate::{InstKind, Module, Type, TypeKind};

/// An instruction's result, a parameter or a constant.
#[derive(Clone, Copy)]
pub struct Value<'m> {
    pub(super) raw: LLVMValueRef,
    pub(crate) module: &'m Module,
}
identity!(Value);

/// What a [`Value`] is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ValueKind<'m> {
    /// An instruction's result.
    Inst(Inst<'m>),
    /// A function's parameter at this position.
    Param(Function<'m>, usize),
    /// A function's address.
    Function(Function<'m>),
    /// A global variable's address.
    Global(Global<'m>),
    /// Another name for this constant address.
    Alias(Value<'m>),
    /// An integer or a float: [`Value::const_bits`] gives it.
    Number,
    /// A null pointer, or a vector, aggregate or opaque value that is all zeros.
    Zero,
    /// An unspecified value.
    Undef,
    /// The result of an invalid operation.
    Poison,
    /// A constant vector, array or struct: [`Value::const_member`] gives its parts.
    Aggregate,
    /// An operation on constants.
    Expr(InstKind<'m>),
    /// Inline assembly, as a callee.
    InlineAsm,
    /// Anything else, such as metadata or a block's address.
    Other,
}

impl<'m> Value<'m> {
    /// The module that the value belongs to.
    pub fn module(self) -> &'m Module {
        self.module
    }

    /// The value's type.
    #[doc(alias = "llvm_typeof")]
    pub fn ty(self) -> Type<'m> {
        // SAFETY: the value is live.
        self.module.wrap_type(unsafe { LLVMTypeOf(self.raw) })
    }

    pub(super) fn tag(self) -> llvm_sys::LLVMValueKind {
        // SAFETY: the value is live.
        unsafe { LLVMGetValueKind(self.raw) }
    }

    /// What the value is. [`Inst::kind`] tells more about an instruction.
    pub fn value_kind(self) -> ValueKind<'m> {
        match self.tag() {
            LLVMInstructionValueKind => ValueKind::Inst(Inst(self)),
            LLVMArgumentValueKind => {
                // SAFETY: the value is a live parameter.
                let function = Function(self.module.value(unsafe { LLVMGetParamParent(self.raw) }));
                let index = function.params().iter().position(|&param| param == self);
                ValueKind::Param(function, index.unwrap_or_default())
            }
            LLVMFunctionValueKind => ValueKind::Function(Function(self)),
            LLVMGlobalVariableValueKind => ValueKind::Global(Global(self)),
            LLVMGlobalAliasValueKind => ValueKind::Alias(self.raw_operand(0)),
            LLVMConstantIntValueKind | LLVMConstantFPValueKind if !self.ty().is_vector() => {
                ValueKind::Number
            }
            LLVMConstantPointerNullValueKind
            | LLVMConstantAggregateZeroValueKind
            | LLVMConstantTargetNoneValueKind => ValueKind::Zero,
            LLVMUndefValueValueKind => ValueKind::Undef,
            LLVMPoisonValueKind => ValueKind::Poison,
            LLVMConstantIntValueKind
            | LLVMConstantFPValueKind
            | LLVMConstantArrayValueKind
            | LLVMConstantStructValueKind
            | LLVMConstantVectorValueKind
            | LLVMConstantDataArrayValueKind
            | LLVMConstantDataVectorValueKind => ValueKind::Aggregate,
            LLVMConstantExprValueKind => ValueKind::Expr(super::decode::expression(self)),
            LLVMInlineAsmValueKind => ValueKind::InlineAsm,
            _ => ValueKind::Other,
        }
    }

    /// The instruction, if the value is one's result.
    pub fn as_inst(self) -> Option<Inst<'m>> {
        (self.tag() == LLVMInstructionValueKind).then_some(Inst(self))
    }

    /// The function, if the value is one's address.
    pub fn as_function(self) -> Option<Function<'m>> {
        (self.tag() == LLVMFunctionValueKind).then_some(Function(self))
    }

    /// The global variable, if the value is one's address.
    pub fn as_global(self) -> Option<Global<'m>> {
        (self.tag() == LLVMGlobalVariableValueKind).then_some(Global(self))
    }

    /// The operation that gives this value, if it is an instruction or a constant expression.
    pub fn operation(self) -> Option<InstKind<'m>> {
        match self.tag() {
            LLVMInstructionValueKind => Some(Inst(self).kind()),
            LLVMConstantExprValueKind => Some(super::decode::expression(self)),
            _ => None,
        }
    }

    /// Whether the value is a function's parameter.
    pub fn is_param(self) -> bool {
        self.tag() == LLVMArgumentValueKind
    }

    /// Whether the value is a constant. The address of a function or a global is one.
    pub fn is_constant(self) -> bool {
        // SAFETY: the value is live.
        unsafe { LLVMIsConstant(self.raw) != 0 }
    }

    /// Whether the value is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        matches!(self.tag(), LLVMUndefValueValueKind | LLVMPoisonValueKind)
    }

    /// Whether the value is a constant whose bits are all zero.
    pub fn is_zero(self) -> bool {
        // SAFETY: the value is live.
        unsafe { LLVMIsNull(self.raw) != 0 }
    }

    /// Whether the value is an integer constant, or a vector of them, whose bits are all one.
    pub fn is_all_ones(self) -> bool {
        self.ty().is_int() && self == self.ty().const_int(-1)
    }

    pub(super) fn is_symbol(self) -> bool {
        matches!(self.tag(), LLVMFunctionValueKind | LLVMGlobalVariableValueKind)
    }

    /// Whether this is an instruction, function or global that was erased.
    pub fn is_erased(self) -> bool {
        match self.as_inst() {
            // SAFETY: the instruction is live.
            Some(inst) => unsafe { LLVMGetInstructionParent(inst.raw) }.is_null(),
            None => self.is_symbol() && self.module.erased_symbols.borrow().contains(&self.raw),
        }
    }

    /// Whether the value may become an operand in `module`. It is a mistake if not.
    #[track_caller]
    pub(super) fn usable_in(self, module: &Module) -> bool {
        module.owns(self.module) && module.require(!self.is_erased(), "an erased value is used")
    }

    /// The value's name, which is empty if it has none.
    #[doc(alias = "func_name")]
    pub fn name(self) -> String {
        let mut len = 0;
        // SAFETY: the value is live, and LLVM gives its name's length.
        unsafe { copy_text(LLVMGetValueName2(self.raw, &mut len), len) }
    }

    /// Names the value, unless it is a plain constant or has no result. A name that is taken gets
    /// a number added.
    pub fn set_name(self, name: &str) {
        let nameable = self.is_symbol() || self.is_param() || self.as_inst().is_some();
        if nameable && !self.ty().is_void() && !self.is_erased() {
            let name = super::c_string(name);
            // SAFETY: the value is live and can have a name, which LLVM copies.
            unsafe { LLVMSetValueName2(self.raw, name.as_ptr(), name.count_bytes()) };
        }
    }

    /// The instructions and constants that use the value, once for each use. LLVM keeps no such
    /// list for numbers and other plain constants.
    pub fn users(self) -> Vec<Value<'m>> {
        // SAFETY: the value is live, and so are its uses and their users.
        unsafe {
            let user = |edge| self.module.value(LLVMGetUser(edge));
            collect(LLVMGetFirstUse(self.raw), |edge| LLVMGetNextUse(edge), user)
        }
    }

    /// The instructions among the value's [`users`](Self::users).
    pub fn inst_users(self) -> Vec<Inst<'m>> {
        self.users().into_iter().filter_map(Value::as_inst).collect()
    }

    /// Whether anything uses the value.
    pub fn is_used(self) -> bool {
        // SAFETY: the value is live.
        !unsafe { LLVMGetFirstUse(self.raw) }.is_null()
    }

    /// Makes every use of this instruction or parameter a use of `new`, which has the same type.
    /// For a function or a global, see [`Module::replace_symbol`].
    #[track_caller]
    pub fn replace_uses(self, new: impl Into<Value<'m>>) {
        let (new, module) = (new.into(), self.module);
        if new != self
            && new.usable_in(module)
            && module.require(!self.is_constant(), "a constant's uses cannot be replaced")
            && module.require(new.ty() == self.ty(), "a replacement has another type")
        {
            // SAFETY: both are live and of one type. Only instructions use `self`, and changing
            // their operands frees nothing.
            unsafe { LLVMReplaceAllUsesWith(self.raw, new.raw) };
        }
    }

    /// The value operands of an instruction, a constant expression or a constant aggregate that
    /// holds addresses. Blocks are left out, and a call's callee comes last.
    pub fn operands(self) -> Vec<Value<'m>> {
        let is_value = |operand: &Value<'_>| operand.tag() != LLVMBasicBlockValueKind;
        (0..self.operand_count()).map(|index| self.raw_operand(index)).filter(is_value).collect()
    }

    /// Whether this is `symbol`, or a constant that is built from it.
    pub fn mentions(self, symbol: Value<'m>) -> bool {
        self == symbol || self.is_constant() && self.operands().iter().any(|v| v.mentions(symbol))
    }

    pub(super) fn operand_count(self) -> u32 {
        let has_operands = match self.as_inst() {
            Some(inst) => !inst.is_erased(),
            None => self.is_constant() && !self.is_symbol(),
        };
        // SAFETY: instructions and constants are users.
        if has_operands { unsafe { LLVMGetNumOperands(self.raw) as u32 } } else { 0 }
    }

    pub(super) fn raw_operand(self, index: u32) -> Value<'m> {
        assert!(index < self.operand_count());
        // SAFETY: the index is in range, and only erased instructions have null operands.
        self.module.value(unsafe { LLVMGetOperand(self.raw, index) })
    }

    /// The bits of a constant integer or float of up to 128 bits, zero-extended.
    pub fn const_bits(self) -> Option<u128> {
        let ty = self.ty();
        if !matches!(self.tag(), LLVMConstantIntValueKind | LLVMConstantFPValueKind) {
            return None;
        }
        match ty.kind() {
            // SAFETY: the value is an integer constant of at most 64 bits.
            TypeKind::Int(..=64) => Some(unsafe { LLVMConstIntGetZExtValue(self.raw) }.into()),
            // The C API reads wider integers only as text.
            TypeKind::Int(bits @ ..=128) => {
                let signed: i128 = self.to_string().rsplit(' ').next()?.parse().ok()?;
                Some(signed as u128 & (u128::MAX >> (128 - bits)))
            }
            TypeKind::Float(_) => {
                // SAFETY: the value is a constant, and both types have the same size.
                let int = unsafe { LLVMConstBitCast(self.raw, ty.as_int().raw) };
                self.module.value(int).const_bits()
            }
            _ => None,
        }
    }

    /// A constant integer that fits in 64 bits, zero-extended.
    pub fn const_u64(self) -> Option<u64> {
        self.const_bits().filter(|_| self.ty().is_int())?.try_into().ok()
    }

    /// A constant integer that fits in 64 bits, sign-extended.
    pub fn const_i64(self) -> Option<i64> {
        let bits = self.const_bits().filter(|_| self.ty().is_int())?;
        let spare = 128 - self.ty().scalar_bits();
        ((bits << spare) as i128 >> spare).try_into().ok()
    }

    /// A constant float, as a double.
    pub fn const_f64(self) -> Option<f64> {
        // SAFETY: the value is a float constant.
        (self.tag() == LLVMConstantFPValueKind && !self.ty().is_vector())
            .then(|| unsafe { LLVMConstRealGetDouble(self.raw, &mut 0) })
    }

    /// The member at `index` of a constant vector, array or struct, even one that is all zeros
    /// or undefined.
    pub fn const_member(self, index: u64) -> Option<Value<'m>> {
        let index = u32::try_from(index).ok().filter(|_| index < self.ty().member_count())?;
        // SAFETY: the value is a constant that has this member. An expression gives null.
        self.is_constant()
            .then(|| unsafe { LLVMGetAggregateElement(self.raw, index) })
            .and_then(|raw| self.module.maybe_value(raw))
    }

    /// The constant in every lane of a constant vector, or a scalar constant itself.
    pub fn const_splat(self) -> Option<Value<'m>> {
        if !self.ty().is_vector() {
            return self.is_constant().then_some(self);
        }
        let first = self.const_member(0)?;
        (1..self.ty().member_count()).all(|i| self.const_member(i) == Some(first)).then_some(first)
    }

    /// The bytes of a constant array of `i8`, with any closing NUL.
    pub fn const_bytes(self) -> Option<Vec<u8>> {
        let TypeKind::Array { element, len } = self.ty().kind() else { return None };
        let byte = |index| Some(self.const_member(index)?.const_u64()? as u8);
        (element == self.module.i8()).then(|| (0..len).map(byte).collect())?
    }
}

/// LLVM's text form: the whole line for an instruction, and the whole body for a function.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_erased() {
            return f.write_str("<erased>");
        }
        // SAFETY: the value is live and whole, and the string is ours to free.
        f.write_str(unsafe { take_message(LLVMPrintValueToString(self.raw)) }.trim_start())
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_symbol() { write!(f, "@{}", self.name()) } else { fmt::Display::fmt(self, f) }
    }
}
