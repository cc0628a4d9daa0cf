//! LLVM's standard pipelines.

use ir_core::{Module, OptLevel, Result, TargetMachine};

const VECTORIZE: &str = "function(float2int,lower-constant-intrinsics,\
    loop(loop-rotate,loop-deletion),loop-distribute,inject-tli-mappings,loop-vectorize)";

/// Runs `default<On>`, but in two halves where that vectorizes loops. LLVM 22 can move a masked load
/// past a store, which `ir-core` prevents only for the loads that exist when a run starts.
pub(super) fn optimize(module: &mut Module, target: &TargetMachine, level: OptLevel) -> Result<()> {
    let n = level as u8;
    if level < OptLevel::O2 {
        return module.run_passes_for(target, &format!("default<O{n}>"));
    }
    let simplify = format!("thinlto-pre-link<O{n}>,elim-avail-extern,rpo-function-attrs");
    module.run_passes_for(target, &format!("{simplify},{VECTORIZE}"))?;
    let combine = "instcombine<no-verify-fixpoint>";
    let finish = format!(
        "function(infer-alignment,loop-load-elim,{combine},simplifycfg<forward-switch-cond;\
         switch-range-to-icmp;switch-to-lookup;no-keep-loops;hoist-common-insts;sink-common-insts>,\
         slp-vectorizer,vector-combine,{combine},loop-unroll<O{n}>,sroa<preserve-cfg>,{combine},\
         loop-mssa(licm),alignment-from-assumptions,instsimplify,div-rem-pairs,tailcallelim,\
         simplifycfg),globaldce,constmerge"
    );
    module.run_passes_for(target, &finish)
}
