//! Which instructions a target cannot run, and the code that stands in for each.

use ir_core::kernel::MathFn;
use ir_core::{BinaryOp, CastOp, Flags, FloatPredicate, Inst, InstKind, Op, Type, TypeKind, Value};

use super::emitter::{Emitter, Placement};
use super::inverse_trigonometry::{self as inverse, Unit};
use super::lanes::Float;
use super::power::{self, Care};
use super::{
    exponential, fused, half, logarithm, remainder, representation, special, trigonometry,
};
use crate::Capabilities;

/// What to compute. Arguments and results of type `half` are converted around it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Recipe {
    Math(MathFn),
    /// A power with [`Flags::APPROX`].
    Relaxed(MathFn),
    /// A power whose exponent is the constant 2.
    Square,
    /// Two functions of one argument, in a struct.
    Pair(MathFn, MathFn),
    Modf,
    Round(Rounding),
    Fma,
    /// The lesser of two numbers, ignoring NaN.
    Least,
    Greatest,
    /// The rest are LLVM's own operations, on `half`.
    Binary(BinaryOp),
    Compare(FloatPredicate),
    Cast(CastOp),
    Intrinsic(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rounding {
    Even,
    Away,
    Floor,
    Ceil,
    Trunc,
}

pub(super) fn is_half(ty: Type<'_>) -> bool {
    ty.scalar().kind() == TypeKind::Float(16)
}

impl Recipe {
    /// The recipe for `inst` and its arguments, unless the target can run it as it is.
    pub(super) fn of<'m>(inst: Inst<'m>, target: &Capabilities) -> Option<(Self, Vec<Value<'m>>)> {
        let soft = |ty| is_half(ty) && !target.half_conversions;
        match inst.kind() {
            InstKind::Binary { op: BinaryOp::FRem, lhs, rhs } => {
                Some((Self::Math(MathFn::Fmod), vec![lhs, rhs]))
            }
            InstKind::Binary { op, lhs, rhs } if soft(lhs.ty()) => {
                Some((Self::Binary(op), vec![lhs, rhs]))
            }
            InstKind::FCmp { pred, lhs, rhs } if soft(lhs.ty()) => {
                Some((Self::Compare(pred), vec![lhs, rhs]))
            }
            InstKind::Cast { op, value, to } if op != CastOp::BitCast => {
                // No instruction rounds a `double` to `half` in one step.
                let from_double = op == CastOp::FpTrunc && value.ty().scalar_bits() == 64;
                let needed = soft(value.ty()) || soft(to) || (from_double && is_half(to));
                needed.then(|| (Self::Cast(op), vec![value]))
            }
            InstKind::Call { args, .. } if args.first().is_some_and(|x| x.ty().is_float()) => {
                let recipe = match inst.op() {
                    Some(Op::Math(function)) => Self::Math(function),
                    _ => Self::of_intrinsic(inst.intrinsic()?, args[0].ty(), target)?,
                };
                Some((recipe.specialized(inst, &args), args))
            }
            _ => None,
        }
    }

    fn of_intrinsic(name: &'static str, ty: Type<'_>, target: &Capabilities) -> Option<Self> {
        let soft = is_half(ty) && !target.half_conversions;
        let rounding = |how| (soft || !target.rounding).then_some(Self::Round(how));
        match name.strip_prefix("llvm.")? {
            "floor" => rounding(Rounding::Floor),
            "ceil" => rounding(Rounding::Ceil),
            "trunc" => rounding(Rounding::Trunc),
            "roundeven" | "rint" | "nearbyint" => rounding(Rounding::Even),
            "lrint" | "llrint" => Some(Self::Round(Rounding::Even)),
            "round" | "lround" | "llround" => Some(Self::Round(Rounding::Away)),
            "fma" => (is_half(ty) || !target.fma).then_some(Self::Fma),
            "fmuladd" | "canonicalize" => is_half(ty).then_some(Self::Intrinsic(name)),
            "powi" => Some(Self::Math(MathFn::Pown)),
            "sincos" => Some(Self::Pair(MathFn::Sin, MathFn::Cos)),
            "sincospi" => Some(Self::Pair(MathFn::Sinpi, MathFn::Cospi)),
            "frexp" => Some(Self::Pair(MathFn::FrexpFraction, MathFn::FrexpExponent)),
            "modf" => Some(Self::Modf),
            // LLVM calls the C library for these even where it can convert.
            "minnum" | "minimumnum" => is_half(ty).then_some(Self::Least),
            "maxnum" | "maximumnum" => is_half(ty).then_some(Self::Greatest),
            "sqrt" | "minimum" | "maximum" | "fptosi.sat" | "fptoui.sat" => {
                soft.then_some(Self::Intrinsic(name))
            }

            other => MathFn::from_name(other).map(Self::Math),
        }
    }

    fn specialized(self, call: Inst<'_>, args: &[Value<'_>]) -> Self {
        let exponent = args.get(1).map(|&y| y.const_splat().unwrap_or(y));
        match (self, exponent) {
            (Self::Math(MathFn::Pow), Some(y)) if y.const_f64() == Some(2.0) => Self::Square,
            (Self::Math(MathFn::Pown), Some(n)) if n.const_i64() == Some(2) => Self::Square,
            (Self::Math(function @ (MathFn::Pow | MathFn::Powr)), _)
                if call.flags().contains(Flags::APPROX) =>
            {
                Self::Relaxed(function)
            }
            _ => self,
        }
    }

    /// A name that no other recipe has.
    pub(super) fn name(self) -> String {
        match self {
            Self::Math(function) => function.name().to_owned(),
            _ => format!("{self:?}").to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_"),
        }
    }

    pub(super) fn placement(self) -> Placement {
        match self {
            Self::Math(MathFn::Tgamma | MathFn::Lgamma) => Placement::Shared,
            _ => Placement::Inline,
        }
    }

    /// Emits the code, unless this is a function that the library lacks.
    pub(super) fn emit<'a>(
        self,
        emitter: &'a Emitter<'a>,
        args: &[Value<'a>],
        result: Type<'a>,
    ) -> Option<Value<'a>> {
        let b = &emitter.b;
        match self {
            Self::Math(MathFn::Nextafter) => {
                return Some(
                    representation::nextafter(emitter.float(args[0]), emitter.float(args[1])).value,
                );
            }
            Self::Pair(first, second) => {
                let first = Self::Math(first).emit(emitter, args, result.member(0)?)?;
                let second = Self::Math(second).emit(emitter, args, result.member(1)?)?;
                return Some(b.compose(result, &[first, second]));
            }
            _ => {}
        }
        let of_halves = is_half(args[0].ty());
        let widen = |&arg: &Value<'a>| {
            if is_half(arg.ty()) { half::widen(emitter.float(arg)).value } else { arg }
        };
        let args: Vec<_> = args.iter().map(widen).collect();
        let wide = if is_half(result) { result.with_scalar(b.module().f32()) } else { result };
        let finish = |value: Value<'a>, ty: Type<'a>| {
            if is_half(ty) {
                half::narrow(emitter.float(value)).value
            } else {
                b.convert_signed(value, ty)
            }
        };
        let (x, float) = (emitter.float(args[0]), |k: usize| emitter.float(args[k]));
        let value = match self {
            Self::Math(function) => math(function, x, args.get(1).copied())?,
            Self::Relaxed(MathFn::Pow) => power::pow(x, float(1), Care::Relaxed).value,
            Self::Relaxed(_) => power::powr(x, float(1), Care::Relaxed).value,
            Self::Square => (x * x).value,
            Self::Pair(..) => return None,
            Self::Modf => {
                let (whole, ty) = (x.trunc(), result.member(0)?);
                let fraction = x.eq(whole).select(0.0, x - whole).copysign(x);
                return Some(
                    b.compose(result, &[fraction, whole].map(|part| finish(part.value, ty))),
                );
            }
            Self::Round(Rounding::Even) => x.round_even().value,
            Self::Round(Rounding::Away) => x.round().value,
            Self::Round(Rounding::Floor) => x.floor().value,
            Self::Round(Rounding::Ceil) => x.ceil().value,
            Self::Round(Rounding::Trunc) => x.trunc().value,
            Self::Fma if of_halves => fused::fma_of_narrower(x, float(1), float(2)).value,
            Self::Fma => fused::fma(x, float(1), float(2)).value,
            Self::Least => (x.is_nan() | float(1).lt(x)).select(float(1), x).value,
            Self::Greatest => (x.is_nan() | float(1).gt(x)).select(float(1), x).value,
            Self::Binary(op) => b.binary(op, args[0], args[1]),
            Self::Compare(predicate) => b.fcmp(predicate, args[0], args[1]),
            Self::Cast(CastOp::FpTrunc | CastOp::FpExt) => args[0],
            Self::Cast(op) => b.cast(op, args[0], wide),
            Self::Intrinsic(name) => {
                let overloads = if wide.is_int() { vec![wide, x.ty()] } else { vec![wide] };
                b.intrinsic(name, &overloads, wide, &args)
            }
        };
        Some(finish(value, result))
    }
}

fn math<'a>(function: MathFn, x: Float<'a>, second: Option<Value<'a>>) -> Option<Value<'a>> {
    use MathFn::*;
    let emitter = x.emitter;
    let second = second.map_or(x.value, |value| emitter.b.splat_like(value, x.ty()));
    let (y, n) = (emitter.float(second), emitter.int(second));
    let result = match function {
        Acos => inverse::acos(x, Unit::Radians),
        Acospi => inverse::acos(x, Unit::HalfTurns),
        Asin => inverse::asin(x, Unit::Radians),
        Asinpi => inverse::asin(x, Unit::HalfTurns),
        Atan => inverse::atan(x, Unit::Radians),
        Atanpi => inverse::atan(x, Unit::HalfTurns),
        Atan2 => inverse::atan2(x, y, Unit::Radians),
        Atan2pi => inverse::atan2(x, y, Unit::HalfTurns),
        Sin => trigonometry::sin(x),
        Cos => trigonometry::cos(x),
        Tan => trigonometry::tan(x),
        Sinpi => trigonometry::sinpi(x),
        Cospi => trigonometry::cospi(x),
        Tanpi => trigonometry::tanpi(x),
        Exp => exponential::exp(x),
        Exp2 => exponential::exp2(x),
        Exp10 => exponential::exp10(x),
        Expm1 => exponential::expm1(x),
        Sinh => exponential::sinh(x),
        Cosh => exponential::cosh(x),
        Tanh => exponential::tanh(x),
        Log => logarithm::log(x),
        Log2 => logarithm::log2(x),
        Log10 => logarithm::log10(x),
        Log1p => logarithm::log1p(x),
        Asinh => logarithm::asinh(x),
        Acosh => logarithm::acosh(x),
        Atanh => logarithm::atanh(x),
        Pow => power::pow(x, y, Care::Full),
        Powr => power::powr(x, y, Care::Full),
        Pown => power::pown(x, n.resized(32)),
        Rootn => power::rootn(x, n),
        Rsqrt => power::rsqrt(x),
        Cbrt => power::cbrt(x),
        Hypot => power::hypot(x, y),
        Erf => special::erf(x),
        Erfc => special::erfc(x),
        Tgamma => special::tgamma(x),
        Lgamma => special::lgamma(x),
        Fmod => remainder::fmod(x, y),
        Remainder => remainder::remainder(x, y),
        Ldexp => representation::ldexp(x, n),
        Logb => representation::logb(x),
        FrexpFraction => representation::frexp(x).0,
        FrexpExponent => return Some(representation::frexp(x).1.value),
        Ilogb => return Some(representation::ilogb(x).value),
        LgammaSign => return Some(special::lgamma_sign(x).value),
        RemquoQuotient => return Some(remainder::remquo_quotient(x, y).value),
        _ => return None,
    };
    Some(result.value)
}
