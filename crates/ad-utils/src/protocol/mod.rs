//! Enzyme's way of asking for derivatives: calls of functions named `__enzyme_*`, with markers
//! among their arguments. Each becomes a [`Request`](crate::Request) and a call of its function.

mod arguments;
mod models;
mod rewrite;

use ir_core::{Function, Inst, InstKind, Module};

pub(crate) use models::as_data;

use crate::jobs::Jobs;
use crate::prepare::{freeze, thaw};
use crate::{Diagnostic, ErrorKind, Options, Result};

/// What a call asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verb {
    Gradient,
    Tangent,
    Augment,
    Reverse,
    SplitTangent,
    TapeSize,
    Batch,
    ErrorEstimate,
}

/// A name need only contain these, so that mangling and suffixes do not matter.
const VERBS: [(&str, Verb); 8] = [
    ("__enzyme_autodiff", Verb::Gradient),
    ("__enzyme_fwddiff", Verb::Tangent),
    ("__enzyme_augmentfwd", Verb::Augment),
    ("__enzyme_reverse", Verb::Reverse),
    ("__enzyme_fwdsplit", Verb::SplitTangent),
    ("__enzyme_augmentsize", Verb::TapeSize),
    ("__enzyme_batch", Verb::Batch),
    ("__enzyme_error_estimate", Verb::ErrorEstimate),
];
const HINTS: [&str; 4] =
    ["__enzyme_double", "__enzyme_float", "__enzyme_integer", "__enzyme_pointer"];
/// How many wrappers a request's function may be handed through.
const MOST_WRAPPERS: usize = 8;

/// Replaces each request by a call of a function that `jobs` will define.
pub(crate) fn replace_calls(module: &mut Module, jobs: &mut Jobs, options: &Options) -> Result<()> {
    models::expand(module)?;
    freeze(module);
    expose_subjects(module)?;
    // Indirect calls are resolved by their primal pointer, which can therefore be its own shadow.
    for call in calls_of(module, "__enzyme_virtualreverse") {
        call.args()
            .first()
            .filter(|first| first.ty() == call.ty())
            .inspect(|&&first| rewrite::replace(call, first));
    }
    let parse = |(call, verb)| arguments::parse(call, verb, options);
    let sites = requests(module).into_iter().map(parse).collect::<Result<Vec<_>>>()?;
    pair_tapes(&sites)?;
    rewrite::call_derivatives(&sites, jobs)?;
    freeze(module);
    Ok(())
}

/// Removes the hints and markers, which nothing defines.
pub(crate) fn remove_leftovers(module: &Module) {
    for call in HINTS.iter().flat_map(|hint| calls_of(module, hint)) {
        rewrite::replace(call, if call.ty().is_void() { *call } else { call.ty().zero() });
    }
    for call in calls_of(module, "__enzyme_iter") {
        call.args()
            .first()
            .filter(|first| first.ty() == call.ty())
            .inspect(|&&first| rewrite::replace(call, first));
    }
    for global in
        module.globals().into_iter().filter(|global| arguments::marker(**global).is_some())
    {
        // Unoptimised code may pass a marker's value through variables that nothing reads.
        let is_load = |user: &Inst<'_>| matches!(user.kind(), InstKind::Load { .. });
        let loads = global.inst_users().into_iter().filter(is_load);
        loads
            .filter(|_| global.initializer().is_none())
            .for_each(|load| load.replace_with(load.ty().zero()));
        if !global.is_used() && global.initializer().is_none() {
            global.erase();
        }
    }
    let is_spent = |function: &Function<'_>| {
        !function.is_defined() && !function.is_used() && function.name().contains("__enzyme_")
    };
    module.functions().into_iter().filter(is_spent).for_each(Function::erase);
}

fn calls_of<'m>(module: &'m Module, part: &str) -> Vec<Inst<'m>> {
    let named = module.functions().into_iter().filter(|function| function.name().contains(part));
    named.flat_map(|function| function.callers().into_iter().rev()).collect()
}

fn requests(module: &Module) -> Vec<(Inst<'_>, Verb)> {
    let of_verb = |(name, verb)| calls_of(module, name).into_iter().map(move |call| (call, verb));
    VERBS.into_iter().flat_map(of_verb).collect()
}

/// In unoptimised code, a request's function may come through a variable or a wrapper.
fn expose_subjects(module: &mut Module) -> Result<()> {
    for round in 0..2 * MOST_WRAPPERS {
        let hidden =
            requests(module).into_iter().filter(|&(call, _)| arguments::subject(call).is_none());
        let holders: Vec<_> = hidden.filter_map(|(call, _)| call.function()).collect();
        if holders.is_empty() {
            break;
        }
        for holder in holders {
            thaw(holder);
            if round % 2 == 1 {
                holder.attributes().add("alwaysinline");
            }
        }
        module.run_passes("always-inline,function(sroa,early-cse,instsimplify)")?;
    }
    Ok(())
}

/// A tape can be read only by a derivative with the very same activities, and its first function
/// depends on which sort of derivative that is.
fn pair_tapes(sites: &[arguments::Site<'_>]) -> Result<()> {
    let readers =
        sites.iter().filter(|site| matches!(site.verb, Verb::Reverse | Verb::SplitTangent));
    let readers: Vec<_> = readers.map(|site| (site.call, site.request.clone())).collect();
    for (call, request) in &readers {
        let writes_it =
            |site: &&arguments::Site<'_>| site.verb == Verb::Augment && site.request == *request;
        if !sites.iter().any(|site| writes_it(&site)) {
            let problem =
                "no `__enzyme_augmentfwd` call in this module makes the tape that this call reads";
            let remedy = "give both calls the same function, markers and options, in one module";
            return Err(Diagnostic::new(ErrorKind::BadCall, *call, problem, remedy).into());
        }
    }
    Ok(())
}

/// Whether the tapes of `function` are for split forward mode, rather than reverse mode.
fn is_split_forward(function: Function<'_>) -> bool {
    calls_of(function.module(), "__enzyme_fwdsplit")
        .into_iter()
        .any(|call| arguments::subject(call) == Some(function))
}
