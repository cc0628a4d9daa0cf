//! The rules for what work-items do together.

use ir_core::kernel::{Combine, Group, SubGroupQuery, WorkItem, signature_of};
use ir_core::{Access, Axis, Builder, Inst, InstKind, Op, Value};

use super::memory::{add_local, local_barrier};

/// No device has larger work-groups.
pub(super) const MAX_GROUP_ITEMS: u64 = 1024;

/// The tangent of the collective `call`, given its operand's. It uses only sums, broadcasts and
/// shuffles of tangents, and local memory, whose `accesses` it lists.
pub(super) fn tangent<'m>(
    b: &Builder<'m>,
    op: Op,
    call: Inst<'m>,
    tangent: Value<'m>,
    accesses: &mut Vec<Inst<'m>>,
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
        Op::ScanInclusive(group, how @ (Min | Max))
        | Op::ScanExclusive(group, how @ (Min | Max)) => {
            // The extreme so far is in the last work-item that matched it.
            let id = linear_id(b, group);
            let leads = b.eq(x, b.op(Op::ScanInclusive(group, how), &[x]));
            let source = b.op(combining(op, Max), &[b.select(leads, id, -1)]);
            let exists = b.ge(source, 0);
            let source = b.select(exists, source, id);
            let fetched = match group {
                Group::Sub => b.op(Op::Shuffle, &[tangent, source]),
                Group::Work => fetch(b, "scan", tangent, source, accesses),
            };
            return Some(b.select(exists, fetched, zero));
        }
        // Where a factor is zero, only its own tangent counts, times the product of the others.
        Op::ScanInclusive(_, Mul) | Op::ScanExclusive(_, Mul) => {
            let (is_zero, scan) = (b.eq(x, 0.0), |how, value| b.op(combining(op, how), &[value]));
            let factor = b.select(is_zero, 1.0, x);
            let is_one_zero = b.eq(scan(Add, b.zext(is_zero, b.module().i32())), 1);
            let of_others =
                b.mul(scan(Add, b.select(is_zero, zero, b.div(tangent, factor))), result);
            let others = b.select(is_one_zero, scan(Mul, factor), zero);
            return Some(
                b.add(of_others, b.mul(scan(Add, b.select(is_zero, tangent, zero)), others)),
            );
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
            let if_zero = b.select(b.eq(other_zeros, 0), reduce(Mul, factor), zero);
            b.mul(tangent, b.select(is_zero, if_zero, b.div(result, factor)))
        }
        _ => return None,
    };
    Some(reduce(Add, share))
}

/// The same kind of scan as `op`.
fn combining(op: Op, how: Combine) -> Op {
    match op {
        Op::ScanInclusive(group, _) => Op::ScanInclusive(group, how),
        Op::ScanExclusive(group, _) => Op::ScanExclusive(group, how),
        other => other,
    }
}

/// A shuffle across the work-group: the `value` of the work-item `source`, by way of a local `array`.
fn fetch<'m>(
    b: &Builder<'m>,
    array: &str,
    value: Value<'m>,
    source: Value<'m>,
    accesses: &mut Vec<Inst<'m>>,
) -> Value<'m> {
    let (module, ty) = (b.module(), value.ty());
    // Named after the kernel, so that a derivative's own array is not taken for its shadow.
    let name = format!("{}.{array}.f{}", b.function().name(), ty.scalar_bits());
    let array = module.global(&name).unwrap_or_else(|| {
        let size = signature_of(b.function()).ok().and_then(|it| it.required_group_size);
        let items = size.map_or(MAX_GROUP_ITEMS, |size| size.map(u64::from).iter().product());
        add_local(module, &name, ty.array(items))
    });
    local_barrier(b);
    let own = b.element_ptr(ty, *array, linear_id(b, Group::Work));
    let access = Access::aligned(ty.align());
    accesses.extend(b.emit(&InstKind::Store { ptr: own, value, access }).as_inst());
    local_barrier(b);
    let fetched = b.load(ty, b.element_ptr(ty, *array, source));
    accesses.extend(fetched.as_inst());
    fetched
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
    // Gives each lane the sum of the adjoints for which `counts` holds of that lane's number.
    let collect = |counts: &dyn Fn(Value<'m>, Value<'m>) -> Value<'m>| {
        let (own, size) =
            (linear_id(b, Group::Sub), b.op(Op::SubGroup(SubGroupQuery::MaxSize), &[]));
        b.do_while(&[own.ty().zero(), zero], |state| {
            let (lane, next) = (state[0], b.add(state[0], 1));
            let sum = total(Group::Sub, b.select(counts(own, lane), adjoint, zero));
            (b.ult(next, size), vec![next, b.select(b.eq(own, lane), sum, state[1])])
        })[1]
    };
    // A scan's is a scan from the other end. The total less a scan would lose the small sums.
    match (op, second) {
        (Op::ScanInclusive(Group::Sub, _), _) => collect(&|own, lane| b.uge(own, lane)),
        (Op::ScanExclusive(Group::Sub, _), _) => collect(&|own, lane| b.ugt(own, lane)),
        (Op::ScanInclusive(..) | Op::ScanExclusive(..), _) => {
            let opposite = b.sub(b.sub(group_items(b), 1), linear_id(b, Group::Work));
            let mirror = |value| fetch(b, "mirror", value, opposite, &mut Vec::new());
            mirror(b.op(op, &[mirror(adjoint)]))
        }
        (Op::Broadcast(group), Some(from)) => {
            b.select(b.eq(linear_id(b, group), from), total(group, adjoint), zero)
        }
        (Op::Shuffle, Some(from)) => collect(&|_, lane| b.eq(from, lane)),
        _ => b.op(op, &Vec::from_iter([adjoint].into_iter().chain(second))),
    }
}

/// The number of work-items in the work-group, as an `i32`.
pub(super) fn group_items<'m>(b: &Builder<'m>) -> Value<'m> {
    let [x, y, z] = Axis::ALL.map(|axis| b.op(Op::WorkItem(WorkItem::LocalSize, axis), &[]));
    b.trunc(b.mul(b.mul(x, y), z), b.module().i32())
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

/// The work-item's place among all, and their number.
pub(super) fn place_in_range<'m>(b: &Builder<'m>) -> (Value<'m>, Value<'m>) {
    let (i64, ask) = (b.module().i64(), |query, axis| b.op(Op::WorkItem(query, axis), &[]));
    Axis::ALL.into_iter().fold((i64.zero(), i64.const_int(1)), |(item, items), axis| {
        let id = b.sub(ask(WorkItem::GlobalId, axis), ask(WorkItem::GlobalOffset, axis));
        (b.add(item, b.mul(id, items)), b.mul(items, ask(WorkItem::GlobalSize, axis)))
    })
}
