//! Numbers of about 106 bits, each the sum of two `f64` (Dekker, 1971).

use std::ops::{Add, Div, Mul, Neg, Sub};

/// `high + low`, where `low` is within half an ulp of `high`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Real {
    pub(crate) high: f64,
    pub(crate) low: f64,
}

pub(crate) const ZERO: Real = real(0.0);
pub(crate) const ONE: Real = real(1.0);

pub(crate) const fn real(high: f64) -> Real {
    Real { high, low: 0.0 }
}

impl From<f64> for Real {
    fn from(value: f64) -> Self {
        real(value)
    }
}

fn exact_sum(a: f64, b: f64) -> Real {
    let high = a + b;
    let from_b = high - a;
    Real { high, low: (a - (high - from_b)) + (b - from_b) }
}

impl Neg for Real {
    type Output = Self;
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl<T: Into<Real>> Add<T> for Real {
    type Output = Self;
    fn add(self, other: T) -> Self {
        let other = other.into();
        let sum = exact_sum(self.high, other.high);
        exact_sum(sum.high, sum.low + (self.low + other.low))
    }
}

impl<T: Into<Real>> Sub<T> for Real {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        self.add(other.into().neg())
    }
}

impl<T: Into<Real>> Mul<T> for Real {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let high = self.high * other.high;
        let cross = self.high * other.low + self.low * other.high;
        exact_sum(high, self.high.mul_add(other.high, -high) + cross)
    }
}

impl<T: Into<Real>> Div<T> for Real {
    type Output = Self;
    fn div(self, other: T) -> Self {
        let other = other.into();
        let high = self.high / other.high;
        exact_sum(high, (self - other * high).high / other.high)
    }
}
