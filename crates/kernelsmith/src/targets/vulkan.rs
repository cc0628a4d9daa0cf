//! The `vulkan` target.

use std::sync::Arc;

use ir_core::{Kernel, Module};
use kernel_abi::vulkan::Features;
use kernel_abi::{Binary, CompileOptions};
use spirv_passes::{Options, compile};

use super::{BackEnd, Target};
use crate::Result;

pub(super) fn target(arch: Option<&str>) -> Result<Target> {
    Ok(Options::new(Target::vulkan_features(arch)?).into())
}

impl Target {
    /// The device that an architecture of `vulkan` stands for: `desktop`, which is the default,
    /// `minimal`, `webgpu`, or [`Features`] as JSON.
    pub fn vulkan_features(arch: Option<&str>) -> Result<Features> {
        Ok(match arch.unwrap_or("desktop") {
            "desktop" => Features::desktop(),
            "minimal" => Features::default(),
            "webgpu" => Features::web_gpu(),
            json => serde_json::from_str(json).map_err(|error| {
                let why = if json.starts_with('{') { format!(" ({error})") } else { String::new() };
                let known = "`desktop`, `minimal`, `webgpu`, or a device's features as JSON";
                crate::Error::UnknownArch(format!("`{json}` is not {known}{why}"))
            })?,
        })
    }
}

/// The `vulkan` target with any of its options.
impl From<Options> for Target {
    fn from(options: Options) -> Self {
        Self(Arc::new(options))
    }
}

#[cfg(feature = "gpu")]
impl crate::Device {
    /// The same device with other options for its compiler, unless it is not a Vulkan device.
    /// `change` starts from the default options for it.
    ///
    /// ```
    /// let device = kernelsmith::Device::open("vulkan")?;
    /// assert!(device.with_vulkan_options(|options| options.native_math = true).is_some());
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn with_vulkan_options(&self, change: impl FnOnce(&mut Options)) -> Option<Self> {
        let gpu = self.downcast_ref::<gpu_launch::Gpu>()?;
        let driver = gpu.driver::<gpu_launch::vulkan::Vulkan>()?;
        let mut options = Options::new(driver.features().clone());
        change(&mut options);
        Some(Self::new(super::paired::Paired { gpu: gpu.clone(), target: options.into() }))
    }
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
            "requirements": reflection.requirements,
        }))
    }
}
