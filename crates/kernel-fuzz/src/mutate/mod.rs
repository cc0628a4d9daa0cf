//! Mutates valid kernels and functions into other valid IR, of kinds that no front end writes.
//!
//! Mutations work on text, which can spell all of LLVM's language, and LLVM's verifier throws out
//! those that went wrong. A mutant may have undefined behaviour: only the compilers are on trial.

mod detour;
mod edit;
mod patch;
mod splice;
mod ty;

use std::cell::RefCell;
use std::sync::LazyLock;

use ir_core::{Linkage, Module};
use kernelsmith::{Program, Result};
use rustc_hash::FxHashSet;

use crate::dice::Dice;

/// How often a mutation is drawn again, before it is given up as invalid.
const ATTEMPTS: usize = 4;

/// Valid IR that a seed stands for. A module with a kernel is for the targets and for
/// `diff --kernel`, and any other has a function `subject` to differentiate.
#[derive(Clone, Debug)]
pub struct Mutant {
    /// LLVM's text.
    pub ir: String,
    /// The names of the detours in it.
    pub detours: Vec<&'static str>,
    seed: u64,
    parts: Parts,
}

/// Which of a mutant's mutations and detours are there, by the ids of their dice.
#[derive(Clone, Debug, Default)]
struct Parts {
    cut: FxHashSet<u64>,
    kept: RefCell<Vec<u64>>,
}

impl Parts {
    fn keeps(&self, dice: &Dice) -> bool {
        let is_kept = !self.cut.contains(&dice.id());
        self.kept.borrow_mut().extend(is_kept.then(|| dice.id()));
        is_kept
    }
}

impl Mutant {
    /// The mutant of this seed. It fails only if the originals cannot be compiled.
    pub fn new(seed: u64) -> Result<Self> {
        Self::without(seed, FxHashSet::default())
    }

    /// The names of all detours.
    pub fn all_detours() -> Vec<&'static str> {
        detour::DETOURS.iter().map(|detour| detour.name).collect()
    }

    /// Leaves out each part without which the mutant `still_fails`.
    pub fn shrink(mut self, mut still_fails: impl FnMut(&Self) -> bool) -> Result<Self> {
        let mut tried = FxHashSet::default();
        while let Some(part) =
            self.parts.kept.clone().into_inner().into_iter().find(|&it| tried.insert(it))
        {
            let smaller =
                Self::without(self.seed, self.parts.cut.iter().copied().chain([part]).collect())?;
            if smaller.ir != self.ir && still_fails(&smaller) {
                self = smaller;
            }
        }
        Ok(self)
    }

    fn without(seed: u64, cut: FxHashSet<u64>) -> Result<Self> {
        let (dice, parts) = (Dice::new(seed), Parts { cut, kept: RefCell::default() });
        let is_kernel = !dice.one_in(3);
        let mut module =
            if is_kernel { original_kernel(&dice)? } else { original_function(&dice)? };
        let mut detours = Vec::new();
        for step in 0..2 + dice.below(3) {
            let dice = dice.part(step);
            if !parts.keeps(&dice) {
                continue;
            }
            let is_edit = step > 0 && dice.one_in(2);
            let attempt = |dice: Dice| {
                let known = parts.kept.borrow().len();
                let mutated = match is_edit {
                    true => {
                        edit::edit(&module.to_string(), &dice, is_kernel).map(|it| (it, Vec::new()))
                    }
                    false => splice::splice(&module, &dice, &format!("m.{step}"), &parts),
                };
                let valid = mutated.and_then(|(text, new)| Some((parse_quietly(&text)?, new)));
                if valid.is_none() {
                    parts.kept.borrow_mut().truncate(known);
                }
                valid
            };
            if let Some((mutated, new)) = (0..ATTEMPTS).map(|it| dice.part(it)).find_map(attempt) {
                module = mutated;
                detours.extend(new);
            }
        }
        Ok(Self { ir: module.to_string(), detours, seed, parts })
    }
}

/// LLVM's parser prints what is wrong with a module that has debug information, and calls it fatal.
/// So the text is first tried without that.
fn parse_quietly(text: &str) -> Option<Module> {
    let (plain, parse) = (text.replace("Debug Info Version", "none"), Module::parse);
    let module = parse("mutant.ll", plain.as_str()).ok()?;
    if plain == text { Some(module) } else { parse("mutant.ll", text).ok() }
}

fn original_kernel(dice: &Dice) -> Result<Module> {
    static KERNELS: LazyLock<Result<Program, String>> = LazyLock::new(|| {
        let compiled = kernelsmith::opencl::compile(
            "kernels.cl",
            include_str!("kernels.cl"),
            &Default::default(),
        );
        compiled.map_err(|error| error.to_string())
    });
    let program = KERNELS.as_ref().map_err(|error| ir_core::Error::Io(error.clone()))?;
    let names = program.kernel_names();
    let mut module = program.kernel(&names[dice.below(names.len())])?.to_module()?;
    if dice.one_in(2) {
        ir_core::transform::inline_all(&mut module)?;
    }
    module.run_passes(if dice.one_in(5) { "instnamer" } else { "sroa,instnamer" })?;
    Ok(module)
}

fn original_function(dice: &Dice) -> Result<Module> {
    let mut module = Module::parse("functions.ll", include_str!("functions.ll"))?;
    let chosen = dice.pick(&["scalar", "in_place", "heap", "records"]);
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        match function.name() == chosen {
            true => function.set_name("subject"),
            false => function.set_linkage(Linkage::Internal),
        }
    }
    module.run_passes("globaldce")?;
    Ok(module)
}
