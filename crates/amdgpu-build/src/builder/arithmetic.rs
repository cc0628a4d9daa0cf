//! Gathering values, division, clamping, packing and bit fields.

use ir_core::{Metadata, Operand, Type, Value};

use super::AmdBuilder;

/// How an integer's top bit is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    /// As its sign.
    Signed,
    /// As part of its magnitude.
    Unsigned,
}

impl<'m> AmdBuilder<'m> {
    /// The vector of these scalars, or the only one itself.
    #[doc(alias = "ac_build_gather_values")]
    #[track_caller]
    pub fn gather(&self, values: &[Value<'m>]) -> Value<'m> {
        match *values {
            [] => {
                self.module().report_mistake("there are no values to gather");
                self.module().f32().poison()
            }
            [only] => only,
            [first, ..] => self.compose(first.ty().vector(values.len() as u32), values),
        }
    }

    /// Gathers `count` of `values`, which lie `stride` apart. With a type to `load`, the values are
    /// pointers to the scalars.
    #[doc(alias = "ac_build_gather_values_extended")]
    #[track_caller]
    pub fn gather_strided(
        &self,
        values: &[Value<'m>],
        count: usize,
        stride: usize,
        load: Option<Type<'m>>,
    ) -> Value<'m> {
        let mut picked = Vec::new();
        for index in 0..count {
            let Some(&value) = values.get(index.saturating_mul(stride)) else {
                self.module().report_mistake("there are too few values for this count and stride");
                break;
            };
            picked.push(if let Some(ty) = load { self.load(ty, value) } else { value });
        }
        self.gather(&picked)
    }

    /// `lhs / rhs` within 2.5 ulp, which for `float` takes a reciprocal and no refinement.
    #[doc(alias = "ac_emit_fdiv")]
    #[track_caller]
    pub fn fast_div(&self, lhs: impl Into<Operand<'m>>, rhs: Value<'m>) -> Value<'m> {
        let quotient = self.binary(ir_core::BinaryOp::FDiv, lhs, rhs);
        if let Some(inst) = quotient.as_inst() {
            let ulps = self.module().f32().const_float(2.5);
            inst.set_metadata("fpmath", &[Metadata::Constant(ulps)]);
        }
        quotient
    }

    /// A float or a vector of them, limited to the range from 0 to 1. NaN gives 0.
    #[doc(alias = "ac_emit_clamp")]
    #[track_caller]
    pub fn clamp(&self, value: Value<'m>) -> Value<'m> {
        let ty = value.ty();
        if !self.require(ty.is_float(), "only floats can be clamped") {
            value
        } else if ty == self.module().f32() {
            self.amdgcn("fmed3", &[ty], ty, &[value, ty.zero(), ty.const_float(1.0)])
        } else {
            self.min(self.max(value, 0.0), 1.0)
        }
    }

    /// Two floats as a `<2 x half>`, each rounded toward zero.
    #[doc(alias = "ac_emit_cvt_pkrtz_f16")]
    #[track_caller]
    pub fn pack_halves(&self, low: Value<'m>, high: Value<'m>) -> Value<'m> {
        let halves = self.module().float(16).vector(2);
        if !self.require_type(&[low, high], self.module().f32(), "what is packed") {
            return halves.poison();
        }
        self.amdgcn("cvt.pkrtz", &[], halves, &[low, high])
    }

    /// The position of an integer's highest set bit as an `i32`, or -1 for zero.
    #[doc(alias = "ac_emit_umsb")]
    #[track_caller]
    pub fn unsigned_msb(&self, value: Value<'m>) -> Value<'m> {
        let (ty, result) = (value.ty(), value.ty().with_scalar(self.module().i32()));
        if !self.require(ty.is_int(), "only an integer has a most significant bit") {
            return result.poison();
        }
        let zeros = self.elementwise("llvm.ctlz", &[value, self.module().const_bool(false)]);
        self.sub(ty.scalar_bits() - 1, self.convert_unsigned(zeros, result))
    }

    /// The position of the highest bit that differs from the sign as an `i32`, or -1 if none does.
    #[doc(alias = "ac_emit_imsb")]
    #[track_caller]
    pub fn signed_msb(&self, value: Value<'m>) -> Value<'m> {
        let ty = value.ty();
        if ty != self.module().i32() {
            let signs = self.ashr(value, ty.scalar_bits().saturating_sub(1));
            return self.unsigned_msb(self.xor(value, signs));
        }
        // The instruction counts from the top, and gives -1 if no bit differs.
        let from_top = self.amdgcn("sffbh", &[ty], ty, &[value]);
        self.select(self.eq(from_top, -1), from_top, self.sub(31, from_top))
    }

    /// The `width` bits of an `i32` from bit `offset` up, extended with zeros or with their sign.
    ///
    /// As in GLSL, the field lies within the value, a width of 0 gives 0, and one of 32 gives the
    /// whole value. The instruction alone would take 32 for 0.
    #[doc(alias = "ac_emit_bfe")]
    #[track_caller]
    pub fn bit_field(
        &self,
        value: Value<'m>,
        offset: impl Into<Operand<'m>>,
        width: impl Into<Operand<'m>>,
        signedness: Signedness,
    ) -> Value<'m> {
        let int = self.module().i32();
        let args = [value, self.coerce(offset, int), self.coerce(width, int)];
        if !self.require_type(&args, int, "a bit field's operands") {
            return int.poison();
        }
        let name = if signedness == Signedness::Signed { "sbfe" } else { "ubfe" };
        self.select(self.uge(args[2], 32), value, self.amdgcn(name, &[int], int, &args))
    }
}
