//! Notices when a driver has cut loops short.
//!
//! Such a driver gives all of a shader's loops one budget of rounds, and leaves each loop at once
//! when that is spent. Counting rounds per work-item would miss it, since lanes share the budget.
//! So the kernel ends with one more loop, whose length the driver cannot foresee, and checks that
//! it ran in full.

use ir_core::analysis::Cfg;
use ir_core::{AddressSpace, Builder, InstKind, Module, Result};

use super::Context;
use crate::target::Array;

const ROUNDS: u32 = 4;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    module.run_passes("function(mergereturn)")?;
    let (kernel, int) = (module.kernel()?, module.i32());
    let cfg = Cfg::new(kernel);
    if (0..cfg.blocks().len()).all(|block| cfg.successors(block).iter().all(|&to| to > block)) {
        return Ok(());
    }
    let words = *Array::LoopFlag.declare(module, int, AddressSpace::Global.into());
    for end in kernel.insts().into_iter().filter(|it| matches!(it.kind(), InstKind::Return { .. }))
    {
        let b = Builder::before(end);
        // The second word stays zero.
        let rounds = b.add(b.load(int, b.element_ptr(int, words, 1)), ROUNDS);
        let power = b.do_while(&[int.zero(), int.const_int(1)], |state| {
            let round = b.add(state[0], 1);
            (b.ult(round, rounds), vec![round, b.mul(state[1], 3)])
        })[1];
        b.when(b.ne(power, 3u32.pow(ROUNDS)), || b.store(words, int.const_int(1)));
    }
    Ok(())
}
