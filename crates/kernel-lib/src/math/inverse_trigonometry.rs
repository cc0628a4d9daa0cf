//! Arc sine, arc cosine and arc tangent, in radians or in half turns.

use std::f64::consts::FRAC_1_PI;

use super::coefficients::{ASIN, ATAN, PI};
use super::lanes::{Float, Mask};

/// What a result is measured in.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Radians,
    HalfTurns,
}

impl Unit {
    fn convert(self, radians: Float<'_>) -> Float<'_> {
        match self {
            Self::Radians => radians,
            Self::HalfTurns => radians * FRAC_1_PI,
        }
    }

    /// So many half turns, less `angle`.
    fn complement(self, half_turns: f64, angle: Float<'_>) -> Float<'_> {
        let pi = angle.numbers(&PI);
        match self {
            Self::Radians => half_turns * pi[0] - (angle - half_turns * pi[1]),
            Self::HalfTurns => half_turns - angle,
        }
    }
}

pub(super) fn asin(x: Float<'_>, unit: Unit) -> Float<'_> {
    let (steep, angle) = folded_arc_sine(x, unit);
    steep.select(unit.complement(0.5, angle + angle), angle).copysign(x)
}

pub(super) fn acos(x: Float<'_>, unit: Unit) -> Float<'_> {
    let (steep, angle) = folded_arc_sine(x, unit);
    let twice = angle + angle;
    let near_end = x.lt(0.0).select(unit.complement(1.0, twice), twice);
    steep.select(near_end, unit.complement(0.5, angle.copysign(x)))
}

pub(super) fn atan(x: Float<'_>, unit: Unit) -> Float<'_> {
    let size = x.abs();
    let angle = unit.convert(size.at_most(1.0 / size).odd_polynomial(&ATAN));
    size.gt(1.0).select(unit.complement(0.5, angle), angle).copysign(x)
}

pub(super) fn atan2<'a>(y: Float<'a>, x: Float<'a>, unit: Unit) -> Float<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let steep = rise.gt(run);
    let slope = steep.select(run, rise) / steep.select(rise, run);
    // Two zeros have the slope 0, and two infinities 1.
    let slope = rise.eq(run).select(run.eq(0.0).select(run, 1.0), slope);
    let angle = unit.convert(slope.odd_polynomial(&ATAN));
    let flat = x.bits().lt(0).select(unit.complement(1.0, angle), angle);
    steep.select(unit.complement(0.5, angle.copysign(x)), flat).copysign(y)
}

/// Whether `|x|` is above ½, and then half of `acos|x|`. Otherwise, `asin|x|`.
fn folded_arc_sine(x: Float<'_>, unit: Unit) -> (Mask<'_>, Float<'_>) {
    let size = x.abs();
    let steep = size.gt(0.5);
    let square = steep.select(size.mad(-0.5, 0.5), size * size);
    let sine = steep.select(square.sqrt(), size);
    (steep, unit.convert((sine * square).mad(square.polynomial(&ASIN), sine)))
}
