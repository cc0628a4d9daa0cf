//! Finds active floats that leave in a form without a derivative, and come back as floats.
//!
//! Neither step is wrong alone: programs hash and print floats, and build and parse them. So each
//! check here follows the disguised value, and objects only if it reaches a float that matters.

use ir_core::{BinaryOp, CastOp, Inst, InstKind, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Kind;
use super::activity::is_bitwise;
use super::checks::{Checker, When};
use super::flows::is_plain_integer;
use super::layout::holds_float;
use super::memory::UNKNOWN;
use super::objects::Target;
use super::outside::{Times, Touch};
use super::tags::Tag;
use crate::ErrorKind;
use crate::known::{Callee, INACTIVE, direct_callee, is_logger};
use crate::library::runtimes::{fortran_keeps, fortran_reads};
use crate::rules::{BitRule, byte_moves};

/// How a float came to be an integer without a derivative.
#[derive(Clone, Copy, PartialEq)]
enum Disguise {
    Arithmetic,
    /// It was converted, after scaling that makes it fill a mantissa.
    Scaled,
    /// Only some of its bytes are here.
    Piece,
    /// It was loaded as bytes, or through a type that the source language promises is no float.
    Punned,
}

/// Where the functions that write or parse text and files keep it.
#[derive(Clone, Copy, PartialEq)]
enum Medium {
    Memory,
    File,
}

/// What is known of which integers share their bytes with floats by turns.
struct Unions<'m> {
    /// The loads of integers that no search has reached yet.
    loads: Vec<Inst<'m>>,
    verdicts: FxHashMap<Value<'m>, bool>,
}

const FILE_READERS: &str = "fread read pread fgets getline getdelim fgetc getc mmap";
const PARSERS: &str = "atof strtod strtof strtold fread read pread";

impl<'m> Checker<'_, 'm> {
    /// Integer operations on a float's bits have no derivative.
    pub(super) fn check_bits(&mut self, insts: &[Inst<'m>], touches: &[Touch<'m>]) {
        let is_load =
            |inst: &Inst<'m>| inst.ty().is_int() && matches!(inst.kind(), InstKind::Load { .. });
        let int_loads: Vec<_> = insts.iter().copied().filter(is_load).collect();
        let mut unions = Unions { loads: int_loads.clone(), verdicts: FxHashMap::default() };
        let headers = self.container_headers(insts);
        let origin = |&inst: &Inst<'m>| {
            let how = self.disguise(inst, touches)?;
            if how == Disguise::Arithmetic
                && byte_moves(inst).is_none()
                && (self.counts_nodes(inst, &headers) || self.is_tagged(inst, &mut unions))
            {
                return None;
            }
            Some((inst, self.spoilt_bytes(inst), inst, how))
        };
        let mut pending: Vec<_> = insts.iter().filter_map(origin).collect();
        let (mut seen, mut culprits) = (FxHashSet::default(), Vec::new());
        while let Some((inst, bytes, culprit, how)) = pending.pop() {
            if bytes == 0 || !seen.insert((inst, bytes)) || self.inputs.cut.contains(&inst) {
                continue;
            }
            let mut harmful = holds_float(inst.ty()) && self.is_useful(*inst);
            for user in inst.inst_users() {
                let mut follow =
                    |next| pending.push((next, bytes_after(next, *inst, bytes), culprit, how));
                match (self.inputs.program.callee(user), user.kind()) {
                    (_, InstKind::Store { ptr, value, .. }) if value == *inst => {
                        let size = value.ty().store_size();
                        harmful |= self.behind(&self.activities.useful, ptr)
                            && match how {
                                Disguise::Punned => {
                                    self.is_surely_float(ptr, size, insts, touches)
                                        || self.copies_floats_out(culprit, ptr, touches)
                                }
                                Disguise::Piece if self.is_counted(ptr, size, insts) => {
                                    self.is_surely_float(ptr, size, insts, touches)
                                }
                                _ => self.is_float_cell(ptr, size),
                            };
                        let reads_it = |load: &&Inst<'m>| {
                            matches!(load.kind(), InstKind::Load { ty, ptr: from, .. }
                                if ty.is_int() && self.start_together((ptr, size), (from, ty.store_size())))
                        };
                        let loads = int_loads.iter().filter(|_| how != Disguise::Punned);
                        loads.filter(reads_it).for_each(|&load| follow(load));
                    }
                    (Some(Callee::Defined(function)), InstKind::Call { args, .. }) => {
                        let params = function.params().into_iter().zip(args);
                        let users = params
                            .filter(|(_, arg)| *arg == *inst)
                            .flat_map(|(param, _)| param.inst_users());
                        users
                            .filter(|&u| byte_moves(u).is_some() || is_integer_math(u))
                            .for_each(follow);
                    }
                    (_, InstKind::Return { .. }) => {
                        let calls = user.function().into_iter().flat_map(|f| f.callers());
                        calls.filter(|_| inst.ty().is_int()).for_each(follow);
                    }
                    _ if byte_moves(user).is_some_and(|m| m.iter().any(|m| m.operand == *inst))
                        || is_integer_math(user)
                            && inst.ty().is_int()
                            && how != Disguise::Punned =>
                    {
                        follow(user);
                    }
                    _ => {}
                }
            }
            culprits.extend(harmful.then_some((culprit, how)));
        }
        for (culprit, how) in culprits {
            let whole = "copy whole floats, or use `memcpy` or `memmove`";
            let (problem, remedy) = match how {
                Disguise::Piece if is_only_moved(culprit) => {
                    ("an active float is copied in pieces, which have no derivative", whole)
                }
                Disguise::Punned => {
                    ("an active float is copied as bytes or words, which have no derivative", whole)
                }
                Disguise::Scaled => (
                    "an active float is converted to an integer whose bits are read as a float",
                    "give the function a rule, such as `enzyme_function_like=exp`, and mark it `noinline`",
                ),
                _ => (
                    "integer arithmetic on the bits of an active float has no derivative",
                    "copy floats whole, and change them with float operations such as `ldexp` and \
                     `frexp`, or give the function a rule",
                ),
            };
            self.report(ErrorKind::NoDerivative, culprit, When::Always, problem, remedy);
        }
    }

    /// The bytes of a result that have lost a derivative, as a bit for each. A sum may have a
    /// struct's integer in its low bytes, which a float above it cannot affect.
    fn spoilt_bytes(&self, inst: Inst<'m>) -> u64 {
        let InstKind::Binary { op: BinaryOp::Add | BinaryOp::Sub, lhs, rhs } = inst.kind() else {
            return u64::MAX;
        };
        let first_float =
            |side| self.inputs.memory.layout(side).bytes().iter().position(|k| k.is_float());
        u64::MAX << [lhs, rhs].into_iter().filter_map(first_float).min().unwrap_or(0).min(63)
    }

    fn disguise(&self, inst: Inst<'m>, touches: &[Touch<'m>]) -> Option<Disguise> {
        let memory = self.inputs.memory;
        let is_bits = |&v: &Value<'m>| {
            v.ty().is_int()
                && (self.is_varied(v) && memory.layout(v).has_float()
                    || v.as_inst().is_some_and(|load| self.is_punned_float(load, touches)))
        };
        let converts =
            matches!(inst.kind(), InstKind::Cast { op: CastOp::FpToSi | CastOp::FpToUi, .. })
                || inst.intrinsic().is_some_and(|name| name.starts_with("llvm.fpto"));
        if converts {
            let float = inst.operands()[0];
            return (self.is_varied(float) && is_scaled_up(float, 4)).then_some(Disguise::Scaled);
        }
        if is_conversion(inst) {
            // The bits of a float, taken as a number, are close to its logarithm.
            let float = reinterpreted(inst.operands()[0]);
            return float.filter(|&float| self.is_varied(float)).map(|_| Disguise::Arithmetic);
        }
        if self.is_varied(*inst) && memory.layout(*inst).has_fragment() {
            return Some(Disguise::Piece);
        }
        if let InstKind::Load { ty, ptr, .. } = inst.kind() {
            let punned = is_plain_integer(inst, ty) && !ty.is_bool() && Tag::of(inst).slot() == 0;
            return (punned && self.behind(&self.activities.varied, ptr))
                .then_some(Disguise::Punned);
        }
        let mut operands = inst.operands().into_iter().filter(is_bits);
        let mangles = match byte_moves(inst) {
            Some(_) if is_bitwise(inst) => {
                operands.any(|v| BitRule::of(inst, v, &memory.layout(v)).is_none())
            }
            Some(_) => false,
            None => is_integer_math(inst) && operands.next().is_some(),
        };
        mangles.then_some(Disguise::Arithmetic)
    }

    /// Whether `load` takes for an integer what is used as a float, there or where it was copied from.
    fn is_punned_float(&self, load: Inst<'m>, touches: &[Touch<'m>]) -> bool {
        let InstKind::Load { ty, ptr, .. } = load.kind() else { return false };
        let is_float = |pointer| {
            let mut typed = touches.iter().filter(|touch| !touch.inst.is_call());
            typed.any(|t| self.start_together((pointer, 1), (t.pointer, t.size.unwrap_or(1))))
        };
        let fills = |copy: &Touch<'m>| {
            copy.writes
                && self.inputs.program.callee(copy.inst) == Some(Callee::Copy)
                && self.start_together((ptr, 1), (copy.pointer, 1))
                && is_float(copy.inst.args()[1])
        };
        is_plain_integer(load, ty)
            && self.behind(&self.activities.varied, ptr)
            && self.inputs.memory.layout_at(ptr, 0, 1, 0).has_float()
            && (is_float(ptr) || touches.iter().any(fills))
    }

    /// Whether two accesses meet even with all their indices at zero.
    fn start_together(&self, a: (Value<'m>, u64), b: (Value<'m>, u64)) -> bool {
        let memory = self.inputs.memory;
        let meets = |at: Target| memory.starts(b.0).into_iter().any(|t| at.overlaps(a.1, t, b.1));
        memory.overlap((a.0, Some(a.1)), (b.0, Some(b.1)))
            && memory.starts(a.0).into_iter().any(meets)
    }

    /// Whether what an integer store writes is read as a float. An array in a struct seems to cover
    /// its neighbours, but the program would compute with a real array of integers.
    fn is_surely_float(
        &self,
        pointer: Value<'m>,
        size: u64,
        insts: &[Inst<'m>],
        touches: &[Touch<'m>],
    ) -> bool {
        let memory = self.inputs.memory;
        let meets = |other, len| memory.overlap((pointer, Some(size)), (other, len));
        let follows = |read: &Touch<'m>| {
            let later = |at: Target| {
                let is_after = |from: &Target| from.object == at.object && from.offset >= at.offset;
                memory.starts(read.pointer).iter().any(is_after)
            };
            memory.targets(pointer).iter().any(|at| at.stride != 0)
                && memory.starts(pointer).into_iter().any(later)
        };
        let reads = || {
            let floats = touches.iter().filter(|touch| holds_float(touch.inst.ty()));
            floats.filter(|read| meets(read.pointer, read.size) && self.is_useful(*read.inst))
        };
        reads().any(|read| {
            self.start_together((pointer, size), (read.pointer, read.size.unwrap_or(1)))
        }) || reads().any(follows)
            && !computed_with(insts).any(|(from, len)| meets(from, Some(len)))
    }

    /// Whether the program computes with integers that it may load from these bytes.
    fn is_counted(&self, pointer: Value<'m>, size: u64, insts: &[Inst<'m>]) -> bool {
        computed_with(insts).any(|read| self.start_together((pointer, size), read))
    }

    /// Whether `load` reads what was stored as floats, and `dest` is the caller's and has no type.
    fn copies_floats_out(&self, load: Inst<'m>, dest: Value<'m>, touches: &[Touch<'m>]) -> bool {
        let (memory, source) = (self.inputs.memory, (load.operands()[0], load.ty().store_size()));
        let is_float_store = |touch: &&Touch<'m>| touch.writes && !touch.inst.is_call();
        let is_untyped_output = |object: usize| {
            self.inputs.has_given_shadow(object)
                && memory.objects[object].cells.iter().all(|cell| cell.kind == Kind::Integer)
        };
        memory.objects_of(dest).any(is_untyped_output)
            && (touches.iter().filter(is_float_store))
                .any(|touch| self.start_together(source, (touch.pointer, touch.size.unwrap_or(1))))
    }

    /// Whether the bits that `math` gets are an integer at one time and a float at another, as in
    /// a tagged union, which shows in their being converted to a float as they are.
    fn is_tagged(&self, math: Inst<'m>, unions: &mut Unions<'m>) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), math.operands());
        if is_conversion(math) || pending.iter().any(|&operand| reinterpreted(operand).is_some()) {
            return false;
        }
        pending.push(*math);
        let is_choice =
            |inst: &Inst<'m>| inst.is_phi() || matches!(inst.kind(), InstKind::Select { .. });
        let mut tagged = false;
        while let Some(value) = pending.pop() {
            if let Some(&known) = unions.verdicts.get(&value) {
                tagged |= known;
                continue;
            }
            let Some(inst) =
                value.as_inst().filter(|_| value.ty() == math.ty() && seen.insert(value))
            else {
                continue;
            };
            tagged |= inst.inst_users().into_iter().any(is_conversion);
            pending.extend(inst.inst_users().into_iter().filter(is_choice).map(|user| *user));
            match inst.kind() {
                InstKind::Load { ptr, ty, .. } => {
                    let (memory, size) = (self.inputs.memory, Some(ty.store_size()));
                    let same = |other: &mut Inst<'m>| {
                        other.ty() == ty && memory.overlap((ptr, size), (other.operands()[0], size))
                    };
                    pending.extend(unions.loads.extract_if(.., same).map(|load| *load));
                }
                _ if is_choice(&inst) => pending.extend(inst.operands()),
                _ => {}
            }
        }
        unions.verdicts.extend(seen.into_iter().map(|value| (value, tagged)));
        tagged
    }

    /// The objects that libstdc++ links into lists and trees.
    fn container_headers(&self, insts: &[Inst<'m>]) -> FxHashSet<usize> {
        let links =
            |call: &&Inst<'m>| matches!(self.inputs.program.callee(**call), Some(Callee::Links(_)));
        let pointers = insts.iter().filter(links).flat_map(|call| call.args());
        pointers.flat_map(|pointer| self.inputs.memory.objects_of(pointer)).collect()
    }

    /// Whether this steps a container's size. Its header passes for a node, whose value lies there.
    fn counts_nodes(&self, step: Inst<'m>, headers: &FxHashSet<usize>) -> bool {
        let InstKind::Binary { op: BinaryOp::Add, lhs, rhs } = step.kind() else { return false };
        let in_header = |user: Inst<'m>| {
            matches!(user.kind(), InstKind::Store { ptr, .. }
                if self.inputs.memory.objects_of(ptr).any(|object| headers.contains(&object)))
        };
        matches!(rhs.const_i64(), Some(1 | -1))
            && reinterpreted(lhs).is_none()
            && step.inst_users().into_iter().any(in_header)
    }

    /// Text, files and strings have no shadows.
    pub(super) fn check_text(&mut self, insts: &[Inst<'m>], touches: &[Touch<'m>]) {
        let (inputs, memory) = (self.inputs, self.inputs.memory);
        let calls: Vec<_> =
            insts.iter().filter_map(|&call| Some((call, self.library_name(call)?))).collect();
        let is_in = |list: &str, name: &str| list.split(' ').any(|word| word == name);
        let is_stream = |name: &str| name.starts_with("_ZNSi") || name.contains("basic_istream");
        let reads_files = calls.iter().any(|(_, name)| {
            is_in(FILE_READERS, name)
                || name.contains("scanf") && !name.contains("sscanf")
                || is_stream(name)
        });
        let is_string =
            |call: Inst<'m>| matches!(inputs.program.callee(call), Some(Callee::Text(_)));
        let in_characters =
            |touch: &&Touch<'m>| memory.objects_of(touch.pointer).any(|o| o == UNKNOWN);
        let mut spills = Vec::new();
        for (call, name) in &calls {
            let medium = if is_string(*call) { Some(Medium::Memory) } else { medium(*call, name) };
            if medium.is_some_and(|medium| medium == Medium::Memory || reads_files)
                && call.args().into_iter().any(|arg| self.gives_floats(arg))
            {
                spills.push(*call);
            }
        }
        // Fortran passes arrays by descriptor.
        let reaches = |call: Inst<'m>, marks: &[bool]| {
            let mut objects = memory.reachable_from_args(call).into_iter();
            objects.any(|object| object != UNKNOWN && marks[inputs.object_node(object)])
        };
        for &(call, _) in calls.iter().filter(|(call, name)| fortran_keeps(*call, name)) {
            if call.args().into_iter().any(|arg| self.is_varied(arg))
                || reaches(call, &self.activities.varied)
            {
                spills.push(call);
            }
        }
        // The library moves a string's characters as it grows.
        if calls.iter().any(|(call, _)| is_string(*call)) {
            let is_active = |touch: &&Touch<'m>| match touch.inst.kind() {
                InstKind::Store { value, ptr, .. } => {
                    self.is_varied(value) && (value.ty().is_int() || memory.targets(ptr).len() == 1)
                }
                InstKind::Call { args, .. } => {
                    touch.writes && self.behind(&self.activities.varied, args[1])
                }
                _ => false,
            };
            spills.extend(
                touches.iter().filter(in_characters).filter(is_active).map(|touch| touch.inst),
            );
        }
        if spills.is_empty() {
            return;
        }
        let fills_floats = |arg: Value<'m>| {
            self.behind(&self.activities.useful, arg) && memory.layout_at(arg, 0, 1, 0).has_float()
        };
        let parses = |(call, name): &&(Inst<'m>, String)| {
            fortran_reads(name) && reaches(*call, &self.activities.useful)
                || (is_in(PARSERS, name)
                    || name.contains("scanf")
                    || name.contains("from_chars")
                    || is_stream(name))
                    && (self.is_useful(**call) || call.args().into_iter().any(fills_floats))
        };
        let is_wanted = |touch: &&Touch<'m>| match touch.inst.kind() {
            InstKind::Call { args, .. } => {
                !touch.writes && self.behind(&self.activities.useful, args[0])
            }
            _ => self.is_useful(*touch.inst),
        };
        let reads = touches.iter().filter(in_characters).filter(is_wanted).map(|touch| touch.inst);
        // Digits must be parsed, but bytes can simply be loaded.
        let is_raw = |spill: &Inst<'m>| !spill.args().iter().any(|arg| holds_float(arg.ty()));
        let reads = reads.filter(|_| spills.iter().any(is_raw));
        let times = Times::new(&inputs.program.bodies[0]);
        let reads = calls.iter().filter(parses).map(|(call, _)| *call).chain(reads);
        let Some(last) = reads.max_by_key(|&read| times.latest(read)) else { return };
        let place = last.source_loc().map(|loc| format!(" at {loc}")).unwrap_or_default();
        let problem = format!(
            "an active value goes into a string, a stream or a file, and a float is read from \
             one{place}, which would lose its derivative"
        );
        let remedy = "keep the value in memory as a float, or if the two have nothing to do with \
            each other, move either into a `noinline` function that is marked inactive";
        for spill in spills.into_iter().filter(|&spill| times.earliest(spill) <= times.latest(last))
        {
            self.report(ErrorKind::NoDerivative, spill, When::Always, &problem, remedy);
        }
    }

    /// The name of a callee that is not differentiated, unless the user has vouched for it.
    fn library_name(&self, call: Inst<'m>) -> Option<String> {
        let opaque = matches!(
            self.inputs.program.callee(call)?,
            Callee::Observes | Callee::Inactive | Callee::Text(_) | Callee::Unknown
        );
        let name = direct_callee(call).filter(|_| opaque && call.intrinsic().is_none())?.name();
        let vouched = self.inputs.setting.registry.inactive.contains(&name)
            || call.attributes().has(INACTIVE);
        (!vouched).then_some(name)
    }

    /// Whether an argument is an active float, or the address of some.
    fn gives_floats(&self, arg: Value<'m>) -> bool {
        let memory = self.inputs.memory;
        let is_floats = |at: &Target| {
            let object = &memory.objects[at.object];
            self.activities.varied[self.inputs.object_node(at.object)]
                && at.object != UNKNOWN
                && at.stride.is_multiple_of(4)
                && (object.cells.is_empty() || object.layout_at(*at, 1, 0).has_float())
        };
        holds_float(arg.ty()) && self.is_varied(arg) || memory.targets(arg).iter().any(is_floats)
    }
}

/// Where a call that prints or writes puts its arguments, unless that is the terminal.
fn medium(call: Inst<'_>, name: &str) -> Option<Medium> {
    fn is_terminal(stream: Value<'_>) -> bool {
        let names = ["stdout", "stderr", "_ZSt4cout", "_ZSt4cerr", "_ZSt4clog"];
        match stream.operation() {
            Some(InstKind::Load { ptr, .. }) => is_terminal(ptr),
            // `<<` returns its stream.
            Some(InstKind::Call { args, .. }) => {
                args.first().is_some_and(|&first| first.ty().is_pointer() && is_terminal(first))
            }
            _ => {
                matches!(stream.const_u64(), Some(1 | 2)) || names.contains(&stream.name().as_str())
            }
        }
    }
    let stream = match name {
        _ if name.contains("sprintf") || name.contains("snprintf") => return Some(Medium::Memory),
        _ if direct_callee(call).is_some_and(is_logger) => return Some(Medium::Memory),
        "fwrite" => 3,
        "fprintf" | "__fprintf_chk" | "dprintf" | "write" => 0,
        _ if name.starts_with("_ZNSo") || name.contains("__ostream_insert") => {
            return (!is_terminal(*call.args().first()?)).then_some(Medium::Memory);
        }
        _ => return None,
    };
    (!is_terminal(*call.args().get(stream)?)).then_some(Medium::File)
}

/// The places that integers are loaded from for more than a copy.
fn computed_with<'m>(insts: &[Inst<'m>]) -> impl Iterator<Item = (Value<'m>, u64)> {
    insts.iter().filter_map(|&inst| match inst.kind() {
        InstKind::Load { ty, ptr, .. } if ty.is_int() && !is_only_moved(inst) => {
            Some((ptr, ty.store_size()))
        }
        _ => None,
    })
}

/// The bytes of `user` that these `bytes` of `value` affect.
fn bytes_after<'m>(user: Inst<'m>, value: Value<'m>, bytes: u64) -> u64 {
    let fits =
        value.ty().store_size() <= 64 && user.ty().is_sized() && user.ty().store_size() <= 64;
    let moves = byte_moves(user).filter(|moves| fits && moves.iter().any(|m| m.operand == value));
    let Some(moves) = moves else { return u64::MAX };
    let mask = match user.kind() {
        InstKind::Binary { op: BinaryOp::And, rhs, .. } if !rhs.ty().is_vector() => rhs.const_u64(),
        _ => None,
    };
    let survives = |&at: &usize| mask.is_none_or(|mask| at < 8 && mask >> (8 * at) & 0xff != 0);
    let moved = moves.into_iter().filter(|m| m.operand == value).flat_map(|m| {
        (0..m.len).filter(move |at| bytes >> (m.from + at) & 1 != 0).map(move |at| m.to + at)
    });
    moved.filter(survives).fold(0, |all, at| all | 1 << at)
}

fn is_conversion(inst: Inst<'_>) -> bool {
    matches!(inst.kind(), InstKind::Cast { op: CastOp::SiToFp | CastOp::UiToFp, .. })
}

/// The float, or the load of one, whose bits or upper half an integer is, give or take a constant.
fn reinterpreted(integer: Value<'_>) -> Option<Value<'_>> {
    match integer.operation()? {
        InstKind::Load { .. } => Tag::of(integer.as_inst()?).kind().is_float().then_some(integer),
        InstKind::Cast { op: CastOp::BitCast, value, .. } if value.ty().is_float() => Some(value),
        InstKind::Cast { op: CastOp::Trunc | CastOp::ZExt | CastOp::SExt, value, .. } => {
            reinterpreted(value)
        }
        InstKind::Binary { op: BinaryOp::Add | BinaryOp::Sub, lhs, rhs } if rhs.is_constant() => {
            reinterpreted(lhs)
        }
        InstKind::Binary { op: BinaryOp::LShr | BinaryOp::AShr, lhs, rhs }
            if rhs.const_u64() == Some(32) =>
        {
            reinterpreted(lhs)
        }
        _ => None,
    }
}

fn is_integer_math(inst: Inst<'_>) -> bool {
    inst.ty().is_int()
        && !inst.ty().is_bool()
        && (inst.intrinsic().is_some()
            || matches!(inst.kind(), InstKind::Binary { .. } | InstKind::Cast { .. }))
}

/// Whether all that becomes of a value is that it is stored.
fn is_only_moved(inst: Inst<'_>) -> bool {
    inst.inst_users().into_iter().all(|user| match user.kind() {
        InstKind::Store { value, .. } => value == *inst,
        _ => false,
    })
}

/// Whether a float comes from a product with, or a sum of, a constant as large as a mantissa. An
/// integer that was not scaled so can only be a float's exponent, which is a true step function.
fn is_scaled_up(value: Value<'_>, depth: u32) -> bool {
    if let Some(constant) = value.const_splat().and_then(Value::const_f64) {
        return constant.abs() >= f64::from(1 << 19);
    }
    let Some(inst) = value.as_inst().filter(|_| depth > 0) else { return false };
    let is_arithmetic = match inst.kind() {
        InstKind::Binary { op, .. } => {
            matches!(op, BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul)
        }
        InstKind::Cast { op, .. } => matches!(op, CastOp::FpExt | CastOp::FpTrunc),
        InstKind::Select { .. } => true,
        _ => inst.intrinsic().is_some(),
    };
    is_arithmetic && inst.operands().into_iter().any(|operand| is_scaled_up(operand, depth - 1))
}
