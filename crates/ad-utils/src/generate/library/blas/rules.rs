//! Each routine's function `f(P, Q)`, its derivative, and the transpose of that.
//!
//! The products follow Giles, "Collected Matrix Derivative Results" (2008), and the factorisation
//! follows Murray, "Differentiation of the Cholesky decomposition" (2016). A symmetric matrix is
//! stored as one triangle, so an element off the diagonal stands for two.

use ir_core::Value;

use super::arguments::Arguments;
use super::arrays::{Array, Form};
use super::calls::Arg::{Int, Scalar};
use super::calls::{Arg, Blas};
use crate::generate::library::either;
use crate::library::blas::{Flag, Operation, Role, Size};

pub(super) struct Rules<'a, 'm> {
    pub(super) blas: Blas<'a, 'm>,
    pub(super) args: Arguments<'m>,
}

/// A matrix, and whether it is transposed.
type Factor<'m> = (Array<'m>, Value<'m>);

/// How a triangular matrix is applied.
#[derive(Clone, Copy)]
struct Application<'m> {
    solve: bool,
    left: Value<'m>,
    transposed: Value<'m>,
    unit: Value<'m>,
}

impl<'m> Rules<'_, 'm> {
    fn operation(&self) -> Operation {
        self.blas.call.routine.operation
    }

    fn flag(&self, flag: Flag) -> Arg<'m> {
        Arg::Flag(flag, self.args.flag(flag))
    }

    fn truth(&self, holds: bool) -> Value<'m> {
        self.blas.b.module().const_bool(holds)
    }

    /// Emits `body` with the gradient of a reduction with respect to one of its vectors, as a factor
    /// and a vector, unless that is zero.
    pub(super) fn with_gradient(&self, role: Role, body: impl FnOnce(Value<'m>, Array<'m>)) {
        let (blas, b, one) = (&self.blas, self.blas.b, self.blas.real(1.0));
        let (x, norm) = (self.args.factor(Role::P), self.args.outcome);
        b.when(self.args.has_effect, || match self.operation() {
            Operation::Norm => b.when(b.ne(norm, 0.0), || body(b.div(one, norm), x)),
            Operation::AbsoluteSum => blas.with_signs(x, |signs| body(one, signs)),
            _ if role == Role::P => body(one, self.args.factor(Role::Q)),
            _ => body(one, x),
        });
    }

    /// `sum += scale × f(P, Q)`
    pub(super) fn add_product(&self, scale: Value<'m>, sum: Array<'m>) {
        self.product(scale, self.args.factor(Role::P), self.args.factor(Role::Q), sum);
    }

    /// `sum += scale × f(p, q)`
    fn product(&self, scale: Value<'m>, p: Array<'m>, q: Array<'m>, sum: Array<'m>) {
        let (blas, transposed, one) =
            (&self.blas, self.args.flag(Flag::Transposed), self.blas.real(1.0));
        match self.operation() {
            Operation::General => {
                self.multiply(scale, (p, transposed), (q, self.args.flag(Flag::TransposedB)), sum)
            }
            Operation::Outer => self.outer(scale, p, q, sum),
            Operation::RankTwo => self.rank_2k(scale, transposed, p, q, sum),
            Operation::Symmetric => self.symmetric(scale, p, self.args.flag(Flag::Left), q, sum),
            Operation::Square => {
                let (n, k) = p.sides(blas.b, transposed);
                let (uplo, trans) = (self.flag(Flag::Lower), self.flag(Flag::Transposed));
                blas.call(
                    "syrk",
                    &[
                        uplo,
                        trans,
                        Int(n),
                        Int(k),
                        Scalar(scale),
                        p.into(),
                        Scalar(one),
                        sum.into(),
                    ],
                );
            }
            Operation::Triangular | Operation::Solve => blas.with_copy(q, |result| {
                self.apply(self.application(), p, result);
                blas.add(scale, result, sum);
            }),
            _ => blas.add(scale, p, sum),
        }
    }

    /// Adds to `sum` what the tangent of one input contributes to that of the output.
    pub(super) fn push(&self, role: Role, tangent: Array<'m>, sum: Array<'m>) {
        let (blas, alpha, own) = (&self.blas, self.args.alpha, self.application());
        let (p, q) = (self.args.factor(Role::P), self.args.factor(Role::Q));
        match (self.operation(), role) {
            (_, Role::Q) => self.product(alpha, p, tangent, sum),
            (Operation::Square, _) => self.rank_2k(alpha, own.transposed, p, tangent, sum),
            // The copy has zeros on a diagonal that is taken to be ones.
            (Operation::Triangular | Operation::Solve, _) => blas.with_copy(tangent, |tangent| {
                blas.with_copy(q, |result| {
                    let solve = || own.solve.then(|| self.apply(own, p, result));
                    solve();
                    self.apply(
                        Application { solve: false, unit: self.truth(false), ..own },
                        tangent,
                        result,
                    );
                    solve();
                    blas.add(if own.solve { blas.b.neg(alpha) } else { alpha }, result, sum);
                });
            }),
            _ => self.product(alpha, tangent, q, sum),
        }
    }

    /// Adds to the `adjoint` of one input what `seed`, that of the output, contributes.
    pub(super) fn pull(&self, role: Role, seed: Array<'m>, adjoint: Array<'m>) {
        let (blas, b, alpha, no) = (&self.blas, self.blas.b, self.args.alpha, self.truth(false));
        let (p, q) = (self.args.factor(Role::P), self.args.factor(Role::Q));
        let (transposed, left) = (self.args.flag(Flag::Transposed), self.args.flag(Flag::Left));
        let transposed_q = self.args.flag(Flag::TransposedB);
        match (self.operation(), role) {
            (Operation::General, Role::P) => self.add_outer_product(
                alpha,
                (seed, no),
                (q, b.not(transposed_q)),
                (adjoint, transposed),
            ),
            (Operation::General, _) if q.form == Form::Vector => {
                self.multiply(alpha, (p, b.not(transposed)), (seed, no), adjoint)
            }
            (Operation::General, _) => self.add_outer_product(
                alpha,
                (p, b.not(transposed)),
                (seed, no),
                (adjoint, transposed_q),
            ),
            (Operation::Outer, Role::P) => self.multiply(alpha, (seed, no), (q, no), adjoint),
            (Operation::Outer, _) => {
                self.multiply(alpha, (seed, self.truth(true)), (p, no), adjoint)
            }
            (Operation::Symmetric, Role::P) => blas.with_zeros(adjoint, |sum| {
                self.rank_2k(alpha, b.not(left), seed, q, sum);
                self.scale_diagonal(0.5, sum);
                blas.add(blas.real(1.0), sum, adjoint);
            }),
            (Operation::Symmetric, _) => self.symmetric(alpha, p, left, seed, adjoint),
            (Operation::Square | Operation::RankTwo, _) => blas.with_copy(seed, |seed| {
                self.scale_diagonal(2.0, seed);
                let other = if role == Role::P { q } else { p };
                self.symmetric(alpha, seed, b.not(transposed), other, adjoint);
            }),
            (Operation::Triangular | Operation::Solve, _) => {
                self.pull_triangular(role, seed, adjoint)
            }
            _ => blas.add(alpha, seed, adjoint),
        }
    }

    fn scale_diagonal(&self, factor: f64, triangle: Array<'m>) {
        let (side, lower) = (self.args.size(Size::N), self.args.flag(Flag::Lower));
        match triangle.form {
            Form::Packed => self.blas.scale_packed_diagonal(factor, triangle, side, lower),
            _ => self.blas.scale_diagonal(factor, triangle),
        }
    }

    fn pull_triangular(&self, role: Role, seed: Array<'m>, adjoint: Array<'m>) {
        let (blas, b, alpha, own) = (&self.blas, self.blas.b, self.args.alpha, self.application());
        let (p, q) = (self.args.factor(Role::P), self.args.factor(Role::Q));
        let back = Application { transposed: b.not(own.transposed), ..own };
        // With a vector, the matrix is always on the left.
        let left = if q.form == Form::Vector { self.truth(true) } else { own.left };
        let add_outer_product = |scale, seed: Array<'m>, input: Array<'m>| {
            let (first, second) = (seed.or_else(b, left, input), input.or_else(b, left, seed));
            blas.with_zeros(adjoint, |sum| {
                self.add_outer_product(
                    scale,
                    (first, b.not(left)),
                    (second, left),
                    (sum, own.transposed),
                );
                blas.add(blas.real(1.0), sum, adjoint);
            });
        };
        if role == Role::P && !own.solve {
            return add_outer_product(alpha, seed, q);
        }
        blas.with_copy(seed, |seed| {
            self.apply(back, p, seed);
            if role == Role::Q {
                return blas.add(alpha, seed, adjoint);
            }
            blas.with_copy(q, |solution| {
                self.apply(own, p, solution);
                add_outer_product(b.neg(alpha), seed, solution);
            });
        });
    }

    /// `dL = L Φ(L⁻¹ dA L⁻ᵀ)`, where Φ keeps the triangle and halves the diagonal.
    pub(super) fn cholesky_tangent(&self, tangent: Array<'m>) {
        let (blas, lower, no) = (&self.blas, self.args.flag(Flag::Lower), self.truth(false));
        let factorised = || {
            blas.with_copy(tangent, |middle| {
                self.whiten(middle, false);
                blas.with_copy(middle, |half| {
                    self.apply(
                        Application { solve: false, left: lower, transposed: no, unit: no },
                        self.args.output(),
                        half,
                    );
                    blas.copy(half, tangent);
                });
            });
        };
        either(blas.b, blas.b.eq(self.args.outcome, 0), factorised, || self.spoil(tangent));
    }

    /// The transpose of [`cholesky_tangent`](Self::cholesky_tangent).
    pub(super) fn cholesky_adjoint(&self, adjoint: Array<'m>) {
        let (blas, lower) = (&self.blas, self.args.flag(Flag::Lower));
        let (transposed, unit) = (self.truth(true), self.truth(false));
        let factorised = || {
            blas.with_copy(adjoint, |middle| {
                self.apply(
                    Application { solve: false, left: lower, transposed, unit },
                    self.args.output(),
                    middle,
                );
                self.whiten(middle, true);
                blas.copy(middle, adjoint);
            });
        };
        either(blas.b, blas.b.eq(self.args.outcome, 0), factorised, || self.spoil(adjoint));
    }

    /// Turns the triangle of a symmetric `S` into that of `L⁻¹ S L⁻ᵀ`, or `back` into that of
    /// `L⁻ᵀ S L⁻¹`, with half its diagonal. The other triangle is workspace.
    fn whiten(&self, matrix: Array<'m>, back: bool) {
        let (blas, lower) = (&self.blas, self.args.flag(Flag::Lower));
        blas.mirror(matrix, lower);
        for left in [true, false] {
            // An upper factor is `Lᵀ`.
            let transposed = blas.b.xor(lower, left != back);
            let application = Application {
                solve: true,
                left: self.truth(left),
                transposed,
                unit: self.truth(false),
            };
            self.apply(application, self.args.output(), matrix);
        }
        blas.scale_diagonal(0.5, matrix);
    }

    /// A factorisation that failed has no derivative. That is harmless if its result is not used.
    fn spoil(&self, derivative: Array<'m>) {
        let (blas, b) = (&self.blas, self.blas.b);
        b.when(b.ne(blas.inner_product(derivative, derivative), 0.0), || {
            blas.scale(blas.real(f64::NAN), derivative)
        });
    }

    fn application(&self) -> Application<'m> {
        let [left, transposed, unit] =
            [Flag::Left, Flag::Transposed, Flag::Unit].map(|flag| self.args.flag(flag));
        Application { solve: self.operation() == Operation::Solve, left, transposed, unit }
    }

    /// Multiplies `target` by a triangular matrix or its inverse, in place.
    fn apply(&self, how: Application<'m>, triangle: Array<'m>, target: Array<'m>) {
        let flags = [
            self.flag(Flag::Lower),
            Arg::Flag(Flag::Transposed, how.transposed),
            Arg::Flag(Flag::Unit, how.unit),
        ];
        if target.form == Form::Vector {
            let args = [&flags[..], &[Int(target.rows), triangle.into(), target.into()]].concat();
            return self.blas.call(if how.solve { "trsv" } else { "trmv" }, &args);
        }
        let rest = [
            Int(target.rows),
            Int(target.columns),
            Scalar(self.blas.real(1.0)),
            triangle.into(),
            target.into(),
        ];
        let mut args = [&[Arg::Flag(Flag::Left, how.left)], &flags[..], &rest].concat();
        args.extend((!how.solve && self.blas.handle.is_some()).then_some(Arg::Array(target)));
        self.blas.call(if how.solve { "trsm" } else { "trmm" }, &args);
    }

    /// `sum += scale × op(x) × op(y)`, where `y` and `sum` are both matrices or both vectors.
    fn multiply(&self, scale: Value<'m>, (x, tx): Factor<'m>, (y, ty): Factor<'m>, sum: Array<'m>) {
        let (blas, [first, second]) =
            (&self.blas, [tx, ty].map(|flag| Arg::Flag(Flag::Transposed, flag)));
        let rest = [Scalar(scale), x.into(), y.into(), Scalar(blas.real(1.0)), sum.into()];
        match sum.form {
            Form::Vector => {
                blas.call("gemv", &[&[first, Int(x.rows), Int(x.columns)], &rest[..]].concat())
            }
            _ => {
                let sizes = [Int(sum.rows), Int(sum.columns), Int(x.sides(blas.b, tx).1)];
                blas.call("gemm", &[&[first, second], &sizes[..], &rest].concat());
            }
        }
    }

    /// `op(sum) += scale × op(x) × op(y)`. Two vectors give their outer product.
    fn add_outer_product(
        &self,
        scale: Value<'m>,
        (x, tx): Factor<'m>,
        (y, ty): Factor<'m>,
        (sum, flip): Factor<'m>,
    ) {
        let b = self.blas.b;
        let (first, second) = (y.or_else(b, flip, x), x.or_else(b, flip, y));
        if x.form == Form::Vector {
            return self.outer(scale, first, second, sum);
        }
        let (t_first, t_second) =
            (b.select(flip, self.blas.flipped(ty), tx), b.select(flip, self.blas.flipped(tx), ty));
        self.multiply(scale, (first, t_first), (second, t_second), sum);
    }

    /// `sum += scale × x yᵀ`
    fn outer(&self, scale: Value<'m>, x: Array<'m>, y: Array<'m>, sum: Array<'m>) {
        self.blas.call(
            "ger",
            &[Int(sum.rows), Int(sum.columns), Scalar(scale), x.into(), y.into(), sum.into()],
        );
    }

    /// `sum += scale × s × y`, or with `s` on the right of a matrix.
    fn symmetric(
        &self,
        scale: Value<'m>,
        s: Array<'m>,
        left: Value<'m>,
        y: Array<'m>,
        sum: Array<'m>,
    ) {
        let rest = [Scalar(scale), s.into(), y.into(), Scalar(self.blas.real(1.0)), sum.into()];
        let (uplo, side) = (self.flag(Flag::Lower), Arg::Flag(Flag::Left, left));
        let (name, start) = match (s.form, y.form) {
            (Form::Packed, _) => ("spmv", vec![uplo, Int(y.rows)]),
            (_, Form::Vector) => ("symv", vec![uplo, Int(y.rows)]),
            _ => ("symm", vec![side, uplo, Int(y.rows), Int(y.columns)]),
        };
        self.blas.call(name, &[&start[..], &rest].concat());
    }

    /// Adds `scale × (op(x) op(y)ᵀ + op(y) op(x)ᵀ)` to the triangle `sum`.
    fn rank_2k(
        &self,
        scale: Value<'m>,
        transposed: Value<'m>,
        x: Array<'m>,
        y: Array<'m>,
        sum: Array<'m>,
    ) {
        let (blas, uplo) = (&self.blas, self.flag(Flag::Lower));
        if x.form == Form::Vector {
            let name = if sum.form == Form::Packed { "spr2" } else { "syr2" };
            return blas
                .call(name, &[uplo, Int(x.rows), Scalar(scale), x.into(), y.into(), sum.into()]);
        }
        let ((n, k), trans) =
            (x.sides(blas.b, transposed), Arg::Flag(Flag::Transposed, transposed));
        let one = Scalar(blas.real(1.0));
        blas.call(
            "syr2k",
            &[uplo, trans, Int(n), Int(k), Scalar(scale), x.into(), y.into(), one, sum.into()],
        );
    }
}
