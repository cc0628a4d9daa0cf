//! Type and activity analysis, and what the derivatives need to know from them.

mod activity;
mod checks;
mod flows;
pub(crate) mod layout;
mod libraries;
mod memory;
mod objects;
mod overwritten;
mod program;
mod report;
mod solve;
pub(crate) mod tags;
mod true_type;

use ir_core::{Function, Inst, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use activity::{Activities, Inputs};
pub(crate) use activity::{Shadowing, is_bitwise};
pub(crate) use checks::LAST_RESORT;
use checks::When;
pub use layout::{Kind, Layout};
use memory::Memory;
pub(crate) use memory::Span;
pub(crate) use objects::Origin;
pub(crate) use overwritten::{Fate, fates};
pub(crate) use program::{Body, Program, returning_blocks};
pub use report::Analysis;

use crate::registry::Registry;
use crate::{Activity, Diagnostic, ErrorHandler, Recovery, Result};

/// What a derivative is taken of, and with respect to.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub(crate) params: &'a [Activity],
    pub(crate) result: Activity,
    pub(crate) reverse: bool,
    pub(crate) runtime_activity: bool,
    pub(crate) registry: &'a Registry,
}

/// All that is known of a program.
pub(crate) struct Facts<'m> {
    pub(crate) program: Program<'m>,
    pub(crate) memory: Memory<'m>,
    pub(crate) activities: Activities<'m>,
    /// Instructions that carry no derivative, although their operands have one.
    pub(crate) cut: FxHashSet<Inst<'m>>,
    /// Instructions that must not run, with the reason.
    pub(crate) forbidden: FxHashMap<Inst<'m>, String>,
    /// Writes that must not go to memory without a shadow, with the reason.
    pub(crate) guarded: FxHashMap<Inst<'m>, String>,
    runtime_activity: bool,
}

impl<'m> Facts<'m> {
    /// Analyses `root` and what it calls, and gives the problems that `handler` did not settle.
    pub(crate) fn new(
        root: Function<'m>,
        setting: &Setting<'_>,
        handler: Option<&ErrorHandler>,
    ) -> (Self, Vec<Diagnostic>) {
        let program = Program::new(root, setting.registry, setting.reverse);
        let memory = flows::analyse_memory(&program, setting.params);
        let (mut cut, mut forbidden) = (FxHashSet::default(), FxHashMap::default());
        loop {
            let inputs = Inputs { program: &program, memory: &memory, setting, cut: &cut };
            let activities = inputs.activities();
            let (mut guarded, mut errors, before) = (FxHashMap::default(), Vec::new(), cut.len());
            for problem in checks::find_problems(inputs, &activities) {
                let (inst, diagnostic) = (problem.inst, problem.diagnostic);
                let recovery = match problem.when {
                    _ if cut.contains(&inst) => continue,
                    When::IfUnshadowed => {
                        guarded.insert(inst, diagnostic.to_string());
                        continue;
                    }
                    When::IfReached => Recovery::AbortAtRunTime,
                    When::Always => handler.map_or(Recovery::Fail, |ask| ask.0(&diagnostic)),
                };
                match recovery {
                    Recovery::Fail => errors.push(diagnostic),
                    Recovery::TreatAsConstant => _ = cut.insert(inst),
                    Recovery::AbortAtRunTime => {
                        cut.insert(inst);
                        forbidden.insert(inst, diagnostic.to_string());
                    }
                }
            }
            if cut.len() == before || !errors.is_empty() {
                let runtime_activity = setting.runtime_activity;
                let facts =
                    Self { program, memory, activities, cut, forbidden, guarded, runtime_activity };
                return (facts, errors);
            }
        }
    }

    /// Like [`new`](Self::new), with the first problem as an error.
    pub(crate) fn checked(
        root: Function<'m>,
        setting: &Setting<'_>,
        handler: Option<&ErrorHandler>,
    ) -> Result<Self> {
        let (facts, problems) = Self::new(root, setting, handler);
        problems.into_iter().next().map_or(Ok(facts), |problem| Err(problem.into()))
    }

    /// Whether the value holds floats with a derivative that matters.
    pub(crate) fn is_active(&self, value: Value<'m>) -> bool {
        let active = |&node: &usize| self.activities.varied[node] && self.activities.useful[node];
        self.memory.numbers.get(&value).is_some_and(active)
    }

    /// Whether the memory behind the addresses in a value has a shadow.
    pub(crate) fn shadowing(&self, value: Value<'m>) -> Shadowing {
        let shadowed = |object: usize| self.activities.shadowed[object];
        let certain = |object: usize| {
            let given = matches!(self.memory.objects[object].origin, Origin::Given { .. });
            shadowed(object) && !(given && self.runtime_activity)
        };
        match self.memory.objects_of(value).any(shadowed) {
            false => Shadowing::Never,
            true if self.memory.objects_of(value).all(certain) => Shadowing::Always,
            true => Shadowing::Sometimes,
        }
    }

    pub(crate) fn has_shadow_address(&self, value: Value<'m>) -> bool {
        self.shadowing(value) != Shadowing::Never
    }

    /// The bytes that a `memcpy` or a `memset` at `pointers` covers.
    pub(crate) fn span(&self, pointers: &[Value<'m>], len: Value<'m>) -> Span {
        self.memory.span(pointers, len, self.memory.multiple(len))
    }
}
