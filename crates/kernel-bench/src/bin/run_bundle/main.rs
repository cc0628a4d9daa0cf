//! A bundle's runner, which links no LLVM.

mod checks;
mod timing;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use gpu_launch::Gpu;
use gpu_launch::abi::Device;
use gpu_launch::cuda::Cuda;

/// Checks a bundle's kernels on GPUs, and times its benchmarks on CUDA beside their twins.
#[derive(Parser)]
#[command(bin_name = "run")]
struct Options {
    /// The bundle [default: the folder that this program is in]
    bundle: Option<PathBuf>,
    /// The devices, each of which must open [default: the first of CUDA and the first of Vulkan]
    #[arg(long = "device", value_name = "D[,D]", value_delimiter = ',')]
    devices: Vec<String>,
    /// Only the jobs and benchmarks whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
    /// Leave the benchmarks out
    #[arg(long)]
    no_timing: bool,
    /// The compiler of the twins
    #[arg(long, value_name = "PATH", default_value = "nvcc")]
    nvcc: PathBuf,
    /// How long one job may take, before it counts as a hang
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    time_limit: u32,
    /// Check the jobs that standard input names, on this device
    #[arg(long, hide = true, value_name = "DEVICE")]
    worker: Option<String>,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let bundle = match &options.bundle {
        Some(folder) => folder.clone(),
        None => std::env::current_exe()?.parent().context("the program has no folder")?.into(),
    };
    if let Some(device) = &options.worker {
        return checks::serve(&bundle, &Gpu::open(device)?).map(|()| ExitCode::SUCCESS);
    }

    let (mut failures, mut done) = (0, 0);
    let gpus = open(&options.devices)?;
    for gpu in &gpus {
        println!("{}: {}", gpu.info().name, gpu.info().description);
        let mut names = kernel_bench::bundle::job_names(&bundle, gpu.target())?;
        names.retain(|name| name.contains(&options.only));
        let time_limit = Duration::from_secs(options.time_limit.into());
        let tally = checks::run(&bundle, &gpu.info().name, &names, time_limit)?;
        println!("{}: {tally}\n", gpu.info().name);
        (failures, done) = (failures + tally.failed, done + tally.passed);
    }
    for gpu in gpus.iter().filter(|_| !options.no_timing) {
        if let Some(cuda) = gpu.driver::<Cuda>() {
            let tally = timing::run(&bundle, gpu, cuda, &options.nvcc, &options.only)?;
            (failures, done) = (failures + tally.failed, done + tally.passed);
        }
    }
    ensure!(failures + done > 0, "nothing was run");
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn open(names: &[String]) -> Result<Vec<Gpu>> {
    if !names.is_empty() {
        return names.iter().map(|name| Ok(Gpu::open(name)?)).collect();
    }
    let open = |name| Gpu::open(name).inspect_err(|error| println!("skipped: {error}\n")).ok();
    Ok(["cuda", "vulkan"].into_iter().filter_map(open).collect())
}
