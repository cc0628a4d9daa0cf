//! Finds every place where a derivative would be lost, before any code is made.

use ir_core::analysis::MemoryEffects;
use ir_core::{CastOp, Inst, InstKind, RmwOp, Value};

use super::activity::{Activities, Inputs, has_hole, is_bitwise};
use super::callbacks::{is_lent, is_used_by_callback, passes_function};
use super::layout::{holds_float, holds_pointer};
use super::memory::UNKNOWN;
use super::objects::{Origin, Target};
use super::outside::Touch;
use super::{Kind, Layout};
use crate::known::{Callee, direct_callee, obstacle, way_round};
use crate::library::blas::Convention;
use crate::library::{Library, is_fixed};
use crate::{Diagnostic, ErrorKind};

/// Marks the call that runs when a function pointer is none of the functions tried before it.
pub(crate) const LAST_RESORT: &str = "ad.last_resort";

const HINT: &str = "say what the memory holds by calling `__enzyme_double(pointer, bytes)`, or its \
    `float`, `integer` or `pointer` twin, or copy the fields one by one";

pub(super) struct Problem<'m> {
    pub(super) inst: Inst<'m>,
    pub(super) diagnostic: Diagnostic,
    pub(super) when: When,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum When {
    Always,
    /// The instruction may well never run.
    IfReached,
    /// Only if the store's address turns out to have no shadow.
    IfUnshadowed,
}

pub(super) fn find_problems<'m>(
    inputs: Inputs<'_, 'm>,
    activities: &Activities<'m>,
    touches: &[Touch<'m>],
) -> Vec<Problem<'m>> {
    let mut checker = Checker { inputs, activities, reads: Vec::new(), problems: Vec::new() };
    let insts: Vec<_> = inputs.program.insts().filter(|inst| !inputs.cut.contains(inst)).collect();
    checker.reads = insts.iter().filter_map(|&inst| checker.read_by(inst)).collect();
    checker.add_library_reads(&insts);
    insts.iter().for_each(|&inst| checker.check(inst));
    checker.check_bits(&insts, touches);
    checker.check_text(&insts, touches);
    if inputs.setting.reverse {
        checker.check_untyped(&insts);
    }
    checker.problems
}

/// A read of memory, and whether derivatives or addresses are wanted from it.
struct Read<'m> {
    place: (Value<'m>, Option<u64>),
    floats: bool,
    addresses: bool,
}

pub(super) struct Checker<'a, 'm> {
    pub(super) inputs: Inputs<'a, 'm>,
    pub(super) activities: &'a Activities<'m>,
    reads: Vec<Read<'m>>,
    problems: Vec<Problem<'m>>,
}

impl<'m> Checker<'_, 'm> {
    pub(super) fn report(
        &mut self,
        kind: ErrorKind,
        inst: Inst<'m>,
        when: When,
        problem: &str,
        remedy: &str,
    ) {
        let diagnostic = Diagnostic::new(kind, inst, problem, remedy);
        self.problems.push(Problem { inst, diagnostic, when });
    }

    fn among(&self, marks: &[bool], value: Value<'m>) -> bool {
        self.inputs.memory.numbers.get(&value).is_some_and(|&node| marks[node])
    }

    pub(super) fn behind(&self, marks: &[bool], pointer: Value<'m>) -> bool {
        self.inputs.memory.objects_of(pointer).any(|object| marks[self.inputs.object_node(object)])
    }

    pub(super) fn is_varied(&self, value: Value<'m>) -> bool {
        self.among(&self.activities.varied, value)
    }

    pub(super) fn is_useful(&self, value: Value<'m>) -> bool {
        self.among(&self.activities.useful, value)
    }

    fn leads_to_shadow(&self, pointer: Value<'m>) -> bool {
        self.inputs.memory.objects_of(pointer).any(|object| self.activities.shadowed[object])
    }

    /// The nodes of a library call's inputs include a varied one, and those of its outputs a
    /// useful one.
    fn library_activity(&self, call: Inst<'m>, library: Library) -> (bool, bool) {
        let (from, to) = self.inputs.library_ends(call, library);
        let any = |nodes: Vec<usize>, marks: &[bool]| {
            library.is_boundary() || nodes.iter().any(|&node| marks[node])
        };
        (any(from, &self.activities.varied), any(to, &self.activities.useful))
    }

    fn add_library_reads(&mut self, insts: &[Inst<'m>]) {
        for &call in insts {
            if let Some(Callee::Library(library)) = self.inputs.program.callee(call) {
                let (_, floats) = self.library_activity(call, library);
                let places = library.inputs(call).map(|input| (input.pointer, input.size));
                self.reads.extend(places.map(|place| Read { place, floats, addresses: false }));
            }
        }
    }

    fn check_library(&mut self, inst: Inst<'m>, library: Library) {
        if let Some(diagnostic) = self.inputs.library_problem(self.activities, inst, library) {
            return self.problems.push(Problem { inst, diagnostic, when: When::Always });
        }
        let (memory, operands) =
            (self.inputs.memory, library.inputs(inst).chain(library.outputs(inst)));
        // The table is in the host's memory.
        if matches!(library, Library::Blas(call) if call.convention == Convention::Cublas) {
            self.check_whole(
                inst,
                operands.flat_map(|own| memory.objects_of(own.pointer)).collect(),
            );
        }
        let (varied, _) = self.library_activity(inst, library);
        for output in library.outputs(inst) {
            self.check_write(inst, (output.pointer, output.size), varied, false);
            // What only libraries write and read is not in the table if it turns out to be constant.
            let place = (output.pointer, output.size);
            let reads =
                self.reads.iter().filter(|read| read.floats && memory.overlap(place, read.place));
            let is_given = |o: usize| memory.objects[o].origin == Origin::Given { shadowed: true };
            if self.inputs.setting.runtime_activity
                && varied
                && reads.count() > usize::from(output.reads)
                && memory.objects_of(output.pointer).any(is_given)
            {
                let problem = "this call writes to an argument that is constant, and is read again";
                let remedy = "pass a zeroed shadow for it";
                self.report(ErrorKind::NoShadow, inst, When::IfUnshadowed, problem, remedy);
            }
        }
        let mut arrays =
            library.inputs(inst).chain(library.outputs(inst)).map(|operand| operand.pointer);
        if arrays.any(|pointer| !is_fixed(pointer) && self.is_invented(pointer)) {
            let problem = "cannot tell which memory an address, made from an integer, is in";
            let remedy = "derive the address from a pointer with pointer arithmetic";
            self.report(ErrorKind::NoShadow, inst, When::Always, problem, remedy);
        }
    }

    fn keeps_derivatives(&self, pointer: Value<'m>) -> bool {
        self.leads_to_shadow(pointer)
            || self.inputs.memory.objects_of(pointer).any(|object| self.activities.mapped[object])
    }

    fn read_by(&self, inst: Inst<'m>) -> Option<Read<'m>> {
        match (self.inputs.program.callee(inst), inst.kind()) {
            (_, InstKind::Load { ty, ptr, .. }) => Some(Read {
                place: (ptr, Some(ty.store_size())),
                floats: self.is_useful(*inst),
                addresses: holds_pointer(ty),
            }),
            (Some(Callee::Copy), InstKind::Call { args, .. }) => {
                let layout = self.inputs.span(inst).layout;
                Some(Read {
                    place: (args[1], args[2].const_u64()),
                    floats: layout.has_float() && self.behind(&self.activities.useful, args[0]),
                    addresses: layout.has(Kind::Pointer),
                })
            }
            _ => None,
        }
    }

    fn check(&mut self, inst: Inst<'m>) {
        let (memory, value) = (self.inputs.memory, *inst);
        let active = self.is_varied(value) && self.is_useful(value);
        if active && memory.layout(value).has(Kind::Conflict) && !self.is_passed_through(inst) {
            self.conflict(inst);
        }
        if self.activities.ruled.contains(&inst) {
            self.check_whole(inst, self.inputs.memory.reachable_from_args(inst));
        }
        match (self.inputs.program.callee(inst), inst.kind()) {
            (Some(Callee::Unknown), _) => self.check_unknown(inst),
            (_, InstKind::Binary { op: ir_core::BinaryOp::Sub, lhs, rhs }) => {
                self.check_distance(inst, [lhs, rhs])
            }
            (Some(Callee::Library(library)), _) => self.check_library(inst, library),
            (Some(Callee::Copy), InstKind::Call { args, .. }) => self.check_copy(inst, &args),
            (_, InstKind::Store { ptr, value, .. }) => {
                let floats = self.is_varied(value) && memory.layout(value).has_float();
                let addresses = holds_pointer(value.ty()) && self.leads_to_shadow(value);
                self.check_write(inst, (ptr, Some(value.ty().store_size())), floats, addresses);
            }
            (_, InstKind::Load { ty, ptr, .. })
                if holds_float(ty) && self.is_useful(value) && self.is_invented(ptr) =>
            {
                let problem = "cannot tell which memory this address, made from an integer, is in";
                let remedy = "derive the address from a pointer with pointer arithmetic";
                self.report(ErrorKind::NoShadow, inst, When::Always, problem, remedy);
            }
            (
                _,
                InstKind::AtomicRmw { ptr, value: new, .. } | InstKind::CmpXchg { ptr, new, .. },
            ) => {
                let sum = matches!(
                    inst.kind(),
                    InstKind::AtomicRmw { op: RmwOp::FAdd | RmwOp::FSub, .. }
                );
                let data = memory.layout(new).has_float() || self.leads_to_shadow(new);
                if active || !sum && data && self.keeps_derivatives(ptr) {
                    let problem = "this atomic operation has no derivative";
                    let remedy = "only an atomic float sum whose result is unused has one";
                    self.report(ErrorKind::NoDerivative, inst, When::Always, problem, remedy);
                }
                self.check_write(
                    inst,
                    (ptr, Some(new.ty().store_size())),
                    self.is_varied(new),
                    false,
                );
            }
            _ => {}
        }
    }

    /// A rule or a library needs whole shadows, and the table has only pages.
    fn check_whole(&mut self, call: Inst<'m>, objects: Vec<usize>) {
        if objects.into_iter().any(|object| self.activities.mapped[object]) {
            let problem =
                "this call needs the shadow of constant memory that active values pass through";
            let remedy = "pass that memory as a duplicated argument (`enzyme_dup`), with a zeroed \
                shadow, or mark the other constant pointers `restrict`";
            self.report(ErrorKind::NoShadow, call, When::Always, problem, remedy);
        }
    }

    /// Whether forward mode can handle the instruction without knowing where its floats are.
    fn is_passed_through(&self, inst: Inst<'m>) -> bool {
        let from_shadow =
            |ptr| self.inputs.memory.objects_of(ptr).all(|o| self.activities.shadowed[o]);
        !self.inputs.setting.reverse
            && match inst.kind() {
                InstKind::Load { ptr, .. } => from_shadow(ptr),
                _ => !is_bitwise(inst),
            }
    }

    fn is_invented(&self, pointer: Value<'m>) -> bool {
        let from_integer = |base: Value<'_>| {
            matches!(base.operation(), Some(InstKind::Cast { op: CastOp::IntToPtr, .. }))
        };
        self.inputs.memory.targets(pointer).is_empty()
            && ir_core::analysis::base_objects(pointer).into_iter().any(from_integer)
    }

    fn conflict(&mut self, inst: Inst<'m>) {
        let problem = "these bytes are a float in one place, and an address or another sort of \
            float in another";
        self.report(ErrorKind::ConflictingTypes, inst, When::Always, problem, HINT);
    }

    fn check_copy(&mut self, copy: Inst<'m>, args: &[Value<'m>]) {
        let (memory, span) = (self.inputs.memory, self.inputs.span(copy));
        let varied = self.behind(&self.activities.varied, args[1]);
        let blind = !self.inputs.setting.reverse
            && memory.objects_of(args[1]).all(|object| self.activities.shadowed[object]);
        let mixed = span.layout.has(Kind::Conflict) && !blind;
        let header = args[..2].iter().any(|&pointer| memory.has_header(&span, pointer, args[2]));
        if (mixed || header) && self.keeps_derivatives(args[0]) {
            self.conflict(copy);
        }
        let holds_shadowed = |at: &Target| {
            let len = args[2].const_u64().unwrap_or(u64::MAX);
            let mut held = memory.objects[at.object].cells_at(*at, len, 0).flat_map(|c| &c.targets);
            held.any(|target| self.activities.shadowed[target.object])
        };
        let addresses =
            span.layout.has(Kind::Pointer) && memory.targets(args[1]).iter().any(holds_shadowed);
        let floats = varied && span.layout.has_float();
        self.check_write(copy, (args[0], args[2].const_u64()), floats, addresses);
    }

    /// Derivatives, or addresses with shadows, must not go to memory without one and come back.
    fn check_write(
        &mut self,
        inst: Inst<'m>,
        place: (Value<'m>, Option<u64>),
        floats: bool,
        addresses: bool,
    ) {
        let (inputs, memory) = (self.inputs, self.inputs.memory);
        let (shadowed, mapped) = (&self.activities.shadowed, &self.activities.mapped);
        let bare = |at: &&Target| {
            at.object == UNKNOWN
                || !shadowed[at.object] && !mapped[at.object] && !inputs.is_inactive(at.object)
        };
        let comes_back = |at: &&Target| {
            let (size, by_table) = (place.1.unwrap_or(u64::MAX), mapped[at.object]);
            self.reads.iter().any(|read| {
                let (floats, addresses) = (floats && read.floats, addresses && read.addresses);
                let meets = |&from: &Target| {
                    let unseen = at.object == UNKNOWN && memory.objects[from.object].clobbered;
                    (unseen || at.overlaps(size, from, read.place.1.unwrap_or(u64::MAX)))
                        && (addresses || !by_table || !mapped[from.object])
                };
                (floats || addresses) && memory.targets(read.place.0).iter().any(meets)
            })
        };
        if !floats && !addresses {
            return;
        }
        let Some(lost) = memory.targets(place.0).iter().filter(bare).find(comes_back) else {
            return;
        };
        let (what, remedy) = match memory.objects[lost.object].origin {
            Origin::Unknown => (
                "memory from a function without a body".to_owned(),
                "register that function as an allocator, or link its body in",
            ),
            _ => (
                "constant memory".to_owned(),
                "pass that memory as a duplicated argument (`enzyme_dup`), with a zeroed shadow",
            ),
        };
        let cargo = if floats { "an active value" } else { "the address of active memory" };
        let problem =
            format!("{cargo} is stored in {what} and read back, which would lose its derivative");
        let when = if self.leads_to_shadow(place.0) { When::IfUnshadowed } else { When::Always };
        self.report(ErrorKind::NoShadow, inst, when, &problem, remedy);
    }

    fn check_unknown(&mut self, call: Inst<'m>) {
        let (inputs, memory) = (self.inputs, self.inputs.memory);
        let effects = MemoryEffects::of_call(call);
        let varied = |object| self.activities.varied[inputs.object_node(object)];
        let through_memory = (effects.reads || effects.writes)
            && memory.reachable_from_args(call).into_iter().any(|o| varied(o) && o != UNKNOWN);
        // Integers that only seem to be floats are left to `check_bits`.
        let by_value = call.args().into_iter().any(|arg| {
            self.is_varied(arg)
                && (holds_float(arg.ty()) || call.intrinsic().is_none() && self.is_bits(arg))
        });
        let is_public = |object: usize| {
            matches!(memory.objects[object].origin, Origin::Global(global)
            if !matches!(global.linkage(), ir_core::Linkage::Internal | ir_core::Linkage::Private))
        };
        let wanted = self.is_useful(*call);
        let through_globals = wanted
            && MemoryEffects::beyond_arguments(call).reads
            && (0..memory.objects.len()).any(|o| (is_public(o) || o == UNKNOWN) && varied(o));
        let through_globals = through_globals || self.reaches_statics(call);
        let matters = wanted || effects.writes || holds_pointer(call.ty()) || call.op().is_some();
        if !(matters && (through_memory || by_value || through_globals)) {
            return;
        }
        let rule = "give it a rule, or mark it inactive if no derivative flows through it";
        let (problem, remedy) = match direct_callee(call) {
            None if call.attributes().has(LAST_RESORT) => {
                let problem =
                    "this indirect call went to a function that the module does not define";
                let remedy = "link every function that it may call into the module";
                return self.report(
                    ErrorKind::NoDerivative,
                    call,
                    When::IfReached,
                    problem,
                    remedy,
                );
            }
            None => (
                "the callee is assembly, or no function of the module that has its type".to_owned(),
                "link every function that it may call into the module".to_owned(),
            ),
            Some(callee) => {
                let name = callee.name();
                match callee.is_defined().then(|| obstacle(callee)).flatten() {
                    Some(why) => (
                        format!("`{name}` has no derivative, since it {why}"),
                        format!("{}, {rule}", way_round(why)),
                    ),
                    None if callee.is_intrinsic() || callee.op().is_some() => {
                        (format!("`{name}` has no derivative"), "use another operation".to_owned())
                    }
                    None => (
                        format!("`{name}` gets active values, but has no body and no rule"),
                        format!("link its body in (with rustc, `-C lto=fat`), {rule}"),
                    ),
                }
            }
        };
        self.report(ErrorKind::NoDerivative, call, When::Always, &problem, &remedy);
    }

    /// Whether a call may turn active values in globals that it was not given into ones that matter,
    /// by way of a callback or of an address that it was given earlier.
    fn reaches_statics(&self, call: Inst<'m>) -> bool {
        let (inputs, memory) = (self.inputs, self.inputs.memory);
        if call.intrinsic().is_some()
            || !MemoryEffects::beyond_arguments(call).reads
            || call.attributes().has(LAST_RESORT)
        {
            return false;
        }
        let any = |marks: &[bool], objects: Vec<usize>| {
            objects.into_iter().any(|object| object != UNKNOWN && marks[inputs.object_node(object)])
        };
        let yields =
            self.is_useful(*call) || any(&self.activities.useful, memory.reachable_from_args(call));
        let is_source = |object: usize| {
            let Origin::Global(global) = memory.objects[object].origin else { return false };
            !inputs.is_inactive(object)
                && any(&self.activities.varied, memory.reachable([object]))
                && (is_used_by_callback(global, inputs.setting.subject)
                    || yields && is_lent(global, inputs.setting.registry))
        };
        (yields || passes_function(call)) && (0..memory.objects.len()).any(is_source)
    }

    /// The distance between two blocks is not that between their shadows.
    fn check_distance(&mut self, difference: Inst<'m>, [end, start]: [Value<'m>; 2]) {
        let memory = self.inputs.memory;
        let is_block =
            |o: usize| matches!(memory.objects[o].origin, Origin::Own(_) | Origin::Global(_));
        let is_apart = |a, b| {
            memory.objects_of(a).next().is_some()
                && memory
                    .objects_of(a)
                    .all(|o| is_block(o) && memory.objects_of(b).all(|other| other != o))
        };
        if !is_apart(end, start) || !is_apart(start, end) {
            return;
        }
        let (mut seen, mut pending) = (rustc_hash::FxHashSet::default(), difference.inst_users());
        while let Some(user) = pending.pop() {
            match user.kind() {
                InstKind::Gep { base, .. } if self.keeps_derivatives(base) => {
                    let problem = "the distance between two allocations leads from one into the other, but their shadows are not that far apart";
                    let remedy = "derive each address from a pointer into its own allocation";
                    return self.report(ErrorKind::NoShadow, user, When::Always, problem, remedy);
                }
                InstKind::Binary { .. } | InstKind::Phi { .. } if seen.insert(user) => {
                    pending.extend(user.inst_users())
                }
                _ => {}
            }
        }
    }

    /// Whether an integer is plainly made of floats, as a small struct passed by value is.
    fn is_bits(&self, value: Value<'m>) -> bool {
        self.inputs.memory.layout(value).has_float()
            && match value.operation() {
                Some(InstKind::Load { ptr, .. }) => {
                    self.is_float_cell(ptr, value.ty().store_size())
                }
                _ => true,
            }
    }

    /// Whether a typed access, no vaguer than this one, puts a float at these bytes.
    pub(super) fn is_float_cell(&self, pointer: Value<'m>, size: u64) -> bool {
        self.inputs.memory.targets(pointer).iter().any(|&at| {
            self.inputs.memory.objects[at.object].cells_at(at, size, 0).any(|cell| {
                let as_close = if at.stride == 0 {
                    cell.at.stride == 0
                } else {
                    cell.at.stride.is_multiple_of(at.stride)
                };
                cell.direct && cell.kind.is_float() && as_close
            })
        })
    }

    /// Bytes that nothing reads or writes as floats can still be floats, if they go straight from
    /// an input to an output.
    fn check_untyped(&mut self, insts: &[Inst<'m>]) {
        let (graph, _) = self.inputs.graph(&|layout: &Layout| has_hole(layout));
        let (inputs, outputs) = self.inputs.ends();
        let (fed, feeds) = (graph.reach(&inputs, true), graph.reach(&outputs, false));
        for &inst in insts {
            let passes = match (self.inputs.program.callee(inst), inst.kind()) {
                (_, InstKind::Load { .. }) => self.among(&fed, *inst) && self.among(&feeds, *inst),
                (Some(Callee::Copy), InstKind::Call { args, .. }) => {
                    self.behind(&fed, args[1])
                        && self.behind(&feeds, args[0])
                        && has_hole(&self.inputs.span(inst).layout)
                }
                _ => false,
            };
            if passes {
                let problem = "nothing shows whether the bytes copied here are floats";
                self.report(ErrorKind::NoType, inst, When::Always, problem, HINT);
            }
        }
    }
}
