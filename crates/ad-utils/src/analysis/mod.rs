//! Type and activity analysis, and what the derivatives need to know from them.

mod activity;
mod callbacks;
mod checks;
mod disguises;
mod flows;
pub(crate) mod layout;
mod libraries;
mod memory;
mod memos;
mod objects;
mod outside;
mod overwritten;
mod program;
mod report;
mod solve;
pub(crate) mod stencils;
pub(crate) mod tags;
mod true_type;

use ir_core::analysis::base_objects;
use ir_core::{Function, Inst, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use activity::{Activities, Inputs};
pub(crate) use activity::{Shadowing, is_bitwise};
pub(crate) use checks::LAST_RESORT;
use checks::When;
pub use layout::{Kind, Layout};
use memory::Memory;
pub(crate) use memory::Span;
pub(crate) use memos::Lookup;
pub(crate) use objects::Origin;
pub(crate) use outside::Extent;
pub(crate) use overwritten::{Fate, fates};
pub(crate) use program::{Body, Program, returning_blocks};
pub use report::Analysis;

use crate::registry::Registry;
use crate::{Activity, Diagnostic, ErrorHandler, Recovery, Result};

/// What a derivative is taken of, and with respect to.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    /// The name of the user's function.
    pub(crate) subject: &'a str,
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
    pub(crate) overlaps: Vec<outside::Overlap<'m>>,
    /// Loads of pointers that must not be duplicated arguments, with the reason.
    pub(crate) second_names: FxHashMap<Inst<'m>, String>,
    /// Loads of pointers that must not be their own shadows, with the reason.
    pub(crate) inner_pointers: FxHashMap<Inst<'m>, String>,
    pub(crate) memos: memos::Memos<'m>,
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
            let touches = inputs.touches();
            let activities = inputs.activities(&touches);
            let (mut guarded, mut errors, before) = (FxHashMap::default(), Vec::new(), cut.len());
            for problem in checks::find_problems(inputs, &activities, &touches) {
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
                let inputs = Inputs { program: &program, memory: &memory, setting, cut: &cut };
                let facts = Self {
                    overlaps: outside::overlaps(inputs, &touches),
                    second_names: outside::second_names(inputs, &touches),
                    inner_pointers: outside::inner_pointers(inputs, &activities, &touches),
                    memos: memos::find(inputs, &activities, &touches),
                    runtime_activity: setting.runtime_activity,
                    program,
                    memory,
                    activities,
                    cut,
                    forbidden,
                    guarded,
                };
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
            true if self.memory.objects_of(value).all(certain) && !self.is_mapped(value) => {
                Shadowing::Always
            }
            true => Shadowing::Sometimes,
        }
    }

    pub(crate) fn has_shadow_address(&self, value: Value<'m>) -> bool {
        self.shadowing(value) != Shadowing::Never
    }

    /// Whether the derivatives behind a pointer are in the table if it turns out to have no shadow.
    pub(crate) fn is_mapped(&self, pointer: Value<'m>) -> bool {
        let Activities { shadowed, mapped, .. } = &self.activities;
        let objects = || self.memory.objects_of(pointer);
        let by_name = || base_objects(pointer).iter().all(|base| base.as_global().is_some());
        objects().any(|o| mapped[o]) && !(objects().all(|o| shadowed[o]) && by_name())
    }

    /// Whether the memory behind a pointer may have derivatives, in a shadow or in the table.
    pub(crate) fn has_derivatives(&self, pointer: Value<'m>) -> bool {
        self.has_shadow_address(pointer) || self.is_mapped(pointer)
    }

    /// The bytes that a `memcpy` or a `memset` at `pointers` covers.
    pub(crate) fn span(&self, pointers: &[Value<'m>], len: Value<'m>) -> Span {
        self.memory.span(pointers, len, self.memory.multiple(len))
    }
}
