//! The `vulkan` target.

use std::sync::Arc;

use ir_core::{Kernel, Module};
use kernel_abi::vulkan::Features;
use kernel_abi::{Binary, CompileOptions};
use spirv_passes::{Options, compile};

use super::{BackEnd, Target};
use crate::Result;

/// `arch` is `desktop`, `minimal`, or [`Features`] as JSON.
pub(super) fn target(arch: Option<&str>) -> Result<Target> {
    let features = match arch.unwrap_or("desktop") {
        "desktop" => desktop(),
        "minimal" => Features::default(),
        json => serde_json::from_str(json).map_err(|error| {
            let why = if json.starts_with('{') { format!(" ({error})") } else { String::new() };
            let known = "`desktop`, `minimal`, or a device's features as JSON";
            crate::Error::UnknownArch(format!("`{json}` is not {known}{why}"))
        })?,
    };
    Ok(Target(Arc::new(Options::new(features))))
}

/// A module still asks for 64-bit types only if the kernel has doubles or 64-bit atomics.
fn desktop() -> Features {
    let mut features = Features::default();
    features.float64 = true;
    features.int64_atomics = true;
    features.float_controls = true;
    features.max_storage_buffers = 32;
    features.max_group_items = 1024;
    features.max_local_bytes = 32 << 10;
    features
}

impl BackEnd for Options {
    fn compile(
        &self,
        kernel: &Kernel,
        options: &CompileOptions,
        observe: &mut dyn FnMut(&'static str, &Module),
    ) -> Result<Binary> {
        Ok(compile(kernel, self, options, observe)?.to_binary())
    }

    fn assembly(&self, kernel: &Kernel, options: &CompileOptions) -> Result<String> {
        Ok(compile(kernel, self, options, &mut |_, _| ())?.to_text())
    }

    fn report(&self, kernel: &Kernel, options: &CompileOptions) -> Result<serde_json::Value> {
        let binary = BackEnd::compile(self, kernel, options, &mut |_, _| ())?;
        let reflection = binary.description.vulkan.unwrap_or_default();
        Ok(serde_json::json!({
            "code_bytes": binary.code.len(),
            "descriptors": reflection.bindings.len(),
            "push_constant_bytes": reflection.push_constants.bytes,
            "local_bytes": reflection.local_bytes,
        }))
    }
}
