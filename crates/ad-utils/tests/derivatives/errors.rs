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
        (ErrorKind::NoShadow, "address of active memory", "double **pool(void); static double f(double *x, int i) { double **p = pool(); p[i] = x; return *p[0]; }
            void g(double *x, double *d, int i) { __enzyme_autodiff(f, x, d, i); }"),
        (ErrorKind::NoDerivative, "`integrate`", "static double k; static double g(double t) { return k * t; } double integrate(double (*)(double));
            static double f(double x) { k = x; return integrate(g); } double h(double x) { return __enzyme_autodiff(f, x); }"),
        (ErrorKind::NoDerivative, "`spawn`", "static double in, out; static void work(void) { out = in * in; } void spawn(void (*)(void));
            static double f(double x) { in = x; spawn(work); return out; } double h(double x) { return __enzyme_autodiff(f, x); }"),
        (ErrorKind::NoDerivative, "`use`", "static double kept; void keep(double *); double use(void); void start(void) { keep(&kept); }
            static double f(double x) { kept = x; return use(); } double h(double x) { return __enzyme_autodiff(f, x); }"),
        (ErrorKind::NoShadow, "two allocations", "static double f(double x, long i) { double a[9] = {0}, b[9] = {0}; a[i] = b[i] = x; return a[((long)b - (long)a) / i] * b[i / 2]; }
            double h(double x, long i) { return __enzyme_autodiff(f, x, i); }"),
        (ErrorKind::NoDerivative, "`norm`", "double *cell(void), norm(void); static double f(double x) { *cell() = x; return norm(); }
            double g(void) { return __enzyme_autodiff(f, 1.0); }"),
        (ErrorKind::NoDerivative, "converted to an integer", "static double f(double x) { union { long i; double d; } u = {6497320848556798.0 * x + 4606985713057410560.0}; return u.d; }
            double g(double x) { return __enzyme_autodiff(f, x); }"),
        (ErrorKind::NoDerivative, "integer arithmetic", "static double f(double *x) { union { double d; long i; } u = {*x}; return (u.i - 4606921280493453312) * 1.5e-16; }
            void g(double *x, double *d) { __enzyme_autodiff(f, x, d); }"),
        (ErrorKind::NoDerivative, "integer arithmetic", "static double f(double *x, int i) { long bits[2]; __builtin_memcpy(bits, x, 16); x[1] *= x[0]; bits[i] += 1L << 52; __builtin_memcpy(x, bits, 8); return x[0] * x[1]; }
            void g(double *x, double *d, int i) { __enzyme_autodiff(f, x, d, i); }"),
        (ErrorKind::NoDerivative, "is copied", "__attribute__((noinline)) void copy(int *to, int *from, int n) { while (n--) *to++ = *from++; }
            static double f(double *x, int n) { double t[4]; copy((int *)t, (int *)x, n); return t[1] * t[2]; }
            void g(double *x, double *d, int n) { __enzyme_autodiff(f, x, d, n); }"),
        (ErrorKind::NoDerivative, "is copied", "static double f(double *x, int n) { char *p = (char *)x; for (int i = 0; i < n; i++) p[i] = p[n + 7 - i]; return x[0] * x[1]; }
            void g(double *x, double *d, int n) { __enzyme_autodiff(f, x, d, n); }"),
        (ErrorKind::NoDerivative, "a stream or a file", "int sprintf(char *, const char *, ...); double atof(const char *);
            static double f(double x) { char text[40]; sprintf(text, \"%a\", x); return atof(text); } double g(double x) { return __enzyme_autodiff(f, x); }"),
        (ErrorKind::NoDerivative, "a stream or a file", "long write(int, void *, long), read(int, void *, long);
            static double f(double *x, int file) { double y; write(file, x, 8); read(file, &y, 8); return y * y; } void g(double *x, double *d, int n) { __enzyme_autodiff(f, x, d, n); }"),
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
    let diagnostic = refusal("catch.cpp", text);
    assert!(
        diagnostic.problem.contains("catches exceptions") && diagnostic.remedy.contains("`try`")
    );
}

#[test]
fn floats_do_not_get_through_a_string_or_a_stream() {
    let bodies = [
        "std::string s; s.append((char *)x, n); __builtin_memcpy(&y, s.data(), 8);",
        "std::stringstream s; s << *x; s >> y;",
    ];
    crate::toolchain::check_all(&bodies, |body| {
        let text = format!(
            "#include <sstream>\nstatic double f(double *x, int n) {{ double y; {body} return y * y; }}
            void g(double *x, double *d, int n) {{ __enzyme_autodiff((void *)f, x, d, n); }}"
        );
        let diagnostic = refusal("text.cpp", &text);
        anyhow::ensure!(diagnostic.problem.contains("into a string"), "{diagnostic}");
        Ok(())
    });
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
    let named = "double w[2] = {3, 4}, d[2]; static double f(double *p) { return p[0] * w[1]; }
        int main(void) { __enzyme_autodiff(f, w, d); }";
    let held = "double *saved; static double f(double *p) { return p[0] * saved[1]; }
        int main(void) { double w[2] = {3, 4}, d[2] = {0}; saved = w; __enzyme_autodiff(f, w, d); }";
    let shared = "static double f(double *x, const double *c) { x[0] *= x[0]; return c[0]; }
        int main(void) { double x = 3, d = 0; __enzyme_autodiff(f, &x, &d, enzyme_const, &x); }";
    let remembered = "double exp(double); static double key = -1, value;
        __attribute__((noinline)) double f(double x) { if (x != key) key = x, value = exp(x); return value; }
        int main(void) { if (__enzyme_autodiff(f, 0.0) == 1 && f(2) > 0) __enzyme_autodiff(f, 2.0); }";
    let compared = "static double last[3], value; __attribute__((noinline)) double f(double *x, long n) {
        if (__builtin_memcmp(x, last, n)) __builtin_memcpy(last, x, n), value = x[0] * x[1]; return value; }
        int main(void) { double x[3] = {1, 2}, d[3] = {0}; f(x, 24); __enzyme_autodiff(f, x, d, 24L); }";
    let copied = "typedef struct { double *work; } Model; static double f(Model *m) { return m->work[0] * m->work[0]; }
        int main(void) { double w = 2; Model m = {&w}, d = m; __enzyme_autodiff(f, &m, &d); }";
    let cases = [
        (copied, "hold the same pointer"),
        (foreign, "does not define"),
        (named, "the global `w`, which is also used by name"),
        (held, "a global holds the address of a duplicated argument"),
        (shared, "written through parameter 1 is read through parameter 2"),
        (remembered, "an earlier call left behind"),
        (compared, "an earlier call left behind"),
    ];
    crate::toolchain::check_all(&cases, |&(text, words)| {
        let outcome = Program::new(module("late.c", text), &Options::default(), 0)?.run();
        let error = outcome.err().map(|error| error.to_string()).unwrap_or_default();
        anyhow::ensure!(error.contains(words) && error.contains("late.c:"), "{error}");
        Ok(())
    });
}

#[test]
fn a_batch_computes_on_vectors_and_what_is_shared_once() {
    let text = "typedef struct { double a[4]; } Four; Four __enzyme_batch(void *, ...); extern int enzyme_scalar;
        double exp(double); static double f(double x, double k) { return x / exp(k); }
        Four g(double *x) { return __enzyme_batch(f, enzyme_width, 4, x[0], x[1], x[2], x[3], enzyme_scalar, x[4]); }";
    let mut module = module("batch.c", text);
    ad_utils::differentiate(&mut module, &Options::default()).unwrap();
    let insts = module.function("f.batch").unwrap().insts();
    let count = |part: &str| insts.iter().filter(|inst| inst.to_string().contains(part)).count();
    assert_eq!((count("fdiv <4 x double>"), count("@exp(")), (1, 1));
}

#[test]
fn ir_from_a_later_llvm_is_refused_even_if_it_parses() {
    let outcome = |ident: &str| {
        let text = format!("!llvm.ident = !{{!0}}\n!0 = !{{!\"{ident}\"}}");
        let mut module = ir_core::Module::parse("new.ll", text).unwrap();
        ad_utils::differentiate(&mut module, &Options::default())
    };
    let error = outcome("clang version 23.1.0").unwrap_err().to_string();
    assert!(error.starts_with("this IR comes from LLVM 23, but"), "{error}");
    assert_eq!(outcome("Apple clang version 26.0.0"), Ok(()));
}

#[test]
fn a_problem_with_a_constant_address_has_the_line_of_its_use() {
    let lines = "static double a[9], b[9];
        static double f(double x, long i) { a[i] = b[i] = x;
            return *(double *)((char *)a + ((long)b - (long)a)) * a[i / 2]; }
        double g(double x, long i) { return __enzyme_autodiff(f, x, i); }";
    let diagnostic = refusal("cell.c", lines);
    assert_eq!(diagnostic.loc.as_ref().map(|loc| loc.line), Some(4), "{diagnostic}");
}
