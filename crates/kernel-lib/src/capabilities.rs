//! What a target's arithmetic can do.

/// What a target does in hardware. Whatever it lacks is expanded into operations that it has.
///
/// The default is the least that any target offers: 32-bit integers and `float` arithmetic.
///
/// ```
/// let mut sse2 = kernel_lib::Capabilities::default();
/// sse2.f64 = true;
/// sse2.i64 = true;
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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
}
