//! Arguments that are spread over a format and dense where errors gather.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, LOG10_2};

use ir_core::kernel::MathFn;

use crate::format::two_to;
use crate::{Format, Subject};

/// Up to three arguments. Those that a subject does not take are zero.
pub type Arguments = [f64; 3];

/// `count` pseudo-random arguments. Seed 0 also has every combination of special values.
pub fn inputs(subject: Subject, format: Format, seed: u64, count: usize) -> Vec<Arguments> {
    let params = subject.params(format);
    let mut all = if seed == 0 { special_combinations(&params) } else { Vec::new() };
    let mut source = Source { state: seed.wrapping_mul(0x2545_f491_4f6c_dd1d), format };
    all.extend((0..count).map(|_| {
        let args = source.arguments(subject);
        std::array::from_fn(|k| params.get(k).map_or(0.0, |param| param.round(args[k])))
    }));
    all
}

fn special_combinations(params: &[Format]) -> Vec<Arguments> {
    let mut combinations = vec![[0.0; 3]];
    for (k, &format) in params.iter().enumerate() {
        let values = special_values(format, params.len());
        let vary = |args: Arguments| {
            values
                .iter()
                .map(move |&value| std::array::from_fn(|at| if at == k { value } else { args[at] }))
        };
        combinations = combinations.into_iter().flat_map(vary).collect();
    }
    combinations
}

fn special_values(format: Format, arity: usize) -> Vec<f64> {
    let mut sizes = vec![0.0, 1.0, 3.0, f64::INFINITY, f64::NAN];
    if format == Format::Int {
        sizes.extend([2.0, 4.0, 25.0, 150.0, 277.0, 1075.0, 2098.0, 16_777_217.0, 2_147_483_646.0]);
    } else {
        let before = |value: f64| format.decode(format.encode(value) - 1);
        let (least_normal, whole) =
            (two_to(1 - format.max_exponent()), two_to(format.fraction_bits()));
        sizes.extend([format.decode(1), least_normal, before(f64::INFINITY), before(1.0), 0.5]);
        if arity < 3 {
            sizes.extend([before(least_normal), before(0.5), 1.5, 2.0, 2.5, 8.0, 10.0, FRAC_PI_2]);
            sizes.extend([before(whole), whole, whole + 1.0, 2.0 * whole - 1.0, 2.0 * whole]);
            // The `double` that is nearest to a multiple of π/2, and the `float`.
            sizes.extend([6_381_956_970_095_103.0 * two_to(797), 16_367_173.0 * two_to(72)]);
        }
    }
    sizes.into_iter().flat_map(|size| [size, -size]).map(|value| format.round(value)).collect()
}

struct Source {
    state: u64,
    format: Format,
}

impl Source {
    /// SplitMix64.
    fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn between(&mut self, least: i32, most: i32) -> i32 {
        least + (self.bits() % (most - least + 1) as u64) as i32
    }

    /// Uniform within ±1.
    fn unit(&mut self) -> f64 {
        self.bits().cast_signed() as f64 * two_to(-63)
    }

    fn sized(&mut self, least: i32, most: i32) -> f64 {
        self.unit() * two_to(self.between(least, most))
    }

    /// Off from `centre` by anything from nothing to a quarter.
    fn near(&mut self, centre: f64) -> f64 {
        centre + centre * self.sized(-self.format.fraction_bits() - 2, -2)
    }

    /// With a run of equal bits in its fraction, which makes exact results and ties likely.
    fn sparse(&mut self, value: f64) -> f64 {
        let (format, top) = (self.format, self.format.fraction_bits());
        let run =
            (1u64 << self.between(top / 2, top)) - (1 << (self.between(0, 3) * self.between(0, 1)));
        let bits = format.encode(format.round(value));
        format.decode(if self.bits() & 3 == 0 { bits | run } else { bits & !run })
    }

    fn number(&mut self) -> f64 {
        let format = self.format;
        let value = match self.bits() % 16 {
            0..=2 => format.decode(self.bits()),
            3..=6 => self.sized(-1, 2),
            7..=9 => self.sized(-6, 11),
            10 => self.sized(-format.fraction_bits() - 4, format.fraction_bits() + 4),
            11 => self.sized(
                1 - format.max_exponent() - format.fraction_bits(),
                8 - format.max_exponent(),
            ),
            12 => {
                let quarters = f64::from(self.between(-8, 8)) / 4.0;
                self.near(quarters)
            }
            13 => {
                let halves = self.sized(1, 9).round() / 2.0;
                self.near(halves)
            }
            14 => self.sized(1, 42).round() * FRAC_PI_4,
            _ => {
                // Where the exponentials overflow and underflow.
                let (most, least) = (format.max_exponent() + 1, 1 - format.max_exponent());
                let edge = [most, most + 1, least, least - format.fraction_bits()]
                    [self.bits() as usize % 4];
                let base = [1.0, LN_2, LOG10_2][self.bits() as usize % 3];
                self.near(f64::from(edge) * base)
            }
        };
        format.round(value)
    }

    fn arguments(&mut self, subject: Subject) -> Arguments {
        use MathFn::*;
        let (x, y, z) = (self.number(), self.number(), self.number());
        let (format, choice) = (self.format, self.bits() % 4);
        let range = f64::from(format.max_exponent() + format.fraction_bits() + 2);
        // An exponent that spreads the powers over the whole range.
        let spread = self.unit() * range / x.abs().log2();
        match (subject, choice) {
            (Subject::Math(Pow | Powr), 0 | 1) => [x.abs(), spread, 0.0],
            (Subject::Math(Pow | Pown), 0..=2) => [x, spread.round(), 0.0],
            (Subject::Math(Rootn), 0 | 1) => [x, self.sized(2, 5), 0.0],
            (Subject::Math(Ldexp), 0..=2) => [x, self.unit() * range - x.abs().log2(), 0.0],
            (Subject::Math(Atan2 | Atan2pi | Hypot) | Subject::Arithmetic(_), 0 | 1) => {
                [x, x * self.sized(-2, 4), 0.0]
            }
            (Subject::Math(Fmod | Remainder | RemquoQuotient), 0 | 1) => {
                let y = if choice == 0 { self.sparse(y) } else { y };
                [y * self.sized(1, format.fraction_bits()).round() / 2.0, y, 0.0]
            }
            (Subject::ToHalf, 0 | 1) => {
                let bits = self.bits();
                [
                    self.near((Format::Half.decode(bits) + Format::Half.decode(bits ^ 1)) / 2.0),
                    0.0,
                    0.0,
                ]
            }
            (Subject::Intrinsic("fma"), 0) => [x, y, self.near(-x * y)],
            (Subject::Intrinsic("fma"), 1 | 2) => {
                let reach = 2 * format.fraction_bits() + 8;
                let addend = x * y * self.sized(-reach, reach / 2);
                [x, y, addend].map(|value| self.sparse(value))
            }
            _ => [x, y, z],
        }
    }
}
