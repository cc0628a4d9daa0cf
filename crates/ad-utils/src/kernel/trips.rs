//! What can be said about a loop's rounds before it runs.

use ir_core::analysis::{Cfg, Dominators, Loop};
use ir_core::{BinaryOp, Builder, Inst, InstKind, IntPredicate, Value};

/// A loop with constant bounds is counted up to this many rounds.
const MAX_COUNTED: u64 = 4096;

/// A header phi's values from before the loop and from its last round.
pub(super) fn start_and_next<'m>(
    phi: Inst<'m>,
    cycle: &Loop,
    cfg: &Cfg<'m>,
) -> Option<(Value<'m>, Value<'m>)> {
    let latch = cfg.blocks()[*cycle.latches.first()?];
    let start = phi.incoming().into_iter().find(|&(_, from)| from != latch)?.0;
    Some((start, phi.incoming_from(latch)?))
}

pub(super) fn is_inside<'m>(value: Value<'m>, cycle: &Loop, cfg: &Cfg<'m>) -> bool {
    let block = value.as_inst().and_then(Inst::block).and_then(|block| cfg.number(block));
    block.is_some_and(|block| cycle.contains(block))
}

/// An integer that is `start + round * step`, or with `op` = `Sub`, `start - round * step`.
#[derive(Clone, Copy)]
pub(super) struct Counter<'m> {
    pub(super) start: Value<'m>,
    pub(super) op: BinaryOp,
    pub(super) step: Value<'m>,
}

impl<'m> Counter<'m> {
    pub(super) fn of(phi: Inst<'m>, cycle: &Loop, cfg: &Cfg<'m>) -> Option<Self> {
        let (start, next) = start_and_next(phi, cycle, cfg)?;
        match next.operation()? {
            InstKind::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub), lhs, rhs: step }
                if lhs == *phi && !is_inside(step, cycle, cfg) =>
            {
                Some(Self { start, op, step })
            }
            _ => None,
        }
    }
}

/// The parts of `for (i = start; i < end; i++)`, if the loop is that and has no other way out.
pub(super) fn simple_bounds<'m>(
    cycle: &Loop,
    cfg: &Cfg<'m>,
) -> Option<(Value<'m>, IntPredicate, Value<'m>)> {
    let ([(inside, outside)], header) = (&cycle.exits[..], cfg.blocks()[cycle.header]) else {
        return None;
    };
    let InstKind::Branch { cond, otherwise, .. } = header.terminator()?.kind() else { return None };
    let InstKind::ICmp { pred, lhs, rhs: end } = cond.operation()? else { return None };
    let phi = lhs.as_inst().filter(|phi| phi.is_phi() && phi.block() == Some(header))?;
    let Counter { start, op, step } = Counter::of(phi, cycle, cfg)?;
    let is_simple = *inside == cycle.header
        && otherwise == cfg.blocks()[*outside]
        && matches!(pred, IntPredicate::Slt | IntPredicate::Ult)
        && (op, step.const_i64()) == (BinaryOp::Add, Some(1))
        && !is_inside(end, cycle, cfg);
    is_simple.then_some((start, pred, end))
}

/// The most times that the loop's header can run, if one phi and constants decide that.
pub(super) fn most_rounds(cycle: &Loop, cfg: &Cfg<'_>, dominators: &Dominators) -> Option<u64> {
    let is_always_met =
        |block| cycle.latches.iter().all(|&latch| dominators.dominates(block, latch));
    let exits = cycle.exits.iter().filter(|&&(inside, _)| is_always_met(inside));
    let tries = exits.flat_map(|&exit| {
        cfg.blocks()[cycle.header].phis().into_iter().map(move |phi| (exit, phi))
    });
    tries
        .filter_map(|((inside, outside), phi)| {
            let branch = cfg.blocks()[inside].terminator()?;
            let InstKind::Branch { cond, then, .. } = branch.kind() else { return None };
            let (mut value, next) =
                start_and_next(phi, cycle, cfg).filter(|_| phi.ty().is_int())?;
            let b = Builder::before(branch);
            for round in 1..=MAX_COUNTED {
                if (fold(&b, cond, (phi, value), 0)?.const_u64()? == 1)
                    == (then == cfg.blocks()[outside])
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
