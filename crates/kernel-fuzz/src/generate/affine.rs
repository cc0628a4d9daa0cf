//! Values that step evenly from one work-item to the next, until they wrap or are clamped, and the
//! indices that are made from them. A vectorizer turns these into wide accesses.

use ir_core::{BinaryOp, Value};

use super::expr::Want;
use super::scope::{Flavor, Scope};
use crate::dice::Dice;

impl<'m> Scope<'_, 'm> {
    pub(super) fn affine(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        use BinaryOp::*;
        let (b, ty) = (self.b, want.ty);
        let resized = || {
            let from = self.int_type(dice);
            self.convert(dice, self.value(&dice.part(0), want.operand(from)), ty)
        };
        if !ty.is_int() || ty.is_vector() {
            return resized();
        }
        let stepping = || self.operand(dice, 0, want);
        let uniform = || self.value(&dice.part(1), Want::new(ty, Flavor::Uniform, 0));
        let with = |op, lhs, rhs| self.with_false_promises(dice, op, lhs, rhs);
        let one_of = |choices: &[i32]| ty.const_int(dice.pick(choices));
        let shift = || ty.const_int(dice.pick(&[1, 1, 2, 3, 4]));
        match dice.below(26) {
            0..5 => with(dice.pick(&[Add, Add, Sub]), stepping(), uniform()),
            5 => with(Sub, uniform(), stepping()),
            6..9 => with(Mul, stepping(), one_of(&[2, 2, 3, 4, 5, -1, -2, 16, 1 << 28])),
            9 => with(Mul, stepping(), uniform()),
            10 => with(Shl, stepping(), shift()),
            11..15 => resized(),
            15 => b.and(stepping(), one_of(&[7, 15, 31, 63, 255, 0xffff, -2, -4, 0x55])),
            16 => b.binary(dice.pick(&[Or, Xor]), stepping(), one_of(&[1, 3, -1, -1, 256])),
            17 | 18 => {
                let name = dice.pick(&["llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax"]);
                b.elementwise(name, &[stepping(), uniform()])
            }
            19 => b.binary(dice.pick(&[LShr, AShr]), stepping(), shift()),
            20 | 21 if ty.scalar_bits() <= 64 => {
                let divisor = match dice.below(3) {
                    0 => b.add(b.and(uniform(), 7), 5),
                    _ => one_of(&[2, 3, 8, 10, 13, -7]),
                };
                b.binary(dice.pick(&[UDiv, SDiv, URem, SRem]), stepping(), divisor)
            }
            22 | 23 => {
                let cond =
                    Want::new(self.module().i1(), dice.pick(&[Flavor::Uniform, Flavor::Affine]), 1);
                b.select(self.value(&dice.part(2), cond), stepping(), self.operand(dice, 1, want))
            }
            24 => b.freeze(stepping()),
            _ => with(dice.pick(&[Add, Sub]), stepping(), self.operand(dice, 1, want)),
        }
    }

    /// An `i64` below `count`, which is at most 256. It is uniform if `like` is.
    pub(super) fn index(&self, dice: &Dice, like: Want<'m>, count: u64) -> Value<'m> {
        let (b, module) = (self.b, self.module());
        if count == 1 || dice.one_in(if count > 16 { 16 } else { 2 }) {
            return module.i64().const_int(dice.below(count as usize) as u64);
        }
        let is_affine = like.flavor != Flavor::Uniform && !dice.one_in(3);
        let flavor = if is_affine { Flavor::Affine } else { like.flavor };
        let ty = module.int(dice.pick(&[16, 32, 32, 32, 64, 64]));
        let free =
            self.value(&dice.part(0), Want::new(ty, flavor, like.depth + usize::from(is_affine)));
        let bounded = match dice.below(8) {
            _ if self.is_reckless(dice) => free,
            0 | 1 if count == 256 => return b.zext(b.trunc(free, module.i8()), module.i64()),
            2 if count == 256 => {
                return b.add(b.sext(b.trunc(free, module.i8()), module.i64()), 128);
            }
            3 => b.umin(free, count - 1),
            4 => b.min(b.max(free, 0), count - 1),
            5 => b.urem(free, count),
            _ => b.and(free, (1_u64 << count.ilog2()) - 1),
        };
        self.convert(dice, bounded, module.i64())
    }
}
