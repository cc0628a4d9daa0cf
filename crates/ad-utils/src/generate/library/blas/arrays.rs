//! Vectors, matrices and their triangles, and what can be done to any of them line by line.
//!
//! Everything here goes through level 1 of the library itself, so it works on device memory too,
//! and touches no element outside the part that the routine was given.

use ir_core::{Builder, Value};

use super::calls::{Arg, Blas};
use crate::generate::library::either;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Vector,
    Matrix,
    /// A triangle whose lines follow each other without gaps. It is handled as a vector.
    Packed,
}

/// Which elements of a matrix count, as three `i1`.
#[derive(Clone, Copy)]
pub(super) struct Part<'m> {
    pub(super) upper: Value<'m>,
    pub(super) diagonal: Value<'m>,
    pub(super) lower: Value<'m>,
}

/// All its integers are `i64`. A vector has one column.
#[derive(Clone, Copy)]
pub(super) struct Array<'m> {
    pub(super) form: Form,
    pub(super) pointer: Value<'m>,
    /// The increment, or the leading dimension.
    pub(super) stride: Value<'m>,
    pub(super) rows: Value<'m>,
    pub(super) columns: Value<'m>,
    pub(super) part: Part<'m>,
}

impl<'m> Part<'m> {
    pub(super) fn whole(b: &Builder<'m>) -> Self {
        let yes = b.module().const_bool(true);
        Self { upper: yes, diagonal: yes, lower: yes }
    }
}

impl<'m> Array<'m> {
    pub(super) fn vector(
        b: &Builder<'m>,
        pointer: Value<'m>,
        len: Value<'m>,
        stride: Value<'m>,
    ) -> Self {
        let (columns, part) = (len.ty().const_int(1), Part::whole(b));
        Self { form: Form::Vector, pointer, stride, rows: len, columns, part }
    }

    /// `self` if `cond` holds, and else `other`, which has the same form and part.
    pub(super) fn or_else(self, b: &Builder<'m>, cond: Value<'m>, other: Self) -> Self {
        Self {
            pointer: b.select(cond, self.pointer, other.pointer),
            stride: b.select(cond, self.stride, other.stride),
            rows: b.select(cond, self.rows, other.rows),
            columns: b.select(cond, self.columns, other.columns),
            ..self
        }
    }

    /// The rows and columns that it has once `transposed` has been applied.
    #[doc(alias = "get_blas_row")]
    pub(super) fn sides(self, b: &Builder<'m>, transposed: Value<'m>) -> (Value<'m>, Value<'m>) {
        (
            b.select(transposed, self.columns, self.rows),
            b.select(transposed, self.rows, self.columns),
        )
    }
}

impl<'m> Blas<'_, 'm> {
    /// The address of an element of a matrix.
    #[doc(alias = "lookup_with_layout")]
    fn element(&self, matrix: Array<'m>, row: Value<'m>, column: Value<'m>) -> Value<'m> {
        let b = self.b;
        let (along, line) =
            (b.select(self.row_major, column, row), b.select(self.row_major, row, column));
        b.element_ptr(self.float, matrix.pointer, b.add(b.mul(line, matrix.stride), along))
    }

    /// The stride of a compact array of the same shape.
    #[doc(alias = "get_cached_mat_width")]
    pub(super) fn compact_stride(&self, array: Array<'m>) -> Value<'m> {
        match array.form {
            Form::Matrix => self.b.max(array.sides(self.b, self.row_major).0, 1),
            _ => self.int(1),
        }
    }

    /// The bytes from an array's first element to the end of its last.
    pub(super) fn bytes(&self, array: Array<'m>) -> Value<'m> {
        let (b, (len, lines)) = (
            self.b,
            match array.form {
                Form::Matrix => array.sides(self.b, self.row_major),
                _ => (self.int(1), array.rows),
            },
        );
        let elements = b.add(b.mul(b.sub(lines, 1), b.abs(array.stride)), len);
        b.select(b.eq(b.min(len, lines), 0), 0, b.mul(elements, self.float.size()))
    }

    /// New zeros in the shape of `like`, for [`release`](Self::release) to free.
    pub(super) fn zeros(&self, like: Array<'m>) -> Array<'m> {
        let pointer = self.allocate(self.b.mul(like.rows, like.columns));
        Array { pointer, stride: self.compact_stride(like), ..like }
    }

    /// Runs `body` on zeros in the shape of `like`.
    pub(super) fn with_zeros<T>(&self, like: Array<'m>, body: impl FnOnce(Array<'m>) -> T) -> T {
        let workspace = self.zeros(like);
        let result = body(workspace);
        self.release(workspace.pointer);
        result
    }

    /// Runs `body` on a copy of `array`, which has zeros outside its part.
    pub(super) fn with_copy<T>(&self, array: Array<'m>, body: impl FnOnce(Array<'m>) -> T) -> T {
        self.with_zeros(array, |copy| {
            self.copy(array, copy);
            body(copy)
        })
    }

    /// Emits `visit` for each stretch of memory in the part that the first array has, with the same
    /// stretch of each of the arrays.
    fn lines<const N: usize>(&self, arrays: [Array<'m>; N], visit: impl FnOnce([Array<'m>; N])) {
        let (b, first) = (self.b, arrays[0]);
        if first.form != Form::Matrix {
            return visit(arrays.map(|array| Array { form: Form::Vector, ..array }));
        }
        let (len, count) = first.sides(b, self.row_major);
        let Part { upper, diagonal, lower } = first.part;
        let (before, after) =
            (b.select(self.row_major, lower, upper), b.select(self.row_major, upper, lower));
        b.for_range(0, count, |line| {
            let past = |is_past| b.min(b.add(line, b.zext(is_past, line.ty())), len);
            let (start, end) =
                (b.select(before, 0, past(b.not(diagonal))), b.select(after, len, past(diagonal)));
            let stretch = |array: Array<'m>| {
                let pointer = b.element_ptr(
                    self.float,
                    array.pointer,
                    b.add(b.mul(line, array.stride), start),
                );
                Array::vector(b, pointer, b.sub(end, start), self.int(1))
            };
            b.when(b.lt(start, end), || visit(arrays.map(stretch)));
        });
    }

    /// Copies the part that `from` has.
    #[doc(alias("callMemcpyStridedBlas", "callMemcpyStridedLapack"))]
    #[doc(alias("getOrInsertMemcpyStrided", "getOrInsertMemcpyMat"))]
    pub(super) fn copy(&self, from: Array<'m>, to: Array<'m>) {
        self.lines([from, to], |[x, y]| self.call("copy", &[Arg::Int(x.rows), x.into(), y.into()]));
    }

    /// `to += scale × from`, in the part that `to` has.
    #[doc(alias = "getOrInsertDifferentialFloatMemcpyMat")]
    pub(super) fn add(&self, scale: Value<'m>, from: Array<'m>, to: Array<'m>) {
        let b = self.b;
        self.lines([to, from], |[y, x]| {
            let axpy = |len, x: Array<'m>, y: Array<'m>| {
                self.call("axpy", &[Arg::Int(len), Arg::Scalar(scale), x.into(), y.into()]);
            };
            // The adjoint of a broadcast is a sum into one element, which libraries may not do in
            // order.
            let one_by_one = || {
                b.for_range(0, x.rows, |at| {
                    let pointer = b.element_ptr(self.float, x.pointer, b.mul(at, b.abs(x.stride)));
                    let stride = self.int(1);
                    axpy(self.int(1), Array { pointer, stride, ..x }, Array { stride, ..y });
                });
            };
            either(b, b.eq(y.stride, 0), one_by_one, || axpy(x.rows, x, y));
        });
    }

    /// Multiplies by `factor`. As in BLAS, a zero wipes out even NaNs.
    pub(super) fn scale(&self, factor: Value<'m>, array: Array<'m>) {
        let b = self.b;
        let multiply = || {
            self.lines([array], |[x]| {
                let x = Array { stride: b.abs(x.stride), ..x };
                self.call("scal", &[Arg::Int(x.rows), Arg::Scalar(factor), x.into()]);
            });
        };
        either(b, b.eq(factor, 0.0), || self.clear(array), || b.when(b.ne(factor, 1.0), multiply));
    }

    pub(super) fn clear(&self, array: Array<'m>) {
        self.lines([array], |[x]| self.fill_with_zeros(x.pointer, x.rows, self.b.abs(x.stride)));
    }

    /// The sum of the products of the elements in the part that `x` has.
    #[doc(alias = "getorInsertInnerProd")]
    pub(super) fn inner_product(&self, x: Array<'m>, y: Array<'m>) -> Value<'m> {
        let (b, sum) = (self.b, self.b.alloca(self.float));
        b.store(sum, self.float.zero());
        self.lines([x, y], |[x, y]| b.store(sum, b.add(b.load(self.float, sum), self.dot(x, y))));
        b.load(self.float, sum)
    }

    /// Multiplies the diagonal of a square matrix by `factor`.
    pub(super) fn scale_diagonal(&self, factor: f64, matrix: Array<'m>) {
        let diagonal =
            Array::vector(self.b, matrix.pointer, matrix.rows, self.b.add(matrix.stride, 1));
        self.scale(self.real(factor), diagonal);
    }

    /// Multiplies the diagonal of a packed triangle with `side` rows by `factor`.
    #[doc(alias = "callSPMVDiagUpdate")]
    pub(super) fn scale_packed_diagonal(
        &self,
        factor: f64,
        packed: Array<'m>,
        side: Value<'m>,
        lower: Value<'m>,
    ) {
        let b = self.b;
        // Lines grow and end on the diagonal, or else do so from the far end.
        let shrinks = b.xor(lower, self.row_major);
        b.for_range(0, side, |line| {
            let at = b.lshr(b.mul(line, b.add(line, 3)), 1);
            let at = b.select(shrinks, b.sub(b.sub(packed.rows, 1), at), at);
            let pointer = b.element_ptr(self.float, packed.pointer, at);
            self.scale(self.real(factor), Array::vector(b, pointer, self.int(1), self.int(1)));
        });
    }

    /// Makes a square matrix symmetric, from its lower triangle or else its upper one.
    #[doc(alias = "copy_lower_to_upper")]
    pub(super) fn mirror(&self, matrix: Array<'m>, lower: Value<'m>) {
        let (b, one) = (self.b, self.int(1));
        b.for_range(1, matrix.rows, |next| {
            let (corner, len) = (b.sub(next, 1), b.sub(matrix.rows, next));
            let (down, right) = (
                b.select(self.row_major, matrix.stride, one),
                b.select(self.row_major, one, matrix.stride),
            );
            let column = Array::vector(b, self.element(matrix, next, corner), len, down);
            let row = Array::vector(b, self.element(matrix, corner, next), len, right);
            self.copy(column.or_else(b, lower, row), row.or_else(b, lower, column));
        });
    }

    /// Runs `body` on the signs of a vector's elements. That of zero is 1.
    pub(super) fn with_signs<T>(&self, x: Array<'m>, body: impl FnOnce(Array<'m>) -> T) -> T {
        let b = self.b;
        self.with_copy(x, |signs| {
            self.on_host(signs, |elements| {
                b.for_range(0, x.rows, |at| {
                    let place = b.element_ptr(self.float, elements, at);
                    b.store(
                        place,
                        b.select(b.lt(b.load(self.float, place), 0.0), self.real(-1.0), 1.0),
                    );
                });
            });
            body(signs)
        })
    }
}
