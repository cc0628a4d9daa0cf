//! Random values.

use ir_core::kernel::{SubGroupQuery, WorkItem};
use ir_core::{Axis, BinaryOp, Flags, FloatPredicate, IntPredicate, Op, Type, Value};

use super::Change;
use super::function::Param;
use super::scope::{Company, Flavor, Scope};
use crate::dice::Dice;

/// A value that is still to be made.
#[derive(Clone, Copy)]
pub(super) struct Want<'m> {
    pub(super) ty: Type<'m>,
    pub(super) flavor: Flavor,
    /// How many more levels of operations there may be.
    pub(super) depth: usize,
}

impl<'m> Want<'m> {
    pub(super) fn new(ty: Type<'m>, flavor: Flavor, depth: usize) -> Self {
        Self { ty, flavor, depth }
    }

    /// An operand of type `ty`.
    pub(super) fn operand(self, ty: Type<'m>) -> Self {
        Self { ty, depth: self.depth.saturating_sub(1), ..self }
    }

    pub(super) fn uniform(self) -> Self {
        Self { flavor: Flavor::Uniform, ..self }
    }
}

type Rule<'a, 'm> = fn(&Scope<'a, 'm>, &Dice, Want<'m>) -> Value<'m>;

const CHANGES: [Change; 4] = [Change::Drop, Change::One, Change::Inner(0), Change::Inner(1)];

impl<'a, 'm> Scope<'a, 'm> {
    pub(super) fn value(&self, dice: &Dice, mut want: Want<'m>) -> Value<'m> {
        let ty = want.ty;
        match self.plan.editor.change(dice, &CHANGES[..if want.depth == 0 { 2 } else { 4 }]) {
            Some(Change::Drop) => return ty.zero(),
            Some(Change::One) => return ty.const_int(1),
            Some(Change::Inner(part)) => return self.value(&dice.part(part), want.operand(ty)),
            None => {}
        }
        if want.flavor == Flavor::Varying {
            want.flavor =
                dice.weighted(&[(6, want.flavor), (1, Flavor::Uniform), (1, Flavor::Affine)]);
        }
        if ty.is_bool() {
            return self.condition(dice, want);
        } else if want.depth == 0 || dice.one_in(8) {
            return self.leaf(dice, want);
        } else if want.flavor == Flavor::Affine {
            return self.affine(dice, want);
        }
        let (int, float) = (usize::from(ty.is_int()), usize::from(ty.is_float()));
        let rules: [(usize, Rule<'a, 'm>); 12] = [
            (10 * int, Self::wrapping),
            (3 * int, Self::shift),
            (2 * int, Self::division),
            (4 * int, Self::int_intrinsic),
            (16 * float, Self::float_arithmetic),
            (4, Self::conversion),
            (1, Self::reinterpretation),
            (3, Self::choice),
            (7, Self::loaded),
            (2, Self::guarded_load),
            (if ty.is_vector() { 6 } else { 0 }, Self::assembled),
            (if ty.is_vector() { 0 } else { 1 }, Self::extracted),
        ];
        dice.weighted(&rules)(self, dice, want)
    }

    /// Operand `index` of the value, of its own type.
    pub(super) fn operand(&self, dice: &Dice, index: usize, want: Want<'m>) -> Value<'m> {
        self.value(&dice.part(index), want.operand(want.ty))
    }

    pub(super) fn leaf(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let is_uniform = want.flavor == Flavor::Uniform;
        // Where work-items have parted, a value need only look uniform.
        let counts =
            |holds| !is_uniform || holds == Flavor::Uniform || self.company != Company::Group;
        let counters = self.counters.iter().filter(|it| counts(it.holds));
        let variables = self.variables.iter().filter(|it| match want.flavor {
            Flavor::Varying => true,
            flavor => it.holds == flavor,
        });
        let variable =
            dice.among(variables.chain(counters.filter(|_| want.flavor != Flavor::Affine)));
        let value = match (dice.below(8), variable) {
            (0..4, Some(variable)) => self.b.load(variable.ty, variable.slot),
            _ if !is_uniform => self.own_id(dice, want.flavor),
            (0..7, _) if dice.one_in(2) => return self.constant(dice, want.ty),
            (7, _) => self.shared_id(dice),
            _ => self.param(dice.pick(&[
                Param::Small,
                Param::Small,
                Param::Edge,
                Param::Long,
                Param::Byte,
            ])),
        };
        self.convert(dice, value, want.ty)
    }

    fn own_id(&self, dice: &Dice, flavor: Flavor) -> Value<'m> {
        let axis = if flavor == Flavor::Affine { Axis::X } else { dice.pick(self.axes()) };
        let ty = self.module().int(dice.pick(&[32, 64]));
        match dice.below(7) {
            0 | 1 if self.plan.sees_groups => self.query(WorkItem::LocalId, axis),
            2 if self.plan.sees_groups => self.local_index(ty),
            3 if self.plan.has_sub_groups => {
                self.b.op(Op::SubGroup(dice.pick(SubGroupQuery::ALL)), &[])
            }
            4 | 5 => self.global_index(ty),
            _ => self.query(WorkItem::GlobalId, axis),
        }
    }

    fn shared_id(&self, dice: &Dice) -> Value<'m> {
        use WorkItem::*;
        let queries =
            [GlobalSize, GlobalOffset, GroupId, GroupId, LocalSize, EnqueuedLocalSize, GroupCount];
        let query = dice.pick(&queries[..if self.plan.sees_groups { 7 } else { 2 }]);
        match dice.below(8) {
            0 => self.b.op(Op::WorkDim, &[]),
            1 | 2 => self.plateau(),
            3 => self.query(query, dice.pick(&Axis::ALL)),
            _ => self.query(query, dice.pick(self.axes())),
        }
    }

    fn condition(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        use FloatPredicate as F;
        use IntPredicate::*;
        let b = self.b;
        let of = |scalar| Want { ty: want.ty.with_scalar(scalar), ..want };
        let ints = of(self.int_type(dice));
        let pred = dice.pick(&[Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]);
        match dice.below(10) {
            0 if want.depth > 0 => {
                let op = dice.pick(&[BinaryOp::And, BinaryOp::Or, BinaryOp::Xor]);
                b.binary(op, self.operand(dice, 0, want), self.operand(dice, 1, want))
            }
            1 => {
                let preds = [
                    F::Oeq,
                    F::Ogt,
                    F::Oge,
                    F::Olt,
                    F::Ole,
                    F::One,
                    F::Ord,
                    F::Uno,
                    F::Ult,
                    F::Une,
                ];
                let floats = of(self.float_type(dice));
                b.fcmp(
                    dice.pick(&preds),
                    self.operand(dice, 0, floats),
                    self.operand(dice, 1, floats),
                )
            }
            2 | 3 => b.icmp(pred, self.operand(dice, 0, ints), self.operand(dice, 1, ints)),
            4 | 5 => {
                b.icmp(pred, self.operand(dice, 0, ints), self.operand(dice, 1, ints.uniform()))
            }
            // Most comparisons of random numbers come out the same for all work-items.
            6 | 7 => b.eq(b.and(self.operand(dice, 0, ints), 1 << dice.below(4)), 0),
            _ => b.ult(b.and(self.operand(dice, 0, ints), 15), 1 + dice.below(14)),
        }
    }

    fn wrapping(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        use BinaryOp::*;
        let op = dice.pick(&[Add, Add, Sub, Mul, And, Or, Xor, Xor]);
        self.with_false_promises(dice, op, self.operand(dice, 0, want), self.operand(dice, 1, want))
    }

    /// `lhs op rhs`. A wild kernel may claim that it does not wrap.
    pub(super) fn with_false_promises(
        &self,
        dice: &Dice,
        op: BinaryOp,
        lhs: Value<'m>,
        rhs: Value<'m>,
    ) -> Value<'m> {
        let promise = dice.pick(&[Flags::NSW, Flags::NUW, Flags::all() - Flags::FAST]);
        self.b.binary_flagged(
            op,
            lhs,
            rhs,
            if self.is_reckless(dice) { promise } else { Flags::empty() },
        )
    }

    fn shift(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let op = dice.pick(&[BinaryOp::Shl, BinaryOp::LShr, BinaryOp::AShr]);
        let (value, amount) = (self.operand(dice, 0, want), self.operand(dice, 1, want));
        let limit = (1 << want.ty.scalar_bits().ilog2()) - 1;
        self.b.binary(
            op,
            value,
            if self.is_reckless(dice) { amount } else { self.b.and(amount, limit) },
        )
    }

    fn division(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        if want.ty.scalar_bits() > 64 {
            return self.wrapping(dice, want);
        }
        let b = self.b;
        let op = dice.pick(&[BinaryOp::UDiv, BinaryOp::SDiv, BinaryOp::URem, BinaryOp::SRem]);
        let (top, bottom) = (self.operand(dice, 0, want), self.operand(dice, 1, want));
        if self.is_reckless(dice) {
            return b.binary(op, top, bottom);
        }
        let is_safe = b.ugt(b.add(bottom, 1), 1);
        if dice.one_in(2) || want.ty.is_vector() {
            return b.binary(op, top, b.select(is_safe, bottom, 3));
        }
        b.if_else(is_safe, || vec![b.binary(op, top, bottom)], || vec![top])[0]
    }

    fn int_intrinsic(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        const BINARY: [&str; 8] =
            ["smin", "smax", "umin", "umax", "sadd.sat", "ssub.sat", "uadd.sat", "usub.sat"];
        let (b, module, ty) = (self.b, self.module(), want.ty);
        let operand = |index| self.operand(dice, index, want);
        let call = |names: &[&str], args: &[Value<'m>]| {
            b.elementwise(&format!("llvm.{}", dice.pick(names)), args)
        };
        match dice.below(10) {
            0 => call(&["abs", "ctlz", "cttz"], &[operand(0), module.const_bool(false)]),
            1 if ty.scalar_bits().is_multiple_of(16) => call(&["bswap"], &[operand(0)]),
            2 => call(&["ctpop", "bitreverse"], &[operand(0)]),
            3 if ty.scalar_bits() <= 64 => {
                call(&["fshl", "fshr"], &[operand(0), operand(1), operand(2)])
            }
            4 if ty.scalar_bits() <= 64 => {
                let name = format!(
                    "llvm.{}.with.overflow",
                    dice.pick(&["sadd", "uadd", "usub", "smul", "umul"])
                );
                let pair = module.struct_type(&[ty, ty.with_scalar(module.i1())]);
                let result = b.intrinsic(&name, &[ty], pair, &[operand(0), operand(1)]);
                b.xor(b.extract(result, 0), b.sext(b.extract(result, 1), ty))
            }
            _ => call(&BINARY, &[operand(0), operand(1)]),
        }
    }

    /// Only what IEEE 754 defines to the last bit.
    fn float_arithmetic(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        use BinaryOp::*;
        let b = self.b;
        let operand = |index| self.operand(dice, index, want);
        let number = |index| self.without_nan(operand(index));
        match dice.below(16) {
            0 => b.neg(operand(0)),
            1 | 2 => {
                let name = dice.pick(&["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round"]);
                b.elementwise(&format!("llvm.{name}"), &[operand(0)])
            }
            3 => b.elementwise("llvm.copysign", &[operand(0), number(1)]),
            // Either zero may be chosen, and the sum makes both positive.
            4 => b.add(
                b.elementwise(dice.pick(&["llvm.minnum", "llvm.maxnum"]), &[number(0), number(1)]),
                0.0,
            ),
            5 if self.plan.has_odd_types && !want.ty.is_vector() => {
                b.fma(operand(0), operand(1), operand(2))
            }
            _ => b.binary(dice.pick(&[FAdd, FAdd, FSub, FMul, FMul, FDiv]), operand(0), operand(1)),
        }
    }

    pub(super) fn conversion(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let from = self.any_type(dice);
        self.convert(dice, self.value(&dice.part(0), want.operand(from)), want.ty)
    }

    fn reinterpretation(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let (module, bits) = (self.module(), want.ty.scalar_bits() * want.ty.lanes());
        let scalar =
            dice.pick(&[module.i8(), module.i16(), module.i32(), module.f32(), module.f64()]);
        let from = match (bits / scalar.scalar_bits(), bits % scalar.scalar_bits()) {
            (1, 0) => scalar,
            (lanes @ 2..=4, 0) => scalar.vector(lanes),
            _ => want.ty.as_int(),
        };
        self.b.bitcast(self.without_nan(self.value(&dice.part(0), want.operand(from))), want.ty)
    }

    fn choice(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let (b, bit) = (self.b, self.module().i1());
        let cond_type = if dice.one_in(2) { want.ty.with_scalar(bit) } else { bit };
        let cond = self.value(&dice.part(2), want.operand(cond_type));
        let arm = |index| self.operand(dice, index, want);
        if cond_type.is_vector() || dice.one_in(2) {
            b.select(cond, arm(0), arm(1))
        } else {
            b.if_else(cond, || vec![arm(0)], || vec![arm(1)])[0]
        }
    }

    fn assembled(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let (b, lanes) = (self.b, want.ty.lanes());
        let whole = self.operand(dice, 0, want);
        if dice.one_in(3) {
            let picks: Vec<_> = (0..lanes).map(|_| dice.below(2 * lanes as usize) as u32).collect();
            return b.shuffle(whole, self.operand(dice, 1, want), picks);
        }
        let element = self.value(&dice.part(1), want.operand(want.ty.scalar()));
        b.insert(whole, self.index(&dice.part(2), want.operand(want.ty), lanes.into()), element)
    }

    fn extracted(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let (b, ty, lanes) = (self.b, want.ty, dice.pick(&[2, 3, 4]));
        let vector = self.value(&dice.part(0), want.operand(ty.vector(lanes)));
        if ty.is_int() && dice.one_in(3) {
            let name = format!("llvm.vector.reduce.{}", dice.pick(&["add", "xor", "smax", "umin"]));
            return b.intrinsic(&name, &[vector.ty()], ty, &[vector]);
        }
        b.extract(vector, self.index(&dice.part(1), want.operand(ty), lanes.into()))
    }
}
