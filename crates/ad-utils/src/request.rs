//! What to differentiate, and how.

/// The sorts of derived function. [`Request`] gives each one's parameters and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "DerivativeMode")]
pub enum Mode {
    /// Carries tangents from the inputs to the outputs.
    Forward,
    /// Runs the function, and then carries adjoints from the outputs back to the inputs.
    Reverse,
    /// Two functions: one runs the function and gives a tape, and the other takes that tape and
    /// carries adjoints back.
    SplitReverse,
    /// Two functions: one runs the function and gives a tape, and the other takes that tape and
    /// carries tangents forward, without any of the function's own effects.
    SplitForward,
    /// Carries bounds on relative rounding error from the inputs to the outputs.
    ErrorEstimate,
    /// Takes no derivative: makes `width` calls at once, on vectors where they take one path. None
    /// of them may write, through an argument of its own, what another uses.
    Batch,
}

impl Mode {
    pub(crate) fn is_reverse(self) -> bool {
        matches!(self, Self::Reverse | Self::SplitReverse)
    }

    pub(crate) fn is_split(self) -> bool {
        matches!(self, Self::SplitReverse | Self::SplitForward)
    }
}

/// The part that a parameter or a result plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias("DIFFE_TYPE", "BATCH_TYPE"))]
pub enum Activity {
    /// No derivative is taken with respect to it. In a batch, all calls share it.
    Constant,
    /// It comes with shadows: a float's tangents, or pointers to memory of the same shape that
    /// holds the derivatives. In a batch, each call has its own.
    Duplicated,
    /// In reverse mode, a value that holds floats. A parameter's adjoint is returned, and a
    /// result's is passed in as the seed.
    Active,
}

impl Activity {
    /// The part that a value of type `ty` plays unless the user says otherwise.
    #[doc(alias = "whatType")]
    pub fn default_for(ty: ir_core::Type<'_>, mode: Mode) -> Self {
        use crate::analysis::layout::{holds_float, holds_pointer};
        match (holds_pointer(ty), holds_float(ty)) {
            _ if mode == Mode::Batch && !ty.is_void() => Self::Duplicated,
            (false, false) => Self::Constant,
            (false, true) if mode.is_reverse() => Self::Active,
            _ => Self::Duplicated,
        }
    }
}

/// A function to derive from another.
///
/// Each derived function has the C convention and returns nothing. Its parameters are:
///
/// 1. the function's own, each [`Duplicated`](Activity::Duplicated) one followed by `width`
///    shadows (in a batch, replaced by `width` values);
/// 2. in a reverse sweep, `width` seeds if the result is [`Active`](Activity::Active);
/// 3. in the second function of a split mode, the tape;
/// 4. a pointer to a struct that receives the results.
///
/// That struct holds, in this order and where they apply: the tape; the function's own result, if
/// `primal_result` is set; the `width` shadows of a duplicated result; and `width` adjoints for
/// each active parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "ReturnType")]
pub struct Request {
    /// The name of the function to differentiate.
    pub function: String,
    /// What to make of it.
    pub mode: Mode,
    /// The number of derivatives that are carried at once.
    pub width: u32,
    /// The part that each parameter plays. Those left out get [`Activity::default_for`].
    pub params: Vec<Activity>,
    /// The part that the result plays, or `None` for the default.
    pub result: Option<Activity>,
    /// Whether the function's own result is among the results.
    pub primal_result: bool,
    /// Whether a zero derivative times an infinite or NaN partial is zero.
    #[doc(alias("checkedMul", "checkedDiv"))]
    pub strong_zero: bool,
    /// Whether a shadow that equals its own pointer means "constant", which is checked at run time.
    pub runtime_activity: bool,
    /// Whether the second function of a split mode leaves the tape for another use.
    pub keep_tape: bool,
}

impl Request {
    /// A request of width 1, with the default activities.
    pub fn new(function: impl Into<String>, mode: Mode) -> Self {
        Self {
            function: function.into(),
            mode,
            width: 1,
            params: Vec::new(),
            result: None,
            primal_result: false,
            strong_zero: false,
            runtime_activity: false,
            keep_tape: false,
        }
    }
}

/// The names of the functions that were made for a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Derived {
    /// The function that computes derivatives.
    pub derivative: String,
    /// In a split mode, the function that runs first and gives the tape.
    pub augmented: Option<String>,
}
