//! Global variables, and what they share with functions.

use llvm_sys::comdat::LLVMSetComdat;
use llvm_sys::core::*;

use super::c_string;
use crate::{Linkage, Module, Type, Value};

/// A global variable. As a [`Value`], it is the variable's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global<'m>(pub(super) Value<'m>);
value_subclass!(Global);

impl Module {
    /// Adds an external variable of type `ty` in an address space, as yet without an initializer.
    #[track_caller]
    pub fn add_global<'m>(&'m self, name: &str, ty: Type<'m>, space: impl Into<u32>) -> Global<'m> {
        let fits = self.owns(ty.module) && self.require(ty.is_sized(), "a global has no size");
        let (ty, name) = (if fits { ty } else { self.i8() }, c_string(name));
        let space = space.into() & 0xff_ffff;
        // SAFETY: the module is live, and the type is a sized one of its context.
        Global(
            self.value(unsafe {
                LLVMAddGlobalInAddressSpace(self.raw, ty.raw, name.as_ptr(), space)
            }),
        )
    }

    /// Adds a private, read-only variable that holds the constant `value`.
    #[track_caller]
    pub fn add_constant<'m>(
        &'m self,
        name: &str,
        value: Value<'m>,
        space: impl Into<u32>,
    ) -> Global<'m> {
        let global = self.add_global(name, value.ty(), space);
        global.set_initializer(value);
        global.set_read_only(true);
        global.set_linkage(Linkage::Private);
        global
    }

    /// The global variable of this name.
    pub fn global(&self, name: &str) -> Option<Global<'_>> {
        // SAFETY: the module is live, and LLVM reads exactly the name's bytes.
        let raw =
            unsafe { LLVMGetNamedGlobalWithLength(self.raw, name.as_ptr().cast(), name.len()) };
        self.maybe_value(raw).map(Global)
    }
}

impl<'m> Global<'m> {
    /// The type of what the variable holds.
    pub fn value_type(self) -> Type<'m> {
        // SAFETY: the global is live.
        self.module.wrap_type(unsafe { LLVMGlobalGetValueType(self.raw) })
    }

    /// The first value, unless the variable is defined elsewhere.
    pub fn initializer(self) -> Option<Value<'m>> {
        // SAFETY: the global is live.
        self.module.maybe_value(unsafe { LLVMGetInitializer(self.raw) })
    }

    /// Sets the first value, a constant of the variable's type.
    #[track_caller]
    pub fn set_initializer(self, value: Value<'m>) {
        let fits = value.is_constant() && value.ty() == self.value_type();
        if self.module.require(fits, "an initializer must be a constant of the variable's type") {
            // SAFETY: the global is live, and the constant has its type, so its context.
            unsafe { LLVMSetInitializer(self.raw, value.raw) };
        }
    }

    /// Whether the variable is never written.
    pub fn is_read_only(self) -> bool {
        // SAFETY: the global is live.
        unsafe { LLVMIsGlobalConstant(self.raw) != 0 }
    }

    /// Says whether the variable is never written.
    pub fn set_read_only(self, read_only: bool) {
        // SAFETY: the global is live.
        unsafe { LLVMSetGlobalConstant(self.raw, read_only.into()) };
    }

    /// Whether each thread has a copy of its own.
    pub fn is_thread_local(self) -> bool {
        // SAFETY: the global is live.
        unsafe { LLVMIsThreadLocal(self.raw) != 0 }
    }

    /// The alignment in bytes: the one given, or else its type's.
    pub fn align(self) -> u32 {
        // SAFETY: the global is live.
        match unsafe { LLVMGetAlignment(self.raw) } {
            0 => self.value_type().align(),
            given => given,
        }
    }

    /// Sets the alignment in bytes, a power of two.
    #[track_caller]
    pub fn set_align(self, align: u32) {
        if self.module.require(align.is_power_of_two(), "an alignment is a power of two") {
            // SAFETY: the global is live, and the alignment is valid.
            unsafe { LLVMSetAlignment(self.raw, align) };
        }
    }

    /// Removes the variable's section, comdat and metadata, so that it is plain data.
    #[doc(hidden)]
    pub fn clear_placement(self) {
        // SAFETY: the global is live, LLVM copies the name, and null means no comdat.
        unsafe {
            LLVMSetSection(self.raw, c"".as_ptr());
            llvm_sys::comdat::LLVMSetComdat(self.raw, std::ptr::null_mut());
            LLVMGlobalClearMetadata(self.raw);
        }
    }

    /// Who can see the variable.
    pub fn linkage(self) -> Linkage {
        self.0.symbol_linkage()
    }

    /// Sets who can see the variable.
    pub fn set_linkage(self, linkage: Linkage) {
        self.0.set_symbol_linkage(linkage);
    }

    /// Takes the variable out of the module and frees its name. Remaining uses become poison.
    pub fn erase(self) {
        // SAFETY: the global is live, and null removes what a declaration may not have.
        unsafe {
            LLVMSetInitializer(self.raw, std::ptr::null_mut());
            LLVMSetComdat(self.raw, std::ptr::null_mut());
        }
        self.set_linkage(Linkage::External);
        self.0.park_symbol();
    }
}

impl Value<'_> {
    /// The section of the object file that a function or a global asks for, if it names one.
    pub fn section(self) -> Option<String> {
        // SAFETY: the value is a live function or global.
        let name = self.is_symbol().then(|| unsafe { LLVMGetSection(self.raw) })?;
        // SAFETY: a name that is not null is a C string, which the context keeps.
        let name = (!name.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(name) })?;
        (!name.is_empty()).then(|| name.to_string_lossy().into_owned())
    }

    pub(super) fn symbol_linkage(self) -> Linkage {
        assert!(self.is_symbol());
        // SAFETY: the value is a live function or global.
        Linkage::from_raw(unsafe { LLVMGetLinkage(self.raw) }).unwrap_or(Linkage::External)
    }

    pub(super) fn set_symbol_linkage(self, linkage: Linkage) {
        assert!(self.is_symbol());
        // SAFETY: the value is a live function or global.
        unsafe { LLVMSetLinkage(self.raw, linkage.raw()) };
    }

    pub(super) fn park_symbol(self) {
        self.set_name("");
        self.module.erased_symbols.borrow_mut().insert(self.raw);
    }
}
