//! Lowers [`Op::Accumulate`] to the cheapest addition that loses nothing.
//!
//! In order of preference:
//!
//! 1. A plain addition, where each work-item adds only to its own part of a buffer.
//! 2. On a CPU, an addition to the thread's own copy of a buffer that is only ever added to.
//! 3. On a GPU, one atomic for each sub-group, where all its lanes add to one address.
//! 4. An atomic.

use std::collections::BTreeMap;

use kernel_abi::{ScalarType, Tile};
use rustc_hash::FxHashSet;

use super::inline_all;
use crate::analysis::{Shape, Uniformity};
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
    /// atomics of [`Scope::WorkGroup`].
    Tiles,
}

/// Replaces each [`Op::Accumulate`], and returns the buffers that the device must give tiles.
pub fn lower_accumulate(module: &mut Module, how: Accumulation) -> Result<Vec<Tile>> {
    if calls(module).is_empty() {
        return Ok(Vec::new());
    }
    inline_all(module)?;
    let (kernel, calls) = (module.kernel()?, calls(module));
    let shapes =
        (how == Accumulation::SubGroups).then(|| Uniformity::new(kernel, Uniformity::along_x));
    let is_uniform = |call: &Inst<'_>| {
        shapes.as_ref().is_some_and(|shapes| shapes.shape(call.args()[0]) == Shape::Uniform)
    };
    let uniform: FxHashSet<_> = calls.iter().copied().filter(is_uniform).collect();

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
        if let Some(stride) = buffer.own_stride().filter(|_| is_all_known) {
            let others =
                buffers.values().map(|other| other.param).filter(|&other| other != buffer.param);
            let is_alone = is_alone(kernel, buffer.param, stride, others);
            buffer.calls.iter().for_each(|&call| add_if_alone(call, is_alone));
        } else if let Some(element) = buffer.tile_type().filter(|_| how == Accumulation::Tiles) {
            buffer.calls.iter().for_each(|&call| add_atomically(call, Scope::WorkGroup, false));
            tiles.push(Tile { param, element });
        }
    }
    for call in calls.into_iter().filter(|call| !call.is_erased()) {
        add_atomically(
            call,
            if is_local(&call) { Scope::WorkGroup } else { Scope::Device },
            uniform.contains(&call),
        );
    }
    super::remove_unused_symbols(module);
    Ok(tiles)
}

fn calls(module: &Module) -> Vec<Inst<'_>> {
    module.ops().into_iter().filter(|&(_, op)| op == Op::Accumulate).map(|(call, _)| call).collect()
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

    /// The bytes that each work-item has to itself, if it adds to no others.
    fn own_stride(&self) -> Option<u64> {
        let stride_of = |call: &Inst<'m>| {
            let (stride, offset) = line(call.args()[0], 0)?;
            (offset + call.args()[1].ty().size() <= stride).then_some(stride)
        };
        let first = stride_of(&self.calls[0])?;
        self.calls.iter().all(|call| stride_of(call) == Some(first)).then_some(first)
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

/// `value`, or an address's offset in its buffer, as `slope * x + start` of the global id `x`.
/// Nothing is negative, so no part wraps around as long as the whole is below 2³¹.
fn line(value: Value<'_>, depth: u32) -> Option<(u64, u64)> {
    let small = |number: u64| (number < 1 << 31).then_some(number);
    let sum = |a: (u64, u64), b: (u64, u64)| Some((small(a.0 + b.0)?, small(a.1 + b.1)?));
    let scaled = |a: (u64, u64), by: u64| {
        Some((small(a.0 * small(by)?)?, small(a.1 * by)?)).filter(|_| by > 0)
    };
    let of = |operand| line(operand, depth + 1).filter(|_| depth < 8);
    if let Some(constant) = value.const_i64() {
        return Some((0, small(constant.cast_unsigned())?));
    } else if value.is_param() {
        return value.ty().is_pointer().then_some((0, 0));
    }
    let inst = value
        .as_inst()
        .filter(|inst| depth <= 8 && (inst.ty().is_pointer() || inst.ty().scalar_bits() >= 32))?;
    if let Some((base, terms)) = inst.address_terms() {
        return terms.into_iter().try_fold(of(base)?, |total, (index, bytes)| {
            sum(total, scaled(of(index)?, bytes.cast_unsigned())?)
        });
    }
    match inst.kind() {
        _ if inst.op() == Some(Op::WorkItem(WorkItem::GlobalId, Axis::X)) => Some((1, 0)),
        InstKind::Cast {
            op: CastOp::Trunc | CastOp::SExt | CastOp::ZExt | CastOp::AddrSpaceCast,
            value,
            ..
        } => of(value),
        InstKind::Binary { op: BinaryOp::Add, lhs, rhs } => sum(of(lhs)?, of(rhs)?),
        InstKind::Binary { op: BinaryOp::Shl, lhs, rhs } => {
            scaled(of(lhs)?, 1 << rhs.const_u64().filter(|&by| by < 31)?)
        }
        InstKind::Binary { op: BinaryOp::Mul, lhs, rhs } => match (of(lhs)?, of(rhs)?) {
            (line, (0, by)) | ((0, by), line) => scaled(line, by),
            _ => None,
        },
        _ => None,
    }
}

/// Emits whether this launch gives each work-item its own x, and `param` its own buffer.
fn is_alone<'m>(
    kernel: Function<'m>,
    param: Value<'m>,
    stride: u64,
    others: impl Iterator<Item = Value<'m>>,
) -> Value<'m> {
    let b = Builder::at_start(kernel.blocks()[0]);
    let ask = |query, axis| b.op(Op::WorkItem(query, axis), &[]);
    let rows = b.mul(ask(WorkItem::GlobalSize, Axis::Y), ask(WorkItem::GlobalSize, Axis::Z));
    let end = b.add(ask(WorkItem::GlobalOffset, Axis::X), ask(WorkItem::GlobalSize, Axis::X));
    let is_one_short_row = b.and(b.eq(rows, 1), b.ule(end, (1 << 31) / stride));
    others.fold(is_one_short_row, |all, other| b.and(all, b.ne(param, other)))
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

fn add_atomically(call: Inst<'_>, scope: Scope, is_uniform: bool) {
    let (b, args) = (Builder::before(call), call.args());
    let add = |value| {
        _ = b.atomic_rmw(RmwOp::FAdd, args[0], value, Atomic { ordering: Ordering::Relaxed, scope })
    };
    if is_uniform {
        let reduce = |how, value| b.op(Op::Reduce(Group::Sub, how), &[value]);
        let (sum, lane) =
            (reduce(Combine::Add, args[1]), b.op(Op::SubGroup(SubGroupQuery::Lane), &[]));
        b.when(b.eq(lane, reduce(Combine::UMin, lane)), || add(sum));
    } else {
        add(args[1]);
    }
    call.erase();
}
