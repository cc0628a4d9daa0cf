//! Where the values go that a replay cannot compute again.
//!
//! A work-item has a tape for each type. It is a private array if the loops' bounds are constants.
//! Otherwise only its start is, and the rest lies in scratch memory, which the launch sizes from
//! its arguments. So a short loop takes no scratch memory, and a long one needs no bound.

use ir_core::abi::internal::{Count, CountOp};
use ir_core::{Builder, Inst, Type, Value};

use super::Options;
use super::collectives::place_in_range;
use super::demand::Demand;
use super::flow::Flow;
use super::sweep::{Sweep, Variable};

/// A tape whose length is known is private, up to this.
const MAX_PRIVATE: u64 = 8192;
/// The private entries of any other.
const PRIVATE_START: u64 = 1024;

pub(super) struct Tape<'m> {
    /// The instructions whose results go on it.
    pub(super) insts: Vec<Inst<'m>>,
    private: u64,
    /// The further entries in scratch memory, if a launch may need more than the private ones.
    spilled: Option<Count>,
}

/// A work-item's part of a tape in scratch memory. Neighbours' entries lie side by side.
#[derive(Clone, Copy)]
pub(super) struct Spill<'m> {
    first: Value<'m>,
    entry: Type<'m>,
    stride: Value<'m>,
    /// The length of the whole tape, as an `i32`.
    pub(super) len: Value<'m>,
}

impl<'m> Tape<'m> {
    pub(super) fn lay_out(flow: &Flow<'m>, taped: &[Inst<'m>], options: &Options) -> Vec<Self> {
        let mut by_type: Vec<Vec<Inst<'m>>> = Vec::new();
        for &inst in taped {
            match by_type.iter_mut().find(|insts| insts[0].ty() == inst.ty()) {
                Some(insts) => insts.push(inst),
                None => by_type.push(vec![inst]),
            }
        }
        let tape = |insts: Vec<Inst<'m>>| {
            let demand = Demand::of(flow, insts.iter().map(|&inst| (inst, 1)));
            let size = insts[0].ty().size();
            let wanted =
                options.tape_entries.map(|wanted| u64::from(wanted).clamp(1, Count::MAX / size));
            let (private, spilled) = match (demand.most, wanted) {
                (Some(most @ ..=MAX_PRIVATE), _) => (most, None),
                (_, Some(wanted @ ..=MAX_PRIVATE)) => (wanted, Some(Count::number(0))),
                (_, Some(wanted)) => (PRIVATE_START, Some(Count::number(wanted - PRIVATE_START))),
                (_, None) => (PRIVATE_START, Some(demand.beyond(PRIVATE_START, size))),
            };
            Self { insts, private, spilled }
        };
        by_type.into_iter().map(tape).collect()
    }

    fn ty(&self) -> Type<'m> {
        self.insts[0].ty()
    }

    /// Emits, at the kernel's start, what finds the work-item's scratch memory.
    pub(super) fn open(&self, b: &Builder<'m>) -> Option<Spill<'m>> {
        let (entries, module) = (self.spilled.as_ref()?, b.module());
        // A struct shows an integer to be one, when this kernel is differentiated in turn.
        let entry = match self.ty() {
            ty if ty.is_float() => ty,
            ty => module.named_struct_type("struct.entry", &[ty]),
        };
        let (item, stride) = place_in_range(b);
        let first = if entries.as_number() == Some(0) {
            module.ptr().zero()
        } else {
            let bytes = entries.clone().with(CountOp::Multiply, Count::number(entry.size()));
            b.element_ptr(entry, b.reserve_counted_scratch(bytes), item)
        };
        let len = b.trunc(b.add(b.count(entries), self.private), module.i32());
        Some(Spill { first, entry, stride, len })
    }
}

impl<'m> Sweep<'_, 'm> {
    /// Moves on along a tape, and gives the position that was left. It counts past the end too.
    pub(super) fn advance(&mut self, tape: usize) -> Value<'m> {
        let (b, position) = (self.b, self.get(Variable::Position(tape)));
        let held =
            if self.spills[tape].is_some() { b.umin(position, u32::MAX - 1) } else { position };
        self.set(Variable::Position(tape), b.add(held, 1));
        position
    }

    pub(super) fn write_tape(&mut self, tape: usize, position: Value<'m>, value: Value<'m>) {
        let b = self.b;
        self.at_entry(
            tape,
            position,
            |place| {
                b.store(place, value);
                Vec::new()
            },
            Vec::new(),
        );
    }

    pub(super) fn read_tape(&mut self, tape: usize, position: Value<'m>) -> Value<'m> {
        let (b, ty) = (self.b, self.plan.tapes[tape].ty());
        self.at_entry(tape, position, |place| vec![b.load(ty, place)], vec![ty.zero()])[0]
    }

    /// Emits `access` for an entry's address, or gives `missing` if the tape has no such entry.
    fn at_entry(
        &mut self,
        tape: usize,
        position: Value<'m>,
        access: impl Fn(Value<'m>) -> Vec<Value<'m>>,
        missing: Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        let (b, layout) = (self.b, &self.plan.tapes[tape]);
        let array = self.address(Variable::Tape(tape), layout.ty().array(layout.private));
        let private = || access(b.element_ptr(layout.ty(), array, position));
        let Some(spill) = self.spills[tape] else { return private() };
        let spilled = || {
            let row = b.zext(b.sub(position, layout.private), spill.stride.ty());
            access(b.element_ptr(spill.entry, spill.first, b.mul(row, spill.stride)))
        };
        b.if_likely(b.ult(position, layout.private), private, || match spill.first.is_zero() {
            true => missing,
            false => b.if_else(b.ult(position, spill.len), spilled, || missing),
        })
    }
}
