//! What can be said about a loop's rounds before it runs.

use ir_core::analysis::LoopId;
use ir_core::{BinaryOp, Builder, Flags, Inst, InstKind, IntPredicate, Type, Value};

use super::flow::Flow;

/// A loop with constant bounds is counted up to this many rounds.
const MAX_COUNTED: u64 = 4096;

/// A header phi's values from before the loop and from its last round.
pub(super) fn start_and_next<'m>(
    phi: Inst<'m>,
    id: LoopId,
    flow: &Flow<'m>,
) -> Option<(Value<'m>, Value<'m>)> {
    let from = |block| phi.incoming_from(flow.block(block));
    from(flow.way_in(id)).zip(from(flow.latch(id)))
}

/// An integer or an address that moves by the same step in each round.
#[derive(Clone, Copy)]
pub(super) struct Counter<'m> {
    pub(super) start: Value<'m>,
    pub(super) step: Value<'m>,
    how: Move<'m>,
}

#[derive(Clone, Copy, PartialEq)]
enum Move<'m> {
    Up,
    Down,
    /// Over elements of this type.
    Along(Type<'m>),
}

impl<'m> Counter<'m> {
    pub(super) fn of(phi: Inst<'m>, id: LoopId, flow: &Flow<'m>) -> Option<Self> {
        let (start, next) = start_and_next(phi, id, flow)?;
        let (step, how) = match next.operation()? {
            InstKind::Binary { op: BinaryOp::Add, lhs, rhs } if lhs == *phi => (rhs, Move::Up),
            InstKind::Binary { op: BinaryOp::Add, lhs, rhs } if rhs == *phi => (lhs, Move::Up),
            InstKind::Binary { op: BinaryOp::Sub, lhs, rhs } if lhs == *phi => (rhs, Move::Down),
            InstKind::Gep { source, base, indices } if base == *phi && indices.len() == 1 => {
                (indices[0], Move::Along(source))
            }
            _ => return None,
        };
        (!flow.is_inside(step, id)).then_some(Self { start, step, how })
    }

    /// Emits its value in `round`. `value` gives what stands for one of the kernel's own values.
    pub(super) fn at(
        self,
        b: &Builder<'m>,
        round: Value<'m>,
        mut value: impl FnMut(Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        let (start, step) = (value(self.start), value(self.step));
        let distance = |step: Value<'m>| b.mul(b.convert_unsigned(round, step.ty()), step);
        match self.how {
            Move::Up => b.add(start, distance(step)),
            Move::Down => b.sub(start, distance(step)),
            Move::Along(ty) => {
                b.gep(ty, start, &[distance(b.convert_signed(step, b.module().i64()))])
            }
        }
    }
}

/// The test at the head of a loop that runs a counter up or down to a fixed end.
#[derive(Clone, Copy)]
pub(super) struct Bounds<'m> {
    pub(super) phi: Inst<'m>,
    pub(super) counter: Counter<'m>,
    pub(super) end: Value<'m>,
    /// How the counter compares with the end while the loop goes on.
    pred: IntPredicate,
    /// Whether that test has the counter's own type, and the counter cannot wrap past it.
    is_exact: bool,
}

impl<'m> Bounds<'m> {
    pub(super) fn of(id: LoopId, flow: &Flow<'m>) -> Option<Self> {
        use IntPredicate::*;
        let (header, cycle) = (flow.header(id), &flow.loops[id]);
        let InstKind::Branch { cond, otherwise, .. } = header.terminator()?.kind() else {
            return None;
        };
        let InstKind::ICmp { pred, lhs, rhs: end } = cond.operation()? else { return None };
        let narrow = match lhs.operation()? {
            InstKind::Cast { value, .. } => value,
            _ => lhs,
        };
        let phi = narrow
            .as_inst()
            .filter(|phi| phi.is_phi() && phi.block() == Some(header) && phi.ty().is_int())?;
        let counter = Counter::of(phi, id, flow)?;
        let flags = start_and_next(phi, id, flow)?.1.as_inst()?.flags();
        let is_by_one = counter.step.const_i64().is_some_and(|step| step.unsigned_abs() == 1);
        let cannot_wrap = match pred {
            Slt | Sle | Sgt | Sge => is_by_one || flags.contains(Flags::NSW),
            Ult | Ule | Ugt | Uge => is_by_one,
            _ => return None,
        };
        let leaves = !cycle.contains(flow.cfg.number(otherwise)?);
        let this = Self { phi, counter, end, pred, is_exact: narrow == lhs && cannot_wrap };
        (leaves && !flow.is_inside(end, id)).then_some(this)
    }

    pub(super) fn rises(self) -> bool {
        use IntPredicate::*;
        matches!(self.pred, Slt | Sle | Ult | Ule)
    }

    /// The constant by which each round gets nearer to the end.
    pub(super) fn stride(self) -> Option<u64> {
        let step = self.counter.step.const_i64()?;
        let is_nearing =
            step != 0 && self.rises() == ((step > 0) == (self.counter.how == Move::Up));
        is_nearing.then_some(step.unsigned_abs())
    }
}

/// A way to work out how many rounds a loop completes, without running it.
#[derive(Clone, Copy)]
pub(super) enum Trips<'m> {
    Constant(u64),
    Between(Bounds<'m>, u64),
}

impl<'m> Trips<'m> {
    pub(super) fn of(id: LoopId, flow: &Flow<'m>) -> Option<Self> {
        flow.body_of_while(id)?;
        most_rounds(id, flow).map(|most| Self::Constant(most - 1)).or_else(|| {
            let bounds = Bounds::of(id, flow).filter(|bounds| bounds.is_exact)?;
            Some(Self::Between(bounds, bounds.stride()?))
        })
    }

    /// The kernel's own values that [`emit`](Self::emit) asks for.
    pub(super) fn inputs(self) -> Vec<Value<'m>> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Between(bounds, _) => vec![bounds.counter.start, bounds.end],
        }
    }

    pub(super) fn emit(
        self,
        b: &Builder<'m>,
        mut value: impl FnMut(Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        use IntPredicate::*;
        let (bounds, stride) = match self {
            Self::Constant(rounds) => return b.module().i32().const_int(rounds),
            Self::Between(bounds, stride) => (bounds, stride),
        };
        let (start, end) = (value(bounds.counter.start), value(bounds.end));
        let distance = if bounds.rises() { b.sub(end, start) } else { b.sub(start, end) };
        let is_strict = matches!(bounds.pred, Slt | Ult | Sgt | Ugt);
        let rounds = b.add(b.udiv(b.sub(distance, u32::from(is_strict)), stride), 1);
        b.convert_unsigned(b.select(b.icmp(bounds.pred, start, end), rounds, 0), b.module().i32())
    }
}

/// The most times that the loop's header can run, if one phi and constants decide that.
pub(super) fn most_rounds(id: LoopId, flow: &Flow<'_>) -> Option<u64> {
    let is_always_met = |block| {
        flow.loops.innermost(block) == Some(id) && flow.dominators.dominates(block, flow.latch(id))
    };
    let exits = flow.loops[id].exits.iter().filter(|&&(inside, _)| is_always_met(inside));
    let tries =
        exits.flat_map(|&exit| flow.header(id).phis().into_iter().map(move |phi| (exit, phi)));
    tries
        .filter_map(|((inside, outside), phi)| {
            let branch = flow.block(inside).terminator()?;
            let InstKind::Branch { cond, then, .. } = branch.kind() else { return None };
            let (mut value, next) = start_and_next(phi, id, flow).filter(|_| phi.ty().is_int())?;
            let b = Builder::before(branch);
            for round in 1..=MAX_COUNTED {
                if (fold(&b, cond, (phi, value), 0)?.const_u64()? == 1)
                    == (then == flow.block(outside))
                {
                    return Some(round);
                }
                value = fold(&b, next, (phi, value), 0)?;
            }
            None
        })
        .min()
}

/// The constant that `value` is when a phi is known. The builder folds, and so emits nothing.
fn fold<'m>(
    b: &Builder<'m>,
    value: Value<'m>,
    known: (Inst<'m>, Value<'m>),
    depth: u32,
) -> Option<Value<'m>> {
    let value = if value == *known.0 { known.1 } else { value };
    if value.const_u64().is_some() {
        return Some(value);
    }
    let mut kind = value.as_inst().filter(|inst| depth < 4 && inst.ty().is_int())?.kind();
    if !matches!(kind, InstKind::Binary { .. } | InstKind::ICmp { .. } | InstKind::Cast { .. }) {
        return None;
    }
    for operand in kind.operands_mut() {
        *operand = fold(b, *operand, known, depth + 1)?;
    }
    Some(b.emit(&kind)).filter(|folded| folded.const_u64().is_some())
}
