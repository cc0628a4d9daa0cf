//! Exponentials, logarithms and circular functions in double-double, from their series.

use std::sync::LazyLock;

use num_bigint::BigInt;

use super::double_double::{LN_2, PI, Wide, wide};
use super::{scale, split};

pub(super) fn exp(x: Wide) -> Wide {
    if x.high.abs() > 800.0 {
        return wide(x.high.exp());
    }
    let twos = (x.high / LN_2.high).round();
    (expm1(x - LN_2 * twos) + 1.0).scaled(twos as i32)
}

pub(super) fn expm1(x: Wide) -> Wide {
    if x.high.abs() < 0.5 { x.series(|term, n| term * x / (n + 1.0)) } else { exp(x) - 1.0 }
}

/// For positive `x`.
pub(super) fn ln(x: Wide) -> Wide {
    let (fraction, exponent) = split(x.high);
    let exponent = exponent - i32::from(fraction < 0.7);
    ln1p(x.scaled(-exponent) - 1.0) + LN_2 * f64::from(exponent)
}

/// For `x` above -1.
pub(super) fn ln1p(x: Wide) -> Wide {
    if x.high.abs() > 0.5 {
        return ln(x + 1.0);
    }
    let ratio = x / (x + 2.0);
    odd_series(ratio, ratio * ratio) * 2.0
}

/// The sum of `x * step^n / (2n + 1)`: atanh for a step of x², and atan for -x².
fn odd_series(x: Wide, step: Wide) -> Wide {
    x.series(|term, n| term * step * (2.0 * n - 1.0) / (2.0 * n + 1.0))
}

/// For finite arguments that are not both zero.
pub(super) fn atan2(y: Wide, x: Wide) -> Wide {
    let exponent = split(y.high.abs().max(x.high.abs())).1;
    let (rise, run) = (y.abs().scaled(-exponent), x.abs().scaled(-exponent));
    let acute = if rise.high > run.high { PI * 0.5 - atan(run / rise) } else { atan(rise / run) };
    let angle = if x.high.is_sign_negative() { PI - acute } else { acute };
    if y.high.is_sign_negative() { -angle } else { angle }
}

/// For `x` from 0 to 1.
fn atan(x: Wide) -> Wide {
    let halve = |x: Wide| x / ((x * x + 1.0).sqrt() + 1.0);
    let small = halve(halve(x));
    odd_series(small, -(small * small)) * 4.0
}

/// An angle: whole quarter turns, and at most an eighth of a turn more or less.
#[derive(Clone, Copy)]
pub(super) struct Angle {
    quarters: i64,
    radians: Wide,
}

/// Enough bits of 2/π to reduce the largest double, with [`FRACTION_BITS`] to spare.
const PRECISION: u32 = 1400;
const FRACTION_BITS: u32 = 240;

/// 2/π times 2 to the [`PRECISION`], by Machin's formula.
static TWO_OVER_PI: LazyLock<BigInt> = LazyLock::new(|| {
    let one = BigInt::from(1) << (PRECISION + 32);
    let acot = |x: i32| -> BigInt {
        let powers = std::iter::successors(Some(&one / x), |power| Some(power / (-x * x)));
        let terms = powers.take_while(|power| power.bits() > 0).zip((1..).step_by(2));
        terms.map(|(power, odd): (_, i32)| power / odd).sum()
    };
    (&one << (PRECISION + 1)) / (acot(5) * 16 - acot(239) * 4)
});

impl Angle {
    pub(super) fn from_radians(x: f64) -> Self {
        if x.abs() < 0.75 {
            return Self { quarters: 0, radians: wide(x) };
        }
        let (fraction, exponent) = split(x);
        let dropped = (PRECISION + 53 - FRACTION_BITS) as i32 - exponent;
        let turned = (&*TWO_OVER_PI * scale(fraction, 53) as i64) >> dropped;
        let whole = (&turned + (BigInt::from(1) << (FRACTION_BITS - 1))) >> FRACTION_BITS;
        let rest = turned - (&whole << FRACTION_BITS);
        let digits = rest.iter_u32_digits().collect::<Vec<_>>().into_iter();
        let size = digits.rfold(wide(0.0), |high, digit| high.scaled(32) + f64::from(digit));
        let radians = size.scaled(-(FRACTION_BITS as i32) - 1) * PI;
        Self {
            quarters: i64::from(whole.bit(0)) + 2 * i64::from(whole.bit(1)),
            radians: if rest < BigInt::ZERO { -radians } else { radians },
        }
    }

    /// π times `x`.
    pub(super) fn from_half_turns(x: f64) -> Self {
        let within_turn = x % 2.0;
        let quarters = (within_turn * 2.0).round();
        Self { quarters: quarters as i64, radians: PI * (within_turn - quarters / 2.0) }
    }

    pub(super) fn sin(self) -> Wide {
        let (x, is_cosine) = (self.radians, self.quarters & 1 == 1);
        let (first, power) = if is_cosine { (wide(1.0), 0.0) } else { (x, 1.0) };
        let step = -(x * x);
        let sum =
            first.series(|term, n| term * step / ((2.0 * n + power - 1.0) * (2.0 * n + power)));
        if self.quarters & 2 == 0 { sum } else { -sum }
    }

    pub(super) fn cos(self) -> Wide {
        Self { quarters: self.quarters + 1, ..self }.sin()
    }

    pub(super) fn tan(self) -> Wide {
        self.sin() / self.cos()
    }
}
