//! Brings together the float additions to nearby addresses, so that they can be emitted as one.
//!
//! The adjoint of a stencil adds to `a[i - 1]`, `a[i]` and `a[i + 1]`, and each of those vectors
//! would wait for the one before to reach memory. The adjoint of a struct that all lanes read sums
//! each field across the lanes, and several such sums cost little more than one.
//!
//! A *batch* is a run of additions in one block, each marked with its distance in bytes from the
//! first. That is a guess, which looks through clamps, and the emitted code tests it.

use ir_core::internal::{Shape, Uniformity};
use ir_core::{
    AddressSpace, BinaryOp, Builder, CastOp, Flags, Function, Inst, InstKind, Metadata, Op,
    Ordering, RmwOp, Scope, Value,
};
use rustc_hash::FxHashMap;

use crate::emit::is_confined;

const MARK: &str = "spmd.batch";
/// The most additions in a batch, and the most elements between the first and any other.
const MOST: usize = 16;

pub(crate) fn batch_sums(kernel: Function<'_>, lanes: u32) {
    let sums: Vec<_> = kernel.insts().into_iter().filter(|&inst| can_wait(inst)).collect();
    sums.iter().for_each(|sum| sum.remove_metadata(MARK));
    if lanes == 1 || sums.len() < 2 {
        return;
    }
    let shapes = Uniformity::new(kernel, Uniformity::along_x);
    sums.iter().for_each(|&sum| _ = prefetch(sum, &shapes));
    for block in kernel.blocks() {
        let mut open: Vec<Batch<'_>> = Vec::new();
        for inst in block.insts() {
            if !can_wait(inst) {
                open.extract_if(.., |batch| batch.is_seen_by(inst)).for_each(Batch::close);
                continue;
            }
            let address = Address::of(inst.operands()[0], &shapes);
            match open.iter_mut().find(|batch| batch.has_room_for(inst, &address)) {
                Some(batch) => batch.members.push((inst, address.offset - batch.start.offset)),
                None => open.push(Batch { start: address, members: vec![(inst, 0)] }),
            }
        }
        open.into_iter().for_each(Batch::close);
    }
}

/// Asks for the memory of a sum as soon as its index is known, if that is before a barrier. The
/// adjoint of filling a tile is little but such sums, and would wait for each in turn.
fn prefetch<'m>(sum: Inst<'m>, shapes: &Uniformity<'m>) -> Option<()> {
    let address = sum.operands()[0].as_inst().filter(|_| is_to_tile(sum))?;
    let InstKind::Gep { source, base, indices } = address.kind() else { return None };
    let [index] = indices[..] else { return None };
    let index = index.as_inst().filter(|index| base.is_param() && !index.is_phi())?;
    let loop_of = |inst: Inst<'m>| shapes.loops().innermost(shapes.cfg().number(inst.block()?)?);
    let mut later =
        std::iter::successors(index.next(), |inst| inst.next()).take_while(|&it| it != sum);
    let waits = later.any(|inst| matches!(inst.op(), Some(Op::Barrier(_))));
    if waits
        && loop_of(index) == loop_of(sum)
        && matches!(shapes.shape(*address), Shape::Strided(_))
    {
        let (b, int) = (Builder::after(index), sum.module().i32());
        let at = b.gep(source, base, &[*index]);
        let [to_write, keep_near, data] = [1, 3, 1].map(|flag| int.const_int(flag));
        b.intrinsic(
            "llvm.prefetch",
            &[at.ty()],
            b.module().void(),
            &[at, to_write, keep_near, data],
        );
    }
    Some(())
}

/// The additions to emit in place of `sum`, with their distances from the first. There are none
/// unless it is the last of its batch.
pub(crate) fn batch_ending_with(sum: Inst<'_>) -> Vec<(Inst<'_>, i64)> {
    let mark = |inst: Inst<'_>| {
        let items = inst.metadata(MARK).filter(|_| can_wait(inst))?;
        let number = |index: usize| items.get(index)?.as_constant()?.const_i64();
        Some((number(0)?, number(1)? as usize))
    };
    let Some((_, len)) = mark(sum) else { return vec![(sum, 0)] };
    let earlier = std::iter::successors(Some(sum), |inst| inst.previous());
    let mut members: Vec<_> =
        earlier.filter_map(|inst| Some((inst, mark(inst)?.0))).take(len).collect();
    members.reverse();
    members
}

/// Whether `inst` adds a float to memory that no other thread sees, and orders nothing.
fn can_wait(inst: Inst<'_>) -> bool {
    let InstKind::AtomicRmw { op: RmwOp::FAdd, access, .. } = inst.kind() else { return false };
    let is_relaxed = access.atomic.is_some_and(|atomic| atomic.ordering == Ordering::Relaxed);
    is_relaxed && !access.volatile && !inst.is_used() && !inst.ty().is_vector() && is_confined(inst)
}

struct Batch<'m> {
    start: Address<'m>,
    members: Vec<(Inst<'m>, i64)>,
}

impl<'m> Batch<'m> {
    fn has_room_for(&self, sum: Inst<'m>, address: &Address<'m>) -> bool {
        let (first, size) = (self.members[0].0, sum.ty().size());
        let distance = address.offset.abs_diff(self.start.offset);
        self.members.len() < MOST
            && (sum.ty(), is_to_tile(sum)) == (first.ty(), is_to_tile(first))
            && (address.root, &address.terms) == (self.start.root, &self.start.terms)
            && distance.is_multiple_of(size)
            && distance / size < MOST as u64
    }

    /// Whether `inst` may notice that the additions have not been made yet.
    fn is_seen_by(&self, inst: Inst<'m>) -> bool {
        match inst.kind() {
            _ if matches!(inst.op(), Some(Op::Barrier(_))) => true,
            _ if is_to_tile(self.members[0].0) || inst.is_speculatable() => false,
            InstKind::Binary { .. } => false,
            InstKind::Load { ptr, access, .. } | InstKind::Store { ptr, access, .. } => {
                !access.is_plain() || !are_apart(self.start.root, root_of(ptr))
            }
            _ => true,
        }
    }

    /// Moves the members to the last, and marks them.
    fn close(self) {
        let [earlier @ .., (last, _)] = &self.members[..] else { return };
        if earlier.is_empty() {
            return;
        }
        let b = Builder::before(*last);
        earlier.iter().for_each(|&(sum, _)| b.move_inst(sum));
        for &(sum, distance) in &self.members {
            let len = if sum == *last { self.members.len() as i64 } else { 0 };
            let number = |number: i64| Metadata::Constant(b.module().i64().const_int(number));
            sum.set_metadata(MARK, &[number(distance), number(len)]);
        }
    }
}

/// Whether the addition is to the thread's own copy of a buffer, which nothing reads.
fn is_to_tile(sum: Inst<'_>) -> bool {
    matches!(sum.kind(), InstKind::AtomicRmw { access, .. }
        if access.atomic.is_some_and(|atomic| atomic.scope == Scope::WorkItem))
}

fn root_of(mut pointer: Value<'_>) -> Value<'_> {
    while let Some(InstKind::Gep { base, .. }) = pointer.operation() {
        pointer = base;
    }
    pointer
}

/// Whether `own` is local memory that no address from `other` lies in.
fn are_apart<'m>(own: Value<'m>, other: Value<'m>) -> bool {
    let is_in = |root: Value<'m>, space: AddressSpace| root.ty() == root.module().ptr_in(space);
    let is_named = |root: Value<'m>| root.is_param() || root.as_global().is_some();
    let is_elsewhere = !is_in(other, AddressSpace::Local) && !is_in(other, AddressSpace::Generic);
    is_in(own, AddressSpace::Local)
        && (is_elsewhere || own != other && is_named(own) && is_named(other))
}

/// What an address is likely to be: `root + offset`, plus each term times its factor.
struct Address<'m> {
    root: Value<'m>,
    terms: FxHashMap<Value<'m>, i64>,
    offset: i64,
}

impl<'m> Address<'m> {
    fn of(pointer: Value<'m>, shapes: &Uniformity<'m>) -> Self {
        let mut this = Self { root: pointer, terms: FxHashMap::default(), offset: 0 };
        while let Some((base, terms)) = this.root.as_inst().and_then(Inst::address_terms) {
            terms.into_iter().for_each(|(index, factor)| this.add(index, factor, shapes, 0));
            this.root = base;
        }
        this
    }

    fn add(&mut self, value: Value<'m>, factor: i64, shapes: &Uniformity<'m>, depth: u32) {
        if let Some(constant) = value.const_i64() {
            self.offset = self.offset.wrapping_add(constant.wrapping_mul(factor));
        } else if let Some(parts) =
            value.as_inst().filter(|_| depth < 8).and_then(|it| parts(it, shapes))
        {
            for (part, by) in parts {
                self.add(part, factor.wrapping_mul(by), shapes, depth + 1);
            }
        } else {
            let sum = self.terms.entry(value).or_default();
            *sum = sum.wrapping_add(factor);
        }
    }
}

/// The values and the factors whose sum `inst` is, if nothing wraps and no lane is clamped.
fn parts<'m>(inst: Inst<'m>, shapes: &Uniformity<'m>) -> Option<Vec<(Value<'m>, i64)>> {
    Some(match inst.kind() {
        InstKind::Cast { op: CastOp::SExt | CastOp::ZExt | CastOp::Trunc, value, .. } => {
            vec![(value, 1)]
        }
        InstKind::Binary { op, lhs, rhs } => match op {
            BinaryOp::Add => vec![(lhs, 1), (rhs, 1)],
            BinaryOp::Or if inst.flags().contains(Flags::DISJOINT) => vec![(lhs, 1), (rhs, 1)],
            BinaryOp::Sub => vec![(lhs, 1), (rhs, -1)],
            BinaryOp::Mul => vec![(lhs, rhs.const_i64()?)],
            BinaryOp::Shl => vec![(lhs, 1 << rhs.const_u64().filter(|&by| by < 63)?)],
            _ => return None,
        },
        InstKind::Call { args, .. } => {
            let varies = |arg: &&Value<'m>| shapes.shape(**arg) != Shape::Uniform;
            let [&clamped] = args.iter().filter(varies).collect::<Vec<_>>()[..] else {
                return None;
            };
            match inst.intrinsic()? {
                "llvm.smin" | "llvm.smax" | "llvm.umin" | "llvm.umax" => vec![(clamped, 1)],
                "llvm.usub.sat" => vec![(args[0], 1), (args[1], -1)],
                _ => return None,
            }
        }
        _ => return None,
    })
}
