//! Computes strided values on scalars: lane 0's value and, where the stride is only likely, a test
//! that it holds. Each case here answers one of the analysis's rules.

use ir_core::internal::{Shape, Stride};
use ir_core::{BinaryOp, CastOp, Flags, Inst, InstKind, IntPredicate, Value};

use super::wide::Affine;
use super::{Emitter, Wide};

/// A value's first and last lane as 64-bit integers, between which the active lanes lie in order.
struct Span<'m> {
    first: Value<'m>,
    last: Value<'m>,
    /// Whether to compare and divide them as signed.
    signed: bool,
}

/// The conditions under which a stride holds.
type Tests<'m> = Vec<Value<'m>>;

impl<'m> Emitter<'_, 'm> {
    pub(super) fn strided(&mut self, inst: Inst<'m>, stride: Stride) -> Wide<'m> {
        let (b, mut tests) = (self.b, Tests::new());
        if let InstKind::Select { cond, then, otherwise } = inst.kind()
            && !self.uniformity.is_threshold(cond)
            && self.uniformity.shape(then).meet(self.uniformity.shape(otherwise)) != Shape::Varying
        {
            let (shape, cond) = (Shape::Strided(stride), self.uniform(cond).unwrap_or(cond));
            let [then, otherwise] =
                [then, otherwise].map(|arm| self.wide(arm).parts(b, shape, self.lanes));
            return Wide::from_parts(
                shape,
                then.into_iter().zip(otherwise).map(|(x, y)| b.select(cond, x, y)).collect(),
            );
        }
        let (base, extended) = self.bases(inst, stride, &mut tests);
        let extended = [false, true]
            .map(|signed| extended[usize::from(signed)].filter(|_| stride.extends(signed)));
        let mut affine = Affine { step: stride.step, base, extended, doubt: None };
        if !stride.certain {
            let holds = tests
                .into_iter()
                .reduce(|all, test| b.and(all, test))
                .unwrap_or(b.module().const_bool(true));
            affine.doubt = Some((holds, self.varying(inst)[0]));
        }
        Wide::Strided(affine)
    }

    /// Emits the instructions that a steady chunk settles, and gives the test that it must pass.
    pub(super) fn settle(&mut self, foreseen: &[Inst<'m>]) -> Value<'m> {
        let (b, mut tests) = (self.b, Tests::new());
        let yes = b.module().const_bool(true);
        for &inst in foreseen {
            if self.uniformity.is_threshold(*inst) {
                let agreed = self.agreed(*inst, &mut tests);
                self.values.insert(*inst, Wide::Uniform(agreed));
                continue;
            }
            self.instruction(inst);
            if let Some(Wide::Strided(affine)) = self.values.get_mut(&inst)
                && let Some((holds, _)) = affine.doubt
            {
                tests.push(holds);
                affine.doubt = Some((yes, affine.spread(b, self.lanes)));
            }
        }
        // What no lane would have run may be poison, which must not spoil the other tests.
        let open = tests.into_iter().filter(|&test| test != yes);
        open.fold(yes, |all, test| b.and(all, b.freeze(test)))
    }

    /// The result of a threshold comparison in all lanes, adding a test that they agree.
    fn agreed(&self, threshold: Value<'m>, tests: &mut Tests<'m>) -> Value<'m> {
        use IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        let Some(InstKind::ICmp { pred: predicate, lhs, rhs }) = threshold.operation() else {
            return threshold;
        };
        let (b, x, y) = (self.b, self.affine(lhs, tests), self.affine(rhs, tests));
        let signed = match predicate {
            Eq | Ne => x.extended[1].is_some() && y.extended[1].is_some(),
            _ => matches!(predicate, Sge | Sgt | Sle | Slt),
        };
        let [left, right] = [x, y].map(|side| self.span(side, signed, tests));
        // An inactive lane's extension can be negative.
        let predicate = match predicate {
            Uge if left.signed => Sge,
            Ugt if left.signed => Sgt,
            Ule if left.signed => Sle,
            Ult if left.signed => Slt,
            same => same,
        };
        let ordering = match predicate {
            Eq | Ne if x.step != y.step => {
                tests.extend([b.ne(left.first, right.first), b.ne(left.last, right.last)]);
                left.at_most()
            }
            _ => predicate,
        };
        let at_first = b.icmp(ordering, left.first, right.first);
        tests.push(b.eq(at_first, b.icmp(ordering, left.last, right.last)));
        if ordering == predicate { at_first } else { b.module().const_bool(predicate == Ne) }
    }

    /// An operand's strided form. What that rests on is added to `tests`.
    fn affine(&self, value: Value<'m>, tests: &mut Tests<'m>) -> Affine<'m> {
        if let Wide::Strided(affine) = self.wide(value) {
            tests.extend(affine.doubt.map(|(holds, _)| holds));
            return affine;
        }
        let (b, long, base) = (self.b, self.b.module().i64(), self.uniform(value).unwrap_or(value));
        let extended = [Some(b.convert_unsigned(base, long)), Some(b.convert_signed(base, long))];
        Affine { step: 0, base, extended, doubt: None }
    }

    /// The span of `x`, taken as signed or unsigned, adding a test that it does not wrap if needed.
    fn span(&self, x: Affine<'m>, signed: bool, tests: &mut Tests<'m>) -> Span<'m> {
        let (b, long) = (self.b, self.b.module().i64());
        let extend = |value| {
            if signed { b.convert_signed(value, long) } else { b.convert_unsigned(value, long) }
        };
        let known = x.extended[usize::from(signed)];
        let first = known.unwrap_or_else(|| extend(x.base));
        let span = Span {
            first,
            last: b.add(first, x.step * i64::from(self.lanes - 1)),
            signed: signed || x.base.ty() != long,
        };
        if x.base.ty() == long {
            let (low, high) = span.ordered(x.step);
            tests.push(b.icmp(span.at_most(), low, high));
        } else if known.is_none() {
            tests.push(b.eq(extend(b.trunc(span.last, x.base.ty())), span.last));
        }
        span
    }

    /// The 64-bit base of `x` after extension.
    fn extend(&self, x: Affine<'m>, signed: bool, tests: &mut Tests<'m>) -> Value<'m> {
        if x.base.ty().scalar_bits() == 64 { x.base } else { self.span(x, signed, tests).first }
    }

    /// Lane 0's value, and its extensions, of which those that `stride` lacks mean nothing.
    fn bases(
        &self,
        inst: Inst<'m>,
        stride: Stride,
        tests: &mut Tests<'m>,
    ) -> (Value<'m>, [Option<Value<'m>>; 2]) {
        let (b, ty) = (self.b, inst.ty());
        let narrowed = |wide: Value<'m>| (b.trunc(wide, ty), [Some(wide); 2]);
        match inst.kind() {
            InstKind::Binary { op, lhs, rhs } => {
                let (x, y) = (self.affine(lhs, tests), self.affine(rhs, tests));
                match op {
                    BinaryOp::Add
                    | BinaryOp::Or
                    | BinaryOp::Sub
                    | BinaryOp::Mul
                    | BinaryOp::Shl
                    | BinaryOp::Xor => {
                        let op = if op == BinaryOp::Or { BinaryOp::Add } else { op };
                        let wide =
                            |side: usize| Some(b.binary(op, x.extended[side]?, y.extended[side]?));
                        (
                            b.binary(op, x.base, y.base),
                            [false, true].map(|signed| {
                                stride.extends(signed).then(|| wide(signed.into())).flatten()
                            }),
                        )
                    }
                    _ => narrowed(self.quotient_like(op, x, y, tests)),
                }
            }
            InstKind::Cast { op, value, .. } => {
                let x = self.affine(value, tests);
                match op {
                    CastOp::SExt => narrowed(self.extend(x, true, tests)),
                    CastOp::ZExt => {
                        let by_sign = x.extended[0].is_none()
                            && x.extended[1].is_some()
                            && inst.flags().contains(Flags::NON_NEGATIVE);
                        narrowed(self.extend(x, by_sign, tests))
                    }
                    CastOp::Trunc if value.ty().scalar_bits() == 64 => narrowed(x.base),
                    _ => (b.cast(op, x.base, ty), x.extended),
                }
            }
            InstKind::Gep { source, base, indices } => {
                let mut index = |index: Value<'m>| {
                    self.uniform(index)
                        .unwrap_or_else(|| self.extend(self.affine(index, tests), true, tests))
                };
                let indices: Vec<_> = indices.into_iter().map(&mut index).collect();
                (b.gep(source, self.affine(base, tests).base, &indices), [None; 2])
            }
            InstKind::Freeze { value } => (b.freeze(self.affine(value, tests).base), [None; 2]),
            InstKind::Select { cond, then, otherwise } if self.uniformity.is_threshold(cond) => {
                let cond = self.agreed(cond, tests);
                let arm = |value| {
                    let step = self.uniformity.shape(value).stride().map(|arm| arm.step);
                    (step == Some(stride.step)).then_some(value)
                };
                let mut own = Tests::new();
                let [x, y] = [then, otherwise].map(|v| arm(v).map(|v| self.affine(v, &mut own)));
                // An arm that is not chosen may be poison.
                tests.extend(own.into_iter().map(|test| b.freeze(test)));
                if let (Some(x), Some(y)) = (x, y) {
                    let wide =
                        |side: usize| Some(b.select(cond, x.extended[side]?, y.extended[side]?));
                    return (b.select(cond, x.base, y.base), [wide(0), wide(1)]);
                }
                tests.push(if x.is_some() { cond } else { b.not(cond) });
                x.or(y).map_or((ty.poison(), [None; 2]), |arm| (arm.base, arm.extended))
            }
            // One arm has a likely stride, which holds only if that arm is chosen.
            InstKind::Select { cond, then, otherwise } => {
                let cond = self.uniform(cond).unwrap_or(cond);
                let is_then = self.uniformity.shape(then).stride().is_some_and(|arm| !arm.certain);
                let x = self.affine(if is_then { then } else { otherwise }, &mut Tests::new());
                let holds = x.doubt.map_or(b.module().const_bool(true), |(holds, _)| holds);
                tests.push(if is_then {
                    b.select(cond, holds, false)
                } else {
                    b.select(cond, false, holds)
                });
                (x.base, x.extended)
            }
            _ => narrowed(self.unclamped(inst, tests)),
        }
    }

    /// The 64-bit base of a mask, a right shift, a quotient or a remainder of `x`.
    fn quotient_like(
        &self,
        op: BinaryOp,
        x: Affine<'m>,
        y: Affine<'m>,
        tests: &mut Tests<'m>,
    ) -> Value<'m> {
        let (b, long) = (self.b, self.b.module().i64());
        let signed = matches!(op, BinaryOp::AShr | BinaryOp::SDiv | BinaryOp::SRem);
        let operand = y.extended[usize::from(signed)].unwrap_or(y.base);
        if op == BinaryOp::And {
            let first = b.and(b.zext(x.base, long), operand);
            tests.push(b.ule(b.add(first, x.step * i64::from(self.lanes - 1)), operand));
            return first;
        }
        let span = self.span(x, signed, tests);
        if matches!(op, BinaryOp::LShr | BinaryOp::AShr) {
            let shift = |value| {
                b.binary(if span.signed { BinaryOp::AShr } else { BinaryOp::LShr }, value, operand)
            };
            if operand.const_u64().is_some_and(|by| x.step % (1 << by) != 0) {
                tests.push(b.eq(shift(span.first), shift(span.last)));
            }
            return shift(span.first);
        }
        // An inactive lane 0 must not trap, so only positive divisors take this way.
        let divisor = b.max(b.freeze(operand), 1);
        let divide = |value| {
            b.binary(if span.signed { BinaryOp::SDiv } else { BinaryOp::UDiv }, value, divisor)
        };
        let quotient = divide(span.first);
        tests.extend([b.eq(divisor, operand), b.eq(quotient, divide(span.last))]);
        if matches!(op, BinaryOp::UDiv | BinaryOp::SDiv) {
            quotient
        } else {
            b.sub(span.first, b.mul(quotient, divisor))
        }
    }

    /// The 64-bit base of a minimum, a maximum, a magnitude or a saturating difference, which holds
    /// if no lane passes the bound.
    fn unclamped(&self, inst: Inst<'m>, tests: &mut Tests<'m>) -> Value<'m> {
        let (name, args) = (inst.intrinsic().unwrap_or_default(), inst.args());
        let signed = !name.starts_with("llvm.u");
        let (value, bound) = match self.uniform(args[0]) {
            Some(_) => (args[1], args[0]),
            None if name == "llvm.abs" => (args[0], inst.ty().zero()),
            None => (args[0], args[1]),
        };
        let (x, bound) = (self.affine(value, tests), self.affine(bound, tests));
        let bound = bound.extended[usize::from(signed)].unwrap_or(bound.base);
        let span = self.span(x, signed, tests);
        let (low, high) = span.ordered(x.step);
        let (lesser, greater) = if name.ends_with("min") { (high, bound) } else { (bound, low) };
        tests.push(self.b.icmp(span.at_most(), lesser, greater));
        if name == "llvm.usub.sat" { self.b.sub(span.first, bound) } else { span.first }
    }
}

impl<'m> Span<'m> {
    fn ordered(&self, step: i64) -> (Value<'m>, Value<'m>) {
        if step >= 0 { (self.first, self.last) } else { (self.last, self.first) }
    }

    fn at_most(&self) -> IntPredicate {
        if self.signed { IntPredicate::Sle } else { IntPredicate::Ule }
    }
}
