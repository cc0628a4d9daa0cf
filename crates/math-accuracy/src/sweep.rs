//! Checks every `float` in a range, at far less than one call of the reference for each.
//!
//! Over a run of consecutive floats the reference is predicted by a cubic through four of its
//! values, accepted if it is within a thousandth of an ulp at three more. Otherwise the run is
//! halved, and a short one is evaluated in full. Every result is compared with the prediction, and
//! any that would be a new worst is judged again by the reference itself.

use std::ops::Range;

use ir_core::kernel::MathFn;

use crate::format::two_to;
use crate::measure::Judge;
use crate::{Compiled, Format, Subject, Worst};

/// The floats that are handled together. They share a sign and an exponent.
const BLOCK: usize = 4096;
const SHORTEST_RUN: usize = 32;
/// How far off a prediction may be where it is checked, in ulps.
const TOLERANCE: f64 = 0.001;

/// The worst error of each variant of a one-argument `float` function, on the floats whose bits are
/// in `range`. Its ends are multiples of 4096. Errors of up to half an ulp may go unnoticed.
pub fn sweep(subject: Subject, variants: &[Compiled], range: Range<u64>) -> Vec<Worst> {
    let judge = Judge::<f64>::new(subject, Format::Float);
    let size = judge.result.bytes();
    let mut predictor = Predictor { subject, judge: &judge, steps: Vec::new(), step: 0.0 };
    let mut worst = vec![Worst::default(); variants.len()];
    let (mut xs, mut predicted) = (vec![0f32; BLOCK], vec![0f64; BLOCK]);
    let mut outputs = vec![vec![0u32; BLOCK * size / 4]; variants.len()];
    for first in range.step_by(BLOCK) {
        xs.iter_mut().zip(0..).for_each(|(x, k)| *x = f32::from_bits(first as u32 + k));
        predictor.fill(&xs, &mut predicted);
        for (k, variant) in variants.iter().enumerate() {
            variant.apply_to_bytes(
                &[bytemuck::cast_slice(&xs)],
                bytemuck::cast_slice_mut(&mut outputs[k]),
            );
            // The same results as an earlier variant's cannot exceed that variant's worst.
            if (0..k).any(|j| worst[j].ulps <= worst[k].ulps && outputs[j] == outputs[k]) {
                continue;
            }
            if correctly_rounded(judge.result, &outputs[k], &predicted) {
                continue;
            }
            let bytes: &[u8] = bytemuck::cast_slice(&outputs[k]);
            let got = |index: usize| variant.decode(&bytes[index * size..][..size]);
            let allowed = worst[k].ulps + 2.0 * TOLERANCE;
            for index in suspects(judge.result, &outputs[k], &predicted, allowed) {
                let at = [xs[index].into(), 0.0, 0.0];
                worst[k].include(judge.error(at, got(index), (judge.reference)(at)));
            }
        }
    }
    worst
}

/// A quick test that most blocks pass: whether the results are the rounded predictions.
fn correctly_rounded(format: Format, output: &[u32], predicted: &[f64]) -> bool {
    // Folds have no early exit, so they vectorize.
    if format == Format::Float {
        let same = |got: f32, wanted: f32| {
            (got.to_bits() == wanted.to_bits()) | (got.is_nan() & wanted.is_nan())
        };
        let pairs = output.iter().zip(predicted);
        return pairs
            .fold(true, |all, (&got, &wanted)| all & same(f32::from_bits(got), wanted as f32));
    }
    let (bits, first) = (format.encode(predicted[0]) as u32, predicted[0].to_bits());
    let word = if format == Format::Half { bits << 16 | bits } else { bits };
    predicted.iter().fold(true, |all, wanted| all & (wanted.to_bits() == first))
        && output.iter().fold(true, |all, &got| all & (got == word))
}

/// The results that may be more than `allowed` ulps from the truth.
fn suspects(format: Format, output: &[u32], predicted: &[f64], allowed: f64) -> Vec<usize> {
    fn scan(got: impl Iterator<Item = f64> + Clone, predicted: &[f64], allowed: f64) -> Vec<usize> {
        let fits = |(got, &predicted): (f64, &f64)| {
            let close = (got - predicted).abs() <= allowed * float_ulp(predicted);
            // Beyond the range, only infinity is right.
            let same =
                (got == predicted) | (got == f64::from(predicted as f32)) & got.is_infinite();
            let same_sign = got.is_sign_negative() == predicted.is_sign_negative();
            ((close & (predicted != 0.0) & predicted.is_finite() | same) & same_sign)
                | (got.is_nan() & predicted.is_nan())
        };
        let verdicts = got.zip(predicted).map(fits);
        // Counting has no early exit, so it vectorizes.
        if verdicts.clone().map(usize::from).sum::<usize>() == predicted.len() {
            return Vec::new();
        }
        verdicts.enumerate().filter(|&(_, fits)| !fits).map(|(index, _)| index).collect()
    }
    match format {
        Format::Float => {
            scan(output.iter().map(|&bits| f32::from_bits(bits).into()), predicted, allowed)
        }
        Format::Int => {
            scan(output.iter().map(|bits| bits.cast_signed().into()), predicted, allowed)
        }
        _ => {
            let halves: &[u16] = bytemuck::cast_slice(output);
            scan(halves.iter().map(|&bits| format.decode(bits.into())), predicted, allowed)
        }
    }
}

fn float_ulp(value: f64) -> f64 {
    let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    binade.clamp(two_to(-126), two_to(127)) * two_to(-23)
}

struct Predictor<'a> {
    subject: Subject,
    judge: &'a Judge<f64>,
    /// The sine and cosine of each multiple of `step` in a block.
    steps: Vec<(f64, f64)>,
    step: f64,
}

impl Predictor<'_> {
    fn fill(&mut self, xs: &[f32], out: &mut [f64]) {
        use MathFn::*;
        let (first, size) = (xs[0], xs[0].abs());
        // Samples of a function that repeats faster than they are taken could agree by chance.
        let repeats = (64.0..33_554_432.0).contains(&size);
        match self.subject {
            Subject::Math(Sin | Cos | Tan) if size >= 4.0 && size.is_finite() => {
                self.add_angles(xs, out)
            }
            Subject::Math(Sinpi | Cospi | Tanpi) if repeats => self.evaluate(xs, out),
            Subject::Math(Tgamma | Lgamma | LgammaSign) if repeats && first < 0.0 => {
                self.evaluate(xs, out)
            }
            _ => self.interpolate(xs, out),
        }
    }

    fn truth(&self, x: f32) -> f64 {
        (self.judge.reference)([x.into(), 0.0, 0.0])
    }

    fn evaluate(&self, xs: &[f32], out: &mut [f64]) {
        out.iter_mut().zip(xs).for_each(|(out, &x)| *out = self.truth(x));
    }

    fn interpolate(&self, xs: &[f32], out: &mut [f64]) {
        if xs.len() < SHORTEST_RUN {
            return self.evaluate(xs, out);
        }
        let last = xs.len() - 1;
        let nodes = [0, last / 4, last - last / 4, last];
        let checks = [last / 10, last / 2, last - last / 10];
        let (values, checked) =
            (nodes.map(|k| self.truth(xs[k])), checks.map(|k| self.truth(xs[k])));
        let constant = |value: &f64| {
            value.to_bits() == values[0].to_bits() || value.is_nan() && values[0].is_nan()
        };
        if values.iter().chain(&checked).all(constant) {
            return out.fill(values[0]);
        }
        let cubic = cubic_through(nodes.map(|k| k as f64), values);
        let ulp = values.map(float_ulp).into_iter().fold(f64::INFINITY, f64::min);
        let one_sign = values.iter().all(|value| value * values[0].signum() > 0.0);
        let fits = |(k, truth): (usize, f64)| (cubic(k as f64) - truth).abs() <= TOLERANCE * ulp;
        // Beyond the range of a float, the sign is all that there is to predict.
        let overflows = values.iter().chain(&checked).all(|value| value.abs() > two_to(130));
        if one_sign && overflows {
            out.fill(values[0]);
        } else if one_sign && checks.into_iter().zip(checked).all(fits) {
            out.iter_mut().zip(0i32..).for_each(|(out, k)| *out = cubic(k.into()));
        } else {
            let (left, right) = out.split_at_mut(xs.len() / 2);
            self.interpolate(&xs[..left.len()], left);
            self.interpolate(&xs[left.len()..], right);
        }
    }

    /// The addition theorem, from the block's first angle and the steps after it.
    fn add_angles(&mut self, xs: &[f32], out: &mut [f64]) {
        let step = f64::from(xs[1]) - f64::from(xs[0]);
        if step != self.step {
            self.steps = (0..BLOCK).map(|k| (k as f64 * step).sin_cos()).collect();
            self.step = step;
        }
        let (sin, cos) = f64::from(xs[0]).sin_cos();
        for ((out, &x), &(step_sin, step_cos)) in out.iter_mut().zip(xs).zip(&self.steps) {
            let (sin, cos) = (sin * step_cos + cos * step_sin, cos * step_cos - sin * step_sin);
            *out = match self.subject {
                // Too many bits have cancelled.
                _ if (sin * cos).abs() < 1e-4 => self.truth(x),
                Subject::Math(MathFn::Sin) => sin,
                Subject::Math(MathFn::Cos) => cos,
                _ => sin / cos,
            };
        }
    }
}

/// Newton's divided differences.
fn cubic_through(at: [f64; 4], mut terms: [f64; 4]) -> impl Fn(f64) -> f64 {
    for order in 1..4 {
        for k in (order..4).rev() {
            terms[k] = (terms[k] - terms[k - 1]) / (at[k] - at[k - order]);
        }
    }
    move |x| terms[0] + (x - at[0]) * (terms[1] + (x - at[1]) * (terms[2] + (x - at[2]) * terms[3]))
}
