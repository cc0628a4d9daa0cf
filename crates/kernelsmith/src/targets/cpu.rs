//! The `cpu` target, whose code is an object file.

use ir_core::internal::cache::Key;
use serde_json::json;

back_end!("cpu", cpu_jit::aot, {
    fn identity(&self) -> Key {
        // What `host` stands for depends on the machine, and machines may share a cache.
        Key::of(("cpu", self, cpu_jit::Isa::Host.target_machine()))
    }

    fn report(&self, kernel: &Kernel, shared: &CompileOptions) -> Result<serde_json::Value> {
        let variants = cpu_jit::aot::report(kernel, self, shared)?.into_iter().map(|report| {
            let remarks: Vec<_> = report.remarks.iter().map(ToString::to_string).collect();
            json!({ "isa": report.isa.name(), "lanes": report.lanes, "remarks": remarks })
        });
        Ok(json!({ "arch": self.arch(), "variants": Vec::from_iter(variants) }))
    }
});
