//! Probabilistic programs: functions that call `__enzyme_sample` and `__enzyme_observe`.
//!
//! A request gets an instrumented copy of its model, which adds up the log-likelihood and fills in
//! a trace. The request then becomes an ordinary one for that copy: a gradient if it asks for one,
//! and otherwise a batch of one call.

mod instrument;
mod trace;

use ir_core::{Builder, Inst, Module, Value};

use super::arguments::{marker, returns_in_memory, subject};
use super::{calls_of, rewrite};
use crate::{Diagnostic, Error, ErrorKind, Result};
use instrument::{Instrumenter, Statement};
pub(crate) use trace::as_data;

/// What a request asks of a probabilistic model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "ProbProgMode")]
enum Mode {
    /// Draws each choice, and adds up the scores.
    Likelihood,
    /// Also records the choices.
    Trace,
    /// Also takes from the observations each choice that they have.
    Condition,
}

const MODES: [(&str, Mode); 3] = [
    ("__enzyme_likelihood", Mode::Likelihood),
    ("__enzyme_trace", Mode::Trace),
    ("__enzyme_condition", Mode::Condition),
];

/// What a request's own markers say.
#[derive(Default)]
struct Settings<'m> {
    likelihood: Option<Value<'m>>,
    seed: Option<Value<'m>>,
    trace: Option<Value<'m>>,
    observations: Option<Value<'m>>,
    interface: Option<Value<'m>>,
    /// Whether the trace is given gradients.
    reports: bool,
    /// The addresses whose gradients it is given, or none for all.
    reported: Vec<Value<'m>>,
}

/// Rewrites the probabilistic requests. Outside them, a sample is just drawn.
pub(super) fn expand(module: &Module) -> Result<()> {
    for (name, mode) in MODES {
        calls_of(module, name).into_iter().try_for_each(|call| expand_request(call, mode))?;
    }
    for call in Statement::calls(module) {
        let b = Builder::before(call);
        let statement = Statement::parse(&b, call)?;
        statement.replace_with(&b, statement.value(&b));
    }
    Ok(())
}

fn bad_call(call: Inst<'_>, problem: impl Into<String>, remedy: &str) -> Error {
    Diagnostic::new(ErrorKind::BadCall, call, problem, remedy).into()
}

fn expand_request(call: Inst<'_>, mode: Mode) -> Result<()> {
    let (module, b, args) = (call.module(), Builder::before(call), call.args());
    let Some(model) = subject(call) else {
        let remedy = "name it directly, as the first argument";
        return Err(bad_call(call, "the model is not known at compile time", remedy));
    };
    let (settings, mut kept) = read_markers(call, mode)?;
    let instrumented = Instrumenter::new(call, mode, &settings).copy_of(model)?;

    let local = |value| {
        let place = b.alloca(module.f64());
        b.store(place, module.f64().const_float(value));
        place
    };
    let mark = |word: &str| {
        let name = format!("enzyme_{word}");
        *module.global(&name).unwrap_or_else(|| module.add_global(&name, module.i32(), 0u32))
    };
    let likelihood = settings.likelihood.unwrap_or_else(|| local(0.0));
    let seed = settings.seed.or_else(|| settings.reports.then(|| local(1.0)));
    let mut extra = match seed {
        Some(seed) => vec![mark("const_return"), mark("dup"), likelihood, seed],
        None => vec![mark("const"), likelihood],
    };
    for pointer in [settings.trace, settings.observations, settings.interface] {
        extra.extend([mark("const"), pointer.unwrap_or(module.ptr().zero())]);
    }
    let first = usize::from(returns_in_memory(call).is_some());
    kept.splice(0..0, 0..=first);
    let mut values: Vec<_> = kept.iter().map(|&at| args[at]).chain(extra).collect();
    values[first] = *instrumented;
    let name = if seed.is_some() { "__enzyme_autodiff" } else { "__enzyme_batch" };
    let entry = module.add_function(&format!("{name}.model"), call.ty().variadic_function(&[]));
    let request = b.call(entry, &values);
    if let Some(request) = request.as_inst() {
        for (to, &from) in kept.iter().enumerate() {
            request.attributes().of_param(to).copy_from(call.attributes().of_param(from));
        }
    }
    rewrite::replace(call, request);
    Ok(())
}

/// Gives the settings, and the positions of the model's own arguments and markers.
fn read_markers(call: Inst<'_>, mode: Mode) -> Result<(Settings<'_>, Vec<usize>)> {
    let (args, mut settings, mut kept) = (call.args(), Settings::default(), Vec::new());
    let mut positions = 1 + usize::from(returns_in_memory(call).is_some())..args.len();
    while let Some(position) = positions.next() {
        let word = marker(args[position]).unwrap_or_default();
        let mut pointer = || {
            let next = positions.next().map(|at| args[at]);
            let next = next.filter(|&arg| arg.ty() == call.module().ptr() && marker(arg).is_none());
            let problem = format!("a pointer is missing after `enzyme_{word}`");
            next.ok_or_else(|| bad_call(call, problem, "pass it right after its marker"))
        };
        match word {
            "likelihood" => settings.likelihood = Some(pointer()?),
            "duplikelihood" => {
                (settings.likelihood, settings.seed) = (Some(pointer()?), Some(pointer()?))
            }
            "trace" => settings.trace = Some(pointer()?),
            "duptrace" => (settings.trace, settings.reports) = (Some(pointer()?), true),
            "observations" => settings.observations = Some(pointer()?),
            "interface" => settings.interface = Some(pointer()?),
            "active_rand_var" => settings.reported.push(pointer()?),
            _ => kept.push(position),
        }
    }
    let problem = if settings.trace.is_some() == (mode == Mode::Likelihood) {
        "`__enzyme_trace` and `__enzyme_condition` need a trace, and `__enzyme_likelihood` takes none"
    } else if settings.observations.is_some() != (mode == Mode::Condition) {
        "`__enzyme_condition` needs observations, and the other requests take none"
    } else if mode == Mode::Likelihood && settings.likelihood.is_none() {
        "there is no place for the log-likelihood"
    } else if !settings.reported.iter().all(|address| address.is_constant()) {
        "the address after `enzyme_active_rand_var` is not a constant string"
    } else {
        return Ok((settings, kept));
    };
    let remedy = "the markers are `enzyme_likelihood &sum`, `enzyme_trace trace` and \
        `enzyme_observations trace`";
    Err(bad_call(call, problem, remedy))
}
