//! The `intel` target.

use std::sync::Arc;

use gen_isa::{Arch, Ocloc, Report};
use ir_core::internal::cache::{FileStamp, Key};
use ir_core::{Kernel, Module};
use kernel_abi::{Binary, CompileOptions};
use serde_json::json;

use super::{BackEnd, Target};
use crate::Result;

pub(super) fn new(arch: Option<&str>) -> Result<Target> {
    Ok(Target(Arc::new(arch.map_or(Ok(Arch::default()), str::parse)?)))
}

impl BackEnd for Arch {
    fn identity(&self) -> Key {
        let ocloc = self.native.then(|| FileStamp::of_program(Ocloc::find().ok()?.path()));
        Key::of(("intel", self, ocloc))
    }

    fn compile(
        &self,
        kernel: &Kernel,
        options: &CompileOptions,
        observe: &mut dyn FnMut(&'static str, &Module),
    ) -> Result<Binary> {
        Ok(gen_isa::compile_observed(kernel, self, options, observe)?)
    }

    fn assembly(&self, kernel: &Kernel, options: &CompileOptions) -> Result<String> {
        Ok(gen_isa::assembly(kernel, self, options)?)
    }

    fn report(&self, kernel: &Kernel, options: &CompileOptions) -> Result<serde_json::Value> {
        if self.platform.is_none() {
            let bytes = gen_isa::compile(kernel, self, options)?.code.len();
            let note = "for resources, messages and occupancy, name a GPU as the architecture";
            return Ok(json!({ "arch": self.to_string(), "code_bytes": bytes, "note": note }));
        }
        let mut report = json!(Report::of_kernel(kernel, self, options)?);
        report["arch"] = json!(self.to_string());
        Ok(report)
    }
}
