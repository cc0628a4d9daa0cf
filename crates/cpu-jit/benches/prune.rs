//! How much compile time pruning saves: five functions in use, from a library of 2,000.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cpu_jit::Engine;
use ir_core::{Builder, Library, Module, transform};

const FUNCTIONS: usize = 2000;
const IN_USE: usize = 5;

fn main() -> Result<()> {
    let (engine, library) = (Engine::new(), library()?);
    let whole = time(&engine, || {
        let mut module = program(&engine, &library)?;
        module.link(&library.to_module()?)?;
        Ok(module)
    })?;
    let pruned = time(&engine, || {
        let mut module = program(&engine, &library)?;
        module.link(&library.to_module()?)?;
        transform::prune(&mut module, &["main"])?;
        Ok(module)
    })?;
    let lazy = time(&engine, || {
        let mut module = program(&engine, &library)?;
        module.link_library(&library)?;
        transform::prune(&mut module, &["main"])?;
        Ok(module)
    })?;
    for (name, (time, result)) in [("whole", whole), ("pruned", pruned), ("lazy and pruned", lazy)]
    {
        ensure!(result == whole.1, "the {name} library gives another result");
        println!("{name:16}{time:>10.1?}{:>8.1} times as fast", whole.0.div_duration_f64(time));
    }
    ensure!(whole.0 >= 5 * pruned.0, "pruning should be at least 5 times as fast");
    Ok(())
}

/// The best of three times from nothing to callable code, and what the code computes.
fn time(engine: &Engine, build: impl Fn() -> Result<Module>) -> Result<(Duration, f32)> {
    let mut best = (Duration::MAX, 0.0);
    for _ in 0..3 {
        let start = Instant::now();
        let main = engine.compile(build()?)?.function::<fn(f32) -> f32>("main")?;
        #[expect(unsafe_code, reason = "calls compiled code")]
        // SAFETY: the code only does arithmetic.
        let (time, result) = (start.elapsed(), unsafe { main.call(0.5) });
        best = (best.0.min(time), result);
    }
    Ok(best)
}

/// Each function is a polynomial of its own, with a branch.
fn library() -> Result<Library> {
    let mut text = String::new();
    for index in 0..FUNCTIONS {
        writeln!(text, "define float @f{index}(float %x) {{")?;
        writeln!(
            text,
            "%small = fcmp olt float %x, 0.125\n br i1 %small, label %early, label %rest"
        )?;
        writeln!(text, "early: ret float %x\n rest: %s0 = fadd float %x, 1.0")?;
        for term in 1..=8 {
            writeln!(text, "%p{term} = fmul float %s{}, %x", term - 1)?;
            writeln!(text, "%s{term} = fadd float %p{term}, {}.0", index + term)?;
        }
        writeln!(text, "ret float %s8 }}")?;
    }
    Ok(Library::parse("library.ll", text)?)
}

fn program(engine: &Engine, library: &Library) -> Result<Module> {
    let module = engine.new_module("program")?;
    let main = module.add_function("main", module.f32().function(&[module.f32()]));
    let b = Builder::at_end(main.append_block("entry"));
    let names = (0..IN_USE).map(|index| format!("f{}", index * FUNCTIONS / IN_USE));
    let callees = names.filter_map(|name| library.declare(&module, &name));
    b.ret(callees.fold(main.param(0), |sum, callee| b.add(sum, b.call(callee, &[main.param(0)]))));
    Ok(module)
}
