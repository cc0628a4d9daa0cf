//! How a value changes from one lane to the next, and how each operation passes that on.

use crate::{BinaryOp, CastOp, Flags, Inst, InstKind, Type, TypeKind, Value};

/// How a value differs between the active lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// It is the same in all.
    Uniform,
    /// It is an integer or an address that grows by a constant from each lane to the next.
    Strided(Stride),
    /// Nothing is known.
    Varying,
}

/// Lane `i` holds `base + i * step`, wrapped to the value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stride {
    /// The difference between neighbours; in bytes for an address.
    pub step: i64,
    /// If not, the stride is only likely, as after a clamp or an extension that might wrap. A test
    /// of the first and the last lane tells at run time.
    pub certain: bool,
    /// The value is narrower than 64 bits, and its sign extension has the same stride.
    pub sign_extends: bool,
    /// The value is narrower than 64 bits, and its zero extension has the same stride.
    pub zero_extends: bool,
}

impl Stride {
    /// Whether the stride survives extension with or without the sign.
    pub fn extends(self, signed: bool) -> bool {
        if signed { self.sign_extends } else { self.zero_extends }
    }
}

/// A shift or a constant division by less than this seldom gives a whole vector one result.
const LEAST_SHARED_DIVISOR: u64 = 16;

impl Shape {
    /// The shape of a 64-bit id that counts the lanes.
    pub const CONSECUTIVE: Self =
        Self::Strided(Stride { step: 1, certain: true, sign_extends: false, zero_extends: false });

    /// What holds of a value that has either shape.
    pub fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Uniform, Self::Uniform) => Self::Uniform,
            (Self::Strided(a), Self::Strided(b)) if a.step == b.step => Self::Strided(Stride {
                step: a.step,
                certain: a.certain && b.certain,
                sign_extends: a.sign_extends && b.sign_extends,
                zero_extends: a.zero_extends && b.zero_extends,
            }),
            _ => Self::Varying,
        }
    }

    /// The stride, which is zero for a uniform value.
    pub fn stride(self) -> Option<Stride> {
        match self {
            Self::Uniform => {
                Some(Stride { step: 0, certain: true, sign_extends: true, zero_extends: true })
            }
            Self::Strided(stride) => Some(stride),
            Self::Varying => None,
        }
    }
}

/// The stride of an operation on operands that are not all uniform, if it has one.
pub(super) fn stride_of<'m>(inst: Inst<'m>, shape: &impl Fn(Value<'m>) -> Shape) -> Option<Stride> {
    let bits = width(inst.ty())?;
    let stride = |value: Value<'m>| width(value.ty()).and(shape(value).stride());
    let flags = inst.flags();
    let mut result = match inst.kind() {
        InstKind::Binary { op, lhs, rhs } => binary(op, flags, stride(lhs)?, (rhs, shape(rhs)))?,
        InstKind::Cast { op, value, .. } => {
            cast(op, flags, stride(value)?, value.ty().scalar_bits(), bits)?
        }
        InstKind::Gep { .. } => {
            let (base, terms) = inst.address_terms()?;
            terms.into_iter().try_fold(stride(base)?, |sum, (index, scale)| {
                let term = stride(index)?;
                let step = sum.step.checked_add(term.step.checked_mul(scale)?)?;
                let extends = term.sign_extends || index.ty().scalar_bits() == 64;
                Some(Stride { step, certain: sum.certain && term.certain && extends, ..sum })
            })?
        }
        InstKind::Freeze { value } => wrapping(stride(value).filter(|stride| stride.certain)?),
        // A border's rule, such as wrapping around, leaves the inside of a row in order.
        InstKind::Select { cond, then, otherwise } if is_threshold(cond, shape) => {
            let (x, y) = (stride(then)?, stride(otherwise)?);
            let usual = Shape::Strided(x).meet(Shape::Strided(y)).stride();
            Stride { certain: false, ..usual.unwrap_or(if x.step > y.step { x } else { y }) }
        }
        InstKind::Select { cond, then, otherwise } if shape(cond) == Shape::Uniform => {
            let likely = |value| stride(value).filter(|stride| !stride.certain);
            shape(then)
                .meet(shape(otherwise))
                .stride()
                .or_else(|| likely(then).xor(likely(otherwise)))?
        }
        InstKind::Call { args, .. } => {
            let signed = match inst.intrinsic()? {
                "llvm.smin" | "llvm.smax" | "llvm.abs" => true,
                "llvm.umin" | "llvm.umax" => false,
                // LLVM's form of `max(x - k, 0)`.
                "llvm.usub.sat" if shape(args[1]) == Shape::Uniform => false,
                _ => return None,
            };
            match (shape(args[0]), shape(args[1])) {
                (Shape::Strided(x), Shape::Uniform) | (Shape::Uniform, Shape::Strided(x)) => {
                    likely(x.step, signed)
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    if bits == 64 {
        result = wrapping(result);
    }
    // The bound keeps a whole vector's span from overflowing.
    (result.step.unsigned_abs() < 1 << (bits - 1).min(40)).then_some(result)
}

/// Whether `cond` compares a strided integer with one that the lanes share, or are likely to.
pub(super) fn is_threshold<'m>(cond: Value<'m>, shape: &impl Fn(Value<'m>) -> Shape) -> bool {
    let Some(InstKind::ICmp { lhs, rhs, .. }) = cond.operation() else { return false };
    let (x, y) = (shape(lhs), shape(rhs));
    let has_fixed_side =
        x.stride().zip(y.stride()).is_some_and(|(x, y)| x.step == 0 || y.step == 0);
    has_fixed_side && (x, y) != (Shape::Uniform, Shape::Uniform) && lhs.ty().is_int()
}

/// The bits of a type that can have a stride.
fn width(ty: Type<'_>) -> Option<u32> {
    let fits = matches!(ty.kind(), TypeKind::Int(8..=32 | 64)) || ty.is_pointer() && ty.size() == 8;
    (fits && !ty.is_vector()).then(|| ty.scalar_bits())
}

fn wrapping(stride: Stride) -> Stride {
    Stride { sign_extends: false, zero_extends: false, ..stride }
}

fn likely(step: i64, signed: bool) -> Stride {
    Stride { step, certain: false, sign_extends: signed, zero_extends: !signed }
}

fn binary(
    op: BinaryOp,
    flags: Flags,
    x: Stride,
    (rhs, rhs_shape): (Value<'_>, Shape),
) -> Option<Stride> {
    let y = rhs_shape.stride()?;
    let flags = if flags.contains(Flags::DISJOINT) { Flags::NSW | Flags::NUW } else { flags };
    let linear = |step: Option<i64>| {
        Some(Stride {
            step: step?,
            certain: x.certain && y.certain,
            sign_extends: x.sign_extends && y.sign_extends && flags.contains(Flags::NSW),
            zero_extends: x.zero_extends && y.zero_extends && flags.contains(Flags::NUW),
        })
    };
    let power = || {
        rhs.const_u64()
            .filter(|&shift| shift + 1 < rhs.ty().scalar_bits().into())
            .map(|shift| 1_i64 << shift)
    };
    let signed = matches!(op, BinaryOp::AShr | BinaryOp::SDiv | BinaryOp::SRem);
    match op {
        BinaryOp::Add => linear(x.step.checked_add(y.step)),
        BinaryOp::Or if !flags.is_empty() => linear(x.step.checked_add(y.step)),
        BinaryOp::Sub => linear(x.step.checked_sub(y.step)),
        BinaryOp::Mul => {
            let factor = rhs.const_i64()?;
            linear(x.step.checked_mul(factor))
                .map(|s| Stride { zero_extends: s.zero_extends && factor >= 0, ..s })
        }
        BinaryOp::Shl => linear(x.step.checked_mul(power()?)),
        BinaryOp::Xor if rhs.is_all_ones() => Some(Stride { step: -x.step, ..wrapping(x) }),
        BinaryOp::And if x.step > 0 => {
            let mask = rhs
                .const_i64()
                .filter(|&mask| mask >= x.step && mask & mask.wrapping_add(1) == 0)?;
            (mask >= LEAST_SHARED_DIVISOR as i64 - 1)
                .then_some(Stride { sign_extends: true, ..likely(x.step, false) })
        }
        BinaryOp::LShr | BinaryOp::AShr => match power()? {
            power if x.step % power == 0 => Some(likely(x.step / power, signed)),
            power => (power as u64 >= LEAST_SHARED_DIVISOR).then_some(likely(0, signed)),
        },
        BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem => {
            let shared = rhs_shape == Shape::Uniform
                && rhs.const_u64().is_none_or(|d| d >= LEAST_SHARED_DIVISOR);
            shared.then_some(likely(
                if matches!(op, BinaryOp::UDiv | BinaryOp::SDiv) { 0 } else { x.step },
                signed,
            ))
        }
        _ => None,
    }
}

fn cast(op: CastOp, flags: Flags, x: Stride, from: u32, to: u32) -> Option<Stride> {
    let extended = |certain: bool, zero_extends| Stride {
        step: x.step,
        certain: x.certain && certain,
        sign_extends: true,
        zero_extends,
    };
    match op {
        CastOp::Trunc => Some(Stride {
            sign_extends: flags.contains(Flags::NSW) && (from == 64 || x.sign_extends),
            zero_extends: flags.contains(Flags::NUW) && (from == 64 || x.zero_extends),
            ..x
        }),
        CastOp::SExt => Some(extended(x.sign_extends, false)),
        CastOp::ZExt => Some(extended(
            x.zero_extends || x.sign_extends && flags.contains(Flags::NON_NEGATIVE),
            true,
        )),
        CastOp::PtrToInt | CastOp::IntToPtr | CastOp::AddrSpaceCast if from == to => Some(x),
        _ => None,
    }
}

impl<'m> Inst<'m> {
    /// A `getelementptr` as its base plus a sum of signed indices times byte counts. A field's
    /// offset is a constant index times one.
    #[doc(hidden)]
    pub fn address_terms(self) -> Option<(Value<'m>, Vec<(Value<'m>, i64)>)> {
        let InstKind::Gep { source, base, indices } = self.kind() else { return None };
        let mut terms = Vec::with_capacity(indices.len());
        let mut within: Option<Type<'m>> = None;
        for index in indices {
            let (selected, term) = match within.map(Type::kind) {
                None => (source, (index, source.size())),
                Some(TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }) => {
                    (element, (index, element.size()))
                }
                Some(_) => {
                    let (whole, field) = (within?, index.const_splat()?.const_u64()?);
                    (
                        whole.member(field)?,
                        (self.module().i64().const_int(whole.member_offset(field)?), 1),
                    )
                }
            };
            within = Some(selected);
            terms.push((term.0, term.1 as i64));
        }
        Some((base, terms))
    }
}
