//! Runs the `kernelsmith` binary as a user would.

mod commands;
mod derivatives;
mod images;
mod mistakes;
mod outputs;
mod sandbox;
mod values;
