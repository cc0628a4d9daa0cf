//! Typed handles on compiled functions, and the Rust types that they can have.

use std::fmt;
use std::marker::PhantomData;

use ir_core::shading::InternedStr;

use super::{AbiKind, Code};

/// A compiled function whose IR type matches `F`, such as `fn(*mut f32, i32) -> f32`. It keeps its
/// code in memory. [`Code::function`] makes one.
pub struct JitFunction<F> {
    address: usize,
    code: Code,
    signature: PhantomData<fn() -> F>,
}

impl<F> JitFunction<F> {
    pub(super) fn new(code: Code, address: usize) -> Self {
        Self { address, code, signature: PhantomData }
    }

    /// The function's address, which is valid while its code lives.
    pub fn address(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.address)
    }

    /// The code that the function is part of.
    pub fn code(&self) -> &Code {
        &self.code
    }
}

impl<F> Clone for JitFunction<F> {
    fn clone(&self) -> Self {
        Self::new(self.code.clone(), self.address)
    }
}

impl<F> fmt::Debug for JitFunction<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:#x}", std::any::type_name::<F>(), self.address)
    }
}

/// A Rust type that can be a parameter or the result of a compiled or a host function. Structs and
/// vectors go by pointer, since IR and Rust do not agree on how to pass them by value.
///
/// # Safety
/// The type has the C ABI that [`KIND`](Self::KIND) describes.
pub unsafe trait AbiType {
    /// How it is passed.
    const KIND: AbiKind;
}

macro_rules! abi_types {
    ($($(#[generic $param:ident])? $ty:ty => $kind:expr,)*) => {
        // SAFETY: each kind describes its type.
        $(unsafe impl$(<$param>)? AbiType for $ty {
            const KIND: AbiKind = { use AbiKind::*; $kind };
        })*
    };
}
abi_types! {
    () => Void, bool => Bool, f32 => Float(32), f64 => Float(64),
    i8 => Signed(8), i16 => Signed(16), i32 => Signed(32), i64 => Signed(64), isize => Signed(64),
    u8 => Unsigned(8), u16 => Unsigned(16), u32 => Unsigned(32), u64 => Unsigned(64),
    usize => Unsigned(64), InternedStr => Pointer,
    #[generic T] *const T => Pointer,
    #[generic T] *mut T => Pointer,
}

mod sealed {
    #[allow(unnameable_types, unreachable_pub)]
    pub trait Sealed {}
}

/// A function pointer type of up to twelve parameters, each an [`AbiType`].
pub trait FnSignature: sealed::Sealed {
    /// How each parameter is passed.
    const PARAMS: &'static [AbiKind];
    /// How the result is passed.
    const RESULT: AbiKind;
}

/// A pointer to an `extern "C"` function, or to an `extern "C-unwind"` one, whose panics pass
/// through compiled code. Write `name as extern "C" fn(_, _) -> _` to get one.
pub trait HostFunction: FnSignature {
    /// The function's address.
    fn address(self) -> *const u8;
}

macro_rules! signature {
    ($pointer:ty; $($param:ident)*) => {
        impl<R: AbiType, $($param: AbiType),*> sealed::Sealed for $pointer {}
        impl<R: AbiType, $($param: AbiType),*> FnSignature for $pointer {
            const PARAMS: &'static [AbiKind] = &[$($param::KIND),*];
            const RESULT: AbiKind = R::KIND;
        }
    };
}

macro_rules! host_function {
    ($pointer:ty; $($param:ident)*) => {
        signature!($pointer; $($param)*);
        impl<R: AbiType, $($param: AbiType),*> HostFunction for $pointer {
            fn address(self) -> *const u8 {
                self as *const u8
            }
        }
    };
}

/// Implements everything for this many parameters, and for each smaller number.
macro_rules! arities {
    () => { arity!(); };
    ($first:ident: $First:ident $(, $arg:ident: $param:ident)*) => {
        arity!($first: $First $(, $arg: $param)*);
        arities!($($arg: $param),*);
    };
}

macro_rules! arity {
    ($($arg:ident: $param:ident),*) => {
        signature!(fn($($param),*) -> R; $($param)*);
        host_function!(extern "C" fn($($param),*) -> R; $($param)*);
        host_function!(unsafe extern "C" fn($($param),*) -> R; $($param)*);
        host_function!(extern "C-unwind" fn($($param),*) -> R; $($param)*);
        host_function!(unsafe extern "C-unwind" fn($($param),*) -> R; $($param)*);

        impl<R: AbiType, $($param: AbiType),*> JitFunction<fn($($param),*) -> R> {
            /// Calls the function.
            ///
            /// # Safety
            /// Its code has no undefined behaviour for these arguments.
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn call(&self, $($arg: $param),*) -> R {
                // SAFETY: the code is loaded, and its type was checked against this one.
                unsafe {
                    let function: unsafe extern "C-unwind" fn($($param),*) -> R =
                        std::mem::transmute(self.address());
                    function($($arg),*)
                }
            }
        }
    };
}
arities!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K, l: L);
