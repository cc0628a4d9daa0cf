//! What stands for a work-item's value in the vector code.

use ir_core::internal::Shape;
use ir_core::{Builder, Type, Value};

use crate::leaves;

/// A value in all lanes, in the form that suits its [`Shape`].
#[derive(Clone, Debug)]
pub(crate) enum Wide<'m> {
    Uniform(Value<'m>),
    Strided(Affine<'m>),
    /// A vector for each of the value's scalars.
    Varying(Vec<Value<'m>>),
}

/// Each active lane holds `base + lane * step`. Lane 0 itself may be inactive, so no base is
/// computed with a promise not to wrap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Affine<'m> {
    pub(super) step: i64,
    pub(super) base: Value<'m>,
    /// The 64-bit bases of the value's zero extension and of its sign extension, if they have one.
    pub(super) extended: [Option<Value<'m>>; 2],
    /// If the stride is only likely: the `i1` that says whether it holds, and the true lanes.
    pub(super) doubt: Option<(Value<'m>, Value<'m>)>,
}

/// The constant vector `0, step, 2 * step, …`.
pub(super) fn steps(int: Type<'_>, lanes: u32, step: i64) -> Value<'_> {
    let all: Vec<_> =
        (0..lanes).map(|lane| int.const_int(i64::from(lane).wrapping_mul(step))).collect();
    int.vector(lanes).const_aggregate(&all)
}

impl<'m> Affine<'m> {
    /// The lanes as they are if the stride holds.
    pub(super) fn spread(self, b: &Builder<'m>, lanes: u32) -> Value<'m> {
        if self.base.ty().is_pointer() {
            return b.offset_ptr(self.base, steps(b.module().i64(), lanes, self.step));
        }
        b.add(b.splat(self.base, lanes), steps(self.base.ty(), lanes, self.step))
    }
}

impl<'m> Wide<'m> {
    /// A vector for each of the value's scalars.
    pub(super) fn vectors(&self, b: &Builder<'m>, lanes: u32) -> Vec<Value<'m>> {
        match self {
            Self::Uniform(value) => {
                leaves::split(b, *value).into_iter().map(|leaf| b.splat(leaf, lanes)).collect()
            }
            Self::Strided(affine) => {
                vec![affine.doubt.map_or_else(|| affine.spread(b, lanes), |(_, vector)| vector)]
            }
            Self::Varying(vectors) => vectors.clone(),
        }
    }

    /// The types of the [`parts`](Self::parts) of a `ty` of this shape.
    pub(crate) fn part_types(ty: Type<'m>, shape: Shape, lanes: u32) -> Vec<Type<'m>> {
        let module = ty.module();
        match shape {
            Shape::Uniform => vec![ty],
            Shape::Strided(stride) => {
                let extended = [false, true]
                    .into_iter()
                    .filter(|&signed| stride.extends(signed))
                    .map(|_| module.i64());
                let doubt = (!stride.certain).then(|| [module.i1(), ty.vector(lanes)]);
                [ty].into_iter().chain(extended).chain(doubt.into_iter().flatten()).collect()
            }
            Shape::Varying => {
                leaves::of(ty).into_iter().map(|(_, leaf)| leaf.vector(lanes)).collect()
            }
        }
    }

    /// The value as a list that variables or memory can hold, for its own shape or a weaker one.
    pub(crate) fn parts(&self, b: &Builder<'m>, shape: Shape, lanes: u32) -> Vec<Value<'m>> {
        match (self, shape) {
            (Self::Uniform(value), Shape::Uniform) => vec![*value],
            (Self::Strided(affine), Shape::Strided(stride)) => {
                let extended = [false, true].into_iter().filter(|&signed| stride.extends(signed));
                let extended = extended.filter_map(|signed| affine.extended[usize::from(signed)]);
                let sure = || (b.module().const_bool(true), affine.spread(b, lanes));
                let doubt =
                    (!stride.certain).then(|| <[_; 2]>::from(affine.doubt.unwrap_or_else(sure)));
                [affine.base]
                    .into_iter()
                    .chain(extended)
                    .chain(doubt.into_iter().flatten())
                    .collect()
            }
            _ => self.vectors(b, lanes),
        }
    }

    pub(crate) fn from_parts(shape: Shape, parts: Vec<Value<'m>>) -> Self {
        match shape {
            Shape::Uniform => Self::Uniform(parts[0]),
            Shape::Strided(stride) => {
                let mut rest = parts[1..].iter().copied();
                let extended = [false, true]
                    .map(|signed| stride.extends(signed).then(|| rest.next()).flatten());
                Self::Strided(Affine {
                    step: stride.step,
                    base: parts[0],
                    extended,
                    doubt: rest.next().zip(rest.next()),
                })
            }
            Shape::Varying => Self::Varying(parts),
        }
    }
}
