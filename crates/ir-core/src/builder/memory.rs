//! Stack slots, addresses and accesses.

use super::{Builder, Operand};
use crate::{Access, Atomic, InstKind, Ordering, RmwOp, Type, Value};

impl<'m> Builder<'m> {
    /// A stack slot for a `ty`. It goes in the entry block, where LLVM can turn it into registers.
    #[doc(alias = "op_alloca")]
    #[track_caller]
    pub fn alloca(&self, ty: Type<'m>) -> Value<'m> {
        self.alloca_aligned(ty, ty.align())
    }

    /// Like [`alloca`](Self::alloca), at a multiple of `align` bytes.
    #[track_caller]
    pub fn alloca_aligned(&self, ty: Type<'m>, align: u32) -> Value<'m> {
        let entry = Builder::at_start(self.function().entry().unwrap_or_else(|| self.block()));
        entry.set_debug_loc(None);
        entry.emit(&InstKind::Alloca { ty, count: self.module.i32().const_int(1), align })
    }

    /// Reads a `ty` at `ptr`, which has that type's alignment.
    #[doc(alias = "op_load")]
    #[track_caller]
    pub fn load(&self, ty: Type<'m>, ptr: Value<'m>) -> Value<'m> {
        self.load_with(ty, ptr, Access::aligned(ty.align()))
    }

    /// Reads a `ty` at `ptr` in the given way.
    #[track_caller]
    pub fn load_with(&self, ty: Type<'m>, ptr: Value<'m>, access: Access) -> Value<'m> {
        self.emit(&InstKind::Load { ty, ptr, access })
    }

    /// Writes `value` at `ptr`, which has its type's alignment.
    #[doc(alias = "op_store")]
    #[track_caller]
    pub fn store(&self, ptr: Value<'m>, value: Value<'m>) {
        self.store_with(ptr, value, Access::aligned(value.ty().align()));
    }

    /// Writes `value` at `ptr` in the given way.
    #[track_caller]
    pub fn store_with(&self, ptr: Value<'m>, value: Value<'m>, access: Access) {
        self.emit(&InstKind::Store { ptr, value, access });
    }

    /// The address that `indices` select, taking `base` as an array of `source`.
    #[doc(alias = "GEP")]
    #[track_caller]
    pub fn gep(&self, source: Type<'m>, base: Value<'m>, indices: &[Value<'m>]) -> Value<'m> {
        self.emit(&InstKind::Gep { source, base, indices: indices.to_vec() })
    }

    /// The address of element `index`, which is signed, in an array of `element` at `base`.
    #[track_caller]
    pub fn element_ptr(
        &self,
        element: Type<'m>,
        base: Value<'m>,
        index: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        self.gep(element, base, &[self.coerce(index, self.module.i64())])
    }

    /// The address `bytes` after `base`.
    #[track_caller]
    pub fn offset_ptr(&self, base: Value<'m>, bytes: impl Into<Operand<'m>>) -> Value<'m> {
        self.element_ptr(self.module.i8(), base, bytes)
    }

    /// The address of a field of the struct `ty` at `base`.
    #[track_caller]
    pub fn field_ptr(&self, ty: Type<'m>, base: Value<'m>, field: u32) -> Value<'m> {
        let int = self.module.i32();
        self.gep(ty, base, &[int.zero(), int.const_int(field)])
    }

    /// Combines `value` into the memory at `ptr`, and gives what was there.
    #[track_caller]
    pub fn atomic_rmw(
        &self,
        op: RmwOp,
        ptr: Value<'m>,
        value: Value<'m>,
        atomic: Atomic,
    ) -> Value<'m> {
        self.emit(&InstKind::AtomicRmw { op, ptr, value, access: atomically(value, atomic) })
    }

    /// Writes `new` at `ptr` if `expected` is there. Gives the old value, and whether it was.
    #[track_caller]
    pub fn compare_exchange(
        &self,
        ptr: Value<'m>,
        expected: Value<'m>,
        new: Value<'m>,
        atomic: Atomic,
    ) -> (Value<'m>, Value<'m>) {
        let failure = match atomic.ordering {
            Ordering::Release => Ordering::Relaxed,
            Ordering::AcqRel => Ordering::Acquire,
            same => same,
        };
        let access = atomically(new, atomic);
        let both =
            self.emit(&InstKind::CmpXchg { ptr, expected, new, access, failure, weak: false });
        (self.extract(both, 0), self.extract(both, 1))
    }

    /// Copies `bytes` from `source` to `dest`, which do not overlap and are multiples of `align`.
    #[doc(alias = "op_memcpy")]
    #[track_caller]
    pub fn memcpy(
        &self,
        dest: Value<'m>,
        source: Value<'m>,
        bytes: impl Into<Operand<'m>>,
        align: u32,
    ) {
        let bytes = self.coerce(bytes, self.module.i64());
        let args = [dest, source, bytes, self.module.const_bool(false)];
        let call = self.intrinsic(
            "llvm.memcpy",
            &[dest.ty(), source.ty(), bytes.ty()],
            self.module.void(),
            &args,
        );
        self.promise_alignment(call, &[0, 1], align);
    }

    /// Fills `bytes` at `dest`, a multiple of `align`, with the `i8` `byte`.
    #[doc(alias = "op_memset")]
    #[track_caller]
    pub fn memset(
        &self,
        dest: Value<'m>,
        byte: impl Into<Operand<'m>>,
        bytes: impl Into<Operand<'m>>,
        align: u32,
    ) {
        let bytes = self.coerce(bytes, self.module.i64());
        let args =
            [dest, self.coerce(byte, self.module.i8()), bytes, self.module.const_bool(false)];
        let call =
            self.intrinsic("llvm.memset", &[dest.ty(), bytes.ty()], self.module.void(), &args);
        self.promise_alignment(call, &[0], align);
    }

    /// Reads the lanes that `mask` selects, and takes the others from `fallback`. `ptr` is the
    /// address of consecutive lanes, or a vector with each lane's address.
    #[track_caller]
    pub fn masked_load(
        &self,
        ptr: Value<'m>,
        mask: Value<'m>,
        fallback: Value<'m>,
        align: u32,
    ) -> Value<'m> {
        let name = if ptr.ty().is_vector() { "llvm.masked.gather" } else { "llvm.masked.load" };
        let call =
            self.intrinsic(name, &[fallback.ty(), ptr.ty()], fallback.ty(), &[ptr, mask, fallback]);
        self.promise_alignment(call, &[0], align);
        call
    }

    /// Writes the lanes that `mask` selects, lowest first. `ptr` is the address of consecutive
    /// lanes, or a vector with each lane's address.
    #[track_caller]
    pub fn masked_store(&self, ptr: Value<'m>, value: Value<'m>, mask: Value<'m>, align: u32) {
        let name = if ptr.ty().is_vector() { "llvm.masked.scatter" } else { "llvm.masked.store" };
        let call =
            self.intrinsic(name, &[value.ty(), ptr.ty()], self.module.void(), &[value, ptr, mask]);
        self.promise_alignment(call, &[1], align);
    }

    #[track_caller]
    fn promise_alignment(&self, call: Value<'m>, args: &[usize], align: u32) {
        if let Some(call) = call.as_inst()
            && self.module.require(align.is_power_of_two(), "an alignment is a power of two")
        {
            args.iter()
                .for_each(|&arg| call.attributes().of_param(arg).add_int("align", align.into()));
        }
    }
}

fn atomically(value: Value<'_>, atomic: Atomic) -> Access {
    let align = (value.ty().size() as u32).next_power_of_two();
    Access { align, volatile: false, atomic: Some(atomic) }
}
