//! Accesses of any size and alignment, on an array of words.
//!
//! Unless the device can store it directly, part of a shared word is written with an atomic and,
//! then an atomic or. That never disturbs a neighbour's bytes, and unlike a single exclusive or it
//! also holds when several work-items store the same value. Words have 64 bits in an array that has
//! 64-bit atomics, and otherwise 32.

use ir_core::{Access, Atomic, Builder, Inst, InstKind, Ordering, RmwOp, Scope, Type, Value};

use super::is_compare_exchange;
use crate::split::{reslice, word_widths};
use crate::target::Vk;

const RELAXED: Atomic = Atomic { ordering: Ordering::Relaxed, scope: Scope::Device };

pub(super) struct Words<'m> {
    pub(super) base: Value<'m>,
    pub(super) word: Type<'m>,
    /// Whether other work-items can reach it.
    pub(super) is_shared: bool,
    pub(super) is_writable: bool,
    /// Whether [`Vk::StoreNarrow`] works on it.
    pub(super) stores_narrow: bool,
    /// Whether [`Vk::AtomicFloatAdd`] works on it.
    pub(super) adds_floats: bool,
}

/// A place in an array.
#[derive(Clone, Copy)]
pub(super) struct Offset<'m> {
    pub(super) bytes: Value<'m>,
    /// A quarter of that, rounded down.
    pub(super) words: Value<'m>,
}

/// What an instruction does to memory, and with which type.
#[derive(Clone, Copy)]
pub(super) enum Operation<'m> {
    Load(Type<'m>, Access),
    Store(Type<'m>, Access),
    Update(Type<'m>, RmwOp),
    CompareExchange(Type<'m>),
}

impl<'m> Operation<'m> {
    /// The instruction's address and operation. A pointer is moved as its 64 bits.
    pub(super) fn of(inst: Inst<'m>) -> Option<(Value<'m>, Self)> {
        let plain = |ty: Type<'m>| if ty.is_pointer() { ty.module().i64() } else { ty };
        Some(match inst.kind() {
            InstKind::Load { ty, ptr, access } => (ptr, Self::Load(plain(ty), access)),
            InstKind::Store { ptr, value, access } => (ptr, Self::Store(plain(value.ty()), access)),
            InstKind::AtomicRmw { op, ptr, value, .. } => {
                (ptr, Self::Update(plain(value.ty()), op))
            }
            InstKind::Call { args, .. } if is_compare_exchange(inst) => {
                (args[0], Self::CompareExchange(inst.ty()))
            }
            _ => return None,
        })
    }

    pub(super) fn ty(self) -> Type<'m> {
        let (Self::Load(ty, _)
        | Self::Store(ty, _)
        | Self::Update(ty, _)
        | Self::CompareExchange(ty)) = self;
        ty
    }

    pub(super) fn is_atomic(self) -> bool {
        !matches!(self, Self::Load(_, access) | Self::Store(_, access) if access.atomic.is_none())
    }

    /// Does it at an `offset`, with the instruction's other operands as `values`. Without an
    /// array that allows it, it reads zero and writes nothing.
    pub(super) fn perform(
        self,
        b: &Builder<'m>,
        array: Option<&Words<'m>>,
        offset: Offset<'m>,
        values: &[Value<'m>],
    ) -> Option<Value<'m>> {
        let (ty, bits) = (self.ty(), 8 * self.ty().store_size() as u32);
        let Some(array) = array.filter(|array| array.is_writable || matches!(self, Self::Load(..)))
        else {
            return (!matches!(self, Self::Store(..))).then(|| ty.zero());
        };
        let widths: Vec<_> = if self.is_atomic() && array.is_writable {
            vec![bits]
        } else {
            word_widths(bits).collect()
        };
        let place = |piece: usize, align: u32| {
            if piece == 0 {
                return Place::new(b, array, offset, align);
            }
            let (bytes, words) = (b.add(offset.bytes, 4 * piece), b.add(offset.words, piece));
            Place::new(b, array, Offset { bytes, words }, align.min(4))
        };
        let as_int = |value: Value<'m>| b.bitcast(value, ty.as_int());
        let int = match self {
            Self::Load(_, access) => {
                let load = |(at, &bits)| place(at, access.align).load(bits, access);
                reslice(
                    b,
                    &widths.iter().enumerate().map(load).collect::<Vec<_>>(),
                    [ty.scalar_bits()],
                )[0]
            }
            Self::Store(_, access) if access.atomic.is_some() => {
                place(0, bits / 8).update(RmwOp::Exchange, ty, values[0]);
                return None;
            }
            Self::Store(_, access) => {
                let pieces = reslice(b, &[as_int(values[0])], widths).into_iter().enumerate();
                pieces.for_each(|(at, piece)| place(at, access.align).store(piece, access));
                return None;
            }
            Self::Update(_, op) => place(0, bits / 8).update(op, ty, values[0]),
            Self::CompareExchange(_) => place(0, bits / 8).compare_exchange(values[0], values[1]),
        };
        Some(b.bitcast(int, ty))
    }
}

/// Where a piece of at most one word starts.
struct Place<'a, 'm> {
    b: &'a Builder<'m>,
    array: &'a Words<'m>,
    offset: Offset<'m>,
    align: u32,
    word_bits: u32,
    /// Its first bit in its word.
    shift: Value<'m>,
}

impl<'a, 'm> Place<'a, 'm> {
    fn new(b: &'a Builder<'m>, array: &'a Words<'m>, offset: Offset<'m>, align: u32) -> Self {
        let word_bits = array.word.scalar_bits();
        let shift = match 8 * align.min(8) >= word_bits {
            true => array.word.zero(),
            false => b.zext(b.shl(b.and(offset.bytes, word_bits / 8 - 1), 3), array.word),
        };
        Self { b, array, offset, align, word_bits, shift }
    }

    /// The word that holds the byte so far into the piece.
    fn word(&self, byte: u32) -> Value<'m> {
        let (b, Offset { bytes, words }) = (self.b, self.offset);
        let index = if byte == 0 { words } else { b.lshr(b.add(bytes, byte), 2) };
        let index = if self.word_bits == 64 { b.lshr(index, 1) } else { index };
        b.element_ptr(self.array.word, self.array.base, index)
    }

    fn access(&self, asked: Access) -> Access {
        let is_live = self.array.is_shared && self.array.is_writable;
        let atomic = asked.atomic.and(is_live.then_some(RELAXED));
        Access {
            align: self.align.max(self.word_bits / 8),
            volatile: asked.volatile && is_live,
            atomic,
        }
    }

    fn may_straddle(&self, bits: u32) -> bool {
        8 * self.align.min(8) < bits
    }

    fn load(&self, bits: u32, access: Access) -> Value<'m> {
        let b = self.b;
        let read = |byte| b.load_with(self.array.word, self.word(byte), self.access(access));
        let mut value = if self.shift.is_zero() { read(0) } else { b.lshr(read(0), self.shift) };
        if self.may_straddle(bits) {
            value = b.or(
                value,
                b.shl(b.shl(read(bits / 8 - 1), 1), b.sub(self.word_bits - 1, self.shift)),
            );
        }
        b.trunc(value, b.module().int(bits))
    }

    fn store(&self, piece: Value<'m>, access: Access) {
        let (b, bits) = (self.b, piece.ty().scalar_bits());
        let (value, mask) = (b.zext(piece, self.array.word), self.mask(bits));
        let whole = || b.store_with(self.word(0), value, self.access(access));
        let partial = || {
            if self.array.stores_narrow && !access.volatile {
                return self.store_narrow(piece);
            }
            self.merge(self.word(0), b.shl(mask, self.shift), b.shl(value, self.shift));
            if self.may_straddle(bits) {
                let done = b.sub(self.word_bits, self.shift);
                b.when(b.ult(done, bits), || {
                    self.merge(self.word(bits / 8 - 1), b.lshr(mask, done), b.lshr(value, done));
                });
            }
        };
        if bits < self.word_bits {
            partial();
        } else if self.shift.is_zero() {
            whole();
        } else {
            let only = |arm: &dyn Fn()| {
                arm();
                Vec::new()
            };
            b.if_else(b.eq(self.shift, 0), || only(&whole), || only(&partial));
        }
    }

    fn store_narrow(&self, piece: Value<'m>) {
        let (b, int, bits) = (self.b, self.b.module().i32(), piece.ty().scalar_bits());
        let unit: u32 = if self.align >= 2 && bits.is_multiple_of(16) { 16 } else { 8 };
        let (first, value) = (b.lshr(self.offset.bytes, unit / 16), b.convert_unsigned(piece, int));
        for part in 0..bits.div_ceil(unit) {
            let (index, value) = (b.add(first, part), b.lshr(value, unit * part));
            let args = [self.array.base, int.const_int(unit), index, value];
            Vk::StoreNarrow.call(b, b.module().void(), &args);
        }
    }

    fn mask(&self, bits: u32) -> Value<'m> {
        self.array.word.const_int(u64::MAX >> (64 - bits))
    }

    /// Writes the bits of `value` that `mask` has. It has no others.
    fn merge(&self, word: Value<'m>, mask: Value<'m>, value: Value<'m>) {
        let b = self.b;
        if self.array.is_shared {
            b.atomic_rmw(RmwOp::And, word, b.or(b.not(mask), value), RELAXED);
            b.atomic_rmw(RmwOp::Or, word, value, RELAXED);
        } else {
            b.store(word, b.or(b.and(b.load(self.array.word, word), b.not(mask)), value));
        }
    }

    /// Gives the old value's bits.
    fn update(&self, op: RmwOp, ty: Type<'m>, operand: Value<'m>) -> Value<'m> {
        use RmwOp::*;
        let (b, int) = (self.b, ty.as_int());
        let is_native = !matches!(op, Nand | FAdd | FSub | FMin | FMax);
        if is_native && int == self.array.word && self.array.is_shared {
            return b.atomic_rmw(op, self.word(0), b.bitcast(operand, int), RELAXED);
        }
        if matches!(op, FAdd | FSub) && ty == b.module().f32() && self.array.adds_floats {
            let term = if op == FSub { b.neg(operand) } else { operand };
            return b.bitcast(Vk::AtomicFloatAdd.call(b, ty, &[self.word(0), term]), int);
        }
        self.change(int, |old| {
            let old = b.bitcast(old, ty);
            let keep_if = |cond| b.select(cond, old, operand);
            let new = match op {
                Add | FAdd => b.add(old, operand),
                Sub | FSub => b.sub(old, operand),
                And => b.and(old, operand),
                Nand => b.not(b.and(old, operand)),
                Or => b.or(old, operand),
                Xor => b.xor(old, operand),
                SMax => keep_if(b.gt(old, operand)),
                SMin => keep_if(b.lt(old, operand)),
                UMax => keep_if(b.ugt(old, operand)),
                UMin => keep_if(b.ult(old, operand)),
                FMax => b.max(old, operand),
                FMin => b.min(old, operand),
                _ => operand,
            };
            b.bitcast(new, int)
        })
    }

    fn compare_exchange(&self, expected: Value<'m>, new: Value<'m>) -> Value<'m> {
        let (b, ty) = (self.b, new.ty());
        if ty == self.array.word && self.array.is_shared {
            return Vk::CompareExchange.call(b, ty, &[self.word(0), expected, new]);
        }
        self.change(ty, |old| b.select(b.eq(old, expected), new, old))
    }

    /// Atomically replaces an integer of type `ty` by what `change` makes of it, and gives the old.
    fn change(&self, ty: Type<'m>, change: impl Fn(Value<'m>) -> Value<'m>) -> Value<'m> {
        let (b, word, at) = (self.b, self.array.word, self.word(0));
        let extract = |whole| b.trunc(b.lshr(whole, self.shift), ty);
        let changed = |whole| {
            let others = b.and(whole, b.not(b.shl(self.mask(ty.scalar_bits()), self.shift)));
            b.or(others, b.shl(b.zext(change(extract(whole)), word), self.shift))
        };
        let first = b.load_with(
            word,
            at,
            self.access(Access { atomic: Some(RELAXED), ..Access::aligned(1) }),
        );
        if !self.array.is_shared {
            b.store(at, changed(first));
            return extract(first);
        }
        let seen = b.do_while(&[first], |state| {
            let seen = Vk::CompareExchange.call(b, word, &[at, state[0], changed(state[0])]);
            (b.ne(seen, state[0]), vec![seen])
        });
        extract(seen[0])
    }
}
