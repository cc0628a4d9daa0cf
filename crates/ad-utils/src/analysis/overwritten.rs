//! Which loads the reverse sweep can repeat, because what they read is still there.
//!
//! Blocks are never freed before the reverse sweep ends, so only writes count.

use std::collections::BTreeMap;

use ir_core::analysis::{
    Dominators, ExecutionOrder, Loops, MemoryEffects, base_objects, is_no_alias, may_overwrite,
    may_share_object,
};
use ir_core::{Inst, InstKind, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Memory;
use super::outside::Times;
use super::tags::Tag;
use super::{Body, Facts, Origin};
use crate::known::Callee;
use crate::library::Operand;
use crate::library::runtimes::promised_writes;

/// Undoing more stores than this for one load cannot pay.
const MOST_UNDONE: usize = 16;
/// A longer write is not indexed by its offset.
const LONGEST_FIXED: u64 = 64;

/// What becomes of the memory that a load has read, by the time of the reverse sweep.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate<'m> {
    Kept,
    /// Only these stores overwrite it, none of them in the load's own loop, and the reverse sweep can
    /// undo them. Those to memory that the caller sees write the same places in each iteration of
    /// their outermost loop, so the last iteration's can be redone afterwards.
    Restorable(Vec<Inst<'m>>),
    Overwritten,
    /// Of a library call: the positions of the arguments whose memory is not kept.
    Operands(Vec<usize>),
}

/// An access: where, how many bytes if that is known, and its tag.
struct Touch<'m> {
    inst: Inst<'m>,
    pointer: Value<'m>,
    size: Option<u64>,
    tag: Tag,
}

/// The fate of each plain load. With `split`, the caller runs between the two sweeps.
pub(crate) fn fates<'m>(facts: &Facts<'m>, split: bool) -> FxHashMap<Inst<'m>, Fate<'m>> {
    let (writers, root) = (writers(facts), &facts.program.bodies[0]);
    let index = Index::new(&facts.memory, &writers.0, root);
    let bodies = facts.program.bodies.iter();
    bodies.flat_map(|body| fates_in(facts, body, &writers, &index, split)).collect()
}

/// The numbers of the writes, by where they go, so that a load need not ask them all.
struct Index<'m> {
    times: Times<'m>,
    /// Whether each object can be reached from outside the program.
    visible: Vec<bool>,
    /// By object and offset, the short writes to one place.
    fixed: BTreeMap<(usize, i64), Vec<usize>>,
    /// By object, the others.
    moving: Vec<Vec<usize>>,
    /// Those to memory that the program did not allocate, by the parameter that they are based on
    /// if there is only one, and by whether they are to a global by its name.
    foreign: BTreeMap<(Option<usize>, bool), Vec<usize>>,
    /// The objects that the root's parameters point to.
    params: Vec<usize>,
}

impl<'m> Index<'m> {
    fn new(memory: &Memory<'m>, writes: &[Touch<'m>], root: &Body<'m>) -> Self {
        let mut this = Self {
            times: Times::new(root),
            visible: memory.visible(&root.results()),
            fixed: BTreeMap::new(),
            moving: vec![Vec::new(); memory.objects.len()],
            foreign: BTreeMap::new(),
            params: root.function.params().into_iter().flat_map(|p| memory.objects_of(p)).collect(),
        };
        for (number, write) in writes.iter().enumerate() {
            for at in memory.targets(write.pointer) {
                if at.stride == 0 && write.size.is_some_and(|size| size <= LONGEST_FIXED) {
                    this.fixed.entry((at.object, at.offset)).or_default().push(number);
                } else {
                    this.moving[at.object].push(number);
                }
            }
            if let Some(class) = this.class(memory, write.pointer) {
                this.foreign.entry(class).or_default().push(number);
            }
        }
        this
    }

    /// The key in [`Self::foreign`], if the pointer may meet one to another object.
    fn class(&self, memory: &Memory<'m>, pointer: Value<'m>) -> Option<(Option<usize>, bool)> {
        let origins = || memory.objects_of(pointer).map(|object| memory.objects[object].origin);
        let is_restricted =
            || base_objects(pointer).into_iter().all(|b| b.is_param() && is_no_alias(b));
        let foreign = origins().any(|origin| !matches!(origin, Origin::Own(_))) && !is_restricted();
        let named = !origins().any(|o| matches!(o, Origin::Given { .. } | Origin::Unknown));
        let param = match memory.targets(pointer) {
            [only] => Some(only.object).filter(|object| self.params.contains(object)),
            _ => None,
        };
        foreign.then_some((param, named))
    }

    /// The writes that may come after `read` and meet it, and some more, perhaps several times.
    fn near<'a>(
        &'a self,
        memory: &'a Memory<'m>,
        writes: &'a [Touch<'m>],
        read: &'a Touch<'m>,
    ) -> impl Iterator<Item = &'a Touch<'m>> {
        let class = self.class(memory, read.pointer);
        let outside = self.foreign.iter().filter(move |&(&(param, named), _)| {
            class.is_some_and(|own| !(named && own.1) && (param.is_none() || param != own.0))
        });
        let own = memory.targets(read.pointer).iter().flat_map(move |at| {
            let (from, to) = match read.size.filter(|_| at.stride == 0) {
                Some(size) => (
                    at.offset.saturating_sub(LONGEST_FIXED as i64),
                    at.offset.saturating_add_unsigned(size),
                ),
                None => (i64::MIN, i64::MAX),
            };
            let fixed = self.fixed.range((at.object, from)..=(at.object, to)).rev();
            [&self.moving[at.object][..]].into_iter().chain(fixed.map(|(_, list)| &list[..]))
        });
        let since = self.times.earliest(read.inst);
        outside.map(|(_, list)| &list[..]).chain(own).flat_map(move |list| {
            let latest_first = list.iter().rev().map(move |&number| &writes[number]);
            latest_first.take_while(move |write| self.times.latest(write.inst) >= since)
        })
    }
}

fn fates_in<'m>(
    facts: &Facts<'m>,
    body: &Body<'m>,
    (writes, clobbers): &(Vec<Touch<'m>>, Vec<Inst<'m>>),
    index: &Index<'m>,
    split: bool,
) -> Vec<(Inst<'m>, Fate<'m>)> {
    let loops = &Loops::new(&body.cfg, &Dominators::new(&body.cfg));
    let (memory, root) = (&facts.memory, &facts.program.bodies[0]);
    let visible = &index.visible;
    let order = ExecutionOrder::new(&body.cfg);

    let repeating = repeating_stores(body, loops);
    let is_root = body.function == root.function;
    let is_call =
        |inst: &&Inst<'m>| matches!(facts.program.callee(**inst), Some(Callee::Defined(_)));
    let calls: Vec<_> = body.insts.iter().filter(is_call).copied().collect();
    let outside = |object: usize| {
        matches!(memory.objects[object].origin, Origin::Given { .. } | Origin::Unknown)
    };
    let changeable = |object: usize| {
        visible[object]
            && !matches!(memory.objects[object].origin, Origin::Global(g) if g.is_read_only())
    };
    // The caller's pointers may lead to the same memory as each other, or to a global.
    let meet_outside = |a: Value<'m>, b: Value<'m>| {
        let open = |o: usize| changeable(o) && !matches!(memory.objects[o].origin, Origin::Own(_));
        memory.objects_of(a).any(outside) && memory.objects_of(b).any(open)
    };
    let fate = |read: &Touch<'m>| {
        let (load, open) = (read.inst, memory.objects_of(read.pointer).any(changeable));
        let follows = |write: Inst<'m>| match write.function() == Some(body.function) {
            _ if !is_root => true,
            true => order.may_follow(load, write),
            false => calls.iter().any(|&call| order.may_follow(load, call)),
        };
        if open && (split || clobbers.iter().rev().any(|&call| follows(call))) {
            return Fate::Overwritten;
        }
        let overwrites = |write: &&Touch<'m>| {
            let local = is_root && write.inst.function() == Some(body.function);
            let meet = memory.overlap((read.pointer, read.size), (write.pointer, write.size))
                || meet_outside(read.pointer, write.pointer)
                || meet_outside(write.pointer, read.pointer);
            meet && follows(write.inst)
                && !read.tag.excludes(&write.tag)
                && (!local
                    || may_share_object(read.pointer, write.pointer)
                        && may_overwrite(&body.cfg, loops, &order, load, write.inst))
        };
        let block = |inst: Inst<'m>| body.cfg.number(inst.block()?);
        let own_loop = block(load).and_then(|block| loops.innermost(block)).map(|id| &loops[id]);
        let undoable = |write: &&Touch<'m>| {
            matches!(write.inst.kind(), InstKind::Store { access, .. } if access.is_plain())
                && block(write.inst).zip(own_loop).is_some_and(|(at, cycle)| !cycle.contains(at))
                && (!memory.objects_of(write.pointer).any(|object| visible[object])
                    || repeating.contains(&write.inst))
        };
        let mut stores = Vec::new();
        for write in index.near(memory, writes, read).filter(overwrites) {
            if !is_root || split || !undoable(&write) || stores.len() == MOST_UNDONE {
                return Fate::Overwritten;
            }
            stores.extend(Some(write.inst).filter(|store| !stores.contains(store)));
        }
        if stores.is_empty() { Fate::Kept } else { Fate::Restorable(stores) }
    };
    let load = |&inst: &Inst<'m>| match inst.kind() {
        InstKind::Load { ty, ptr, access } if access.is_plain() => {
            let size = Some(ty.store_size());
            Some((inst, fate(&Touch { inst, pointer: ptr, size, tag: Tag::of(inst) })))
        }
        _ => {
            let Some(Callee::Library(library)) = facts.program.callee(inst) else { return None };
            let is_lost = |&Operand { pointer, size, position, .. }: &Operand<'m>| {
                // A store that is undone is undone before anything else in its block is reversed.
                let disturbs = |write: &Touch<'m>| {
                    write.inst.block() == inst.block()
                        && !write.inst.is_call()
                        && memory.overlap((pointer, size), (write.pointer, write.size))
                };
                let is_output =
                    |own: Operand<'m>| own.pointer == pointer && own.position != position;
                fate(&Touch { inst, pointer, size, tag: Tag::default() }) != Fate::Kept
                    || writes.iter().any(disturbs)
                    || library.outputs(inst).any(is_output)
            };
            let lost = library.inputs(inst).filter(is_lost).map(|input| input.position);
            Some((inst, Fate::Operands(lost.collect())))
        }
    };
    body.insts.iter().filter_map(load).collect()
}

/// The stores of floats in inner loops that go to the same places in each iteration of the
/// outermost one, because neither their addresses nor any branch in it depend on the iteration.
fn repeating_stores<'m>(body: &Body<'m>, loops: &Loops) -> FxHashSet<Inst<'m>> {
    let mut stores = FxHashSet::default();
    for cycle in loops.ids().map(|id| &loops[id]).filter(|cycle| cycle.parent.is_none()) {
        let blocks = || cycle.blocks.iter().map(|&block| (block, body.cfg.blocks()[block]));
        let insts: FxHashSet<_> = blocks().flat_map(|(_, block)| block.insts()).collect();
        let may_change = |inst: &&Inst<'m>| match inst.kind() {
            InstKind::Phi { .. } => inst.block() == Some(body.cfg.blocks()[cycle.header]),
            InstKind::Binary { .. } => false,
            _ => !inst.is_terminator() && !inst.is_speculatable(),
        };
        let (mut changing, mut pending) =
            (FxHashSet::default(), Vec::from_iter(insts.iter().filter(may_change).copied()));
        while let Some(inst) = pending.pop() {
            if insts.contains(&inst) && changing.insert(*inst) {
                pending.extend(inst.inst_users());
            }
        }
        let is_steady = |(number, block): (usize, ir_core::Block<'m>)| {
            let ways = body.cfg.successors(number).iter().filter(|&&to| body.returning[to]);
            cycle.latches == [number] && loops.around(number).count() == 1
                || ways.count() < 2
                || block.terminator().is_some_and(|last| !changing.contains(&*last))
        };
        if blocks().all(is_steady) {
            let inner = blocks().filter(|&(number, _)| loops.around(number).count() > 1);
            stores.extend(inner.flat_map(|(_, block)| block.insts()).filter(|inst| {
                matches!(inst.kind(), InstKind::Store { ptr, value, .. }
                    if value.ty().is_float() && !changing.contains(&ptr))
            }));
        }
    }
    stores
}

/// The writes through known pointers, and the calls that may write any visible memory.
fn writers<'m>(facts: &Facts<'m>) -> (Vec<Touch<'m>>, Vec<Inst<'m>>) {
    let (mut writes, mut clobbers) = (Vec::new(), Vec::new());
    for inst in facts.program.insts().filter(|inst| !facts.forbidden.contains_key(inst)) {
        let mut write = |pointer, size, tag| writes.push(Touch { inst, pointer, size, tag });
        match (facts.program.callee(inst), inst.kind()) {
            (_, InstKind::Store { ptr, value, .. }) => {
                write(ptr, Some(value.ty().store_size()), Tag::of(inst));
            }
            (
                _,
                InstKind::AtomicRmw { ptr, value, .. } | InstKind::CmpXchg { ptr, new: value, .. },
            ) => {
                write(ptr, Some(value.ty().store_size()), Tag::default());
            }
            (Some(Callee::Copy | Callee::Fill), InstKind::Call { args, .. }) => {
                write(args[0], args[2].const_u64(), Tag::default());
            }
            (Some(Callee::Library(library)), _) => {
                for output in library.operands(inst).into_iter().filter(|operand| operand.writes) {
                    write(output.pointer, output.size, Tag::default());
                }
            }
            (Some(Callee::Inactive | Callee::Unknown), _)
                if let Some(results) = promised_writes(inst) =>
            {
                results.into_iter().for_each(|pointer| write(pointer, None, Tag::default()));
            }
            (Some(Callee::Links(_)), _) if MemoryEffects::of_call(inst).writes => {
                // The nodes that it relinks are all in the cells of its arguments' objects.
                for load in facts.program.insts() {
                    if let InstKind::Load { ty, ptr, .. } = load.kind()
                        && !ty.is_float()
                        && let reached = facts.memory.reachable_from_args(inst)
                        && facts.memory.objects_of(ptr).any(|object| reached.contains(&object))
                    {
                        write(ptr, Some(ty.store_size()), Tag::default());
                    }
                }
            }
            (
                Some(Callee::Inactive | Callee::Text(_) | Callee::Unknown | Callee::Reverse(..)),
                _,
            ) if MemoryEffects::of_call(inst).writes => clobbers.push(inst),
            (None, InstKind::Fence(_) | InstKind::Other { .. }) => clobbers.push(inst),
            _ => {}
        }
    }
    (writes, clobbers)
}
