//! Derivatives of whole kernels. Each is a kernel again, so it runs on every target and can be
//! differentiated in turn.
//!
//! The derivative of `K` is named `d_K`. It has `K`'s parameters, and after each active one its
//! shadow `d_NAME`, and it is launched over the same range. The *active* parameters are the inputs
//! to differentiate by and the outputs to differentiate.
//!
//! ```
//! use ir_core::{Axis, KernelBuilder};
//!
//! let k = KernelBuilder::new("scale");
//! let (factor, xs) = (k.scalar::<f32>("factor"), k.buffer_mut::<f32>("xs"));
//! let i = k.global_id(Axis::X);
//! xs.store(i, factor * xs.load(i).sin());
//! let gradient = ad_utils::kernel::reverse(&k.finish()?, &["factor", "xs"])?;
//! assert_eq!(
//!     gradient.signature().to_string(),
//!     "d_scale(float factor, global float* d_factor, global float* xs, global float* d_xs)"
//! );
//! # Ok::<(), ad_utils::Error>(())
//! ```
//!
//! Forward mode adds a *linear* instruction beside each active one. Reverse mode does the same and
//! then transposes only those, so each rule is written once (Radul et al., "You Only Linearize
//! Once", POPL 2023). A work-item runs the kernel and then its own adjoint, with each barrier
//! mirrored (Moses et al., SC 2021).

mod activity;
mod adjoints;
mod atomics;
mod backward;
mod bits;
mod checkpoints;
mod collectives;
mod demand;
mod dropped;
mod flow;
mod images;
mod linearize;
mod memory;
mod plan;
mod prepare;
mod replay;
mod shadows;
mod sharing;
mod split;
mod sweep;
mod tapes;
mod tiles;
mod trips;
mod unroll;

use ir_core::{Inst, Kernel, Module};
use shadows::Shadows;
pub use split::Split;

use crate::{Diagnostic, Error, ErrorKind, Result};

/// How to make a reverse-mode derivative.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The most values of one type that a work-item can remember, in place of what each launch
    /// works out. Only what a loop reads from memory that the kernel also writes counts. A launch
    /// that needs more fails.
    pub tape_entries: Option<u32>,
}

/// The kernel that runs `kernel` and also carries tangents from the shadows of its `active` inputs
/// to those of its active outputs. Each shadow has its parameter's type.
pub fn forward(kernel: &Kernel, active: &[&str]) -> Result<Kernel> {
    let module = prepare::prepare(kernel, Direction::Forward)?;
    let shadows = Shadows::add_params(&module, active, Direction::Forward)?;
    let linear = linearize::linearize(&shadows)?;
    shadows.require_output(&memory::written_buffers(shadows.kernel, &linear))?;
    finish(module)
}

/// The kernel that runs `kernel` and then its adjoint.
///
/// The shadows of outputs come in as seeds, and those of elements that were overwritten leave as
/// zero. The shadows of inputs are added to. A scalar's shadow is a buffer of one element.
pub fn reverse(kernel: &Kernel, active: &[&str]) -> Result<Kernel> {
    reverse_with(kernel, active, &Options::default())
}

/// Like [`reverse`], with options.
pub fn reverse_with(kernel: &Kernel, active: &[&str], options: &Options) -> Result<Kernel> {
    let module = prepare::prepare(kernel, Direction::Reverse)?;
    let shadows = Shadows::add_params(&module, active, Direction::Reverse)?;
    let linear = linearize::linearize(&shadows)?;
    shadows.require_output(&memory::written_buffers(shadows.kernel, &linear))?;
    let plan = plan::Plan::new(shadows.kernel, linear, options);
    backward::transpose(&plan, &memory::written_buffers(shadows.kernel, &plan.linear));
    finish(module)
}

/// Reverse mode as two kernels, for when the seeds are known only after the first has run.
///
/// ```
/// # use ir_core::{Axis, KernelBuilder};
/// let k = KernelBuilder::new("square");
/// let (xs, i) = (k.buffer_mut::<f32>("xs"), k.global_id(Axis::X));
/// let x = xs.load(i);
/// xs.store(i, x * x);
/// let split = ad_utils::kernel::split(&k.finish()?, &["xs"])?;
/// assert_eq!(split.forward.signature().to_string(), "fwd_square(global float* xs, global ulong* tape)");
/// assert_eq!(split.tape_words, Some(1));
/// # Ok::<(), ad_utils::Error>(())
/// ```
pub fn split(kernel: &Kernel, active: &[&str]) -> Result<Split> {
    split_with(kernel, active, &Options::default())
}

/// Like [`split()`], with options.
pub fn split_with(kernel: &Kernel, active: &[&str], options: &Options) -> Result<Split> {
    let module = prepare::prepare(kernel, Direction::Split)?;
    let (tape_words, words_at_launch) = split::record(&module)?;
    let forward = finish(module)?;

    let module = prepare::prepare(kernel, Direction::Split)?;
    let shadows = Shadows::add_params(&module, active, Direction::Split)?;
    let linear = linearize::linearize(&shadows)?;
    let written = memory::written_buffers(shadows.kernel, &linear);
    shadows.require_output(&written)?;
    split::play_back(shadows.kernel, &linear)?;
    backward::transpose(&plan::Plan::new(shadows.kernel, linear, options), &written);
    Ok(Split { forward, reverse: finish(module)?, tape_words, words_at_launch })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    Forward,
    Reverse,
    /// The second kernel of split mode.
    Split,
}

fn finish(mut module: Module) -> Result<Kernel> {
    let tidy = prepare::TIDY_BRANCHES;
    module.run_passes(&format!(
        "function(unreachableblockelim,mem2reg,instsimplify,early-cse,adce,{tidy})"
    ))?;
    Ok(Kernel::new(module)?)
}

fn refusal(kind: ErrorKind, inst: Inst<'_>, problem: &str, remedy: &str) -> Error {
    Diagnostic::new(kind, inst, problem, remedy).into()
}
