//! The `intel` target.

use gen_isa::{Ocloc, Report};
use ir_core::internal::cache::{FileStamp, Key};
use serde_json::json;

back_end!("intel", gen_isa, {
    fn identity(&self) -> Key {
        let ocloc = self.arch.native.then(|| FileStamp::of_program(Ocloc::find().ok()?.path()));
        Key::of(("intel", self, ocloc))
    }

    fn report(&self, kernel: &Kernel, shared: &CompileOptions) -> Result<serde_json::Value> {
        if self.arch.platform.is_none() {
            let bytes = gen_isa::compile(kernel, self, shared)?.code.len();
            let note = "for resources, messages and occupancy, name a GPU as the architecture";
            return Ok(json!({ "arch": self.arch(), "code_bytes": bytes, "note": note }));
        }
        let mut report = json!(Report::of_kernel(kernel, self, shared)?);
        report["arch"] = json!(self.arch());
        Ok(report)
    }
});
