//! The partial derivatives of each [`Formula`], and how they are applied.
//!
//! A partial is a short list of steps rather than one number, so that a sum costs no product and
//! the two operands of a quotient share one division. The same steps serve tangents and adjoints.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use ir_core::kernel::MathFn;
use ir_core::{Builder, Inst, Op, Type, Value};

use super::Formula;
use crate::Sanitize;
use crate::runtime::abort_if;

#[derive(Clone, Copy, Debug)]
enum Step<'m> {
    Negate,
    Times(Value<'m>),
    Over(Value<'m>),
    /// Zero unless the condition has this value.
    When(Value<'m>, bool),
}

/// A linear map from one operand's derivative to the result's.
#[derive(Clone, Debug)]
pub(crate) struct Partial<'m>(Vec<Step<'m>>);

/// Emits what the partial of `inst`, which is `formula(args)`, for the operand at `index` needs.
pub(crate) fn partial<'m>(
    b: &Builder<'m>,
    inst: Inst<'m>,
    formula: Formula,
    args: &[Value<'m>],
    index: usize,
) -> Partial<'m> {
    use Step::*;
    let (x, y, result) = (args[0], args[args.len().min(2) - 1], *inst);
    let sign = |v: Value<'m>| b.elementwise("llvm.copysign", &[v.ty().const_float(1.0), v]);
    Partial(match (formula, index) {
        (Formula::Flat, _) => vec![Times(x.ty().zero())],
        (Formula::Same | Formula::Add, _) | (Formula::Sub, 0) | (Formula::MulAdd, 2) => vec![],
        (Formula::Neg | Formula::Sub, _) => vec![Negate],
        (Formula::Mul | Formula::MulAdd, _) => vec![Times(args[1 - index])],
        (Formula::Div, 0) => vec![Over(y)],
        (Formula::Div, _) if x == x.ty().const_float(1.0) => {
            vec![Times(result), Times(result), Negate]
        }
        (Formula::Div, _) => vec![Over(y), Times(result), Negate],
        (Formula::Abs, _) => vec![Times(b.select(b.lt(x, 0.0), x.ty().const_float(-1.0), 1.0))],
        (Formula::CopySign, _) => vec![Times(b.mul(sign(x), sign(y)))],
        // On a tie, a maximum credits its first operand and a minimum its second.
        (Formula::Max, _) => vec![When(b.eq(x, result), index == 0)],
        (Formula::Min, _) => vec![When(b.eq(y, result), index == 1)],
        (Formula::Excess, 0) => vec![When(b.gt(x, y), true)],
        (Formula::Excess, _) => vec![When(b.gt(x, y), true), Negate],
        (Formula::Sqrt, _) => vec![Over(b.add(result, result)), When(b.eq(result, 0.0), false)],
        (Formula::Library(function), _) => {
            Library { b, kernel_form: inst.op().is_some() }.steps(function, x, y, result, index)
        }
    })
}

/// Emits math calls in the dialect of the operation that is being differentiated.
struct Library<'a, 'm> {
    b: &'a Builder<'m>,
    kernel_form: bool,
}

impl<'m> Library<'_, 'm> {
    fn call(&self, function: MathFn, args: &[Value<'m>]) -> Value<'m> {
        if self.kernel_form {
            return self.b.op(Op::Math(function), args);
        }
        self.b.elementwise(&format!("llvm.{}", function.name()), args)
    }

    fn steps(
        &self,
        function: MathFn,
        x: Value<'m>,
        y: Value<'m>,
        result: Value<'m>,
        index: usize,
    ) -> Vec<Step<'m>> {
        use MathFn::*;
        use Step::*;
        let (b, ty) = (self.b, x.ty());
        let by = |factor: f64| Times(ty.const_float(factor));
        let call = |function, arg| self.call(function, &[arg]);
        let sqrt = |v| b.elementwise("llvm.sqrt", &[v]);
        let one_minus_square = |v| b.mul(b.sub(1.0, v), b.add(1.0, v));
        let one_plus_square = |v| b.mad(v, v, 1.0);
        let count = || b.splat_like(b.convert_signed(y, y.ty().with_scalar(ty.scalar())), ty);
        let bell = || Times(call(Exp, b.neg(b.mul(x, x))));
        let (half_turn, in_half_turns) = (by(PI), by(1.0 / PI));
        let base = |function| self.steps(function, x, y, result, index);
        let then = |steps: Vec<Step<'m>>, step| [steps, vec![step]].concat();
        match function {
            Sin => vec![Times(call(Cos, x))],
            Cos => vec![Times(call(Sin, x)), Negate],
            Tan => vec![Times(one_plus_square(result))],
            Sinpi if self.kernel_form => vec![Times(call(Cospi, x)), half_turn],
            Cospi if self.kernel_form => vec![Times(call(Sinpi, x)), by(-PI)],
            Sinpi => vec![Times(call(Cos, b.mul(x, PI))), half_turn],
            Cospi => vec![Times(call(Sin, b.mul(x, PI))), by(-PI)],
            Tanpi => then(base(Tan), half_turn),
            Asin => vec![Over(sqrt(one_minus_square(x)))],
            Acos => then(base(Asin), Negate),
            Atan => vec![Over(one_plus_square(x))],
            Atan2 => {
                let other = if index == 0 { y } else { b.neg(x) };
                vec![Over(b.mad(x, x, b.mul(y, y))), Times(other)]
            }
            Asinpi => then(base(Asin), in_half_turns),
            Acospi => then(base(Acos), in_half_turns),
            Atanpi => then(base(Atan), in_half_turns),
            Atan2pi => then(base(Atan2), in_half_turns),
            Sinh => vec![Times(call(Cosh, x))],
            Cosh => vec![Times(call(Sinh, x))],
            Tanh => vec![Times(one_minus_square(result))],
            Asinh => vec![Over(sqrt(one_plus_square(x)))],
            Acosh => vec![Over(sqrt(b.neg(one_minus_square(x))))],
            Atanh => vec![Over(one_minus_square(x))],
            Exp => vec![Times(result)],
            Exp2 => vec![Times(result), by(LN_2)],
            Exp10 => vec![Times(result), by(LN_10)],
            Expm1 => vec![Times(call(Exp, x))],
            Log => vec![Over(x)],
            Log2 => vec![Over(x), by(1.0 / LN_2)],
            Log10 => vec![Over(x), by(1.0 / LN_10)],
            Log1p => vec![Over(b.add(x, 1.0))],
            Cbrt => vec![Over(b.mul(b.mul(result, result), 3.0))],
            Rsqrt => vec![Times(b.mul(b.mul(result, result), b.mul(result, -0.5)))],
            Rootn => vec![Times(result), Over(b.mul(count(), x))],
            Pow | Powr if index == 1 => {
                vec![Times(b.select(b.eq(result, 0.0), result, b.mul(result, call(Log, x))))]
            }
            Pow | Powr | Pown => {
                let power = if function == Pown { count() } else { y };
                let lower = match function {
                    Pown if !self.kernel_form && !y.ty().is_vector() => {
                        let less = b.sub(b.convert_signed(y, b.module().i32()), 1);
                        b.intrinsic("llvm.powi", &[ty, less.ty()], ty, &[x, less])
                    }
                    _ => self.call(Pow, &[x, b.sub(power, 1.0)]),
                };
                vec![Times(b.select(b.eq(power, 0.0), power, b.mul(power, lower)))]
            }
            Hypot => vec![Over(result), Times([x, y][index]), When(b.eq(result, 0.0), false)],
            Erf => vec![bell(), by(FRAC_2_SQRT_PI)],
            Erfc => vec![bell(), by(-FRAC_2_SQRT_PI)],
            Lgamma => vec![Times(self.digamma(x))],
            Tgamma => vec![Times(b.mul(result, self.digamma(x)))],
            Fmod | Remainder if index == 1 => {
                vec![Times(b.elementwise("llvm.rint", &[b.div(b.sub(result, x), y)]))]
            }
            Ldexp if self.kernel_form => vec![Times(self.call(Ldexp, &[ty.const_float(1.0), y]))],
            Ldexp => vec![Times(call(Exp2, count()))],
            FrexpFraction => vec![Times(b.select(b.eq(x, 0.0), 1.0, b.div(result, x)))],
            Fmod | Remainder | Nextafter => vec![],
            // The rest are step functions, which `Formula::depends_on` keeps away from here.
            _ => vec![by(0.0)],
        }
    }

    /// The derivative of `lgamma`: reflected into `x ≥ ½`, moved up by ten, and then a series.
    fn digamma(&self, x: Value<'m>) -> Value<'m> {
        const SERIES: [f64; 6] =
            [691.0 / 32760.0, -1.0 / 132.0, 1.0 / 240.0, -1.0 / 252.0, 1.0 / 120.0, -1.0 / 12.0];
        let (b, zero) = (self.b, x.ty().zero());
        let reflected = b.lt(x, 0.5);
        let start = b.select(reflected, b.sub(1.0, x), x);
        let skipped = (0..10).fold(zero, |sum, k| b.add(sum, b.div(1.0, b.add(start, k))));
        let far = b.add(start, 10);
        let inverse = b.div(1.0, far);
        let square = b.mul(inverse, inverse);
        let tail = SERIES.into_iter().fold(zero, |sum, term| b.mul(b.add(sum, term), square));
        let asymptote = b.add(b.mad(inverse, -0.5, self.call(MathFn::Log, &[far])), tail);
        let angle = b.mul(b.sub(x, b.elementwise("llvm.rint", &[x])), PI);
        let pole = b.select(reflected, b.div(PI, self.call(MathFn::Tan, &[angle])), zero);
        b.sub(b.sub(asymptote, skipped), pole)
    }
}

/// How partials are multiplied in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arithmetic {
    pub(crate) strong_zero: bool,
    pub(crate) sanitize: Sanitize,
}

impl Arithmetic {
    /// Applies a partial of `inst` to `derivative`, and gives a `to`. With several scalar
    /// derivatives side by side in a vector, the partial applies to each.
    pub(crate) fn apply<'m>(
        self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        partial: &Partial<'m>,
        derivative: Value<'m>,
        to: Type<'m>,
    ) -> Value<'m> {
        let ty = derivative.ty();
        let scaled = partial.0.iter().fold(derivative, |d, &step| match step {
            Step::Negate => b.neg(d),
            Step::Times(factor) => b.mul(d, b.splat_like(factor, ty)),
            Step::Over(divisor) => b.div(d, b.splat_like(divisor, ty)),
            Step::When(cond, true) => b.select(cond, d, ty.zero()),
            Step::When(cond, false) => b.select(cond, ty.zero(), d),
        });
        if !partial.0.iter().any(|step| matches!(step, Step::Times(_) | Step::Over(_))) {
            return b.convert_signed(scaled, to);
        }
        let scaled = match self.strong_zero {
            true => b.select(b.eq(derivative, 0.0), ty.zero(), scaled),
            false => scaled,
        };
        let finite = || b.lt(b.abs(scaled), f64::INFINITY);
        match self.sanitize {
            Sanitize::Off => scaled,
            Sanitize::Zero => b.select(finite(), scaled, ty.zero()),
            Sanitize::Abort => {
                let place = inst.source_loc().map(|loc| format!("{loc}: ")).unwrap_or_default();
                let message = format!("{place}a derivative is not finite\n  at: {inst}");
                abort_if(b, b.not(b.all(finite())), &message);
                scaled
            }
        }
    }
}
