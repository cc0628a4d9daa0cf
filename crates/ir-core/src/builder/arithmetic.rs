//! Arithmetic, comparisons and selection, on scalars and vectors alike.

use super::{Builder, Operand};
use crate::{BinaryOp, Flags, FloatPredicate, InstKind, IntPredicate, Value};

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident = $int:ident / $float:ident;)*) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name(&self, lhs: impl Into<Operand<'m>>, rhs: impl Into<Operand<'m>>) -> Value<'m> {
            self.either(BinaryOp::$int, BinaryOp::$float, lhs.into(), rhs.into())
        })*
    };
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident = $int:ident / $float:ident;)*) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name(&self, lhs: impl Into<Operand<'m>>, rhs: impl Into<Operand<'m>>) -> Value<'m> {
            self.compare(IntPredicate::$int, FloatPredicate::$float, lhs.into(), rhs.into())
        })*
    };
}

macro_rules! extremes {
    ($($(#[$doc:meta])* $name:ident = $int:literal / $float:literal;)*) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name(&self, lhs: impl Into<Operand<'m>>, rhs: impl Into<Operand<'m>>) -> Value<'m> {
            let (lhs, rhs) = self.pair(lhs.into(), rhs.into());
            self.elementwise(if lhs.ty().is_float() { $float } else { $int }, &[lhs, rhs])
        })*
    };
}

impl<'m> Builder<'m> {
    binary! {
        /// `lhs + rhs`, of floats or of wrapping integers.
        #[doc(alias = "op_add")]
        add = Add / FAdd;
        /// `lhs - rhs`, of floats or of wrapping integers.
        #[doc(alias = "op_sub")]
        sub = Sub / FSub;
        /// `lhs * rhs`, of floats or of wrapping integers.
        #[doc(alias = "op_mul")]
        mul = Mul / FMul;
        /// `lhs / rhs`, of floats or of signed integers.
        #[doc(alias = "op_div")]
        div = SDiv / FDiv;
        /// `lhs % rhs`, of floats or of signed integers.
        #[doc(alias = "op_mod")]
        rem = SRem / FRem;
        /// `lhs / rhs`, of unsigned integers.
        udiv = UDiv / UDiv;
        /// `lhs % rhs`, of unsigned integers.
        urem = URem / URem;
        /// `lhs << rhs`. A shift by the width or more is poison.
        #[doc(alias = "op_shl")]
        shl = Shl / Shl;
        /// `lhs >> rhs`, filling with zeros.
        lshr = LShr / LShr;
        /// `lhs >> rhs`, filling with the sign.
        #[doc(alias = "op_shr")]
        ashr = AShr / AShr;
        /// `lhs & rhs`.
        #[doc(alias = "op_and")]
        and = And / And;
        /// `lhs | rhs`.
        #[doc(alias = "op_or")]
        or = Or / Or;
        /// `lhs ^ rhs`.
        #[doc(alias = "op_xor")]
        xor = Xor / Xor;
    }

    comparisons! {
        /// `lhs == rhs`; false with a NaN.
        #[doc(alias = "op_eq")]
        eq = Eq / Oeq;
        /// `lhs != rhs`; true with a NaN.
        #[doc(alias = "op_ne")]
        ne = Ne / Une;
        /// `lhs < rhs`, of signed integers or floats; false with a NaN.
        #[doc(alias = "op_lt")]
        lt = Slt / Olt;
        /// `lhs <= rhs`, of signed integers or floats; false with a NaN.
        #[doc(alias = "op_le")]
        le = Sle / Ole;
        /// `lhs > rhs`, of signed integers or floats; false with a NaN.
        #[doc(alias = "op_gt")]
        gt = Sgt / Ogt;
        /// `lhs >= rhs`, of signed integers or floats; false with a NaN.
        #[doc(alias = "op_ge")]
        ge = Sge / Oge;
        /// `lhs < rhs`, of unsigned integers or floats; true with a NaN.
        ult = Ult / Ult;
        /// `lhs <= rhs`, of unsigned integers or floats; true with a NaN.
        ule = Ule / Ule;
        /// `lhs > rhs`, of unsigned integers or floats; true with a NaN.
        ugt = Ugt / Ugt;
        /// `lhs >= rhs`, of unsigned integers or floats; true with a NaN.
        uge = Uge / Uge;
    }

    extremes! {
        /// The lesser of two signed integers or floats. A NaN is ignored.
        min = "llvm.smin" / "llvm.minnum";
        /// The greater of two signed integers or floats. A NaN is ignored.
        max = "llvm.smax" / "llvm.maxnum";
        /// The lesser of two unsigned integers.
        umin = "llvm.umin" / "llvm.umin";
        /// The greater of two unsigned integers.
        umax = "llvm.umax" / "llvm.umax";
    }

    /// `lhs op rhs`.
    #[track_caller]
    pub fn binary(
        &self,
        op: BinaryOp,
        lhs: impl Into<Operand<'m>>,
        rhs: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        self.either(op, op, lhs.into(), rhs.into())
    }

    /// `lhs op rhs`, with flags such as [`Flags::NSW`].
    #[track_caller]
    pub fn binary_flagged(
        &self,
        op: BinaryOp,
        lhs: impl Into<Operand<'m>>,
        rhs: impl Into<Operand<'m>>,
        flags: Flags,
    ) -> Value<'m> {
        let (lhs, rhs) = self.pair(lhs.into(), rhs.into());
        self.emit_flagged(&InstKind::Binary { op, lhs, rhs }, flags)
    }

    #[track_caller]
    fn either(
        &self,
        int: BinaryOp,
        float: BinaryOp,
        lhs: Operand<'m>,
        rhs: Operand<'m>,
    ) -> Value<'m> {
        let (lhs, rhs) = self.pair(lhs, rhs);
        self.emit(&InstKind::Binary { op: if lhs.ty().is_float() { float } else { int }, lhs, rhs })
    }

    /// Compares integers or pointers.
    #[track_caller]
    pub fn icmp(
        &self,
        pred: IntPredicate,
        lhs: impl Into<Operand<'m>>,
        rhs: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        let (lhs, rhs) = self.pair(lhs.into(), rhs.into());
        self.emit(&InstKind::ICmp { pred, lhs, rhs })
    }

    /// Compares floats.
    #[track_caller]
    pub fn fcmp(
        &self,
        pred: FloatPredicate,
        lhs: impl Into<Operand<'m>>,
        rhs: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        let (lhs, rhs) = self.pair(lhs.into(), rhs.into());
        self.emit(&InstKind::FCmp { pred, lhs, rhs })
    }

    #[track_caller]
    fn compare(
        &self,
        int: IntPredicate,
        float: FloatPredicate,
        lhs: Operand<'m>,
        rhs: Operand<'m>,
    ) -> Value<'m> {
        let (lhs, rhs) = self.pair(lhs, rhs);
        if lhs.ty().is_float() { self.fcmp(float, lhs, rhs) } else { self.icmp(int, lhs, rhs) }
    }

    /// `-value`, of a float or a wrapping integer.
    #[doc(alias = "op_neg")]
    #[track_caller]
    pub fn neg(&self, value: Value<'m>) -> Value<'m> {
        if value.ty().is_float() {
            self.emit(&InstKind::FNeg { value })
        } else {
            self.sub(0, value)
        }
    }

    /// `value` with every bit flipped.
    #[doc(alias = "op_not")]
    #[track_caller]
    pub fn not(&self, value: Value<'m>) -> Value<'m> {
        self.xor(value, -1)
    }

    /// The magnitude of a float or a signed integer. The least integer stays as it is.
    #[doc(alias = "op_fabs")]
    #[track_caller]
    pub fn abs(&self, value: Value<'m>) -> Value<'m> {
        if value.ty().is_float() {
            return self.elementwise("llvm.fabs", &[value]);
        }
        self.elementwise("llvm.abs", &[value, self.module.const_bool(false)])
    }

    /// The square root of a float. `sin`, `exp` and the like are [`Op::Math`](crate::Op::Math).
    #[track_caller]
    pub fn sqrt(&self, value: Value<'m>) -> Value<'m> {
        self.of_float("llvm.sqrt", value)
    }

    /// A float rounded down.
    #[track_caller]
    pub fn floor(&self, value: Value<'m>) -> Value<'m> {
        self.of_float("llvm.floor", value)
    }

    /// A float rounded up.
    #[track_caller]
    pub fn ceil(&self, value: Value<'m>) -> Value<'m> {
        self.of_float("llvm.ceil", value)
    }

    #[track_caller]
    fn of_float(&self, intrinsic: &str, value: Value<'m>) -> Value<'m> {
        if value.ty().is_float() {
            return self.elementwise(intrinsic, &[value]);
        }
        self.refuse(format!("`{intrinsic}` needs a float, not {}", value.ty()));
        value.ty().poison()
    }

    /// `a * b + c`, fused where the target finds that faster.
    #[doc(alias = "fmuladd")]
    #[track_caller]
    pub fn mad(
        &self,
        a: Value<'m>,
        b: impl Into<Operand<'m>>,
        c: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        self.elementwise("llvm.fmuladd", &[a, self.coerce(b, a.ty()), self.coerce(c, a.ty())])
    }

    /// `a * b + c`, rounded once.
    #[doc(alias = "mul_add")]
    #[track_caller]
    pub fn fma(
        &self,
        a: Value<'m>,
        b: impl Into<Operand<'m>>,
        c: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        self.elementwise("llvm.fma", &[a, self.coerce(b, a.ty()), self.coerce(c, a.ty())])
    }

    /// `then` where `cond` holds, and `otherwise` elsewhere.
    #[doc(alias = "op_select")]
    #[track_caller]
    pub fn select(
        &self,
        cond: Value<'m>,
        then: impl Into<Operand<'m>>,
        otherwise: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        let (then, otherwise) = self.pair(then.into(), otherwise.into());
        self.emit(&InstKind::Select { cond, then, otherwise })
    }

    /// `value`, or some fixed value if it is poison.
    #[track_caller]
    pub fn freeze(&self, value: Value<'m>) -> Value<'m> {
        self.emit(&InstKind::Freeze { value })
    }
}
