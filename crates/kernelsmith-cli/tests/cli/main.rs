//! Runs the `kernelsmith` binary as a user would.

mod cache;
mod commands;
mod derivatives;
mod images;
mod intel;
mod kernel_derivatives;
mod mistakes;
mod outputs;
mod sandbox;
mod values;
mod vulkan;
