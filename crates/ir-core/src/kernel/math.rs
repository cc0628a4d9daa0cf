//! The math functions that stay abstract until a back end expands them.

/// The parameters and result of a math function, where `F` is any float scalar or vector and `I`
/// is `i32` with as many lanes.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// `F(F)`
    Unary,
    /// `F(F, F)`
    Binary,
    /// `F(F, I)`
    WithInt,
    /// `I(F)`
    UnaryToInt,
    /// `I(F, F)`
    BinaryToInt,
}

macro_rules! functions {
    ($($form:ident { $($variant:ident $name:literal $($doc:literal)?,)* })*) => {
        /// A math function, with OpenCL's meaning and accuracy, applied lane by lane.
        ///
        /// A call with [`Flags::APPROX`](crate::Flags::APPROX) may be as loose as OpenCL's
        /// `native_` functions. What is exact and has an LLVM intrinsic uses that instead: `fabs`,
        /// `copysign`, `sqrt`, `fma`, `fmuladd`, `minnum`, `maxnum` and the roundings.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum MathFn {
            $($(#[doc = concat!("`", $name, "`" $(, ": ", $doc)?)] $variant,)*)*
        }

        impl MathFn {
            /// Every math function.
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            /// The name, which is OpenCL's where it has the function.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$variant => $name,)*)*
                }
            }

            pub(super) fn form(self) -> Form {
                match self {
                    $($(Self::$variant)|* => Form::$form,)*
                }
            }
        }
    };
}

functions! {
    Unary {
        Acos "acos", Acosh "acosh", Acospi "acospi", Asin "asin", Asinh "asinh", Asinpi "asinpi",
        Atan "atan", Atanh "atanh", Atanpi "atanpi", Cbrt "cbrt", Cos "cos", Cosh "cosh",
        Cospi "cospi", Erf "erf", Erfc "erfc", Exp "exp", Exp2 "exp2", Exp10 "exp10", Expm1 "expm1",
        Lgamma "lgamma", Log "log", Log2 "log2", Log10 "log10", Log1p "log1p", Logb "logb",
        Rsqrt "rsqrt", Sin "sin", Sinh "sinh", Sinpi "sinpi", Tan "tan", Tanh "tanh", Tanpi "tanpi",
        Tgamma "tgamma",
        FrexpFraction "frexp_fraction" "what `frexp` returns.",
    }
    Binary {
        Atan2 "atan2", Atan2pi "atan2pi", Fmod "fmod", Hypot "hypot", Nextafter "nextafter",
        Pow "pow", Powr "powr", Remainder "remainder",
    }
    WithInt { Ldexp "ldexp", Pown "pown", Rootn "rootn", }
    UnaryToInt {
        Ilogb "ilogb" "`INT_MIN` for zero, and `INT_MAX` for NaN and infinity.",
        FrexpExponent "frexp_exponent" "what `frexp` stores.",
        LgammaSign "lgamma_sign" "what `lgamma_r` stores.",
    }
    BinaryToInt {
        RemquoQuotient "remquo_quotient" "what `remquo` stores, the quotient's sign and low 7 bits.",
    }
}

impl MathFn {
    /// The function of this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|function| function.name() == name)
    }

    /// The number of arguments.
    pub fn arity(self) -> usize {
        if matches!(self.form(), Form::Unary | Form::UnaryToInt) { 1 } else { 2 }
    }

    /// Whether the second argument is an `i32`, or a vector of them.
    pub fn takes_int(self) -> bool {
        matches!(self.form(), Form::WithInt)
    }

    /// Whether the result is an `i32`, or a vector of them.
    pub fn gives_int(self) -> bool {
        matches!(self.form(), Form::UnaryToInt | Form::BinaryToInt)
    }
}
