//! Times `sim` beside Oclgrind, each on one thread.
//!
//! Usage: `cargo run --release -p kernel-bench --bin oclgrind`
//!
//! Oclgrind comes from the Debian package of that name. Its time is that of a whole run less that
//! of a run of one work-group, so neither side's compilation counts.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kernelsmith::abi::Executable;
use kernelsmith::sim::Sim;
use kernelsmith::{Arg, NdRange, opencl};

const ROUNDS: usize = 3;

#[derive(Clone, Copy)]
enum Input {
    Int(i32),
    Float(f32),
    /// So many copies of a number.
    Floats(usize, f32),
    Ints(usize),
}

struct Workload {
    name: &'static str,
    global: [usize; 2],
    local: [usize; 2],
    inputs: Vec<Input>,
}

fn main() -> Result<()> {
    use Input::*;
    let (matrix, options) = (Floats(48 * 48, 1.5), Floats(1 << 14, 40.0));
    let workloads = [
        Workload {
            name: "sgemm",
            global: [48, 48],
            local: [16, 16],
            inputs: vec![Int(48), matrix, matrix, matrix],
        },
        Workload {
            name: "mandelbrot",
            global: [64, 64],
            local: [8, 8],
            inputs: vec![Float(-2.0), Float(-1.0), Float(1.0 / 32.0), Int(64), Ints(64 * 64)],
        },
        Workload {
            name: "black_scholes",
            global: [1 << 14, 1],
            local: [64, 1],
            inputs: vec![
                options,
                options,
                Floats(1 << 14, 2.0),
                Float(0.03),
                Float(0.25),
                options,
                options,
            ],
        },
    ];
    println!("{:14} {:>8} {:>18} {:>22}", "kernel", "sim", "oclgrind", "with the same checks");
    for workload in workloads {
        let file =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("kernels/{}.cl", workload.name));
        let sim = time_sim(&workload, &file)?;
        print!("{:14} {:5.0} ms", workload.name, sim.as_secs_f64() * 1e3);
        for flags in [&[][..], &["--data-races", "--uninitialized"]] {
            let time = |global| time_oclgrind(&workload, &file, global, flags);
            let peer = time(workload.global)?.saturating_sub(time(workload.local)?);
            print!(" {:9.0} ms {:6.1}x", peer.as_secs_f64() * 1e3, peer.div_duration_f64(sim));
        }
        println!();
    }
    Ok(())
}

fn best(mut time: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    (0..ROUNDS).try_fold(Duration::MAX, |best, _| Ok(best.min(time()?)))
}

fn time_sim(workload: &Workload, file: &Path) -> Result<Duration> {
    let program = opencl::compile(workload.name, std::fs::read(file)?, &Default::default())?;
    let kernel = Sim::new().compile(&program.sole_kernel()?)?;
    let bytes = |input: &Input| match *input {
        Input::Int(value) => value.to_le_bytes().to_vec(),
        Input::Float(value) => value.to_le_bytes().to_vec(),
        Input::Floats(count, value) => value.to_le_bytes().repeat(count),
        Input::Ints(count) => vec![0; 4 * count],
    };
    best(|| {
        let mut data: Vec<_> = workload.inputs.iter().map(bytes).collect();
        let args = workload.inputs.iter().zip(&mut data).map(|(input, bytes)| match input {
            Input::Int(_) | Input::Float(_) => Arg::Value { bytes: bytes.clone(), data_type: None },
            _ => Arg::SliceMut { bytes, data_type: None },
        });
        let range = NdRange::new(workload.global).with_local(workload.local);
        Ok(kernel.launch(range, &mut args.collect::<Vec<_>>())?.wait()?)
    })
}

fn time_oclgrind(
    workload: &Workload,
    file: &Path,
    global: [usize; 2],
    flags: &[&str],
) -> Result<Duration> {
    let ([x, y], [width, height]) = (global, workload.local);
    let mut script =
        format!("{}\n{}\n{x} {y} 1\n{width} {height} 1\n", file.display(), workload.name);
    for input in &workload.inputs {
        match input {
            Input::Int(value) => writeln!(script, "<size=4 int> {value}"),
            Input::Float(value) => writeln!(script, "<size=4 float> {value}"),
            Input::Floats(count, value) => {
                writeln!(script, "<size={} float fill={value}>", 4 * count)
            }
            Input::Ints(count) => writeln!(script, "<size={} int fill=0>", 4 * count),
        }?;
    }
    let script_file = tempfile::NamedTempFile::new()?;
    std::fs::write(&script_file, script)?;
    best(|| {
        let mut command = Command::new("oclgrind-kernel");
        command.args(["--num-threads", "1"]).args(flags).arg(script_file.path());
        let start = Instant::now();
        let output = command.output().context("cannot run oclgrind-kernel; install oclgrind")?;
        let complaints = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success() && complaints.is_empty(), "oclgrind failed: {complaints}");
        Ok(start.elapsed())
    })
}
