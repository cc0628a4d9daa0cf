//! Memory that was there before the call, and which of its names may mean the same bytes.
//!
//! Type analysis gives each argument, each global and each pointer found in them an object of its
//! own, since it cannot know better. Where one such object is written and another is read later,
//! that assumption would lose a derivative. If neither has a shadow from the caller, [`aliases`]
//! lets derivatives flow between them, and their addresses tell at run time. If one has, its extent
//! is unknown, so [`overlaps`] lists what the derivative must check before it starts.

use ir_core::analysis::{Address, Dominators, Loops};
use ir_core::{Global, Inst, InstKind, Linkage, Type, TypeKind, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::{Activities, Inputs};
use super::layout::holds_float;
use super::objects::Origin;
use super::tags::Tag;
use super::{Body, Kind, Layout};
use crate::known::Callee;
use crate::{Activity, Diagnostic, ErrorKind};

/// A read or a write that may involve floats.
#[derive(Clone, Copy)]
pub(super) struct Touch<'m> {
    pub(super) inst: Inst<'m>,
    pub(super) pointer: Value<'m>,
    pub(super) size: Option<u64>,
    pub(super) writes: bool,
    /// A write can come before a read only if its time is no greater.
    pub(super) time: usize,
}

/// The accesses to bytes whose layout `carries` accepts, and the stores that may clear them.
pub(super) fn touches<'m>(
    inputs: Inputs<'_, 'm>,
    carries: &dyn Fn(&Layout) -> bool,
) -> Vec<Touch<'m>> {
    let (memory, times) = (inputs.memory, Times::new(&inputs.program.bodies[0]));
    let mut touches = Vec::new();
    for inst in inputs.program.insts() {
        let mut touch = |pointer, size, writes| {
            let time = if writes { times.earliest(inst) } else { times.latest(inst) };
            touches.push(Touch { inst, pointer, size, writes, time });
        };
        match (inputs.program.callee(inst), inst.kind()) {
            (_, InstKind::Load { ty, ptr, .. }) if carries(&memory.layout(*inst)) => {
                touch(ptr, Some(ty.store_size()), false);
            }
            (_, InstKind::Store { ptr, value, .. } | InstKind::AtomicRmw { ptr, value, .. }) => {
                let size = value.ty().store_size();
                let clears = || {
                    value.is_constant()
                        && Tag::of(inst).kind() != Kind::Integer
                        && memory.layout_at(ptr, 0, size as usize, 0).has_float()
                };
                if memory.layout(value).has_float() || clears() {
                    touch(ptr, Some(size), true);
                }
            }
            (Some(callee @ (Callee::Copy | Callee::Fill)), InstKind::Call { args, .. })
                if inputs.span(inst).layout.has_float() =>
            {
                if callee == Callee::Copy {
                    touch(args[1], args[2].const_u64(), false);
                }
                touch(args[0], args[2].const_u64(), true);
            }
            _ => {}
        }
    }
    touches
}

/// A linear order that agrees with the root's control flow, in which a loop is one stretch.
pub(super) struct Times<'m>(FxHashMap<Inst<'m>, (usize, usize)>);

impl<'m> Times<'m> {
    pub(super) fn new(root: &Body<'m>) -> Self {
        let loops = Loops::new(&root.cfg, &Dominators::new(&root.cfg));
        let (mut starts, mut times) = (FxHashMap::default(), FxHashMap::default());
        for (time, &inst) in root.insts.iter().enumerate().filter(|_| loops.is_reducible()) {
            let Some(block) = inst.block().and_then(|block| root.cfg.number(block)) else {
                continue;
            };
            let outermost = loops.around(block).last();
            let earliest = outermost.map_or(time, |id| *starts.entry(id).or_insert(time));
            times.insert(inst, (earliest, time));
        }
        Self(times)
    }

    pub(super) fn earliest(&self, inst: Inst<'m>) -> usize {
        self.0.get(&inst).map_or(0, |times| times.0)
    }

    pub(super) fn latest(&self, inst: Inst<'m>) -> usize {
        self.0.get(&inst).map_or(usize::MAX, |times| times.1)
    }
}

/// The first write and the last read of each object.
fn lifetimes<'m>(inputs: Inputs<'_, 'm>, touches: &[Touch<'m>]) -> Vec<[Option<Touch<'m>>; 2]> {
    let mut ends = vec![[None::<Touch<'m>>; 2]; inputs.memory.objects.len()];
    for &touch in touches {
        for object in inputs.memory.objects_of(touch.pointer) {
            let [write, read] = &mut ends[object];
            if touch.writes && write.is_none_or(|first| touch.time < first.time) {
                *write = Some(touch);
            } else if !touch.writes && read.is_none_or(|last| touch.time > last.time) {
                *read = Some(touch);
            }
        }
    }
    ends
}

/// The pairs of objects where a read of the second may give what was written to the first.
pub(super) fn aliases<'m>(inputs: Inputs<'_, 'm>, touches: &[Touch<'m>]) -> Vec<(usize, usize)> {
    let (memory, ends) = (inputs.memory, lifetimes(inputs, touches));
    let root = inputs.program.bodies[0].function;
    let restricted: Vec<_> = (root.params().into_iter().enumerate())
        .filter(|&(index, _)| root.attributes().of_param(index).has("noalias"))
        .flat_map(|(_, param)| memory.objects_of(param))
        .collect();
    let all = 0..memory.objects.len();
    let is_global = |object: usize| matches!(memory.objects[object].origin, Origin::Global(_));
    let open = |&object: &usize| match memory.objects[object].origin {
        Origin::Global(global) => !inputs.is_inactive(object) && is_address_taken(global),
        origin => origin.is_anonymous() && !restricted.contains(&object),
    };
    let whole = inputs.library_objects();
    let open: Vec<_> = all.clone().filter(open).filter(|object| !whole.contains(object)).collect();
    let precedes = |a: usize, b: usize| match (ends[a][0], ends[b][1]) {
        (Some(write), Some(read)) => write.time <= read.time,
        _ => false,
    };
    let behind_globals = memory.reachable(all.clone().filter(|&object| is_global(object)));
    let mut pairs = Vec::new();
    for &from in &open {
        // A global with the user's shadow has derivatives from the start.
        let is_input = inputs.has_given_shadow(from);
        let meets = |&&to: &&usize| {
            to != from
                && !(is_global(from) && is_global(to))
                && (precedes(from, to)
                    || is_input && ends[to][1].is_some() && behind_globals.contains(&to))
        };
        pairs.extend(open.iter().filter(meets).map(|&to| (from, to)));
    }
    // An argument that turns out to be constant may still be used as a workspace.
    let is_optional = |&object: &usize| {
        inputs.setting.runtime_activity
            && memory.objects[object].origin == Origin::Given { shadowed: true }
            && precedes(object, object)
    };
    pairs.extend(all.filter(is_optional).map(|object| (object, object)));
    pairs
}

/// Whether any code can come by a pointer to the global other than by naming it.
fn is_address_taken(global: Global<'_>) -> bool {
    fn leaks(address: Value<'_>) -> bool {
        address.users().into_iter().any(|user| match user.operation() {
            Some(InstKind::Load { .. } | InstKind::ICmp { .. }) => false,
            Some(InstKind::Store { value, .. }) => value == address,
            Some(InstKind::Gep { .. }) => user != address && leaks(user),
            _ => !user.as_inst().and_then(Inst::intrinsic).is_some_and(|n| n.contains(".mem")),
        })
    }
    !matches!(global.linkage(), Linkage::Internal | Linkage::Private) || leaks(*global)
}

/// Bytes that the program is known to use, as offsets from a parameter or a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Extent<'m> {
    pub(crate) base: Value<'m>,
    pub(crate) start: i64,
    pub(crate) end: i64,
}

/// Two extents that must not meet, unless both have shadows and those meet in the same way.
pub(crate) struct Overlap<'m> {
    pub(crate) extents: [Extent<'m>; 2],
    pub(crate) reason: String,
}

/// What must hold of the duplicated arguments when the derivative starts.
pub(super) fn overlaps<'m>(inputs: Inputs<'_, 'm>, touches: &[Touch<'m>]) -> Vec<Overlap<'m>> {
    let touches = &[touches, &inputs.library_touches()].concat();
    let (memory, ends) = (inputs.memory, lifetimes(inputs, touches));
    let extent = |base: Value<'m>, object: usize, writes: Option<bool>| {
        let own = touches.iter().filter(|touch| writes.is_none_or(|writes| touch.writes == writes));
        let own = own.filter(|touch| memory.objects_of(touch.pointer).any(|o| o == object));
        let spans = own.flat_map(|touch| {
            let starts = memory.starts(touch.pointer).into_iter();
            let starts = starts.filter(move |at| at.object == object && at.stride == 0);
            starts.map(|at| (at.offset, at.offset.saturating_add(touch.size.unwrap_or(1) as i64)))
        });
        let (start, end) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, 1));
        Extent { base, start, end }
    };
    let params = inputs.program.bodies[0].function.params().into_iter().zip(inputs.setting.params);
    let pointers: Vec<_> = (1..)
        .zip(params)
        .filter(|(_, (param, _))| param.ty().is_pointer())
        .filter_map(|(number, (param, &activity))| {
            Some((number, param, memory.objects_of(param).next()?, activity))
        })
        .collect();
    let is_open = |object: &super::objects::Object<'m>| matches!(object.origin, Origin::Global(global) if !global.is_thread_local() && is_address_taken(global));
    let open: Vec<_> = memory.objects.iter().map(is_open).collect();
    let (mut found, mut known) = (Vec::new(), FxHashSet::default());
    let mut forbid = |extents, inst, problem: String, remedy: &str| {
        if known.insert(extents) {
            let reason = Diagnostic::new(ErrorKind::NoShadow, inst, problem, remedy).to_string();
            found.push(Overlap { extents, reason });
        }
    };
    for &(number, param, object, activity) in &pointers {
        for &(other, second, read, its) in pointers.iter().filter(|other| other.0 != number) {
            if let (Some(first), Some(last)) = (ends[object][0], ends[read][1])
                && first.time <= last.time
                && (activity == Activity::Duplicated || its == Activity::Duplicated)
            {
                forbid(
                    [extent(param, object, Some(true)), extent(second, read, Some(false))],
                    last.inst,
                    format!(
                        "what is written through parameter {number} is read through parameter \
                         {other}, but their shadows differ"
                    ),
                    "pass both as duplicated arguments, with shadows that overlap as they do",
                );
            }
        }
        if activity != Activity::Duplicated || ends[object].iter().all(Option::is_none) {
            continue;
        }
        let used = extent(param, object, None);
        for (touch, global, named) in touches.iter().flat_map(|touch| by_name(inputs, touch, &open))
        {
            forbid(
                [used, named],
                touch,
                format!(
                    "the duplicated parameter {number} points into the global `{}`, which is also \
                     used by name",
                    global.name()
                ),
                "use the parameter throughout, or register the parameter's shadow as the global's \
                 with `__enzyme_register_shadow`, or mark the global inactive",
            );
        }
    }
    found
}

/// The members of `open` globals that an access may be to.
fn by_name<'m>(
    inputs: Inputs<'_, 'm>,
    touch: &Touch<'m>,
    open: &[bool],
) -> Vec<(Inst<'m>, Global<'m>, Extent<'m>)> {
    let member = |at: super::objects::Target| {
        let Origin::Global(global) = inputs.memory.objects[at.object].origin else { return None };
        let steps = Address::of(touch.pointer).terms.into_iter().map(|term| term.1.unsigned_abs());
        let reach = steps.chain(touch.size).max().unwrap_or(0);
        let (start, size) = enclosing(global.value_type(), at.offset.max(0) as u64, reach);
        let extent = Extent { base: *global, start: start as i64, end: (start + size) as i64 };
        (open[at.object] && !inputs.is_inactive(at.object)).then_some((touch.inst, global, extent))
    };
    inputs.memory.starts(touch.pointer).into_iter().filter_map(member).collect()
}

/// The offset and size of the member of `ty` that steps of `reach` bytes from `offset` stay in.
fn enclosing(ty: Type<'_>, offset: u64, reach: u64) -> (u64, u64) {
    let inner = match ty.kind() {
        TypeKind::Array { element, .. } if element.is_aggregate() && element.size() > reach => {
            Some((offset / element.size() * element.size(), element))
        }
        TypeKind::Struct { .. } => (0..ty.member_count())
            .filter_map(|index| ty.member_offset(index).zip(ty.member(index)))
            .rfind(|&(at, _)| at <= offset)
            .filter(|(_, member)| member.size() >= reach),
        _ => None,
    };
    inner.map_or((0, ty.size().max(1)), |(at, member)| {
        let (start, size) = enclosing(member, offset - at, reach);
        (at + start, size)
    })
}

/// The root's loads of a pointer from a global, where floats are read or written through it, each
/// with what is wrong if it equals a duplicated argument.
pub(super) fn second_names<'m>(
    inputs: Inputs<'_, 'm>,
    touches: &[Touch<'m>],
) -> FxHashMap<Inst<'m>, String> {
    let (memory, ends) = (inputs.memory, lifetimes(inputs, touches));
    let is_global = |&object: &usize| {
        matches!(memory.objects[object].origin, Origin::Global(_)) && !inputs.is_inactive(object)
    };
    let holders = memory.reachable((0..memory.objects.len()).filter(is_global));
    let is_used = |object: usize| {
        memory.objects[object].origin.is_anonymous() && ends[object].iter().any(Option::is_some)
    };
    let check = |&inst: &Inst<'m>| {
        let InstKind::Load { ty, ptr, .. } = inst.kind() else { return None };
        let problem = "a global holds the address of a duplicated argument, and its shadow is not \
            known there";
        let remedy = "set the global inside the differentiated function, or use the parameter \
            throughout, or mark the global inactive";
        (ty == inst.module().ptr()
            && memory.objects_of(*inst).any(is_used)
            && memory.objects_of(ptr).any(|object| holders.contains(&object)))
        .then(|| (inst, Diagnostic::new(ErrorKind::NoShadow, inst, problem, remedy).to_string()))
    };
    inputs.program.bodies[0].insts.iter().filter_map(check).collect()
}

/// The root's loads of a pointer from a duplicated argument, where active floats lie behind it,
/// each with what is wrong if the shadow has the same pointer.
pub(super) fn inner_pointers<'m>(
    inputs: Inputs<'_, 'm>,
    activities: &Activities<'m>,
    touches: &[Touch<'m>],
) -> FxHashMap<Inst<'m>, String> {
    let memory = inputs.memory;
    let matters = |touch: &&Touch<'m>| {
        touch.writes
            || holds_float(touch.inst.ty())
                && memory.numbers.get(&touch.inst).is_some_and(|&node| activities.useful[node])
    };
    let used: FxHashSet<_> =
        touches.iter().filter(matters).map(|touch| Address::of(touch.pointer).base).collect();
    let is_given =
        |object: usize| memory.objects[object].origin == Origin::Given { shadowed: true };
    let check = |&inst: &Inst<'m>| {
        let InstKind::Load { ty, ptr, .. } = inst.kind() else { return None };
        let problem = "a duplicated argument and its shadow hold the same pointer here";
        let remedy = "point the shadow at memory of its own, or pass `enzyme_runtime_activity` if that memory is constant";
        (!ty.is_vector() && used.contains(&inst) && memory.objects_of(ptr).all(is_given)).then(
            || (inst, Diagnostic::new(ErrorKind::NoShadow, inst, problem, remedy).to_string()),
        )
    };
    inputs.program.bodies[0].insts.iter().filter_map(check).collect()
}
