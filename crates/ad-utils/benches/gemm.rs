//! The cost of the gradient of a matrix product, on the system's OpenBLAS.
//!
//! ```text
//! cargo bench -p ad-utils --bench gemm
//! ```
#![expect(unsafe_code, reason = "it loads OpenBLAS and calls compiled code")]

use std::time::Instant;

use ad_utils::{Mode, Options, Request};
use anyhow::{Result, ensure};
use cpu_jit::Engine;
use ir_core::Module;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

const SIDE: usize = 512;
const ROUNDS: usize = 25;

fn main() -> Result<()> {
    // SAFETY: the modules call `cblas_dgemm` and its kin with the right types. They stay loaded.
    let engine = unsafe {
        std::mem::forget(Library::open(Some("libopenblas.so.0"), RTLD_NOW | RTLD_GLOBAL)?);
        Engine::new().with_process_symbols()
    };
    println!(
        "{SIDE} × {SIDE} doubles, best of {ROUNDS}\ninputs       gemm, ms  gradient, ms  cost"
    );
    for (label, mode) in [("kept", Mode::Reverse), ("copied", Mode::SplitReverse)] {
        let [primal, gradient] = measure(&engine, mode)?;
        println!("{label:12} {primal:8.2} {gradient:13.2} {:5.2}", gradient / primal);
    }
    Ok(())
}

/// The milliseconds of a product, and of the product together with the adjoints of both factors.
/// In split mode the caller could overwrite those, so they are copied.
fn measure(engine: &Engine, mode: Mode) -> Result<[f64; 2]> {
    let text = format!(
        "define void @product(ptr %a, ptr %b, ptr %c) {{
            call void @cblas_dgemm(i32 101, i32 111, i32 111, i32 {SIDE}, i32 {SIDE}, i32 {SIDE},
                double 1.0, ptr %a, i32 {SIDE}, ptr %b, i32 {SIDE}, double 0.0, ptr %c, i32 {SIDE})
            ret void }}
        declare void @cblas_dgemm(i32, i32, i32, i32, i32, i32, double, ptr, i32, ptr, i32, double, ptr, i32)"
    );
    let mut module = Module::parse("product.ll", text)?;
    let derived =
        ad_utils::derive(&mut module, &[Request::new("product", mode)], &Options::default())?
            .remove(0);
    let code = engine.compile(module)?;
    type P = *mut f64;
    let product = code.function::<fn(P, P, P)>("product")?;
    let first = code.function::<fn(P, P, P, P, P, P, *mut P)>(
        derived.augmented.as_ref().unwrap_or(&derived.derivative),
    )?;
    let second = derived
        .augmented
        .map(|_| code.function::<fn(P, P, P, P, P, P, P, P)>(&derived.derivative))
        .transpose()?;

    let mut matrices = [0.5, 0.0, 0.25, 0.0, 0.0, 0.0].map(|fill| vec![fill; SIDE * SIDE]);
    let mut best = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        matrices[5].fill(1.0);
        let ([a, da, b, db, c, dc], mut tape) =
            (matrices.each_mut().map(|m| m.as_mut_ptr()), std::ptr::null_mut());
        let start = Instant::now();
        // SAFETY: each matrix has `SIDE` rows and columns.
        unsafe { product.call(a, b, c) };
        let middle = Instant::now();
        // SAFETY: so has each shadow. The tape is the only result, and is used once.
        unsafe {
            first.call(a, da, b, db, c, dc, &raw mut tape);
            second
                .iter()
                .for_each(|second| second.call(a, da, b, db, c, dc, tape, std::ptr::null_mut()));
        }
        for (best, time) in best.iter_mut().zip([middle - start, middle.elapsed()]) {
            *best = best.min(time.as_secs_f64() * 1e3);
        }
    }
    let sums = (ROUNDS * SIDE) as f64;
    let is_all = |index: usize, value: f64| matrices[index].iter().all(|&own| own == value);
    ensure!(
        is_all(1, 0.25 * sums) && is_all(3, 0.5 * sums) && is_all(5, 0.0),
        "the gradient is wrong"
    );
    Ok(best)
}
