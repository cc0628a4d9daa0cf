//! Leaves only the atomics that every OpenCL device has: those on 32- and 64-bit integers.
//!
//! Floats and pointers move as integers. Any other update is a loop around a compare-exchange, of
//! the enclosing word if the value is narrower than that.

use ir_core::{
    Access, AddressSpace, Atomic, Builder, Error, Function, Inst, InstKind, Ordering, Result,
    RmwOp, Type, Value,
};

use super::spirv::Native;

/// Rewrites the kernel's atomic accesses. A compare-exchange becomes a [`Native`] call.
pub(super) fn lower(kernel: Function<'_>) -> Result<()> {
    for inst in kernel.insts() {
        let Some((ptr, access @ Access { atomic: Some(atomic), .. })) = access_of(inst) else {
            continue;
        };
        let (b, kind) = (&Builder::before(inst), inst.kind());
        let ty = match kind {
            InstKind::Store { value, .. } | InstKind::CmpXchg { new: value, .. } => value.ty(),
            _ => inst.ty(),
        };
        if !matches!(ty.store_size(), 1 | 2 | 4 | 8) || ty.is_vector() && ty.is_pointer() {
            return Err(Error::unsupported(format!("an atomic access of {ty}"), inst.source_loc()));
        }
        if ty.store_size() > u64::from(access.align) {
            return Err(Error::unsupported("a misaligned atomic access", inst.source_loc()));
        }
        // Splitting a block rebuilds the phis after it, so operands are held through copies.
        let place = Place { b, ptr: b.offset_ptr(ptr, 0), ty, atomic, volatile: access.volatile };
        let result = match kind {
            InstKind::Load { .. } => place.load(),
            InstKind::Store { value, .. } => {
                place.modify(RmwOp::Exchange, b.freeze(value));
                inst.erase();
                continue;
            }
            InstKind::AtomicRmw { op, value, .. } => place.modify(op, b.freeze(value)),
            InstKind::CmpXchg { expected, new, failure, .. } => {
                let ordering = match (atomic.ordering, failure) {
                    (ordering, Ordering::Relaxed) => ordering,
                    (Ordering::SeqCst, _) | (_, Ordering::SeqCst) => Ordering::SeqCst,
                    _ => Ordering::AcqRel,
                };
                let place = Place { atomic: Atomic { ordering, ..atomic }, ..place };
                let (expected, new) = (b.freeze(expected), b.freeze(new));
                let old = place.compare_exchange(expected, new);
                b.compose(inst.ty(), &[old, b.eq(old, expected)])
            }
            _ => continue,
        };
        inst.replace_with(result);
    }
    Ok(())
}

/// The address and the manner of an instruction that touches memory.
fn access_of(inst: Inst<'_>) -> Option<(Value<'_>, Access)> {
    match inst.kind() {
        InstKind::Load { ptr, access, .. }
        | InstKind::Store { ptr, access, .. }
        | InstKind::AtomicRmw { ptr, access, .. }
        | InstKind::CmpXchg { ptr, access, .. } => Some((ptr, access)),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Place<'a, 'm> {
    b: &'a Builder<'m>,
    ptr: Value<'m>,
    ty: Type<'m>,
    atomic: Atomic,
    volatile: bool,
}

impl<'m> Place<'_, 'm> {
    /// No other work-item can write it.
    fn is_unshared(self) -> bool {
        let space = self.ptr.ty().address_space().and_then(AddressSpace::from_number);
        matches!(space, Some(AddressSpace::Private | AddressSpace::Constant))
    }

    fn is_word(self) -> bool {
        self.ty.store_size() >= 4 && !self.is_unshared()
    }

    fn int(self) -> Type<'m> {
        self.b.module().int(8 * self.ty.store_size() as u32)
    }

    fn bits_of(self, value: Value<'m>) -> Value<'m> {
        let convert =
            if self.ty.is_pointer() { Builder::convert_unsigned } else { Builder::bitcast };
        convert(self.b, value, self.int())
    }

    fn value_of(self, bits: Value<'m>) -> Value<'m> {
        let convert =
            if self.ty.is_pointer() { Builder::convert_unsigned } else { Builder::bitcast };
        convert(self.b, bits, self.ty)
    }

    /// The word that holds the value, its type, and the value's first bit in it.
    fn word(self) -> (Value<'m>, Type<'m>, Value<'m>) {
        let (b, module) = (self.b, self.b.module());
        if self.is_word() {
            return (self.ptr, self.int(), self.int().zero());
        }
        let byte = b.and(b.convert_unsigned(self.ptr, module.i64()), 3);
        (b.offset_ptr(self.ptr, b.neg(byte)), module.i32(), b.shl(b.trunc(byte, module.i32()), 3))
    }

    fn field(self, word: Value<'m>, shift: Value<'m>) -> Value<'m> {
        self.value_of(self.b.convert_unsigned(self.b.lshr(word, shift), self.int()))
    }

    fn load_word(self, ptr: Value<'m>, word: Type<'m>, ordering: Ordering) -> Value<'m> {
        let atomic = Some(Atomic { ordering, ..self.atomic });
        self.b.load_with(
            word,
            ptr,
            Access { align: word.size() as u32, volatile: self.volatile, atomic },
        )
    }

    fn load(self) -> Value<'m> {
        if self.is_unshared() {
            return self.b.load(self.ty, self.ptr);
        }
        let (ptr, word, shift) = self.word();
        self.field(self.load_word(ptr, word, self.atomic.ordering), shift)
    }

    fn modify(self, op: RmwOp, value: Value<'m>) -> Value<'m> {
        use RmwOp::*;
        let b = self.b;
        if self.is_word() && !matches!(op, Nand | FAdd | FSub | FMin | FMax) {
            let ordering = match self.atomic.ordering {
                Ordering::Unordered => Ordering::Relaxed,
                other => other,
            };
            let atomic = Atomic { ordering, ..self.atomic };
            return self.value_of(b.atomic_rmw(op, self.ptr, self.bits_of(value), atomic));
        }
        self.update(|old| match op {
            Add | FAdd => b.add(old, value),
            Sub | FSub => b.sub(old, value),
            And => b.and(old, value),
            Nand => b.not(b.and(old, value)),
            Or => b.or(old, value),
            Xor => b.xor(old, value),
            SMax | FMax => b.max(old, value),
            SMin | FMin => b.min(old, value),
            UMax => b.umax(old, value),
            UMin => b.umin(old, value),
            _ => value,
        })
    }

    fn compare_exchange(self, expected: Value<'m>, new: Value<'m>) -> Value<'m> {
        if !self.is_word() {
            return self.update(|old| self.b.select(self.b.eq(old, expected), new, old));
        }
        self.value_of(self.swap_word(self.ptr, self.bits_of(expected), self.bits_of(new)))
    }

    fn swap_word(self, ptr: Value<'m>, expected: Value<'m>, new: Value<'m>) -> Value<'m> {
        Native::CompareExchange(self.atomic).call(self.b, new.ty(), &[ptr, new, expected])
    }

    /// Replaces the value by `change` of it, and gives what it was.
    fn update(self, change: impl Fn(Value<'m>) -> Value<'m>) -> Value<'m> {
        let b = self.b;
        if self.is_unshared() {
            let old = self.load();
            b.store(self.ptr, change(old));
            return old;
        }
        let (ptr, word, shift) = self.word();
        let placed = |value| b.shl(b.convert_unsigned(self.bits_of(value), word), shift);
        let last = b.do_while(&[self.load_word(ptr, word, Ordering::Relaxed)], |seen| {
            let old = self.field(seen[0], shift);
            let new = match self.is_word() {
                true => self.bits_of(change(old)),
                false => b.or(b.xor(seen[0], placed(old)), placed(change(old))),
            };
            let found = self.swap_word(ptr, seen[0], new);
            (b.ne(found, seen[0]), vec![found])
        });
        self.field(last[0], shift)
    }
}
