//! Makes each `alloca` one variable of its function, as every target takes it to be.

use rustc_hash::FxHashSet;

use crate::analysis::{Cfg, Dominators, Loops, base_objects, captures};
use crate::{Builder, Error, Function, Inst, InstKind, Result};

/// Moves them to the entry block. Inlining would treat any other as a growing stack.
pub(super) fn hoist(function: Function<'_>) -> Result<()> {
    let Some(entry) = function.entry() else { return Ok(()) };
    let mut late = function.insts();
    late.retain(|it| matches!(it.kind(), InstKind::Alloca { .. }) && it.block() != Some(entry));
    if late.is_empty() {
        return Ok(());
    }
    if let Some(alloca) = kept_by_a_loop(function, &late) {
        let construct = "an `alloca` in a loop that keeps its address";
        return Err(Error::unsupported(construct, alloca.source_loc()));
    }
    let b = Builder::at_start(entry);
    late.into_iter().for_each(|alloca| b.move_inst(alloca));
    Ok(())
}

/// One whose memory may still be in use when it runs again, and would then have to be new.
fn kept_by_a_loop<'m>(function: Function<'m>, allocas: &[Inst<'m>]) -> Option<Inst<'m>> {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let may_repeat = |inst: Inst<'m>| {
        let block = inst.block().and_then(|block| cfg.number(block));
        block.is_some_and(|block| !loops.is_reducible() || loops.innermost(block).is_some())
    };
    let phis = function.insts().into_iter().filter(|it| it.is_phi() && it.ty().is_pointer());
    let merged: FxHashSet<_> = phis.flat_map(|phi| base_objects(*phi)).collect();
    let is_kept = |alloca: Inst<'m>| merged.contains(&*alloca) || !captures(*alloca).is_empty();
    allocas.iter().copied().find(|&alloca| may_repeat(alloca) && is_kept(alloca))
}
