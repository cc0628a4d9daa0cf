//! Matches the arguments and markers of a request with its function's parameters.

use std::collections::VecDeque;

use ir_core::analysis::Address;
use ir_core::{Builder, Function, Inst, InstKind, Type, Value};

use super::{Verb, is_split_forward};
use crate::analysis::layout::{holds_float, holds_pointer};
use crate::known::{obstacle, way_round};
use crate::runtime::helper;
use crate::signature::{MAX_WIDTH, complete};
use crate::{Activity, Diagnostic, Error, ErrorKind, Mode, Options, Request, Result};

const MARKERS: &str = "const out dup dupnoneed dupv dupnoneedv width primal_return noret const_return \
    active_return dup_return strong_zero runtime_activity allocated tape nofree vector scalar buffer \
    likelihood duplikelihood trace duptrace observations interface active_rand_var";

/// A request, and the values to call its derivative with.
pub(super) struct Site<'m> {
    pub(super) call: Inst<'m>,
    pub(super) verb: Verb,
    pub(super) request: Request,
    /// The inputs, and then the seeds.
    pub(super) values: Vec<Value<'m>>,
    pub(super) tape: Option<Value<'m>>,
    /// `tape` is the caller's buffer, in which the real tape's address is kept.
    pub(super) tape_in_buffer: bool,
    pub(super) keep_tape: bool,
}

/// The marker that a value stands for, whether it is loaded or passed by address.
pub(super) fn marker(value: Value<'_>) -> Option<&'static str> {
    match value.operation() {
        Some(InstKind::Load { ptr: inner, .. } | InstKind::Cast { value: inner, .. }) => {
            marker(inner)
        }
        _ => {
            // Mangling may put a namespace before the name, and a closing mark after it.
            let name = value.as_global()?.name();
            let word = name.rsplit_once("enzyme_")?.1.trim_end_matches('E');
            MARKERS.split_whitespace().find(|marker| *marker == word)
        }
    }
}

/// The function that a request is for.
#[doc(alias = "GetFunctionFromValue")]
pub(super) fn subject(call: Inst<'_>) -> Option<Function<'_>> {
    let mut value = *call.args().get(usize::from(returns_in_memory(call).is_some()))?;
    while let Some(InstKind::Cast { value: inner, .. }) = value.operation() {
        value = inner;
    }
    Address::of(value).base.as_function()
}

/// The type that a call returns through its first argument.
pub(super) fn returns_in_memory(call: Inst<'_>) -> Option<Type<'_>> {
    let declared = || call.callee()?.attributes().of_param(0).ty("sret");
    call.attributes().of_param(0).ty("sret").or_else(declared)
}

pub(super) fn parse<'m>(call: Inst<'m>, verb: Verb, options: &Options) -> Result<Site<'m>> {
    let Some(function) = subject(call).filter(|function| !function.name().is_empty()) else {
        let problem = "the function to differentiate is not known at compile time";
        return Err(Diagnostic::new(
            ErrorKind::BadCall,
            call,
            problem,
            "name it directly, as the first argument",
        )
        .into());
    };
    let mode = match verb {
        Verb::Gradient => Mode::Reverse,
        Verb::Tangent => Mode::Forward,
        Verb::Batch => Mode::Batch,
        Verb::ErrorEstimate => Mode::ErrorEstimate,
        Verb::SplitTangent => Mode::SplitForward,
        Verb::Augment if is_split_forward(function) => Mode::SplitForward,
        Verb::Augment | Verb::Reverse | Verb::TapeSize => Mode::SplitReverse,
    };
    if let Some(why) = function.is_defined().then(|| obstacle(function)).flatten()
        && mode != Mode::Batch
    {
        let problem = format!("`{}` has no derivative, since it {why}", function.name());
        return Err(Diagnostic::new(ErrorKind::NoDerivative, call, problem, way_round(why)).into());
    }
    let skipped = 1 + usize::from(returns_in_memory(call).is_some());
    let request = Request::new(function.name(), mode);
    let site = Site {
        call,
        verb,
        request,
        values: Vec::new(),
        tape: None,
        tape_in_buffer: false,
        keep_tape: false,
    };
    let mut parser = Parser {
        site,
        function,
        b: Builder::before(call),
        rest: (skipped..call.args().len()).collect(),
    };
    if verb != Verb::TapeSize {
        parser.take_options()?;
        parser.take_params()?;
        parser.site.request = complete(call.module(), &parser.site.request, options)
            .map_err(|error| parser.error(error))?;
        parser.take_seeds_and_tape()?;
    }
    Ok(parser.site)
}

struct Parser<'m> {
    site: Site<'m>,
    function: Function<'m>,
    b: Builder<'m>,
    /// The positions of the arguments that are not yet accounted for.
    rest: VecDeque<usize>,
}

impl<'m> Parser<'m> {
    fn error(&self, problem: impl ToString) -> Error {
        let remedy = format!(
            "pass each argument of `{}`, of type `{}`, after its marker, and each duplicated one followed by its shadows",
            self.function.name(),
            self.function.function_type()
        );
        Diagnostic::new(ErrorKind::BadCall, self.site.call, problem.to_string(), remedy).into()
    }

    fn arg(&self, position: usize) -> Value<'m> {
        self.site.call.args()[position]
    }

    fn marker_at(&self, ahead: usize) -> Option<&'static str> {
        marker(self.arg(*self.rest.get(ahead)?))
    }

    fn next(&mut self) -> Result<usize> {
        match (self.marker_at(0), self.rest.pop_front()) {
            (None, Some(position)) => Ok(position),
            (Some(marker), _) => {
                Err(self.error(format!("a value is missing before `enzyme_{marker}`")))
            }
            (_, None) => Err(self.error("the call has too few arguments")),
        }
    }

    /// The next argument as a `ty`, undoing what C does to variadic arguments.
    fn take(&mut self, ty: Type<'m>) -> Result<Value<'m>> {
        let position = self.next()?;
        let (value, from) = (self.arg(position), self.arg(position).ty());
        let address =
            |a: Type<'_>, b: Type<'_>| a.is_pointer() && b.is_int() && b.scalar_bits() == 64;
        let alike = from.is_float() && ty.is_float()
            || from.is_int() && ty.is_int()
            || from.is_pointer() && ty.is_pointer();
        match () {
            () if from == ty => Ok(value),
            () if from.lanes() == ty.lanes()
                && (alike || address(from, ty) || address(ty, from)) =>
            {
                Ok(self.b.convert_signed(value, ty))
            }
            () => Err(self.error(format!(
                "argument {} has type `{from}` where `{ty}` is needed",
                position + 1
            ))),
        }
    }

    /// Takes out the markers that are about the whole call, wherever they stand.
    fn take_options(&mut self) -> Result<()> {
        let mut others = VecDeque::new();
        while let Some(position) = self.rest.pop_front() {
            let request = &mut self.site.request;
            match marker(self.site.call.args()[position]) {
                Some("primal_return") => request.primal_result = true,
                Some("noret") => request.primal_result = false,
                Some("const_return") => request.result = Some(Activity::Constant),
                Some("active_return") => request.result = Some(Activity::Active),
                Some("dup_return") => request.result = Some(Activity::Duplicated),
                Some("strong_zero") => request.strong_zero = true,
                Some("runtime_activity") => request.runtime_activity = true,
                Some("nofree") => self.site.keep_tape = true,
                Some("tape") => self.site.tape = Some(self.take(self.b.module().ptr())?),
                Some("allocated") => {
                    let bytes = self.take(self.b.module().i64())?.const_u64();
                    if bytes.is_some_and(|bytes| bytes < 8) {
                        return Err(self.error("the tape's buffer must have the 8 bytes that `__enzyme_augmentsize` gives"));
                    }
                    self.site.tape_in_buffer = true;
                }
                Some("width") => {
                    let width = self.take(self.b.module().i64())?.const_u64();
                    let width = width.filter(|width| (1..=MAX_WIDTH.into()).contains(width));
                    let problem = format!("the width must be a constant from 1 to {MAX_WIDTH}");
                    self.site.request.width = width.ok_or_else(|| self.error(problem))? as u32;
                }
                _ => others.push_back(position),
            }
        }
        self.rest = others;
        // Both halves of a split mode must come to the same request.
        self.site.request.primal_result |= self.site.request.mode.is_split();
        Ok(())
    }

    fn take_params(&mut self) -> Result<()> {
        let (function, mode) = (self.function, self.site.request.mode);
        let attributes = |index| function.attributes().of_param(index);
        let gives_struct = !mode.is_reverse()
            && returns_in_memory(self.site.call).is_some()
            && attributes(0).has("sret");
        let params = function.params();
        let (mut index, mut by_value) = (usize::from(gives_struct), Vec::new());
        while index < params.len() {
            let marker = self.marker_at(0).inspect(|_| _ = self.rest.pop_front());
            let activity = match marker {
                Some("const" | "scalar") => Activity::Constant,
                Some("out") => Activity::Active,
                Some(_) => Activity::Duplicated,
                None => Activity::default_for(params[index].ty(), mode),
            };
            let stride = match marker {
                Some("dupv" | "dupnoneedv" | "buffer") => Some(self.take(self.b.module().i64())?),
                _ => None,
            };
            let halves = self.pieces(index, marker.is_some(), activity)?;
            let types: Vec<_> =
                params[index..index + halves].iter().map(|param| param.ty()).collect();
            let copies =
                self.take_copies(&types, activity, stride, attributes(index).has("byval"))?;
            for half in 0..halves {
                self.site.request.params.push(activity);
                self.site.values.extend(copies.iter().map(|copy| copy[half]));
            }
            if let Some(ty) = attributes(index).ty("byval").filter(|_| activity == Activity::Active)
            {
                let loaded = self.site.values.pop().map(|pointer| self.b.load(ty, pointer));
                self.site.values.extend(loaded);
                by_value.push(index);
            }
            index += halves;
        }
        if gives_struct || !by_value.is_empty() {
            self.site.request.function = by_value_wrapper(function, gives_struct, &by_value).name();
        }
        Ok(())
    }

    /// How many parameters, from `index` on, are one argument in the source. clang passes a struct
    /// of up to 16 bytes as two, and only such parameters lack `noundef`.
    fn pieces(&self, index: usize, marked: bool, activity: Activity) -> Result<usize> {
        let is_piece = |index: usize| {
            let attributes = self.function.attributes().of_param(index);
            index < self.function.params().len()
                && !attributes.has("noundef")
                && !attributes.has("sret")
        };
        let from_clang = self
            .b
            .module()
            .named_metadata("llvm.ident")
            .iter()
            .flatten()
            .any(|item| item.as_str().is_some_and(|text| text.contains("clang")));
        // A module may have been linked from several compilers' output.
        let marks = ["no-trapping-math", "stack-protector-buffer-size"];
        let from_clang =
            from_clang && marks.iter().any(|mark| self.function.attributes().has(mark));
        if !from_clang || !is_piece(index) || !is_piece(index + 1) {
            return Ok(1);
        }
        let copies = if activity == Activity::Duplicated { self.copies() } else { 1 };
        if marked {
            return Ok(if self.marker_at(copies).is_some() { 1 } else { 2 });
        }
        let next =
            Activity::default_for(self.function.param(index + 1).ty(), self.site.request.mode);
        if activity == Activity::Duplicated || next == Activity::Duplicated {
            return Err(
                self.error("a small struct is passed in pieces, so it needs a marker before it")
            );
        }
        Ok(1)
    }

    /// How many values stand for a duplicated parameter.
    fn copies(&self) -> usize {
        self.site.request.width as usize + usize::from(self.site.request.mode != Mode::Batch)
    }

    /// The argument and each of its shadows, piece by piece.
    fn take_copies(
        &mut self,
        types: &[Type<'m>],
        activity: Activity,
        stride: Option<Value<'m>>,
        by_value: bool,
    ) -> Result<Vec<Vec<Value<'m>>>> {
        let count = if activity == Activity::Duplicated { self.copies() } else { 1 };
        let width = self.site.request.width as usize;
        let given = if stride.is_some() { count + 1 - width } else { count };
        let mut copies = Vec::new();
        for copy in 0..given {
            let copied =
                |position: &usize| self.site.call.attributes().of_param(*position).has("byval");
            if by_value
                && copy > 0
                && self.site.request.mode.is_reverse()
                && self.rest.front().is_some_and(copied)
            {
                return Err(self.error("a shadow that is passed by value cannot receive adjoints; pass its address, or use `enzyme_out`"));
            }
            copies.push(types.iter().map(|&ty| self.take(ty)).collect::<Result<Vec<_>>>()?);
        }
        if let Some(stride) = stride {
            let &[first] = &copies[given - 1][..] else {
                return Err(self.error("only a pointer can have a stride"));
            };
            if !first.ty().is_pointer() {
                return Err(self.error("only a pointer can have a stride"));
            }
            copies.extend(
                (1..width).map(|lane| vec![self.b.offset_ptr(first, self.b.mul(stride, lane))]),
            );
        }
        Ok(copies)
    }

    fn take_seeds_and_tape(&mut self) -> Result<()> {
        let (verb, result) = (self.site.verb, self.function.result_type());
        let seeded = self.site.request.result == Some(Activity::Active);
        for _ in (0..self.site.request.width).filter(|_| seeded) {
            let seed = match verb {
                Verb::Reverse => self.take(result)?,
                Verb::Gradient if result.is_float() && !result.is_vector() => {
                    result.const_float(1.0)
                }
                Verb::Gradient => {
                    return Err(self.error("only a single float result can be seeded with 1; return the others through a pointer"));
                }
                _ => continue,
            };
            self.site.values.push(seed);
        }
        if verb == Verb::Gradient && holds_float(result) && holds_pointer(result) && !seeded {
            return Err(self.error(
                "the result mixes floats and pointers; return the floats through a pointer",
            ));
        }
        if matches!(verb, Verb::Reverse | Verb::SplitTangent) && self.site.tape.is_none() {
            self.site.tape = Some(self.take(self.b.module().ptr())?);
        }
        match () {
            () if !self.rest.is_empty() => Err(self.error("the call has too many arguments")),
            () if self.site.tape_in_buffer && self.site.tape.is_none() => {
                Err(self.error("`enzyme_allocated` needs `enzyme_tape`"))
            }
            () => Ok(()),
        }
    }
}

/// A function like `function` that takes the structs at `by_value` as values, and perhaps returns
/// its own as one, so that their derivatives are values too.
fn by_value_wrapper<'m>(
    function: Function<'m>,
    gives_struct: bool,
    by_value: &[usize],
) -> Function<'m> {
    let (module, name) =
        (function.module(), format!("{}.by_value.{gives_struct}{by_value:?}", function.name()));
    let attributes = |index| function.attributes().of_param(index);
    let returned = attributes(0).ty("sret").filter(|_| gives_struct);
    let taken = |index| attributes(index).ty("byval").filter(|_| by_value.contains(&index));
    let own = function.params().into_iter().enumerate().skip(usize::from(gives_struct));
    let params: Vec<_> = own.map(|(index, param)| taken(index).unwrap_or(param.ty())).collect();
    let ty = returned.unwrap_or(function.result_type()).function(&params);
    let define = || {
        helper(module, &name, ty, |b, params| {
            let slot = |ty: Type<'m>| b.alloca_aligned(ty, ty.align().max(16));
            let mut args = Vec::from_iter(returned.map(slot));
            for &param in params {
                let spilled = taken(args.len()).map(slot).inspect(|&place| b.store(place, param));
                args.push(spilled.unwrap_or(param));
            }
            let result = b.call(function, &args);
            match returned.map_or(result, |ty| b.load(ty, args[0])) {
                result if result.ty().is_void() => b.ret_void(),
                result => b.ret(result),
            }
        })
    };
    module.function(&name).unwrap_or_else(|| {
        let wrapper = define();
        crate::prepare::copy_attributes(function, wrapper);
        wrapper
    })
}
