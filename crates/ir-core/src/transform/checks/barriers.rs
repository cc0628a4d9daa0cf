//! Makes sure that a whole work-group goes the same way at each branch that decides a barrier.
//!
//! A back end takes such a branch to be uniform. If it were not, a work-item could be dragged down
//! a path whose checks LLVM removed because of the branch's condition. So unless the condition is
//! plainly the same for all, everyone follows the group's first work-item, and whoever would have
//! gone another way reports a fault.
//!
//! This needs another notion of uniformity than a vectorizer's: a load from one address can give
//! each work-item another value, because another group may be writing there.

use kernel_abi::FaultKind;
use rustc_hash::FxHashSet;

use super::accesses::Access;
use super::faults::Faults;
use super::objects::{Objects, Size};
use super::refuse::refusal;
use crate::analysis::{Cfg, Dominators};
use crate::kernel::{Effects, Group, Variance};
use crate::{Builder, Function, Inst, InstKind, Op, Result, Value};

pub(super) fn make_barriers_uniform<'m>(
    kernel: Function<'m>,
    objects: &Objects<'m>,
    accesses: &[Access<'m>],
    faults: &mut Faults<'m>,
) -> Result<()> {
    let meetings =
        kernel.module().ops().into_iter().filter(|&(_, op)| {
            op.effects() == Effects::Synchronizes && op != Op::Barrier(Group::Sub)
        });
    let meetings: Vec<_> = meetings.filter_map(|(call, _)| call.block()).collect();
    if meetings.is_empty() {
        return Ok(());
    }
    let cfg = Cfg::new(kernel);
    let post = Dominators::post(&cfg);
    let meetings = meetings.into_iter().filter_map(|block| cfg.number(block)).collect();
    let deciding = deciding_blocks(&cfg, &post, meetings);
    let varying = varying_insts(&cfg, &post, &deciding, &steady_loads(objects, accesses));
    let branches = (0..cfg.blocks().len()).filter(|&block| deciding[block]);
    let branches = branches.filter_map(|block| cfg.blocks()[block].terminator());
    branches
        .filter(|branch| varying.contains(branch))
        .try_for_each(|branch| follow_first(branch, faults))
}

/// Whether each block's branch decides, directly or through others, if one of `meetings` is reached.
fn deciding_blocks(cfg: &Cfg<'_>, post: &Dominators, mut meetings: Vec<usize>) -> Vec<bool> {
    let count = cfg.blocks().len();
    let mut controllers = vec![Vec::new(); count];
    for fork in (0..count).filter(|&block| cfg.successors(block).len() > 1) {
        for &next in cfg.successors(fork) {
            std::iter::successors(Some(next), |&block| post.parent(block))
                .take_while(|&block| Some(block) != post.parent(fork))
                .for_each(|block| controllers[block].push(fork));
        }
    }
    let mut deciding = vec![false; count];
    while let Some(block) = meetings.pop() {
        for &fork in &controllers[block] {
            if !std::mem::replace(&mut deciding[fork], true) {
                meetings.push(fork);
            }
        }
    }
    deciding
}

/// The loads from memory that is the same for all work-items throughout the launch.
fn steady_loads<'m>(objects: &Objects<'m>, accesses: &[Access<'m>]) -> FxHashSet<Inst<'m>> {
    let writes = accesses.iter().filter(|access| access.writes);
    let written: FxHashSet<_> = writes.flat_map(|access| &access.place.choices).collect();
    let is_steady = |id: &u32| {
        let object = &objects[*id];
        let is_filled = object.address.is_param() || !object.is_writable;
        matches!(object.size, Size::Fixed(_)) && is_filled && !written.contains(id)
    };
    let steady = accesses.iter().filter(|access| access.place.choices.iter().all(is_steady));
    steady.map(|access| access.inst).collect()
}

/// The instructions, branches among them, that may go differently within a work-group, given that
/// no `deciding` branch does.
fn varying_insts<'m>(
    cfg: &Cfg<'m>,
    post: &Dominators,
    deciding: &[bool],
    steady: &FxHashSet<Inst<'m>>,
) -> FxHashSet<Inst<'m>> {
    let is_steady = |value: Value<'m>| value.as_inst().is_some_and(|inst| steady.contains(&inst));
    let is_source = |inst: &Inst<'m>| match inst.kind() {
        InstKind::Load { .. } => !steady.contains(inst),
        InstKind::Freeze { value } => !is_steady(value),
        InstKind::Alloca { .. } | InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } => true,
        // The address of a struct that is passed by value is each work-item's own.
        InstKind::Cast { value, to, .. } => value.ty().is_pointer() && !to.is_pointer(),
        InstKind::ICmp { lhs, rhs, .. } => {
            lhs.ty().is_pointer() && !lhs.is_zero() && !rhs.is_zero()
        }
        _ => inst.op().is_some_and(|op| {
            op.effects() != Effects::Pure
                || matches!(op.variance(), Variance::PerWorkItem | Variance::UniformIn(Group::Sub))
        }),
    };
    let insts = cfg.blocks().iter().flat_map(|block| block.insts());
    let (mut varying, mut pending) =
        (FxHashSet::default(), Vec::from_iter(insts.filter(is_source)));
    while let Some(inst) = pending.pop() {
        if !varying.insert(inst) {
            continue;
        }
        pending.extend(inst.inst_users());
        let fork =
            inst.block().filter(|_| inst.is_terminator()).and_then(|block| cfg.number(block));
        let Some(fork) = fork.filter(|&fork| !deciding[fork]) else { continue };
        // Until the paths have met again, a phi depends on which was taken, and how often.
        let (mut seen, mut blocks) = (FxHashSet::default(), cfg.successors(fork).to_vec());
        while let Some(block) = blocks.pop() {
            if seen.insert(block) {
                pending.extend(cfg.blocks()[block].phis());
                if Some(block) != post.parent(fork) {
                    blocks.extend(cfg.successors(block));
                }
            }
        }
    }
    varying
}

fn follow_first<'m>(branch: Inst<'m>, faults: &mut Faults<'m>) -> Result<()> {
    let (b, module) = (Builder::before(branch), branch.module());
    let first = |value| b.freeze(b.op(Op::Broadcast(Group::Work), &[value, module.i32().zero()]));
    let (own, followed, agrees) = match branch.kind() {
        InstKind::Branch { cond, .. } => {
            let followed = b.ne(first(b.zext(cond, module.i32())), 0);
            (cond, followed, b.eq(cond, followed))
        }
        InstKind::Switch { value, default, cases } if value.ty().scalar_bits() <= 64 => {
            let followed = b.trunc(first(b.zext(value, module.i64())), value.ty());
            let targets = branch.successors();
            let number = |to| targets.iter().position(|&target| target == to).unwrap_or(0);
            let target = |value| {
                cases.iter().fold(b.coerce(number(default), module.i32()), |others, &(case, to)| {
                    b.select(b.eq(value, case), number(to), others)
                })
            };
            (value, followed, b.eq(target(value), target(followed)))
        }
        _ => return Err(refusal("this branch around a barrier", branch.source_loc())),
    };
    branch.replace_operand(own, followed);
    faults.raise_unless(agrees, branch, FaultKind::DivergentBarrier);
    Ok(())
}
