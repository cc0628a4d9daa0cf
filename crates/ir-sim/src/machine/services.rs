//! The kernel operations that involve only their own work-item.

use ir_core::kernel::{SubGroupQuery, WorkItem};
use ir_core::{AddressSpace, Op};

use super::{Machine, ThreadState};
use crate::code::{Cell, Operation, Service, mask};
use crate::object::Object;

/// What carries out `op`, if it can be simulated.
pub(crate) fn service_for(op: Op) -> Option<Service> {
    Some(match op {
        Op::WorkItem(..) | Op::WorkDim | Op::SubGroup(_) => locate_work_item,
        Op::InSpace(_) => in_space,
        Op::BufferBytes | Op::WritableBytes => buffer_bytes,
        Op::Scratch => |call| call.give(0, call.machine.pointer_to(call.machine.code.scratch)),
        Op::Fault => record_fault,
        Op::Image(_) => super::images::serve,
        Op::Sampler => |call| call.give(0, call.arg(0)),
        Op::Printf => super::printf::serve,
        _ => return None,
    })
}

/// An operation that a work-item is carrying out.
pub(crate) struct Call<'a, 'k> {
    pub(super) machine: &'a mut Machine<'k>,
    pub(super) thread: &'a mut ThreadState,
    pub(super) registers: &'a mut [Cell],
    pub(super) operation: &'a Operation,
}

impl Call<'_, '_> {
    /// The lanes of an argument. There are none if the call lacks it.
    pub(super) fn lanes(&self, index: usize) -> &[Cell] {
        let arg = self.operation.args.get(index).copied().unwrap_or_default();
        &self.registers[arg.reg as usize..][..arg.count as usize]
    }

    /// A scalar argument.
    pub(super) fn arg(&self, index: usize) -> Cell {
        self.lanes(index).first().copied().unwrap_or_default()
    }

    /// Sets a lane of the result, if it has that lane.
    pub(super) fn give(&mut self, lane: u32, cell: Cell) {
        let result = self.operation.result;
        if lane < result.count {
            let bits = cell.bits & mask(result.width);
            self.registers[(result.reg + lane) as usize] = Cell { bits, ..cell };
        }
    }
}

fn locate_work_item(call: &mut Call<'_, '_>) {
    let (Machine { geometry, group, .. }, thread) = (&*call.machine, &*call.thread);
    let (size, index) = (call.machine.sub_group_size(), thread.index);
    let answer = match call.operation.op {
        Op::WorkItem(query, axis) => {
            (match query {
                WorkItem::GlobalId => thread.id.global,
                WorkItem::LocalId => thread.id.local,
                WorkItem::GroupId => group.id,
                WorkItem::GlobalSize => geometry.global,
                WorkItem::LocalSize => group.size,
                WorkItem::EnqueuedLocalSize => geometry.local.map(u64::from),
                WorkItem::GroupCount => geometry.group_counts(),
                WorkItem::GlobalOffset => geometry.offset,
            })[axis as usize]
        }
        Op::SubGroup(query) => u64::from(match query {
            SubGroupQuery::Lane => index % size,
            SubGroupQuery::Id => index / size,
            SubGroupQuery::Size => size.min(group.len() - index / size * size),
            SubGroupQuery::MaxSize => size,
            SubGroupQuery::Count => group.len().div_ceil(size),
        }),
        _ => geometry.dims.into(),
    };
    call.give(0, Cell::new(answer));
}

fn in_space(call: &mut Call<'_, '_>) {
    let pointer = call.arg(0);
    let owner = call.machine.owner(pointer);
    let space = match call.machine.objects[owner as usize].space {
        AddressSpace::Constant => AddressSpace::Global,
        space => space,
    };
    let is_inside = pointer.bits != 0 && owner != 0 && Op::InSpace(space) == call.operation.op;
    call.give(0, Cell::derived(is_inside.into(), 1, &[pointer]));
}

fn buffer_bytes(call: &mut Call<'_, '_>) {
    let slot = call.machine.code.params.get(call.arg(0).bits as usize);
    let counts = |object: &&Object| object.writable || call.operation.op == Op::BufferBytes;
    let object = slot.map(|slot| &call.machine.objects[slot.object as usize]).filter(counts);
    call.give(0, Cell::new(object.map_or(0, |object| object.size)));
}

fn record_fault(call: &mut Call<'_, '_>) {
    let (site, detail) = (call.arg(0).bits as usize, call.arg(1).bits);
    let record = &mut call.machine.fault_record;
    let word = site.min(record.len() - 1);
    if record[word] == 0 {
        record[word] = detail << 1 | 1;
    }
}
