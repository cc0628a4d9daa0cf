//! What a target's arithmetic can do.

use ir_core::{Builder, Value};

/// What a target does in hardware. Whatever it lacks is expanded into operations that it has.
///
/// The default is the least that any target offers: 32-bit integers and `float` arithmetic.
///
/// ```
/// let mut sse2 = kernel_lib::Capabilities::default();
/// sse2.f64 = true;
/// sse2.i64 = true;
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Capabilities {
    /// It has `double` arithmetic.
    pub f64: bool,
    /// It has 64-bit integers.
    pub i64: bool,
    /// It has fused multiply-add.
    pub fma: bool,
    /// It has instructions for `floor`, `ceil`, `trunc` and `roundeven`.
    pub rounding: bool,
    /// It converts between `half` and `float`.
    pub half_conversions: bool,
    /// Emits the instructions that it has for the steps of math functions.
    #[doc(hidden)]
    pub primitives: Option<EmitPrimitive>,
}

impl Capabilities {
    /// Those of a target that lacks nothing.
    pub fn full() -> Self {
        Self {
            f64: true,
            i64: true,
            fma: true,
            rounding: true,
            half_conversions: true,
            primitives: None,
        }
    }
}

/// Emits a [`Primitive`] on `float` or `double` arguments with any number of lanes, or emits
/// nothing and gives `None`. Neither that choice nor a lane's result may depend on the lane count.
pub type EmitPrimitive = for<'m> fn(&Builder<'m>, Primitive, &[Value<'m>]) -> Option<Value<'m>>;

/// A step of a math function that some processors do in one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Primitive {
    /// `1/√x` with a relative error below 2^-14, for subnormals too. Zeros, infinity and negative
    /// numbers give what `rsqrt` does.
    RsqrtEstimate,
    /// `x·2^⌊n⌋`, rounded once, where `n` is a finite float.
    Scale,
    /// `⌊log₂|x|⌋` as a float: C's `logb`.
    Exponent,
    /// `x`, scaled by a power of two into [0.75, 1.5). It is ±1 for zeros and +∞, and NaN for
    /// negative numbers.
    Mantissa,
    /// The entry that the low four bits of the first argument pick from the second, which is a
    /// constant vector of 16 lanes whatever the first has. It must not touch memory by lane.
    Lookup,
}
