//! Cuts a failing case down.
//!
//! Shrinking edits the recipe and generates the kernel again, so every candidate is as well formed
//! as the first. LLVM's clean-up passes then make the result easy to read.

use ir_core::Module;
use rustc_hash::FxHashSet;

use crate::{Case, Recipe};

/// Tried in order, and each kept only if the case still fails.
const CLEAN_UPS: [&str; 4] = [
    "function(mem2reg,instsimplify,adce),globaldce",
    "cgscc(inline),function(sroa,instsimplify,adce),globaldce",
    "function(early-cse,simplifycfg,adce),globaldce",
    "function(instcombine<no-verify-fixpoint>,simplifycfg,adce),globaldce",
];

/// The smallest case that can be made from `recipe` and that still `fails`.
///
/// ```
/// use kernel_fuzz::{Mode, Recipe, shrink};
///
/// let recipe = Recipe::new(1, Mode::Defined);
/// let small = shrink(&recipe, |case| case.ir().contains("store"))?;
/// assert!(small.ir().len() < recipe.case()?.ir().len() / 4);
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn shrink(recipe: &Recipe, mut fails: impl FnMut(&Case) -> bool) -> ir_core::Result<Case> {
    let mut best = recipe.clone();
    let (mut case, mut open) = best.build()?;
    let (mut tried, mut has_shrunk) = (FxHashSet::default(), false);
    loop {
        let Some(edit) = open.iter().copied().find(|edit| !tried.contains(edit)) else {
            // An edit that was refused may work now that other parts are gone.
            if !std::mem::take(&mut has_shrunk) {
                break;
            }
            tried.clear();
            continue;
        };
        tried.insert(edit);
        let candidate = best.edited(edit);
        let (smaller, further) = candidate.build()?;
        if size(&smaller) < size(&case) && fails(&smaller) {
            (best, case, open, has_shrunk) = (candidate, smaller, further, true);
        }
    }
    for passes in CLEAN_UPS {
        let mut module = Module::parse("case.ll", &case.ir)?;
        module.run_passes(passes)?;
        let cleaner = Case { ir: crate::generate::text_of(&module), ..case.clone() };
        if fails(&cleaner) {
            case = cleaner;
        }
    }
    Ok(case)
}

fn size(case: &Case) -> (usize, usize, usize) {
    (case.ir.lines().count(), case.launch.global.iter().product(), case.to_string().len())
}
