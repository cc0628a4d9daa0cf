//! The rules of MPI, on real ranks of this machine.

#[path = "../../../examples/heat/launcher.rs"]
mod launcher;

use std::process::Command;

use ad_utils::ErrorKind;
use anyhow::{Context, Result};
use ir_core::Module;

use super::{Executable, compile, compile_with, differentiated, refused};
use crate::toolchain::{clang, compile_text, is_full, succeed};
use launcher::{flags, mpirun};

fn libraries() -> &'static [&'static str] {
    if is_full() { &["mpich", "openmpi"] } else { &["mpich"] }
}

fn words(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}

fn run(library: &str, program: &Executable, counts: &[u32]) -> Result<()> {
    counts.iter().try_for_each(|&ranks| {
        let outcome = succeed(&mut mpirun(library, ranks, &program.path()));
        outcome.map(drop).with_context(|| format!("on {ranks} ranks of {library}"))
    })
}

#[test]
fn derivatives_on_one_two_and_four_ranks_match_finite_differences() -> Result<()> {
    for library in libraries() {
        let (includes, links) = (flags(library, "--cflags")?, flags(library, "--libs")?);
        for (level, names, counts) in [(2, "-DPLAIN", &[1, 2, 4][..]), (0, "-DPROFILED", &[2])] {
            if level == 0 && !is_full() {
                continue;
            }
            let module = compile("messages.c", level, &[&words(&includes)[..], &[names]].concat())?;
            let module = differentiated(module)?;
            assert_eq!(module.function("PMPI_Test").is_some(), names == "-DPROFILED");
            run(library, &Executable::new(&module, clang(), 0, &words(&links))?, counts)?;
        }
    }
    Ok(())
}

#[test]
fn fortran_names_have_the_same_rules() -> Result<()> {
    if !is_full() {
        return fortran_names_from_c();
    }
    for (library, bindings, level) in [("mpich", "-lmpichfort", 0), ("openmpi", "-lmpi_mpifh", 2)] {
        let (includes, links) = (flags(library, "--cflags")?, flags(library, "--libs")?);
        let mut module = compile("ranks.c", 1, &words(&includes))?;
        module.link(&compile(
            "messages.f90",
            level,
            &[&words(&includes)[..], &["-cpp", &format!("-D{library}")]].concat(),
        )?)?;
        let links = [&[bindings], &words(&links)[..]].concat();
        let program =
            Executable::new(&differentiated(module)?, Command::new("flang-22"), 0, &links)?;
        run(library, &program, &[1, 2, 4])?;
    }
    fortran_names_from_c()
}

/// Without a Fortran compiler, C makes the calls, under another of their spellings.
fn fortran_names_from_c() -> Result<()> {
    let text =
        "void MPI_INIT(int *), MPI_ALLREDUCE(void *, void *, int *, int *, int *, int *, int *);
        void start(void) { int error; MPI_INIT(&error); }
        void communicate(double *x) {
            int count = 3, type = 0x4c00081f, sum = 0x58000003, world = 0x44000000, error;
            MPI_ALLREDUCE(x, x + 4, &count, &type, &sum, &world, &error);
            x[0] *= x[5];
        }";
    let mut module = compile("ranks.c", 1, &words(&flags("mpich", "--cflags")?))?;
    module.link(&compile_text("calls.c", text, 2)?)?;
    run(
        "mpich",
        &Executable::new(&differentiated(module)?, clang(), 0, &["-lmpichfort", "-lmpich"])?,
        &[2],
    )
}

/// A program that asks for the gradient of a function with this body.
fn program(body: &str) -> Result<Module> {
    let text = format!(
        "#include <mpi.h>
        extern int enzyme_const, enzyme_dup; void __enzyme_autodiff(void *, ...);
        #define WORLD MPI_COMM_WORLD
        static void f(double *x, int t, double *c) {{ MPI_Request r; MPI_Status s; double own[2] = {{0}}; {body} }}
        int main(int t, char **words) {{
            double x[2] = {{0}}, dx[2] = {{0}}, c[2];
            MPI_Init(0, 0), __enzyme_autodiff(f, enzyme_dup, x, dx, enzyme_const, t, enzyme_const, c);
        }}"
    );
    compile_with(&text, &words(&flags("mpich", "--cflags")?))
}

#[test]
fn a_call_without_a_rule_is_refused_by_name_even_if_nothing_here_is_active() {
    let cases = [
        (
            "`MPI_Scan` is an MPI routine that has no rule",
            "MPI_Scan(own, own + 1, 1, MPI_DOUBLE, MPI_SUM, WORLD);",
        ),
        (
            "`MPI_Waitany` is",
            "MPI_Irecv(&t, 1, MPI_INT, 0, 0, WORLD, &r); MPI_Waitany(1, &r, &t, &s);",
        ),
        ("`MPI_Comm_free` is", "MPI_Comm_free(&t);"),
        (
            "`MPI_Allreduce` has no rule for this way",
            "MPI_Allreduce(x, own, 1, MPI_DOUBLE, MPI_PROD, WORLD);",
        ),
        ("`MPI_Send` has no rule for a datatype", "MPI_Send(x, 1, t, 0, 0, WORLD);"),
        (
            "`MPI_Recv` sends or receives floats as bytes",
            "MPI_Recv(own, 8, MPI_BYTE, 0, 0, WORLD, &s); x[0] = own[0];",
        ),
        (
            "`MPI_Send` sends or receives floats as bytes",
            "struct { int n; double y; } m = {t, x[0]}; MPI_Send(&m, 16, MPI_BYTE, 0, 0, WORLD);",
        ),
        (
            "`MPI_Bcast` sends or receives floats as",
            "MPI_Bcast(x, 1, MPI_INT64_T, 0, WORLD); x[1] *= x[0];",
        ),
        ("`MPI_Isend` starts a request", "MPI_Isend(x, 1, MPI_DOUBLE, 0, 0, WORLD, &r);"),
    ];
    for (part, body) in cases {
        let found = refused(program(body).unwrap());
        assert!(found.kind == ErrorKind::NoDerivative && found.problem.contains(part), "{found}");
    }
}

#[test]
fn a_request_that_outlives_the_function_stops_the_program() -> Result<()> {
    let body = "MPI_Irecv(x, 1, MPI_DOUBLE, 0, 0, WORLD, &r); if (t > 5) MPI_Wait(&r, &s);";
    let module = differentiated(program(body)?)?;
    let error =
        run("mpich", &Executable::new(&module, clang(), 0, &["-lmpich"])?, &[1]).unwrap_err();
    assert!(format!("{error:#}").contains("an MPI request was not waited for"), "{error:#}");
    Ok(())
}
