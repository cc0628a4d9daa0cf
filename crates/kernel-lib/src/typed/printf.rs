//! Printing from a kernel.

use ir_core::typed::{Number, Val};
use ir_core::{AddressSpace, KernelBuilder, Op, Value};

/// OpenCL's `printf`.
pub trait Printf: super::Sealed {
    /// Prints `args` by a C `format`, with `%v4hlf` and the like for vectors. A format that does
    /// not suit the arguments is an error of [`finish`](KernelBuilder::finish).
    ///
    /// ```
    /// use kernel_lib::typed::Printf;
    ///
    /// let k = ir_core::KernelBuilder::new("greet");
    /// k.printf("%s %u\n", &[&"work-item", &k.global_id(ir_core::Axis::X)]);
    /// k.finish()?;
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[track_caller]
    fn printf<'k>(&'k self, format: &str, args: &[&dyn Printable<'k>]);
}

impl Printf for KernelBuilder {
    fn printf<'k>(&'k self, format: &str, args: &[&dyn Printable<'k>]) {
        let mut values = vec![format.to_argument(self)];
        values.extend(args.iter().map(|arg| arg.to_argument(self)));
        self.builder().op(Op::Printf, &values);
    }
}

/// What [`Printf::printf`] can print: a value or a string.
pub trait Printable<'k> {
    /// The argument in the kernel form.
    fn to_argument(&self, k: &'k KernelBuilder) -> Value<'k>;
}

impl<'k, T: Number> Printable<'k> for Val<'k, T> {
    fn to_argument(&self, k: &'k KernelBuilder) -> Value<'k> {
        // As in C, a narrow scalar integer is passed as an `int`.
        let is_narrow = T::LANES == 1 && self.value().ty().is_int() && size_of::<T>() < 4;
        if is_narrow { self.cast::<i32>().value() } else { k.val(*self).value() }
    }
}

impl<'k> Printable<'k> for &str {
    fn to_argument(&self, k: &'k KernelBuilder) -> Value<'k> {
        let text = k.module().const_bytes(&[self.as_bytes(), &[0]].concat());
        *k.module().add_constant(".str", text, AddressSpace::Constant)
    }
}
