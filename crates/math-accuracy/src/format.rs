//! The types of arguments and results. On the host, each value is held in an `f64`.

use ir_core::{Module, Type};

/// A type of lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// `half`
    Half,
    /// `float`
    Float,
    /// `double`
    Double,
    /// `int`
    Int,
}

/// `2^exponent`, for any exponent of a finite `f64`.
pub(crate) fn two_to(exponent: i32) -> f64 {
    let normal = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    normal(exponent / 2) * normal(exponent - exponent / 2)
}

impl Format {
    /// The floating-point formats.
    pub const FLOATS: [Self; 3] = [Self::Float, Self::Double, Self::Half];

    /// The name in OpenCL C.
    pub fn name(self) -> &'static str {
        ["half", "float", "double", "int"][self as usize]
    }

    pub(crate) fn bytes(self) -> usize {
        [2, 4, 8, 4][self as usize]
    }

    pub(crate) fn fraction_bits(self) -> i32 {
        [10, 23, 52, 52][self as usize]
    }

    pub(crate) fn max_exponent(self) -> i32 {
        [15, 127, 1023, 1023][self as usize]
    }

    /// The exponent of the last bit of a number with this exponent.
    pub(crate) fn ulp_exponent(self, exponent: i32) -> i32 {
        exponent.clamp(1 - self.max_exponent(), self.max_exponent()) - self.fraction_bits()
    }

    pub(crate) fn ty(self, module: &Module) -> Type<'_> {
        if self == Self::Int { module.i32() } else { module.float(self.bytes() as u32 * 8) }
    }

    /// The nearest value of the format, or the even one of two.
    pub fn round(self, value: f64) -> f64 {
        match self {
            Self::Double => value,
            Self::Float => f64::from(value as f32),
            Self::Int => f64::from(value as i32),
            Self::Half if value.abs() >= 65520.0 => value * f64::INFINITY,
            Self::Half => (value / half_ulp(value)).round_ties_even() * half_ulp(value),
        }
    }

    /// The bits of a value of the format.
    pub(crate) fn encode(self, value: f64) -> u64 {
        let sign = u64::from(value.is_sign_negative()) << 15;
        match self {
            Self::Double => value.to_bits(),
            Self::Float => (value as f32).to_bits().into(),
            Self::Int => (value as i32).cast_unsigned().into(),
            Self::Half if value.is_nan() => sign | 0x7e00,
            Self::Half if value.is_infinite() => sign | 0x7c00,
            Self::Half => {
                let binade = (half_ulp(value).to_bits() >> 52) - (1023 - 24);
                sign | ((binade << 10) + (value.abs() / half_ulp(value)) as u64)
            }
        }
    }

    /// The value that the low bits stand for.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Float => f32::from_bits(bits as u32).into(),
            Self::Int => (bits as i32).into(),
            Self::Half => {
                let size = match ((bits >> 10) as i32 & 31, (bits & 0x3ff) as f64) {
                    (0, fraction) => fraction * two_to(-24),
                    (31, 0.0) => f64::INFINITY,
                    (31, _) => f64::NAN,
                    (exponent, fraction) => (1024.0 + fraction) * two_to(exponent - 25),
                };
                if bits & 0x8000 == 0 { size } else { -size }
            }
        }
    }
}

fn half_ulp(value: f64) -> f64 {
    two_to(Format::Half.ulp_exponent((value.abs().to_bits() >> 52) as i32 - 1023))
}
