//! A fixed batch of mutants, and the essence of each that once broke a compiler.

use std::collections::BTreeSet;

use kernel_fuzz::{Answer, FailureKind, Mutant, STAGES, Trial};

use crate::{count, fuzz};

#[test]
fn mutants_are_compiled_or_refused() {
    let count = count(100, 900);
    let text = fuzz(&format!("--mutate --count {count} --no-shrink"));
    let text = text.unwrap_or_else(|text| panic!("{text}"));
    assert!(text.contains(&format!(" {count} mutants, and 0 failures")), "{text}");
    // Mutants that were all refused at the door would test nothing.
    for stage in STAGES {
        let line = text.lines().find(|line| line.ends_with(&format!(" from {stage}"))).unwrap();
        let results: u64 = line.split_whitespace().next().unwrap().parse().unwrap();
        assert!(results >= count / 25, "{text}");
    }
}

/// A mistake in a template would only make the verifier throw it out each time.
#[test]
fn every_detour_can_be_valid() {
    let mut unseen = BTreeSet::from_iter(Mutant::all_detours());
    let allowed = count(unseen.len() as u64 / 3, 0) as usize;
    let mut seeds = 0..count(300, 20_000);
    while unseen.len() > allowed {
        let seed = seeds.next().unwrap_or_else(|| panic!("no mutant has {unseen:?}"));
        for name in Mutant::new(seed).unwrap().detours {
            unseen.remove(name);
        }
    }
}

#[test]
fn a_seed_gives_one_mutant_which_shrinks_to_what_matters() {
    let has_loop = |mutant: &Mutant| mutant.detours.contains(&"loop");
    let is_rich =
        |&seed: &u64| Mutant::new(seed).is_ok_and(|it| has_loop(&it) && it.detours.len() > 4);
    let seed = (0..500).find(is_rich).unwrap();
    let mutant = Mutant::new(seed).unwrap();
    assert_eq!(Mutant::new(seed).unwrap().ir, mutant.ir);
    let small = mutant.clone().shrink(has_loop).unwrap();
    assert!(has_loop(&small) && small.detours.len() < mutant.detours.len(), "{:?}", small.detours);
}

#[test]
fn an_error_that_names_no_construct_is_a_failure() {
    let broken = "define void @subject() { ret i32 0 }";
    assert_eq!(Trial::new(broken, 0).run("forward").unwrap_err().kind, FailureKind::Internal);
}

/// Each case is `=`, the stages that must give a result, and `; STAGE: WORDS` for each that must
/// refuse. No other stage may fail either.
#[test]
fn past_failures_stay_mended() {
    let mut wrong = String::new();
    for case in include_str!("mended.txt").split("\n= ").skip(1) {
        let (head, text) = case.split_once('\n').unwrap();
        let mut expectations = head.split("; ");
        let results: Vec<_> = expectations.next().unwrap().split(' ').collect();
        let refusals: Vec<_> = expectations.map(|it| it.split_once(": ").unwrap()).collect();
        let ir = module_of(text);
        for variant in VARIANTS {
            let mut trial = Trial::new(&ir, variant);
            for stage in STAGES {
                let answer =
                    trial.run(stage).unwrap_or_else(|failure| panic!("{stage}: {failure}\n{ir}"));
                let refusal = refusals.iter().find(|it| it.0 == stage).map(|it| it.1);
                let is_right = match &answer {
                    _ if variant != VARIANTS[0] => true,
                    Answer::Refusal(why) if !results.contains(&stage) => {
                        why.contains(refusal.unwrap_or(""))
                    }
                    Answer::Result => refusal.is_none(),
                    _ => refusal.is_none() && !results.contains(&stage),
                };
                if !is_right {
                    wrong += &format!("{stage}: {answer:?}\n{text}\n");
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// The first has no checks, and the second has them.
const VARIANTS: [u64; 2] = [0, 1];

/// Indented lines are the body of a kernel, unless the case defines its own.
fn module_of(text: &str) -> String {
    let lines = || text.lines().filter(|line| !line.starts_with('#'));
    if text.contains("@subject") || text.contains("spir_kernel") {
        return Vec::from_iter(lines()).join("\n");
    }
    let (body, top): (Vec<_>, Vec<_>) = lines().partition(|line| line.starts_with(' '));
    format!(
        "{}
        declare i64 @ks.global_id.x()
        define spir_kernel void @k(ptr addrspace(1) \"ks.type\"=\"float\" %out, i32 %n) {{
            %i = call i64 @ks.global_id.x()
            %at = getelementptr <8 x float>, ptr addrspace(1) %out, i64 %i
            %x = load float, ptr addrspace(1) %at
            {}
            store float %r, ptr addrspace(1) %at
            ret void
        }}",
        top.join("\n"),
        body.join("\n")
    )
}
