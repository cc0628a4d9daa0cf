//! Where kept values lie on the tape.
//!
//! Each function and each loop has a record, with a slot for each of its own values and for what
//! leads to the records of the loops directly in it.
//!
//! - A loop whose trip count is known reserves an array for each slot, all at once, so that both
//!   sweeps can be vectorized.
//! - Any other loop reserves one record in each iteration, linked to the one before.
//! - A function that runs both sweeps keeps its own values in registers.

use ir_core::analysis::LoopId;
use ir_core::{Builder, Flags, InstKind, Value};
use rustc_hash::FxHashMap;

use super::Shape;
use super::control::Control;
use crate::analysis::Kind;
use crate::generate::sweep::Sweep;
use crate::generate::tape::{GRAIN, Slot};

/// A loop, or the function as a whole.
pub(super) type Scope = Option<LoopId>;

/// What a slot holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'m> {
    Value(Value<'m>),
    /// The address of a loop's arrays, or of its last record.
    Records(LoopId),
    /// A loop's last iteration number.
    Last(LoopId),
    /// The address of the record of the iteration before.
    Link(LoopId),
}

#[derive(Clone, Copy)]
enum Place<'m> {
    Stack(Value<'m>),
    Tape(Scope, u64),
}

pub(super) struct Records<'a, 'm> {
    sweep: &'a Sweep<'a, 'm>,
    control: &'a Control<'m>,
    places: FxHashMap<Key<'m>, (Slot<'m>, Place<'m>)>,
    /// The places on the stack, in order, with their types.
    stack: Vec<(Value<'m>, ir_core::Type<'m>)>,
    /// Each record's address in the forward sweep, and the stack slot with it in the reverse one.
    bases: FxHashMap<Scope, (Value<'m>, Value<'m>)>,
}

impl<'a, 'm> Records<'a, 'm> {
    /// Lays out the records, and makes the forward sweep fill them with `kept`, which lists each
    /// value with its block.
    pub(super) fn new(
        sweep: &'a Sweep<'a, 'm>,
        shape: &Shape<'_, 'm>,
        control: &'a Control<'m>,
        kept: &[(Value<'m>, usize)],
    ) -> Self {
        let (cx, loops) = (sweep.cx, &shape.loops);
        let (ptr, long) = (cx.module.ptr(), cx.module.i64());
        let mut members: FxHashMap<Scope, Vec<(Key<'m>, Slot<'m>)>> = FxHashMap::default();
        for &(value, block) in kept {
            let layout = cx.facts.memory.layout(value);
            let integer =
                value.ty().is_int() && layout.bytes().iter().all(|&kind| kind == Kind::Integer);
            members
                .entry(loops.innermost(block))
                .or_default()
                .push((Key::Value(value), cx.tape.slot(value.ty(), integer)));
        }
        let reversed: Vec<_> = loops.ids().filter(|id| control.cycles.contains_key(id)).collect();
        for &id in reversed.iter().rev() {
            let (counted, parent) = (control.cycles[&id].last.is_some(), loops[id].parent);
            if let Some(own) = members.get_mut(&Some(id)) {
                own.extend((!counted).then(|| (Key::Link(id), cx.tape.slot(ptr, false))));
                members
                    .entry(parent)
                    .or_default()
                    .push((Key::Records(id), cx.tape.slot(ptr, false)));
            }
            if !counted {
                members.entry(parent).or_default().push((Key::Last(id), cx.tape.slot(long, true)));
            }
        }
        let mut this = Self {
            sweep,
            control,
            places: FxHashMap::default(),
            stack: Vec::new(),
            bases: FxHashMap::default(),
        };
        for scope in [None].into_iter().chain(reversed.into_iter().map(Some)) {
            let bytes = this.lay_out(shape, scope, members.remove(&scope).unwrap_or_default());
            match scope {
                Some(id) => this.open_loop(shape, id, bytes),
                None => this.open_function(shape, bytes),
            }
        }
        for &(value, block) in kept {
            this.write(&shape.end_of(block), Key::Value(value), value);
        }
        this
    }

    /// The address of the function's record, or null.
    pub(super) fn of_function(&self) -> Value<'m> {
        self.bases.get(&None).map_or(self.sweep.cx.module.ptr().zero(), |&(base, _)| base)
    }

    /// Gives the stack slots, after making each one be read once, as early as all paths allow. The
    /// value is then in a register, and nothing need follow it through the rest of the function.
    pub(super) fn settle_stack(&self, shape: &Shape<'_, 'm>) -> Vec<Value<'m>> {
        let mut spine: Vec<_> =
            std::iter::successors(Some(shape.last), |&block| shape.dominators.parent(block))
                .filter(|&block| shape.loops.innermost(block).is_none())
                .collect();
        spine.reverse();
        for &(place, ty) in &self.stack {
            let (stores, loads): (Vec<_>, Vec<_>) =
                place.inst_users().into_iter().partition(|user| user.ty().is_void());
            let written = stores.into_iter().filter_map(|store| shape.block_of(store)).max();
            if let Some(&block) = spine.get(spine.partition_point(|&block| Some(block) <= written))
            {
                let value = Builder::at_start(shape.body.cfg.blocks()[block]).load(ty, place);
                loads.into_iter().for_each(|load| load.replace_with(value));
            }
        }
        self.stack.iter().map(|&(place, _)| place).collect()
    }

    /// Emits, in the reverse sweep, a read of a value that was kept.
    pub(super) fn recall(&self, b: &Builder<'m>, value: Value<'m>) -> Option<Value<'m>> {
        self.places.contains_key(&Key::Value(value)).then(|| self.read(b, Key::Value(value)))
    }

    fn lay_out(
        &mut self,
        shape: &Shape<'_, 'm>,
        scope: Scope,
        mut members: Vec<(Key<'m>, Slot<'m>)>,
    ) -> u64 {
        members.sort_by_key(|(_, slot)| std::cmp::Reverse(slot.ty.align()));
        let mut bytes = 0;
        for (key, slot) in members {
            if scope.is_none() && self.sweep.interface.backward.is_none() {
                let place = shape.end_of(0).alloca(slot.ty);
                self.stack.push((place, slot.ty));
                self.places.insert(key, (slot, Place::Stack(place)));
            } else {
                self.places.insert(key, (slot, Place::Tape(scope, bytes)));
                bytes += slot.ty.size();
            }
        }
        bytes
    }

    fn reserve(
        &mut self,
        b: &Builder<'m>,
        scope: Scope,
        bytes: Value<'m>,
    ) -> (Value<'m>, Value<'m>) {
        let bytes = b.and(b.add(bytes, GRAIN - 1), -(GRAIN as i64));
        let base = self.sweep.cx.tape.reserve(b, self.sweep.state, bytes);
        let recalled = Builder::at_start(self.control.start).alloca(base.ty());
        self.bases.insert(scope, (base, recalled));
        (base, recalled)
    }

    fn open_function(&mut self, shape: &Shape<'_, 'm>, bytes: u64) {
        let start = self.control.start;
        if let (1.., Some(jump)) = (bytes, start.terminator()) {
            let (_, recalled) =
                self.reserve(&shape.end_of(0), None, self.sweep.cx.module.i64().const_int(bytes));
            Builder::before(jump).store(recalled, start.function().param(0));
        }
    }

    fn open_loop(&mut self, shape: &Shape<'_, 'm>, id: LoopId, bytes: u64) {
        let (cycle, natural) = (&self.control.cycles[&id], &shape.loops[id]);
        let header = shape.end_of(natural.header);
        if cycle.last.is_none() {
            self.write(&header, Key::Last(id), cycle.counter);
            for b in cycle.entries.iter().map(|&entry| Builder::at_start(entry)) {
                b.store(cycle.index, self.read(&b, Key::Last(id)));
            }
        }
        if bytes == 0 {
            return;
        }
        let (each, tape) = (bytes, &self.sweep.cx.tape);
        let (b, bytes) = match cycle.last {
            Some(last) => {
                let b = shape.end_of(cycle.preheader);
                let bytes = b.mul(b.add(last, 1), bytes);
                (b, bytes)
            }
            None => (header, cycle.counter.ty().const_int(bytes)),
        };
        let (base, recalled) = self.reserve(&b, Some(id), bytes);
        self.write(&b, Key::Records(id), base);
        for b in cycle.entries.iter().map(|&entry| Builder::at_start(entry)) {
            b.store(recalled, self.read(&b, Key::Records(id)));
        }
        if cycle.last.is_some() && natural.parent.is_some() {
            tape.look_ahead(&b, base, bytes, false);
            for b in
                cycle.entries.iter().filter_map(|entry| entry.terminator()).map(Builder::before)
            {
                let bytes = b.mul(b.load(bytes.ty(), cycle.count), each);
                tape.look_ahead(&b, b.load(base.ty(), recalled), bytes, true);
            }
        }
        if let (None, Some(again)) = (cycle.last, cycle.again) {
            let preheader = shape.body.cfg.blocks()[cycle.preheader];
            let before = |from| (if from == preheader { base.ty().zero() } else { base }, from);
            let previous = b.phi(
                base.ty(),
                &b.block().predecessors().into_iter().map(before).collect::<Vec<_>>(),
            );
            self.write(&b, Key::Link(id), *previous);
            let b = Builder::at_start(again);
            b.store(recalled, self.read(&b, Key::Link(id)));
        }
    }

    fn write(&self, b: &Builder<'m>, key: Key<'m>, value: Value<'m>) {
        match self.places[&key] {
            (_, Place::Stack(place)) => b.store(place, value),
            (slot, Place::Tape(scope, offset)) => {
                let cycle = scope.map(|id| &self.control.cycles[&id]);
                let iteration =
                    cycle.and_then(|cycle| Some((cycle.counter, b.add(cycle.last?, 1))));
                self.sweep.cx.tape.write(
                    b,
                    slot,
                    address(b, slot, self.bases[&scope].0, offset, iteration),
                    value,
                );
            }
        }
    }

    fn read(&self, b: &Builder<'m>, key: Key<'m>) -> Value<'m> {
        let module = self.sweep.cx.module;
        match self.places[&key] {
            (slot, Place::Stack(place)) => b.load(slot.ty, place),
            (slot, Place::Tape(scope, offset)) => {
                let cycle =
                    scope.map(|id| &self.control.cycles[&id]).filter(|cycle| cycle.last.is_some());
                let iteration = cycle.map(|cycle| {
                    (b.load(module.i64(), cycle.index), b.load(module.i64(), cycle.count))
                });
                let base = b.load(module.ptr(), self.bases[&scope].1);
                self.sweep.cx.tape.read(b, slot, address(b, slot, base, offset, iteration))
            }
        }
    }
}

/// The address of a slot: in one record, or in arrays, given an iteration and their length.
fn address<'m>(
    b: &Builder<'m>,
    slot: Slot<'m>,
    base: Value<'m>,
    offset: u64,
    iteration: Option<(Value<'m>, Value<'m>)>,
) -> Value<'m> {
    let Some((index, count)) = iteration else { return b.offset_ptr(base, offset) };
    let array = b.offset_ptr(base, b.mul(count, offset));
    b.emit_flagged(
        &InstKind::Gep { source: slot.ty, base: array, indices: vec![index] },
        Flags::IN_BOUNDS,
    )
}
