//! Lowers [`Op::Accumulate`] to the cheapest addition that loses nothing.
//!
//! In order of preference:
//!
//! 1. A plain addition, where each work-item adds only to its own part of a buffer.
//! 2. On a CPU, an addition to the thread's own copy of a buffer that is only ever added to.
//! 3. On a GPU, one atomic for each sub-group, where all its lanes add to one address.
//! 4. An atomic.

use std::collections::BTreeMap;

use kernel_abi::ScalarType;
use kernel_abi::internal::Tile;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inline_all;
use crate::internal::{Shape, Uniformity};
use crate::kernel::{Combine, Group, SubGroupQuery, WorkItem};
use crate::{
    AddressSpace, Atomic, Axis, BinaryOp, Builder, CastOp, Function, Inst, InstKind, Module, Op,
    Ordering, Result, RmwOp, Scope, Value,
};

/// What a target offers for additions that may collide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Accumulation {
    /// Only atomics.
    #[default]
    Atomics,
    /// Atomics, which are worth saving by a sub-group's reduction.
    SubGroups,
    /// A copy of a buffer for each thread, which runs whole work-groups. The additions to it are
    /// atomics of [`Scope::WorkItem`], and may happen at any later time.
    Tiles,
}

/// Replaces each [`Op::Accumulate`], and returns the buffers that the device must give tiles.
pub fn lower_accumulate(module: &mut Module, how: Accumulation) -> Result<Vec<Tile>> {
    if calls(module).is_empty() {
        return Ok(Vec::new());
    }
    inline_all(module)?;
    let (kernel, calls) = (module.kernel()?, calls(module));
    let sharing =
        if how == Accumulation::SubGroups { sharing(kernel, &calls) } else { FxHashMap::default() };
    // Tiles serve any range, where a plain addition's guess about the rows may fail.
    let has_rows = module.ops().iter().any(|(_, op)| {
        matches!(op, Op::WorkItem(WorkItem::GlobalId | WorkItem::GroupId, Axis::Y | Axis::Z))
    });

    let buffers: BTreeMap<_, _> = (0..)
        .zip(kernel.params())
        .filter_map(|(index, param)| Some((index, Buffer::of(param)?)))
        .collect();
    let known: FxHashSet<_> = buffers.values().flat_map(|buffer| &buffer.calls).copied().collect();
    let is_local =
        |call: &Inst<'_>| call.args()[0].ty().address_space() == Some(AddressSpace::Local.into());
    let is_all_known = calls.iter().all(|call| known.contains(call) || is_local(call));
    let mut tiles = Vec::new();
    for (&param, buffer) in &buffers {
        let tile = buffer.tile_type().filter(|_| how == Accumulation::Tiles);
        if let Some(own) =
            buffer.own_part().filter(|_| is_all_known && !(has_rows && tile.is_some()))
        {
            let others =
                buffers.values().map(|other| other.param).filter(|&other| other != buffer.param);
            let is_alone = is_alone(kernel, buffer.param, own, others);
            buffer.calls.iter().for_each(|&call| add_if_alone(call, is_alone));
        } else if let Some(element) = tile {
            buffer.calls.iter().for_each(|&call| add_atomically(call, Scope::WorkItem, None));
            tiles.push(Tile { param, element });
        }
    }
    for call in calls.into_iter().filter(|call| !call.is_erased()) {
        add_atomically(
            call,
            if is_local(&call) { Scope::WorkGroup } else { Scope::Device },
            sharing.get(&call).copied(),
        );
    }
    super::remove_unused_symbols(module);
    Ok(tiles)
}

fn calls(module: &Module) -> Vec<Inst<'_>> {
    module.ops().into_iter().filter(|&(_, op)| op == Op::Accumulate).map(|(call, _)| call).collect()
}

/// Among which work-items of a group an address is the same.
#[derive(Clone, Copy)]
enum Sharing {
    Group,
    /// Those of one row along x. A sub-group may span several.
    Row,
}

fn sharing<'m>(kernel: Function<'m>, calls: &[Inst<'m>]) -> FxHashMap<Inst<'m>, Sharing> {
    let in_row = Uniformity::new(kernel, Uniformity::along_x);
    let in_group = Uniformity::new(kernel, |value| match value.as_inst()?.op()? {
        Op::WorkItem(WorkItem::GlobalId | WorkItem::LocalId, _) => Some(Shape::Varying),
        _ => Uniformity::along_x(value),
    });
    let of = |&call: &Inst<'m>| {
        let both = [(&in_group, Sharing::Group), (&in_row, Sharing::Row)];
        let found = both.iter().find(|(shapes, _)| shapes.shape(call.args()[0]) == Shape::Uniform);
        Some((call, found?.1))
    };
    calls.iter().filter_map(of).collect()
}

/// A buffer that is accumulated into, through pointers that point nowhere else.
struct Buffer<'m> {
    param: Value<'m>,
    calls: Vec<Inst<'m>>,
    has_other_uses: bool,
}

impl<'m> Buffer<'m> {
    fn of(param: Value<'m>) -> Option<Self> {
        let mut this = Self { param, calls: Vec::new(), has_other_uses: false };
        let mut pending = Vec::from_iter(
            (param.ty() == param.module().ptr_in(AddressSpace::Global)).then_some(param),
        );
        while let Some(pointer) = pending.pop() {
            for user in pointer.inst_users() {
                match user.kind() {
                    _ if user.op() == Some(Op::Accumulate) => this.calls.push(user),
                    InstKind::Gep { .. } | InstKind::Cast { op: CastOp::AddrSpaceCast, .. } => {
                        pending.push(*user)
                    }
                    // Checked code looks at an address to see that it is aligned.
                    InstKind::Cast { op: CastOp::PtrToInt, .. } if is_only_masked(user) => {}
                    _ => this.has_other_uses = true,
                }
            }
        }
        Some(this).filter(|this| !this.calls.is_empty())
    }

    /// Where each work-item's own bytes start, if it adds to no others.
    fn own_part(&self) -> Option<Line<'m>> {
        let part_of = |call: &Inst<'m>| {
            let line = Line::of(call.args()[0], 0)?;
            let is_own = line.start + call.args()[1].ty().size() <= line.per_x
                && line.rows.is_none_or(|(_, per_cell)| per_cell == line.per_x);
            is_own.then_some(Line { start: 0, ..line })
        };
        let first = part_of(&self.calls[0])?;
        self.calls.iter().all(|call| part_of(call) == Some(first)).then_some(first)
    }

    fn tile_type(&self) -> Option<ScalarType> {
        let ty = self.calls[0].args()[1].ty();
        let is_uniform =
            !self.has_other_uses && self.calls.iter().all(|call| call.args()[1].ty() == ty);
        match ty.scalar_bits() {
            32 if is_uniform => Some(ScalarType::F32),
            64 if is_uniform => Some(ScalarType::F64),
            _ => None,
        }
    }
}

fn is_only_masked(address: Inst<'_>) -> bool {
    let masks = |user: &Inst<'_>| matches!(user.kind(), InstKind::Binary { op: BinaryOp::And, rhs, .. } if rhs.const_u64().is_some_and(|mask| mask < 8));
    address.inst_users().iter().all(masks)
}

/// An integer, or an address's offset in its buffer, in terms of the global ids `x` and `y`.
/// Nothing is negative, so no part wraps around as long as the whole is below 2³¹.
#[derive(Clone, Copy, Default, PartialEq)]
struct Line<'m> {
    start: u64,
    per_x: u64,
    /// A width and a factor, which stand for `y * width * factor`.
    rows: Option<(Width<'m>, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Width<'m> {
    Param(Value<'m>),
    OfRange,
}

impl<'m> Line<'m> {
    fn of(value: Value<'m>, depth: u32) -> Option<Self> {
        let of = |operand| Self::of(operand, depth + 1).filter(|_| depth < 8);
        let value = uncast(value);
        if let Some(constant) = value.const_i64() {
            return Some(Self { start: small(constant.cast_unsigned())?, ..Self::default() });
        } else if value.is_param() {
            return value.ty().is_pointer().then(Self::default);
        }
        let inst = value.as_inst().filter(|inst| {
            depth <= 8 && (inst.ty().is_pointer() || inst.ty().scalar_bits() >= 32)
        })?;
        if let Some((base, terms)) = inst.address_terms() {
            return terms.into_iter().try_fold(of(base)?, |total, (index, bytes)| {
                total.plus(of(index)?.times(bytes.cast_unsigned())?)
            });
        }
        match inst.kind() {
            _ if asks(value, WorkItem::GlobalId, Axis::X) => {
                Some(Self { per_x: 1, ..Self::default() })
            }
            InstKind::Binary { op: BinaryOp::Add, lhs, rhs } => of(lhs)?.plus(of(rhs)?),
            InstKind::Binary { op: BinaryOp::Shl, lhs, rhs } => {
                of(lhs)?.times(1 << rhs.const_u64().filter(|&by| by < 31)?)
            }
            InstKind::Binary { op: BinaryOp::Mul, lhs, rhs } => {
                [(lhs, rhs), (rhs, lhs)].into_iter().find_map(|(factor, by)| match by.const_u64() {
                    Some(by) => of(factor)?.times(by),
                    None => Self::rows(uncast(factor), uncast(by)),
                })
            }
            _ => None,
        }
    }

    fn rows(y: Value<'m>, width: Value<'m>) -> Option<Self> {
        let width = if asks(width, WorkItem::GlobalSize, Axis::X) {
            Width::OfRange
        } else {
            Width::Param(Some(width).filter(|width| width.is_param())?)
        };
        asks(y, WorkItem::GlobalId, Axis::Y)
            .then(|| Self { rows: Some((width, 1)), ..Self::default() })
    }

    fn plus(self, other: Self) -> Option<Self> {
        let (start, per_x) = (small(self.start + other.start)?, small(self.per_x + other.per_x)?);
        let rows = self.rows.or(other.rows);
        self.rows.and(other.rows).is_none().then_some(Self { start, per_x, rows })
    }

    fn times(self, by: u64) -> Option<Self> {
        let scale = |number: u64| small(number * small(by).filter(|&by| by > 0)?);
        let rows = match self.rows {
            Some((width, factor)) => Some((width, scale(factor)?)),
            None => None,
        };
        Some(Self { start: scale(self.start)?, per_x: scale(self.per_x)?, rows })
    }
}

fn small(number: u64) -> Option<u64> {
    (number < 1 << 31).then_some(number)
}

fn asks(value: Value<'_>, query: WorkItem, axis: Axis) -> bool {
    value.as_inst().and_then(Inst::op) == Some(Op::WorkItem(query, axis))
}

/// `value` before the casts that change no address, and no number below 2³¹.
fn uncast(mut value: Value<'_>) -> Value<'_> {
    use CastOp::*;
    while let Some(InstKind::Cast { op: Trunc | SExt | ZExt | AddrSpaceCast, value: from, to }) =
        value.operation()
        && [from.ty(), to].iter().all(|ty| ty.is_pointer() || ty.scalar_bits() >= 32)
    {
        value = from;
    }
    value
}

/// Emits whether this launch gives each work-item its `own` part, and `param` its own buffer.
fn is_alone<'m>(
    kernel: Function<'m>,
    param: Value<'m>,
    own: Line<'m>,
    others: impl Iterator<Item = Value<'m>>,
) -> Value<'m> {
    let b = Builder::at_start(kernel.blocks()[0]);
    let size = |axis| b.op(Op::WorkItem(WorkItem::GlobalSize, axis), &[]);
    let end = |axis| b.add(b.op(Op::WorkItem(WorkItem::GlobalOffset, axis), &[]), size(axis));
    let is_short = |cells| b.ule(cells, (1 << 31) / own.per_x);
    let fits = match own.rows {
        None => b.and(b.eq(size(Axis::Y), 1), is_short(end(Axis::X))),
        Some((width, _)) => {
            let width = match width {
                Width::Param(width) => b.convert_unsigned(width, b.module().i64()),
                Width::OfRange => size(Axis::X),
            };
            let lengths = [width, end(Axis::Y), b.mul(width, end(Axis::Y))];
            lengths
                .into_iter()
                .fold(b.ule(end(Axis::X), width), |all, len| b.and(all, is_short(len)))
        }
    };
    others.fold(b.and(fits, b.eq(size(Axis::Z), 1)), |all, other| b.and(all, b.ne(param, other)))
}

fn add_if_alone<'m>(call: Inst<'m>, is_alone: Value<'m>) {
    let (b, args) = (Builder::before(call), call.args());
    let plain = || {
        b.store(args[0], b.add(b.load(args[1].ty(), args[0]), args[1]));
        Vec::new()
    };
    b.if_likely(is_alone, plain, || {
        b.atomic_rmw(
            RmwOp::FAdd,
            args[0],
            args[1],
            Atomic { ordering: Ordering::Relaxed, scope: Scope::Device },
        );
        Vec::new()
    });
    call.erase();
}

fn add_atomically(call: Inst<'_>, scope: Scope, sharing: Option<Sharing>) {
    let (b, args) = (Builder::before(call), call.args());
    let add = |value| {
        b.atomic_rmw(RmwOp::FAdd, args[0], value, Atomic { ordering: Ordering::Relaxed, scope });
        Vec::new()
    };
    let add_sum = || {
        let reduce = |how, value| b.op(Op::Reduce(Group::Sub, how), &[value]);
        let (sum, lane) =
            (reduce(Combine::Add, args[1]), b.op(Op::SubGroup(SubGroupQuery::Lane), &[]));
        b.when(b.eq(lane, reduce(Combine::UMin, lane)), || drop(add(sum)));
        Vec::new()
    };
    match sharing {
        None => add(args[1]),
        Some(Sharing::Group) => add_sum(),
        Some(Sharing::Row) => {
            let row = b.op(Op::WorkItem(WorkItem::LocalSize, Axis::X), &[]);
            let lanes = b.op(Op::SubGroup(SubGroupQuery::MaxSize), &[]);
            let is_in_one_row = b.eq(b.urem(b.trunc(row, lanes.ty()), lanes), 0);
            b.if_else(is_in_one_row, add_sum, || add(args[1]))
        }
    };
    call.erase();
}
