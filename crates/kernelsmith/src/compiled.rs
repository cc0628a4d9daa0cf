//! A kernel that is ready to launch, on whatever device.

use std::sync::Arc;

use kernel_abi::{Arg, Event, Executable, LaunchDescription, NdRange};

use crate::Result;

/// What [`Device::compile`](crate::Device::compile) makes. Clones share the code, which is freed
/// with the last of them.
///
/// [`Executable`] says in what order launches run, and what passing one buffer twice means.
#[derive(Clone, Debug)]
pub struct CompiledKernel(Arc<dyn Executable>);

impl CompiledKernel {
    /// Starts the kernel. An access out of bounds touches nothing, and comes back as an error from
    /// here or from [`Event::wait`].
    ///
    /// The range is a count, an array of up to three, or an [`NdRange`]; [`args!`](crate::args)
    /// makes the arguments. Code that was compiled without checks is refused.
    ///
    /// ```
    /// # use kernelsmith::{Device, args, opencl};
    /// let source = "kernel void clear(global int *out) { out[get_global_id(0)] = 0; }";
    /// let kernel = opencl::compile("clear.cl", source, &Default::default())?.sole_kernel()?;
    /// let clear = Device::open("cpu")?.compile(&kernel)?;
    ///
    /// let error = clear.launch(5, args![&mut [1; 4]]).unwrap_err().to_string();
    /// assert!(error.starts_with("clear.cl:1:"));
    /// assert!(error.contains("out-of-bounds write at index 4 of `out`"));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn launch(&self, range: impl Into<NdRange>, args: &mut [Arg<'_>]) -> Result<Event> {
        Ok(self.0.launch(range, args)?)
    }

    /// Starts the kernel, whether or not it has checks.
    ///
    /// # Safety
    ///
    /// With this range and these arguments, the kernel must have no undefined behaviour. Above all,
    /// it must stay inside its buffers and must not write to a read-only slice.
    #[expect(unsafe_code, reason = "calls compiled code")]
    pub unsafe fn launch_unchecked(
        &self,
        range: impl Into<NdRange>,
        args: &mut [Arg<'_>],
    ) -> Result<Event> {
        // SAFETY: the two contracts are the same.
        Ok(unsafe { self.0.launch_unchecked(range, args) }?)
    }

    /// The signature, and how the kernel was compiled.
    pub fn description(&self) -> &LaunchDescription {
        self.0.description()
    }
}

impl<E: Executable> From<E> for CompiledKernel {
    fn from(executable: E) -> Self {
        Self(Arc::new(executable))
    }
}
