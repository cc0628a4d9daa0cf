//! `diff` and `inspect --analyses` on ordinary modules.

use crate::sandbox::{SCALE, Sandbox};

const WAVE: &str = "
    declare double @__enzyme_autodiff(ptr, ...)
    declare double @unit(double)
    define double @wave(double %x) {
      %scale = call double @unit(double %x)
      %y = fmul double %x, %scale
      ret double %y
    }
    define double @slope(double %x) {
      %dx = call double (ptr, ...) @__enzyme_autodiff(ptr @wave, double %x)
      ret double %dx
    }";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(SCALE);
    sandbox.write("wave.ll", WAVE);
    sandbox
}

#[test]
fn diff_replaces_requests_or_leaves_the_output_alone() {
    let sandbox = sandbox();
    sandbox.write("out.ll", "old");
    sandbox.refuses("diff wave.ll -o out.ll", &["`unit` gets active values", "help:"]);
    assert_eq!(sandbox.read("out.ll"), b"old");
    sandbox.succeeds("diff wave.ll -o out.bc --inactive unit");
    sandbox.succeeds("diff out.bc -o out.ll");
    let text = String::from_utf8(sandbox.read("out.ll")).unwrap();
    assert!(text.contains("call void @wave.reverse(") && !text.contains("__enzyme"), "{text}");
    let (status, _, warnings) = sandbox.run("diff wave.ll -o out.ll --defer-errors");
    assert!(status == Some(0) && warnings.starts_with("warning: `unit`"), "{warnings}");
}

#[test]
fn diff_says_what_to_do_with_source_code() {
    let sandbox = sandbox();
    sandbox.write("wave.c", "double wave(double x) { return x; }");
    sandbox.refuses("diff wave.c -o out.ll", &["-emit-llvm"]);
}

#[test]
fn inspect_shows_the_analyses_and_the_problem() {
    let text = sandbox().succeeds("inspect wave.ll --analyses");
    assert!(text.starts_with("Reverse mode of `wave` with [Active]"), "{text}");
    assert!(text.contains("double %x  ; active") && text.contains("problem: `unit`"), "{text}");
}
