//! Which loads the reverse sweep can repeat, because what they read is still there.
//!
//! Blocks are never freed before the reverse sweep ends, so only writes count.

use ir_core::analysis::{
    Dominators, ExecutionOrder, Loops, MemoryEffects, may_overwrite, may_share_object,
};
use ir_core::{Inst, InstKind, Value};
use rustc_hash::FxHashMap;

use super::tags::Tag;
use super::{Body, Facts, Origin};
use crate::known::Callee;
use crate::library::Operand;
use crate::library::runtimes::promised_writes;

/// What becomes of the memory that a load has read, by the time of the reverse sweep.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate<'m> {
    Kept,
    /// Only these stores overwrite it, none of them in the load's own loop, and nobody outside the
    /// function would notice if the reverse sweep undid them.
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
    let writers = writers(facts);
    facts.program.bodies.iter().flat_map(|body| fates_in(facts, body, &writers, split)).collect()
}

fn fates_in<'m>(
    facts: &Facts<'m>,
    body: &Body<'m>,
    (writes, clobbers): &(Vec<Touch<'m>>, Vec<Inst<'m>>),
    split: bool,
) -> Vec<(Inst<'m>, Fate<'m>)> {
    let loops = &Loops::new(&body.cfg, &Dominators::new(&body.cfg));
    let (memory, root) = (&facts.memory, &facts.program.bodies[0]);
    let visible = memory.visible(&root.results());
    let order = ExecutionOrder::new(&body.cfg);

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
        if open && (split || clobbers.iter().any(|&call| follows(call))) {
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
        let stores: Vec<_> = writes.iter().filter(overwrites).collect();
        let block = |inst: Inst<'m>| body.cfg.number(inst.block()?);
        let own_loop = block(load).and_then(|block| loops.innermost(block)).map(|id| &loops[id]);
        let undoable = |write: &&Touch<'m>| {
            matches!(write.inst.kind(), InstKind::Store { access, .. } if access.is_plain())
                && block(write.inst).zip(own_loop).is_some_and(|(at, cycle)| !cycle.contains(at))
                && !memory.objects_of(write.pointer).any(|object| visible[object])
        };
        match stores.is_empty() {
            true => Fate::Kept,
            false if is_root && !split && stores.iter().all(undoable) => {
                Fate::Restorable(stores.iter().map(|write| write.inst).collect())
            }
            false => Fate::Overwritten,
        }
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
