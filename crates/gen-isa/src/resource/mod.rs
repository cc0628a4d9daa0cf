//! Which buffer, image or sampler a pointer names.

mod constant;
mod space;
mod trace;

pub use constant::{ConstantAddress, DirectLoad, constant_offset};
pub use space::{AccessType, BufferType, ResourceSpace};
pub use trace::{Binding, Origin, trace_pointer, trace_sources};
