//! The rules for what work-items do together.

use ir_core::kernel::{Combine, Group, SubGroupQuery, WorkItem};
use ir_core::{Axis, Builder, Inst, Op, Value};

/// The tangent of the collective `call`, given its operand's. It uses only sums, broadcasts and
/// shuffles of tangents.
pub(super) fn tangent<'m>(
    b: &Builder<'m>,
    op: Op,
    call: Inst<'m>,
    tangent: Value<'m>,
) -> Option<Value<'m>> {
    use Combine::*;
    let (args, zero) = (call.args(), call.ty().zero());
    let (x, result) = (args[0], *call);
    let with = |op, first: Value<'m>| b.op(op, &[&[first], &args[1..]].concat());
    let (group, how) = match op {
        Op::Reduce(_, Add)
        | Op::ScanInclusive(_, Add)
        | Op::ScanExclusive(_, Add)
        | Op::ClusteredReduce(Add) => {
            return Some(with(op, tangent));
        }
        Op::Broadcast(_) | Op::Shuffle => return Some(with(op, tangent)),
        Op::ScanInclusive(Group::Sub, how @ (Min | Max))
        | Op::ScanExclusive(Group::Sub, how @ (Min | Max)) => {
            // The extreme so far is in the last lane that matched it.
            let lane = linear_id(b, Group::Sub);
            let leads = b.eq(x, b.op(Op::ScanInclusive(Group::Sub, how), &[x]));
            let scan = if op == Op::ScanInclusive(Group::Sub, how) {
                Op::ScanInclusive
            } else {
                Op::ScanExclusive
            };
            let source = b.op(scan(Group::Sub, Max), &[b.select(leads, lane, -1)]);
            let exists = b.ge(source, 0);
            return Some(b.select(
                exists,
                b.op(Op::Shuffle, &[tangent, b.select(exists, source, lane)]),
                zero,
            ));
        }
        Op::Reduce(group, how) => (group, how),
        Op::ClusteredReduce(how) => (Group::Sub, how),
        _ => return None,
    };
    let reduce = |how, value| match op {
        Op::Reduce(..) => with(Op::Reduce(group, how), value),
        _ => with(Op::ClusteredReduce(how), value),
    };
    let share = match how {
        // On a tie, the first work-item gets the credit.
        Min | Max => {
            let id = linear_id(b, group);
            let first = reduce(UMin, b.select(b.eq(x, result), id, -1));
            b.select(b.eq(id, first), tangent, zero)
        }
        // The product of the others, without dividing by a zero.
        Mul => {
            let (is_zero, int) = (b.eq(x, 0.0), b.module().i32());
            let factor = b.select(is_zero, 1.0, x);
            let other_zeros = b.sub(reduce(Add, b.zext(is_zero, int)), b.zext(is_zero, int));
            b.mul(tangent, b.select(b.eq(other_zeros, 0), b.div(reduce(Mul, factor), factor), zero))
        }
        _ => return None,
    };
    Some(reduce(Add, share))
}

/// The adjoint of the operand of a linear collective, given its result's. `second` is its second
/// argument, if it has one.
pub(super) fn transpose<'m>(
    b: &Builder<'m>,
    op: Op,
    adjoint: Value<'m>,
    second: Option<Value<'m>>,
) -> Value<'m> {
    let (add, zero) = (Combine::Add, adjoint.ty().zero());
    let total = |group, value| b.op(Op::Reduce(group, add), &[value]);
    match (op, second) {
        (Op::ScanInclusive(group, _), _) => {
            b.sub(total(group, adjoint), b.op(Op::ScanExclusive(group, add), &[adjoint]))
        }
        (Op::ScanExclusive(group, _), _) => {
            b.sub(total(group, adjoint), b.op(Op::ScanInclusive(group, add), &[adjoint]))
        }
        (Op::Broadcast(group), Some(from)) => {
            b.select(b.eq(linear_id(b, group), from), total(group, adjoint), zero)
        }
        (Op::Shuffle, Some(from)) => {
            let (own, size) =
                (linear_id(b, Group::Sub), b.op(Op::SubGroup(SubGroupQuery::MaxSize), &[]));
            b.repeat(&[own.ty().zero(), zero], |state| {
                let (lane, next) = (state[0], b.add(state[0], 1));
                let asked = total(Group::Sub, b.select(b.eq(from, lane), adjoint, zero));
                (b.ult(next, size), vec![next, b.select(b.eq(own, lane), asked, state[1])])
            })[1]
        }
        _ => b.op(op, &Vec::from_iter([adjoint].into_iter().chain(second))),
    }
}

/// The work-item's place in its group, as an `i32`.
pub(super) fn linear_id<'m>(b: &Builder<'m>, group: Group) -> Value<'m> {
    if group == Group::Sub {
        return b.op(Op::SubGroup(SubGroupQuery::Lane), &[]);
    }
    let ask = |query, axis| b.trunc(b.op(Op::WorkItem(query, axis), &[]), b.module().i32());
    let inner = |outer, axis| {
        b.add(b.mul(outer, ask(WorkItem::LocalSize, axis)), ask(WorkItem::LocalId, axis))
    };
    [Axis::Y, Axis::X].into_iter().fold(ask(WorkItem::LocalId, Axis::Z), inner)
}
