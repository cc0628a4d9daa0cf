//! The `ptx` target.

use ptx_gpu::Ptxas;
use serde_json::json;

back_end!("ptx", ptx_gpu, {
    fn report(&self, kernel: &Kernel, shared: &CompileOptions) -> Result<serde_json::Value> {
        let (code, arch) = (ptx_gpu::compile(kernel, self, shared)?.code, self.arch());
        let Ok(ptxas) = Ptxas::find() else {
            let note = "for registers and spills, put ptxas on the PATH or in KERNELSMITH_PTXAS";
            return Ok(json!({ "arch": arch, "note": note }));
        };
        let used = ptxas.assemble(&code, self.arch)?;
        Ok(json!({
            "arch": arch,
            "registers": used.registers,
            "local_bytes": used.local_bytes,
            "spill_load_bytes": used.spill_load_bytes,
            "spill_store_bytes": used.spill_store_bytes,
            "private_bytes": used.private_bytes,
        }))
    }
});
