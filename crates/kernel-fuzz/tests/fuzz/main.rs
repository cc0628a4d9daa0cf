//! A quick, fixed batch of random kernels, the failures found so far, and the fuzzer itself.

mod mutants;

use std::path::Path;
use std::process::Command;

use kernel_fuzz::{Case, Check, FailureKind, Mode, Recipe, check, shrink};
use kernelsmith::Device;

fn count(quick: u64, full: u64) -> u64 {
    if std::env::var_os("KERNELSMITH_FULL_TESTS").is_some() { full } else { quick }
}

/// Runs the fuzzer, and gives what it printed if it passed.
fn fuzz(args: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fuzz"));
    let output = command.args(args.split(' ')).arg("--out").arg(folder.path()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(text) }
}

fn passes(seed: u64, count: u64, check: &str) {
    let text = fuzz(&format!("--seed {seed} --count {count} --check {check} --no-shrink"));
    let text = text.unwrap_or_else(|text| panic!("{text}"));
    assert!(text.contains(&format!(" {count} passed and 0 failed")), "{text}");
}

#[test]
fn devices_agree_with_sim() {
    passes(0, count(48, 300), "unchecked");
}

#[test]
fn checked_code_agrees_with_sim() {
    passes(1000, count(12, 60), "checked");
}

#[test]
fn wild_kernels_stay_within_their_buffers() {
    passes(2000, count(12, 60), "contained");
}

#[test]
fn past_failures_stay_mended() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/regressions");
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let replay =
            Command::new(env!("CARGO_BIN_EXE_fuzz")).arg("--replay").arg(&file).output().unwrap();
        assert!(
            replay.status.success(),
            "{}: {}",
            file.display(),
            String::from_utf8_lossy(&replay.stdout)
        );
    }
}

#[test]
fn kernels_have_every_construct() {
    let cases: Vec<_> =
        (0..150).map(|seed| Recipe::new(seed, Mode::Defined).case().unwrap()).collect();
    let constructs = [
        "ks.work_group.barrier",
        "ks.sub_group.reduce",
        "switch i32",
        "atomicrmw",
        "cmpxchg",
        "call i32 @helper",
        "byval",
        "addrspacecast",
        "select i1",
        "load { ",
        " x float>",
        "i128",
        "half",
        "graph.end",
        "alloca [",
        "addrspace(3)",
        "addrspace(2)",
        " phi ",
    ];
    for construct in constructs {
        assert!(
            cases.iter().any(|case| case.ir().contains(construct)),
            "no kernel has {construct}"
        );
    }
    let is_irreducible = |case: &Case| {
        use ir_core::analysis::{Cfg, Dominators, Loops};
        let module = ir_core::Module::parse("case.ll", case.ir()).unwrap();
        let cfg = Cfg::new(module.kernel().unwrap());
        !Loops::new(&cfg, &Dominators::new(&cfg)).is_reducible()
    };
    assert!(cases.iter().any(is_irreducible));
}

#[test]
fn a_seed_gives_one_case_which_survives_its_file() {
    for seed in 0..10 {
        let case = Recipe::new(seed, Mode::Defined).case().unwrap();
        assert_eq!(case.to_string().parse::<Case>().unwrap(), case);
        assert_eq!(Recipe::new(seed, Mode::Defined).case().unwrap(), case);
    }
    assert!("define void @f()\n".parse::<Case>().is_err());
}

#[test]
fn wild_kernels_do_go_out_of_bounds_and_shrink_to_the_access() {
    let sim = Device::open("sim").unwrap();
    let overruns = |case: &Case| {
        let failure = check(case, &sim, Check::Checked).err();
        failure.is_some_and(|it| {
            it.kind == FailureKind::Invalid && it.detail.contains("out-of-bounds")
        })
    };
    let mut recipes = (0..20).map(|seed| Recipe::new(seed, Mode::Wild));
    let recipe = recipes.find(|recipe| overruns(&recipe.case().unwrap())).unwrap();
    let small = shrink(&recipe, overruns).unwrap();
    let lines = |case: &Case| case.ir().lines().count();
    assert!(overruns(&small) && 5 * lines(&small) < lines(&recipe.case().unwrap()), "{small}");
}

#[test]
fn a_kernel_that_takes_too_long_is_a_failure() {
    let text = fuzz("--device cpu --count 1 --time-limit 0 --no-shrink").unwrap_err();
    assert!(text.contains("fails on cpu: Hang") && text.contains("seed-0.ll"), "{text}");
}
