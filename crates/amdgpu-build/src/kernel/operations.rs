//! Lowers ids, barriers, wave operations and address-space tests, through the builder.

use ir_core::abi::Signature;
use ir_core::kernel::{Group, SubGroupQuery, WorkItem};
use ir_core::transform::remove_unused_symbols;
use ir_core::{AddressSpace, Builder, CastOp, Error, Inst, Module, Op, Result, Scope, Value};
use kernel_lib::internal::pipeline::sub_groups;

use crate::{AmdBuilder, Arch, Fenced, Scan};

/// Replaces every operation but math and the group's size, or refuses it.
pub(super) fn lower(module: &Module, chip: Arch) -> Result<()> {
    for (call, op) in module.ops() {
        let (b, args) = (&AmdBuilder::new(Builder::before(call), chip), call.args());
        call.replace_with(match op {
            Op::Math(_) | Op::WorkItem(WorkItem::LocalSize, _) => continue,
            Op::WorkItem(WorkItem::LocalId, axis) => b.zext(b.local_id(axis), module.i64()),
            Op::WorkItem(WorkItem::GroupId, axis) => b.zext(b.group_id(axis), module.i64()),
            Op::SubGroup(query) => ask(b, query),
            Op::InSpace(space) => is_in(b, space, args[0]),
            Op::Barrier(group) => {
                barrier(b, group, args[0]);
                call.erase();
                continue;
            }
            Op::Ballot => {
                let votes = b.zext(b.ballot(b.freeze(args[0])), module.int(128));
                b.bitcast(votes, call.ty())
            }
            Op::Broadcast(Group::Sub) => b.read_lane(b.freeze(args[0]), b.freeze(args[1])),
            Op::Shuffle => b.permute(args[0], args[1]),
            Op::Reduce(Group::Sub, how) => b.reduce(how, args[0], chip.wave_size()),
            Op::ClusteredReduce(how) => b.reduce(how, args[0], cluster_size(call)?),
            Op::ScanInclusive(Group::Sub, how) => b.scan(how, args[0], Scan::Inclusive),
            Op::ScanExclusive(Group::Sub, how) => b.scan(how, args[0], Scan::Exclusive),
            _ => {
                let construct = format!("`{}` on {}", op.name(), chip.name());
                return Err(Error::unsupported(construct, call.source_loc()));
            }
        });
    }
    Ok(())
}

/// Replaces the group's size. That needs AMD's constant address space, and so comes last.
pub(super) fn lower_group_sizes(module: &Module, chip: Arch, signature: &Signature) {
    let known = signature.required_group_size.filter(|_| signature.uniform_groups);
    for (call, op) in module.ops() {
        if let Op::WorkItem(WorkItem::LocalSize, axis) = op {
            let b = AmdBuilder::new(Builder::before(call), chip);
            call.replace_with(match known {
                Some(size) => module.i64().const_int(size[axis as usize]),
                None => b.zext(b.group_size(axis), module.i64()),
            });
        }
    }
    remove_unused_symbols(module);
}

fn cluster_size(call: Inst<'_>) -> Result<u32> {
    let size = call.args()[1].const_u64().filter(|size| size.is_power_of_two());
    let construct = "a cluster whose size is not a constant power of two";
    size.map(|size| size as u32).ok_or_else(|| Error::unsupported(construct, call.source_loc()))
}

/// Answers a question about sub-groups. A wave is a run of consecutive linear local ids.
fn ask<'m>(b: &AmdBuilder<'m>, query: SubGroupQuery) -> Value<'m> {
    let (int, lanes) = (b.module().i32(), b.arch().wave_size());
    let size = |axis| b.trunc(b.op(Op::WorkItem(WorkItem::LocalSize, axis), &[]), int);
    let linear = || sub_groups::linear_id(b, |axis| b.local_id(axis), size);
    // LLVM cannot tell that the lanes agree, and would branch on it lane by lane.
    let id = || b.read_first_lane(b.udiv(linear(), lanes));
    sub_groups::answer(b, query, lanes, || b.lane_id(), id, size)
}

fn is_in<'m>(b: &AmdBuilder<'m>, space: AddressSpace, pointer: Value<'m>) -> Value<'m> {
    // The kernel form's private pointers and its generic ones both become flat.
    let flat = b.cast(CastOp::AddrSpaceCast, pointer, b.module().ptr());
    let test = |name| b.amdgcn(name, &[], b.module().i1(), &[flat]);
    match space {
        AddressSpace::Local => test("is.shared"),
        AddressSpace::Private => test("is.private"),
        _ => b.not(b.or(test("is.shared"), test("is.private"))),
    }
}

fn barrier<'m>(b: &AmdBuilder<'m>, group: Group, fences: Value<'m>) {
    const LOCAL_FENCE: u64 = 1;
    let is_local = fences.const_u64().is_some_and(|fences| fences & !LOCAL_FENCE == 0);
    let fenced = if is_local { Fenced::Local } else { Fenced::All };
    match group {
        Group::Work => b.barrier(fenced),
        Group::Sub => b.fenced_barrier("wave.barrier", Scope::SubGroup, fenced),
    }
}

/// On gfx11 a trap is a sequence of instructions, and LLVM 22 fails to encode one that is followed
/// by `unreachable`.
pub(super) fn return_after_traps(module: &Module) {
    let traps =
        ["llvm.trap", "llvm.ubsantrap"].into_iter().filter_map(|name| module.function(name));
    for next in traps.flat_map(|trap| trap.callers()).filter_map(|call| call.next()) {
        let returns_nothing = next.function().is_some_and(|it| it.result_type().is_void());
        if returns_nothing && matches!(next.kind(), ir_core::InstKind::Unreachable) {
            Builder::before(next).ret_void();
            next.erase();
        }
    }
}
