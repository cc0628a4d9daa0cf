//! Answers a work-item's questions about its place.
//!
//! Vulkan has no offsets, no short groups and a limit on the number of groups, so a launch may be
//! several dispatches, each told where it starts. Vulkan also leaves open how a group of several
//! dimensions is cut into subgroups, so a kernel that can tell has its groups laid out in one row.

use ir_core::abi::vulkan::Input;
use ir_core::kernel::{Effects, Group, SubGroupQuery, WorkItem};
use ir_core::{Builder, Module, Op, Result, Value};
use kernel_lib::internal::pipeline::sub_groups;

use super::Context;
use crate::target::{Vk, read_input};

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    let ops = module.ops();
    let in_one_row = ops.iter().any(|&(_, op)| {
        matches!(op, Op::SubGroup(_) | Op::Barrier(Group::Sub))
            || op.effects() == Effects::Exchanges
    });
    for (call, op) in ops {
        let b = &Builder::before(call);
        call.replace_with(match op {
            Op::WorkItem(query, axis) => work_item(b, query, axis as u32, in_one_row, context),
            Op::WorkDim => Vk::WorkDim.ask(b, &[]),
            Op::SubGroup(query) => sub_group(b, query, context.options.sub_group_size()),
            _ => continue,
        });
    }
    Ok(())
}

fn work_item<'m>(
    b: &Builder<'m>,
    query: WorkItem,
    axis: u32,
    in_one_row: bool,
    context: &Context<'_>,
) -> Value<'m> {
    let wide = |word| b.zext(word, b.module().i64());
    let input = |input| wide(read_input(b, input, axis, 12));
    // A host that reads clspv's reflection has ids of 32 bits.
    let both = |low, high| match context.options.embed_reflection {
        true => input(low),
        false => b.or(input(low), b.shl(input(high), 32)),
    };
    let size = |axis| Vk::LocalSize.ask(b, &[axis]);
    let local_id = || match in_one_row {
        true => b.urem(
            (0..axis).fold(Vk::LocalIndex.ask(b, &[]), |id, a| b.udiv(id, size(a))),
            size(axis),
        ),
        false => Vk::LocalId.ask(b, &[axis]),
    };
    match query {
        WorkItem::GlobalId => {
            let in_dispatch = match in_one_row {
                true => b.add(b.mul(Vk::GroupId.ask(b, &[axis]), size(axis)), local_id()),
                false => Vk::GlobalId.ask(b, &[axis]),
            };
            b.add(both(Input::RegionOffset, Input::RegionOffsetHigh), wide(in_dispatch))
        }
        WorkItem::LocalId => wide(local_id()),
        WorkItem::GroupId => wide(
            b.add(read_input(b, Input::RegionGroupOffset, axis, 12), Vk::GroupId.ask(b, &[axis])),
        ),
        WorkItem::GlobalSize => input(Input::GlobalSize),
        WorkItem::LocalSize => wide(size(axis)),
        WorkItem::EnqueuedLocalSize => input(Input::EnqueuedLocalSize),
        WorkItem::GroupCount => input(Input::GroupCount),
        WorkItem::GlobalOffset => both(Input::GlobalOffset, Input::GlobalOffsetHigh),
    }
}

fn sub_group<'m>(b: &Builder<'m>, query: SubGroupQuery, size: u32) -> Value<'m> {
    let index = || Vk::LocalIndex.ask(b, &[]);
    let (lane, id) = (|| b.urem(index(), size), || b.udiv(index(), size));
    sub_groups::answer(b, query, size, lane, id, |axis| Vk::LocalSize.ask(b, &[axis as u32]))
}
