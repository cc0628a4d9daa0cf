//! Numbers of about 106 bits, each the unevaluated sum of two doubles.
//!
//! The operations follow Dekker, "A floating-point technique for extending the available
//! precision" (1971). They expect finite values that are far from overflow and underflow.

use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug)]
pub(super) struct Wide {
    /// The double that is nearest to the number.
    pub(super) high: f64,
    pub(super) low: f64,
}

pub(super) const PI: Wide = Wide { high: std::f64::consts::PI, low: 1.224_646_799_147_353_2e-16 };
pub(super) const LN_2: Wide =
    Wide { high: std::f64::consts::LN_2, low: 2.319_046_813_846_299_6e-17 };

pub(super) fn wide(high: f64) -> Wide {
    Wide { high, low: 0.0 }
}

fn exact_sum(a: f64, b: f64) -> Wide {
    let high = a + b;
    let from_b = high - a;
    Wide { high, low: (a - (high - from_b)) + (b - from_b) }
}

impl Wide {
    /// The number times 2 to the `exponent`.
    pub(super) fn scaled(self, exponent: i32) -> Self {
        Self { high: super::scale(self.high, exponent), low: super::scale(self.low, exponent) }
    }

    pub(super) fn abs(self) -> Self {
        if self.high < 0.0 { -self } else { self }
    }

    pub(super) fn sqrt(self) -> Self {
        let root = wide(self.high.sqrt());
        if root.high == 0.0 { root } else { root + (self - root * root) / (root * 2.0) }
    }

    /// Sums `next(previous term, n)` for n = 1, 2, … onto this first term, until they vanish.
    pub(super) fn series(self, mut next: impl FnMut(Self, f64) -> Self) -> Self {
        let (mut sum, mut term, mut n) = (self, self, 0.0);
        while term.high.abs() > sum.high.abs() * 1e-34 {
            n += 1.0;
            term = next(term, n);
            sum = sum + term;
        }
        sum
    }
}

impl From<f64> for Wide {
    fn from(high: f64) -> Self {
        wide(high)
    }
}

impl Neg for Wide {
    type Output = Self;
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl<T: Into<Wide>> Add<T> for Wide {
    type Output = Self;
    fn add(self, other: T) -> Self {
        let other = other.into();
        let (highs, lows) = (exact_sum(self.high, other.high), exact_sum(self.low, other.low));
        let sum = exact_sum(highs.high, highs.low + lows.high);
        exact_sum(sum.high, sum.low + lows.low)
    }
}

impl<T: Into<Wide>> Sub<T> for Wide {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl<T: Into<Wide>> Mul<T> for Wide {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let high = self.high * other.high;
        let error = self.high.mul_add(other.high, -high);
        exact_sum(high, error + (self.high * other.low + self.low * other.high))
    }
}

impl<T: Into<Wide>> Div<T> for Wide {
    type Output = Self;
    fn div(self, other: T) -> Self {
        let other = other.into();
        let first = self.high / other.high;
        let rest = self - other * first;
        let second = rest.high / other.high;
        exact_sum(first, second) + (rest - other * second).high / other.high
    }
}
