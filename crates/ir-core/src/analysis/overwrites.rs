//! Whether a store can change what a load has read, later in the same or another iteration.
//!
//! Alias analysis compares two addresses at one moment. Here the store comes later, so `a[i]` and
//! `a[i + 1]` do meet, but in one direction only: a loop that runs upwards overwrites what it read
//! ahead of itself, and never what it read behind.

use rustc_hash::FxHashMap;

use super::recurrences::is_invariant;
use super::{Address, Cfg, ExecutionOrder, Loop, Loops, Recurrence, may_share_object};
use crate::{BinaryOp, Inst, InstKind, Value};

/// Whether `store` may write, after `load` has run, a byte that `load` read. For other sorts of
/// instruction, whether the one may follow the other.
#[doc(alias("overwritesToMemoryReadBy", "writesToMemoryReadBy"))]
pub fn may_overwrite<'m>(
    cfg: &Cfg<'m>,
    loops: &Loops,
    order: &ExecutionOrder<'m>,
    load: Inst<'m>,
    store: Inst<'m>,
) -> bool {
    if !order.may_follow(load, store) {
        return false;
    }
    let (InstKind::Load { ptr: from, ty, .. }, InstKind::Store { ptr: to, value, .. }) =
        (load.kind(), store.kind())
    else {
        return true;
    };
    if !may_share_object(from, to) {
        return false;
    }
    let (read, written) = (LinearAddress::of(from), LinearAddress::of(to));
    if read.terms != written.terms || !loops.is_reducible() {
        return true;
    }
    let gap = i128::from(written.constant) - i128::from(read.constant);
    let clear_above = gap >= ty.store_size().into();
    let clear_below = -gap >= value.ty().store_size().into();
    let block = load.block().and_then(|block| cfg.number(block));
    let Some(outermost) = block.and_then(|block| loops.around(block).last()) else {
        return !(clear_above || clear_below);
    };
    match read.growth(cfg, &loops[outermost]) {
        Some(0) => !(clear_above || clear_below),
        Some(1..) => !clear_above,
        Some(_) => !clear_below,
        None => true,
    }
}

/// An address as a constant plus multiples of values, its base among them.
#[derive(Clone, Debug)]
pub struct LinearAddress<'m> {
    constant: i64,
    terms: FxHashMap<Value<'m>, i64>,
}

impl<'m> LinearAddress<'m> {
    /// Follows `pointer` back through address arithmetic, and its indices through sums.
    pub fn of(pointer: Value<'m>) -> Self {
        let Address { base, constant, terms } = Address::of(pointer);
        let mut sum = Self { constant, terms: [(base, 1)].into_iter().collect() };
        terms.into_iter().for_each(|(index, scale)| sum.add(index, scale, 4));
        sum
    }

    fn add(&mut self, value: Value<'m>, scale: i64, depth: u32) {
        let operation = value.operation().filter(|_| value.ty().scalar_bits() == 64 && depth > 0);
        match (value.const_i64(), operation) {
            (Some(known), _) => {
                self.constant = self.constant.wrapping_add(known.wrapping_mul(scale));
            }
            (_, Some(InstKind::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub), lhs, rhs })) => {
                self.add(lhs, scale, depth - 1);
                self.add(
                    rhs,
                    if op == BinaryOp::Sub { scale.wrapping_neg() } else { scale },
                    depth - 1,
                );
            }
            (_, Some(InstKind::Binary { op: BinaryOp::Shl, lhs, rhs }))
                if let Some(by @ 0..16) = rhs.const_u64() =>
            {
                self.add(lhs, scale.wrapping_mul(1 << by), depth - 1);
            }
            _ => {
                let term = self.terms.entry(value).or_default();
                *term = term.wrapping_add(scale);
            }
        }
    }

    /// The bytes from `other` to this address, if they are the same at any one moment.
    pub fn distance_from(&self, other: &Self) -> Option<i64> {
        self.constant.checked_sub(other.constant).filter(|_| self.terms == other.terms)
    }

    /// The bytes by which the address moves in each iteration, if nothing else changes it.
    pub fn growth(&self, cfg: &Cfg<'m>, cycle: &Loop) -> Option<i64> {
        let counters = Recurrence::all(cfg, cycle);
        self.terms.iter().try_fold(0i64, |sum, (&value, &scale)| {
            if is_invariant(cfg, cycle, value) {
                return Some(sum);
            }
            let wide = value.ty().is_pointer() || value.ty().scalar_bits() == 64;
            let counter = counters.iter().find(|counter| wide && *counter.phi == value)?;
            sum.checked_add(counter.constant_step()?.checked_mul(scale)?)
        })
    }
}
