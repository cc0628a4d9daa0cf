//! Math, under the names of Rust's own methods, lane by lane and with OpenCL's accuracy.

use super::data::is_unsigned;
use super::{Float, Number, Operand, Scalar, Signed, Val};
use crate::kernel::MathFn;
use crate::{Builder, FloatPredicate, Op};

impl<'k, T: Number> Val<'k, T> {
    /// The lesser value. A NaN is ignored.
    #[track_caller]
    pub fn min(self, other: impl Operand<'k, T>) -> Self {
        self.zip(other, if is_unsigned::<T>() { Builder::umin } else { Builder::min })
    }

    /// The greater value. A NaN is ignored.
    #[track_caller]
    pub fn max(self, other: impl Operand<'k, T>) -> Self {
        self.zip(other, if is_unsigned::<T>() { Builder::umax } else { Builder::max })
    }

    /// `self.max(low).min(high)`. As in OpenCL, and unlike in Rust, a NaN gives `low`.
    #[track_caller]
    pub fn clamp(self, low: impl Operand<'k, T>, high: impl Operand<'k, T>) -> Self {
        self.max(low).min(high)
    }
}

impl<T: Signed> Val<'_, T> {
    /// The magnitude. The least integer stays as it is.
    #[track_caller]
    pub fn abs(self) -> Self {
        self.map(Builder::abs)
    }

    /// 1 or −1, by the sign. An integer 0 gives 0, and a NaN gives NaN.
    #[track_caller]
    pub fn signum(self) -> Self {
        self.map(|b, x| {
            if x.ty().is_int() {
                return b.min(b.max(x, -1), 1);
            }
            b.select(b.ne(x, x), x, b.elementwise("llvm.copysign", &[x.ty().const_int(1), x]))
        })
    }
}

macro_rules! exact {
    ($($name:ident = $intrinsic:literal $doc:literal;)*) => {
        $(#[doc = $doc]
        #[track_caller]
        pub fn $name(self) -> Self {
            self.map(|b, x| b.elementwise($intrinsic, &[x]))
        })*
    };
}

macro_rules! unary {
    ($($name:ident = $function:ident $doc:literal $(alias $alias:literal)?;)*) => {
        $(#[doc = $doc]
        $(#[doc(alias = $alias)])?
        #[track_caller]
        pub fn $name(self) -> Self {
            self.math(MathFn::$function)
        })*
    };
}

macro_rules! binary {
    ($($name:ident($arg:ident: $ty:ty) = $function:ident $doc:literal $(alias $alias:literal)?;)*) => {
        $(#[doc = $doc]
        $(#[doc(alias = $alias)])?
        #[track_caller]
        pub fn $name(self, $arg: impl Operand<'k, $ty>) -> Self {
            self.zip($arg, |b, x, y| b.op(Op::Math(MathFn::$function), &[x, y]))
        })*
    };
}

impl<'k, T: Float> Val<'k, T> {
    exact! {
        sqrt = "llvm.sqrt" "The square root.";
        floor = "llvm.floor" "Rounds down.";
        ceil = "llvm.ceil" "Rounds up.";
        trunc = "llvm.trunc" "Rounds toward zero.";
        round = "llvm.round" "Rounds to the nearest whole number, and halves away from zero.";
        round_ties_even = "llvm.rint" "Rounds to the nearest whole number, and halves to even.";
    }

    unary! {
        rsqrt = Rsqrt "The reciprocal of the square root.";
        cbrt = Cbrt "The cube root.";
        exp = Exp "e to this power.";
        exp2 = Exp2 "2 to this power.";
        exp10 = Exp10 "10 to this power.";
        exp_m1 = Expm1 "`self.exp() - 1`, accurate near zero." alias "expm1";
        ln = Log "The natural logarithm.";
        ln_1p = Log1p "`(self + 1).ln()`, accurate near zero." alias "log1p";
        log2 = Log2 "The logarithm to base 2.";
        log10 = Log10 "The logarithm to base 10.";
        logb = Logb "The exponent, as a float.";
        sin = Sin "The sine.";
        cos = Cos "The cosine.";
        tan = Tan "The tangent.";
        asin = Asin "The arcsine.";
        acos = Acos "The arccosine.";
        atan = Atan "The arctangent.";
        sin_pi = Sinpi "The sine of π times this." alias "sinpi";
        cos_pi = Cospi "The cosine of π times this." alias "cospi";
        tan_pi = Tanpi "The tangent of π times this." alias "tanpi";
        asin_pi = Asinpi "The arcsine, divided by π." alias "asinpi";
        acos_pi = Acospi "The arccosine, divided by π." alias "acospi";
        atan_pi = Atanpi "The arctangent, divided by π." alias "atanpi";
        sinh = Sinh "The hyperbolic sine.";
        cosh = Cosh "The hyperbolic cosine.";
        tanh = Tanh "The hyperbolic tangent.";
        asinh = Asinh "The inverse hyperbolic sine.";
        acosh = Acosh "The inverse hyperbolic cosine.";
        atanh = Atanh "The inverse hyperbolic tangent.";
        erf = Erf "The error function.";
        erfc = Erfc "`1 - self.erf()`, accurate for large values.";
        gamma = Tgamma "The gamma function." alias "tgamma";
    }

    binary! {
        atan2(x: T) = Atan2 "The angle of the point (`x`, `self`).";
        atan2_pi(x: T) = Atan2pi "That angle, divided by π." alias "atan2pi";
        hypot(other: T) = Hypot "The length of the vector (`self`, `other`).";
        powf(power: T) = Pow "This to the `power`." alias "pow";
        powr(power: T) = Powr "This, which is not negative, to the `power`.";
        powi(power: T::With<i32>) = Pown "This to a whole `power`." alias "pown";
        root(degree: T::With<i32>) = Rootn "The root of this `degree`." alias "rootn";
        ldexp(exponent: T::With<i32>) = Ldexp "This times 2 to the `exponent`.";
        next_after(toward: T) = Nextafter "The next float in the direction of `toward`." alias "nextafter";
        remainder(divisor: T) = Remainder "What is left after the nearest multiple of `divisor`.";
    }

    /// `self * factor + term`, rounded once.
    #[doc(alias = "fma")]
    #[track_caller]
    pub fn mul_add(self, factor: impl Operand<'k, T>, term: impl Operand<'k, T>) -> Self {
        let term = term.operand(self.kernel()).value();
        self.zip(factor, |b, x, factor| b.fma(x, factor, term))
    }

    /// `self * factor + term`, rounded once or twice, whichever is faster.
    #[track_caller]
    pub fn mad(self, factor: impl Operand<'k, T>, term: impl Operand<'k, T>) -> Self {
        let term = term.operand(self.kernel()).value();
        self.zip(factor, |b, x, factor| b.mad(x, factor, term))
    }

    /// This magnitude with the sign of `sign`.
    #[track_caller]
    pub fn copysign(self, sign: impl Operand<'k, T>) -> Self {
        self.zip(sign, |b, x, sign| b.elementwise("llvm.copysign", &[x, sign]))
    }

    /// `1 / self`.
    #[track_caller]
    pub fn recip(self) -> Self {
        self.map(|b, x| b.div(1, x))
    }

    /// `self - self.trunc()`, which keeps the sign, unlike OpenCL's `fract`.
    #[track_caller]
    pub fn fract(self) -> Self {
        self - self.trunc()
    }

    /// The logarithm to any `base`, as a quotient of two natural ones.
    #[track_caller]
    pub fn log(self, base: impl Operand<'k, T>) -> Self {
        self.ln() / base.operand(self.kernel()).ln()
    }

    /// The sine and the cosine.
    #[doc(alias = "sincos")]
    #[track_caller]
    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    /// The logarithm of the gamma function's magnitude, and its sign.
    #[doc(alias("lgamma", "lgamma_r"))]
    #[track_caller]
    pub fn ln_gamma(self) -> (Self, Val<'k, T::With<i32>>) {
        (self.math(MathFn::Lgamma), self.math(MathFn::LgammaSign))
    }

    /// A fraction whose magnitude is from ½ up to 1, and the power of 2 that scales it to this.
    #[track_caller]
    pub fn frexp(self) -> (Self, Val<'k, T::With<i32>>) {
        (self.math(MathFn::FrexpFraction), self.math(MathFn::FrexpExponent))
    }

    /// The exponent: `i32::MIN` for zero, and `i32::MAX` for NaN and infinity.
    #[track_caller]
    pub fn ilogb(self) -> Val<'k, T::With<i32>> {
        self.math(MathFn::Ilogb)
    }

    /// The [`remainder`](Self::remainder), and the quotient's sign and low 7 bits.
    #[track_caller]
    pub fn remquo(self, divisor: impl Operand<'k, T>) -> (Self, Val<'k, T::With<i32>>) {
        let divisor = divisor.operand(self.kernel());
        let quotient = Op::Math(MathFn::RemquoQuotient);
        (self.remainder(divisor), self.zip::<T, _>(divisor, |b, x, y| b.op(quotient, &[x, y])))
    }

    /// Whether this is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Val<'k, T::With<bool>> {
        self.map(|b, x| b.fcmp(FloatPredicate::Uno, x, x))
    }

    /// Whether this is infinite.
    #[track_caller]
    pub fn is_infinite(self) -> Val<'k, T::With<bool>> {
        self.map(|b, x| b.eq(b.abs(x), f64::INFINITY))
    }

    /// Whether this is neither infinite nor NaN.
    #[track_caller]
    pub fn is_finite(self) -> Val<'k, T::With<bool>> {
        self.map(|b, x| b.lt(b.abs(x), f64::INFINITY))
    }

    /// Whether the sign bit is set, as it is in −0.
    #[doc(alias = "signbit")]
    #[track_caller]
    pub fn is_sign_negative(self) -> Val<'k, T::With<bool>> {
        self.map(|b, x| b.lt(b.bitcast(x, x.ty().as_int()), 0))
    }

    /// The bits, as an unsigned integer. [`bitcast`](Self::bitcast) goes back.
    #[track_caller]
    pub fn to_bits(self) -> Val<'k, T::With<<T::Lane as Scalar>::Unsigned>> {
        self.map(|b, x| b.bitcast(x, x.ty().as_int()))
    }

    #[track_caller]
    fn math<U: super::Data>(self, function: MathFn) -> Val<'k, U> {
        self.map(|b, x| b.op(Op::Math(function), &[x]))
    }
}
