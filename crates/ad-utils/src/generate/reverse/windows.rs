//! The adjoints of a [stencil](crate::analysis::stencils), gathered so that each element of the
//! shadow is updated once.
//!
//! A window has a slot for each element that it covers. Reversing a load adds to its slot. After
//! each iteration the first slot, which is complete, goes to memory, and the others move up.

use ir_core::{Access, Builder, Inst, InstKind, Value};
use rustc_hash::FxHashMap;

use super::Shape;
use crate::analysis::Shadowing;
use crate::analysis::stencils::{UNWRITTEN, Window, windows};
use crate::generate::sweep::Sweep;

/// A window's slots, in each lane.
type Slots<'m> = Vec<Vec<Value<'m>>>;

#[derive(Default)]
pub(super) struct Windows<'m> {
    by_header: FxHashMap<usize, Vec<(Window<'m>, Slots<'m>)>>,
    /// The slot of each load in each lane.
    pub(super) slots: FxHashMap<(Inst<'m>, usize), Value<'m>>,
}

impl<'m> Windows<'m> {
    /// Finds the windows, and gives them slots in `b`'s function.
    pub(super) fn new(sweep: &Sweep<'_, 'm>, shape: &Shape<'_, 'm>, b: &Builder<'m>) -> Self {
        let (Shape { body, dominators, loops, .. }, facts) = (shape, sweep.cx.facts);
        let mut this = Self::default();
        let is_marked = |inst: &Inst<'m>| inst.metadata(UNWRITTEN).is_some();
        let marked = body.insts.iter().filter(|inst| is_marked(inst));
        let mut ids: Vec<_> =
            marked.filter_map(|&load| loops.innermost(shape.block_of(load)?)).collect();
        ids.dedup();
        for id in ids {
            let cycle = &loops[id];
            let is_final =
                |&(from, to): &(usize, usize)| from == cycle.latches[0] || !body.returning[to];
            if !cycle.exits.iter().all(is_final) || this.by_header.contains_key(&cycle.header) {
                continue;
            }
            let fits = |&(load, _): &(Inst<'m>, usize)| {
                is_marked(&load)
                    && facts.is_active(*load)
                    && facts.shadowing(load.operands()[0]) == Shadowing::Always
            };
            for window in windows(&body.cfg, dominators, loops, id) {
                if !window.loads.iter().all(fits) {
                    continue;
                }
                let (last, count) = window.loads[window.loads.len() - 1];
                let slot = |_| b.alloca(last.ty());
                let lanes: Slots<'m> =
                    (0..sweep.cx.width).map(|_| (0..=count).map(slot).collect()).collect();
                for (lane, slots) in lanes.iter().enumerate() {
                    this.slots.extend(
                        window.loads.iter().map(|&(load, wait)| ((load, lane), slots[wait])),
                    );
                }
                this.by_header.entry(cycle.header).or_default().push((window, lanes));
            }
        }
        this
    }

    /// Ends the reverse of an iteration of the loop that `header` heads, if it heads one.
    pub(super) fn advance(&self, sweep: &Sweep<'_, 'm>, b: &Builder<'m>, header: usize) {
        self.each(header, |window, lane, slots| {
            let ty = window.loads[0].0.ty();
            settle(sweep, b, window, lane, slots[0], 0);
            slots.windows(2).for_each(|pair| b.store(pair[0], b.load(ty, pair[1])));
            b.store(slots[slots.len() - 1], ty.zero());
        });
    }

    /// Adds what is still waiting when the loop's first iteration has been reversed.
    pub(super) fn flush(&self, sweep: &Sweep<'_, 'm>, b: &Builder<'m>, header: usize) {
        self.each(header, |window, lane, slots| {
            for (behind, &slot) in (1..).zip(&slots[..slots.len() - 1]) {
                settle(sweep, b, window, lane, slot, behind);
                b.store(slot, window.loads[0].0.ty().zero());
            }
        });
    }

    pub(super) fn is_in(&self, header: usize) -> bool {
        self.by_header.contains_key(&header)
    }

    pub(super) fn all_slots(&self) -> impl Iterator<Item = Value<'m>> {
        self.by_header.values().flatten().flat_map(|(_, lanes)| lanes.concat())
    }

    fn each(&self, header: usize, mut visit: impl FnMut(&Window<'m>, usize, &[Value<'m>])) {
        for (window, lanes) in self.by_header.get(&header).into_iter().flatten() {
            lanes.iter().enumerate().for_each(|(lane, slots)| visit(window, lane, slots));
        }
    }
}

/// Adds a slot to the shadow of the element that is `behind` the window's first.
fn settle<'m>(
    sweep: &Sweep<'_, 'm>,
    b: &Builder<'m>,
    window: &Window<'m>,
    lane: usize,
    slot: Value<'m>,
    behind: i64,
) {
    let first = window.loads[0].0;
    let InstKind::Load { ty, ptr, access } = first.kind() else { return };
    let place = b.offset_ptr(sweep.shadow(b, ptr, lane), -behind * window.growth);
    let access = Access::aligned(access.align.min(1 << window.growth.trailing_zeros().min(6)));
    let old = b.load_with(ty, place, access);
    sweep.label(old.as_inst(), first, ptr);
    sweep.write_shadow(b, first, ptr, place, b.add(old, b.load(ty, slot)), access);
}
