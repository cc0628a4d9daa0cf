//! Numbers of any of OpenCL's types, as their bits, and awkward samples of them.

use half::f16;
use ir_core::abi::ScalarType::{self, *};

pub(crate) const INTEGERS: [ScalarType; 8] = [I8, U8, I16, U16, I32, U32, I64, U64];
pub(crate) const FLOATS: [ScalarType; 3] = [F16, F32, F64];

pub(crate) fn bits_in(ty: ScalarType) -> u32 {
    8 * ty.size() as u32
}

pub(crate) fn integer_type(bits: u32, signed: bool) -> ScalarType {
    INTEGERS.into_iter().find(|&ty| bits_in(ty) == bits && ty.is_signed() == signed).unwrap()
}

pub(crate) fn truncated(ty: ScalarType, bits: u64) -> u64 {
    bits & u64::MAX >> (64 - bits_in(ty))
}

pub(crate) fn int_of(ty: ScalarType, bits: u64) -> i128 {
    let (_, greatest) = range(ty);
    let unsigned = i128::from(truncated(ty, bits));
    if unsigned > greatest { unsigned - (1 << bits_in(ty)) } else { unsigned }
}

pub(crate) fn range(ty: ScalarType) -> (i128, i128) {
    let count = 1 << bits_in(ty);
    if ty.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

pub(crate) fn saturated(ty: ScalarType, value: i128) -> i128 {
    value.clamp(range(ty).0, range(ty).1)
}

pub(crate) fn float_of(ty: ScalarType, bits: u64) -> f64 {
    match ty {
        F16 => f16::from_bits(bits as u16).into(),
        F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the float of type `ty` that is nearest to `value`.
pub(crate) fn float_bits(ty: ScalarType, value: f64) -> u64 {
    match ty {
        F16 => f16::from_f64(value).to_bits().into(),
        F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// SplitMix64 from a fixed seed.
pub(crate) fn random_bits() -> impl FnMut() -> u64 {
    let mut state = 0_u64;
    move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}

/// The few values at which any function is most likely to go wrong.
fn extremes(ty: ScalarType) -> Vec<u64> {
    let top = 1 << (bits_in(ty) - 1);
    if !ty.is_float() {
        return [0, 1, 2, top - 1, top, top + 1, !1, !0].map(|bits| truncated(ty, bits)).to_vec();
    }
    let infinity = float_bits(ty, f64::INFINITY);
    let positive = [0, 1, float_bits(ty, 1.0), infinity - 1, infinity];
    positive
        .into_iter()
        .flat_map(|bits| [bits, bits | top])
        .chain([float_bits(ty, f64::NAN)])
        .collect()
}

/// Single values: the extremes, and the neighbours of what any conversion rounds or saturates at.
pub(crate) fn singles(ty: ScalarType) -> Vec<[u64; 3]> {
    let mut values = extremes(ty);
    let powers = [7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64].map(|exponent| 1_i128 << exponent);
    let ties = [2051, 65504, 65520, (1 << 24) + 3, (1 << 53) + 3, (1 << 62) + (1 << 38)];
    let fractions = [0.5, 1.5, 2.5, 127.5, 1.0 + 0.5_f64.powi(11), 0.5_f64.powi(25), 1e-45, 3.5e38];
    let mut around = |bits: u64| values.extend([bits.wrapping_sub(1), bits, bits.wrapping_add(1)]);
    for sign in [1, -1] {
        for whole in powers.into_iter().chain(ties).map(|magnitude| sign * magnitude) {
            around(if ty.is_float() { float_bits(ty, whole as f64) } else { whole as u64 });
        }
        for fraction in fractions.into_iter().filter(|_| ty.is_float()) {
            around(float_bits(ty, sign as f64 * fraction));
        }
    }
    values.extend(random(ty, 16));
    values.iter_mut().for_each(|bits| *bits = quieted(ty, truncated(ty, *bits)));
    values.sort_unstable();
    values.dedup();
    values.into_iter().map(|bits| [bits, 0, 0]).collect()
}

/// Triples: every pair of extremes with some third, and random ones.
pub(crate) fn triples(ty: ScalarType) -> Vec<[u64; 3]> {
    let (extremes, mut next) = (extremes(ty), random_bits());
    let mut triples = Vec::new();
    for &x in &extremes {
        for &y in &extremes {
            triples.push([x, y, extremes[next() as usize % extremes.len()]]);
        }
    }
    triples.extend(random(ty, 3 * 48).as_chunks::<3>().0);
    triples
}

/// Values of all magnitudes, many of them small.
fn random(ty: ScalarType, count: usize) -> Vec<u64> {
    let mut next = random_bits();
    let mut one = |_| match (next() % 2, ty.is_float()) {
        (0, true) => float_bits(ty, f64::from(next() as i16) / 1024.0),
        (0, false) => truncated(ty, (next() as i64 >> (next() % 64)) as u64),
        _ => quieted(ty, truncated(ty, next())),
    };
    (0..count).map(&mut one).collect()
}

/// OpenCL need not support signalling NaNs.
fn quieted(ty: ScalarType, bits: u64) -> u64 {
    if ty.is_float() && float_of(ty, bits).is_nan() { float_bits(ty, f64::NAN) } else { bits }
}
