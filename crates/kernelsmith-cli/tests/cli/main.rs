//! Runs the `kernelsmith` binary as a user would.

mod cache;
mod commands;
mod derivatives;
mod help;
mod images;
mod intel;
mod interruptions;
mod kernel_derivatives;
mod limits;
mod manual;
mod mistakes;
mod names;
mod outputs;
mod sandbox;
mod untidy;
mod values;
mod vulkan;
