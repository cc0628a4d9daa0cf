//! Puts each access that is not proved safe under a branch, with a fault on the other side.
//!
//! An offset is `unit * index + rest`, where `unit` is the greatest that its terms allow. So the
//! test is one unsigned comparison of `index` with a count from the entry block, and a 32-bit index
//! stays 32 bits wide, which fits twice as many in a vector register. Accesses of one source line
//! that differ only by a constant, such as a struct's fields, share a test.

use kernel_abi::{FaultKind, FaultSite};
use rustc_hash::FxHashMap;

use super::accesses::Access;
use super::objects::{NOWHERE, ObjectId, Objects, prologue};
use super::provenance::{Offset, Place, Term};
use super::{Prepared, Proofs};
use crate::{Builder, Inst, Value};

/// The most bytes between accesses that share a test.
const MAX_SPREAD: u64 = 256;
/// Greater units and lengths are tested in bytes, so that counts cannot overflow.
const MAX_UNIT: u64 = 1 << 30;

pub(super) fn guard_accesses<'m>(prepared: &mut Prepared<'m>, proofs: &Proofs) {
    let Prepared { kernel, objects, accesses, exit_flags, faults } = prepared;
    let mut limits = Limits { objects, b: prologue(*kernel), known: FxHashMap::default() };
    let unproved = |&(number, _): &(usize, &Access<'m>)| !proofs.contains(number);
    let open: Vec<_> = accesses.iter().enumerate().filter(unproved).map(|entry| entry.1).collect();
    let mut tests: FxHashMap<Inst<'m>, Vec<Test<'_, 'm>>> = FxHashMap::default();
    let mut followers = FxHashMap::default();
    for group in groups(&open) {
        let holds = limits.test(&group);
        followers.extend(group[1..].iter().map(|access| (access.inst, holds)));
        tests.entry(group[0].inst).or_default().push(Test::Bounds { group, holds });
    }
    for access in accesses.iter().filter(|access| access.may_be_misaligned) {
        let (b, i64) = (Builder::before(access.inst), kernel.module().i64());
        let address = b.convert_unsigned(access.pointer, i64);
        let holds = b.eq(b.and(address, b.sub(access.bytes, 1)), 0);
        tests.entry(access.inst).or_default().push(Test::Alignment { access, holds });
    }

    for inst in accesses.chunk_by(|a, b| a.inst == b.inst).map(|accesses| accesses[0].inst) {
        let (b, tests) = (Builder::before(inst), tests.remove(&inst).unwrap_or_default());
        let conds = tests.iter().map(Test::holds).chain(followers.remove(&inst));
        let Some(holds) = conds.reduce(|all, cond| b.and(all, cond)) else { continue };
        faults.guard(holds, inst, |faults| {
            if let Some((sites, choice, detail)) = report(&b, &tests, &mut limits) {
                faults.raise(&b, sites, choice, detail);
            }
            for &flag in exit_flags.get(&inst).into_iter().flatten() {
                b.store(flag, kernel.module().const_bool(true));
            }
        });
    }
}

/// A condition under which an instruction may run.
enum Test<'a, 'm> {
    /// The accesses of `group` lie in their object.
    Bounds {
        group: Vec<&'a Access<'m>>,
        holds: Value<'m>,
    },
    Alignment {
        access: &'a Access<'m>,
        holds: Value<'m>,
    },
}

impl<'m> Test<'_, 'm> {
    fn holds(&self) -> Value<'m> {
        let (Self::Bounds { holds, .. } | Self::Alignment { holds, .. }) = *self;
        holds
    }
}

/// Sorts accesses into groups that can share a test, in the order of their first members.
fn groups<'a, 'm>(accesses: &[&'a Access<'m>]) -> Vec<Vec<&'a Access<'m>>> {
    let (mut groups, mut latest) = (Vec::<Vec<&Access<'m>>>::new(), FxHashMap::default());
    for &access in accesses {
        let Access { inst, place, writes, .. } = access;
        let line = inst.source_loc().map(|loc| (loc.file, loc.line));
        let key = (inst.block(), line, writes, place.object, &place.offset.terms);
        let is_near = |first: &Access<'m>| {
            first.place.offset.constant.abs_diff(place.offset.constant) <= MAX_SPREAD
        };
        // Without a span, only the group's first access would be tested.
        let has_span = access.bytes.const_u64().is_some_and(|bytes| (1..MAX_UNIT).contains(&bytes));
        let can_share = has_span && !inst.is_call() && !place.offset.terms.is_empty();
        match latest.get(&key).map(|&index: &usize| &mut groups[index]) {
            Some(group) if can_share && is_near(group[0]) => group.push(access),
            _ => {
                latest.extend(can_share.then_some((key, groups.len())));
                groups.push(vec![access]);
            }
        }
    }
    groups
}

/// The values that are computed once, in the entry block.
struct Limits<'a, 'm> {
    objects: &'a Objects<'m>,
    b: Builder<'m>,
    known: FxHashMap<(ObjectId, bool, u64, u64), Value<'m>>,
}

impl<'m> Limits<'_, 'm> {
    /// Emits, before the first of `group`, whether all of it is in bounds.
    fn test(&mut self, group: &[&Access<'m>]) -> Value<'m> {
        let Access { inst, ref place, writes, bytes, .. } = *group[0];
        let b = &Builder::before(inst);
        let start = group.iter().map(|access| access.place.offset.constant).min().unwrap_or(0);
        let end = |access: &&Access<'m>| {
            let bytes = access.bytes.const_u64().filter(|bytes| (1..MAX_UNIT).contains(bytes))?;
            Some(access.place.offset.constant.abs_diff(start) + bytes)
        };
        let Some(span) = group.iter().map(end).try_fold(0, |span, end| Some(end?.max(span))) else {
            let size = place.choose(b, |id| self.bytes(id, writes));
            let fits = b.and(b.ule(bytes, size), b.ule(place.offset.emit(b), b.sub(size, bytes)));
            return b.or(fits, b.eq(bytes, 0));
        };

        let unit =
            place.offset.terms.iter().fold(0, |unit, term| gcd(unit, term.scale.unsigned_abs()));
        let unit = if (1..MAX_UNIT).contains(&unit) { unit.cast_signed() } else { 1 };
        let in_units = |term: &Term<'m>| Term { scale: term.scale / unit, ..*term };
        let terms = place.offset.terms.iter().map(in_units).collect();
        let index = Offset { terms, constant: start.div_euclid(unit) };
        let reach = start.rem_euclid(unit).cast_unsigned() + span;
        let count = place.choose(b, |id| self.count(id, writes, unit.cast_unsigned(), reach));
        match index.terms[..] {
            [term @ Term { scale: 1, .. }]
                if index.constant == 0
                    && term.index.ty().scalar_bits() <= 32
                    && place.choices.len() == 1 =>
            {
                self.narrow_test(b, term, count)
            }
            _ => b.ult(index.emit(b), count),
        }
    }

    /// Compares an index of at most 32 bits with a count from the entry block.
    fn narrow_test(&self, b: &Builder<'m>, term: Term<'m>, count: Value<'m>) -> Value<'m> {
        let (entry, i32) = (&self.b, b.module().i32());
        let is_full_range = !term.is_signed && term.index.ty() == i32;
        // Seen as unsigned, a negative index is at least 2³¹.
        let cap = if is_full_range { u64::from(u32::MAX) } else { 1 << 31 };
        let is_huge = entry.ugt(count, cap);
        let limit = entry.trunc(entry.select(is_huge, cap, count), i32);
        let is_below = b.ult(term.widened(b, i32), limit);
        if is_full_range && !is_huge.is_zero() { b.or(is_below, is_huge) } else { is_below }
    }

    /// The number of multiples of `unit` at which `reach` bytes fit in an object.
    fn count(&mut self, id: ObjectId, writes: bool, unit: u64, reach: u64) -> Value<'m> {
        let (bytes, b) = (self.bytes(id, writes), &self.b);
        *self.known.entry((id, writes, unit, reach)).or_insert_with(|| {
            if unit == reach {
                return b.udiv(bytes, unit);
            }
            b.select(b.ult(bytes, reach), 0, b.add(b.udiv(b.sub(bytes, reach), unit), 1))
        })
    }

    fn bytes(&mut self, id: ObjectId, writes: bool) -> Value<'m> {
        *self
            .known
            .entry((id, writes, 1, 1))
            .or_insert_with(|| self.objects[id].bytes(&self.b, writes))
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Emits what tells of the first of `tests` that fails: the possible sites, the choice among them,
/// and the offset.
fn report<'m>(
    b: &Builder<'m>,
    tests: &[Test<'_, 'm>],
    limits: &mut Limits<'_, 'm>,
) -> Option<(Vec<FaultSite>, Value<'m>, Value<'m>)> {
    let (mut sites, mut later) = (Vec::new(), None);
    for test in tests.iter().rev() {
        let (access, offset) = match test {
            Test::Alignment { access, .. } => (*access, access.place.offset.emit(b)),
            Test::Bounds { group, .. } => (group[0], failing_offset(b, group)),
        };
        let choice = access.place.choose(b, |id| {
            let (object, number) = (&limits.objects[id], b.coerce(sites.len(), b.module().i32()));
            let mut add = |kind| {
                let mut site = FaultSite::new(kind, access.inst.source_loc());
                site.object = object.description().filter(|_| id != NOWHERE);
                sites.push(site);
            };
            let is_bounds = matches!(test, Test::Bounds { .. });
            add(match () {
                () if id == NOWHERE => FaultKind::InvalidPointer,
                () if !is_bounds => FaultKind::Misaligned,
                () if !access.writes => FaultKind::ReadOutOfBounds,
                () if !object.is_writable => FaultKind::WriteToReadOnly,
                () => FaultKind::WriteOutOfBounds,
            });
            if !(is_bounds && access.writes && object.is_borrowed()) {
                return number;
            }
            add(FaultKind::WriteToReadOnly);
            let is_read_only = b.ne(limits.bytes(id, true), limits.bytes(id, false));
            b.add(number, b.zext(is_read_only, number.ty()))
        });
        later = Some(later.map_or((choice, offset), |(later_choice, later_offset)| {
            (
                b.select(test.holds(), later_choice, choice),
                b.select(test.holds(), later_offset, offset),
            )
        }));
    }
    later.map(|(choice, offset)| (sites, choice, offset))
}

/// The offset of an access that is out of bounds if any of `group` is.
fn failing_offset<'m>(b: &Builder<'m>, group: &[&Access<'m>]) -> Value<'m> {
    let places = || group.iter().map(|access| &access.place);
    let constant = |place: &&Place<'m>| place.offset.constant;
    let lowest = places().min_by_key(constant).unwrap_or(&group[0].place);
    let spread = places().map(|place| constant(&place).wrapping_sub(constant(&lowest))).max();
    let offset = lowest.offset.emit(b);
    match spread {
        None | Some(0) => offset,
        Some(spread) => b.select(b.lt(offset, 0), offset, b.add(offset, spread)),
    }
}
