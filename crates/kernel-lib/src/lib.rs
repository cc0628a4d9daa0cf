//! Math, integer, image and other kernel builtins, written once for all targets.
//!
//! The library is Rust that emits IR, so a kernel pays only for what it uses.
//!
//! - [`typed`] adds OpenCL's builtins to the typed builder, and [`builtins`] to the general one.
//! - [`expand_math`] replaces the calls of math functions in any module by inline code.

#![forbid(unsafe_code)]

pub mod builtins;
mod capabilities;
mod collectives;
mod images;
#[doc(hidden)]
pub mod internal;
mod math;
mod printf;
pub mod typed;
mod variables;

pub use capabilities::Capabilities;
pub use math::expand_math;
