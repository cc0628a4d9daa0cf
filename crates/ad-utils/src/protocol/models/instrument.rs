//! Copies a model, and each function through which it samples, with scoring and recording added.

use ir_core::{Builder, Function, Inst, Linkage, Module, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::trace::{Trace, inactive};
use super::{Mode, Settings, bad_call, calls_of, rewrite};
use crate::Result;
use crate::known::{direct_callee, obstacle};
use crate::prepare::{copy_attributes, copy_body};
use crate::runtime::types_of;

/// A call of `__enzyme_sample(sampler, score, address, parameters…)`, or of `__enzyme_observe`,
/// which takes a value instead of the sampler. `score` takes the parameters and then the value.
pub(super) struct Statement<'m> {
    call: Inst<'m>,
    source: Source<'m>,
    score: Function<'m>,
    address: Value<'m>,
    parameters: Vec<Value<'m>>,
}

enum Source<'m> {
    Sampler(Function<'m>),
    Observed(Value<'m>),
}

const SAMPLE: &str = "__enzyme_sample";
const OBSERVE: &str = "__enzyme_observe";

impl<'m> Statement<'m> {
    pub(super) fn calls(module: &'m Module) -> Vec<Inst<'m>> {
        [calls_of(module, SAMPLE), calls_of(module, OBSERVE)].concat()
    }

    pub(super) fn parse(b: &Builder<'m>, call: Inst<'m>) -> Result<Self> {
        Self::read(b, call).ok_or_else(|| {
            let remedy = "pass the sampler or the observed value, the function that scores it, an \
                address and the distribution's parameters; name both functions directly, and let \
                the second take the parameters and then the value";
            bad_call(
                call,
                "the arguments of this sample or observation do not fit together",
                remedy,
            )
        })
    }

    fn read(b: &Builder<'m>, call: Inst<'m>) -> Option<Self> {
        let args = call.args();
        let ([first, score, address], given) = args.split_first_chunk()?;
        let score = score.as_function().filter(|score| is_number(score.result_type()))?;
        let mut types = types_of(&score.params());
        let value_type = types.pop().filter(|_| types.len() == given.len())?;
        let source = match call.callee()?.name().contains(SAMPLE) {
            true => Source::Sampler(
                first.as_function().filter(|f| f.function_type() == value_type.function(&types))?,
            ),
            false => Source::Observed(conform(b, *first, value_type)?),
        };
        let parameters =
            given.iter().zip(types).map(|(&arg, ty)| conform(b, arg, ty)).collect::<Option<_>>()?;
        let result_fits = !call.is_used() || is_like(call.ty(), value_type);
        (address.ty() == call.module().ptr() && result_fits).then_some(Self {
            call,
            source,
            score,
            address: *address,
            parameters,
        })
    }

    /// A new sample, or the observed value.
    pub(super) fn value(&self, b: &Builder<'m>) -> Value<'m> {
        match self.source {
            Source::Sampler(sampler) => b.call(sampler, &self.parameters),
            Source::Observed(value) => value,
        }
    }

    pub(super) fn replace_with(&self, b: &Builder<'m>, value: Value<'m>) {
        rewrite::replace(self.call, conform(b, value, self.call.ty()).unwrap_or(*self.call));
    }
}

fn is_number(ty: Type<'_>) -> bool {
    (ty.is_int() || ty.is_float()) && !ty.is_vector()
}

fn is_like(a: Type<'_>, b: Type<'_>) -> bool {
    a == b || is_number(a) && is_number(b)
}

/// The value as a `ty`, converted as C would for a function with a prototype.
fn conform<'m>(b: &Builder<'m>, value: Value<'m>, ty: Type<'m>) -> Option<Value<'m>> {
    is_like(value.ty(), ty).then(|| match value.ty() {
        own if own == ty => value,
        own if own.is_bool() => b.convert_unsigned(value, ty),
        _ => b.convert_signed(value, ty),
    })
}

pub(super) struct Instrumenter<'a, 'm> {
    request: Inst<'m>,
    mode: Mode,
    settings: &'a Settings<'m>,
    /// The functions that sample or observe, themselves or through others.
    generative: FxHashSet<Function<'m>>,
    copies: FxHashMap<Function<'m>, Function<'m>>,
}

impl<'a, 'm> Instrumenter<'a, 'm> {
    pub(super) fn new(request: Inst<'m>, mode: Mode, settings: &'a Settings<'m>) -> Self {
        let (mut generative, mut pending) =
            (FxHashSet::default(), Statement::calls(request.module()));
        while let Some(call) = pending.pop() {
            if let Some(function) = call.function().filter(|&function| generative.insert(function))
            {
                pending.extend(function.callers());
            }
        }
        Self { request, mode, settings, generative, copies: FxHashMap::default() }
    }

    /// The copy of `function`. It also takes the log-likelihood's address, the trace, the
    /// observations and the table of the trace's functions.
    pub(super) fn copy_of(&mut self, function: Function<'m>) -> Result<Function<'m>> {
        if let Some(&copy) = self.copies.get(&function) {
            return Ok(copy);
        }
        let (module, name, own) = (function.module(), function.name(), function.params().len());
        let why = if function.is_defined() { obstacle(function) } else { Some("has no body") };
        if let Some(why) = why {
            let problem = format!("`{name}` cannot be part of a model, since it {why}");
            return Err(bad_call(
                self.request,
                problem,
                "make the random choices in a plain function of this module",
            ));
        }
        let ty = function
            .result_type()
            .function(&[types_of(&function.params()), vec![module.ptr(); 4]].concat());
        let copy = module.add_function(&format!("{name}.{:?}", self.mode).to_lowercase(), ty);
        copy.set_linkage(Linkage::Internal);
        copy_attributes(function, copy);
        (0..own).for_each(|at| {
            copy.attributes().of_param(at).copy_from(function.attributes().of_param(at))
        });
        (own..own + 4).for_each(|at| copy.attributes().of_param(at).add("noundef"));
        copy_body(function, copy);
        self.copies.insert(function, copy);

        let (insts, statements) = (copy.insts(), Statement::calls(module));
        let trace = Trace::new(&copy.params()[own..], self.settings);
        if let Some(entry) = copy.entry().filter(|_| self.mode != Mode::Likelihood) {
            trace.record_entry(&Builder::at_start(entry), function, &copy.params()[..own]);
        }
        let mut addresses = FxHashMap::default();
        for inst in insts {
            match (direct_callee(inst), inst.kind()) {
                _ if statements.contains(&inst) => self.statement(&trace, inst)?,
                (Some(callee), _) if self.generative.contains(&callee) => {
                    let address = format!("{}.{}", inst.name(), callee.name());
                    let earlier =
                        addresses.entry(address.clone()).and_modify(|n| *n += 1).or_insert(0);
                    let address =
                        if *earlier == 0 { address } else { format!("{address}.{earlier}") };
                    self.submodel(&trace, inst, callee, &address)?;
                }
                (None, ir_core::InstKind::Call { ty, .. }) if self.may_be_generative(ty) => {
                    let problem =
                        "this indirect call may go to a function that samples or observes";
                    return Err(bad_call(inst, problem, "call that function directly"));
                }
                (_, ir_core::InstKind::Return { value: Some(value) })
                    if self.mode != Mode::Likelihood =>
                {
                    trace.record_result(&Builder::before(inst), value);
                }
                _ => {}
            }
        }
        Ok(copy)
    }

    /// Whether a function of this type samples, and has its address kept somewhere.
    fn may_be_generative(&self, ty: Type<'m>) -> bool {
        let keeps =
            |function: Function<'m>, user: Value<'m>| match user.as_inst().and_then(Inst::callee) {
                Some(callee) => callee != function && !callee.name().contains("__enzyme_"),
                None => true,
            };
        let is_kept = |&function: &Function<'m>| {
            function.users().into_iter().any(|user| keeps(function, user))
        };
        self.generative.iter().filter(|function| function.function_type() == ty).any(is_kept)
    }

    fn statement(&self, trace: &Trace<'_, 'm>, call: Inst<'m>) -> Result<()> {
        let (b, double) = (Builder::before(call), call.module().f64());
        let statement = Statement::parse(&b, call)?;
        let address = statement.address;
        let value = match statement.source {
            Source::Observed(value) => value,
            // A choice is an input of the log-likelihood: no derivative goes through its sampler.
            Source::Sampler(sampler) => {
                let chosen =
                    inactive(&b, |b| match self.mode {
                        Mode::Condition => {
                            vec![trace.observed_or(b, address, sampler.result_type(), || {
                                statement.value(b)
                            })]
                        }
                        _ => vec![statement.value(b)],
                    });
                trace.watch_choice(&b, address, chosen[0])
            }
        };
        let score = b.call(statement.score, &[&statement.parameters[..], &[value]].concat());
        let score = b.convert_signed(score, double);
        b.store(trace.likelihood, b.add(b.load(double, trace.likelihood), score));
        if self.mode != Mode::Likelihood {
            trace.record_choice(&b, address, score, value);
        }
        statement.replace_with(&b, value);
        Ok(())
    }

    /// A function that the model calls gets a trace of its own, at `address` in its caller's.
    fn submodel(
        &mut self,
        trace: &Trace<'_, 'm>,
        call: Inst<'m>,
        callee: Function<'m>,
        address: &str,
    ) -> Result<()> {
        let (b, copy) = (Builder::before(call), self.copy_of(callee)?);
        let run = |extra: [Value<'m>; 4]| {
            let result = b.call(copy, &[&call.args()[..], &extra].concat());
            for (new, at) in result
                .as_inst()
                .into_iter()
                .flat_map(|new| (0..call.args().len()).map(move |at| (new, at)))
            {
                new.attributes().of_param(at).copy_from(call.attributes().of_param(at));
            }
            result
        };
        let result = match self.mode {
            Mode::Likelihood => run(trace.passed()),
            _ => trace.nested(&b, address, run),
        };
        rewrite::replace(call, result);
        Ok(())
    }
}
