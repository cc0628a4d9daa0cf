//! Which work-items share an address in a shadow.
//!
//! Kernels often have several work-items store one value, as in `out[group] = tile[0]` or after
//! `i = min(i, n - 1)`. The adjoint of that element must be passed on once. Where the ids show who
//! stores, the first of them takes it. Where they do not, whoever comes first exchanges it for zero.

use ir_core::kernel::{Effects, SubGroupQuery, WorkItem};
use ir_core::{
    AddressSpace, Atomic, Axis, BinaryOp, Builder, Inst, InstKind, Op, Ordering, RmwOp, Scope,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{Dependence, Flow};
use super::memory::{is_in, reads_fixed_image, roots};
use super::trips::Counter;

/// The bits for a work-item's local ids, for its group's ids, and for its lane.
const LOCAL: u8 = 0b111;
const GROUP: u8 = LOCAL << 3;
const LANE: u8 = 1 << 6;
const ALL: u8 = LOCAL | GROUP | LANE;

/// Marks an exchange that [`take`] made.
const TAKE: &str = "ks.take";

/// The work-items that make one and the same store.
#[derive(Clone, Copy)]
pub(super) enum Writers {
    /// All those that differ only in these ids.
    All(Ids),
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Ids(u8);

/// Emits what gives the float at `pointer` to one of the work-items that ask, and leaves zero.
pub(super) fn take<'m>(b: &Builder<'m>, pointer: Value<'m>, zero: Value<'m>) -> Value<'m> {
    let scope = if is_in(pointer, AddressSpace::Local) { Scope::WorkGroup } else { Scope::Device };
    let old =
        b.atomic_rmw(RmwOp::Exchange, pointer, zero, Atomic { ordering: Ordering::Relaxed, scope });
    old.as_inst().inspect(|exchange| exchange.set_metadata(TAKE, &[]));
    old
}

/// Whether [`take`] made `inst`. Unlike other exchanges it has a derivative, since all who ask go on
/// to compute the same function of what they get.
pub(super) fn is_take(inst: Inst<'_>) -> bool {
    matches!(inst.kind(), InstKind::AtomicRmw { op: RmwOp::Exchange, .. })
        && inst.metadata(TAKE).is_some()
}

impl Ids {
    /// Emits whether the work-item is the first of those that differ only in these.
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

/// The stores that several work-items may make to one address.
pub(super) fn shared_stores<'m>(flow: &Flow<'m>) -> FxHashMap<Inst<'m>, Writers> {
    let (insts, ids) = (flow.insts_in(None), flow.depend(None, ids_of));
    // Along an axis that the kernel never asks about, the range is taken to have no extent.
    let axes = insts.iter().fold(bits_of(Axis::X), |axes, inst| match inst.op() {
        Some(Op::WorkItem(_, axis)) => axes | bits_of(axis),
        _ => axes,
    });
    let merged = flow.depend(None, |inst| u8::from(may_merge_ids(inst, &ids, flow)));
    let writers = |store: Inst<'m>| {
        let InstKind::Store { ptr, .. } = store.kind() else { return None };
        let own = roots(ptr)
            .into_iter()
            .map(own_ids)
            .reduce(|all, ids| all & ids)
            .filter(|&it| it != ALL)?;
        let apart = ids.of(ptr) | own;
        let missing = (axes | if apart & LOCAL != 0 { LANE } else { 0 }) & !apart;
        if merged.of(ptr) != 0 || missing & ids.blocks[flow.number_of(store)] != 0 {
            return Some((store, Writers::Unknown));
        }
        (missing != 0).then_some((store, Writers::All(Ids(missing))))
    };
    insts.iter().copied().filter_map(writers).collect()
}

/// Whether `inst` may give two work-items one result, although its operands tell them apart.
fn may_merge_ids<'m>(inst: Inst<'m>, ids: &Dependence<'m>, flow: &Flow<'m>) -> bool {
    let keeps_apart = match inst.kind() {
        InstKind::Binary { op: BinaryOp::Sub, lhs, rhs } => ids.of(lhs) & ids.of(rhs) == 0,
        InstKind::Binary { op, .. } => matches!(op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::Shl),
        InstKind::Cast { value, .. } => !value.ty().is_float() && !value.ty().is_bool(),
        InstKind::Gep { .. } | InstKind::Freeze { .. } => true,
        InstKind::Phi { .. } => {
            let id = flow.loops.headed_by(flow.number_of(inst));
            id.is_some_and(|id| Counter::of(inst, id, flow).is_some())
        }
        // What a branch decides shows in the phis after it.
        InstKind::ICmp { .. } | InstKind::Branch { .. } => true,
        _ => matches!(inst.op(), Some(Op::WorkItem(..) | Op::SubGroup(_))),
    };
    !keeps_apart && ids.of(*inst) != 0
}

/// The ids that tell one instance of `object` from another.
fn own_ids(object: Value<'_>) -> u8 {
    match object {
        _ if is_in(object, AddressSpace::Local) => GROUP,
        _ if is_in(object, AddressSpace::Private) && object.as_global().is_none() => ALL,
        // Each work-item has its own part of a tape.
        _ if object.as_inst().and_then(Inst::op) == Some(Op::Scratch) => ALL,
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
