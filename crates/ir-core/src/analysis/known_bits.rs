//! Which bits of an integer are surely zero.
//!
//! A phi is first taken to be all zeros, and the guess is weakened until the loop agrees with it.
//! That finds, for one, that a counter which starts at 0 and steps by 2 is even.

use rustc_hash::FxHashMap;

use crate::{BinaryOp, CastOp, Flags, InstKind, Value};

/// How many instructions are looked at. Beyond them nothing is known.
const BUDGET: u32 = 512;

/// A mask of bits that are zero in `value`, an integer of up to 128 bits, unless it is poison.
///
/// ```
/// use ir_core::{Module, analysis::known_zeros};
///
/// let module = Module::parse("f.ll", "define i16 @f(i8 %x) {
///     %wide = zext i8 %x to i16
///     %scaled = mul i16 %wide, 12
///     ret i16 %scaled }")?;
/// assert_eq!(known_zeros(*module.function("f").unwrap().insts()[1]), 0xf003);
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn known_zeros(value: Value<'_>) -> u128 {
    Search { guesses: FxHashMap::default(), budget: BUDGET }.zeros(value)
}

/// Whether the sign bit of the integer `value` is surely clear.
#[doc(alias = "valueIsPositive")]
pub fn is_non_negative(value: Value<'_>) -> bool {
    let bits = value.ty().scalar_bits();
    (1..=128).contains(&bits) && known_zeros(value) >> (bits - 1) == 1
}

struct Search<'m> {
    guesses: FxHashMap<Value<'m>, u128>,
    budget: u32,
}

fn low_bits(count: u32) -> u128 {
    u128::MAX.checked_shr(128u32.saturating_sub(count)).unwrap_or(0)
}

impl<'m> Search<'m> {
    fn zeros(&mut self, value: Value<'m>) -> u128 {
        let (ty, bits) = (value.ty(), value.ty().scalar_bits());
        if !ty.is_int() || ty.is_vector() || bits > 128 {
            return 0;
        }
        let known = value.const_bits().map(|bits| !bits).or(self.guesses.get(&value).copied());
        known.or_else(|| self.compute(value, bits)).unwrap_or(0) & low_bits(bits)
    }

    fn compute(&mut self, value: Value<'m>, bits: u32) -> Option<u128> {
        self.budget = self.budget.checked_sub(1)?;
        let inst = value.as_inst()?;
        Some(match inst.kind() {
            InstKind::Binary { op, lhs, rhs } => {
                let zeros = [lhs, rhs].map(|operand| self.zeros(operand));
                binary(op, zeros, rhs.const_u64(), bits, inst.flags().contains(Flags::NSW))
            }
            InstKind::Cast { op: CastOp::Trunc, value, .. } => self.zeros(value),
            InstKind::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), value, .. } => {
                let (zeros, from) = (self.zeros(value), value.ty().scalar_bits());
                let fills_zeros = op == CastOp::ZExt || zeros >> (from - 1) == 1;
                if fills_zeros { zeros | !low_bits(from) } else { zeros }
            }
            InstKind::Select { then, otherwise, .. } => self.zeros(then) & self.zeros(otherwise),
            InstKind::Phi { incoming, .. } => {
                let mut guess = low_bits(bits);
                loop {
                    self.guesses.insert(value, guess);
                    let agreed = incoming.iter().fold(guess, |all, it| all & self.zeros(it.0));
                    if std::mem::replace(&mut guess, agreed) == agreed {
                        break;
                    }
                }
                // It may rest on the guess for an outer phi, which may yet be weakened.
                self.guesses.remove(&value);
                guess
            }
            InstKind::Call { args, .. } => {
                let sign = 1 << (bits - 1);
                match inst.intrinsic()? {
                    "llvm.ctpop" | "llvm.ctlz" | "llvm.cttz" => !low_bits(bits.ilog2() + 1),
                    "llvm.smin" | "llvm.umax" => self.zeros(args[0]) & self.zeros(args[1]),
                    "llvm.smax" | "llvm.umin" => {
                        let (x, y) = (self.zeros(args[0]), self.zeros(args[1]));
                        x & y | (x | y) & sign
                    }
                    _ => 0,
                }
            }
            _ => 0,
        })
    }
}

fn binary(op: BinaryOp, [x, y]: [u128; 2], by: Option<u64>, bits: u32, no_wrap: bool) -> u128 {
    let sign = 1 << (bits - 1);
    // The low bits that are zero, and the bits that the magnitude may take.
    let [x_low, y_low] = [x, y].map(u128::trailing_ones);
    let [x_size, y_size] = [x, y].map(|zeros| 128 - (!zeros & low_bits(bits)).leading_zeros());
    let within = |low: u32, size: u32| low_bits(low) | !low_bits(size);
    let kept_sign = if no_wrap { x & y & sign } else { 0 };
    match (op, by.filter(|&by| by < bits.into())) {
        (BinaryOp::And, _) => x | y,
        (BinaryOp::Or | BinaryOp::Xor, _) => x & y,
        (BinaryOp::Add, _) => within(x_low.min(y_low), x_size.max(y_size) + 1) | kept_sign,
        (BinaryOp::Sub, _) => low_bits(x_low.min(y_low)),
        (BinaryOp::Mul, _) => within(x_low + y_low, x_size + y_size) | kept_sign,
        (BinaryOp::Shl, Some(by)) => {
            x << by | low_bits(by as u32) | if no_wrap { x & sign } else { 0 }
        }
        (BinaryOp::Shl, None) => low_bits(x_low),
        (BinaryOp::LShr, Some(by)) => x >> by | !low_bits(bits - by as u32),
        (BinaryOp::LShr | BinaryOp::UDiv | BinaryOp::AShr, _) => !low_bits(x_size),
        (BinaryOp::URem, _) => !low_bits(x_size.min(y_size)),
        (BinaryOp::SDiv, _) => x & y & sign,
        (BinaryOp::SRem, _) => x & sign,
        _ => 0,
    }
}
