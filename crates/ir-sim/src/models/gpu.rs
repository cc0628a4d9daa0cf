//! The intrinsics through which NVPTX and AMDGPU code finds its place and waits for its group.

use ir_core::kernel::{Group, SubGroupQuery, WorkItem};
use ir_core::{Axis, Op};

use super::Models;

pub(super) fn register(models: &mut Models) {
    let ids = [
        ("llvm.nvvm.read.ptx.sreg.tid", WorkItem::LocalId),
        ("llvm.nvvm.read.ptx.sreg.ntid", WorkItem::EnqueuedLocalSize),
        ("llvm.nvvm.read.ptx.sreg.ctaid", WorkItem::GroupId),
        ("llvm.nvvm.read.ptx.sreg.nctaid", WorkItem::GroupCount),
        ("llvm.amdgcn.workitem.id", WorkItem::LocalId),
        ("llvm.amdgcn.workgroup.id", WorkItem::GroupId),
    ];
    for (stem, query) in ids {
        for (axis, letter) in Axis::ALL.into_iter().zip(['x', 'y', 'z']) {
            models.alias(&format!("{stem}.{letter}"), Op::WorkItem(query, axis));
        }
    }
    let others = [
        ("llvm.nvvm.read.ptx.sreg.laneid", Op::SubGroup(SubGroupQuery::Lane)),
        ("llvm.nvvm.read.ptx.sreg.warpsize", Op::SubGroup(SubGroupQuery::MaxSize)),
        ("llvm.nvvm.barrier.cta.sync.aligned.all", Op::Barrier(Group::Work)),
        ("llvm.amdgcn.wavefrontsize", Op::SubGroup(SubGroupQuery::MaxSize)),
        ("llvm.amdgcn.s.barrier", Op::Barrier(Group::Work)),
        ("llvm.amdgcn.wave.barrier", Op::Barrier(Group::Sub)),
    ];
    others.into_iter().for_each(|(name, op)| models.alias(name, op));
}
