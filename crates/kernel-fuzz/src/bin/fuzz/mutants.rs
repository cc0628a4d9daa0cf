//! `--mutate`: gives mutants to every compiler, and shrinks one for each way of failing.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use kernel_fuzz::{Answer, Failure, Mutant, STAGES};

use crate::Options;

/// A mutant's file starts with this, its stage and its variant.
const HEADER: &str = "; mutant ";

#[derive(Default)]
struct Tally {
    /// For each stage, the results and the refusals.
    answers: BTreeMap<&'static str, [u64; 2]>,
    failures: u64,
    symptoms: HashSet<String>,
}

/// Returns the number of failures.
pub(crate) fn run(options: &Options) -> Result<u64> {
    let (started, tally) = (AtomicU64::new(0), Mutex::new(Tally::default()));
    options.on_each_job(|| work(options, &started, &tally))?;
    let tally = tally.into_inner().expect("no job has panicked");
    for (stage, [results, refusals]) in tally.answers {
        println!("{results:7} results and {refusals:5} refusals from {stage}");
    }
    let count = started.into_inner().min(options.count);
    println!("{count:7} mutants, and {} failures", tally.failures);
    Ok(tally.failures)
}

fn work(options: &Options, started: &AtomicU64, tally: &Mutex<Tally>) -> Result<()> {
    let tally = || tally.lock().expect("no job has panicked");
    let mut worker = options.new_worker();
    while (tally().symptoms.len() as u64) < options.max_failures.max(1) {
        let number = started.fetch_add(1, Ordering::Relaxed);
        if number >= options.count {
            break;
        }
        let seed = options.seed.wrapping_add(number);
        let mutant = Mutant::new(seed).with_context(|| format!("cannot make mutant {seed}"))?;
        for stage in STAGES {
            let mut failure = match worker.try_stage(&mutant.ir, stage, seed)? {
                Ok(Answer::Skipped) => continue,
                Ok(answer) => {
                    if let Answer::Refusal(why) = &answer
                        && options.refusals
                    {
                        println!(
                            "mutant {seed} is refused in {stage}: {}",
                            why.lines().next().unwrap_or_default()
                        );
                    }
                    let column = usize::from(answer != Answer::Result);
                    tally().answers.entry(stage).or_default()[column] += 1;
                    continue;
                }
                Err(failure) => failure,
            };
            tally().failures += 1;
            println!("mutant {seed} fails in {stage}: {}", first_line(&failure));
            let symptom = symptom(&failure, stage);
            let mut mutant = mutant.clone();
            if tally().symptoms.insert(symptom.clone()) && !options.no_shrink {
                mutant = mutant.shrink(|smaller| {
                    let outcome =
                        worker.try_stage(&smaller.ir, stage, seed).ok().and_then(Result::err);
                    let same = outcome.filter(|it| self::symptom(it, stage) == symptom);
                    same.map(|it| failure = it).is_some()
                })?;
            }
            let file = options.out.join(format!("mutant-{seed}-{stage}.ll"));
            let notes =
                format!("; {}\n; detours: {}", first_line(&failure), mutant.detours.join(" "));
            std::fs::create_dir_all(&options.out)
                .and_then(|()| {
                    std::fs::write(&file, format!("{HEADER}{stage} {seed}\n{notes}\n{}", mutant.ir))
                })
                .with_context(|| format!("cannot write {}", file.display()))?;
            if stage == "load" {
                break;
            }
        }
    }
    Ok(())
}

/// Runs the stage that a mutant's file names, and returns the number of failures.
pub(crate) fn replay(options: &Options, file: &Path, text: &str) -> Result<u64> {
    let header = text.lines().next().and_then(|line| line.strip_prefix(HEADER)?.split_once(' '));
    let header = header.and_then(|(stage, variant)| Some((stage, variant.parse().ok()?)));
    let (stage, variant) =
        header.filter(|(stage, _)| STAGES.contains(stage)).with_context(|| {
            format!("{}: the first line must be `{HEADER}STAGE VARIANT`", file.display())
        })?;
    let outcome = options.new_worker().try_stage(text, stage, variant)?;
    match &outcome {
        Ok(answer) => println!("{stage}: {answer:?}"),
        Err(failure) => println!("{stage}: {failure}"),
    }
    Ok(outcome.is_err().into())
}

fn first_line(failure: &Failure) -> String {
    failure.to_string().lines().next().unwrap_or_default().to_owned()
}

/// What failures of one cause are likely to share: a place in our source, or a message's start.
fn symptom(failure: &Failure, stage: &str) -> String {
    let line = first_line(failure);
    match line.split(' ').find(|word| word.contains(".rs:")) {
        Some(place) => place.to_owned(),
        None => stage.chars().chain(line.chars().filter(|c| c.is_alphabetic()).take(40)).collect(),
    }
}
