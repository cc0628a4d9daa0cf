//! A lane's result depends on nothing but its own arguments.

use cpu_jit::Isa;
use math_accuracy::{Format, Subject, Variant, inputs};

use crate::{compile, full, subject};

#[test]
fn results_do_not_depend_on_neighbours_or_on_the_vector_length() {
    // These have the branches on any lane, and the instructions that take whole registers.
    let few = ["exp", "log", "pow", "cos", "rsqrt", "remquo_quotient"].map(subject);
    let subjects = if full() { Subject::all(Format::Float) } else { few.to_vec() };
    for format in [Format::Float, Format::Double] {
        for &subject in &subjects {
            let inputs = inputs(subject, format, 0, 500);
            let bits = |variant, lanes| -> Vec<_> {
                let results = compile(subject, format, variant, lanes).apply(&inputs);
                results.into_iter().map(|got| (!got.is_nan()).then_some(got.to_bits())).collect()
            };
            for (variant, lengths) in
                [(Variant::Isa(Isa::Host), &[3, 40][..]), (Variant::Basic(Isa::Host), &[7])]
            {
                let alone = bits(variant, 1);
                for &lanes in lengths {
                    assert!(
                        bits(variant, lanes) == alone,
                        "{subject:?} of {lanes} {format:?}s in {variant:?}"
                    );
                }
            }
        }
    }
}
