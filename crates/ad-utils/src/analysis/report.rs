//! The analyses on their own, for any function.

use std::fmt;

use ir_core::analysis::{
    Address, Dominators, Loops, Recurrence, TripCount, base_objects, captures,
};
use ir_core::{Function, Inst, InstKind, Value};
use rustc_hash::FxHashMap;

use super::{Facts, Fate, Layout, Origin, Setting, Shadowing, fates};
use crate::registry::Registry;
use crate::{Diagnostic, Options, Request, Result};

/// What type and activity analysis find in a function and in all that it calls.
///
/// It prints as the functions' instructions, each with what is known of it.
///
/// ```
/// use ad_utils::analysis::{Analysis, Kind};
/// use ad_utils::{Mode, Options, Request};
///
/// let module = ir_core::Module::parse("f.ll", "define double @f(ptr %p) {
///     %bits = load i64, ptr %p
///     %x = bitcast i64 %bits to double
///     ret double %x }")?;
/// let analysis = Analysis::new(&module, &Request::new("f", Mode::Reverse), &Options::default())?;
/// let bits = *module.function("f").unwrap().insts()[0];
/// assert_eq!(analysis.layout(bits).bytes(), [Kind::Float(8); 8]);
/// assert!(analysis.is_active(bits));
/// # Ok::<(), ad_utils::Error>(())
/// ```
pub struct Analysis<'m> {
    facts: Facts<'m>,
    fates: FxHashMap<Inst<'m>, Fate<'m>>,
    problems: Vec<Diagnostic>,
}

impl<'m> Analysis<'m> {
    /// Analyses the function that `request` names as it stands, without the inlining and
    /// simplification that come before a derivative is made.
    pub fn new(module: &'m ir_core::Module, request: &Request, options: &Options) -> Result<Self> {
        let registry = Registry::new(module, options)?;
        let request = crate::signature::complete(module, request, options)?;
        let root = crate::signature::subject(module, &request)?;
        Ok(Self::of(root, &crate::signature::setting(&request, &registry), request.mode.is_split()))
    }

    pub(crate) fn of(root: Function<'m>, setting: &Setting<'_>, split: bool) -> Self {
        let (facts, problems) = Facts::new(root, setting, None);
        let fates = fates(&facts, split);
        Self { facts, fates, problems }
    }

    /// What each byte of a value holds.
    pub fn layout(&self, value: Value<'m>) -> Layout {
        self.facts.memory.layout(value).into_owned()
    }

    /// What the first `size` bytes behind a pointer hold.
    pub fn pointee(&self, pointer: Value<'m>, size: usize) -> Layout {
        self.facts.memory.layout_at(pointer, 0, size, 0)
    }

    /// Whether a value depends on an input with a derivative, and reaches an output with one.
    pub fn is_active(&self, value: Value<'m>) -> bool {
        self.facts.is_active(value)
    }

    /// Whether a pointer may lead to memory that has a shadow.
    pub fn has_shadow(&self, pointer: Value<'m>) -> bool {
        self.facts.has_derivatives(pointer)
    }

    /// Whether what a load reads may have changed by the time of a reverse sweep.
    pub fn is_overwritten(&self, load: Inst<'m>) -> bool {
        self.fates.get(&load) != Some(&Fate::Kept)
    }

    /// Everything that stands in the way of the derivative.
    pub fn problems(&self) -> &[Diagnostic] {
        &self.problems
    }

    fn notes(&self, value: Value<'m>) -> Vec<String> {
        let memory = &self.facts.memory;
        let mut notes = Vec::from_iter(self.is_active(value).then(|| "active".to_owned()));
        let layout = memory.layout(value);
        if value.ty().is_int() && (layout.has_float() || layout.has(super::Kind::Pointer)) {
            notes.push(layout.to_string());
        }
        for target in memory.targets(value) {
            let stride = Some(target.stride).filter(|&stride| stride != 0);
            let stride = stride.map(|stride| format!(" + {stride}i")).unwrap_or_default();
            notes.push(format!("to #{} + {}{stride}", target.object, target.offset));
        }
        match self.facts.shadowing(value) {
            Shadowing::Never => {}
            Shadowing::Sometimes => notes.push("shadow checked at run time".to_owned()),
            Shadowing::Always => notes.push("has a shadow".to_owned()),
        }
        notes.extend(self.facts.is_mapped(value).then(|| "shadow found by address".to_owned()));
        let Some(inst) = value.as_inst() else { return notes };
        notes.extend(self.fates.get(&inst).map(|fate| match fate {
            Fate::Kept => "never overwritten".to_owned(),
            Fate::Restorable(stores) => format!("overwritten by {} undoable stores", stores.len()),
            Fate::Overwritten => "overwritten".to_owned(),
            Fate::Operands(lost) => format!("overwritten arguments {lost:?}"),
        }));
        match inst.kind() {
            InstKind::Load { ptr, .. } | InstKind::Store { ptr, .. } => {
                let bases: Vec<_> = base_objects(ptr).into_iter().map(short).collect();
                notes.push(format!("base {} + {}", bases.join(" or "), Address::of(ptr).constant));
            }
            InstKind::Alloca { .. } if !captures(value).is_empty() => notes.push("captured".into()),
            InstKind::Call { args, .. } | InstKind::Invoke { args, .. } => {
                notes.extend(self.facts.program.callee(inst).map(|callee| {
                    match callee {
                        crate::known::Callee::Copy => {
                            format!("copies {}", self.facts.span(&args[..2], args[2]).layout)
                        }
                        _ => format!("{callee:?}")
                            .split(['(', ' '])
                            .take(1)
                            .collect::<String>()
                            .to_lowercase(),
                    }
                }));
                let effects = ir_core::analysis::MemoryEffects::of_call(inst);
                notes.extend(effects.reads.then(|| "reads".to_owned()));
                notes.extend(effects.writes.then(|| "writes".to_owned()));
            }
            _ => {}
        }
        notes
    }

    fn write_body(&self, f: &mut fmt::Formatter<'_>, body: &super::Body<'m>) -> fmt::Result {
        writeln!(f, "function {}", body.function.name())?;
        let line = |f: &mut fmt::Formatter<'_>, value: Value<'m>| {
            let text = value.to_string();
            let (text, notes) = (text.split(", !").next().unwrap_or_default(), self.notes(value));
            let separator = if notes.is_empty() { "" } else { "  ; " };
            writeln!(f, "    {text}{separator}{}", notes.join(", "))
        };
        body.function.params().into_iter().try_for_each(|param| line(f, param))?;
        let loops = Loops::new(&body.cfg, &Dominators::new(&body.cfg));
        for (number, block) in body.cfg.blocks().iter().enumerate() {
            if !body.returning[number] {
                continue;
            }
            write!(f, "  block {number}")?;
            if let Some(cycle) = loops.headed_by(number).map(|id| &loops[id]) {
                let counted = TripCount::of(&body.cfg, cycle).is_some();
                write!(
                    f,
                    "  ; loop with {} trip count",
                    if counted { "a known" } else { "an unknown" }
                )?;
                for Recurrence { phi, start, step, scale, .. } in Recurrence::all(&body.cfg, cycle)
                {
                    write!(
                        f,
                        ", {} = {} + i × {} × {scale}",
                        short(*phi),
                        short(start),
                        short(step)
                    )?;
                }
            }
            writeln!(f)?;
            block.insts().into_iter().try_for_each(|inst| line(f, *inst))?;
        }
        Ok(())
    }
}

/// A value as an operand names it.
fn short(value: Value<'_>) -> String {
    let text = format!("{value:?}");
    let name =
        if value.as_inst().is_some() { text.split(' ').next() } else { text.rsplit(' ').next() };
    name.unwrap_or_default().to_owned()
}

impl fmt::Display for Analysis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, object) in self.facts.memory.objects.iter().enumerate().skip(1) {
            let origin = match object.origin {
                Origin::Own(inst) => short(*inst),
                Origin::Global(global) => short(*global),
                _ => "the caller's".to_owned(),
            };
            let shadow =
                if self.facts.activities.shadowed[number] { ", with a shadow" } else { "" };
            let cells = object.cells.iter().map(|cell| match cell.at.stride {
                0 => format!("{}: {}", cell.at.offset, cell.kind),
                stride => format!("{} + {stride}i: {}", cell.at.offset, cell.kind),
            });
            let cells = cells.collect::<Vec<_>>().join(", ");
            writeln!(f, "object #{number} ({origin}{shadow}) {{{cells}}}")?;
        }
        self.facts.program.bodies.iter().try_for_each(|body| self.write_body(f, body))?;
        self.problems.iter().try_for_each(|problem| writeln!(f, "problem: {problem}"))
    }
}

impl fmt::Debug for Analysis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Analysis").field("problems", &self.problems).finish_non_exhaustive()
    }
}
