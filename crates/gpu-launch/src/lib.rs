//! Loads and launches compiled kernels on GPUs.
//!
//! This crate does not link LLVM, so a program can ship with it and the files that
//! `kernelsmith build` writes. Each driver is a Cargo feature, and is loaded at run time.
//!
//! ```no_run
//! use gpu_launch::Gpu;
//! use gpu_launch::abi::{Binary, Buffer, Executable, args};
//!
//! let gpu = Gpu::open("cuda")?;
//! let binary = Binary::read("saxpy.ptx")?;
//! // SAFETY: the files are what `kernelsmith build --checked` wrote.
//! let saxpy = unsafe { gpu.load(&binary) }?;
//!
//! let (x, y) = (Buffer::from_slice(&gpu, &[1.0f32; 1000])?, Buffer::<f32>::zeros(&gpu, 1000)?);
//! saxpy.launch(1000, args![2.0f32, &x, &y])?.wait()?;
//! assert_eq!(y.to_vec()?, [2.0; 1000]);
//! # Ok::<(), gpu_launch::abi::DeviceError>(())
//! ```

#[cfg(feature = "cuda")]
pub mod cuda;
mod driver;
mod flat;
mod gpu;
#[cfg(feature = "hip")]
pub mod hip;
mod kernel;
#[cfg(feature = "opencl")]
pub mod opencl;
mod staging;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod stream;
#[cfg(feature = "vulkan")]
pub mod vulkan;

pub use driver::Driver;
pub use gpu::Gpu;
pub use kernel::GpuKernel;
pub use kernel_abi as abi;

/// What a driver implements. It is outside the stability promise: any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::driver::{Launch, Loaded, RawArg};
}
