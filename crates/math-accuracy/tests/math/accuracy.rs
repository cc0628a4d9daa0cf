//! Every function is within OpenCL's limit on its special values and on a sample.

use math_accuracy::{Format, Subject, inputs, measure};

use crate::{compile, full, variants};

fn check(format: Format) {
    let (variants, count) = (variants(), if full() { 20_000 } else { 1500 });
    let mut failures = Vec::new();
    for subject in Subject::all(format) {
        let code: Vec<_> = variants.iter().map(|&v| compile(subject, format, v, 4)).collect();
        let worst = measure(subject, format, &code, &inputs(subject, format, 0, count));
        for (variant, worst) in variants.iter().zip(worst) {
            if !subject.limit(format).allows(worst.ulps) {
                failures.push(format!("{} in {}: {worst:?}", subject.name(), variant.name()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn float_functions_are_within_their_limits() {
    check(Format::Float);
}

#[test]
fn double_functions_are_within_their_limits() {
    check(Format::Double);
}

#[test]
fn half_functions_are_within_their_limits() {
    check(Format::Half);
}
