//! Makes the derivatives that were asked for, inner ones first.
//!
//! A request's functions are declared at once, so that calls of them can be written, and get their
//! bodies later. All requests that wait for no other share one run of each pipeline.

use ir_core::{Function, Linkage, Module, Value};
use rustc_hash::FxHashSet;

use crate::analysis::{Analysis, Facts};
use crate::registry::Registry;
use crate::signature::{self, Part, Signature};
use crate::{Error, Mode, Options, Request, Result, generate, prepare};

/// Marks a function that was declared for a request.
pub(crate) const DERIVATIVE: &str = "ad.derivative";

const CLEAN_UP: &str = "always-inline,function(sroa,early-cse<memssa>,\
    instcombine<no-verify-fixpoint>,simplifycfg,adce)";

/// A completed request, and the names of its functions.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub(crate) request: Request,
    pub(crate) parts: Vec<(Part, String)>,
}

impl Job {
    pub(crate) fn name(&self, part: Part) -> Option<&str> {
        self.parts.iter().find(|(own, _)| *own == part).map(|(_, name)| name.as_str())
    }

    /// What the names of its working copies start with.
    pub(crate) fn prefix(&self) -> String {
        format!("ad.{}.", self.parts[0].1)
    }

    pub(crate) fn root(&self) -> String {
        format!("ad.{}", self.parts[0].1)
    }
}

#[derive(Default)]
pub(crate) struct Jobs {
    pending: Vec<Job>,
    /// The functions that callers outside the module will look up.
    exported: Vec<String>,
}

impl Jobs {
    /// The function for one part of a completed request, which is declared if it is new.
    pub(crate) fn declare<'m>(
        &mut self,
        module: &'m Module,
        request: &Request,
        part: Part,
    ) -> Result<Function<'m>> {
        let request = Request { keep_tape: false, ..request.clone() };
        let function = signature::subject(module, &request)?;
        let known = self.pending.iter().position(|job| job.request == request);
        let index = known.unwrap_or_else(|| {
            let stem = format!("{}.{:?}", request.function, request.mode).to_lowercase();
            let all = [
                (Part::Derivative, ""),
                (Part::Repeatable, ".again"),
                (Part::Augmented, ".augmented"),
            ];
            let declare = |&(part, suffix): &(Part, &str)| {
                let ty = Signature::new(function, &request, part).function_type();
                let declared = module.add_function(&format!("{stem}{suffix}"), ty);
                declared.attributes().set_string(DERIVATIVE, "");
                (part, declared.name())
            };
            let parts =
                all[..if request.mode.is_split() { 3 } else { 1 }].iter().map(declare).collect();
            self.pending.push(Job { request, parts });
            self.pending.len() - 1
        });
        let declared = self.pending[index].name(part).and_then(|name| module.function(name));
        declared.ok_or_else(|| Error::BadRequest("only a split mode has a tape".to_owned()))
    }

    pub(crate) fn export(&mut self, function: Function<'_>) -> String {
        self.exported.push(function.name());
        function.name()
    }

    /// Gives each declared function its body. With `reports`, describes each request there too,
    /// and stops at the first that cannot be met.
    pub(crate) fn run(
        mut self,
        module: &mut Module,
        registry: &Registry,
        options: &Options,
        mut reports: Option<&mut String>,
    ) -> Result<()> {
        let all = self.pending.clone();
        while !self.pending.is_empty() {
            let unmet =
                self.pending.iter().flat_map(|job| &job.parts).map(|(_, name)| name.clone());
            let unmet = unmet.collect();
            let (waiting, ready): (Vec<_>, Vec<_>) = self
                .pending
                .into_iter()
                .partition(|job| reaches(module, &job.request.function, &unmet));
            if let (None, Some(job)) = (ready.first(), waiting.first()) {
                let name = &job.request.function;
                return Err(Error::BadRequest(format!("`{name}` depends on its own derivative")));
            }
            prepare::prepare(module, &ready, registry)?;
            let (batches, derivatives): (Vec<_>, Vec<_>) =
                ready.into_iter().partition(|job| job.request.mode == Mode::Batch);
            for job in &batches {
                generate::batch(module, job)?;
                prepare::discard_copies(module, job);
            }
            for job in &derivatives {
                let root = prepare::find(module, &job.root())?;
                let setting = signature::setting(&job.request, registry);
                if let Some(text) = reports.as_deref_mut() {
                    let Request { function, mode, params, .. } = &job.request;
                    let analysis = Analysis::of(root, &setting, mode.is_split());
                    *text +=
                        &format!("{mode:?} mode of `{function}` with {params:?}\n{analysis}\n");
                }
                let facts = Facts::checked(root, &setting, options.on_error.as_ref())?;
                generate::generate(&facts, job, registry, options)?;
                prepare::discard_copies(module, job);
            }
            module.run_passes(CLEAN_UP)?;
            prepare::freeze(module);
            self.pending = waiting;
        }
        for (_, name) in
            all.iter().flat_map(|job| &job.parts).filter(|(_, name)| !self.exported.contains(name))
        {
            let function = prepare::find(module, name)?;
            function.set_linkage(Linkage::Internal);
            if !function.is_used() {
                function.erase();
            }
        }
        Ok(())
    }
}

/// Whether the function `start` leads to one of the functions `names`.
fn reaches(module: &Module, start: &str, names: &FxHashSet<String>) -> bool {
    let mut pending: Vec<Value<'_>> = module.function(start).map(|f| *f).into_iter().collect();
    let mut seen = FxHashSet::default();
    while let Some(constant) = pending.pop() {
        if !seen.insert(constant) {
            continue;
        }
        if let Some(function) = constant.as_function() {
            if names.contains(&function.name()) {
                return true;
            }
            let operands = function.insts().into_iter().flat_map(|inst| inst.operands());
            pending.extend(
                operands.filter(|operand| operand.is_constant() && operand.ty().is_pointer()),
            );
        } else if let Some(global) = constant.as_global() {
            pending.extend(global.initializer());
        } else {
            pending.extend(constant.operands());
        }
    }
    false
}
