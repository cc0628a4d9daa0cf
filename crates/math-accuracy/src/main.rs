//! `cargo xtask accuracy`: measures every math function, and writes the tables of
//! `docs/accuracy.md`.
//!
//! The work comes in pieces. Each finished piece is kept under `target/accuracy`, named after the
//! code that it measured, so a run can be stopped and resumed, and a changed function is measured
//! afresh.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use kernelsmith::Device;
use math_accuracy::{
    Compiled, Format, Limit, Subject, Variant, Worst, device_subjects, inputs, measure, measure_on,
    sweep,
};
use rayon::prelude::*;

/// The tables are everything after this line.
const MARKER: &str = "<!-- Written by `cargo xtask accuracy`. -->\n";
const LANES: u32 = 16;
const SWEEP_PIECES: u64 = 64;
const SAMPLE_PIECES: u64 = 64;
const SAMPLES_A_PIECE: usize = 1 << 16;
const SAMPLES_ON_A_DEVICE: usize = 1 << 14;

/// Measures the worst error of each math function against a higher precision.
#[derive(Parser)]
struct Options {
    /// Measure only these functions, or the functions of these types, and write no table.
    names: Vec<String>,
    /// Take a small sample of each function's inputs, and write no table.
    #[arg(long)]
    sample: bool,
    /// Sample the functions as kernels on this device, such as vulkan, and write no table.
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Start no more work after so many seconds. The next run goes on from there.
    #[arg(long, value_name = "SECONDS")]
    stop_after: Option<u64>,
    /// When time is up, sample each function that has not been swept, and write the table.
    #[arg(long, requires = "stop_after")]
    sample_the_rest: bool,
}

/// Which inputs a function gets.
#[derive(Clone, Copy, Debug)]
enum Plan {
    EveryFloat,
    EveryHalf,
    Samples { pieces: u64 },
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(name) = &options.device {
        return sample_on(&Device::open(name)?, &options.names);
    }
    let deadline = options.stop_after.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let (variants, missing): (Vec<_>, Vec<_>) =
        Variant::DISTINCT.into_iter().partition(|variant| variant.isa().is_supported());
    missing
        .iter()
        .for_each(|variant| println!("skipping {}: this processor lacks it", variant.name()));
    let (mut tables, mut failures) = (String::new(), Vec::new());
    for format in Format::FLOATS {
        tables += &heading(format, &variants);
        for subject in selected(&options.names, format, Subject::all)? {
            let code = compile(subject, format, &variants)?;
            let mut plan = Plan::new(subject, format, options.sample);
            let mut worst = run(subject, format, plan, &code, deadline)?;
            if worst.is_none() && options.sample_the_rest {
                if matches!(plan, Plan::EveryFloat) {
                    plan = Plan::Samples { pieces: SAMPLE_PIECES };
                }
                worst = run(subject, format, plan, &code, None)?;
            }
            let Some(worst) = worst else {
                println!("stopped at {} {}: run again to go on", format.name(), subject.name());
                return Ok(());
            };
            let (row, mut overall) = (row(subject, format, plan, &worst), Worst::default());
            worst.iter().for_each(|&worst| overall.include(worst));
            println!(
                "{:6} {row} at {:?}",
                format.name(),
                &overall.at[..subject.params(format).len()]
            );
            writeln!(tables, "{row}")?;
            if !subject.limit(format).allows(overall.ulps) {
                failures.push(format!("{} {}", format.name(), subject.name()));
            }
        }
    }
    if options.names.is_empty() && !options.sample && missing.is_empty() {
        write_tables(&tables)?;
    }
    ensure!(failures.is_empty(), "beyond the limit: {}", failures.join(", "));
    Ok(())
}

fn sample_on(device: &Device, names: &[String]) -> Result<()> {
    let mut failures = Vec::new();
    for format in Format::FLOATS {
        if format == Format::Double && !device.info().features.f64 {
            println!("skipping double: this device lacks it");
            continue;
        }
        for subject in selected(names, format, device_subjects)? {
            let name = format!("{} {}", format.name(), subject.name());
            let inputs = inputs(subject, format, 0, SAMPLES_ON_A_DEVICE);
            let worst = measure_on(device, subject, format, &inputs).context(name.clone())?;
            let (limit, at) = (subject.limit(format), &worst.at[..subject.params(format).len()]);
            println!("{name:24} {:6.2} of {limit:?} at {at:?}", worst.ulps);
            failures.extend((!limit.allows(worst.ulps)).then_some(name));
        }
    }
    ensure!(failures.is_empty(), "beyond the limit: {}", failures.join(", "));
    Ok(())
}

fn selected(
    names: &[String],
    format: Format,
    all: fn(Format) -> Vec<Subject>,
) -> Result<Vec<Subject>> {
    let is_type = |name: &&str| Format::FLOATS.iter().any(|format| format.name() == *name);
    let (types, functions): (Vec<_>, Vec<_>) = names.iter().map(String::as_str).partition(is_type);
    for &name in &functions {
        let mut known = Format::FLOATS.into_iter().flat_map(all);
        ensure!(known.any(|subject| subject.name() == name), "there is no function `{name}`");
    }
    let admits = |list: &[&str], name| list.is_empty() || list.contains(&name);
    let wanted =
        |subject: &Subject| admits(&types, format.name()) && admits(&functions, subject.name());
    Ok(all(format).into_iter().filter(wanted).collect())
}

impl Plan {
    fn new(subject: Subject, format: Format, sample: bool) -> Self {
        match (format, subject.params(format).len()) {
            (Format::Half, 1) => Self::EveryHalf,
            _ if sample => Self::Samples { pieces: 1 },
            (Format::Float, 1) => Self::EveryFloat,
            // Its reference is far slower.
            (Format::Double, _) => Self::Samples { pieces: SAMPLE_PIECES / 4 },
            _ => Self::Samples { pieces: SAMPLE_PIECES },
        }
    }

    fn pieces(self) -> u64 {
        match self {
            Self::EveryFloat => SWEEP_PIECES,
            Self::EveryHalf => 1,
            Self::Samples { pieces } => pieces,
        }
    }

    fn measure(
        self,
        subject: Subject,
        format: Format,
        code: &[Compiled],
        piece: u64,
    ) -> Vec<Worst> {
        let span = (1 << 32) / SWEEP_PIECES;
        let inputs = match self {
            Self::EveryFloat => return sweep(subject, code, piece * span..(piece + 1) * span),
            Self::EveryHalf => (0..1 << 16).map(|bits| [format.decode(bits), 0.0, 0.0]).collect(),
            Self::Samples { .. } => inputs(subject, format, piece, SAMPLES_A_PIECE),
        };
        measure(subject, format, code, &inputs)
    }
}

/// The code of some variants. Those that share their IR share their code too.
struct Programs {
    distinct: Vec<Compiled>,
    /// Each variant's place in `distinct`.
    places: Vec<usize>,
    /// A number that changes when any variant's IR does.
    fingerprint: u64,
}

fn compile(subject: Subject, format: Format, variants: &[Variant]) -> Result<Programs> {
    let mut programs = Programs { distinct: Vec::new(), places: Vec::new(), fingerprint: 0 };
    for &variant in variants {
        let code = Compiled::new(subject, format, variant, LANES)
            .with_context(|| format!("{} {}", format.name(), subject.name()))?;
        programs.fingerprint = programs.fingerprint.rotate_left(7) ^ code.fingerprint();
        let place =
            programs.distinct.iter().position(|old| old.fingerprint() == code.fingerprint());
        programs.places.push(place.unwrap_or(programs.distinct.len()));
        programs.distinct.extend(place.is_none().then_some(code));
    }
    Ok(programs)
}

/// Each variant's worst error, unless time runs out.
fn run(
    subject: Subject,
    format: Format,
    plan: Plan,
    Programs { distinct: code, places, fingerprint }: &Programs,
    deadline: Option<Instant>,
) -> Result<Option<Vec<Worst>>> {
    let kind = if matches!(plan, Plan::Samples { .. }) { "samples" } else { "all" };
    let folder = root().join(format!("target/accuracy/{fingerprint:016x}-{kind}"));
    fs::create_dir_all(&folder)?;
    let piece = |piece: u64| {
        let path = folder.join(piece.to_string());
        if let Some(kept) = recall(&path, code.len()) {
            return Ok(Some(kept));
        } else if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Ok(None);
        }
        let worst = plan.measure(subject, format, code, piece);
        let numbers = worst.iter().flat_map(|worst| [worst.ulps].into_iter().chain(worst.at));
        fs::write(&path, numbers.flat_map(f64::to_le_bytes).collect::<Vec<_>>())?;
        Ok(Some(worst))
    };
    let pieces: Vec<_> = (0..plan.pieces()).into_par_iter().map(piece).collect::<Result<_>>()?;
    let Some(pieces) = pieces.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
    let worst_of = |&index: &usize| {
        let mut worst = Worst::default();
        pieces.iter().for_each(|piece| worst.include(piece[index]));
        worst
    };
    Ok(Some(places.iter().map(worst_of).collect()))
}

fn recall(path: &Path, variants: usize) -> Option<Vec<Worst>> {
    let bytes = fs::read(path).ok()?;
    let numbers: Vec<_> = bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
    let worst: Vec<_> = numbers
        .as_chunks()
        .0
        .iter()
        .map(|&[ulps, x, y, z]| Worst { ulps, at: [x, y, z] })
        .collect();
    (worst.len() == variants).then_some(worst)
}

fn heading(format: Format, variants: &[Variant]) -> String {
    let names: Vec<_> = variants.iter().map(|variant| variant.name()).collect();
    let rule = " ---: |".repeat(names.len());
    format!(
        "\n### {}\n\n| Function | Limit | {} | Inputs |\n| --- | ---: |{rule} --- |\n",
        format.name(),
        names.join(" | ")
    )
}

fn row(subject: Subject, format: Format, plan: Plan, worst: &[Worst]) -> String {
    let limit = match subject.limit(format) {
        Limit::Exact => "exact".to_owned(),
        Limit::Ulps(ulps) => ulps.to_string(),
        Limit::Undefined => "none".to_owned(),
    };
    let rounded_up = |worst: &Worst| match worst.ulps {
        0.0 => "0".to_owned(),
        ulps => format!("{:.2}", (ulps * 100.0).ceil() / 100.0),
    };
    let errors: Vec<_> = worst.iter().map(rounded_up).collect();
    let inputs = match plan {
        Plan::EveryFloat => "all 2^32".to_owned(),
        Plan::EveryHalf => "all 2^16".to_owned(),
        Plan::Samples { pieces } => {
            format!("2^{} samples", (pieces as usize * SAMPLES_A_PIECE).ilog2())
        }
    };
    format!("| `{}` | {limit} | {} | {inputs} |", subject.name(), errors.join(" | "))
}

fn write_tables(tables: &str) -> Result<()> {
    let path = root().join("docs/accuracy.md");
    let page = fs::read_to_string(&path).with_context(|| format!("reading {}", path.display()))?;
    let (prose, _) =
        page.split_once(MARKER).context("the page has lost the mark before its tables")?;
    fs::write(&path, format!("{prose}{MARKER}{tables}"))?;
    println!("wrote docs/accuracy.md");
    Ok(())
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
