//! What only the toolkit's back ends need. Nothing here is part of the stable API.

pub mod pipeline;

pub use crate::capabilities::{EmitPrimitive, Primitive};
pub use crate::collectives::lower_work_group_collectives;
pub use crate::images::{ImageOptions, lower_images};
pub use crate::math::expand_math_ops;
pub use crate::printf::lower_printf;
pub use crate::variables::lower_variables;
