//! Estimates how much tape a work-item needs, as a formula over the launch's arguments.
//!
//! An estimate may be wrong either way: a kernel always tests that its tape fits.

use ir_core::abi::internal::{Count, CountInput, CountOp};
use ir_core::analysis::LoopId;
use ir_core::kernel::WorkItem;
use ir_core::{Axis, BinaryOp, Inst, InstKind, Op, Value};
use rustc_hash::FxHashMap;

use super::collectives::MAX_GROUP_ITEMS;
use super::flow::Flow;
use super::trips::{Bounds, most_rounds};

/// The most bytes that a launch takes for a tape that its arguments call for.
const FIRM_BYTES: u64 = 1 << 30;
/// The most that it takes for loops that may well end sooner, or of which nothing is known.
const LOOSE_BYTES: u64 = 32 << 20;
/// The entries that a work-item asks for where nothing is known.
const GUESS: u64 = 1 << 16;

/// The entries that a work-item puts on one tape.
pub(super) struct Demand {
    /// A bound that is sure to hold, if the loops' bounds are constants.
    pub(super) most: Option<u64>,
    firm: Count,
    loose: Count,
}

impl Demand {
    /// Each of `takers` takes so many entries whenever it runs.
    pub(super) fn of<'m>(flow: &Flow<'m>, takers: impl Iterator<Item = (Inst<'m>, u64)>) -> Self {
        let mut by_loop = std::collections::BTreeMap::<_, u64>::new();
        takers
            .for_each(|(inst, entries)| *by_loop.entry(flow.loop_of(inst)).or_default() += entries);
        let mut this = Self { most: Some(0), firm: Count::number(0), loose: Count::number(0) };
        let (mut known, mut has_unknown) = (FxHashMap::default(), false);
        for (innermost, entries) in by_loop {
            let around =
                Vec::from_iter(std::iter::successors(innermost, |&id| flow.loops[id].parent));
            let mut most_of = |id| *known.entry(id).or_insert_with(|| most_rounds(id, flow));
            let most = around.iter().try_fold(entries, |all, &id| all.checked_mul(most_of(id)?));
            this.most = this.most.zip(most).and_then(|(sum, most)| sum.checked_add(most));
            let mut estimator = Estimator { flow, is_firm: true };
            let estimate = around.iter().try_fold(Count::number(entries), |all, &id| {
                let rounds = most_of(id).map(Count::number).or_else(|| estimator.rounds(id))?;
                Some(all.with(CountOp::Multiply, rounds))
            });
            let sum = if estimator.is_firm { &mut this.firm } else { &mut this.loose };
            has_unknown |= estimate.is_none();
            *sum = sum.clone().with(CountOp::Add, estimate.unwrap_or(Count::number(0)));
        }
        this.loose =
            this.loose.with(CountOp::Add, Count::number(if has_unknown { GUESS } else { 0 }));
        this
    }

    /// The entries of `size` bytes to give each work-item that has room for some `at_hand` already.
    pub(super) fn beyond(self, at_hand: u64, size: u64) -> Count {
        let share = |bytes: u64| {
            let sizes = Axis::ALL.into_iter().map(|axis| CountInput::GlobalSize(axis).into());
            sizes.fold(Count::number(bytes / size), |left, size| left.with(CountOp::Divide, size))
        };
        let wanted = self.firm.with(
            CountOp::Add,
            self.loose
                .with(CountOp::Min, share(LOOSE_BYTES).with(CountOp::Add, Count::number(at_hand))),
        );
        wanted.with(CountOp::Subtract, Count::number(at_hand)).with(CountOp::Min, share(FIRM_BYTES))
    }
}

struct Estimator<'a, 'm> {
    flow: &'a Flow<'m>,
    /// Whether no estimate so far is likely to be far too high.
    is_firm: bool,
}

impl<'m> Estimator<'_, 'm> {
    fn rounds(&mut self, id: LoopId) -> Option<Count> {
        let bounds = Bounds::of(id, self.flow)?;
        let (start, step) = (bounds.counter.start, bounds.counter.step);
        let (low, high) = if bounds.rises() { (start, bounds.end) } else { (bounds.end, start) };
        let distance = match high.operation() {
            Some(InstKind::Binary { op: BinaryOp::Add, lhs, rhs }) if lhs == low => {
                self.most(rhs, 0)?
            }
            // As in a loop from `-radius` to `radius`.
            _ if let Some(InstKind::Binary { op: BinaryOp::Sub, rhs, .. }) = low.operation() => {
                self.most(high, 0)?.with(CountOp::Add, self.most(rhs, 0)?)
            }
            _ => {
                let below_zero = low.const_i64().map_or(0, |low| low.min(0).unsigned_abs());
                self.most(high, 0)?.with(CountOp::Add, Count::number(below_zero))
            }
        };
        let stride = bounds.stride().map(Count::number).or_else(|| exactly(step, self.flow));
        self.is_firm &= stride.is_some() && self.flow.body_of_while(id).is_some();
        let rounds = distance.with(CountOp::Divide, stride.unwrap_or(Count::number(1)));
        Some(rounds.with(CountOp::Add, Count::number(2)))
    }

    /// The most that `value` is, if what it is made of is not negative.
    fn most(&mut self, value: Value<'m>, depth: u32) -> Option<Count> {
        if let Some(count) = exactly(value, self.flow) {
            return Some(count);
        }
        let inst = value.as_inst().filter(|inst| depth < 6 && inst.ty().is_int())?;
        match inst.op() {
            Some(Op::WorkItem(
                WorkItem::GlobalId | WorkItem::GroupId | WorkItem::GroupCount,
                axis,
            )) => {
                self.is_firm = false;
                return Some(CountInput::GlobalSize(axis).into());
            }
            Some(Op::WorkItem(..) | Op::SubGroup(_)) => {
                self.is_firm = false;
                return Some(Count::number(MAX_GROUP_ITEMS));
            }
            _ => {}
        }
        let flow = self.flow;
        let mut most = |value| self.most(value, depth + 1);
        let power = |shift: Value<'m>| Some(Count::number(1 << shift.const_u64()?.min(31)));
        match inst.kind() {
            InstKind::Cast { value, .. } => most(value),
            InstKind::Binary { op, lhs, rhs } => match op {
                BinaryOp::Add => Some(most(lhs)?.with(CountOp::Add, most(rhs)?)),
                BinaryOp::Sub => most(lhs),
                BinaryOp::Mul => Some(most(lhs)?.with(CountOp::Multiply, most(rhs)?)),
                BinaryOp::Shl => Some(most(lhs)?.with(CountOp::Multiply, power(rhs)?)),
                BinaryOp::LShr | BinaryOp::AShr => {
                    Some(most(lhs)?.with(CountOp::Divide, power(rhs)?))
                }
                BinaryOp::SDiv | BinaryOp::UDiv => {
                    let divisor = exactly(rhs, flow).unwrap_or(Count::number(1));
                    Some(most(lhs)?.with(CountOp::Divide, divisor))
                }
                BinaryOp::SRem | BinaryOp::URem | BinaryOp::And => most(rhs),
                _ => None,
            },
            InstKind::Select { then, otherwise, .. } => {
                Some(most(then)?.with(CountOp::Add, most(otherwise)?))
            }
            InstKind::Call { args, .. } => match inst.intrinsic()? {
                "llvm.smax" | "llvm.umax" => {
                    Some(most(args[0])?.with(CountOp::Add, most(args[1])?))
                }
                "llvm.smin" | "llvm.umin" => {
                    args.into_iter().filter_map(most).reduce(|a, b| a.with(CountOp::Min, b))
                }
                _ => None,
            },
            InstKind::Phi { .. } => {
                let bounds = Bounds::of(flow.loop_of(inst)?, flow).filter(|it| it.phi == inst)?;
                most(if bounds.rises() { bounds.end } else { bounds.counter.start })
            }
            _ => None,
        }
    }
}

/// `value` itself, if it is a constant, an argument or the size of the range.
fn exactly<'m>(value: Value<'m>, flow: &Flow<'m>) -> Option<Count> {
    if let Some(number) = value.const_i64() {
        return Some(Count::number(number.max(0).unsigned_abs()));
    }
    match (value.operation(), value.as_inst().and_then(Inst::op)) {
        _ if !value.ty().is_int() || !matches!(value.ty().scalar_bits(), 8 | 16 | 32 | 64) => None,
        (_, Some(Op::WorkItem(WorkItem::GlobalSize, axis))) => {
            Some(CountInput::GlobalSize(axis).into())
        }
        (Some(InstKind::Cast { value, .. }), _) => exactly(value, flow),
        _ => {
            let params = flow.block(0).function().params();
            Some(Count::param(params.iter().position(|&param| param == value)? as u32))
        }
    }
}
