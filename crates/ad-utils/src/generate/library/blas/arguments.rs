//! The arguments of a call, whatever its convention.

use ir_core::{Builder, Inst, Value};

use super::arrays::{Array, Form, Part};
use super::calls::decode;
use crate::library::blas::{Call, Convention, Extent, Flag, Operation, Param, Role, Shape, Size};

/// The value of each argument, with sizes and strides as `i64`.
#[doc(alias = "load_if_ref")]
pub(super) fn fetch<'m>(b: &Builder<'m>, call: Inst<'m>, routine: Call) -> Vec<Value<'m>> {
    let value = |(param, arg)| {
        let value = if routine.is_reference(param) {
            b.load(routine.referent(param, arg), arg)
        } else {
            arg
        };
        match param {
            Param::Size(_) | Param::Stride => b.convert_signed(value, b.module().i64()),
            _ => value,
        }
    };
    routine.params().into_iter().zip(call.args()).map(value).collect()
}

/// A reduction's result or a factorisation's status, once the call has run.
pub(super) fn outcome<'m>(b: &Builder<'m>, call: Inst<'m>, routine: Call) -> Value<'m> {
    let (params, module) = (routine.params(), b.module());
    let last = call.args()[params.len() - 1];
    match params.last() {
        Some(Param::Result) => b.load(module.float(8 * u32::from(routine.bytes)), last),
        Some(Param::Info) => b.load(module.i32(), last),
        _ => *call,
    }
}

pub(super) struct Arguments<'m> {
    params: Vec<Param>,
    /// For each flag that is given, whether it says no, and whether it says yes.
    flags: Vec<(Flag, [Value<'m>; 2])>,
    sizes: Vec<(Size, Value<'m>)>,
    /// Each array's position, the array as it was passed, and where its elements are now.
    arrays: Vec<(usize, Array<'m>, Array<'m>)>,
    pub(super) alpha: Value<'m>,
    pub(super) beta: Value<'m>,
    /// What [`outcome`] gave, for the routines whose rules use that.
    pub(super) outcome: Value<'m>,
    /// False where BLAS returns at once although there is an output to scale or a vector to sum.
    pub(super) has_effect: Value<'m>,
}

impl<'m> Arguments<'m> {
    /// `values` has what [`fetch`] gave, then any outcome, and in the reverse sweep each array's
    /// saved address and stride.
    pub(super) fn new(b: &Builder<'m>, routine: Call, values: &[Value<'m>]) -> Self {
        let (module, operation) = (b.module(), routine.routine.operation);
        let one = module.float(8 * u32::from(routine.bytes)).const_float(1.0);
        let params = routine.params();
        let has_outcome = routine.is_reduction() || operation == Operation::Cholesky;
        let mut saved = values[params.len() + usize::from(has_outcome)..].chunks(2);
        let mut this = Self {
            params: params.clone(),
            flags: Vec::new(),
            sizes: Vec::new(),
            arrays: Vec::new(),
            alpha: one,
            beta: one,
            outcome: if has_outcome { values[params.len()] } else { one },
            has_effect: module.const_bool(true),
        };
        for (position, (&param, &value)) in params.iter().zip(values).enumerate() {
            match param {
                Param::Flag(flag) => {
                    this.flags.push((flag, decode(b, routine.convention, flag, value)))
                }
                Param::Size(size) => this.sizes.push((size, b.max(value, 0))),
                Param::Alpha => this.alpha = value,
                Param::Beta => this.beta = value,
                Param::Array(_, shape) => {
                    let passed = this.shaped(b, shape, value, values.get(position + 1).copied());
                    let now = saved.next().map_or(passed, |at| Array {
                        pointer: at[0],
                        stride: at[1],
                        ..passed
                    });
                    this.arrays.push((position, passed, now));
                }
                _ => {}
            }
        }
        let first = this.arrays[0].1;
        this.has_effect = match (operation, routine.routine.name) {
            (Operation::Scale | Operation::AbsoluteSum, _) => b.gt(first.stride, 0),
            (Operation::Norm, _) if routine.convention == Convention::Cublas => {
                b.gt(first.stride, 0)
            }
            (_, "gemv") => b.and(b.gt(first.rows, 0), b.gt(first.columns, 0)),
            _ => this.has_effect,
        };
        this
    }

    fn shaped(
        &self,
        b: &Builder<'m>,
        shape: Shape,
        pointer: Value<'m>,
        stride: Option<Value<'m>>,
    ) -> Array<'m> {
        let extent = |extent| match extent {
            Extent::Is(size) => self.size(size),
            Extent::If(flag, then, otherwise) => {
                b.select(self.flag(flag), self.size(then), self.size(otherwise))
            }
        };
        let (one, whole) = (b.module().i64().const_int(1), Part::whole(b));
        let stride = stride.unwrap_or(one);
        let matrix = |rows, columns, part| Array {
            form: Form::Matrix,
            pointer,
            stride,
            rows,
            columns,
            part,
        };
        match shape {
            Shape::Vector(len) => Array::vector(b, pointer, extent(len), stride),
            Shape::Packed(side) => {
                let len = b.lshr(b.mul(extent(side), b.add(extent(side), 1)), 1);
                Array { form: Form::Packed, ..Array::vector(b, pointer, len, one) }
            }
            Shape::Matrix(rows, columns) => {
                let part = self.flags.iter().find(|(flag, _)| *flag == Flag::Part);
                let part = part.map_or(whole, |&(_, [upper, lower])| Part {
                    upper: b.not(lower),
                    lower: b.not(upper),
                    ..whole
                });
                matrix(extent(rows), extent(columns), part)
            }
            Shape::Triangle(side) => {
                let (lower, diagonal) = (self.flag(Flag::Lower), b.not(self.flag(Flag::Unit)));
                matrix(extent(side), extent(side), Part { upper: b.not(lower), diagonal, lower })
            }
        }
    }

    /// Whether a flag holds. One that the routine does not take does not.
    pub(super) fn flag(&self, flag: Flag) -> Value<'m> {
        let given = self.flags.iter().find(|(own, _)| *own == flag);
        given.map_or(self.alpha.module().const_bool(false), |(_, [_, yes])| *yes)
    }

    pub(super) fn size(&self, size: Size) -> Value<'m> {
        let given = self.sizes.iter().find(|(own, _)| *own == size);
        given.map_or(self.alpha.module().i64().const_int(1), |&(_, value)| value)
    }

    pub(super) fn position(&self, param: Param) -> Option<usize> {
        self.params.iter().position(|own| *own == param)
    }

    fn find(&self, roles: &[Role]) -> Option<usize> {
        self.params
            .iter()
            .position(|param| matches!(param, Param::Array(role, _) if roles.contains(role)))
    }

    /// The position of the input `P` or `Q`.
    pub(super) fn input(&self, role: Role) -> Option<usize> {
        if role == Role::P { self.find(&[role]) } else { self.find(&[role, Role::InPlace]) }
    }

    pub(super) fn output_position(&self) -> Option<usize> {
        self.find(&[Role::Out, Role::InPlace])
    }

    fn entry(&self, position: Option<usize>) -> (usize, Array<'m>, Array<'m>) {
        *self.arrays.iter().find(|entry| Some(entry.0) == position).unwrap_or(&self.arrays[0])
    }

    /// The array at a position with the stride that was passed, which its shadow has too.
    pub(super) fn as_passed(&self, position: usize) -> Array<'m> {
        self.entry(Some(position)).1
    }

    /// The elements of the array at a position.
    pub(super) fn array(&self, position: usize) -> Array<'m> {
        self.entry(Some(position)).2
    }

    /// The elements of `P` or `Q`. Where there is no `Q`, `P` stands for it.
    pub(super) fn factor(&self, role: Role) -> Array<'m> {
        self.entry(self.input(role)).2
    }

    /// What the output held before the call, or a factorisation's after it.
    pub(super) fn output(&self) -> Array<'m> {
        self.entry(self.output_position()).2
    }
}
