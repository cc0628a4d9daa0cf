//! Makes the device's sub-groups the kernel form's, which are runs of consecutive linear local ids.
//!
//! OpenCL leaves it open how a work-group of several dimensions is cut into sub-groups: Intel's CPU
//! runtime never lets one span rows, and Xe GPUs may walk a group in tiles. So a kernel that
//! exchanges values is launched with each group as one row, and works out its local ids.

use ir_core::abi::Signature;
use ir_core::internal::collectives::identity;
use ir_core::kernel::{Combine, Effects, Group, SubGroupQuery, WorkItem};
use ir_core::transform::extend_params;
use ir_core::{Axis, Builder, Module, Op, Result, Value};
use kernel_lib::internal::pipeline::gpu::{from_words, to_words};
use kernel_lib::internal::pipeline::sub_groups;

use super::spirv::Native;
use crate::Simd;

/// How the lowered kernel must be run.
pub(super) struct Groups {
    /// Each group is launched as one row.
    pub(super) flat: bool,
    /// The width, if results depend on it.
    pub(super) simd: Option<Simd>,
}

/// Answers questions about sub-groups, and leaves exchanges only of scalars of 32 and 64 bits.
pub(super) fn lower(module: &Module, signature: &Signature, size: u32) -> Result<Groups> {
    let mut cooperates = false;
    for (call, op) in module.ops() {
        let (b, args) = (&Builder::before(call), call.args());
        match op {
            Op::SubGroup(query) => call.replace_with(ask(b, query, size)),
            Op::Barrier(Group::Sub) if size == 1 => call.erase(),
            Op::Barrier(Group::Sub) => cooperates = true,
            _ if op.effects() == Effects::Exchanges => {
                cooperates |= size > 1;
                let lanes: Vec<_> = match op {
                    Op::Ballot => ballot(b, args[0], size).to_vec(),
                    _ => b
                        .flatten(args[0])
                        .into_iter()
                        .map(|x| exchange(b, op, x, &args, size))
                        .collect(),
                };
                call.replace_with(b.compose(call.ty(), &lanes));
            }
            _ => {}
        }
    }
    let flat = cooperates && !matches!(signature.required_group_size, Some([_, 1, 1]));
    if flat {
        flatten_groups(module)?;
    }
    Ok(Groups { flat, simd: Simd::from_lanes(size).filter(|_| cooperates) })
}

fn along<'m>(b: &Builder<'m>, query: WorkItem) -> [Value<'m>; 3] {
    Axis::ALL.map(|axis| b.trunc(b.op(Op::WorkItem(query, axis), &[]), b.module().i32()))
}

fn ask<'m>(b: &Builder<'m>, query: SubGroupQuery, size: u32) -> Value<'m> {
    let [ids, sizes] = [WorkItem::LocalId, WorkItem::LocalSize].map(|query| along(b, query));
    let local_size = |axis| sizes[axis as usize];
    let linear = sub_groups::linear_id(b, |axis| ids[axis as usize], local_size);
    sub_groups::answer(b, query, size, || b.urem(linear, size), || b.udiv(linear, size), local_size)
}

/// Appends the group's real size to the parameters, and takes the local id along x as linear.
fn flatten_groups(module: &Module) -> Result<()> {
    let (kernel, calls) = (module.kernel()?, module.ops());
    let types = kernel.params().into_iter().map(Value::ty).chain([module.i64(); 3]);
    let kernel = extend_params(kernel, &types.collect::<Vec<_>>(), |_, _, param| param);
    let sizes = kernel.params().split_off(kernel.params().len() - 3);
    let b = &Builder::at_start(kernel.blocks()[0]);
    let [width, height] = [sizes[0], sizes[1]].map(|size| b.trunc(size, module.i32()));
    let linear = along(b, WorkItem::LocalId)[0];
    let row = b.udiv(linear, width);
    let ids = [b.urem(linear, width), b.urem(row, height), b.udiv(row, height)];
    let ids = ids.map(|id| b.zext(id, module.i64()));
    for (call, op) in calls {
        match op {
            Op::WorkItem(WorkItem::LocalId, axis) => call.replace_with(ids[axis as usize]),
            Op::WorkItem(WorkItem::LocalSize, axis) => call.replace_with(sizes[axis as usize]),
            _ => {}
        }
    }
    Ok(())
}

fn ballot<'m>(b: &Builder<'m>, vote: Value<'m>, size: u32) -> [Value<'m>; 4] {
    let int = b.module().i32();
    let votes = if size == 1 { b.zext(vote, int) } else { Native::Ballot.call(b, int, &[vote]) };
    [votes, int.zero(), int.zero(), int.zero()]
}

fn exchange<'m>(
    b: &Builder<'m>,
    op: Op,
    value: Value<'m>,
    args: &[Value<'m>],
    size: u32,
) -> Value<'m> {
    let (module, ty) = (b.module(), value.ty());
    let Some(how) = sub_groups::combination(op) else {
        return if size == 1 { value } else { shuffle(b, value, b.and(args[1], size - 1)) };
    };
    let is_exclusive = matches!(op, Op::ScanExclusive(..));
    let cluster = args.get(1).and_then(|cluster| cluster.const_u64());
    if size == 1 || cluster == Some(1) {
        return if is_exclusive { identity(how, ty) } else { value };
    }
    let bits = if ty.scalar_bits() <= 32 { 32 } else { 64 };
    let wide = if ty.is_float() { module.float(bits) } else { module.int(bits) };
    let is_signed = matches!(how, Combine::Min | Combine::Max);
    let widen = |x| if is_signed { b.convert_signed(x, wide) } else { b.convert_unsigned(x, wide) };
    let result = match cluster {
        Some(cluster) if cluster >= size.into() => {
            b.op(Op::Reduce(Group::Sub, how), &[widen(value)])
        }
        _ => b.op(op, &[&[widen(value)], &args[1..]].concat()),
    };
    // The first lane gets the wide type's identity, which must not wrap round.
    let result = match how {
        _ if !is_exclusive || wide == ty || ty.is_float() => result,
        Combine::Min => b.min(result, widen(identity(how, ty))),
        Combine::Max => b.max(result, widen(identity(how, ty))),
        _ => result,
    };
    b.convert_signed(result, ty)
}

fn shuffle<'m>(b: &Builder<'m>, value: Value<'m>, from: Value<'m>) -> Value<'m> {
    let moved = to_words(b, value).into_iter().map(|word| b.op(Op::Shuffle, &[word, from]));
    from_words(b, value.ty(), &moved.collect::<Vec<_>>())
}
