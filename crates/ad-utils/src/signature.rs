//! Checks a request against its function, and works out the types of what is derived from it.

use ir_core::{Function, Module, Type, TypeKind};

use crate::analysis::Setting;
use crate::analysis::layout::{holds_float, holds_pointer};
use crate::known::obstacle;
use crate::registry::Registry;
use crate::{Activity, Error, Mode, Options, Request, Result};

/// The most derivatives that can be carried at once.
pub(crate) const MAX_WIDTH: u32 = 256;

pub(crate) fn subject<'m>(module: &'m Module, request: &Request) -> Result<Function<'m>> {
    let missing = || Error::BadRequest(format!("there is no function `{}`", request.function));
    module.function(&request.function).ok_or_else(missing)
}

/// The request with every default filled in, unless it does not fit its function.
pub(crate) fn complete(module: &Module, request: &Request, options: &Options) -> Result<Request> {
    let (function, mode) = (subject(module, request)?, request.mode);
    let bad = |problem: String| Err(Error::BadRequest(format!("`{}` {problem}", request.function)));
    let params = function.params();
    if matches!(function.function_type().kind(), TypeKind::Function { variadic: true, .. }) {
        return bad("takes a variable number of arguments".to_owned());
    }
    if let Some(why) = function.is_defined().then(|| obstacle(function)).flatten()
        && mode != Mode::Batch
    {
        return bad(format!("has no derivative, since it {why}"));
    }
    if !(1..=MAX_WIDTH).contains(&request.width) {
        return bad(format!("needs a width from 1 to {MAX_WIDTH}, not {}", request.width));
    }
    if request.params.len() > params.len() {
        return bad(format!("has {} parameters, not {}", params.len(), request.params.len()));
    }
    let mut request = request.clone();
    let defaults = params.iter().map(|param| Activity::default_for(param.ty(), mode));
    request.params.extend(defaults.skip(request.params.len()));
    let result = function.result_type();
    let default = match Activity::default_for(result, mode) {
        Activity::Duplicated if mode == Mode::Reverse => Activity::Constant,
        default => default,
    };
    let returned = *request.result.get_or_insert(default);
    let parts = params.iter().map(|param| param.ty()).zip(request.params.iter().copied());
    for (index, (ty, activity)) in parts.chain([(result, returned)]).enumerate() {
        let why = match activity {
            Activity::Constant => continue,
            _ if ty.is_void() => "it is `void`",
            Activity::Active if !mode.is_reverse() => "only reverse mode has active values",
            Activity::Active if !holds_float(ty) => "it holds no float",
            Activity::Active if holds_pointer(ty) => "it holds a pointer",
            Activity::Duplicated if mode.is_reverse() && holds_float(ty) => {
                "reverse mode returns a float's adjoint, and takes no shadow for it"
            }
            _ => continue,
        };
        let what = if index < params.len() {
            format!("parameter {}", index + 1)
        } else {
            "its result".into()
        };
        return bad(format!(
            "cannot have {what} {}: {why}",
            format!("{activity:?}").to_lowercase()
        ));
    }
    request.primal_result &= !result.is_void();
    request.strong_zero |= options.strong_zero;
    request.runtime_activity |= options.runtime_activity;
    Ok(request)
}

pub(crate) fn setting<'a>(request: &'a Request, registry: &'a Registry) -> Setting<'a> {
    Setting {
        subject: &request.function,
        params: &request.params,
        result: request.result.unwrap_or(Activity::Constant),
        reverse: request.mode.is_reverse(),
        runtime_activity: request.runtime_activity,
        registry,
    }
}

/// One of the functions that a request gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// The only one, or the second of a split mode.
    Derivative,
    /// The second of a split mode, which leaves the tape.
    Repeatable,
    Augmented,
}

/// The interface that [`Request`] describes.
pub(crate) struct Signature<'m> {
    /// The function's own parameters and their shadows.
    pub(crate) inputs: Vec<Type<'m>>,
    pub(crate) seeds: Vec<Type<'m>>,
    pub(crate) takes_tape: bool,
    pub(crate) results: Type<'m>,
}

impl<'m> Signature<'m> {
    pub(crate) fn new(function: Function<'m>, request: &Request, part: Part) -> Self {
        let (module, mode, result) = (function.module(), request.mode, function.result_type());
        let (first, wide) = (part == Part::Augmented, |ty| vec![ty; request.width as usize]);
        let params = || function.params().into_iter().map(|p| p.ty()).zip(&request.params);
        let input = |(ty, activity): (Type<'m>, &Activity)| match activity {
            Activity::Duplicated if mode == Mode::Batch => wide(ty),
            Activity::Duplicated => [vec![ty], wide(ty)].concat(),
            _ => vec![ty],
        };
        let backwards = mode.is_reverse() && !first;
        let seeded = backwards && request.result == Some(Activity::Active);
        let mut results = Vec::from_iter(first.then(|| module.ptr()));
        if request.primal_result && mode != Mode::Batch && (first || mode != Mode::SplitReverse) {
            results.push(result);
        }
        let shadows_here = if first { mode.is_reverse() } else { mode != Mode::SplitReverse };
        if request.result == Some(Activity::Duplicated) && shadows_here {
            results.extend(wide(result));
        }
        let active = params().filter(|(_, activity)| backwards && **activity == Activity::Active);
        results.extend(active.flat_map(|(ty, _)| wide(ty)));
        Self {
            inputs: params().flat_map(input).collect(),
            seeds: if seeded { wide(result) } else { Vec::new() },
            takes_tape: mode.is_split() && !first,
            results: module.struct_type(&results),
        }
    }

    pub(crate) fn function_type(&self) -> Type<'m> {
        let module = self.results.module();
        let pointers = vec![module.ptr(); 1 + usize::from(self.takes_tape)];
        module.void().function(&[&self.inputs[..], &self.seeds, &pointers].concat())
    }
}
