//! Arithmetic on integers made of 32-bit limbs, lowest first.

use crate::{BinaryOp, Builder, IntPredicate, Type, Value};

const TWO_TO_32: f64 = (1u64 << 32) as f64;

/// Emits arithmetic on integers that are lists of `i32` values, lowest first.
pub struct Limbs<'a, 'm> {
    /// Where the code goes.
    pub b: &'a Builder<'m>,
    /// Whether it may multiply and divide in `i64`.
    pub has_int64: bool,
}

impl<'m> Limbs<'_, 'm> {
    /// Signed operands must fill their top limb. The result may have junk above the true width.
    pub fn binary(&self, op: BinaryOp, x: &[Value<'m>], y: &[Value<'m>]) -> Option<Vec<Value<'m>>> {
        use BinaryOp::*;
        let b = self.b;
        Some(match op {
            _ if op.is_float() => return None,
            SRem => self.subtract(x, &self.binary(Mul, &self.binary(SDiv, x, y)?, y)?),
            _ if x.len() == 1 => vec![b.binary(op, x[0], y[0])],
            And | Or | Xor => x.iter().zip(y).map(|(&x, &y)| b.binary(op, x, y)).collect(),
            Add => self.add(x, y),
            Sub => self.subtract(x, y),
            Mul => self.multiply(x, y),
            Shl | LShr | AShr => self.shift(op, x, y[0]),
            UDiv => self.divide(x, y).0,
            URem => self.divide(x, y).1,
            _ => {
                let [x_is_negative, y_is_negative] = [x, y].map(|it| self.is_negative(it));
                let (x, y) = (self.negate_if(x_is_negative, x), self.negate_if(y_is_negative, y));
                self.negate_if(b.xor(x_is_negative, y_is_negative), &self.divide(&x, &y).0)
            }
        })
    }

    fn zero(&self) -> Value<'m> {
        self.b.module().i32().zero()
    }

    fn bit(&self, cond: Value<'m>) -> Value<'m> {
        self.b.zext(cond, self.b.module().i32())
    }

    fn add(&self, x: &[Value<'m>], y: &[Value<'m>]) -> Vec<Value<'m>> {
        let (b, mut carry) = (self.b, None);
        let add_limb = |(&x, &y)| {
            let partial = b.add(x, y);
            let sum = carry.map_or(partial, |carry| b.add(partial, self.bit(carry)));
            let wrapped = b.ult(partial, x);
            carry =
                Some(if carry.is_some() { b.or(wrapped, b.ult(sum, partial)) } else { wrapped });
            sum
        };
        x.iter().zip(y).map(add_limb).collect()
    }

    fn subtract(&self, x: &[Value<'m>], y: &[Value<'m>]) -> Vec<Value<'m>> {
        let borrow = |at| self.bit(self.compare(IntPredicate::Ult, &x[..at], &y[..at]));
        let limb = |at| self.b.sub(x[at], y[at]);
        (0..x.len())
            .map(|at| if at == 0 { limb(0) } else { self.b.sub(limb(at), borrow(at)) })
            .collect()
    }

    fn multiply(&self, x: &[Value<'m>], y: &[Value<'m>]) -> Vec<Value<'m>> {
        let mut product = vec![self.zero(); x.len()];
        for (i, j) in (0..x.len()).flat_map(|i| (0..x.len() - i).map(move |j| (i, j))) {
            if x[i].is_zero() || y[j].is_zero() {
                continue;
            }
            let mut term = vec![self.zero(); x.len() - i - j];
            term[0] = self.b.mul(x[i], y[j]);
            if let Some(high) = term.get_mut(1) {
                *high = self.multiply_high(x[i], y[j]);
            }
            let sum = self.add(&product[i + j..], &term);
            product[i + j..].copy_from_slice(&sum);
        }
        product
    }

    fn multiply_high(&self, x: Value<'m>, y: Value<'m>) -> Value<'m> {
        let b = self.b;
        if self.has_int64 {
            let wide = b.module().i64();
            return self.halves(b.mul(b.zext(x, wide), b.zext(y, wide)))[1];
        }
        let [(x0, x1), (y0, y1)] = [x, y].map(|it| (b.and(it, 0xffff), b.lshr(it, 16)));
        let first = b.add(b.mul(x1, y0), b.lshr(b.mul(x0, y0), 16));
        let second = b.add(b.mul(x0, y1), b.and(first, 0xffff));
        b.add(b.add(b.mul(x1, y1), b.lshr(first, 16)), b.lshr(second, 16))
    }

    /// Moves whole limbs by each bit of the count in turn, and then the bits within them.
    fn shift(&self, op: BinaryOp, x: &[Value<'m>], by: Value<'m>) -> Vec<Value<'m>> {
        let (b, left) = (self.b, op == BinaryOp::Shl);
        let fill = if op == BinaryOp::AShr { b.ashr(x[x.len() - 1], 31) } else { self.zero() };
        let from = |limbs: &[Value<'m>], at: usize, distance: usize| {
            let source = if left { at.checked_sub(distance) } else { Some(at + distance) };
            source.and_then(|source| limbs.get(source).copied()).unwrap_or(fill)
        };
        let mut limbs = x.to_vec();
        for distance in (0..).map(|power| 1 << power).take_while(|&distance| distance < x.len()) {
            let moved: Vec<_> = (0..x.len()).map(|at| from(&limbs, at, distance)).collect();
            limbs = self.select(b.ne(b.and(by, 32 * distance), 0), &moved, &limbs);
        }
        let bits = b.and(by, 31);
        if bits.is_zero() {
            return limbs;
        }
        let (own, other) =
            if left { (BinaryOp::Shl, BinaryOp::LShr) } else { (BinaryOp::LShr, BinaryOp::Shl) };
        let spill = |neighbour| match bits.const_u64() {
            Some(bits) => b.binary(other, neighbour, 32 - bits),
            None => b.binary(other, b.binary(other, neighbour, 1), b.xor(bits, 31)),
        };
        (0..x.len())
            .map(|at| b.or(b.binary(own, limbs[at], bits), spill(from(&limbs, at, 1))))
            .collect()
    }

    /// The unsigned quotient and remainder. Operands that fit one limb take one instruction.
    fn divide(&self, x: &[Value<'m>], y: &[Value<'m>]) -> (Vec<Value<'m>>, Vec<Value<'m>>) {
        let (b, count) = (self.b, x.len());
        let upper = x[1..].iter().chain(&y[1..]).fold(self.zero(), |all, &limb| b.or(limb, all));
        let short = || {
            let pad = |low| self.resize(&[low], 32 * count as u32, false);
            // The divisor's low limb can be a constant zero, which would fold to poison.
            let divisor = b.select(b.eq(y[0], 0), 1, y[0]);
            [pad(b.udiv(x[0], divisor)), pad(b.urem(x[0], divisor))].concat()
        };
        let long = || match self.has_int64 && count == 2 {
            true => {
                let (x, y) = (self.join(x), self.join(y));
                [self.halves(b.udiv(x, y)), self.halves(b.urem(x, y))].concat()
            }
            false => self.divide_bit_by_bit(x, y),
        };
        let mut both = b.if_else(b.eq(upper, 0), short, long);
        let remainder = both.split_off(count);
        (both, remainder)
    }

    /// Restoring division, where the dividend leaves one end of a register as the quotient enters.
    fn divide_bit_by_bit(&self, x: &[Value<'m>], y: &[Value<'m>]) -> Vec<Value<'m>> {
        let (b, count) = (self.b, x.len());
        let start = [x.to_vec(), vec![self.zero(); count + 1]].concat();
        let mut end = b.do_while(&start, |state| {
            let (register, round) = (&state[..2 * count], b.add(state[2 * count], 1));
            let mut next = self.shift(BinaryOp::Shl, register, b.module().i32().const_int(1));
            let rest = next.split_off(count);
            let fits = b.or(self.is_negative(register), self.compare(IntPredicate::Uge, &rest, y));
            next[0] = b.or(next[0], self.bit(fits));
            next.extend(self.select(fits, &self.subtract(&rest, y), &rest));
            next.push(round);
            (b.ult(round, 32 * count), next)
        });
        end.pop();
        end
    }

    /// Compares numbers of equal length. Signed ones must fill their top limb.
    pub fn compare(&self, pred: IntPredicate, x: &[Value<'m>], y: &[Value<'m>]) -> Value<'m> {
        use IntPredicate::*;
        let (b, top) = (self.b, x.len() - 1);
        let by_top = b.icmp(pred, x[top], y[top]);
        if top == 0 {
            return by_top;
        }
        let unsigned =
            [(Slt, Ult), (Sle, Ule), (Sgt, Ugt), (Sge, Uge)].into_iter().find(|it| it.0 == pred);
        let by_rest = self.compare(unsigned.map_or(pred, |it| it.1), &x[..top], &y[..top]);
        b.select(b.eq(x[top], y[top]), by_rest, by_top)
    }

    /// `x` if `cond` holds, and `y` otherwise.
    pub fn select(&self, cond: Value<'m>, x: &[Value<'m>], y: &[Value<'m>]) -> Vec<Value<'m>> {
        match cond.const_u64() {
            Some(known) => if known == 1 { x } else { y }.to_vec(),
            None => x.iter().zip(y).map(|(&x, &y)| self.b.select(cond, x, y)).collect(),
        }
    }

    fn is_negative(&self, x: &[Value<'m>]) -> Value<'m> {
        self.b.lt(x[x.len() - 1], 0)
    }

    fn negate_if(&self, cond: Value<'m>, x: &[Value<'m>]) -> Vec<Value<'m>> {
        self.select(cond, &self.subtract(&vec![self.zero(); x.len()], x), x)
    }

    /// Fills the top limb with the sign of a number of this width.
    pub fn sign_extend(&self, x: &[Value<'m>], width: u32) -> Vec<Value<'m>> {
        self.change_top(x, width, |top, unused| self.b.ashr(self.b.shl(top, unused), unused))
    }

    /// Clears the bits above this width.
    pub fn truncate(&self, x: &[Value<'m>], width: u32) -> Vec<Value<'m>> {
        self.change_top(x, width, |top, unused| self.b.and(top, u32::MAX >> unused))
    }

    fn change_top(
        &self,
        x: &[Value<'m>],
        width: u32,
        change: impl Fn(Value<'m>, u32) -> Value<'m>,
    ) -> Vec<Value<'m>> {
        let (mut limbs, unused) = (x.to_vec(), 32 * x.len() as u32 - width);
        if let Some(top) = limbs.last_mut().filter(|_| unused > 0) {
            *top = change(*top, unused);
        }
        limbs
    }

    /// As many limbs as this width takes.
    pub fn resize(&self, x: &[Value<'m>], width: u32, signed: bool) -> Vec<Value<'m>> {
        let fill = || if signed { self.b.ashr(x[x.len() - 1], 31) } else { self.zero() };
        (0..width.div_ceil(32) as usize).map(|at| x.get(at).copied().unwrap_or_else(fill)).collect()
    }

    /// Rounds once. `None` for more than two limbs.
    pub fn to_float(&self, x: &[Value<'m>], ty: Type<'m>, signed: bool) -> Option<Value<'m>> {
        let b = self.b;
        let convert = |limb, signed| {
            if signed { b.convert_signed(limb, ty) } else { b.convert_unsigned(limb, ty) }
        };
        Some(match *x {
            [only] => convert(only, signed),
            [low, high] if ty.scalar_bits() == 64 => {
                b.add(b.mul(convert(high, signed), TWO_TO_32), convert(low, false))
            }
            [_, _] if signed => {
                let is_negative = self.is_negative(x);
                let magnitude = self.to_float(&self.negate_if(is_negative, x), ty, false)?;
                b.select(is_negative, b.neg(magnitude), magnitude)
            }
            [_, high] => {
                // The leading 32 bits round as the whole does, if the last says whether more follow.
                let zeros = b.elementwise("llvm.ctlz", &[high, b.module().const_bool(false)]);
                let moved = self.shift(BinaryOp::Shl, x, zeros);
                let leading = convert(b.or(moved[1], self.bit(b.ne(moved[0], 0))), false);
                b.mul(leading, b.bitcast(b.shl(b.sub(127 + 32, zeros), 23), ty))
            }
            _ => return None,
        })
    }

    /// Rounds towards zero. `None` for more than 64 bits.
    pub fn of_float(&self, x: Value<'m>, width: u32, signed: bool) -> Option<Vec<Value<'m>>> {
        let (b, int) = (self.b, self.b.module().i32());
        if width <= 32 {
            return Some(vec![if signed {
                b.convert_signed(x, int)
            } else {
                b.convert_unsigned(x, int)
            }]);
        }
        let magnitude = b.abs(x);
        let high = b.elementwise("llvm.floor", &[b.mul(magnitude, 1.0 / TWO_TO_32)]);
        let limbs =
            [b.sub(magnitude, b.mul(high, TWO_TO_32)), high].map(|it| b.convert_unsigned(it, int));
        (width <= 64)
            .then(|| if signed { self.negate_if(b.lt(x, 0.0), &limbs) } else { limbs.to_vec() })
    }

    /// Two limbs as a native 64-bit integer.
    pub fn join(&self, x: &[Value<'m>]) -> Value<'m> {
        let (b, wide) = (self.b, self.b.module().i64());
        b.or(b.zext(x[0], wide), b.shl(b.zext(x[1], wide), 32))
    }

    /// A native 64-bit integer as two limbs.
    pub fn halves(&self, wide: Value<'m>) -> Vec<Value<'m>> {
        [wide, self.b.lshr(wide, 32)].map(|it| self.b.trunc(it, self.b.module().i32())).to_vec()
    }
}
