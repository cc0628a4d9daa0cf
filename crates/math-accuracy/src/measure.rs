//! Errors in units in the last place.

use ir_core::kernel::MathFn;

use crate::libm::{Quad, Real};
use crate::reference::{Reference, reference};
use crate::{Arguments, Compiled, Format, Subject};

/// The largest error found, and where.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worst {
    /// The error. It is infinite for a wrong NaN, infinity or sign of zero.
    pub ulps: f64,
    /// The arguments that gave it.
    pub at: Arguments,
}

impl Worst {
    /// Keeps the larger error.
    pub fn include(&mut self, other: Self) {
        if other.ulps > self.ulps {
            *self = other;
        }
    }
}

/// The worst error of each variant of a subject on these inputs.
pub fn measure(
    subject: Subject,
    format: Format,
    variants: &[Compiled],
    inputs: &[Arguments],
) -> Vec<Worst> {
    let results: Vec<_> = variants.iter().map(|variant| variant.apply(inputs)).collect();
    match format {
        Format::Double => Judge::<Quad>::new(subject, format).worst(inputs, &results),
        _ => Judge::<f64>::new(subject, format).worst(inputs, &results),
    }
}

pub(crate) struct Judge<R> {
    subject: Subject,
    pub(crate) result: Format,
    pub(crate) reference: Reference<R>,
}

impl<R: Real + 'static> Judge<R> {
    pub(crate) fn new(subject: Subject, format: Format) -> Self {
        Self { subject, result: subject.result(format), reference: reference(subject, format) }
    }

    fn worst(&self, inputs: &[Arguments], results: &[Vec<f64>]) -> Vec<Worst> {
        let mut worst = vec![Worst::default(); results.len()];
        for (index, &at) in inputs.iter().enumerate() {
            let (truth, mut last) = ((self.reference)(at), None);
            for (worst, results) in worst.iter_mut().zip(results) {
                let got = results[index];
                let known = last.filter(|&(bits, _)| bits == got.to_bits());
                let error = known.map_or_else(|| self.error(at, got, truth), |(_, error)| error);
                last = Some((got.to_bits(), error));
                worst.include(error);
            }
        }
        worst
    }

    pub(crate) fn error(&self, at: Arguments, got: f64, truth: R) -> Worst {
        let (near, mut exponent) = (truth.to_f64(), truth.exponent());
        let wrong_sign = got.is_sign_negative() != near.is_sign_negative();
        let all_or_nothing =
            |right: bool| Worst { ulps: if right { 0.0 } else { f64::INFINITY }, at };
        if near.is_nan() || got.is_nan() {
            return all_or_nothing(near.is_nan() && got.is_nan());
        } else if exponent == i32::MIN || exponent == i32::MAX {
            return all_or_nothing(got == near && !wrong_sign);
        } else if self.subject == Subject::Math(MathFn::Lgamma) && at[0] < 0.0 {
            // It has zeros here that no method in one precision resolves.
            exponent = exponent.max(0);
        } else if wrong_sign {
            return all_or_nothing(false);
        }
        // Infinity stands for the power of two after the largest number, and for all beyond.
        let beyond = self.result.max_exponent() + 1;
        if got.is_infinite() && exponent >= beyond {
            return all_or_nothing(!wrong_sign);
        }
        let got = if got.is_infinite() { R::of(got.signum()).scale(beyond) } else { R::of(got) };
        Worst {
            ulps: got.minus(truth).scale(-self.result.ulp_exponent(exponent)).to_f64().abs(),
            at,
        }
    }
}
