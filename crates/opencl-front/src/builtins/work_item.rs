//! Ids and sizes of the range, and the work-group's barrier.

use ir_core::kernel::{Group, WorkItem};
use ir_core::{Axis, Builder, Op, Value};

use super::{Call, atomics};

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    let b = &call.b;
    let ask = |query, axis| b.op(Op::WorkItem(query, axis), &[]);
    Some(match (call.name, call.args) {
        ("barrier" | "work_group_barrier", _) => atomics::barrier(call, Group::Work)?,
        ("get_work_dim", []) => b.op(Op::WorkDim, &[]),
        ("get_local_linear_id", []) => local_linear_id(b),
        ("get_global_linear_id", []) => linear_id(b, WorkItem::GlobalSize, |axis| {
            b.sub(ask(WorkItem::GlobalId, axis), ask(WorkItem::GlobalOffset, axis))
        }),
        (name, &[dimension]) => {
            let (query, beyond) = query_named(name)?;
            let beyond = b.module().i64().const_int(beyond);
            match dimension.const_u64() {
                Some(known) => Axis::ALL.get(known as usize).map_or(beyond, |&at| ask(query, at)),
                None => Axis::ALL.into_iter().fold(beyond, |rest, axis| {
                    b.select(b.eq(dimension, axis as u32), ask(query, axis), rest)
                }),
            }
        }
        _ => return None,
    })
}

/// The question, and its answer for a dimension that does not exist.
fn query_named(name: &str) -> Option<(WorkItem, i32)> {
    Some(match name {
        "get_global_id" => (WorkItem::GlobalId, 0),
        "get_local_id" => (WorkItem::LocalId, 0),
        "get_group_id" => (WorkItem::GroupId, 0),
        "get_global_offset" => (WorkItem::GlobalOffset, 0),
        "get_global_size" => (WorkItem::GlobalSize, 1),
        "get_local_size" => (WorkItem::LocalSize, 1),
        "get_enqueued_local_size" => (WorkItem::EnqueuedLocalSize, 1),
        "get_num_groups" => (WorkItem::GroupCount, 1),
        _ => return None,
    })
}

/// The work-item's place in its group, as an `i64` that counts along x fastest.
pub(super) fn local_linear_id<'m>(b: &Builder<'m>) -> Value<'m> {
    linear_id(b, WorkItem::LocalSize, |axis| b.op(Op::WorkItem(WorkItem::LocalId, axis), &[]))
}

fn linear_id<'m>(b: &Builder<'m>, size: WorkItem, id: impl Fn(Axis) -> Value<'m>) -> Value<'m> {
    [Axis::Y, Axis::X].into_iter().fold(id(Axis::Z), |outer, axis| {
        b.add(b.mul(outer, b.op(Op::WorkItem(size, axis), &[])), id(axis))
    })
}
