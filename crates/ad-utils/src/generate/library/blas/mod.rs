//! The rules of BLAS and LAPACK, which call BLAS again.
//!
//! Nearly every routine computes `Out = alpha × f(P, Q) + beta × Out`. This file has what follows
//! from that form, and [`rules`] has each `f` with its derivative and the transpose of that.

mod arguments;
mod arrays;
mod calls;
mod rules;

use ir_core::{Builder, Inst, Value};

use super::{Terms, outline_effects};
use crate::analysis::Fate;
use crate::generate::sweep::Sweep;
use crate::library::Symbol;
use crate::library::blas::{Call, Convention, Operation, Param, Role};
use crate::runtime::{abort_if, outline};
use crate::{Warning, WarningKind};
use arguments::Arguments;
use arrays::Array;
use calls::Blas;
use rules::Rules;

/// A call, what it is, and the name that it goes by.
type Site<'a, 'm> = (Inst<'m>, Call, &'a Symbol);

/// What the adjoint of a call uses of one of its arrays.
#[derive(Clone, Copy)]
#[doc(alias = "ValueType")]
struct Needs {
    primal: bool,
    shadow: bool,
}

impl<'m> Sweep<'_, 'm> {
    pub(super) fn blas_call(
        &mut self,
        after: &Builder<'m>,
        call: Inst<'m>,
        routine: Call,
        symbol: &Symbol,
    ) {
        let (cx, before, site) = (self.cx, Builder::before(call), (call, routine, symbol));
        if routine.convention == Convention::Cublas {
            Blas::require_host_scalars(&before, call.args()[0]);
        }
        let mut values = arguments::fetch(&before, call, routine);
        // A reduction's or a factorisation's derivative is written in terms of its result.
        let uses_result =
            routine.is_reduction() || routine.routine.operation == Operation::Cholesky;
        let b = if uses_result { after } else { &before };
        b.set_float_flags(ir_core::Flags::empty());
        values.extend(uses_result.then(|| arguments::outcome(b, call, routine)));
        if cx.reverse {
            let copies = self.save_arrays(b, site, &values);
            self.saved.insert(call, [values, copies].concat());
        } else if routine.is_reduction() {
            self.reduction_tangents(b, site, &values);
        } else {
            for lane in 0..cx.width {
                outline_effects(b, |b| self.tangent(&rules(b, site, &values), call, lane));
            }
        }
    }

    /// Whether a scalar or an array has a derivative, at least some of the time.
    fn has_derivative(&self, arg: Value<'m>) -> bool {
        self.cx.facts.is_active(arg) || self.cx.facts.has_derivatives(arg)
    }

    fn needs(&self, call: Inst<'m>, routine: Call, position: usize) -> Needs {
        let (params, args) = (routine.params(), call.args());
        let is_active = |test: &dyn Fn(usize, Param) -> bool| {
            (0..params.len()).any(|at| test(at, params[at]) && self.has_derivative(args[at]))
        };
        let is_factor = |param| {
            matches!(param, Param::Alpha | Param::Array(Role::P | Role::Q | Role::InPlace, _))
        };
        let shadow = self.has_derivative(args[position]);
        let primal = match (params[position], routine.routine.operation) {
            (Param::Array(Role::Out, _), _) => is_active(&|_, param| param == Param::Beta),
            (Param::Array(Role::InPlace, _), Operation::Cholesky) => true,
            (
                Param::Array(Role::P, _),
                Operation::Norm | Operation::AbsoluteSum | Operation::Square | Operation::Solve,
            ) if shadow => true,
            _ => is_active(&|at, param| at != position && is_factor(param)),
        };
        Needs { primal, shadow }
    }

    /// Gives the address and the stride at which the adjoint will find each array's elements: those
    /// of a copy, if it needs them and they are overwritten by then.
    fn save_arrays(
        &self,
        b: &Builder<'m>,
        site: Site<'_, 'm>,
        values: &[Value<'m>],
    ) -> Vec<Value<'m>> {
        let ((call, routine, symbol), module) = (site, self.cx.module);
        let mut saved = Vec::new();
        for (position, param) in routine.params().into_iter().enumerate() {
            let Param::Array(role, _) = param else { continue };
            let overwritten_later = match self.cx.fates.get(&call) {
                Some(Fate::Operands(overwritten)) => overwritten.contains(&position),
                _ => true,
            };
            let overwritten_now = match routine.routine.operation {
                Operation::Cholesky => false,
                // cuBLAS's output may be its input.
                Operation::Triangular => role != Role::P,
                _ => matches!(role, Role::Out | Role::InPlace),
            };
            if !self.needs(call, routine, position).primal
                || !(overwritten_now || overwritten_later)
            {
                let stride = values
                    .get(position + 1)
                    .filter(|_| routine.params()[position + 1] == Param::Stride);
                saved.extend([
                    values[position],
                    stride.copied().unwrap_or(module.i64().const_int(1)),
                ]);
                continue;
            }
            self.cx.warn(|| Warning {
                kind: WarningKind::Cost,
                message: format!(
                    "argument {} of `{}` may be overwritten, so it is copied",
                    position + 1,
                    symbol.plain
                ),
                loc: call.source_loc(),
            });
            let copy = outline(b, |b| {
                let Rules { blas, args } = rules(b, site, values);
                let (array, copy) = (args.array(position), blas.zeros(args.array(position)));
                blas.copy(array, copy);
                vec![copy.pointer, copy.stride]
            });
            match routine.convention {
                Convention::Cublas => self.free_with_tape(b, "cudaFree", module.i32(), copy[0]),
                _ => self.free_with_tape(b, "free", module.void(), copy[0]),
            }
            saved.extend(copy);
        }
        saved
    }

    /// Emits `body` with the shadow of the array at `position`, if and when that has one. Derivatives
    /// that are in the table are copied out, so changes to them must be [put back](Self::put_back).
    fn with_shadow(
        &self,
        rules: &Rules<'_, 'm>,
        call: Inst<'m>,
        position: Option<usize>,
        lane: usize,
        body: impl FnOnce(Array<'m>),
    ) {
        let (b, Some(position)) = (rules.blas.b, position) else { return };
        if let Some(shadow) = self.shadow_of(b, call.args()[position], lane) {
            let (blas, passed) = (&rules.blas, rules.args.as_passed(position));
            b.when(shadow.exists, || {
                if !self.cx.facts.is_mapped(passed.pointer) {
                    return body(Array { pointer: shadow.pointer, ..passed });
                }
                blas.with_zeros(passed, |copy| {
                    // A vector that is one element many times over stays so.
                    let stride = b.select(b.eq(passed.stride, 0), 0, copy.stride);
                    let copy = Array { stride, ..copy };
                    self.with_bytes(
                        b,
                        (passed.pointer, blas.bytes(passed)),
                        lane,
                        false,
                        |pointer| {
                            blas.copy(Array { pointer, ..passed }, copy);
                        },
                    );
                    body(copy);
                });
            });
        }
    }

    /// Makes changes to what [`with_shadow`](Self::with_shadow) gave last. Arrays may lie between
    /// each other's lines, so only this one's own elements are written.
    fn put_back(
        &self,
        rules: &Rules<'_, 'm>,
        position: Option<usize>,
        lane: usize,
        shadow: Array<'m>,
    ) {
        let (blas, passed) = (&rules.blas, position.map(|at| rules.args.as_passed(at)));
        if let Some(passed) = passed.filter(|passed| self.cx.facts.is_mapped(passed.pointer)) {
            self.with_bytes(blas.b, (passed.pointer, blas.bytes(passed)), lane, true, |pointer| {
                blas.copy(shadow, Array { pointer, ..passed });
            });
        }
    }

    /// The tangent of `alpha` or `beta`, if it has one.
    fn scalar_tangent(
        &self,
        rules: &Rules<'_, 'm>,
        call: Inst<'m>,
        param: Param,
        lane: usize,
    ) -> Option<Value<'m>> {
        let (b, float) = (rules.blas.b, rules.blas.float);
        let arg = call.args()[rules.args.position(param)?];
        if !arg.ty().is_pointer() {
            return self.cx.facts.is_active(arg).then(|| self.shadow(b, arg, lane));
        }
        let shadow = self.shadow_of(b, arg, lane)?;
        let tangent = self.with_place(b, arg, float, lane, |place| b.load(float, place));
        Some(b.select(shadow.exists, tangent, 0.0))
    }

    fn reduction_tangents(&mut self, b: &Builder<'m>, site: Site<'_, 'm>, values: &[Value<'m>]) {
        let (call, routine, _) = site;
        let tangent = |lane| {
            outline(b, |b| {
                let rules = rules(b, site, values);
                let (float, sum) = (rules.blas.float, b.alloca(rules.blas.float));
                b.store(sum, float.zero());
                for role in [Role::P, Role::Q] {
                    self.with_shadow(&rules, call, rules.args.input(role), lane, |tangent| {
                        rules.with_gradient(role, |factor, direction| {
                            let term = b.mul(factor, rules.blas.dot(direction, tangent));
                            b.store(sum, b.add(b.load(float, sum), term));
                        });
                    });
                }
                vec![b.load(float, sum)]
            })[0]
        };
        let tangents: Vec<_> = (0..self.cx.width).map(tangent).collect();
        if routine.convention != Convention::Cublas {
            self.shadows.insert(*call, tangents);
        } else if let Some(&result) = call.args().last() {
            for (lane, tangent) in tangents.into_iter().enumerate() {
                b.store(self.shadow_place(b, result, tangent.ty(), lane), tangent);
            }
        }
    }

    fn tangent(&self, rules: &Rules<'_, 'm>, call: Inst<'m>, lane: usize) {
        let (blas, args, b) = (&rules.blas, &rules.args, rules.blas.b);
        let add_terms = |sum: Array<'m>| {
            // The arrays come first, since `axpy` may add a vector to itself.
            for role in [Role::P, Role::Q] {
                self.with_shadow(rules, call, args.input(role), lane, |tangent| {
                    rules.push(role, tangent, sum)
                });
            }
            if let Some(tangent) = self.scalar_tangent(rules, call, Param::Alpha, lane) {
                b.when(b.ne(tangent, 0.0), || rules.add_product(tangent, sum));
            }
        };
        let update = |output| match blas.call.routine.operation {
            Operation::Cholesky => rules.cholesky_tangent(output),
            // The input's tangent may be in the same place.
            Operation::Copy | Operation::Triangular | Operation::Solve => {
                blas.with_zeros(output, |sum| {
                    add_terms(sum);
                    blas.copy(sum, output);
                })
            }
            _ => {
                blas.scale(args.beta, output);
                add_terms(output);
                if let Some(tangent) = self.scalar_tangent(rules, call, Param::Beta, lane) {
                    b.when(b.ne(tangent, 0.0), || blas.add(tangent, args.output(), output));
                }
            }
        };
        self.with_output(rules, call, lane, |output| {
            update(output);
            self.put_back(rules, args.output_position(), lane, output);
        });
    }

    /// Emits `body` with the output's shadow, if that has one and the call does anything.
    fn with_output(
        &self,
        rules: &Rules<'_, 'm>,
        call: Inst<'m>,
        lane: usize,
        body: impl FnOnce(Array<'m>),
    ) {
        let b = rules.blas.b;
        b.when(rules.args.has_effect, || {
            self.with_shadow(rules, call, rules.args.output_position(), lane, |output| {
                let is_sum = rules.blas.call.routine.operation == Operation::Add;
                let overlaps = b.and(b.eq(output.stride, 0), b.gt(output.rows, 1));
                abort_if(
                    b,
                    b.and(overlaps, !is_sum),
                    "a BLAS output with an increment of 0 has no rule",
                );
                body(output);
            });
        });
    }

    pub(super) fn blas_adjoint(
        &self,
        b: &Builder<'m>,
        site: Site<'_, 'm>,
        seed: Option<Value<'m>>,
        lane: usize,
    ) -> Terms<'m> {
        let (call, routine, _) = site;
        let params = routine.params().into_iter().zip(call.args());
        let scalars: Vec<_> = params
            .filter(|&(param, arg)| {
                matches!(param, Param::Alpha | Param::Beta) && self.has_derivative(arg)
            })
            .collect();
        let adjoints = outline(b, |b| {
            let rules = rules(b, site, &self.saved[&call]);
            let float = rules.blas.float;
            if routine.is_reduction() {
                self.reduction_adjoint(&rules, call, seed, lane);
                return Vec::new();
            }
            let sums: Vec<_> = scalars.iter().map(|&(param, _)| (param, b.alloca(float))).collect();
            sums.iter().for_each(|&(_, sum)| b.store(sum, float.zero()));
            self.with_output(&rules, call, lane, |output| {
                self.adjoint(&rules, call, output, &sums, lane)
            });
            sums.iter().map(|&(_, sum)| b.load(float, sum)).collect()
        });
        let mut terms = Vec::new();
        for ((_, arg), adjoint) in scalars.into_iter().zip(adjoints) {
            if arg.ty().is_pointer() {
                self.with_place(b, arg, adjoint.ty(), lane, |place| {
                    b.store(place, b.add(b.load(adjoint.ty(), place), adjoint));
                });
            } else {
                terms.push((arg, adjoint));
            }
        }
        terms
    }

    fn reduction_adjoint(
        &self,
        rules: &Rules<'_, 'm>,
        call: Inst<'m>,
        seed: Option<Value<'m>>,
        lane: usize,
    ) {
        let (b, float) = (rules.blas.b, rules.blas.float);
        let through_memory = || {
            let result = call.args()[rules.args.position(Param::Result)?];
            let place = self.shadow_place(b, result, float, lane);
            let seed = b.select(self.is_bare(b, result), 0.0, b.load(float, place));
            b.store(place, float.zero());
            Some(seed)
        };
        let Some(seed) = seed.or_else(through_memory) else { return };
        for role in [Role::P, Role::Q] {
            self.with_shadow(rules, call, rules.args.input(role), lane, |adjoint| {
                rules.with_gradient(role, |factor, direction| {
                    rules.blas.add(b.mul(seed, factor), direction, adjoint)
                });
                self.put_back(rules, rules.args.input(role), lane, adjoint);
            });
        }
    }

    /// Spreads `output`, the output's adjoint. `sums` are the places for those of `alpha` and `beta`.
    fn adjoint(
        &self,
        rules: &Rules<'_, 'm>,
        call: Inst<'m>,
        output: Array<'m>,
        sums: &[(Param, Value<'m>)],
        lane: usize,
    ) {
        let (blas, args) = (&rules.blas, &rules.args);
        let spread = |seed: Array<'m>| {
            for &(param, sum) in sums {
                let adjoint = match (param, blas.call.routine.operation) {
                    (Param::Beta, _) => blas.inner_product(seed, args.output()),
                    (_, Operation::Add) => blas.inner_product(seed, args.factor(Role::P)),
                    _ => blas.with_zeros(seed, |product| {
                        rules.add_product(blas.real(1.0), product);
                        blas.inner_product(seed, product)
                    }),
                };
                blas.b.store(sum, adjoint);
            }
            for role in [Role::P, Role::Q] {
                let position =
                    args.input(role).filter(|&at| self.needs(call, blas.call, at).shadow);
                self.with_shadow(rules, call, position, lane, |adjoint| {
                    rules.pull(role, seed, adjoint);
                    self.put_back(rules, position, lane, adjoint);
                });
            }
        };
        let put_back = || self.put_back(rules, args.output_position(), lane, output);
        match blas.call.routine.operation {
            Operation::Cholesky => {
                rules.cholesky_adjoint(output);
                put_back();
            }
            Operation::Add | Operation::Outer => spread(output),
            Operation::Copy | Operation::Triangular | Operation::Solve => {
                blas.with_copy(output, |seed| {
                    blas.clear(output);
                    put_back();
                    spread(seed);
                })
            }
            _ => {
                spread(output);
                blas.scale(args.beta, output);
                put_back();
            }
        }
    }
}

/// The rules of a call whose arguments are `values`, to be emitted at `b`.
fn rules<'a, 'm>(
    b: &'a Builder<'m>,
    (call, routine, symbol): Site<'a, 'm>,
    values: &[Value<'m>],
) -> Rules<'a, 'm> {
    let (module, args) = (b.module(), Arguments::new(b, routine, values));
    let mut params = routine.params().into_iter().zip(call.args());
    let size = params.find(|(param, _)| matches!(param, Param::Size(_)));
    let blas = Blas {
        b,
        call: routine,
        symbol,
        float: module.float(8 * u32::from(routine.bytes)),
        size: size.map_or(module.i32(), |(_, size)| size.ty()),
        row_major: args.flag(crate::library::blas::Flag::RowMajor),
        handle: args.position(Param::Handle).map(|at| values[at]),
    };
    Rules { blas, args }
}
