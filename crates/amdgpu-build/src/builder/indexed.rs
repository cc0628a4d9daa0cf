//! Loads and stores of array elements.

use ir_core::{Operand, Type, Value};

use super::AmdBuilder;

/// Whether the lanes of a wave agree on an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uniformity {
    /// They may differ.
    Divergent,
    /// They agree, even if LLVM cannot prove it. The first active lane's index is used.
    Uniform,
}

impl<'m> AmdBuilder<'m> {
    /// The address of element `index` in the array of `element`s at `base`.
    #[doc(alias = "ac_build_gep0")]
    #[track_caller]
    pub fn indexed_ptr(
        &self,
        element: Type<'m>,
        base: Value<'m>,
        index: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        self.gep(element, base, &[self.coerce(index, self.module().i32())])
    }

    /// Writes element `index` of the array at `base`.
    #[doc(alias = "ac_build_indexed_store")]
    #[track_caller]
    pub fn indexed_store(&self, base: Value<'m>, index: impl Into<Operand<'m>>, value: Value<'m>) {
        self.store(self.indexed_ptr(value.ty(), base, index), value);
    }

    /// Reads element `index` of the array at `base`. A uniform index into constant memory, which
    /// is address space 4, makes a scalar load.
    #[doc(alias = "ac_build_indexed_load")]
    #[track_caller]
    pub fn indexed_load(
        &self,
        element: Type<'m>,
        base: Value<'m>,
        index: impl Into<Operand<'m>>,
        uniformity: Uniformity,
    ) -> Value<'m> {
        let mut index = self.coerce(index, self.module().i32());
        if uniformity == Uniformity::Uniform && !index.is_constant() {
            index = self.read_first_lane(index);
        }
        self.load(element, self.indexed_ptr(element, base, index))
    }

    /// Reads, at a uniform index, an element that does not change while the shader runs, such as a
    /// descriptor. It is a scalar load, and may be moved across any store.
    #[doc(alias = "ac_build_indexed_load_const")]
    #[track_caller]
    pub fn constant_load(
        &self,
        element: Type<'m>,
        base: Value<'m>,
        index: impl Into<Operand<'m>>,
    ) -> Value<'m> {
        let value = self.indexed_load(element, base, index, Uniformity::Uniform);
        if let Some(load) = value.as_inst() {
            load.set_metadata("invariant.load", &[]);
        }
        value
    }
}
