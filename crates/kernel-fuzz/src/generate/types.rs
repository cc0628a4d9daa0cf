//! Random types and constants, and conversions between any two types.

use ir_core::{Type, Value};

use super::scope::Scope;
use crate::dice::Dice;

impl<'m> Scope<'_, 'm> {
    fn odd(&self, weight: usize) -> usize {
        if self.plan.has_odd_types { weight } else { 0 }
    }

    pub(super) fn int_type(&self, dice: &Dice) -> Type<'m> {
        let odd = self.odd(1);
        let widths =
            [(3, 8), (3, 16), (10, 32), (5, 64), (odd, 5), (odd, 24), (odd, 33), (odd, 128)];
        self.module().int(dice.weighted(&widths))
    }

    pub(super) fn float_type(&self, dice: &Dice) -> Type<'m> {
        self.module().float(dice.weighted(&[(4, 32), (2, 64), (self.odd(1), 16)]))
    }

    pub(super) fn any_type(&self, dice: &Dice) -> Type<'m> {
        let scalar = if dice.one_in(5) { self.float_type(dice) } else { self.int_type(dice) };
        let lanes =
            dice.weighted(&[(40, 1), (4, 2), (2, 3), (2, 4), (self.odd(1), 8), (self.odd(1), 16)]);
        // Long vectors of long lanes would take up all of the compile time.
        let is_scalar = lanes == 1 || scalar.scalar_bits() * lanes > 128 && lanes > 3;
        if is_scalar || !scalar.scalar_bits().is_power_of_two() {
            scalar
        } else {
            scalar.vector(lanes)
        }
    }

    /// A type of at most 16 bytes, all of whose bits have a place in memory.
    pub(super) fn stored_type(&self, dice: &Dice) -> Type<'m> {
        let fits = |ty: &Type<'m>| ty.scalar_bits().is_multiple_of(8) && ty.store_size() <= 16;
        Some(self.any_type(dice)).filter(fits).unwrap_or(self.module().i32())
    }

    pub(super) fn constant(&self, dice: &Dice, ty: Type<'m>) -> Value<'m> {
        if ty.is_vector() {
            let lanes: Vec<_> = (0..ty.lanes()).map(|_| self.constant(dice, ty.scalar())).collect();
            return ty.const_aggregate(&lanes);
        } else if ty.is_float() {
            return ty.const_float(dice.pick(&[0.0, -0.0, 1.0, -1.5, 0.1, 3.0, 100.25, 6e4, 1e-7]));
        }
        let limit = 1_i128 << dice.pick(&[7, 8, 15, 16, 31, 32, 63]);
        let choices = [
            (6, dice.below(12) as i128),
            (2, -(dice.below(40) as i128)),
            (3, limit - dice.below(40) as i128),
            (1, dice.bits().into()),
        ];
        ty.const_int(dice.weighted(&choices))
    }

    /// `value` as a `ty`, in some way that is defined for all values.
    pub(super) fn convert(&self, dice: &Dice, value: Value<'m>, ty: Type<'m>) -> Value<'m> {
        let (b, have, is_signed) = (self.b, value.ty().lanes(), dice.one_in(2));
        let lane = || dice.below(have as usize) as u32;
        let value = match (value.ty().is_vector(), ty.is_vector()) {
            (true, true) if have != ty.lanes() => b.swizzle(value, (0..ty.lanes()).map(|_| lane())),
            (true, false) => b.extract(value, lane()),
            _ => b.splat_like(value, ty),
        };
        if value.ty().is_float() && ty.is_int() {
            let name = if is_signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" };
            // Conversions of 128 bits call a runtime library, which devices do not have.
            let narrow = ty.with_scalar(self.module().int(ty.scalar_bits().min(64)));
            return b.zext(b.intrinsic(name, &[narrow, value.ty()], narrow, &[value]), ty);
        }
        let is_too_wide = ty.is_float() && value.ty().scalar_bits() > 64;
        let value =
            if is_too_wide { b.trunc(value, ty.with_scalar(self.module().i64())) } else { value };
        if is_signed { b.convert_signed(value, ty) } else { b.convert_unsigned(value, ty) }
    }

    /// `value`, with one for a NaN, whose sign and payload differ between devices.
    pub(super) fn without_nan(&self, value: Value<'m>) -> Value<'m> {
        if value.ty().is_float() {
            self.b.select(self.b.eq(value, value), value, 1.0)
        } else {
            value
        }
    }
}
