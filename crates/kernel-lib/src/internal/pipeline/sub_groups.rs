//! Sub-groups as every GPU has them: runs of consecutive linear local ids.

use ir_core::abi::Axis;
use ir_core::kernel::{Combine, SubGroupQuery};
use ir_core::{Builder, Op, Value};

/// A work-item's position in its group with x varying fastest, from its local id and size.
pub fn linear_id<'m>(
    b: &Builder<'m>,
    id: impl Fn(Axis) -> Value<'m>,
    size: impl Fn(Axis) -> Value<'m>,
) -> Value<'m> {
    let [x, y, z] = Axis::ALL.map(id);
    b.add(b.mul(b.add(b.mul(z, size(Axis::Y)), y), size(Axis::X)), x)
}

/// Answers a question about sub-groups of `lanes` work-items. The closures give `i32`s: the lane,
/// the sub-group's id and the local size. Only those that the answer needs are called.
pub fn answer<'m>(
    b: &Builder<'m>,
    query: SubGroupQuery,
    lanes: u32,
    lane: impl FnOnce() -> Value<'m>,
    id: impl FnOnce() -> Value<'m>,
    size: impl Fn(Axis) -> Value<'m>,
) -> Value<'m> {
    let items = || b.mul(b.mul(size(Axis::X), size(Axis::Y)), size(Axis::Z));
    match query {
        SubGroupQuery::Lane => lane(),
        SubGroupQuery::Id => id(),
        SubGroupQuery::Size => b.umin(b.sub(items(), b.mul(id(), lanes)), lanes),
        SubGroupQuery::MaxSize => b.module().i32().const_int(lanes),
        SubGroupQuery::Count => b.udiv(b.add(items(), lanes - 1), lanes),
    }
}

/// How a reduction or a scan combines values. A shuffle or a ballot does not.
pub fn combination(op: Op) -> Option<Combine> {
    match op {
        Op::Reduce(_, how)
        | Op::ScanInclusive(_, how)
        | Op::ScanExclusive(_, how)
        | Op::ClusteredReduce(how) => Some(how),
        _ => None,
    }
}
