//! Splits a heat equation over MPI ranks, and compares its gradient with that of one rank.
//!
//! ```text
//! cargo run -p ad-utils --example heat -- [mpich|openmpi]
//! ```
//!
//! It differentiates `heat.c` once, and starts itself under `mpirun`. Each rank compiles the
//! gradient for its own processor, and runs it.
#![expect(unsafe_code, reason = "it loads MPI and calls compiled code")]

#[path = "../support/clang.rs"]
mod clang;
mod launcher;

use std::path::Path;
use std::process::Stdio;

use ad_utils::{Mode, Options, Request};
use anyhow::{Context, Result, ensure};
use cpu_jit::Engine;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

const CELLS: usize = 64;
const STEPS: i32 = 30;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if let [library, file, gradient] = &args[..] {
        return run_rank(library, Path::new(file), gradient);
    }
    let library = args.first().map_or("mpich", String::as_str);
    let mut module = clang::compile("heat/heat.c", &launcher::flags(library, "--cflags")?)?;
    let derived = ad_utils::derive(
        &mut module,
        &[Request::new("misfit", Mode::Reverse)],
        &Options::default(),
    )?;
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, module.to_string())?;

    let gradient_on = |ranks| -> Result<Vec<f64>> {
        let mut command = launcher::mpirun(library, ranks, &std::env::current_exe()?);
        command.arg(library).arg(file.path()).arg(&derived[0].derivative);
        let output = command.stderr(Stdio::inherit()).output().context("cannot run mpirun")?;
        ensure!(output.status.success(), "the run on {ranks} ranks failed");
        let text = String::from_utf8(output.stdout)?;
        Ok(text.lines().filter_map(|line| line.strip_prefix("slope ")?.parse().ok()).collect())
    };
    let alone = gradient_on(1)?;
    ensure!(alone.len() == CELLS + 1 && !alone.contains(&0.0), "one rank gives {alone:?}");
    println!("1 rank:  d misfit / d conductivity = {:.12}", alone[CELLS]);
    for ranks in [2, 4] {
        let split = gradient_on(ranks)?;
        let is_equal = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-12 * (1.0 + a.abs());
        ensure!(
            split.len() == alone.len() && alone.iter().zip(&split).all(is_equal),
            "{ranks} ranks give {split:?}"
        );
        println!(
            "{ranks} ranks: d misfit / d conductivity = {:.12}, and all {CELLS} cells agree",
            split[CELLS]
        );
    }
    Ok(())
}

fn run_rank(library: &str, file: &Path, gradient: &str) -> Result<()> {
    let name = if library == "openmpi" { "libmpi.so.40" } else { "libmpich.so.12" };
    // SAFETY: this is the library whose header the module was compiled with. It is never unloaded.
    let engine = unsafe {
        std::mem::forget(Library::open(Some(name), RTLD_NOW | RTLD_GLOBAL)?);
        Engine::new().with_process_symbols()
    };
    let code = engine.compile(ir_core::Module::parse("heat", &std::fs::read(file)?)?)?;
    let gradient = code.function::<fn(*mut f64, *mut f64, i32, i32, f64, *mut u8)>(gradient)?;
    let hump = (0..CELLS).map(|cell| (-(cell as f64 / 8.0 - 3.0).powi(2)).exp());
    let (mut inputs, mut slopes) = (hump.chain([0.2]).collect::<Vec<_>>(), [0.0; CELLS + 1]);
    // SAFETY: both arrays have the cells and the conductivity, and there are no other results.
    let rank = unsafe {
        let rank = code.function::<fn() -> i32>("start")?.call();
        gradient.call(
            inputs.as_mut_ptr(),
            slopes.as_mut_ptr(),
            CELLS as i32,
            STEPS,
            1.0,
            std::ptr::null_mut(),
        );
        code.function::<fn()>("stop")?.call();
        rank
    };
    slopes.iter().filter(|_| rank == 0).for_each(|slope| println!("slope {slope:e}"));
    Ok(())
}
