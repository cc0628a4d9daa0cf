//! Random kernels, and the comparison of a device with the `sim` interpreter on them.
//!
//! A [`Recipe`] is a seed, and gives a [`Case`]: a kernel with its launch. [`check`] runs a case,
//! and [`shrink`] cuts a failing one down. `cargo xtask fuzz` drives them.
//!
//! A [`Mutant`] is odd but valid IR, and a [`Trial`] gives it to every compiler.
//!
//! ```
//! use kernel_fuzz::{Check, Mode, Recipe, check};
//!
//! let case = Recipe::new(7, Mode::Defined).case()?;
//! check(&case, &kernelsmith::Device::open("cpu")?, Check::Unchecked)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod case;
mod check;
mod dice;
mod flush;
mod generate;
mod mutate;
mod shrink;
mod trial;

pub use case::{Argument, Case, MalformedCase, NOISE_FILE, noise};
pub use check::{Check, Failure, FailureKind, check, int_bytes};
pub use flush::flush_subnormals;
pub use generate::{Mode, Recipe};
pub use mutate::Mutant;
pub use shrink::shrink;
pub use trial::{Answer, STAGES, Trial};
