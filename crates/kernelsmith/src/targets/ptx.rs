//! PTX as a target.

use std::sync::Arc;

use ir_core::{Kernel, Module};
use kernel_abi::{Binary, CompileOptions};
use ptx_gpu::{Arch, Ptxas};
use serde_json::json;

use super::{BackEnd, Target};
use crate::Result;

pub(super) fn new(arch: Option<&str>) -> Result<Target> {
    Ok(Target(Arc::new(arch.map_or(Ok(Arch::default()), str::parse)?)))
}

impl BackEnd for Arch {
    fn compile(
        &self,
        kernel: &Kernel,
        options: &CompileOptions,
        observe: &mut dyn FnMut(&'static str, &Module),
    ) -> Result<Binary> {
        Ok(ptx_gpu::compile_observed(kernel, *self, options, observe)?)
    }

    fn assembly(&self, kernel: &Kernel, options: &CompileOptions) -> Result<String> {
        Ok(String::from_utf8_lossy(&ptx_gpu::compile(kernel, *self, options)?.code).into_owned())
    }

    fn report(&self, kernel: &Kernel, options: &CompileOptions) -> Result<serde_json::Value> {
        let (code, arch) = (ptx_gpu::compile(kernel, *self, options)?.code, self.to_string());
        let Some(ptxas) = Ptxas::find() else {
            let note = "for registers and spills, put ptxas on the PATH or in KERNELSMITH_PTXAS";
            return Ok(json!({ "arch": arch, "note": note }));
        };
        let used = ptxas.assemble(&code, *self)?;
        Ok(json!({
            "arch": arch,
            "registers": used.registers,
            "shared_bytes": used.shared_bytes,
            "spill_load_bytes": used.spill_load_bytes,
            "spill_store_bytes": used.spill_store_bytes,
            "stack_bytes": used.stack_bytes,
        }))
    }
}
