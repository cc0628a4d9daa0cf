//! `cargo xtask fuzz`: compares devices with `sim` on random kernels.
#![forbid(unsafe_code)]

mod mutants;
mod worker;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use kernel_fuzz::{Case, Check, Failure, Mode, NOISE_FILE, Recipe, noise, shrink};
use kernelsmith::Device;

use crate::worker::Worker;

/// Runs random kernels on devices and on `sim`, and shrinks each kernel on which they differ.
#[derive(Parser)]
#[command(bin_name = "cargo xtask fuzz")]
struct Options {
    /// The devices, which take turns [default: the CPU's]
    #[arg(long = "device", value_name = "D[,D]", value_delimiter = ',')]
    devices: Vec<String>,
    /// The first kernel's seed; the others follow it
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The number of kernels
    #[arg(long, value_name = "N", default_value_t = 1000)]
    count: u64,
    /// What is asked of the devices
    #[arg(long, value_enum, default_value_t = Check::Unchecked)]
    check: Check,
    /// Give mutants of valid IR to every target and to `diff`, which must compile or refuse them
    #[arg(long, conflicts_with_all = ["devices", "check"])]
    mutate: bool,
    /// Also print why each mutant was refused
    #[arg(long, requires = "mutate")]
    refusals: bool,
    /// How many kernels to run at a time [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Stop after this many failures
    #[arg(long, value_name = "N", default_value_t = 1)]
    max_failures: u64,
    /// How long one kernel may take to compile and run, before it counts as a hang
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    time_limit: u32,
    /// Write failing kernels as they were generated
    #[arg(long)]
    no_shrink: bool,
    /// The folder for failing kernels
    #[arg(long, value_name = "DIR", default_value = "target/fuzz")]
    out: PathBuf,
    /// Run a file that the fuzzer wrote, on each device
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seed", "count"])]
    replay: Option<PathBuf>,
    /// Check the cases that come on standard input
    #[arg(long, hide = true)]
    worker: bool,
}

impl Options {
    fn new_worker(&self) -> Worker {
        Worker::new(self.check, Duration::from_secs(self.time_limit.into()))
    }

    /// Runs `work` on a thread for each job.
    fn on_each_job(&self, work: impl Fn() -> Result<()> + Sync) -> Result<()> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            let jobs = 0..self.jobs.map_or_else(cores, usize::from);
            let jobs: Vec<_> = jobs.map(|_| scope.spawn(&work)).collect();
            jobs.into_iter().try_for_each(|job| job.join().expect("a job has panicked"))
        })
    }
}

fn main() -> Result<ExitCode> {
    let mut options = Options::parse();
    if options.worker {
        return worker::serve(options.check).map(|()| ExitCode::SUCCESS);
    }
    if options.devices.is_empty() && !options.mutate {
        let names = kernelsmith::devices().into_iter().map(|device| device.info().name.clone());
        options.devices = names.filter(|name| name.starts_with("cpu")).collect();
    }
    options.devices.iter().try_for_each(|name| Device::open(name).map(drop))?;
    let failures = match &options.replay {
        Some(file) => replay(&options, file)?,
        None if options.mutate => mutants::run(&options)?,
        None => Campaign::run(&options)?,
    };
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn replay(options: &Options, file: &Path) -> Result<u64> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    if options.mutate {
        return mutants::replay(options, file, &text);
    }
    let case: Case = text.parse().with_context(|| file.display().to_string())?;
    let (mut worker, mut failures) = (options.new_worker(), 0);
    for device in &options.devices {
        let failure = worker.check(&case, device)?;
        failures += u64::from(failure.is_some());
        println!("{device}: {}", failure.map_or("passed".to_owned(), |it| it.to_string()));
    }
    Ok(failures)
}

/// A run over a range of seeds.
struct Campaign<'a> {
    options: &'a Options,
    started: AtomicU64,
    failures: AtomicU64,
    /// By device.
    passes: Mutex<BTreeMap<&'a str, u64>>,
}

impl<'a> Campaign<'a> {
    /// Returns the number of failures.
    fn run(options: &'a Options) -> Result<u64> {
        let campaign =
            Self { options, started: 0.into(), failures: 0.into(), passes: Mutex::default() };
        let start = Instant::now();
        options.on_each_job(|| campaign.work())?;
        let passes = campaign.passes.into_inner().expect("no job has panicked");
        passes.iter().for_each(|(device, count)| println!("{count:7} passed on {device}"));
        let (passed, failed) = (passes.values().sum::<u64>(), campaign.failures.into_inner());
        println!(
            "{passed:7} passed and {failed} failed, in {:.1} s",
            start.elapsed().as_secs_f64()
        );
        Ok(failed)
    }

    fn work(&self) -> Result<()> {
        let options = self.options;
        let mode = if options.check == Check::Contained { Mode::Wild } else { Mode::Defined };
        let mut worker = options.new_worker();
        while self.failures.load(Ordering::Relaxed) < options.max_failures.max(1) {
            let number = self.started.fetch_add(1, Ordering::Relaxed);
            if number >= options.count {
                break;
            }
            let seed = options.seed.wrapping_add(number);
            let device = &options.devices[(seed % options.devices.len() as u64) as usize];
            let recipe = Recipe::new(seed, mode);
            let mut case =
                recipe.case().with_context(|| format!("cannot generate kernel {seed}"))?;
            let Some(mut failure) = worker.check(&case, device)? else {
                *self.passes.lock().expect("no job has panicked").entry(device).or_default() += 1;
                continue;
            };
            self.failures.fetch_add(1, Ordering::Relaxed);
            println!(
                "seed {seed}, kernel {} of this run, fails on {device}: {failure}",
                number + 1
            );
            if !options.no_shrink {
                case = shrink(&recipe, |smaller| {
                    let outcome = worker.check(smaller, device).ok().flatten();
                    outcome.filter(|it| it.kind == failure.kind).map(|it| failure = it).is_some()
                })?;
            }
            let file = save(&options.out, seed, device, &case, &failure)?;
            println!("wrote {}, which has {} lines", file.display(), case.ir().lines().count());
        }
        Ok(())
    }
}

fn save(folder: &Path, seed: u64, device: &str, case: &Case, failure: &Failure) -> Result<PathBuf> {
    let file = folder.join(format!("seed-{seed}.ll"));
    let notes: String =
        format!("On {device}: {failure}").lines().map(|it| format!("; {it}\n")).collect();
    let text = case.to_string().replacen('\n', &format!("\n{notes}"), 1);
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(folder.join(NOISE_FILE), noise()))
        .and_then(|()| std::fs::write(&file, text))
        .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}
