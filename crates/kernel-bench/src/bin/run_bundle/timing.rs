//! Times each benchmark kernel beside its twin in CUDA C.
//!
//! Both are launched through the same driver code, on the same buffers and in the same groups. They
//! take turns, and each one's best time between two events counts.
#![allow(unsafe_code)]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gpu_launch::abi::{Arg, Binary, Buffer, Event, Executable};
use gpu_launch::cuda::Cuda;
use gpu_launch::{Gpu, GpuKernel};
use kernel_bench::workloads::{self, Input, Workload};

use crate::checks::Tally;

const ROUNDS: usize = 25;
/// Launches that are queued at once, so that the GPU need not wait for the host between events.
const BURST: usize = 4;

/// Prints a table, with a row for each benchmark whose name contains `only`.
pub(crate) fn run(bundle: &Path, gpu: &Gpu, cuda: &Cuda, nvcc: &Path, only: &str) -> Result<Tally> {
    let (folder, mut tally, mut logs) = (bundle.join("bench"), Tally::default(), Vec::new());
    let is_wanted = |&name: &&str| name != workloads::TINY && name.contains(only);
    let names: Vec<_> = workloads::names().filter(is_wanted).collect();
    if names.is_empty() {
        return Ok(tally);
    }
    let has_nvcc = Command::new(nvcc).arg("--version").output().is_ok();
    ensure!(has_nvcc, "cannot start {}: pass --nvcc PATH, or --no-timing", nvcc.display());

    println!("| Kernel | kernelsmith, ms | nvcc, ms | Speed, as a share of nvcc's |");
    println!("| --- | ---: | ---: | ---: |");
    for name in names {
        let twin = build_twin(nvcc, &folder.join(format!("{name}.cu")), cuda.capability());
        match twin.and_then(|twin| race(gpu, &folder, &workloads::make(name)?, twin)) {
            Ok(times) => {
                let [ours, twin] = times.map(|time| time.as_secs_f64() * 1e3);
                println!("| `{name}` | {ours:.4} | {twin:.4} | {:.2} |", twin / ours);
                logs.push((twin / ours).ln());
                tally.passed += 1;
            }
            Err(error) => {
                println!("| `{name}` | FAILED: {error:#} | | |");
                tally.failed += 1;
            }
        }
    }
    if !logs.is_empty() {
        let mean = logs.iter().sum::<f64>() / logs.len() as f64;
        println!("| Geometric mean | | | {:.2} |", mean.exp());
    }
    Ok(tally)
}

/// A cubin for this very GPU.
fn build_twin(nvcc: &Path, source: &Path, (major, minor): (u32, u32)) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let (cubin, arch) = (scratch.path().join("twin.cubin"), format!("-arch=sm_{major}{minor}"));
    let output =
        Command::new(nvcc).args(["-O3", "-cubin", &arch, "-o"]).args([&cubin, source]).output()?;
    ensure!(output.status.success(), "nvcc: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(fs::read(cubin)?)
}

/// The best times of our kernel and of the twin, once both have given the right result.
fn race(gpu: &Gpu, folder: &Path, workload: &Workload, twin: Vec<u8>) -> Result<[Duration; 2]> {
    let ours = Binary::read(folder.join(format!("{}.ptx", workload.kernel)))?;
    let mut twin = Binary::new(twin, ours.description.clone());
    twin.description.hidden = Default::default();
    // SAFETY: the first is the back end's, and a twin takes the same arguments, less hidden ones.
    let kernels = unsafe { [gpu.load(&ours)?, gpu.load(&twin)?] };

    let digest = folder.join(format!("{}.digest", workload.kernel));
    let expected: f64 = fs::read_to_string(digest)?.parse()?;
    let mut buffers = Vec::new();
    for (kernel, whose) in kernels.iter().zip(["kernelsmith's", "the twin's"]) {
        let inputs = workload.args.iter().filter_map(|input| match input {
            Input::Buffer(bytes) => Some(Buffer::from_slice(gpu, bytes)),
            _ => None,
        });
        buffers = inputs.collect::<Result<_, _>>()?;
        launch(kernel, workload, &buffers)?.wait()?;
        let output = buffers.last().context("the last argument is the output")?.to_vec()?;
        let error = (workload.digest(&output) - expected).abs();
        ensure!(error <= 1e-3 * expected, "{whose} result is wrong");
    }

    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        for (kernel, best) in kernels.iter().zip(&mut best) {
            let events = (0..BURST).map(|_| launch(kernel, workload, &buffers));
            for event in events.collect::<Result<Vec<_>>>()? {
                *best = event.wait()?.min(*best);
            }
        }
    }
    Ok(best)
}

fn launch(kernel: &GpuKernel, workload: &Workload, buffers: &[Buffer<u8>]) -> Result<Event> {
    let mut buffers = buffers.iter();
    let args = workload.args.iter().map(|input| match input {
        Input::Value(bytes) => Arg::Value { bytes: bytes.clone(), data_type: None },
        Input::Buffer(_) => buffers.next().map_or(Arg::Null, |buffer| buffer.as_raw().into()),
        &Input::Local(bytes) => Arg::Local(bytes as u64),
    });
    let (range, mut args) = (kernel_bench::bundle::range_of(workload), Vec::from_iter(args));
    // SAFETY: the workload stayed within its buffers in checked code, when it was packed.
    Ok(unsafe { kernel.launch_unchecked(range, &mut args) }?)
}
