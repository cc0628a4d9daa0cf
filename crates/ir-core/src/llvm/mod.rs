//! The only code of this crate that calls LLVM.
//!
//! Its `SAFETY` notes lean on one invariant: **a handle is live**. It points into the context of
//! the [`Module`](module::Module) that it borrows, at an object of the class that its Rust type
//! names, and nothing reachable through `&Module` frees such an object. Erasing only detaches and
//! parks; the parked objects are freed through `&mut Module`, when no handle can exist.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};

/// Gives a handle with a `raw` pointer equality and hashing by identity.
macro_rules! identity {
    ($handle:ident) => {
        impl PartialEq for $handle<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.raw == other.raw
            }
        }
        impl Eq for $handle<'_> {}
        impl std::hash::Hash for $handle<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                // The low bits of an address are all zero, which would crowd a hash table.
                state.write_usize(self.raw.addr() >> 3);
            }
        }
    };
}

/// Makes a newtype of `Value` usable wherever a value is.
macro_rules! value_subclass {
    ($handle:ident) => {
        impl<'m> std::ops::Deref for $handle<'m> {
            type Target = Value<'m>;
            fn deref(&self) -> &Value<'m> {
                &self.0
            }
        }
        impl<'m> From<$handle<'m>> for Value<'m> {
            fn from(handle: $handle<'m>) -> Self {
                handle.0
            }
        }
        impl std::fmt::Display for $handle<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

mod annotations;
pub(crate) mod attributes;
pub(crate) mod block;
pub(crate) mod clock;
mod constants;
pub(crate) mod debug;
pub(crate) mod debug_unit;
mod decode;
pub(crate) mod emit;
mod foreign;
pub(crate) mod function;
pub(crate) mod global;
mod guard;
pub(crate) mod inst;
mod lazy_link;
mod machine;
pub(crate) mod metadata;
pub(crate) mod module;
mod new_types;
pub(crate) mod opcodes;
pub(crate) mod producer;
pub(crate) mod serialize;
pub(crate) mod target;
mod type_check;
pub(crate) mod types;
pub(crate) mod value;

/// `text` up to its first NUL, for the functions that take a C string.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies `len` bytes of text that LLVM owns.
///
/// # Safety
/// `text` is null or points at `len` readable bytes.
unsafe fn copy_text(text: *const c_char, len: usize) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for the bytes.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text.cast(), len) }).into_owned()
}

/// Copies and frees a message that LLVM allocated.
///
/// # Safety
/// `message` is null or came from a function whose result `LLVMDisposeMessage` frees.
unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller hands over a C string, which is not used after it is freed.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        llvm_sys::core::LLVMDisposeMessage(message);
        text
    }
}

/// Collects one of LLVM's linked lists, so that the caller may edit it while walking the copy.
fn collect<T, H>(
    first: *mut T,
    next: impl Fn(*mut T) -> *mut T,
    wrap: impl Fn(*mut T) -> H,
) -> Vec<H> {
    let present = |raw: *mut T| (!raw.is_null()).then_some(raw);
    std::iter::successors(present(first), |&raw| present(next(raw))).map(wrap).collect()
}
