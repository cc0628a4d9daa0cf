//! The GNU C library's math, in `double` and in binary128.

#![expect(unsafe_code, reason = "this module wraps the C library")]

use std::arch::asm;
use std::arch::x86_64::__m128i;
use std::ffi::c_int;

/// A number in a precision above the one under test.
pub(crate) trait Real: Copy {
    fn of(value: f64) -> Self;
    /// Exact if it fits, and otherwise within an ulp.
    fn to_f64(self) -> f64;
    /// The exponent of the leading bit: `i32::MIN` for zero and `i32::MAX` if it is not finite.
    fn exponent(self) -> i32;
    fn scale(self, exponent: i32) -> Self;
    fn times(self, other: Self) -> Self;
    fn over(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    /// The C function of this name. One of a single argument ignores `y`.
    fn function(name: &str) -> Option<fn(Self, Self) -> Self>;
}

/// The bits of a binary128 number.
#[derive(Clone, Copy)]
pub(crate) struct Quad(u128);

/// Calls a function of binary128 numbers and perhaps an `int`, which stable Rust cannot declare.
macro_rules! call_quad {
    ($name:ident, $numbers:expr, $int:expr) => {{
        unsafe extern "C" {
            fn $name();
        }
        let [mut x, y, z] = $numbers.map(|Quad(bits)| bytemuck::cast::<u128, __m128i>(bits));
        let int: c_int = $int;
        // SAFETY: the System V ABI passes these in xmm0 to xmm2 and edi, and the result in xmm0.
        // The functions take no pointer, and the stack is aligned for a call.
        unsafe {
            asm!("call {}", in(reg) $name as unsafe extern "C" fn(), inout("xmm0") x,
                in("xmm1") y, in("xmm2") z, in("edi") int, clobber_abi("C"));
        }
        Quad(bytemuck::cast(x))
    }};
}

macro_rules! functions {
    (unary: $($one:ident $quad_one:ident)*; binary: $($two:ident $quad_two:ident)*) => {
        #[link(name = "m")]
        unsafe extern "C" {
            $(safe fn $one(x: f64) -> f64;)*
            $(safe fn $two(x: f64, y: f64) -> f64;)*
        }

        fn double_function(name: &str) -> Option<fn(f64, f64) -> f64> {
            match name {
                $(stringify!($one) => Some(|x, _| $one(x)),)*
                $(stringify!($two) => Some(|x, y| $two(x, y)),)*
                _ => None,
            }
        }

        fn quad_function(name: &str) -> Option<fn(Quad, Quad) -> Quad> {
            match name {
                $(stringify!($one) => Some(|x, y| call_quad!($quad_one, [x, y, y], 0)),)*
                $(stringify!($two) => Some(|x, y| call_quad!($quad_two, [x, y, y], 0)),)*
                _ => None,
            }
        }
    };
}

functions! {
    unary: acos acosf128 acosh acoshf128 asin asinf128 asinh asinhf128 atan atanf128 atanh atanhf128
        cbrt cbrtf128 cos cosf128 cosh coshf128 erf erff128 erfc erfcf128 exp expf128 exp2 exp2f128
        exp10 exp10f128 expm1 expm1f128 lgamma lgammaf128 log logf128 log2 log2f128 log10 log10f128
        log1p log1pf128 logb logbf128 sin sinf128 sinh sinhf128 sqrt sqrtf128 tan tanf128
        tanh tanhf128 tgamma tgammaf128;
    binary: atan2 atan2f128 fmod fmodf128 hypot hypotf128 pow powf128 remainder remainderf128
}

unsafe extern "C" {
    safe fn scalbn(x: f64, exponent: c_int) -> f64;
    safe fn ilogb(x: f64) -> c_int;
    safe fn lgamma_r(x: f64, sign: &mut c_int) -> f64;
}

/// The sign of Γ(x).
pub(crate) fn gamma_sign(x: f64) -> f64 {
    let mut sign = 0;
    lgamma_r(x, &mut sign);
    sign.into()
}

impl Real for f64 {
    fn of(value: f64) -> Self {
        value
    }

    fn to_f64(self) -> f64 {
        self
    }

    fn exponent(self) -> i32 {
        if self.is_nan() { i32::MAX } else { ilogb(self) }
    }

    fn scale(self, exponent: i32) -> Self {
        scalbn(self, exponent)
    }

    fn times(self, other: Self) -> Self {
        self * other
    }

    fn over(self, other: Self) -> Self {
        self / other
    }

    fn minus(self, other: Self) -> Self {
        self - other
    }

    fn function(name: &str) -> Option<fn(Self, Self) -> Self> {
        double_function(name)
    }
}

const QUAD_BIAS: i32 = 16383;
const QUAD_FRACTION: u32 = 112;
/// The fraction bits that binary128 has more than `f64`.
const EXTRA_BITS: u32 = QUAD_FRACTION - 52;

impl Real for Quad {
    fn of(value: f64) -> Self {
        let (exponent, fraction) = match value.exponent() {
            i32::MIN => (0, 0),
            i32::MAX => (2 * QUAD_BIAS + 1, u64::from(value.is_nan()) << 51),
            exponent => (exponent + QUAD_BIAS, value.scale(-exponent).to_bits() % (1 << 52)),
        };
        let sign = u128::from(value.is_sign_negative()) << 127;
        Self(sign | (exponent as u128) << QUAD_FRACTION | u128::from(fraction) << EXTRA_BITS)
    }

    fn to_f64(self) -> f64 {
        let fraction = self.0 % (1 << QUAD_FRACTION);
        let size = match self.exponent() {
            i32::MAX if fraction != 0 => f64::NAN,
            exponent => {
                f64::from_bits(1f64.to_bits() | (fraction >> EXTRA_BITS) as u64).scale(exponent)
            }
        };
        if self.0 >> 127 == 0 { size } else { -size }
    }

    fn exponent(self) -> i32 {
        match (self.0 >> QUAD_FRACTION) as i32 & 0x7fff {
            0 => i32::MIN,
            0x7fff => i32::MAX,
            biased => biased - QUAD_BIAS,
        }
    }

    fn scale(self, exponent: i32) -> Self {
        call_quad!(scalbnf128, [self; 3], exponent)
    }

    fn times(self, other: Self) -> Self {
        call_quad!(fmaf128, [self, other, Self::of(-0.0)], 0)
    }

    fn over(self, other: Self) -> Self {
        self.times(call_quad!(powf128, [other, Self::of(-1.0), other], 0))
    }

    fn minus(self, other: Self) -> Self {
        call_quad!(fmaf128, [other, Self::of(-1.0), self], 0)
    }

    fn function(name: &str) -> Option<fn(Self, Self) -> Self> {
        quad_function(name)
    }
}
