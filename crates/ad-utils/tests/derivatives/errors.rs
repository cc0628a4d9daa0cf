//! What is refused, what the message says, and what the user can do about it.

use ad_utils::{Diagnostic, Error, ErrorHandler, ErrorKind, Options, Recovery, Sanitize};

use crate::toolchain::{Program, compile_text};

const PRELUDE: &str =
    "extern int enzyme_const, enzyme_dup, enzyme_width; double __enzyme_autodiff(void *, ...);";

/// A program of one line more than `lines`.
fn module(name: &str, lines: &str) -> ir_core::Module {
    compile_text(name, &format!("{PRELUDE}\n{lines}"), 1).unwrap()
}

#[track_caller]
fn refusal(name: &str, lines: &str) -> Diagnostic {
    let mut module = module(name, lines);
    let before = module.to_string();
    let Err(Error::At(diagnostic)) = ad_utils::differentiate(&mut module, &Options::default())
    else {
        panic!("this was not refused: {lines}");
    };
    assert_eq!(module.to_string(), before);
    *diagnostic
}

const UNKNOWN_CALLEE: &str = "double j0(double);
    static double f(double x) { return x > 5 ? x * j0(x) : x * x; }
    int main(int count, char **words) { return __enzyme_autodiff(f, 3.0) != 6 || __enzyme_autodiff(f, 6.0) != j0(6); }";

#[test]
fn a_message_names_the_instruction_its_line_and_a_remedy() {
    let text = refusal("bessel.c", UNKNOWN_CALLEE).to_string();
    let (place, rest) = text.split_once(": ").unwrap();
    assert!(place.ends_with("bessel.c:3:52"), "{text}");
    let lines: Vec<_> = rest.lines().collect();
    assert_eq!(lines[0], "`j0` gets active values, but has no body and no rule");
    assert!(lines[1].starts_with("  at: %") && lines[1].contains("call double @j0(double"));
    assert!(lines[2].starts_with("  help: link its body in"));
}

#[test]
fn nothing_that_would_lose_a_derivative_gets_through() {
    let cases = [
        (ErrorKind::NoShadow, "constant memory", "static double f(double x, double *work, int i) { work[i] = x; return work[0]; }
            double g(double *work, int i) { return __enzyme_autodiff(f, 1.0, enzyme_const, work, i); }"),
        (ErrorKind::NoShadow, "address of active memory", "static double f(double *x, double **work, int i) { work[i] = x; return *work[0]; }
            void g(double *x, double *d, double **w, int i) { __enzyme_autodiff(f, x, d, enzyme_const, w, i); }"),
        (ErrorKind::NoShadow, "without a body", "double *pool(void); static double f(double x, int i) { double *p = pool(); p[i] = x; return p[0]; }
            double g(int i) { return __enzyme_autodiff(f, 1.0, i); }"),
        (ErrorKind::NoShadow, "the global `own`", "_Thread_local double own[2]; static double f(double x, int i) { own[i] = x; return own[0]; }
            double g(int i) { return __enzyme_autodiff(f, 1.0, i); }"),
        (ErrorKind::NoType, "nothing shows", "static void f(void *to, void *from, long n) { __builtin_memcpy(to, from, n); }
            void g(void *a, void *b, void *c, void *d, long n) { __enzyme_autodiff(f, a, b, c, d, n); }"),
        (ErrorKind::NoDerivative, "integer arithmetic", "static double f(double x) { union { double d; long i; } u = {x}; u.i = 0x5fe6eb50c7b537a9 - (u.i >> 1); return u.d; }
            double g(double x) { return __enzyme_autodiff(f, x); }"),
        (ErrorKind::NoDerivative, "`fill`", "void fill(double *); static double f(double *x) { fill(x); return x[0]; }
            void g(double *x, double *d) { __enzyme_autodiff(f, x, d); }"),
        (ErrorKind::NoDerivative, "`peek`", "double open; double peek(void); static double f(double x) { open = x; return peek(); }
            double g(double x) { return __enzyme_autodiff(f, x); }"),
        (ErrorKind::NoDerivative, "assembly", "static double f(double x) { __asm__(\"\" : \"+x\"(x)); return x; }
            double g(double x) { return __enzyme_autodiff(f, x); }"),
        (ErrorKind::BadCall, "too few", "static double f(double *x) { return *x; } void g(double *x) { __enzyme_autodiff(f, x); }"),
        (ErrorKind::BadCall, "too many", "static double f(double x) { return x; } void g(void) { __enzyme_autodiff(f, 1.0, 2.0); }"),
        (ErrorKind::BadCall, "`i32` where `double`", "static double f(double x) { return x; } void g(void) { __enzyme_autodiff(f, 1); }"),
        (ErrorKind::BadCall, "width", "static double f(double x) { return x; } void g(int n) { __enzyme_autodiff(f, enzyme_width, n, 1.0); }"),
        (ErrorKind::BadCall, "compile time", "void g(void *f) { __enzyme_autodiff(f, 1.0); }"),
        (ErrorKind::BadCall, "makes the tape", "double __enzyme_reverse(void *, ...); static double f(double x) { return x; }
            void g(void *tape) { __enzyme_reverse(f, 1.0, 1.0, tape); }"),
    ];
    crate::toolchain::check_all(&cases, |&(kind, words, text)| {
        let diagnostic = refusal("case.c", text);
        anyhow::ensure!(
            diagnostic.kind == kind && diagnostic.problem.contains(words),
            "{diagnostic}"
        );
        anyhow::ensure!(diagnostic.loc.is_some_and(|loc| loc.line >= 2));
        Ok(())
    });
}

#[test]
fn a_caught_exception_is_refused() {
    let text = "void risky(); __attribute__((noinline)) double h(double x) { try { risky(); } catch (int) { return x * x; } return x; }
        static double f(double x) { return h(x) * x; } double g(double x) { return __enzyme_autodiff((void *)f, x); }";
    assert!(refusal("catch.cpp", text).problem.contains("catches exceptions"));
}

#[test]
fn a_handler_decides_what_becomes_of_an_error() {
    let run = |recovery| {
        let mut options = Options::default();
        options.on_error = Some(ErrorHandler::new(move |_| recovery));
        Program::new(module("bessel.c", UNKNOWN_CALLEE), &options, 0).unwrap().run()
    };
    run(Recovery::TreatAsConstant).unwrap();
    assert!(
        run(Recovery::AbortAtRunTime).unwrap_err().to_string().contains("`j0` gets active values")
    );
}

#[test]
fn derivatives_that_are_not_finite_can_be_cleared_or_caught() {
    let text = "static double f(double x) { return __builtin_log(x) + 2 * x; }
        int main(void) { return __enzyme_autodiff(f, 0.0) != 2; }";
    let run = |sanitize| {
        let mut options = Options::default();
        options.sanitize = sanitize;
        Program::new(module("log.c", text), &options, 0).unwrap().run()
    };
    run(Sanitize::Off).unwrap_err();
    run(Sanitize::Zero).unwrap();
    assert!(
        run(Sanitize::Abort)
            .unwrap_err()
            .to_string()
            .contains("log.c:2:36: a derivative is not finite")
    );
}

#[test]
fn what_only_a_run_can_show_aborts_with_a_message() {
    let foreign = "double cos(double); static double twice(double x) { return 2 * x; } double (*own)(double) = twice;
        void *dlsym(void *, const char *); static double f(double (*g)(double), double x) { return g(x); }
        int main(void) { if (__enzyme_autodiff(f, enzyme_const, own, 1.0) == 2) __enzyme_autodiff(f, enzyme_const, dlsym(0, \"atof\"), 1.0); }";
    let constant = "static double f(double *x, double *work, int i) { double *p = i ? work : x; p[i] = x[0] * x[0]; return p[1]; }
        int main(int count, char **words) { double x[2] = {1, 2}, d[2] = {0}, w[2]; __enzyme_autodiff(f, x, d, enzyme_const, w, count); }";
    for (text, words) in [(foreign, "does not define"), (constant, "constant memory")] {
        let program = Program::new(module("late.c", text), &Options::default(), 0).unwrap();
        let error = program.run().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn ir_from_a_later_llvm_is_named_as_such() {
    for ident in ["clang version 23.1.0", "rustc version 1.99.0"] {
        let text = format!(
            "define void @f() {{ novelty }}\n!llvm.ident = !{{!0}}\n!0 = !{{!\"{ident}\"}}"
        );
        let error = ad_utils::read_module("new.ll", text.as_bytes()).unwrap_err();
        assert_eq!(error, Error::NewerLlvm { found: 23 });
    }
}
