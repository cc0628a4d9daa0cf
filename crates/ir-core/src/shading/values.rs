//! Arithmetic that mixes uniform values with wide ones, and scalars with triples.

use super::types::is_wide;
use super::{BaseType, Emitter};
use crate::{Operand, Type, TypeKind, Value};

impl<'m> Emitter<'m> {
    /// The wide form of `value`, with a uniform one in every lane.
    #[track_caller]
    pub fn widen(&self, value: Value<'m>) -> Value<'m> {
        let wide = self.wide_type(value.ty());
        if wide == value.ty() {
            value
        } else if wide.is_vector() {
            self.splat(value, self.lanes())
        } else {
            let members: Vec<_> =
                self.decompose(value).into_iter().map(|m| self.widen(m)).collect();
            self.compose(wide, &members)
        }
    }

    /// The array, such as a triple, of these components. It is wide if any of them is.
    #[track_caller]
    pub fn aggregate(&self, components: &[Value<'m>]) -> Value<'m> {
        let components = self.match_widths(components);
        let element = components.first().map_or(self.module().i8(), |first| first.ty());
        self.compose(element.array(components.len() as u64), &components)
    }

    /// Applies `op` component by component, and gives the results in the operands' shape.
    ///
    /// A scalar operand goes with each component of a triple or a matrix, and a uniform one is
    /// widened where it meets a wide one, so `op` always sees values of one width.
    ///
    /// ```
    /// # use ir_core::{Module, shading::{Emitter, Width}};
    /// # let module = Module::new("demo");
    /// # let function = module.add_function("f", module.void().function(&[]));
    /// let e = Emitter::new(function, Width::new(4));
    /// let (orange, brightness) = (e.constant([1.0_f32, 0.5, 0.0]), e.wide_constant(0.5_f32));
    /// let dimmed = e.map([orange, brightness], |[c, b]| e.mul(c, b));
    /// assert_eq!(dimmed.ty().to_string(), "[3 x <4 x float>]");
    /// ```
    #[track_caller]
    pub fn map<const N: usize>(
        &self,
        operands: [Value<'m>; N],
        mut op: impl FnMut([Value<'m>; N]) -> Value<'m>,
    ) -> Value<'m> {
        self.map_components(operands, &mut op)
    }

    #[track_caller]
    fn map_components<const N: usize>(
        &self,
        operands: [Value<'m>; N],
        op: &mut dyn FnMut([Value<'m>; N]) -> Value<'m>,
    ) -> Value<'m> {
        let mut shapes = operands.iter().map(|operand| operand.ty()).filter(|ty| ty.is_aggregate());
        let Some(shape) = shapes.next() else {
            let matched = self.match_widths(&operands);
            return op(std::array::from_fn(|index| matched[index]));
        };
        let count = shape.member_count();
        let alike = shapes.all(|other| other.member_count() == count);
        self.module().require(alike, "the operands have unequal numbers of components");
        let mut results = Vec::new();
        for index in 0..count {
            let pick =
                |v: Value<'m>| if v.ty().is_aggregate() { self.extract(v, index) } else { v };
            results.push(self.map_components(operands.map(pick), op));
        }
        let types: Vec<_> = results.iter().map(|result| result.ty()).collect();
        if (0..).zip(&types).all(|(index, &ty)| shape.member(index) == Some(ty)) {
            self.compose(shape, &results)
        } else if matches!(shape.kind(), TypeKind::Array { .. }) {
            self.aggregate(&results)
        } else {
            self.compose(self.module().struct_type(&types), &results)
        }
    }

    /// The values, all widened if any of them is wide.
    #[track_caller]
    fn match_widths(&self, values: &[Value<'m>]) -> Vec<Value<'m>> {
        let wide = values.iter().any(|value| is_wide(value.ty()));
        values.iter().map(|&value| if wide { self.widen(value) } else { value }).collect()
    }

    /// Converts each component to `to` as C does, keeping the shape and the width. Integers are
    /// signed, `true` is 1, and whatever is not zero is `true`. A float that does not fit an integer
    /// gives the nearest one that does, and NaN gives 0.
    #[doc(alias("op_float_to_int", "op_int_to_float", "op_bool_to_int", "op_bool_to_float"))]
    #[doc(alias("op_int_to_bool", "op_float_to_double", "op_int_to_longlong", "int_to_ptr_cast"))]
    #[doc(alias("ptr_cast", "ptr_to_cast", "wide_ptr_cast", "void_ptr"))]
    #[track_caller]
    pub fn convert(&self, value: Value<'m>, to: BaseType) -> Value<'m> {
        let to = to.to_type(self.module());
        self.map([value], |[value]| self.convert_component(value, value.ty().with_scalar(to)))
    }

    #[track_caller]
    fn convert_component(&self, value: Value<'m>, to: Type<'m>) -> Value<'m> {
        let from = value.ty();
        if from.is_bool() {
            self.convert_unsigned(value, to)
        } else if to.is_bool() {
            self.ne(value, from.zero())
        } else if from.is_float() && to.is_int() {
            self.intrinsic("llvm.fptosi.sat", &[to, from], to, &[value])
        } else {
            self.convert_signed(value, to)
        }
    }

    /// Whether each component is infinite or NaN.
    #[doc(alias = "op_is_not_finite")]
    #[track_caller]
    pub fn is_not_finite(&self, value: Value<'m>) -> Value<'m> {
        self.map([value], |[value]| self.uge(self.abs(value), f64::INFINITY))
    }

    /// `lhs / rhs`, of floats or of signed integers. Unlike the builder's, it never traps, in
    /// active lanes or in others: an integer divided by zero is 0, and an overflow wraps.
    #[track_caller]
    pub fn div(&self, lhs: Value<'m>, rhs: impl Into<Operand<'m>>) -> Value<'m> {
        let rhs = self.coerce(rhs, lhs.ty());
        if lhs.ty().is_float() {
            return self.builder.div(lhs, rhs);
        }
        // For the divisors 0 and -1, the product is the quotient.
        let (trivial, divisor) = self.safe_divisor(rhs);
        self.select(trivial, self.mul(lhs, rhs), self.builder.div(lhs, divisor))
    }

    /// `lhs % rhs`, of floats or of signed integers. An integer's remainder by zero is 0.
    #[track_caller]
    pub fn rem(&self, lhs: Value<'m>, rhs: impl Into<Operand<'m>>) -> Value<'m> {
        let rhs = self.coerce(rhs, lhs.ty());
        self.builder.rem(lhs, if lhs.ty().is_float() { rhs } else { self.safe_divisor(rhs).1 })
    }

    /// Where `divisor` is 0 or -1, and the divisor with 1 in those lanes.
    #[track_caller]
    fn safe_divisor(&self, divisor: Value<'m>) -> (Value<'m>, Value<'m>) {
        let divisor = self.freeze(divisor);
        let trivial = self.ule(self.add(divisor, 1), 1);
        (trivial, self.select(trivial, 1, divisor))
    }

    /// Calls the module's function of this name.
    #[track_caller]
    pub fn call_named(&self, name: &str, args: &[Value<'m>]) -> Value<'m> {
        let Some(function) = self.module().function(name) else {
            self.module().report_mistake(format!("there is no function named `{name}`"));
            return self.module().i32().poison();
        };
        self.call(function, args)
    }
}
