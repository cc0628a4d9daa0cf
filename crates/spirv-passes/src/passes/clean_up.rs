//! Simplifies with those of LLVM's passes that bring in no new type or intrinsic.

use ir_core::{Module, Result};

use super::Context;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    module
        .run_passes("function(instsimplify,early-cse,adce,simplifycfg,instsimplify,adce),globaldce")
}
