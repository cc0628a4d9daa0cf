//! What programs rely on, though a limit in ulps does not promise it.

use std::f64::consts::FRAC_PI_2;

use math_accuracy::{Arguments, Format};

use crate::{compile, subject, variants};

/// Calls `check` with the results of each variant in each precision.
fn each_result(name: &str, inputs: &[Arguments], check: impl Fn(usize, f64) -> bool) {
    for format in [Format::Float, Format::Double] {
        let inputs: Vec<_> = inputs.iter().map(|args| args.map(|arg| format.round(arg))).collect();
        for variant in variants() {
            let results = compile(subject(name), format, variant, 4).apply(&inputs);
            let wrong: Vec<_> = results
                .into_iter()
                .enumerate()
                .filter(|&(k, got)| !check(k, got))
                .map(|(k, got)| (inputs[k], got))
                .take(5)
                .collect();
            assert!(wrong.is_empty(), "{name} of {format:?} in {variant:?}: {wrong:?}");
        }
    }
}

fn exact(name: &str, cases: impl IntoIterator<Item = (f64, f64, f64)>) {
    let (inputs, expected): (Vec<_>, Vec<_>) =
        cases.into_iter().map(|(x, y, result)| ([x, y, 0.0], result)).unzip();
    each_result(name, &inputs, |k, got| got == expected[k]);
}

#[test]
fn landmarks_are_exact() {
    let whole = |range: std::ops::Range<i32>| range.map(f64::from);
    exact("exp", [(0.0, 0.0, 1.0)]);
    exact("exp2", whole(-149..128).map(|n| (n, 0.0, n.exp2())));
    exact("log2", whole(-149..128).map(|n| (n.exp2(), 0.0, n)));
    exact("log10", whole(0..11).map(|n| (10f64.powf(n), 0.0, n)));
    exact("cbrt", whole(-200..200).map(|n| (n * n * n, 0.0, n)));
    exact("cos", [(0.0, 0.0, 1.0)]);
    exact("cospi", [(0.0, 0.0, 1.0), (1.0, 0.0, -1.0)]);
    exact("sin", [(FRAC_PI_2, 0.0, 1.0)]);
    exact("tgamma", [(1.0, 0.0, 1.0), (2.0, 0.0, 1.0), (5.0, 0.0, 24.0), (7.0, 0.0, 720.0)]);
    let of_two = whole(-149..128).map(|n| (2.0, n, n.exp2()));
    exact("pow", of_two.chain(whole(0..8).map(|n| (10.0, n, 10f64.powf(n)))));
}

#[test]
fn sine_and_cosine_never_exceed_one() {
    // Every float near π/2, and doubles at two scales.
    let offsets = || (-4000..4000).flat_map(|k| [1.2e-7, 3e-12].map(|step| f64::from(k) * step));
    for (name, peak) in [("sin", FRAC_PI_2), ("cos", 0.0)] {
        let inputs: Vec<_> = offsets().map(|offset| [peak + offset, 0.0, 0.0]).collect();
        each_result(name, &inputs, |_, got| got <= 1.0);
    }
}
