//! Write an SPMD kernel once, and run it on any device.
//!
//! A front end makes a portable [`Kernel`]. A [`Device`] compiles it, and the [`CompiledKernel`] is
//! launched over a range of work-items.
//!
//! ```
//! use kernelsmith::{Device, args, opencl};
//!
//! let source = "kernel void saxpy(float a, global const float *x, global float *y) {
//!     size_t i = get_global_id(0);
//!     y[i] += a * x[i];
//! }";
//! let kernel = opencl::compile("saxpy.cl", source, &Default::default())?.kernel("saxpy")?;
//! let saxpy = Device::open("cpu")?.compile(&kernel)?;
//!
//! let (x, mut y) = ([1.0f32, 2.0, 3.0], [10.0f32; 3]);
//! saxpy.launch(3, args![2.0f32, &x, &mut y])?.wait()?;
//! assert_eq!(y, [12.0, 14.0, 16.0]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```
//!
//! Each of the toolkit's crates is a module here. All but [`ir`] and [`abi`] are behind a Cargo
//! feature of the module's name, which is on by default.

mod compiled;
mod device;
mod error;
#[cfg(feature = "ad")]
mod gradient_check;
#[cfg(feature = "opencl")]
mod load;
mod targets;

#[cfg(feature = "ad")]
pub use ad_utils as ad;
#[cfg(feature = "amdgpu")]
pub use amdgpu_build as amdgpu;
#[cfg(feature = "cpu")]
pub use cpu_jit as cpu;
#[cfg(feature = "intel")]
pub use gen_isa as intel;
#[cfg(feature = "gpu")]
pub use gpu_launch as gpu;
pub use ir_core as ir;
pub use ir_core::{Kernel, KernelBuilder, Observer, Program, typed};
#[cfg(feature = "sim")]
pub use ir_sim as sim;
pub use kernel_abi as abi;
pub use kernel_abi::{Arg, Axis, Binary, Buffer, CompileOptions, Element, Event, NdRange, args};
#[cfg(feature = "builtins")]
pub use kernel_lib as builtins;
#[cfg(feature = "opencl")]
pub use opencl_front as opencl;
#[cfg(feature = "ptx")]
pub use ptx_gpu as ptx;
#[cfg(feature = "vulkan")]
pub use spirv_passes as vulkan;
#[cfg(feature = "vectorize")]
pub use spmd_vectorize as vectorize;

pub use compiled::CompiledKernel;
pub use device::{Device, devices};
pub use error::{Error, Result};
#[cfg(feature = "ad")]
pub use gradient_check::{Discrepancy, GradientCheck, check_gradient};
#[cfg(feature = "opencl")]
pub use load::{load, load_with_warnings};
pub use targets::Target;
