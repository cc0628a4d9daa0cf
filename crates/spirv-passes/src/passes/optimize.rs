//! Runs LLVM's scalar optimisations, whose every result the later passes can lower.
//!
//! The aim is less to speed the code up, which the driver does, than to get variables out of memory
//! and to shrink `size_t` arithmetic.

use ir_core::{Inst, InstKind, Module, Op, Result, transform};

use super::Context;

const PASSES: &str = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm),loop(loop-unroll-full),sroa,gvn,instcombine<no-verify-fixpoint>,\
    dse,adce,simplifycfg,infer-alignment),globaldce";

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    let kernel = module.kernel()?;
    transform::guard_division(kernel);
    // Another work-item may write a `restrict` buffer, so its accesses must not cross a barrier.
    let insts = kernel.insts();
    if insts.iter().any(synchronizes) {
        (0..kernel.params().len())
            .for_each(|at| kernel.attributes().of_param(at).remove("noalias"));
        insts.iter().for_each(|inst| inst.remove_metadata("noalias"));
    }
    ["convergent", "nounwind"].iter().for_each(|name| kernel.attributes().add(name));
    module.run_passes(PASSES)
}

fn synchronizes(inst: &Inst<'_>) -> bool {
    match inst.kind() {
        InstKind::Load { access, .. } | InstKind::Store { access, .. } => !access.is_plain(),
        InstKind::Call { .. } => matches!(inst.op(), Some(Op::Barrier(_))),
        InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } | InstKind::Fence(_) => true,
        _ => false,
    }
}
