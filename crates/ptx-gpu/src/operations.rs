//! Lowers ids, sizes, work-group barriers and address-space tests to NVVM's intrinsics.

use ir_core::kernel::{Group, SubGroupQuery, WorkItem};
use ir_core::{AddressSpace, Axis, Builder, Error, Module, Op, Result, Value};
use kernel_lib::internal::pipeline::sub_groups;

use crate::warp::LANES;

/// Replaces every operation but math, or refuses it.
pub(crate) fn lower(module: &Module) -> Result<()> {
    for (call, op) in module.ops() {
        let b = &Builder::before(call);
        let wide = |name, axis| b.zext(along(b, name, axis), module.i64());
        let value = match op {
            Op::Math(_) => continue,
            Op::WorkItem(WorkItem::LocalId, axis) => wide("tid", axis),
            Op::WorkItem(WorkItem::LocalSize, axis) => wide("ntid", axis),
            Op::WorkItem(WorkItem::GroupId, axis) => wide("ctaid", axis),
            Op::SubGroup(query) => ask(b, query),
            Op::InSpace(
                space @ (AddressSpace::Global | AddressSpace::Local | AddressSpace::Private),
            ) => {
                let name = match space {
                    AddressSpace::Global => "llvm.nvvm.isspacep.global",
                    AddressSpace::Local => "llvm.nvvm.isspacep.shared",
                    _ => "llvm.nvvm.isspacep.local",
                };
                let pointer = b.cast(ir_core::CastOp::AddrSpaceCast, call.args()[0], module.ptr());
                b.intrinsic(name, &[], module.i1(), &[pointer])
            }
            // It orders all memory within the group, whichever fences are asked for.
            Op::Barrier(Group::Work) => {
                let name = "llvm.nvvm.barrier.cta.sync.aligned.all";
                b.intrinsic(name, &[], module.void(), &[module.i32().zero()]);
                call.erase();
                continue;
            }
            _ => {
                let construct = format!("`{}` in PTX", op.name());
                return Err(Error::unsupported(construct, call.source_loc()));
            }
        };
        call.replace_with(value);
    }
    Ok(())
}

/// Answers a question about sub-groups. A warp is a run of consecutive linear local ids.
pub(crate) fn ask<'m>(b: &Builder<'m>, query: SubGroupQuery) -> Value<'m> {
    let size = |axis| along(b, "ntid", axis);
    // The `warpid` register is no substitute: it can change while a thread runs.
    let id = || b.udiv(sub_groups::linear_id(b, |axis| along(b, "tid", axis), size), LANES);
    sub_groups::answer(b, query, LANES, || register(b, "laneid"), id, size)
}

fn along<'m>(b: &Builder<'m>, name: &str, axis: Axis) -> Value<'m> {
    register(b, &format!("{name}.{}", ["x", "y", "z"][axis as usize]))
}

fn register<'m>(b: &Builder<'m>, name: &str) -> Value<'m> {
    b.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}"), &[], b.module().i32(), &[])
}
