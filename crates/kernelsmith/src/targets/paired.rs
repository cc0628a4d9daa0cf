//! Pairs a GPU with the back end that compiles for it.

use gpu_launch::Gpu;
use ir_core::Kernel;
use kernel_abi::{Binary, CompileOptions, DeviceError, DeviceInfo, Printer, RawBuffer};

use super::Target;
use crate::device::Compiling;
use crate::{CompiledKernel, Device, Result};

/// Opens a GPU, if `name` is well formed and of one of the drivers.
pub(crate) fn open_gpu(family: &str, name: &str) -> Option<Result<Device>> {
    match Gpu::drivers().contains(&family).then(|| Gpu::open(name))? {
        Ok(gpu) => Some(gpu.try_into()),
        Err(DeviceError::UnknownDevice { .. }) => None,
        Err(error) => Some(Err(error.into())),
    }
}

/// The GPUs that there is a back end for.
pub(crate) fn all_gpus() -> Vec<Device> {
    Gpu::all().into_iter().filter_map(|gpu| gpu.try_into().ok()).collect()
}

/// Fails if the back end for the GPU's code was not compiled in, or does not know the GPU.
impl TryFrom<Gpu> for Device {
    type Error = crate::Error;

    fn try_from(gpu: Gpu) -> Result<Self> {
        let (name, arch) = (gpu.target(), gpu.arch());
        let target = Target::new(name, Some(arch.as_str()).filter(|arch| !arch.is_empty()))?;
        Ok(Device::new(Paired { gpu, target }))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Paired {
    pub(super) gpu: Gpu,
    pub(super) target: Target,
}

impl Paired {
    fn binary(&self, kernel: &Kernel, options: &CompileOptions) -> Result<Binary> {
        #[cfg(feature = "sim")]
        if let Some(binary) = super::simulated::compile(&self.gpu, &self.target, kernel, options) {
            return binary;
        }
        self.target.compile(kernel, options)
    }
}

impl Compiling for Paired {
    #[expect(unsafe_code, reason = "loads compiled code")]
    fn compile(&self, kernel: &Kernel, options: &CompileOptions) -> Result<CompiledKernel> {
        let binary = self.binary(kernel, options)?;
        // SAFETY: the binary comes straight from the back end.
        let loaded = unsafe { self.gpu.load(&binary) }?;
        Ok(match kernel.variables() {
            Some(program) => loaded.sharing_variables(program)?.into(),
            None => loaded.into(),
        })
    }

    fn with_printer(&self, printer: Printer) -> Device {
        Device::new(Self { gpu: self.gpu.clone().with_printer(printer), ..self.clone() })
    }

    fn own_device(&self) -> &dyn kernel_abi::Device {
        &self.gpu
    }

    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }
}

impl kernel_abi::internal::Sealed for Paired {}

impl kernel_abi::Device for Paired {
    fn info(&self) -> &DeviceInfo {
        self.gpu.info()
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        self.gpu.allocate(bytes)
    }
}
