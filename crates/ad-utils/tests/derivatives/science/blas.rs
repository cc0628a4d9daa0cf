//! The rules of BLAS and LAPACK, on OpenBLAS.

use std::sync::{Arc, Mutex};

use ad_utils::{ErrorKind, Mode, Options, Request, WarningHandler, WarningKind};

use super::{Executable, compile, differentiated, refusal, source};
use crate::toolchain::{check_all, clang, compile_text, is_full};

/// Each convention's macros and libraries, and whether it is checked by default in double or else
/// single precision.
const CONVENTIONS: [(&str, &str, Option<bool>); 5] = [
    ("", "-llapacke -lopenblas", Some(true)),
    ("-DFORTRAN -DSUFFIX=_", "-lopenblas", Some(false)),
    ("-DFORTRAN -DSUFFIX=_ -DWIDE", "-lopenblas64", None),
    ("-DFORTRAN -DSUFFIX=_64_ -DWIDE", "-lopenblas64", None),
    ("-DCUBLAS", "-lopenblas", Some(true)),
];

#[test]
fn each_rule_matches_finite_differences_in_both_modes() {
    let all =
        CONVENTIONS.into_iter().flat_map(|convention| [(convention, true), (convention, false)]);
    let cases: Vec<_> =
        all.filter(|((.., usual), double)| is_full() || *usual == Some(*double)).collect();
    check_all(&cases, |&((macros, libraries, _), double)| {
        let mut flags: Vec<_> = macros.split_whitespace().collect();
        flags.push(if is_full() { "-DROUNDS=2000" } else { "-DROUNDS=200" });
        flags.extend((!double).then_some("-DSINGLE"));
        let module = differentiated(compile("blas.c", u32::from(double), &flags)?)?;
        // Debian's library with 64-bit integers has the usual names.
        for function in module.functions().into_iter().filter(|_| macros.contains("_64_")) {
            assert_eq!(function.name().ends_with('_'), function.name().ends_with("_64_"));
            function.set_name(function.name().trim_end_matches("64_"));
        }
        let mut linker = clang();
        linker.args(macros.contains("CUBLAS").then(|| source("cublas.c")));
        flags.extend(libraries.split_whitespace());
        Executable::new(&module, linker, 0, &flags)?.run()
    });
}

#[test]
fn rules_work_among_other_code_in_split_mode_and_twice_over() {
    let levels: &[u32] = if is_full() { &[0, 2] } else { &[2] };
    check_all(levels, |&level| {
        let module = differentiated(compile("regression.c", level, &[])?)?;
        Executable::new(&module, clang(), level / 2, &["-lopenblas"])?.run()
    });
}

#[test]
fn only_what_is_overwritten_is_copied() {
    let copied = |after: &str| {
        let text = format!(
            "#include <cblas.h>
            void f(double *restrict a, double *restrict b, double *restrict c, int n) {{
                cblas_dgemm(102, 111, 111, n, n, n, 1, a, n, b, n, 0, c, n); {after} }}"
        );
        let (found, mut options) = (Arc::new(Mutex::new(Vec::new())), Options::default());
        let heard = found.clone();
        options.on_warning = Some(WarningHandler::new(move |warning| {
            assert_eq!((warning.kind, warning.loc.as_ref().unwrap().line), (WarningKind::Cost, 3));
            heard.lock().unwrap().push(warning.message.clone());
        }));
        let mut module = compile_text("product.c", &text, 1).unwrap();
        ad_utils::derive(&mut module, &[Request::new("f", Mode::Reverse)], &options).unwrap();
        found.lock().unwrap().clone()
    };
    assert!(copied("c[0] = 0;").is_empty());
    assert_eq!(
        copied("b[0] = 0;"),
        ["argument 10 of `cblas_dgemm` may be overwritten, so it is copied"]
    );
}

#[test]
fn rules_call_the_library_by_the_names_that_the_front_end_uses() {
    let text = r#"
        declare double @"ejlstr$ddot_64_$libblas"(ptr, ptr, ptr, ptr, ptr)
        declare double @other(i32, ptr, i32, ptr, i32) "enzyme_math"="cblas_ddot"
        define double @f(ptr %n, ptr %x) {
            %a = call double @"ejlstr$ddot_64_$libblas"(ptr %n, ptr %x, ptr %n, ptr %x, ptr %n)
            %b = call double @other(i32 3, ptr %x, i32 1, ptr %x, i32 1)
            %sum = fadd double %a, %b
            ret double %sum }"#;
    let mut module = ir_core::Module::parse("names.ll", text).unwrap();
    ad_utils::derive(&mut module, &[Request::new("f", Mode::Reverse)], &Options::default())
        .unwrap();
    for name in ["ejlstr$daxpy_64_$libblas", "cblas_daxpy"] {
        assert!(module.function(name).is_some_and(|function| function.is_used()), "{name}");
    }
}

#[test]
fn a_call_without_a_rule_is_refused_by_name() {
    let request =
        "void g(double *x, double *d, double *w) { __enzyme_autodiff(f, x, d, enzyme_const, w); }";
    let cases = [
        (
            ErrorKind::NoDerivative,
            "`cblas_drot`",
            "cblas_drot(2, x, 1, x + 2, 1, 0.6, 0.8); return x[0];",
        ),
        (
            ErrorKind::NoDerivative,
            "`cblas_zaxpy`",
            "cblas_zaxpy(1, w, x, 1, x + 2, 1); return x[2];",
        ),
        (
            ErrorKind::NoDerivative,
            "`dgesv_`",
            "void dgesv_(int *, double *); int n; dgesv_(&n, x); return x[0];",
        ),
        (ErrorKind::NoDerivative, "`ddot_`", "double ddot_(int, double *); return ddot_(3, x);"),
    ];
    for (kind, part, body) in cases {
        let found = refusal(&format!(
            "#include <cblas.h>\nstatic double f(double *x, double *w) {{ {body} }} {request}"
        ));
        assert!(found.kind == kind && found.problem.contains(part), "{found}");
    }
    let norm = "#include <cblas.h>
        static double f(double *x, double *w) { cblas_dcopy(2, x, 1, w, 1); return cblas_dnrm2(2, w, 1); }";
    for mode in [Mode::SplitForward, Mode::ErrorEstimate] {
        let mut module = compile_text("norm.c", &norm.replace("static", ""), 1).unwrap();
        let error = ad_utils::derive(&mut module, &[Request::new("f", mode)], &Options::default());
        assert!(error.unwrap_err().to_string().contains("`cblas_dcopy` has no rule in this mode"));
    }
}

#[test]
fn what_only_a_run_can_show_stops_the_program() {
    let cases = [
        ("is read again", "enzyme_runtime_activity, x, dx, w, w, 1"),
        ("their shadows differ", "x, dx, x, dw, 1"),
        ("increment of 0", "x, dx, w, dw, 0"),
    ];
    for (part, args) in cases {
        let text = format!(
            "#include <cblas.h>
            extern int enzyme_runtime_activity; void __enzyme_autodiff(void *, ...);
            double f(double *x, double *w, int step) {{
                cblas_dcopy(2, x, 1, w, step);
                return cblas_ddot(2, w, 1, x, 1);
            }}
            int main(void) {{
                double x[2] = {{1, 2}}, dx[2] = {{0}}, w[2], dw[2] = {{0}};
                __enzyme_autodiff(f, {args});
            }}"
        );
        let module = differentiated(compile_text("run.c", &text, 1).unwrap()).unwrap();
        let error =
            Executable::new(&module, clang(), 0, &["-lopenblas"]).unwrap().run().unwrap_err();
        assert!(error.to_string().contains(part), "{error}");
    }
}
