//! Tests of the toolkit as a whole, through the `kernelsmith` crate.

mod amdgpu;
mod borders;
mod bundle;
mod case;
mod cases;
mod device_api;
mod emitted_code;
mod intel;
mod runner;
mod saved_kernels;
mod vulkan;
