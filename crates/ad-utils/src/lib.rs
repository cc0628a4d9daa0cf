//! Automatic differentiation of LLVM IR from clang, rustc or any other front end.
//!
//! [`differentiate`] replaces a module's calls of `__enzyme_autodiff` and its kin, as Enzyme does.
//! [`derive()`] adds the derivative of a named function, for a JIT to call. [`analysis`] and
//! [`describe`] show the type and activity analyses that both rest on. [`kernel`] differentiates
//! whole kernels.
//!
//! But for the limits in the manual, a derivative is right or refused:
//! whatever would lose one is an [`Error`] that names the
//! instruction, its source line and a remedy.
//!
//! ```
//! let mut module = ir_core::Module::parse("square.ll", "
//!     declare double @__enzyme_autodiff(ptr, ...)
//!     define double @square(double %x) {
//!         %y = fmul double %x, %x
//!         ret double %y }
//!     define double @slope(double %x) {
//!         %dx = call double (ptr, ...) @__enzyme_autodiff(ptr @square, double %x)
//!         ret double %dx }")?;
//! ad_utils::differentiate(&mut module, &ad_utils::Options::default())?;
//! assert!(module.function("__enzyme_autodiff").is_none());
//! # Ok::<(), ad_utils::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod analysis;
mod error;
mod generate;
mod jobs;
pub mod julia;
pub mod kernel;
mod known;
mod library;
mod options;
mod prepare;
mod protocol;
mod registry;
mod request;
mod rules;
mod runtime;
mod signature;
mod warning;

use ir_core::Module;

pub use error::{Diagnostic, Error, ErrorKind, Result};
pub use options::{ErrorHandler, Options, Recovery, Rule, Sanitize};
pub use request::{Activity, Derived, Mode, Request};
pub use warning::{Warning, WarningHandler, WarningKind};

/// What only tests and tools need. Nothing here is part of the stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::rules::OpRule;
}

use jobs::Jobs;
use registry::Registry;
use signature::Part;

/// Recomputing a value and cutting a graph both recurse as deep as the input's longest chain.
const STACK_BYTES: usize = 1 << 30;

/// Replaces each `__enzyme_*` call in `module` by a call of the derivative that it asks for.
///
/// The module's other code is left as it is. After an error, all of it is.
pub fn differentiate(module: &mut Module, options: &Options) -> Result<()> {
    *module = transform(module, &[], options, None)?.0;
    Ok(())
}

/// Like [`differentiate`], and also adds an external function for each of `requests`.
///
/// ```
/// use ad_utils::{Mode, Options, Request};
///
/// let mut module = ir_core::Module::parse("cube.ll", "define double @cube(double %x) {
///     %square = fmul double %x, %x
///     %cube = fmul double %square, %x
///     ret double %cube }")?;
/// let request = Request::new("cube", Mode::Reverse);
/// let derived = ad_utils::derive(&mut module, &[request], &Options::default())?;
/// let gradient = module.function(&derived[0].derivative).unwrap();
/// // It takes x, the seed, and where to put the adjoint of x.
/// assert_eq!(gradient.function_type().to_string(), "void (double, double, ptr)");
/// # Ok::<(), ad_utils::Error>(())
/// ```
pub fn derive(
    module: &mut Module,
    requests: &[Request],
    options: &Options,
) -> Result<Vec<Derived>> {
    let derived;
    (*module, derived) = transform(module, requests, options, None)?;
    Ok(derived)
}

/// Prints the [`analysis`] of each `__enzyme_*` call in `module` and of each of `requests`, made
/// after inlining and simplification. It ends with the first derivative that cannot be made.
///
/// ```
/// use ad_utils::{Mode, Options, Request};
///
/// let module = ir_core::Module::parse("f.ll", "define double @f(ptr %p) {
///     %x = load double, ptr %p
///     ret double %x }")?;
/// let text = ad_utils::describe(&module, &[Request::new("f", Mode::Reverse)], &Options::default())?;
/// assert!(text.contains("active, never overwritten"));
/// # Ok::<(), ad_utils::Error>(())
/// ```
pub fn describe(module: &Module, requests: &[Request], options: &Options) -> Result<String> {
    let mut text = String::new();
    match transform(module, requests, options, Some(&mut text)) {
        Err(Error::At(_)) if text.contains("\nproblem: ") => Ok(text),
        outcome => outcome.map(|_| text),
    }
}

fn transform(
    module: &Module,
    requests: &[Request],
    options: &Options,
    reports: Option<&mut String>,
) -> Result<(Module, Vec<Derived>)> {
    ir_core::internal::refuse_newer_llvm(module)?;
    let mut module = module.try_clone()?;
    let work = move || {
        let (registry, mut jobs) = (Registry::new(&module, options)?, Jobs::default());
        prepare::freeze(&module);
        protocol::replace_calls(&mut module, &mut jobs, options)?;
        let mut derived = Vec::new();
        for request in requests {
            let request = signature::complete(&module, request, options)?;
            let split = request.mode.is_split();
            let mut export = |part| jobs.declare(&module, &request, part).map(|f| jobs.export(f));
            derived.push(Derived {
                derivative: export(if split && request.keep_tape {
                    Part::Repeatable
                } else {
                    Part::Derivative
                })?,
                augmented: split.then(|| export(Part::Augmented)).transpose()?,
            });
        }
        jobs.run(&mut module, &registry, options, reports)?;
        protocol::remove_leftovers(&module);
        prepare::thaw_all(&module);
        module.sweep();
        module.verify()?;
        Ok((module, derived))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread
            .map_err(|error| ir_core::Error::Llvm(format!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
