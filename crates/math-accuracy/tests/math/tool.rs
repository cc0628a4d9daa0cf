//! The measurement finds the errors that are there.

use cpu_jit::Isa;
use math_accuracy::{Format, Variant, inputs, measure, sweep};

use crate::{compile, subject};

const BASIC: Variant = Variant::Basic(Isa::X64);

#[test]
fn the_sweep_agrees_with_judging_every_result() {
    for (name, start) in
        [("exp", -87.3f32), ("log", 0.9999), ("tan", 1.57), ("sin", 3e30), ("tgamma", -9.0)]
    {
        let subject = subject(name);
        let first = u64::from(start.to_bits()) / 4096 * 4096;
        let range = first..first + 3 * 4096;
        let code = [compile(subject, Format::Float, BASIC, 4)];
        let all: Vec<_> =
            range.clone().map(|bits| [Format::Float.decode(bits), 0.0, 0.0]).collect();
        let (quick, slow) =
            (sweep(subject, &code, range)[0], measure(subject, Format::Float, &code, &all)[0]);
        assert!(
            slow.ulps > 0.4 && (quick.ulps - slow.ulps).abs() < 0.005,
            "{name}: {quick:?}, {slow:?}"
        );
    }
}

#[test]
fn a_wrong_function_is_caught() {
    let (rint, round) = (subject("rint"), subject("round"));
    for format in Format::FLOATS {
        let code = [compile(round, format, BASIC, 4)];
        assert!(measure(rint, format, &code, &inputs(rint, format, 0, 0))[0].ulps > 1.0);
    }
    // They differ at one float in this range.
    let (code, tie) = ([compile(round, Format::Float, BASIC, 4)], u64::from(2.5f32.to_bits()));
    assert_eq!(sweep(rint, &code, tie - 8192..tie + 8192)[0].at[0], 2.5);
}
