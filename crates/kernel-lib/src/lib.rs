//! Math, integer, image and other kernel builtins, written once for all targets.
//!
//! The library is Rust that emits IR, so a kernel pays only for what it uses.

#![forbid(unsafe_code)]

pub mod builtins;
mod capabilities;

pub use capabilities::Capabilities;
