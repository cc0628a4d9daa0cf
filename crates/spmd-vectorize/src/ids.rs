//! Rewrites the kernel's questions about its place in terms of the vector that it runs in.
//!
//! A work-group is cut into *chunks* of one vector each. Where lanes lie along a row, the ids that
//! remain are consecutive or uniform, and the entry function supplies them.

use ir_core::internal::{Shape, Uniformity};
use ir_core::kernel::{Group, SubGroupQuery, WorkItem};
use ir_core::{AddressSpace, Axis, Builder, CastOp, Flags, Function, Inst, InstKind, Op, Value};

use crate::layout::Layout;
use crate::width::Width;

/// What only the entry function knows. Until then, each is a call to a function of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Context {
    /// The lane's number.
    Lane,
    /// The chunk's number in its work-group.
    Chunk,
    /// The thread's memory, as a local pointer.
    Memory,
    /// The size of the thread's memory.
    MemoryBytes,
    /// Where the chunk's private variables start.
    Frame,
    /// Where the local arguments start, as an offset in the thread's memory.
    FramesEnd,
}

impl Context {
    const ALL: [Self; 6] =
        [Self::Lane, Self::Chunk, Self::Memory, Self::MemoryBytes, Self::Frame, Self::FramesEnd];

    fn name(self) -> &'static str {
        [
            "spmd.lane",
            "spmd.chunk",
            "spmd.memory",
            "spmd.memory_bytes",
            "spmd.frame",
            "spmd.frames_end",
        ][self as usize]
    }

    pub(crate) fn get<'m>(self, b: &Builder<'m>) -> Value<'m> {
        let module = b.module();
        let ty = match self {
            Self::Memory => module.ptr_in(AddressSpace::Local),
            Self::Frame => module.ptr(),
            _ => module.i64(),
        };
        let function = module.declare_function(self.name(), ty.function(&[]));
        ["speculatable", "memory", "nounwind", "willreturn"]
            .iter()
            .for_each(|name| function.attributes().add(name));
        b.call(function, &[])
    }

    pub(crate) fn of(inst: Inst<'_>) -> Option<Self> {
        let name = inst.callee().filter(|callee| !callee.is_intrinsic())?.name();
        Self::ALL.into_iter().find(|context| context.name() == name)
    }
}

pub(crate) fn involves_sub_groups(op: Op) -> bool {
    matches!(
        op,
        Op::SubGroup(_)
            | Op::Shuffle
            | Op::Ballot
            | Op::ClusteredReduce(_)
            | Op::Barrier(Group::Sub)
    ) || matches!(
        op,
        Op::Reduce(..) | Op::ScanInclusive(..) | Op::ScanExclusive(..) | Op::Broadcast(_)
    )
}

/// The shapes of ids among the lanes of a chunk.
pub(crate) fn shape_in_chunk(value: Value<'_>) -> Option<Shape> {
    match Context::of(value.as_inst()?) {
        Some(Context::Lane) => Some(Shape::CONSECUTIVE),
        Some(_) => Some(Shape::Uniform),
        None => Uniformity::along_x(value),
    }
}

/// The shapes of ids among all work-items of a group. Memory can change between chunks.
pub(crate) fn shape_in_group(value: Value<'_>) -> Option<Shape> {
    let inst = value.as_inst()?;
    match Context::of(inst) {
        Some(Context::Lane | Context::Chunk | Context::Frame) => Some(Shape::Varying),
        Some(_) => Some(Shape::Uniform),
        None if inst.op().is_some_and(involves_sub_groups) => Some(Shape::Varying),
        None => matches!(inst.kind(), InstKind::Load { .. }).then_some(Shape::Varying),
    }
}

/// The lane's number as an `i32`.
pub(crate) fn lane<'m>(b: &Builder<'m>) -> Value<'m> {
    narrow(b, Context::Lane.get(b))
}

fn narrow<'m>(b: &Builder<'m>, value: Value<'m>) -> Value<'m> {
    b.emit_flagged(
        &InstKind::Cast { op: CastOp::Trunc, value, to: b.module().i32() },
        Flags::NSW | Flags::NUW,
    )
}

pub(crate) fn lower(kernel: Function<'_>, width: Width, layout: &Layout) {
    for (call, op) in kernel.module().ops() {
        let b = Builder::before(call);
        let ask = |query, axis| b.op(Op::WorkItem(query, axis), &[]);
        let size = |axis: Axis| match width.local_size {
            Some(size) => b.module().i64().const_int(size[axis as usize]),
            None => ask(WorkItem::LocalSize, axis),
        };
        let items = || b.mul(b.mul(size(Axis::X), size(Axis::Y)), size(Axis::Z));
        let first_item = || b.mul(Context::Chunk.get(&b), width.lanes);
        let local_id = |axis| {
            let linear = narrow(&b, b.add(first_item(), Context::Lane.get(&b)));
            let size = |axis| narrow(&b, size(axis));
            let id = match axis {
                Axis::X => b.urem(linear, size(Axis::X)),
                Axis::Y => b.urem(b.udiv(linear, size(Axis::X)), size(Axis::Y)),
                Axis::Z => b.udiv(linear, b.mul(size(Axis::X), size(Axis::Y))),
            };
            b.zext(id, b.module().i64())
        };
        call.replace_with(match op {
            Op::WorkItem(WorkItem::LocalId, axis) if width.spans_rows => local_id(axis),
            Op::WorkItem(WorkItem::GlobalId, axis) if width.spans_rows => {
                let before =
                    b.mul(ask(WorkItem::GroupId, axis), ask(WorkItem::EnqueuedLocalSize, axis));
                b.add(b.add(before, ask(WorkItem::GlobalOffset, axis)), local_id(axis))
            }
            Op::SubGroup(SubGroupQuery::Lane) => lane(&b),
            Op::SubGroup(SubGroupQuery::Id) => narrow(&b, Context::Chunk.get(&b)),
            Op::SubGroup(SubGroupQuery::Size) => {
                narrow(&b, b.umin(b.sub(items(), first_item()), width.lanes))
            }
            Op::SubGroup(SubGroupQuery::Count) => {
                narrow(&b, b.udiv(b.add(items(), width.lanes - 1), width.lanes))
            }
            Op::InSpace(space) => in_space(&b, call.args()[0], space, layout),
            _ => continue,
        });
    }
}

/// A thread's memory holds local variables, then private ones, then local arguments.
fn in_space<'m>(
    b: &Builder<'m>,
    ptr: Value<'m>,
    space: AddressSpace,
    layout: &Layout,
) -> Value<'m> {
    let address = |ptr| b.convert_unsigned(ptr, b.module().i64());
    let offset = b.sub(address(ptr), address(Context::Memory.get(b)));
    let ours = b.ult(offset, Context::MemoryBytes.get(b));
    let private =
        b.and(b.uge(offset, layout.frames_start), b.ult(offset, Context::FramesEnd.get(b)));
    match space {
        AddressSpace::Private => private,
        AddressSpace::Local => b.xor(ours, private),
        _ => b.not(ours),
    }
}
