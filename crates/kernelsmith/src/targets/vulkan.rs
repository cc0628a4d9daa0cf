//! The `vulkan` target.

use serde_json::json;

back_end!("vulkan", spirv_passes, {
    fn report(&self, kernel: &Kernel, shared: &CompileOptions) -> Result<serde_json::Value> {
        let binary = spirv_passes::compile(kernel, self, shared)?;
        let reflection = binary.description.vulkan.unwrap_or_default();
        Ok(json!({
            "arch": self.arch(),
            "code_bytes": binary.code.len(),
            "descriptors": reflection.bindings.len(),
            "push_constant_bytes": reflection.push_constants.bytes,
            "local_bytes": reflection.local_bytes,
            "requirements": reflection.requirements,
        }))
    }
});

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
    pub fn with_vulkan_options(
        &self,
        change: impl FnOnce(&mut spirv_passes::Options),
    ) -> Option<Self> {
        let gpu = self.downcast_ref::<gpu_launch::Gpu>()?;
        let driver = gpu.driver::<gpu_launch::vulkan::Vulkan>()?;
        let mut options = spirv_passes::Options::new(driver.features().clone().into());
        change(&mut options);
        Some(Self::new(super::paired::Paired { gpu: gpu.clone(), target: options.into() }))
    }
}
