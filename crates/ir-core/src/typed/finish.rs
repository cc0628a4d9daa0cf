//! Turns what was recorded into a kernel.

use super::KernelBuilder;
use crate::analysis::{Cfg, Dominators};
use crate::kernel::describe_kernel;
use crate::transform::extend_params;
use crate::{Error, Function, Inst, InstKind, Kernel, Result};

impl KernelBuilder {
    /// The kernel, or the first mistake made in building it.
    #[track_caller]
    pub fn finish(self) -> Result<Kernel> {
        self.builder().ret_void();
        self.module.check_mistakes()?;
        let (draft, signature) = (self.function(), self.signature.borrow().clone());
        check_scopes(draft)?;

        let mut stand_ins = draft.entry().map(|entry| entry.insts()).unwrap_or_default();
        stand_ins.retain(|inst| matches!(inst.kind(), InstKind::Freeze { .. }));
        let types: Vec<_> = stand_ins.iter().map(|stand_in| stand_in.ty()).collect();
        let function = extend_params(draft, &types, |_, _, param| param);
        for ((stand_in, value), param) in
            stand_ins.iter().zip(function.params()).zip(&signature.params)
        {
            stand_in.replace_with(value);
            value.set_name(&param.name);
        }
        function.set_name(&signature.name);
        describe_kernel(function, &signature);
        Kernel::new(self.module)
    }
}

/// Refuses a value that Rust code carried out of the closure that computed it.
fn check_scopes(function: Function<'_>) -> Result<()> {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    for (number, block) in cfg.blocks().iter().enumerate() {
        let is_out_of_scope = |source: &Inst<'_>| {
            let home = source.block().and_then(|block| cfg.number(block));
            home.is_none_or(|home| !dominators.dominates(home, number))
        };
        for user in block.insts().into_iter().filter(|inst| !inst.is_phi()) {
            let mut sources = user.operands().into_iter().filter_map(|operand| operand.as_inst());
            if let Some(source) = sources.find(is_out_of_scope)
                && let (Some(made), Some(loc)) = (source.source_loc(), user.source_loc())
            {
                let message = format!(
                    "the value from {made} is used outside the branch or loop that computes it; \
                     keep it in a variable, made with `var`"
                );
                return Err(Error::Build { message, loc, emitting: None });
            }
        }
    }
    Ok(())
}
