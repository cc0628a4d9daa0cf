//! Measures the error of `kernel-lib`'s math functions, for `cargo xtask accuracy` and for tests.
//!
//! Each [`Subject`] is [compiled](Compiled) in each [`Variant`] and run on this processor. The
//! reference is the GNU C library in the next higher precision, which shares no code and no
//! coefficient with the library under test.

mod compiled;
mod format;
mod inputs;
mod libm;
mod measure;
mod on_device;
mod reference;
mod subject;
mod sweep;

pub use compiled::{Compiled, Variant};
pub use format::Format;
pub use inputs::{Arguments, inputs};
pub use measure::{Worst, measure};
pub use on_device::{device_subjects, measure_on};
pub use subject::{Limit, Subject};
pub use sweep::sweep;
