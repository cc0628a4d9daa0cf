//! What the user can say about a whole module.

use std::fmt;
use std::sync::Arc;

use crate::Diagnostic;

/// Settings for all the derivatives of a module. Functions and globals are given by name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Turns on [`Request::strong_zero`](crate::Request::strong_zero) everywhere.
    pub strong_zero: bool,
    /// Turns on [`Request::runtime_activity`](crate::Request::runtime_activity) everywhere.
    pub runtime_activity: bool,
    /// What happens to a derivative that is not finite.
    pub sanitize: Sanitize,
    /// Functions and globals through which no derivative flows.
    pub inactive: Vec<String>,
    /// Further facts about functions and globals.
    pub rules: Vec<Rule>,
    /// Decides what becomes of an instruction that cannot be differentiated.
    pub on_error: Option<ErrorHandler>,
    /// Is told of what is costly or needs care in a derivative.
    pub on_warning: Option<crate::WarningHandler>,
}

/// What happens when a rule gives an infinity or a NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "SanitizeDerivatives")]
pub enum Sanitize {
    /// It flows on.
    #[default]
    Off,
    /// It becomes zero.
    Zero,
    /// The program prints the operation's source line and aborts.
    Abort,
}

/// A fact that the IR does not show. A module can also register each of these itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's description covers its fields")]
pub enum Rule {
    /// In forward mode, `forward` stands for `function`. It takes each float and pointer followed
    /// by its shadow, and returns the tangent, or the value and the tangent.
    Forward { function: String, forward: String },
    /// In reverse mode, `augmented` and `reverse` stand for `function`. Both take each pointer
    /// followed by its shadow. The first returns a tape, the value, or both. The second also takes
    /// the result's adjoint and the tape, and returns the adjoints of the floats.
    #[doc(alias = "hasCustomRuleMetadata")]
    Reverse { function: String, augmented: String, reverse: String },
    /// `function` has the derivative of the math function `like`, such as `log1p`.
    Like { function: String, like: String },
    /// `allocate` returns as many new bytes as its argument at `size` says, and `free` releases
    /// the block that is its argument at `block`.
    #[doc(alias("getAllocationIndexFromCall", "getDeallocatorFnFromCall"))]
    #[doc(alias = "getDeallocationIndicesFromCall")]
    Allocator { allocate: String, size: usize, free: String, block: usize },
    /// The derivatives of the variable `global` are in the variable `shadow`.
    Shadow { global: String, shadow: String },
}

/// What becomes of an instruction that cannot be differentiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// The diagnostic is returned as an error.
    Fail,
    /// The instruction carries no derivative.
    TreatAsConstant,
    /// The program prints the diagnostic and aborts, if it ever gets there.
    AbortAtRunTime,
}

/// A function that is asked about each instruction that cannot be differentiated.
///
/// ```
/// use ad_utils::{ErrorHandler, Options, Recovery};
///
/// let mut options = Options::default();
/// options.on_error = Some(ErrorHandler::new(|diagnostic| {
///     eprintln!("warning: {diagnostic}");
///     Recovery::AbortAtRunTime
/// }));
/// ```
#[derive(Clone)]
#[doc(alias = "CustomErrorHandler")]
pub struct ErrorHandler(pub(crate) Arc<dyn Fn(&Diagnostic) -> Recovery + Send + Sync>);

impl ErrorHandler {
    /// Wraps a closure.
    pub fn new(handler: impl Fn(&Diagnostic) -> Recovery + Send + Sync + 'static) -> Self {
        Self(Arc::new(handler))
    }
}

impl fmt::Debug for ErrorHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ErrorHandler")
    }
}
