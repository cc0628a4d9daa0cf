//! Atomic operations on the elements of buffers and arrays.

use std::marker::PhantomData;

use super::data::is_unsigned;
use super::{Int, IntoVal, KernelBuilder, Number, Scalar, SliceMut, Val};
use crate::{Access, AddressSpace, Atomic, InstKind, Ordering, RmwOp, Scope, Value};

/// An integer or a float of 32 or 64 bits.
pub trait AtomicScalar: Scalar + Number {}
impl AtomicScalar for i32 {}
impl AtomicScalar for u32 {}
impl AtomicScalar for i64 {}
impl AtomicScalar for u64 {}
impl AtomicScalar for f32 {}
impl AtomicScalar for f64 {}

/// One element, for atomic operations. Each update gives the value that was there before.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct AtomicRef<'k, T> {
    k: &'k KernelBuilder,
    address: Value<'k>,
    atomic: Atomic,
    element: PhantomData<T>,
}

impl<'k, T: AtomicScalar> SliceMut<'k, T> {
    /// The element at `index`, for relaxed atomic operations among all who share its memory.
    ///
    /// ```
    /// # let k = ir_core::KernelBuilder::new("histogram");
    /// let (bytes, counts) = (k.buffer::<u8>("bytes"), k.buffer_mut::<u32>("counts"));
    /// counts.atomic(bytes.load(k.global_id(ir_core::Axis::X))).fetch_add(1);
    /// # k.finish()?;
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[track_caller]
    pub fn atomic<I: Int + Scalar>(self, index: impl IntoVal<'k, I>) -> AtomicRef<'k, T> {
        let address = self.address(index);
        let is_local = address.ty().address_space() == Some(AddressSpace::Local.into());
        let scope = if is_local { Scope::WorkGroup } else { Scope::Device };
        let atomic = Atomic { ordering: Ordering::Relaxed, scope };
        AtomicRef { k: self.k, address, atomic, element: PhantomData }
    }
}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident = $signed:ident / $unsigned:ident / $float:ident;)*) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name(self, value: impl IntoVal<'k, T>) -> Val<'k, T> {
            let int = if is_unsigned::<T>() { RmwOp::$unsigned } else { RmwOp::$signed };
            self.update(if T::TYPE.is_float() { RmwOp::$float } else { int }, value)
        })*
    };
}

impl<'k, T: AtomicScalar> AtomicRef<'k, T> {
    /// The same element, with operations that order other accesses in this way.
    pub fn ordering(self, ordering: Ordering) -> Self {
        Self { atomic: Atomic { ordering, ..self.atomic }, ..self }
    }

    /// The same element, with operations that are atomic only within `scope`.
    pub fn scope(self, scope: Scope) -> Self {
        Self { atomic: Atomic { scope, ..self.atomic }, ..self }
    }

    /// Reads it.
    #[track_caller]
    pub fn load(self) -> Val<'k, T> {
        let access = self.access_without(Ordering::Release, "a load cannot release");
        self.k.wrap(self.k.builder().load_with(T::ir_type(&self.k.module), self.address, access))
    }

    /// Writes it.
    #[track_caller]
    pub fn store(self, value: impl IntoVal<'k, T>) {
        let access = self.access_without(Ordering::Acquire, "a store cannot acquire");
        let value = self.k.val(value).value();
        self.k.builder().store_with(self.address, value, access);
    }

    updates! {
        /// Replaces it.
        swap = Exchange / Exchange / Exchange;
        /// Adds to it.
        fetch_add = Add / Add / FAdd;
        /// Subtracts from it.
        fetch_sub = Sub / Sub / FSub;
        /// Keeps the lesser value.
        fetch_min = SMin / UMin / FMin;
        /// Keeps the greater value.
        fetch_max = SMax / UMax / FMax;
    }

    /// Writes `new` if the element has the bits of `current`. Gives what was there, and whether it
    /// was replaced.
    #[track_caller]
    pub fn compare_exchange(
        self,
        current: impl IntoVal<'k, T>,
        new: impl IntoVal<'k, T>,
    ) -> (Val<'k, T>, Val<'k, bool>) {
        let (k, ty) = (self.k, T::ir_type(&self.k.module));
        let (current, new, b) = (k.val(current).value(), k.val(new).value(), k.builder());
        let [current, new] = [current, new].map(|value| b.bitcast(value, ty.as_int()));
        let (old, replaced) = b.compare_exchange(self.address, current, new, self.atomic);
        (k.wrap(b.bitcast(old, ty)), k.wrap(replaced))
    }

    #[track_caller]
    fn update(self, op: RmwOp, value: impl IntoVal<'k, T>) -> Val<'k, T> {
        self.k.val(value).map(|b, value| b.atomic_rmw(op, self.address, value, self.atomic))
    }

    #[track_caller]
    fn access_without(self, impossible: Ordering, message: &str) -> Access {
        let possible = ![impossible, Ordering::AcqRel].contains(&self.atomic.ordering);
        self.k.module.require(possible, message);
        Access { atomic: Some(self.atomic), ..Access::aligned(T::TYPE.size() as u32) }
    }
}

impl<'k, T: AtomicScalar + Int> AtomicRef<'k, T> {
    /// Keeps the bits that `value` has too.
    #[track_caller]
    pub fn fetch_and(self, value: impl IntoVal<'k, T>) -> Val<'k, T> {
        self.update(RmwOp::And, value)
    }

    /// Sets the bits that `value` has.
    #[track_caller]
    pub fn fetch_or(self, value: impl IntoVal<'k, T>) -> Val<'k, T> {
        self.update(RmwOp::Or, value)
    }

    /// Flips the bits that `value` has.
    #[track_caller]
    pub fn fetch_xor(self, value: impl IntoVal<'k, T>) -> Val<'k, T> {
        self.update(RmwOp::Xor, value)
    }
}

impl KernelBuilder {
    /// Orders the memory accesses around it, as seen from within `scope`. It waits for nobody.
    #[doc(alias = "mem_fence")]
    #[track_caller]
    pub fn fence(&self, ordering: Ordering, scope: Scope) {
        if !matches!(ordering, Ordering::Unordered | Ordering::Relaxed) {
            self.builder().emit(&InstKind::Fence(Atomic { ordering, scope }));
        }
    }
}
