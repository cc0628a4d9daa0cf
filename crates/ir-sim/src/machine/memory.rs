//! Accesses to memory, and the checks on them.

use std::ops::Range;

use ir_core::{AddressSpace, BinaryOp, IntPredicate, Ordering, RmwOp};

use super::findings::Party;
use super::races::Access;
use super::storage::Storage;
use super::{Machine, ThreadState};
use crate::FindingKind;
use crate::arithmetic::{float, int};
use crate::code::{Cell, Transfer, mask};
use crate::object::{ObjectId, Role};

/// Bytes that a work-item may touch.
#[derive(Clone, Copy)]
struct Place {
    object: ObjectId,
    space: AddressSpace,
    storage: usize,
    /// The first byte, in its object and in its storage.
    offset: u64,
    start: usize,
    size: usize,
}

impl Place {
    fn range(self) -> Range<usize> {
        self.start..self.start + self.size
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Read,
    Write,
}

fn action(writes: bool, is_atomic: bool) -> &'static str {
    ["reads", "writes", "reads (atomic or volatile)", "writes atomically"]
        [usize::from(writes) + 2 * usize::from(is_atomic)]
}

impl Machine<'_> {
    #[inline]
    pub(super) fn load(
        &mut self,
        thread: &mut ThreadState,
        ptr: Cell,
        how: &Transfer,
        value: &mut [Cell],
    ) {
        let Some(place) = self.locate(thread, ptr, how.size, how.align, Mode::Read) else {
            return value.fill(Cell::new(0));
        };
        // OpenCL 1.2 has no atomic load, so a loop that retries an exchange reads with `volatile`.
        let is_indivisible = how.volatile && how.parts.len() == 1;
        self.track(thread, place, Mode::Read, how.atomic.is_some() || is_indivisible, |_| None);
        if how.atomic.is_some() {
            thread.view.acquire(self.clock.carried_by(ptr.bits));
        }
        let storage = self.storage(thread, place);
        for (cell, &part) in value.iter_mut().zip(&how.parts) {
            *cell = storage.read(place.start, part);
        }
    }

    #[inline]
    pub(super) fn store(
        &mut self,
        thread: &mut ThreadState,
        ptr: Cell,
        how: &Transfer,
        value: &[Cell],
    ) {
        if let Some(place) = self.locate(thread, ptr, how.size, how.align, Mode::Write) {
            self.store_at(thread, ptr, place, how, value);
        }
    }

    #[inline]
    fn store_at(
        &mut self,
        thread: &mut ThreadState,
        ptr: Cell,
        place: Place,
        how: &Transfer,
        value: &[Cell],
    ) {
        self.track(thread, place, Mode::Write, how.atomic.is_some(), |at| {
            let index =
                how.parts.partition_point(|part| part.offset as usize <= at).checked_sub(1)?;
            let (part, cell) = (how.parts[index], value[index]);
            cell.bits.to_le_bytes()[..part.bytes()]
                .get(at - part.offset as usize)
                .copied()
                .or(Some(0))
        });
        for (&cell, &part) in value.iter().zip(&how.parts) {
            let mut cell = cell;
            if cell.undefined != 0 && place.space == AddressSpace::Global {
                let content = &self.objects[place.object as usize].content;
                let is_output = match content.role(place.offset + u64::from(part.offset)) {
                    Role::Data => true,
                    Role::Padding => false,
                    // Optimised code moves padding as `undef`, or as part of a wider integer.
                    Role::Unknown => cell.origin != 0 && cell.undefined == mask(part.width),
                };
                if is_output {
                    self.report_output(thread, place, cell);
                    cell = Cell::new(cell.bits);
                }
            }
            self.storage(thread, place).write(place.start, part, cell);
        }
        if let Some(ordering) = how.atomic {
            self.fence(thread, ordering);
            self.clock.publish(&thread.view, ptr.bits, self.group.len());
        }
    }

    pub(super) fn fence(&mut self, thread: &mut ThreadState, ordering: Ordering) {
        if matches!(ordering, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst) {
            self.clock.release(&mut thread.view);
        }
    }

    /// Atomically replaces the value at `ptr` by what `change` makes of it, if anything, and gives
    /// the old one. `None` if it cannot be reached.
    pub(super) fn update(
        &mut self,
        thread: &mut ThreadState,
        ptr: Cell,
        how: &Transfer,
        change: impl FnOnce(&[Cell]) -> Option<Vec<Cell>>,
    ) -> Option<Vec<Cell>> {
        let place = self.locate(thread, ptr, how.size, how.align, Mode::Write)?;
        let carried = self.clock.carried_by(ptr.bits);
        let storage = self.storage(thread, place);
        let old: Vec<_> = how.parts.iter().map(|&part| storage.read(place.start, part)).collect();
        match change(&old) {
            Some(new) => self.store_at(thread, ptr, place, how, &new),
            None => self.track(thread, place, Mode::Read, true, |_| None),
        }
        // What it acquires orders later accesses, but not this one, which might have come first.
        thread.view.acquire(carried);
        Some(old)
    }

    pub(super) fn copy(
        &mut self,
        thread: &mut ThreadState,
        ends: [Cell; 2],
        len: Cell,
        align: [u32; 2],
    ) {
        let Some(len) = self.length(thread, len) else { return };
        let from = self.locate(thread, ends[1], len, align[1], Mode::Read);
        let to = self.locate(thread, ends[0], len, align[0], Mode::Write);
        self.steps_left -= to.map_or(0, |to| to.size as i64 / 8);
        let Some(from) = from else {
            return to.map_or((), |to| self.storage(thread, to).fill(to.range(), Cell::new(0)));
        };
        self.track(thread, from, Mode::Read, false, |_| None);
        let Some(to) = to else { return };
        let mut parcel = self.storage(thread, from).pack(from.range());
        self.track(thread, to, Mode::Write, false, |at| parcel.bytes.get(at).copied());
        if to.space == AddressSpace::Global {
            let role = |place: Place, at| {
                self.objects[place.object as usize].content.role(place.offset + at as u64)
            };
            let is_output = |at| role(from, at) == Role::Data && role(to, at) != Role::Padding;
            if let Some(&(_, _, origin)) = parcel.undefined.iter().find(|byte| is_output(byte.0)) {
                parcel.undefined.clear();
                self.report_output(thread, to, Cell::undefined(8, origin));
            }
        }
        self.storage(thread, to).unpack(to.start, &parcel);
    }

    pub(super) fn fill(
        &mut self,
        thread: &mut ThreadState,
        ptr: Cell,
        byte: Cell,
        len: Cell,
        align: u32,
    ) {
        let Some(len) = self.length(thread, len) else { return };
        let Some(place) = self.locate(thread, ptr, len, align, Mode::Write) else { return };
        self.steps_left -= place.size as i64 / 8;
        self.track(thread, place, Mode::Write, false, |_| Some(byte.bits as u8));
        if byte.undefined != 0 && place.space == AddressSpace::Global && !self.kernel.is_lowered {
            self.report_output(thread, place, byte);
        }
        self.storage(thread, place).fill(place.range(), byte);
    }

    /// Makes the private variable that `ptr` points into uninitialised.
    pub(super) fn forget(&mut self, thread: &mut ThreadState, ptr: Cell) {
        let id = if ptr.undefined == 0 { self.owner(ptr) } else { 0 };
        if let Some(object) = self.objects.get(id as usize)
            && object.space == AddressSpace::Private
        {
            thread.private.forget(object.start..object.start + object.size as usize, id);
            self.steps_left -= object.size as i64 / 8;
        }
    }

    /// The length of a copy or a fill that has anything to do.
    fn length(&mut self, thread: &ThreadState, len: Cell) -> Option<u64> {
        if len.undefined != 0 {
            let kind = FindingKind::UninitializedAddress;
            self.report_undefined(thread, kind, len, |_| "is the length of a copy".into());
        }
        (len.undefined == 0 && len.bits != 0).then_some(len.bits)
    }

    fn report_output(&mut self, thread: &ThreadState, place: Place, value: Cell) {
        self.report_undefined(thread, FindingKind::UninitializedOutput, value, |this| {
            format!("is written to {}", this.objects[place.object as usize].describe())
        });
    }

    #[inline]
    fn storage<'a>(&'a mut self, thread: &'a mut ThreadState, place: Place) -> &'a mut Storage {
        match place.space {
            AddressSpace::Private => &mut thread.private,
            _ => &mut self.storages[place.storage],
        }
    }

    /// Checks an access. `None` if it must not happen, or touches nothing.
    #[inline]
    fn locate(
        &mut self,
        thread: &ThreadState,
        ptr: Cell,
        size: u64,
        align: u32,
        mode: Mode,
    ) -> Option<Place> {
        if ptr.undefined != 0 {
            let kind = FindingKind::UninitializedAddress;
            self.report_undefined(thread, kind, ptr, |_| "is used in an address".into());
            return None;
        }
        let id = self.owner(ptr);
        let object = &self.objects[id as usize];
        let offset = ptr.bits.wrapping_sub(object.address);
        let (space, storage, size) = (object.space, object.storage, size as usize);
        let start = object.start.wrapping_add(offset as usize);
        let place = Place { object: id, space, storage, offset, start, size };
        let kind = if size == 0 {
            return None;
        } else if offset > object.size || size as u64 > object.size - offset {
            FindingKind::OutOfBounds
        } else if mode == Mode::Write && !object.writable {
            FindingKind::WriteToReadOnly
        } else if ptr.bits & u64::from(align.min(1 << 21) - 1) != 0 {
            FindingKind::Misaligned
        } else {
            return Some(place);
        };
        self.report_access(thread, kind, place, align, mode);
        (kind == FindingKind::Misaligned).then_some(place)
    }

    #[cold]
    fn report_access(
        &mut self,
        thread: &ThreadState,
        kind: FindingKind,
        place: Place,
        align: u32,
        mode: Mode,
    ) {
        let party = self.party(thread, action(mode == Mode::Write, false));
        self.report(kind, place.object, party, None, |this| {
            let object = &this.objects[place.object as usize];
            let (offset, name) = (place.offset as i64, object.describe());
            let verb = if mode == Mode::Write { "write" } else { "read" };
            let access = format!("{verb} of {}", bytes(place.size as u64));
            match kind {
                FindingKind::WriteToReadOnly if object.space == AddressSpace::Constant => {
                    format!("{access} to {name}, at byte {offset}")
                }
                FindingKind::WriteToReadOnly => format!("{access} to {name}, which was passed read-only"),
                FindingKind::Misaligned => {
                    format!("misaligned {access} at byte {offset} of {name}; it needs a multiple of {align}")
                }
                _ if place.object == 0 && place.offset >> 21 == 0 => {
                    format!("out-of-bounds {access} through a null pointer")
                }
                _ if place.object == 0 => format!("out-of-bounds {access} at address {offset:#x}"),
                _ if object.address == 0 => format!("out-of-bounds {access} in {name}, which is null"),
                _ => format!(
                    "out-of-bounds {access} at byte {offset} of {name}, which has {}",
                    bytes(object.size)
                ),
            }
        });
    }

    /// Shows an access to the race detector. `written` gives the new byte at each position.
    #[inline]
    fn track(
        &mut self,
        thread: &ThreadState,
        place: Place,
        mode: Mode,
        is_atomic: bool,
        written: impl Fn(usize) -> Option<u8>,
    ) {
        if place.space == AddressSpace::Private || !self.storages[place.storage].history.is_kept {
            return;
        }
        let (writes, is_local) = (mode == Mode::Write, place.space == AddressSpace::Local);
        let access =
            Access { view: &thread.view, site: self.site(thread), is_local, writes, is_atomic };
        let Storage { bytes, history, .. } = &mut self.storages[place.storage];
        let rewrites = |mut range: Range<usize>| {
            !self.kernel.report_uniform_writes
                && range.all(|at| written(at - place.start) == Some(bytes[at]))
        };
        let Some(conflict) = history.record(&self.clock, &access, place.range(), rewrites) else {
            return;
        };
        let party = self.party(thread, action(writes, is_atomic));
        let action = action(conflict.writes, conflict.is_atomic);
        let other = Party { item: conflict.item, site: conflict.site, action };
        self.report(FindingKind::DataRace, place.object, party, Some(other), |this| {
            let object = &this.objects[place.object as usize];
            format!("data race on {} at byte {}", object.describe(), conflict.at - object.start)
        });
    }
}

fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

/// What an atomic update makes of `old`.
pub(super) fn combine(op: RmwOp, width: u8, old: Cell, value: Cell) -> Cell {
    let int = |op| int::binary(op, width, old, value);
    let keep_if = |pred| int::select(width, int::compare(pred, width, old, value), old, value);
    let choose = |choose: fn(f64, f64) -> f64| {
        let chosen = choose(float::value(old.bits, width), float::value(value.bits, width));
        Cell::derived(float::round(chosen, width), width, &[old, value])
    };
    match op {
        RmwOp::Add => int(BinaryOp::Add),
        RmwOp::Sub => int(BinaryOp::Sub),
        RmwOp::And => int(BinaryOp::And),
        RmwOp::Or => int(BinaryOp::Or),
        RmwOp::Xor => int(BinaryOp::Xor),
        RmwOp::Nand => {
            int::binary(BinaryOp::Xor, width, int(BinaryOp::And), Cell::new(mask(width)))
        }
        RmwOp::SMax => keep_if(IntPredicate::Sgt),
        RmwOp::SMin => keep_if(IntPredicate::Slt),
        RmwOp::UMax => keep_if(IntPredicate::Ugt),
        RmwOp::UMin => keep_if(IntPredicate::Ult),
        RmwOp::FAdd => float::binary(BinaryOp::FAdd, width, old, value),
        RmwOp::FSub => float::binary(BinaryOp::FSub, width, old, value),
        RmwOp::FMax => choose(float::max),
        RmwOp::FMin => choose(float::min),
        _ => value,
    }
}
