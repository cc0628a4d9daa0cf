//! Recognises the float operations that have a derivative in closed form.

use ir_core::kernel::{Combine, ImageOp, MathFn, Texel};
use ir_core::{BinaryOp, CastOp, Inst, InstKind, Op, Type, Value};

/// A float operation that works lane by lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Formula {
    /// A step function, such as `floor`.
    Flat,
    /// The first operand, perhaps in another format or one step further.
    Same,
    Neg,
    Add,
    Sub,
    Mul,
    Div,
    MulAdd,
    Abs,
    CopySign,
    Min,
    Max,
    /// `fdim`.
    Excess,
    Sqrt,
    Library(MathFn),
}

impl Formula {
    /// The function that libm (for doubles) or LLVM's intrinsics call `name`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "floor" | "ceil" | "trunc" | "round" | "roundeven" | "rint" | "nearbyint" => Self::Flat,
            "canonicalize" | "arithmetic.fence" => Self::Same,
            "fma" | "fmuladd" => Self::MulAdd,
            "fabs" => Self::Abs,
            "copysign" => Self::CopySign,
            "fmin" | "minnum" | "minimum" | "minimumnum" => Self::Min,
            "fmax" | "maxnum" | "maximum" | "maximumnum" => Self::Max,
            "fdim" => Self::Excess,
            "sqrt" => Self::Sqrt,
            "powi" | "__powidf2" | "__powisf2" => Self::Library(MathFn::Pown),
            "scalbn" | "scalbln" => Self::Library(MathFn::Ldexp),
            _ => Self::Library(MathFn::from_name(name).filter(|function| !function.gives_int())?),
        })
    }

    /// Whether a function of this type can be the formula.
    pub(crate) fn fits<'m>(self, params: &[Type<'m>], result: Type<'m>) -> bool {
        let (floats, ints) = match self {
            Self::Flat | Self::Same | Self::Neg | Self::Abs | Self::Sqrt => (1, 0),
            Self::MulAdd => (3, 0),
            Self::Library(function) if function.takes_int() => (1, 1),
            Self::Library(function) => (function.arity(), 0),
            _ => (2, 0),
        };
        result.is_float()
            && params.len() == floats + ints
            && params[..floats].iter().all(|&ty| ty == result)
            && params[floats..].iter().all(|ty| ty.is_int())
    }

    /// The formula of an instruction other than a call, with its operands.
    pub(crate) fn of_inst(inst: Inst<'_>) -> Option<(Self, Vec<Value<'_>>)> {
        Some(match inst.kind() {
            InstKind::FNeg { value } => (Self::Neg, vec![value]),
            InstKind::Cast { op: CastOp::FpExt | CastOp::FpTrunc, value, .. } => {
                (Self::Same, vec![value])
            }
            InstKind::Binary { op, lhs, rhs } => {
                let root = rhs.as_inst().filter(|root| root.intrinsic() == Some("llvm.sqrt"));
                let formula = match (op, root) {
                    // As one operation, this needs no division in its derivative.
                    (BinaryOp::FDiv, Some(root)) if lhs == lhs.ty().const_float(1.0) => {
                        return Some((Self::Library(MathFn::Rsqrt), root.args()));
                    }
                    (BinaryOp::FAdd, _) => Self::Add,
                    (BinaryOp::FSub, _) => Self::Sub,
                    (BinaryOp::FMul, _) => Self::Mul,
                    (BinaryOp::FDiv, _) => Self::Div,
                    (BinaryOp::FRem, _) => Self::Library(MathFn::Fmod),
                    _ => return None,
                };
                (formula, vec![lhs, rhs])
            }
            _ => return None,
        })
    }

    /// Whether the partial derivative for the operand at `index` is ever other than zero.
    pub(crate) fn depends_on(self, index: usize) -> bool {
        match self {
            Self::Flat | Self::Library(MathFn::Logb) => false,
            Self::CopySign | Self::Library(MathFn::Nextafter) => index == 0,
            Self::Library(function) => index == 0 || !function.takes_int(),
            _ => true,
        }
    }
}

/// How derivatives treat one of the kernel form's operations.
///
/// ```
/// use ad_utils::internal::OpRule;
/// use ir_core::{Op, kernel::MathFn};
///
/// assert_eq!(OpRule::of(Op::Math(MathFn::Erf)), OpRule::Formula);
/// assert_eq!(OpRule::of(Op::Printf), OpRule::Inactive);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpRule {
    /// It has a derivative in closed form.
    Formula,
    /// No derivative flows through it.
    Inactive,
    /// It involves other work-items or an image, so one function has no derivative for it. With
    /// an active operand it is an error.
    Refused,
}

impl OpRule {
    /// The treatment of `op`.
    pub fn of(op: Op) -> Self {
        use Combine::{Add, Max, Min, Mul};
        match op {
            Op::Math(function) if function.gives_int() => Self::Inactive,
            Op::Math(_) => Self::Formula,
            Op::Reduce(_, how)
            | Op::ScanInclusive(_, how)
            | Op::ScanExclusive(_, how)
            | Op::ClusteredReduce(how) => {
                if matches!(how, Add | Mul | Min | Max) {
                    Self::Refused
                } else {
                    Self::Inactive
                }
            }
            Op::Image(ImageOp::Sample(Texel::Float) | ImageOp::Write(Texel::Float)) => {
                Self::Refused
            }
            Op::Image(_) | Op::WorkItem(..) | Op::WorkDim | Op::SubGroup(_) | Op::Barrier(_) => {
                Self::Inactive
            }
            Op::Ballot | Op::InSpace(_) | Op::Sampler | Op::Fault | Op::Printf => Self::Inactive,
            Op::BufferBytes | Op::WritableBytes => Self::Inactive,
            Op::Scratch | Op::PrintfBuffer | Op::Variables => Self::Inactive,
            _ => Self::Refused,
        }
    }
}
