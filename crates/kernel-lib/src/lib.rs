//! Math, integer, image and other kernel builtins, written once for all targets.
//!
//! The library is Rust that emits IR, so a kernel pays only for what it uses.

#![forbid(unsafe_code)]

pub mod builtins;
mod capabilities;
mod collectives;
mod images;
mod math;
pub mod pipeline;
mod printf;
pub mod typed;
mod variables;

pub use capabilities::{Capabilities, EmitPrimitive, Primitive};
pub use collectives::lower_work_group_collectives;
pub use images::{ImageOptions, lower_images};
pub use math::expand_math;
pub use printf::lower_printf;
pub use variables::lower_variables;
