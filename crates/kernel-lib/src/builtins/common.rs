//! OpenCL's common functions of floats: clamping, blending and angles.

use std::f64::consts::PI;

use ir_core::{Builder, FloatPredicate, Value};

/// `y` if `y < x`, and otherwise `x`. Unlike [`Builder::min`], which ignores a NaN, this is one
/// instruction on x86.
pub fn min<'m>(b: &Builder<'m>, x: Value<'m>, y: Value<'m>) -> Value<'m> {
    b.select(b.lt(y, x), y, x)
}

/// `y` if `y > x`, and otherwise `x`. See [`min`].
pub fn max<'m>(b: &Builder<'m>, x: Value<'m>, y: Value<'m>) -> Value<'m> {
    b.select(b.gt(y, x), y, x)
}

/// `fmin(fmax(x, low), high)`, so a NaN becomes `low`.
pub fn clamp<'m>(b: &Builder<'m>, x: Value<'m>, low: Value<'m>, high: Value<'m>) -> Value<'m> {
    b.min(b.max(x, low), high)
}

/// `x + (y - x) * amount`.
pub fn mix<'m>(b: &Builder<'m>, x: Value<'m>, y: Value<'m>, amount: Value<'m>) -> Value<'m> {
    b.mad(b.sub(y, x), amount, x)
}

/// 0 if `x < edge`, and otherwise 1.
pub fn step<'m>(b: &Builder<'m>, edge: Value<'m>, x: Value<'m>) -> Value<'m> {
    b.select(b.lt(x, edge), x.ty().zero(), 1.0)
}

/// 0 up to `low`, 1 from `high` on, and Hermite's cubic between them.
pub fn smoothstep<'m>(b: &Builder<'m>, low: Value<'m>, high: Value<'m>, x: Value<'m>) -> Value<'m> {
    let t = b.div(b.sub(x, low), b.sub(high, low));
    let t = clamp(b, t, t.ty().zero(), t.ty().const_float(1.0));
    b.mul(b.mul(t, t), b.mad(t, -2.0, 3.0))
}

/// 1 or -1 by the sign of `x`. A zero stays as it is, and a NaN gives 0.
pub fn sign<'m>(b: &Builder<'m>, x: Value<'m>) -> Value<'m> {
    let unit = super::float::copysign(b, x.ty().const_float(1.0), x);
    let rest = b.select(b.eq(x, 0.0), x, 0.0);
    b.select(b.fcmp(FloatPredicate::One, x, 0.0), unit, rest)
}

/// An angle in radians, as degrees.
pub fn degrees<'m>(b: &Builder<'m>, radians: Value<'m>) -> Value<'m> {
    b.mul(radians, 180.0 / PI)
}

/// An angle in degrees, as radians.
pub fn radians<'m>(b: &Builder<'m>, degrees: Value<'m>) -> Value<'m> {
    b.mul(degrees, PI / 180.0)
}
