//! What is measured, and OpenCL's limit for each.

use ir_core::kernel::MathFn;
use ir_core::{BinaryOp, Builder, Op, Type, Value};

use crate::Format;

/// An operation that the library provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A math function of the kernel form.
    Math(MathFn),
    /// The intrinsic `llvm.NAME`.
    Intrinsic(&'static str),
    /// Arithmetic, which is the library's work only for `half`.
    Arithmetic(BinaryOp),
    /// Conversion to `half`.
    ToHalf,
    /// Conversion of a `half` to `float`.
    ToFloat,
}

/// The error that OpenCL allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// The result is exact or correctly rounded, and is compared with the rounded reference.
    Exact,
    /// So many units in the last place.
    Ulps(f64),
    /// OpenCL sets none.
    Undefined,
}

impl Limit {
    /// Whether an error is acceptable. Where OpenCL sets no limit, the library's own is 16 ulp.
    pub fn allows(self, error: f64) -> bool {
        error
            <= match self {
                Self::Exact => 0.0,
                Self::Ulps(ulps) => ulps,
                Self::Undefined => 16.0,
            }
    }
}

impl Subject {
    /// Everything that the library does on arguments of this format.
    pub fn all(format: Format) -> Vec<Self> {
        use BinaryOp::{FAdd, FDiv, FMul, FSub};
        let mut all: Vec<_> = MathFn::ALL.iter().copied().map(Self::Math).collect();
        all.extend(["ceil", "floor", "fma", "rint", "round", "trunc"].map(Self::Intrinsic));
        if format == Format::Half {
            all.extend([FAdd, FSub, FMul, FDiv].map(Self::Arithmetic));
            all.extend([Self::Intrinsic("sqrt"), Self::ToFloat]);
        } else {
            all.push(Self::ToHalf);
        }
        all.sort_by_key(|subject| subject.name());
        all
    }

    /// The name in the table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Math(function) => function.name(),
            Self::Intrinsic(name) => name,
            Self::Arithmetic(BinaryOp::FAdd) => "x + y",
            Self::Arithmetic(BinaryOp::FSub) => "x - y",
            Self::Arithmetic(BinaryOp::FMul) => "x * y",
            Self::Arithmetic(_) => "x / y",
            Self::ToHalf => "convert_half",
            Self::ToFloat => "convert_float",
        }
    }

    /// The arguments' types.
    pub fn params(self, format: Format) -> Vec<Format> {
        match self {
            Self::Math(function) if function.takes_int() => vec![format, Format::Int],
            Self::Math(function) => vec![format; function.arity()],
            Self::Intrinsic("fma") => vec![format; 3],
            Self::Arithmetic(_) => vec![format; 2],
            _ => vec![format],
        }
    }

    pub(crate) fn result(self, format: Format) -> Format {
        match self {
            Self::Math(function) if function.gives_int() => Format::Int,
            Self::ToHalf => Format::Half,
            Self::ToFloat => Format::Float,
            _ => format,
        }
    }

    /// The limit in OpenCL C's full profile.
    pub fn limit(self, format: Format) -> Limit {
        use MathFn::*;
        let Self::Math(function) = self else { return Limit::Exact };
        let (wide, half) = match function {
            Rsqrt => (2.0, 1.0),
            Cbrt | Log1p => (2.0, 2.0),
            Exp | Exp2 | Exp10 | Expm1 | Log | Log2 | Log10 => (3.0, 2.0),
            Acos | Acosh | Asin | Asinh | Cos | Cosh | Cospi | Hypot | Sin | Sinh | Sinpi => {
                (4.0, 2.0)
            }
            Acospi | Asinpi | Atan | Atanh | Atanpi | Tan | Tanh => (5.0, 2.0),
            Atan2 | Atan2pi | Tanpi => (6.0, 2.0),
            Erf | Erfc | Pow | Pown | Powr | Rootn | Tgamma => (16.0, 4.0),
            Lgamma => return Limit::Undefined,
            _ => return Limit::Exact,
        };
        Limit::Ulps(if format == Format::Half { half } else { wide })
    }

    pub(crate) fn emit<'m>(
        self,
        b: &Builder<'m>,
        args: &[Value<'m>],
        result: Type<'m>,
    ) -> Value<'m> {
        match self {
            Self::Math(function) => b.op(Op::Math(function), args),
            Self::Intrinsic(name) => b.elementwise(&format!("llvm.{name}"), args),
            Self::Arithmetic(op) => b.binary(op, args[0], args[1]),
            Self::ToHalf | Self::ToFloat => b.convert_signed(args[0], result),
        }
    }
}
