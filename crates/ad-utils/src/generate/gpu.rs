//! Ordinary IR that was compiled for a GPU, whose threads all run the one derivative.

use ir_core::Module;

use super::Context;
use crate::analysis::Origin;
use crate::{Error, Result, Warning, WarningKind};

/// Whether the module's triple is a GPU's.
#[doc(alias = "isGPUArch")]
pub(crate) fn is_gpu(module: &Module) -> bool {
    ["nvptx", "amdgcn", "air64"].iter().any(|arch| module.triple().starts_with(arch))
}

/// The memory that the threads of a group share, in each of those targets.
#[doc(alias = "getGPUSharedAddrSpace")]
const SHARED_SPACE: u32 = 3;

impl Context<'_, '_> {
    /// Refuses what would go wrong on a GPU, and warns of what may.
    pub(super) fn check_for_gpu(&self) -> Result<()> {
        if !is_gpu(self.module) {
            return Ok(());
        }
        let is_shared =
            |global: &&ir_core::Global<'_>| global.ty().address_space() == Some(SHARED_SPACE);
        if let Some(global) = self.own_globals.iter().find(is_shared) {
            return Err(Error::BadRequest(format!(
                "`{}` is in shared memory, so each thread would clear the others' derivatives; \
                 register a shadow for it, or differentiate the whole kernel",
                global.name()
            )));
        }
        if self.has_frame() {
            return Err(Error::BadRequest(format!(
                "`{}` passes active values through a global or through constant memory, whose \
                 shadows a GPU cannot make; pass that memory as a duplicated argument, and mark \
                 the other pointers `restrict`",
                self.request.function
            )));
        }
        let is_given = |origin: Origin<'_>| origin == Origin::Given { shadowed: true };
        if self.reverse && self.facts.memory.objects.iter().any(|object| is_given(object.origin)) {
            let message = format!(
                "the gradient of `{}` adds to its arguments' shadows without atomics, so threads \
                 must not share them; a whole kernel's derivative has no such limit",
                self.request.function
            );
            self.warn(|| Warning { kind: WarningKind::Correctness, message, loc: None });
        }
        Ok(())
    }
}
