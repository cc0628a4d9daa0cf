//! Which work-items share an address in a shadow.
//!
//! Kernels often have a whole group store one value, as in `out[group] = tile[0]`. The adjoint of
//! that element must be passed on once, so only the first of those work-items takes it.

use ir_core::kernel::{Effects, SubGroupQuery, WorkItem};
use ir_core::{AddressSpace, Axis, Builder, Inst, InstKind, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use super::memory::{is_in, reads_fixed_image, roots};

/// The bits for a work-item's local ids, for its group's ids, and for its lane.
const LOCAL: u8 = 0b111;
const GROUP: u8 = LOCAL << 3;
const LANE: u8 = 1 << 6;
const ALL: u8 = LOCAL | GROUP | LANE;

/// The ids in which the work-items that make one and the same store can differ.
#[derive(Clone, Copy)]
pub(super) struct Writers(u8);

impl Writers {
    /// Emits whether the work-item is the first of them.
    pub(super) fn is_first<'m>(self, b: &Builder<'m>) -> Value<'m> {
        let of_axis = |axis: Axis| {
            let ask = |query| b.op(Op::WorkItem(query, axis), &[]);
            let has = |ids: u8| self.0 & ids & bits_of(axis) != 0;
            Some(match (has(LOCAL), has(GROUP)) {
                (true, true) => b.eq(ask(WorkItem::GlobalId), ask(WorkItem::GlobalOffset)),
                (true, false) => b.eq(ask(WorkItem::LocalId), 0),
                (false, true) => b.eq(ask(WorkItem::GroupId), 0),
                (false, false) => return None,
            })
        };
        let lane =
            (self.0 & LANE != 0).then(|| b.eq(b.op(Op::SubGroup(SubGroupQuery::Lane), &[]), 0));
        let tests = Axis::ALL.into_iter().filter_map(of_axis).chain(lane);
        tests.reduce(|all, test| b.and(all, test)).unwrap_or(b.module().const_bool(true))
    }
}

fn bits_of(axis: Axis) -> u8 {
    0b1001 << axis as u8
}

/// The stores that several work-items make to one address, since neither it nor the way there
/// depends on all of their ids.
pub(super) fn shared_stores<'m>(flow: &Flow<'m>) -> FxHashMap<Inst<'m>, Writers> {
    let (insts, ids) = (flow.insts_in(None), flow.depend(None, ids_of));
    // Along an axis that the kernel never asks about, the range is taken to have no extent.
    let axes = insts.iter().fold(bits_of(Axis::X), |axes, inst| match inst.op() {
        Some(Op::WorkItem(_, axis)) => axes | bits_of(axis),
        _ => axes,
    });
    let writers = |store: Inst<'m>| {
        let InstKind::Store { ptr, .. } = store.kind() else { return None };
        let (objects, known) = (roots(ptr), ids.of(ptr) | ids.blocks[flow.number_of(store)]);
        let apart = objects.into_iter().fold(known, |apart, object| apart | own_ids(object));
        let lane = if apart & LOCAL != 0 { LANE } else { 0 };
        Some((store, Writers((axes | lane) & !apart))).filter(|(_, writers)| writers.0 != 0)
    };
    insts.iter().copied().filter_map(writers).collect()
}

/// The ids that tell one instance of `object` from another.
fn own_ids(object: Value<'_>) -> u8 {
    match object {
        _ if is_in(object, AddressSpace::Local) => GROUP,
        _ if is_in(object, AddressSpace::Private) && object.as_global().is_none() => ALL,
        _ => 0,
    }
}

/// The ids that `inst` depends on, apart from its operands.
fn ids_of(inst: Inst<'_>) -> u8 {
    match (inst.kind(), inst.op()) {
        (InstKind::Load { ptr, access, .. }, _) if access.is_plain() => {
            roots(ptr).into_iter().fold(0, |ids, object| ids | own_ids(object))
        }
        (_, Some(Op::WorkItem(query, axis))) => match query {
            WorkItem::GlobalId => bits_of(axis) | LANE,
            WorkItem::LocalId => bits_of(axis) & LOCAL | LANE,
            WorkItem::GroupId | WorkItem::LocalSize => bits_of(axis) & GROUP,
            _ => 0,
        },
        (_, Some(Op::SubGroup(query))) => match query {
            SubGroupQuery::Lane => LOCAL | LANE,
            SubGroupQuery::Id => LOCAL,
            SubGroupQuery::Size => LOCAL | GROUP,
            SubGroupQuery::Count => GROUP,
            _ => 0,
        },
        (InstKind::Phi { .. } | InstKind::Binary { .. }, _) => 0,
        _ if inst.is_speculatable() || inst.is_terminator() || reads_fixed_image(inst) => 0,
        _ => ALL,
    }
}

/// The `linear` loads from an address that the work-item also stores to, with no barrier between.
/// No other work-item can be reading it, so the adjoint needs no atomic.
pub(super) fn own_loads<'m>(
    flow: &Flow<'m>,
    linear: &FxHashSet<Inst<'m>>,
    shared: &FxHashMap<Inst<'m>, Writers>,
) -> FxHashSet<Inst<'m>> {
    let waits = |inst: &Inst<'m>| {
        inst.op()
            .is_some_and(|op| matches!(op, Op::Barrier(_)) || op.effects() == Effects::Synchronizes)
            || matches!(
                inst.kind(),
                InstKind::Fence(_) | InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. }
            )
    };
    let never_waits = !flow.insts_in(None).iter().any(waits);
    let is_own = |&load: &Inst<'m>| {
        let InstKind::Load { ptr, .. } = load.kind() else { return false };
        let mut stores = ptr.inst_users();
        stores.retain(|user| {
            matches!(user.kind(), InstKind::Store { .. }) && !shared.contains_key(user)
        });
        let meets = |step: fn(Inst<'m>) -> Option<Inst<'m>>| {
            let near = std::iter::successors(step(load), |&inst| step(inst));
            !stores.is_empty()
                && near.take_while(|inst| !waits(inst)).any(|inst| stores.contains(&inst))
        };
        let is_sure = |&store: &Inst<'m>| {
            let (there, here) = (flow.number_of(store), flow.number_of(load));
            flow.dominators.dominates(there, here) || flow.post.dominates(there, here)
        };
        let is_one_address = ptr.as_inst().is_some_and(|address| flow.loop_of(address).is_none());
        roots(ptr).into_iter().all(|object| is_in(object, AddressSpace::Private))
            || meets(Inst::next)
            || meets(Inst::previous)
            || never_waits && is_one_address && stores.iter().any(is_sure)
    };
    linear.iter().copied().filter(is_own).collect()
}
