//! `cargo xtask bench`: times the same kernels on kernelsmith and on its peers, in one run.
//!
//! Every measurement is a process of its own, so compile times are cold and no runtime's idle
//! threads disturb another's. The contenders take turns, and each one's best launch counts.

mod chart;
mod ispc;
mod machine;
mod opencl;
mod ours;
mod report;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use kernel_bench::workloads::{self, Workload};
use serde::{Deserialize, Serialize};

/// Times kernels on kernelsmith, on OpenCL's CPU runtimes and as ISPC ports.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// An OpenCL runtime to compare with: its library, or its .icd file
    #[arg(long = "peer", value_name = "NAME=PATH")]
    peers: Vec<String>,
    /// The ISPC compiler, to compare with the hand-written ports
    #[arg(long, value_name = "PATH")]
    ispc: Option<PathBuf>,
    /// Only this kernel; may be repeated
    #[arg(long, value_name = "KERNEL")]
    only: Vec<String>,
    /// How often the contenders take turns
    #[arg(long, default_value_t = 3)]
    rounds: u32,
    /// Put the tables and the chart in docs/performance.md
    #[arg(long, conflicts_with = "only")]
    write: bool,
    /// Take one measurement, and print it as JSON
    #[arg(long, hide = true, value_name = "JSON")]
    measure: Option<String>,
}

/// Something that runs a workload.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Contender {
    OpenCl {
        name: String,
        library: PathBuf,
    },
    /// The port, built for each of an instruction set's gang sizes. The fastest counts.
    Ispc {
        isa: String,
        libraries: Vec<PathBuf>,
    },
    Ours {
        device: String,
        checked: bool,
    },
    /// The kernel written with the Rust builder.
    Builder,
}

impl Contender {
    fn ours(device: &str) -> Self {
        Self::Ours { device: device.to_owned(), checked: false }
    }

    fn checked() -> Self {
        Self::Ours { device: "cpu".to_owned(), checked: true }
    }

    fn measure(&self, workload: &Workload) -> Result<Timing> {
        match self {
            Self::OpenCl { .. } => opencl::measure(workload),
            Self::Ispc { libraries, .. } => ispc::measure(libraries, workload),
            Self::Ours { device, checked } => ours::measure(device, *checked, workload),
            Self::Builder => ours::measure_builder(workload),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Timing {
    compile_ms: f64,
    run_ms: f64,
    /// See [`Workload::digest`].
    digest: f64,
}

/// One kernel's best timing on each contender that gave the right result.
type Row = BTreeMap<Contender, Timing>;

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(task) = &options.measure {
        let (contender, kernel): (Contender, String) = serde_json::from_str(task)?;
        println!("{}", serde_json::to_string(&contender.measure(&workloads::make(&kernel)?)?)?);
        return Ok(());
    }
    let scratch = tempfile::tempdir()?;
    let mut rows = Vec::new();
    for kernel in workloads::names()
        .filter(|name| options.only.is_empty() || options.only.iter().any(|only| only == name))
    {
        eprintln!("{kernel}");
        rows.push((
            kernel,
            race(kernel, &contenders(kernel, &options, scratch.path())?, options.rounds)?,
        ));
    }
    let tables = report::tables(&rows, &machine::Machine::measure());
    println!("{tables}");
    if options.write {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
        report::write(&docs.join("performance.md"), &tables)?;
        std::fs::write(docs.join("performance.svg"), chart::speedups(&report::speedups(&rows)))?;
    }
    Ok(())
}

fn contenders(kernel: &str, options: &Options, scratch: &Path) -> Result<Vec<Contender>> {
    let mut all = vec![Contender::ours("cpu"), Contender::checked()];
    for peer in &options.peers {
        let (name, library) = peer.split_once('=').context("a peer is given as NAME=PATH")?;
        all.push(Contender::OpenCl { name: name.to_owned(), library: library.into() });
    }
    if kernel == workloads::TINY {
        all.push(Contender::Builder);
    }
    if let Some(compiler) = &options.ispc {
        for (isa, libraries) in ispc::build(compiler, kernel, scratch)? {
            all.extend([
                Contender::ours(&format!("cpu:{isa}")),
                Contender::Ispc { isa, libraries },
            ]);
        }
    }
    Ok(all)
}

/// A peer that fails or disagrees with the unvectorized result is left out. For us it is an error.
fn race(kernel: &str, contenders: &[Contender], rounds: u32) -> Result<Row> {
    let expected = in_process(&Contender::ours("cpu:none"), kernel)?.digest;
    let (mut row, mut failed) = (Row::new(), Vec::new());
    for contender in (0..rounds).flat_map(|_| contenders) {
        if failed.contains(&contender) {
            continue;
        }
        let checked = in_process(contender, kernel).and_then(|timing| {
            ensure!((timing.digest - expected).abs() <= 1e-3 * expected, "its result is wrong");
            Ok(timing)
        });
        match (checked, contender) {
            (Ok(timing), _) => {
                let best = row.entry(contender.clone()).or_insert(timing);
                best.run_ms = best.run_ms.min(timing.run_ms);
                best.compile_ms = best.compile_ms.min(timing.compile_ms);
            }
            (Err(error), Contender::Ours { .. } | Contender::Builder) => bail!("{kernel}: {error}"),
            (Err(error), _) => {
                eprintln!("  left out {contender:?}: {error}");
                row.remove(contender);
                failed.push(contender);
            }
        }
    }
    Ok(row)
}

fn in_process(contender: &Contender, kernel: &str) -> Result<Timing> {
    let cache = tempfile::tempdir()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--measure", &serde_json::to_string(&(contender, kernel))?]);
    command
        .env("KERNELSMITH_CACHE", "off")
        .env("POCL_KERNEL_CACHE", "0")
        .env("POCL_CACHE_DIR", cache.path());
    if let Contender::OpenCl { library, .. } = contender {
        command.env("OCL_ICD_VENDORS", library);
    }
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Runs `work`, and gives its result and its time in milliseconds.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64() * 1e3))
}

/// The least time that `launch` reports in the workload's number of tries.
fn best_of(workload: &Workload, mut launch: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..workload.launches).try_fold(f64::INFINITY, |best, _| Ok(best.min(launch()?)))
}
