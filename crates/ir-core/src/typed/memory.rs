//! Buffers and arrays.

use std::marker::PhantomData;
use std::ops::Deref;

use kernel_abi::ParamKind;

use super::{Int, IntoVal, KernelBuilder, Number, Operand, Scalar, Val};
use crate::{AddressSpace, Linkage, Op, Type, Value};

/// A buffer or an array that the kernel can read.
///
/// An index is any integer. One that is out of bounds is an error of a checked launch, and
/// undefined behaviour in an unchecked one.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'k, T> {
    pub(super) k: &'k KernelBuilder,
    base: Value<'k>,
    len: Len,
    element: PhantomData<T>,
}

#[derive(Clone, Copy, Debug)]
enum Len {
    Fixed(u64),
    OfParam(usize),
}

/// A buffer or an array that the kernel can read and write. It has all of [`Slice`]'s methods.
#[derive(Clone, Copy, Debug)]
pub struct SliceMut<'k, T>(Slice<'k, T>);

impl KernelBuilder {
    /// Declares a buffer in global memory that the kernel only reads.
    #[track_caller]
    pub fn buffer<T: Number>(&self, name: &str) -> Slice<'_, T> {
        self.buffer_param(name, AddressSpace::Global, true)
    }

    /// Declares a buffer in global memory that the kernel may write.
    #[track_caller]
    pub fn buffer_mut<T: Number>(&self, name: &str) -> SliceMut<'_, T> {
        SliceMut(self.buffer_param(name, AddressSpace::Global, false))
    }

    /// Declares a buffer in constant memory, which on a GPU is small, and fast when all work-items
    /// read the same element.
    #[track_caller]
    pub fn constant_buffer<T: Number>(&self, name: &str) -> Slice<'_, T> {
        self.buffer_param(name, AddressSpace::Constant, true)
    }

    /// Declares memory that each work-group shares, whose size the launch gives.
    #[track_caller]
    pub fn local_buffer<T: Number>(&self, name: &str) -> SliceMut<'_, T> {
        SliceMut(self.buffer_param(name, AddressSpace::Local, false))
    }

    /// An array that each work-group shares. Its elements start with unspecified values. `name` is
    /// for messages.
    #[track_caller]
    pub fn local_array<T: Number>(&self, name: &str, len: u32) -> SliceMut<'_, T> {
        let ty = T::ir_type(&self.module).array(len.into());
        SliceMut(Slice::fixed(self, self.variable(name, ty.undef(), AddressSpace::Local), ty))
    }

    /// An array that is each work-item's own, and is filled with zeros here.
    #[track_caller]
    pub fn private_array<T: Number>(&self, name: &str, len: u32) -> SliceMut<'_, T> {
        let (b, ty) = (self.builder(), T::ir_type(&self.module).array(len.into()));
        let base = b.alloca(ty);
        base.set_name(name);
        b.memset(base, 0, ty.size(), ty.align());
        SliceMut(Slice::fixed(self, base, ty))
    }

    /// A table that is compiled into the kernel.
    #[track_caller]
    pub fn constant_array<T: Number>(&self, name: &str, values: &[T]) -> Slice<'_, T> {
        let ty = T::ir_type(&self.module).array(values.len() as u64);
        let values: Vec<_> = values.iter().map(|value| value.constant(&self.module)).collect();
        let table = self.variable(name, ty.const_aggregate(&values), AddressSpace::Constant);
        Slice::fixed(self, table, ty)
    }

    fn variable<'k>(&'k self, name: &str, initial: Value<'k>, space: AddressSpace) -> Value<'k> {
        let name = format!("{}.{name}", self.signature.borrow().name);
        let global = self.module.add_global(&name, initial.ty(), space);
        global.set_initializer(initial);
        global.set_linkage(Linkage::Internal);
        global.set_read_only(space == AddressSpace::Constant);
        *global
    }

    #[track_caller]
    fn buffer_param<T: Number>(
        &self,
        name: &str,
        space: AddressSpace,
        read_only: bool,
    ) -> Slice<'_, T> {
        let kind = match space {
            AddressSpace::Local => ParamKind::Local(T::data_type()),
            _ => ParamKind::Buffer { element: T::data_type(), space, read_only },
        };
        let len = Len::OfParam(self.signature.borrow().params.len());
        let base = self.param(name, kind, self.module.ptr_in(space));
        Slice { k: self, base, len, element: PhantomData }
    }
}

impl<'k, T: Number> Slice<'k, T> {
    fn fixed(k: &'k KernelBuilder, base: Value<'k>, array: Type<'k>) -> Self {
        Self { k, base, len: Len::Fixed(array.member_count()), element: PhantomData }
    }

    /// The element at `index`.
    #[track_caller]
    pub fn load<I: Int + Scalar>(self, index: impl IntoVal<'k, I>) -> Val<'k, T> {
        let address = self.address(index);
        self.k.wrap(self.k.builder().load(T::ir_type(&self.k.module), address))
    }

    /// The number of elements, or `u32::MAX` if there are more.
    #[track_caller]
    pub fn len(self) -> Val<'k, u32> {
        self.len_u64().min(u64::from(u32::MAX)).cast()
    }

    /// The number of elements.
    #[track_caller]
    pub fn len_u64(self) -> Val<'k, u64> {
        let (k, module) = (self.k, &self.k.module);
        match self.len {
            Len::Fixed(len) => k.val(len),
            Len::OfParam(param) => {
                let b = k.builder();
                let bytes = b.op(Op::BufferBytes, &[b.coerce(param, module.i32())]);
                k.wrap(b.lshr(bytes, T::ir_type(module).size().trailing_zeros()))
            }
        }
    }

    /// Whether there are no elements.
    #[track_caller]
    pub fn is_empty(self) -> Val<'k, bool> {
        self.len_u64().eq(0)
    }

    /// The address of the element at `index`, for the [general builder](KernelBuilder::builder).
    #[track_caller]
    pub fn address<I: Int + Scalar>(self, index: impl IntoVal<'k, I>) -> Value<'k> {
        let index = self.k.val(index).cast::<i64>().value();
        self.k.builder().element_ptr(T::ir_type(&self.k.module), self.base, index)
    }

    /// The builder that the buffer or array belongs to.
    pub fn kernel(self) -> &'k KernelBuilder {
        self.k
    }
}

impl<'k, S: Scalar + Number> Slice<'k, S> {
    /// The `N` elements from `index` on, as a vector. They need no special alignment.
    #[doc(alias = "vload")]
    #[track_caller]
    pub fn load_vector<const N: usize>(self, index: Val<'k, impl Int + Scalar>) -> Val<'k, [S; N]> {
        let (address, b) = (self.address(index), self.k.builder());
        let element = S::ir_type(b.module());
        let load =
            |lane| Val::<S>::new(self.k, b.load(element, b.element_ptr(element, address, lane)));
        self.k.val(std::array::from_fn::<_, N, _>(load))
    }
}

impl<'k, T: Number> SliceMut<'k, T> {
    /// Writes the element at `index`.
    #[track_caller]
    pub fn store<I: Int + Scalar>(self, index: impl IntoVal<'k, I>, value: impl Operand<'k, T>) {
        let (address, value) = (self.address(index), value.operand(self.k).value());
        self.k.builder().store(address, value);
    }
}

impl<'k, S: Scalar + Number> SliceMut<'k, S> {
    /// Writes a vector's lanes to the elements from `index` on.
    #[doc(alias = "vstore")]
    #[track_caller]
    pub fn store_vector<const N: usize>(
        self,
        index: Val<'k, impl Int + Scalar>,
        vector: Val<'k, [S; N]>,
    ) {
        let (address, lanes, b) = (self.address(index), vector.lanes(), self.k.builder());
        for (lane, value) in lanes.into_iter().enumerate() {
            b.store(b.element_ptr(S::ir_type(b.module()), address, lane), value.value());
        }
    }
}

impl<'k, T> Deref for SliceMut<'k, T> {
    type Target = Slice<'k, T>;
    fn deref(&self) -> &Slice<'k, T> {
        &self.0
    }
}
