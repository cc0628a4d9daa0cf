//! Making constants. On a vector type, the scalar ones fill every lane.

use llvm_sys::core::*;

use crate::{Module, Type, TypeKind, Value};

impl<'m> Type<'m> {
    /// Inline assembly of no instructions, to be called with this function type.
    pub(crate) fn empty_assembly(self, constraints: &str) -> Value<'m> {
        let (text, len) = (constraints.as_ptr().cast(), constraints.len());
        let dialect = llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
        assert!(matches!(self.kind(), TypeKind::Function { .. }));
        // SAFETY: the type is a live function type, and LLVM copies the strings.
        let raw =
            unsafe { LLVMGetInlineAsm(self.raw, c"".as_ptr(), 0, text, len, 0, 0, dialect, 0) };
        self.module.value(raw)
    }

    /// The constant of this type whose bits are all zero.
    #[track_caller]
    pub fn zero(self) -> Value<'m> {
        if !self.module.require(self.is_sized(), "a type without a size has no zero") {
            return self.poison();
        }
        // SAFETY: the type is live and sized.
        self.module.value(unsafe { LLVMConstNull(self.raw) })
    }

    /// The `poison` of this type.
    pub fn poison(self) -> Value<'m> {
        // SAFETY: the type is live.
        self.module.value(unsafe { LLVMGetPoison(self.raw) })
    }

    /// The `undef` of this type.
    pub fn undef(self) -> Value<'m> {
        // SAFETY: the type is live.
        self.module.value(unsafe { LLVMGetUndef(self.raw) })
    }

    /// The integer `value`, wrapped to this integer type or rounded to this float type.
    #[doc(alias("getConstantSInt", "getConstantUInt"))]
    #[track_caller]
    pub fn const_int(self, value: impl Into<i128>) -> Value<'m> {
        let value = value.into();
        if self.is_float() {
            return self.const_float(value as f64);
        }
        if !self.module.require(self.is_int(), "an integer constant needs a number type") {
            return self.poison();
        }
        let scalar = self.scalar();
        let count = scalar.scalar_bits().div_ceil(64);
        let words: Vec<_> = (0..count).map(|i| (value >> (64 * i).min(127)) as u64).collect();
        // SAFETY: the type is an integer, and the array has `count` words.
        let raw = unsafe { LLVMConstIntOfArbitraryPrecision(scalar.raw, count, words.as_ptr()) };
        self.fill(self.module.value(raw))
    }

    /// The value of this float type that is nearest to `value`.
    #[track_caller]
    pub fn const_float(self, value: f64) -> Value<'m> {
        if !self.module.require(self.is_float(), "a float constant needs a float type") {
            return self.poison();
        }
        // SAFETY: the type is a float.
        self.fill(self.module.value(unsafe { LLVMConstReal(self.scalar().raw, value) }))
    }

    /// The integer or float of this type that has these bits.
    #[track_caller]
    pub fn const_from_bits(self, bits: u128) -> Value<'m> {
        if !self.is_float() {
            return self.const_int(bits as i128);
        }
        let words = [bits as u64, (bits >> 64) as u64];
        // SAFETY: the type is a float, and none has more than two words.
        let raw = unsafe { LLVMConstFPFromBits(self.scalar().raw, words.as_ptr()) };
        self.fill(self.module.value(raw))
    }

    /// The vector, array or struct of this type with these constant members.
    #[track_caller]
    pub fn const_aggregate(self, members: &[Value<'m>]) -> Value<'m> {
        let fits = (self.is_vector() || self.is_aggregate() && self.is_sized())
            && self.member_count() == members.len() as u64
            && (0..).zip(members).all(|(i, v)| v.is_constant() && self.member(i) == Some(v.ty()));
        if !self.module.require(fits, "a constant's members do not match its type") {
            return self.poison();
        }
        let mut raws: Vec<_> = members.iter().map(|member| member.raw).collect();
        let (first, count) = (raws.as_mut_ptr(), raws.len());
        // SAFETY: the members are constants of the right number and types, so of this context.
        self.module.value(unsafe {
            match self.kind() {
                TypeKind::Vector { .. } => LLVMConstVector(first, count as u32),
                TypeKind::Array { element, len } => LLVMConstArray2(element.raw, first, len),
                _ => LLVMConstNamedStruct(self.raw, first, count as u32),
            }
        })
    }

    /// The constant `scalar` in this type's shape.
    fn fill(self, scalar: Value<'m>) -> Value<'m> {
        if !self.is_vector() {
            return scalar;
        }
        let mut lanes = vec![scalar.raw; self.lanes() as usize];
        // SAFETY: the array holds that many copies of a scalar constant.
        self.module.value(unsafe { LLVMConstVector(lanes.as_mut_ptr(), self.lanes()) })
    }
}

impl Module {
    /// The `i1` constant.
    pub fn const_bool(&self, value: bool) -> Value<'_> {
        self.i1().const_int(value)
    }

    /// The constant array of exactly these bytes.
    pub fn const_bytes(&self, bytes: &[u8]) -> Value<'_> {
        let (first, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the context is live, and LLVM copies the bytes.
        self.value(unsafe { LLVMConstStringInContext2(self.context, first, len, 1) })
    }
}
