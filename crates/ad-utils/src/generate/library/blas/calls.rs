//! Emits calls in the convention of the call that is being differentiated.

use ir_core::{Builder, Type, Value};

use super::arrays::{Array, Form};
use crate::generate::library::{allocate, either, free};
use crate::library::Symbol;
use crate::library::blas::{Call, Convention, Flag};
use crate::runtime::{abort_if, call_c};

/// The library that a call goes to, and a place to emit more calls of it.
pub(super) struct Blas<'a, 'm> {
    pub(super) b: &'a Builder<'m>,
    pub(super) call: Call,
    pub(super) symbol: &'a Symbol,
    pub(super) float: Type<'m>,
    /// The type of a size that is passed by value.
    pub(super) size: Type<'m>,
    pub(super) row_major: Value<'m>,
    /// cuBLAS's handle. With one, arrays are in device memory.
    pub(super) handle: Option<Value<'m>>,
}

#[derive(Clone, Copy)]
pub(super) enum Arg<'m> {
    /// A flag, and whether it holds.
    Flag(Flag, Value<'m>),
    Int(Value<'m>),
    Scalar(Value<'m>),
    /// An array, with its stride.
    Array(Array<'m>),
}

impl<'m> From<Array<'m>> for Arg<'m> {
    fn from(array: Array<'m>) -> Self {
        Self::Array(array)
    }
}

/// What is passed for a flag that does not hold, and for one that does.
fn spellings(convention: Convention, flag: Flag) -> [u8; 2] {
    let (letters, cblas, cublas) = match flag {
        Flag::RowMajor => return [102, 101],
        Flag::Left => (b"RL", [142, 141], [1, 0]),
        Flag::Lower | Flag::Part => (b"UL", [121, 122], [1, 0]),
        Flag::Transposed | Flag::TransposedB => (b"NT", [111, 112], [0, 1]),
        Flag::Unit => (b"NU", [131, 132], [0, 1]),
    };
    match convention {
        Convention::Fortran | Convention::Lapacke => *letters,
        Convention::Cblas => cblas,
        Convention::Cublas => cublas,
    }
}

/// Whether the argument `value` says that `flag` does not hold, and whether it says that it does.
#[doc(alias("is_left", "is_lower", "is_nonunit", "is_normal"))]
pub(super) fn decode<'m>(
    b: &Builder<'m>,
    convention: Convention,
    flag: Flag,
    value: Value<'m>,
) -> [Value<'m>; 2] {
    let is_letter =
        matches!(convention, Convention::Fortran | Convention::Lapacke) && flag != Flag::RowMajor;
    let value = if is_letter { b.and(value, 0x5f) } else { value };
    let is = |spelling: u8| b.eq(value, value.ty().const_int(spelling));
    let [no, yes] = spellings(convention, flag);
    // The conjugate transpose of a real matrix is its transpose.
    let conjugate = if is_letter { b'C' } else { yes + 1 };
    match flag {
        Flag::Transposed | Flag::TransposedB => [is(no), b.or(is(yes), is(conjugate))],
        _ => [is(no), is(yes)],
    }
}

impl<'m> Blas<'_, 'm> {
    pub(super) fn int(&self, value: i64) -> Value<'m> {
        self.b.module().i64().const_int(value)
    }

    pub(super) fn real(&self, value: f64) -> Value<'m> {
        self.float.const_float(value)
    }

    /// The flag with which a routine uses the transpose of what it would use with `transposed`.
    #[doc(alias = "transpose")]
    pub(super) fn flipped(&self, transposed: Value<'m>) -> Value<'m> {
        self.b.not(transposed)
    }

    /// Calls a routine that gives no result.
    pub(super) fn call(&self, routine: &str, args: &[Arg<'m>]) {
        self.emit(routine, self.b.module().void(), self.lower(args), args);
    }

    pub(super) fn dot(&self, x: Array<'m>, y: Array<'m>) -> Value<'m> {
        let args = [Arg::Int(x.rows), x.into(), y.into()];
        let mut values = self.lower(&args);
        let place = self.handle.map(|_| self.b.alloca(self.float));
        values.extend(place);
        let result = self.emit("dot", self.float, values, &args);
        place.map_or(result, |place| self.b.load(self.float, place))
    }

    fn emit(
        &self,
        routine: &str,
        result: Type<'m>,
        mut values: Vec<Value<'m>>,
        args: &[Arg<'m>],
    ) -> Value<'m> {
        let (module, name) = (self.b.module(), self.call.sibling(routine));
        let declared = module.function(&self.symbol.sibling(&name));
        if self.call.convention == Convention::Fortran {
            // Each letter's length comes last, unless the module's own declaration goes without.
            let letters = args.iter().filter(|arg| matches!(arg, Arg::Flag(..))).count();
            let lengths = declared.map_or(vec![self.int(1); letters], |function| {
                function.params().iter().skip(values.len()).map(|p| p.ty().const_int(1)).collect()
            });
            values.extend(lengths);
        }
        if self.handle.is_some() {
            return self.check(self.symbol.call(self.b, &name, module.i32(), &values), &name);
        }
        let result = declared.filter(|_| result.is_void()).map_or(result, |f| f.result_type());
        self.symbol.call(self.b, &name, result, &values)
    }

    /// The arguments as the library's convention passes them.
    #[doc(alias("to_blas_callconv", "to_blas_fp_callconv"))]
    fn lower(&self, args: &[Arg<'m>]) -> Vec<Value<'m>> {
        let (b, module) = (self.b, self.b.module());
        let convention = match self.call.convention {
            Convention::Lapacke => Convention::Cblas,
            own => own,
        };
        let is_fortran = convention == Convention::Fortran;
        let by_reference = |value: Value<'m>| {
            let place = b.alloca(value.ty());
            b.store(place, value);
            place
        };
        // A library with 32-bit integers finds its own in the low half of a 64-bit one.
        let int = |value| {
            if is_fortran { by_reference(value) } else { b.convert_signed(value, self.size) }
        };
        let flag = |flag, holds| {
            let ty = if is_fortran { module.i8() } else { module.i32() };
            let [no, yes] = spellings(convention, flag).map(|spelling| ty.const_int(spelling));
            if is_fortran {
                by_reference(b.select(holds, yes, no))
            } else {
                b.select(holds, yes, no)
            }
        };
        let has_matrix =
            args.iter().any(|arg| matches!(arg, Arg::Array(array) if array.form != Form::Vector));
        let mut values = Vec::from_iter(self.handle);
        values.extend(
            (has_matrix && convention == Convention::Cblas)
                .then(|| flag(Flag::RowMajor, self.row_major)),
        );
        for &arg in args {
            match arg {
                Arg::Flag(which, holds) => values.push(flag(which, holds)),
                Arg::Int(value) => values.push(int(value)),
                Arg::Scalar(value) if convention == Convention::Cblas => values.push(value),
                Arg::Scalar(value) => values.push(by_reference(value)),
                Arg::Array(array) if array.form == Form::Packed => values.push(array.pointer),
                Arg::Array(array) => values.extend([array.pointer, int(array.stride)]),
            }
        }
        values
    }

    /// Aborts unless the status that one of CUDA's functions gave is a success.
    fn check(&self, status: Value<'m>, name: &str) -> Value<'m> {
        abort_if(self.b, self.b.ne(status, 0), &format!("`{name}` failed"));
        status
    }

    fn cuda(&self, name: &str, args: &[Value<'m>]) {
        self.check(call_c(self.b, name, self.b.module().i32(), args), name);
    }

    /// The value that one of CUDA's functions writes through the pointer that it is given.
    fn fetch(&self, ty: Type<'m>, call: impl FnOnce(Value<'m>)) -> Value<'m> {
        let place = self.b.alloca(ty);
        call(place);
        self.b.load(ty, place)
    }

    /// The rules read `alpha`, `beta` and results on the host.
    pub(super) fn require_host_scalars(b: &Builder<'m>, handle: Value<'m>) {
        let (int, place) = (b.module().i32(), b.alloca(b.module().i32()));
        b.store(place, int.zero());
        call_c(b, "cublasGetPointerMode_v2", int, &[handle, place]);
        abort_if(
            b,
            b.ne(b.load(int, place), 0),
            "cuBLAS calls have rules only in the host's pointer mode",
        );
    }

    /// `count` zeros, where the library can reach them.
    pub(super) fn allocate(&self, count: Value<'m>) -> Value<'m> {
        if self.handle.is_none() {
            return allocate(self.b, count, self.float.size());
        }
        let bytes = self.b.mul(self.b.max(count, 1), self.float.size());
        let block =
            self.fetch(self.b.module().ptr(), |place| self.cuda("cudaMalloc", &[place, bytes]));
        self.fill_with_zeros(block, count, self.int(1));
        block
    }

    pub(super) fn release(&self, block: Value<'m>) {
        if self.handle.is_some() { self.cuda("cudaFree", &[block]) } else { free(self.b, block) }
    }

    /// Clears `count` elements that are `step` apart.
    pub(super) fn fill_with_zeros(&self, start: Value<'m>, count: Value<'m>, step: Value<'m>) {
        let (b, size, module) = (self.b, self.int(self.float.size() as i64), self.b.module());
        let (is_dense, bytes) = (b.eq(step, 1), b.mul(count, size));
        let Some(handle) = self.handle else {
            let clear =
                |at| b.store(b.element_ptr(self.float, start, b.mul(at, step)), self.float.zero());
            return either(
                b,
                is_dense,
                || b.memset(start, 0, bytes, 1),
                || b.for_range(0, count, clear),
            );
        };
        b.when(b.gt(count, 0), || {
            let stream =
                self.fetch(module.ptr(), |place| self.cuda("cublasGetStream_v2", &[handle, place]));
            let (pitch, width) =
                (b.select(is_dense, bytes, b.mul(step, size)), b.select(is_dense, bytes, size));
            let height = b.select(is_dense, 1, count);
            self.cuda(
                "cudaMemset2DAsync",
                &[start, pitch, module.i32().zero(), width, height, stream],
            );
        });
    }

    /// Lets `change` rewrite a compact vector, through the address of its elements on the host.
    pub(super) fn on_host(&self, vector: Array<'m>, change: impl FnOnce(Value<'m>)) {
        const TO_DEVICE: i32 = 1;
        const TO_HOST: i32 = 2;
        let (b, module) = (self.b, self.b.module());
        let Some(handle) = self.handle else { return change(vector.pointer) };
        let (copy, bytes) =
            (allocate(b, vector.rows, self.float.size()), b.mul(vector.rows, self.float.size()));
        let stream =
            self.fetch(module.ptr(), |place| self.cuda("cublasGetStream_v2", &[handle, place]));
        let transfer = |to, from, direction: i32| {
            self.cuda(
                "cudaMemcpyAsync",
                &[to, from, bytes, module.i32().const_int(direction), stream],
            );
            self.cuda("cudaStreamSynchronize", &[stream]);
        };
        transfer(copy, vector.pointer, TO_HOST);
        change(copy);
        transfer(vector.pointer, copy, TO_DEVICE);
        free(b, copy);
    }
}
