//! How the time and the memory of our own passes grow when a kernel gets ten times as long.
//!
//! The clock leaves out LLVM's passes and code generators, and so does Rust's allocator.

use anyhow::Result;
use clap::Parser;
use kernelsmith::cpu::Isa;
use kernelsmith::cpu::internal::pipeline;
use kernelsmith::ir::internal::own_cpu_time;
use kernelsmith::{CompileOptions, Kernel, Target, ad, opencl};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// A name, the shorter kernel's number of statements, and the statement, in which `#` is its number.
const SHAPES: [(&str, u32, &str); 4] = [
    ("straight", 100, "x = x * y + in[i + #]; y = y * 0.5f + x;"),
    ("branches", 50, "if (x > in[i + #]) x = x * y; else y = y + x;"),
    ("loops", 20, "for (int k = 0; k < n + #; k++) x = x * y + in[i + k];"),
    (
        "barriers",
        10,
        "tile[l] = x; barrier(CLK_LOCAL_MEM_FENCE); x = x * y + tile[(l + #) % 64]; \
         barrier(CLK_LOCAL_MEM_FENCE);",
    ),
];

type Stage = Box<dyn Fn(&str, &Kernel) -> Result<()>>;

/// Prints how much more time and memory each stage takes for a kernel ten times as long.
#[derive(Parser)]
struct Options {
    /// Only these stages
    stages: Vec<String>,
    /// How often each is run
    #[arg(long, default_value_t = 3)]
    rounds: u32,
}

fn main() -> Result<()> {
    let Options { stages: only, rounds } = Options::parse();
    println!("| Stage | {} |", SHAPES.map(|(name, ..)| name).join(" | "));
    println!("| --- |{}", " ---: |".repeat(SHAPES.len()));
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|wanted| wanted == name);
    for (name, stage) in stages()?.into_iter().filter(|(name, _)| is_wanted(name)) {
        let mut cells = Vec::new();
        for (_, count, statement) in SHAPES {
            let cost = |count| cost(&stage, &source(statement, count), rounds);
            let (short, long) = (cost(count)?, cost(10 * count)?);
            eprintln!("  {name}: {:.0} ms and {:.0} ms", 1e3 * short.0, 1e3 * long.0);
            cells.push(format!("{:.1} / {:.1}", long.0 / short.0, long.1 / short.1));
        }
        println!("| {name} | {} |", cells.join(" | "));
    }
    Ok(())
}

fn stages() -> Result<Vec<(&'static str, Stage)>> {
    const ACTIVE: [&str; 2] = ["in", "out"];
    let cpu = pipeline::Options::new(Isa::Avx2, CompileOptions::default());
    let mut stages: Vec<(_, Stage)> = vec![
        ("front", Box::new(|source, _| load(source).map(drop))),
        ("forward", Box::new(|_, k| Ok(ad::kernel::forward(k, &ACTIVE).map(drop)?))),
        ("reverse", Box::new(|_, k| Ok(ad::kernel::reverse(k, &ACTIVE).map(drop)?))),
        ("cpu", Box::new(move |_, k| Ok(pipeline::compile(k, &cpu, &mut |_, _| ()).map(drop)?))),
    ];
    for name in Target::names().into_iter().filter(|&name| name != "cpu") {
        let target = Target::new(name, None)?;
        let compile =
            move |_: &str, k: &Kernel| Ok(target.compile(k, &Default::default()).map(drop)?);
        stages.push((name, Box::new(compile)));
    }
    Ok(stages)
}

fn source(statement: &str, count: u32) -> String {
    let body: String =
        (0..count).map(|at| statement.replace('#', &at.to_string()) + "\n").collect();
    format!(
        "kernel void long_one(global const float *in, int n, global float *out) {{
            local float tile[64];
            int i = get_global_id(0), l = get_local_id(0);
            float x = in[i], y = in[i + n];
            {body}
            out[i] = x + y;
        }}"
    )
}

fn load(source: &str) -> Result<Kernel> {
    Ok(opencl::compile("long_one.cl", source, &Default::default())?.sole_kernel()?)
}

/// The least seconds, and the most bytes in use at once.
fn cost(stage: &Stage, source: &str, rounds: u32) -> Result<(f64, f64)> {
    let (kernel, mut seconds) = (load(source)?, f64::INFINITY);
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    for _ in 0..rounds {
        let start = own_cpu_time();
        stage(source, &kernel)?;
        seconds = seconds.min((own_cpu_time() - start).as_secs_f64());
    }
    Ok((seconds, (HEAP.peak_usage() - before) as f64))
}
