//! The probabilistic modes.

use ad_utils::ErrorKind;

use super::{Executable, compile, differentiated, refusal};
use crate::toolchain::{check_all, clang};

#[test]
fn each_mode_gives_its_closed_form() {
    check_all(&[0, 2], |&level| {
        Executable::new(
            &differentiated(compile("models.c", level, &[])?)?,
            clang(),
            level / 2,
            &[],
        )?
        .run()
    });
}

#[test]
fn a_request_or_a_choice_that_does_not_fit_is_refused() {
    let prelude = "extern int enzyme_likelihood, enzyme_trace;
        double __enzyme_sample(void *, void *, char *, ...), __enzyme_likelihood(void *, ...), __enzyme_condition(void *, ...);
        double draw(double), score(double, double), outside(void);
        double choice(void) { return __enzyme_sample(draw, score, \"x\", 1.0); }
        double (*kept)(void) = choice;
        double indirect(void) { return kept(); }";
    let cases = [
        ("no place for the log-likelihood", "__enzyme_likelihood(choice);"),
        ("a pointer is missing", "__enzyme_likelihood(choice, enzyme_likelihood, 1.0);"),
        ("needs observations", "__enzyme_condition(choice, enzyme_trace, p);"),
        (
            "`outside` cannot be part of a model",
            "__enzyme_likelihood(outside, enzyme_likelihood, p);",
        ),
        ("not known at compile time", "__enzyme_likelihood(p, enzyme_likelihood, p);"),
        ("indirect call", "__enzyme_likelihood(indirect, enzyme_likelihood, p);"),
        ("do not fit together", "__enzyme_sample(draw, score, \"x\", 1.0, 2.0);"),
    ];
    for (part, body) in cases {
        let found = refusal(&format!("{prelude} void g(double *p) {{ {body} }}"));
        assert!(found.kind == ErrorKind::BadCall && found.problem.contains(part), "{found}");
    }
}
