//! Values that grow by the same step in each iteration, and the trip counts that they give.

use super::{Cfg, Loop};
use crate::{BinaryOp, Builder, Flags, Inst, InstKind, IntPredicate, Value};

/// A phi of a loop's header whose value in iteration `i` is `start + i × step × scale`.
///
/// ```
/// use ir_core::{Module, analysis::{Cfg, Dominators, Loops, Recurrence}};
///
/// let module = Module::parse("f.ll", "define void @f(i64 %n) {
///   entry: br label %body
///   body: %i = phi i64 [ 3, %entry ], [ %next, %body ]
///     %next = add nsw i64 %i, 2
///     %more = icmp slt i64 %next, %n
///     br i1 %more, label %body, label %done
///   done: ret void }")?;
/// let cfg = Cfg::new(module.function("f").unwrap());
/// let loops = Loops::new(&cfg, &Dominators::new(&cfg));
/// let counter = Recurrence::all(&cfg, &loops[loops.ids().next().unwrap()])[0];
/// assert_eq!((counter.start.const_i64(), counter.constant_step()), (Some(3), Some(2)));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Recurrence<'m> {
    /// The phi, an integer or a pointer.
    pub phi: Inst<'m>,
    /// The instruction that gives the next iteration's value.
    pub next: Inst<'m>,
    /// The value in the first iteration.
    pub start: Value<'m>,
    /// An integer that does not change in the loop.
    pub step: Value<'m>,
    /// What `step` is multiplied by: for a pointer, the bytes in an element.
    pub scale: i64,
}

impl<'m> Recurrence<'m> {
    /// The recurrences of a loop that has one way in and one latch.
    pub fn all(cfg: &Cfg<'m>, cycle: &Loop) -> Vec<Self> {
        let recognise = |phi: Inst<'m>| {
            let inside = |&(_, from): &_| cfg.number(from).is_some_and(|n| cycle.contains(n));
            let (back, entry): (Vec<_>, Vec<_>) = phi.incoming().into_iter().partition(inside);
            let (&[(next, _)], &[(start, _)]) = (&back[..], &entry[..]) else { return None };
            let next = next.as_inst()?;
            let (step, scale) = match next.kind() {
                InstKind::Binary { op: BinaryOp::Add, lhs, rhs } if lhs == *phi => (rhs, 1),
                InstKind::Binary { op: BinaryOp::Add, lhs, rhs } if rhs == *phi => (lhs, 1),
                InstKind::Binary { op: BinaryOp::Sub, lhs, rhs } if lhs == *phi => (rhs, -1),
                InstKind::Gep { source, base, indices } if base == *phi && indices.len() == 1 => {
                    (indices[0], source.size() as i64)
                }
                _ => return None,
            };
            let plain = !phi.ty().is_vector() && step.ty().scalar_bits() <= 64;
            (plain && is_invariant(cfg, cycle, step)).then_some(Self {
                phi,
                next,
                start,
                step,
                scale,
            })
        };
        cfg.blocks()[cycle.header].phis().into_iter().filter_map(recognise).collect()
    }

    /// The growth in each iteration, if it is a constant.
    pub fn constant_step(&self) -> Option<i64> {
        self.step.const_i64()?.checked_mul(self.scale)
    }

    /// Emits the value in an iteration, counted from 0 as an `i64`.
    #[doc(alias = "evaluateAtIterationWithoutExt")]
    pub fn at_iteration(&self, b: &Builder<'m>, iteration: Value<'m>) -> Value<'m> {
        let is_pointer = self.phi.ty().is_pointer();
        let ty = if is_pointer { iteration.ty() } else { self.phi.ty() };
        let step = b.mul(b.convert_signed(self.step, ty), self.scale);
        let growth = b.mul(b.convert_unsigned(iteration, ty), step);
        if is_pointer { b.offset_ptr(self.start, growth) } else { b.add(self.start, growth) }
    }
}

/// A loop's latch goes round again while a recurrence has not reached a bound.
#[derive(Clone, Copy, Debug)]
pub struct TripCount<'m> {
    counter: Recurrence<'m>,
    step: i64,
    /// The test reads the next iteration's value.
    ahead: bool,
    pred: IntPredicate,
    bound: Value<'m>,
}

impl<'m> TripCount<'m> {
    /// Recognises the test at a loop's only latch. Other exits may end the loop sooner.
    pub fn of(cfg: &Cfg<'m>, cycle: &Loop) -> Option<Self> {
        use IntPredicate::*;
        let [latch] = cycle.latches[..] else { return None };
        let InstKind::Branch { cond, then, otherwise } = cfg.blocks()[latch].terminator()?.kind()
        else {
            return None;
        };
        let again = then == cfg.blocks()[cycle.header];
        if cycle.contains(cfg.number(if again { otherwise } else { then })?) {
            return None;
        }
        let InstKind::ICmp { pred, lhs, rhs } = cond.operation()? else { return None };
        let pred = if again { pred } else { negated(pred) };
        let (tested, pred, bound) = if is_invariant(cfg, cycle, rhs) {
            (lhs, pred, rhs)
        } else {
            (rhs, swapped(pred), lhs)
        };
        let counter = Recurrence::all(cfg, cycle)
            .into_iter()
            .find(|counter| *counter.phi == tested || *counter.next == tested)?;
        let step = counter.constant_step().filter(|&step| step != 0 && step != i64::MIN)?;
        let flags = counter.next.flags();
        let in_bounds = flags.contains(Flags::IN_BOUNDS);
        // A counter that can jump over its bound must be known not to wrap round.
        let exact = match pred {
            Ne => step.unsigned_abs().is_power_of_two() || in_bounds,
            Slt | Sle => step == 1 || step > 0 && flags.contains(Flags::NSW),
            Sgt | Sge => step == -1 || step < 0 && flags.contains(Flags::NSW),
            Ult | Ule => step == 1 || step > 0 && (in_bounds || flags.contains(Flags::NUW)),
            Ugt | Uge => step == -1 || step < 0 && in_bounds,
            Eq => false,
        };
        let ahead = *counter.next == tested;
        (exact && is_invariant(cfg, cycle, bound)).then_some(Self {
            counter,
            step,
            ahead,
            pred,
            bound,
        })
    }

    /// Emits, before the loop, the number of its last iteration, counted from 0 as an `i64`.
    pub fn last_iteration(&self, b: &Builder<'m>) -> Value<'m> {
        use IntPredicate::*;
        let long = b.module().i64();
        let number =
            |v: Value<'m>| if v.ty().is_pointer() { b.convert_unsigned(v, long) } else { v };
        let (start, bound) = (number(self.counter.start), number(self.bound));
        let first = if self.ahead { b.add(start, self.step) } else { start };
        let distance = if self.step > 0 { b.sub(bound, first) } else { b.sub(first, bound) };
        let stride = self.step.abs();
        let last = match self.pred {
            Ne => b.udiv(distance, stride),
            pred => {
                let strict = matches!(pred, Slt | Sgt | Ult | Ugt);
                let more = b.add(b.udiv(b.sub(distance, i32::from(strict)), stride), 1);
                b.select(b.icmp(pred, first, bound), more, 0)
            }
        };
        b.convert_unsigned(last, long)
    }
}

/// Whether `value` is computed outside the loop.
pub(super) fn is_invariant<'m>(cfg: &Cfg<'m>, cycle: &Loop, value: Value<'m>) -> bool {
    let block = value.as_inst().and_then(|inst| cfg.number(inst.block()?));
    block.is_none_or(|block| !cycle.contains(block))
}

fn negated(pred: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    partner(pred, &[(Eq, Ne), (Slt, Sge), (Sle, Sgt), (Ult, Uge), (Ule, Ugt)])
}

fn swapped(pred: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    partner(pred, &[(Slt, Sgt), (Sle, Sge), (Ult, Ugt), (Ule, Uge)])
}

fn partner(pred: IntPredicate, pairs: &[(IntPredicate, IntPredicate)]) -> IntPredicate {
    let mut both_ways = pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
    both_ways.find(|&(from, _)| from == pred).map_or(pred, |(_, to)| to)
}
