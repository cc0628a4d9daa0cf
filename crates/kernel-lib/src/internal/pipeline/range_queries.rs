//! Answers questions about the range from a GPU's three registers, and from further parameters.
//!
//! ```text
//! before: ks.global_id.x()      after: %first_id + ks.group_id.x() * ks.local_size.x()
//!                                                + ks.local_id.x()
//! ```
//!
//! The formula holds in a piece of short groups too, since there is only one of those along an
//! axis.

use std::collections::BTreeSet;

use ir_core::abi::RangeValue;
use ir_core::kernel::WorkItem;
use ir_core::transform::{extend_params, inline_all, remove_unused_symbols};
use ir_core::{Builder, Module, Op, Result};

/// Appends an `i64` parameter for each value that it returns.
pub(super) fn lower_range_queries(module: &mut Module) -> Result<Vec<RangeValue>> {
    let kernel = module.kernel()?;
    if module.ops().iter().any(|&(call, op)| needs(op).is_some() && call.function() != Some(kernel))
    {
        inline_all(module)?;
    }
    let uses = module.ops().into_iter().filter_map(|(call, op)| Some((call, needs(op)?)));
    let uses: Vec<_> = uses.collect();
    let values = Vec::from_iter(BTreeSet::from_iter(uses.iter().map(|&(_, value)| value)));
    if values.is_empty() {
        return Ok(values);
    }

    let kernel = module.kernel()?;
    let mut types: Vec<_> = kernel.params().iter().map(|param| param.ty()).collect();
    let first = types.len();
    types.extend(values.iter().map(|_| module.i64()));
    let kernel = extend_params(kernel, &types, |_, _, param| param);
    for (index, value) in (first..).zip(&values) {
        let name = format!("ks.{value:?}").replace('(', ".").replace(')', "");
        kernel.param(index).set_name(&name.to_lowercase());
        kernel.attributes().of_param(index).add("noundef");
    }

    for (call, value) in uses {
        let param = kernel.param(first + values.partition_point(|&other| other < value));
        let b = Builder::before(call);
        let ask = |query, axis| b.op(Op::WorkItem(query, axis), &[]);
        call.replace_with(match value {
            RangeValue::FirstId(axis) => {
                let group = b.mul(ask(WorkItem::GroupId, axis), ask(WorkItem::LocalSize, axis));
                b.add(b.add(param, group), ask(WorkItem::LocalId, axis))
            }
            RangeValue::FirstGroup(axis) => b.add(param, ask(WorkItem::GroupId, axis)),
            RangeValue::Dims => b.trunc(param, module.i32()),
            _ => param,
        });
    }
    remove_unused_symbols(module);
    Ok(values)
}

fn needs(op: Op) -> Option<RangeValue> {
    Some(match op {
        Op::WorkDim => RangeValue::Dims,
        Op::WorkItem(WorkItem::GlobalId, axis) => RangeValue::FirstId(axis),
        Op::WorkItem(WorkItem::GroupId, axis) => RangeValue::FirstGroup(axis),
        Op::WorkItem(WorkItem::GlobalSize, axis) => RangeValue::GlobalSize(axis),
        Op::WorkItem(WorkItem::GroupCount, axis) => RangeValue::GroupCount(axis),
        Op::WorkItem(WorkItem::EnqueuedLocalSize, axis) => RangeValue::EnqueuedSize(axis),
        Op::WorkItem(WorkItem::GlobalOffset, axis) => RangeValue::Offset(axis),
        _ => return None,
    })
}
