//! The work-group and sub-group functions of OpenCL C 2.0 and of the Khronos sub-group extensions.
//!
//! The kernel form's sub-group operations involve whichever work-items reach them, so a
//! `non_uniform` function is the same as its plain twin.

use ir_core::kernel::{Combine, Group, SubGroupQuery, WorkItem};
use ir_core::{Axis, Builder, Op, Value};
use kernel_lib::builtins::Sign;

use super::Call;

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    if let Some(name) = call.name.strip_prefix("work_group_") {
        return together(call, Group::Work, name);
    }
    let Some(name) = call.name.strip_prefix("sub_group_") else { return query(call) };
    let name = name.strip_prefix("non_uniform_").unwrap_or(name);
    together(call, Group::Sub, name).or_else(|| exchange(call, name)).or_else(|| ballot(call, name))
}

fn ask<'m>(b: &Builder<'m>, query: SubGroupQuery) -> Value<'m> {
    b.op(Op::SubGroup(query), &[])
}

fn query<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    let b = &call.b;
    let below_lane = |more: i32| lanes_below(b, b.add(ask(b, SubGroupQuery::Lane), more));
    let from_lane = |more| b.and(every_lane(b), b.not(below_lane(more)));
    Some(match call.name.strip_prefix("get_").filter(|_| call.args.is_empty())? {
        "sub_group_local_id" => ask(b, SubGroupQuery::Lane),
        "sub_group_id" => ask(b, SubGroupQuery::Id),
        "sub_group_size" => ask(b, SubGroupQuery::Size),
        "max_sub_group_size" => ask(b, SubGroupQuery::MaxSize),
        "num_sub_groups" => ask(b, SubGroupQuery::Count),
        "enqueued_num_sub_groups" => {
            let [x, y, z] =
                Axis::ALL.map(|at| b.op(Op::WorkItem(WorkItem::EnqueuedLocalSize, at), &[]));
            let items = b.trunc(b.mul(b.mul(x, y), z), b.module().i32());
            b.add(b.udiv(b.sub(items, 1), ask(b, SubGroupQuery::MaxSize)), 1)
        }
        "sub_group_eq_mask" => b.xor(below_lane(0), below_lane(1)),
        "sub_group_lt_mask" => below_lane(0),
        "sub_group_le_mask" => below_lane(1),
        "sub_group_ge_mask" => from_lane(0),
        "sub_group_gt_mask" => from_lane(1),
        _ => return None,
    })
}

/// What both kinds of group can do: votes, broadcasts, reductions and scans.
fn together<'m>(call: &Call<'_, 'm>, group: Group, name: &str) -> Option<Value<'m>> {
    let b = &call.b;
    Some(match (name, call.args) {
        ("all", &[vote]) => b.op(Op::Reduce(group, Combine::And), &[truth(b, vote)]),
        ("any", &[vote]) => b.op(Op::Reduce(group, Combine::Or), &[truth(b, vote)]),
        ("broadcast", &[value, ref ids @ ..]) if ids.len() <= 3 => {
            let (&last, inner) = ids.split_last()?;
            let linear = inner.iter().zip(Axis::ALL).rfold(last, |outer, (&id, axis)| {
                b.add(b.mul(outer, b.op(Op::WorkItem(WorkItem::LocalSize, axis), &[])), id)
            });
            b.op(Op::Broadcast(group), &[value, b.convert_unsigned(linear, b.module().i32())])
        }
        (_, &[value]) => {
            let operations = [
                ("reduce_", Op::Reduce as fn(Group, Combine) -> Op),
                ("scan_inclusive_", Op::ScanInclusive),
                ("scan_exclusive_", Op::ScanExclusive),
            ];
            let (how, op) = operations
                .into_iter()
                .find_map(|(stem, op)| Some((name.strip_prefix(stem)?, op)))?;
            combining(call, how, value, |how, value| b.op(op(group, how), &[value]))?
        }
        _ => return None,
    })
}

/// Runs `operation` on `value` in the way that a builtin's name ends with, such as `logical_or`.
fn combining<'m>(
    call: &Call<'_, 'm>,
    name: &str,
    value: Value<'m>,
    operation: impl FnOnce(Combine, Value<'m>) -> Value<'m>,
) -> Option<Value<'m>> {
    let (b, logical) = (&call.b, name.strip_prefix("logical_"));
    let how = *Combine::ALL.iter().find(|how| how.name() == logical.unwrap_or(name))?;
    Some(match (how, call.sign(0) == Some(Sign::Unsigned)) {
        // The identity of `and` has every bit set, and truth has only one.
        _ if logical.is_some() => b.and(operation(how, truth(b, value)), 1),
        (Combine::Min, true) => operation(Combine::UMin, value),
        (Combine::Max, true) => operation(Combine::UMax, value),
        _ => operation(how, value),
    })
}

/// What only a sub-group can do with its lanes' values.
fn exchange<'m>(call: &Call<'_, 'm>, name: &str) -> Option<Value<'m>> {
    let b = &call.b;
    let lane = || ask(b, SubGroupQuery::Lane);
    let first_lane = || b.op(Op::Reduce(Group::Sub, Combine::UMin), &[lane()]);
    let first = |value| b.op(Op::Broadcast(Group::Sub), &[value, first_lane()]);
    let shuffle = |value, from| b.op(Op::Shuffle, &[value, from]);
    let rotate = |value, delta, size| {
        let within = b.urem(b.add(lane(), delta), size);
        shuffle(value, b.add(b.sub(lane(), b.urem(lane(), size)), within))
    };
    if let (Some(_), Some(size)) = (name.strip_prefix("clustered_"), call.args.last())
        && !size.const_u64().is_some_and(u64::is_power_of_two)
    {
        return call.refuse("a cluster size that is not a constant power of two");
    }
    Some(match (name, call.args) {
        ("barrier", _) => super::atomics::barrier(call, Group::Sub)?,
        ("elect", []) => b.zext(b.eq(lane(), first_lane()), call.result),
        ("all_equal", &[value]) => {
            let same = b.zext(b.all(b.eq(value, first(value))), call.result);
            b.op(Op::Reduce(Group::Sub, Combine::And), &[same])
        }
        ("broadcast_first", &[value]) => first(value),
        ("shuffle", &[value, from]) => shuffle(value, from),
        ("shuffle_xor", &[value, mask]) => shuffle(value, b.xor(lane(), mask)),
        // A lane with no such neighbour keeps its own value, which code ported from CUDA expects.
        ("shuffle_up", &[value, delta]) => {
            shuffle(value, b.sub(lane(), b.select(b.ule(delta, lane()), delta, 0)))
        }
        ("shuffle_down", &[value, delta]) => {
            let exists = b.ult(delta, b.sub(ask(b, SubGroupQuery::Size), lane()));
            shuffle(value, b.add(lane(), b.select(exists, delta, 0)))
        }
        ("rotate", &[value, delta]) => rotate(value, delta, ask(b, SubGroupQuery::MaxSize)),
        ("clustered_rotate", &[value, delta, size]) => rotate(value, delta, size),
        (_, &[value, size]) => {
            let reduce = |how, value| b.op(Op::ClusteredReduce(how), &[value, size]);
            combining(call, name.strip_prefix("clustered_reduce_")?, value, reduce)?
        }
        _ => return None,
    })
}

/// Masks with a bit for each lane, as four words.
fn ballot<'m>(call: &Call<'_, 'm>, name: &str) -> Option<Value<'m>> {
    let b = &call.b;
    let lane = || ask(b, SubGroupQuery::Lane);
    let bit = |mask, index| {
        b.and(b.lshr(b.extract(mask, b.and(b.lshr(index, 5), 3)), b.and(index, 31)), 1)
    };
    let count = |mask, among| {
        let counts = b.decompose(b.elementwise("llvm.ctpop", &[b.and(mask, among)]));
        counts.into_iter().reduce(|sum, count| b.add(sum, count))
    };
    // `within` places the bit in its word. The last word in `order` that has any bit wins.
    let find = |mask, order: [u32; 4], within: &dyn Fn(Value<'m>) -> Value<'m>| {
        let mask = b.and(mask, every_lane(b));
        order.into_iter().fold(b.module().i32().const_int(-1), |found, index| {
            let word = b.extract(mask, index);
            b.select(b.ne(word, 0), b.add(within(word), 32 * index), found)
        })
    };
    let zeros = |name, word| b.elementwise(name, &[word, b.module().const_bool(false)]);
    Some(match (name, call.args) {
        ("ballot", &[vote]) => b.op(Op::Ballot, &[b.ne(vote, 0)]),
        ("inverse_ballot", &[mask]) => bit(mask, lane()),
        ("ballot_bit_extract", &[mask, index]) => bit(mask, index),
        ("ballot_bit_count", &[mask]) => count(mask, every_lane(b))?,
        ("ballot_inclusive_scan", &[mask]) => count(mask, lanes_below(b, b.add(lane(), 1)))?,
        ("ballot_exclusive_scan", &[mask]) => count(mask, lanes_below(b, lane()))?,
        ("ballot_find_lsb", &[mask]) => find(mask, [3, 2, 1, 0], &|word| zeros("llvm.cttz", word)),
        ("ballot_find_msb", &[mask]) => {
            find(mask, [0, 1, 2, 3], &|word| b.sub(31, zeros("llvm.ctlz", word)))
        }
        _ => return None,
    })
}

/// The mask of the first `count` lanes.
fn lanes_below<'m>(b: &Builder<'m>, count: Value<'m>) -> Value<'m> {
    let words = [0, 32, 64, 96].map(|first| {
        let bits = b.max(b.sub(count, first), 0);
        b.select(b.ge(bits, 32), -1, b.sub(b.shl(1, b.and(bits, 31)), 1))
    });
    b.compose(count.ty().vector(4), &words)
}

fn every_lane<'m>(b: &Builder<'m>) -> Value<'m> {
    lanes_below(b, ask(b, SubGroupQuery::MaxSize))
}

/// 1 if `predicate` is not zero, and otherwise 0.
fn truth<'m>(b: &Builder<'m>, predicate: Value<'m>) -> Value<'m> {
    b.zext(b.ne(predicate, 0), predicate.ty())
}
