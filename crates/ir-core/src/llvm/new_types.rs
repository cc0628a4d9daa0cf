//! Making the types that are not made from another: numbers, pointers and structs.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::c_string;
use crate::{Module, Type};

impl Module {
    pub(super) fn wrap_type(&self, raw: LLVMTypeRef) -> Type<'_> {
        Type { raw, module: self }
    }

    /// The result type of a function that returns nothing.
    pub fn void(&self) -> Type<'_> {
        // SAFETY: the context is live.
        self.wrap_type(unsafe { LLVMVoidTypeInContext(self.context) })
    }

    /// The integer type of so many bits.
    #[track_caller]
    pub fn int(&self, bits: u32) -> Type<'_> {
        let valid =
            self.require((1..=1 << 23).contains(&bits), "an integer's width is out of range");
        // SAFETY: the context is live and the width is in range.
        self.wrap_type(unsafe { LLVMIntTypeInContext(self.context, if valid { bits } else { 1 }) })
    }

    /// The IEEE float type of 16, 32 or 64 bits.
    #[track_caller]
    pub fn float(&self, bits: u32) -> Type<'_> {
        self.require(matches!(bits, 16 | 32 | 64), "a float has 16, 32 or 64 bits");
        // SAFETY: the context is live.
        self.wrap_type(unsafe {
            match bits {
                16 => LLVMHalfTypeInContext(self.context),
                64 => LLVMDoubleTypeInContext(self.context),
                _ => LLVMFloatTypeInContext(self.context),
            }
        })
    }

    /// The pointer type of address space 0.
    pub fn ptr(&self) -> Type<'_> {
        self.ptr_in(0_u32)
    }

    /// The pointer type of an address space.
    pub fn ptr_in(&self, space: impl Into<u32>) -> Type<'_> {
        // SAFETY: the context is live, and the number is cut to the 24 bits that LLVM keeps.
        self.wrap_type(unsafe { LLVMPointerTypeInContext(self.context, space.into() & 0xff_ffff) })
    }

    /// The unnamed struct of these fields.
    #[doc(alias = "type_struct")]
    #[track_caller]
    pub fn struct_type<'m>(&'m self, fields: &[Type<'m>]) -> Type<'m> {
        self.literal_struct(fields, false)
    }

    /// The unnamed struct of these fields, without padding.
    #[track_caller]
    pub fn packed_struct_type<'m>(&'m self, fields: &[Type<'m>]) -> Type<'m> {
        self.literal_struct(fields, true)
    }

    #[track_caller]
    fn literal_struct<'m>(&'m self, fields: &[Type<'m>], packed: bool) -> Type<'m> {
        let mut fields = self.member_types(fields);
        let (first, count) = (fields.as_mut_ptr(), fields.len() as u32);
        // SAFETY: the fields are live, sized types of this context.
        self.wrap_type(unsafe {
            LLVMStructTypeInContext(self.context, first, count, packed.into())
        })
    }

    /// A new struct type. A name that is taken gets a number added.
    #[track_caller]
    pub fn named_struct_type<'m>(&'m self, name: &str, fields: &[Type<'m>]) -> Type<'m> {
        self.named_struct(name, fields, false)
    }

    /// Like [`named_struct_type`](Self::named_struct_type), without padding.
    #[track_caller]
    pub fn named_packed_struct_type<'m>(&'m self, name: &str, fields: &[Type<'m>]) -> Type<'m> {
        self.named_struct(name, fields, true)
    }

    #[track_caller]
    fn named_struct<'m>(&'m self, name: &str, fields: &[Type<'m>], packed: bool) -> Type<'m> {
        let mut fields = self.member_types(fields);
        // SAFETY: the fields are live, sized types of this context.
        self.wrap_type(unsafe {
            let raw = LLVMStructCreateNamed(self.context, c_string(name).as_ptr());
            LLVMStructSetBody(raw, fields.as_mut_ptr(), fields.len() as u32, packed.into());
            raw
        })
    }

    /// The struct type of this name, if there is one.
    pub fn find_struct_type(&self, name: &str) -> Option<Type<'_>> {
        // SAFETY: the context is live.
        let raw = unsafe { LLVMGetTypeByName2(self.context, c_string(name).as_ptr()) };
        (!raw.is_null()).then(|| self.wrap_type(raw))
    }

    /// The SPIR-V opaque type `target("spirv.NAME", ...)`. With `ints`, `void` comes before them.
    pub(crate) fn spirv_type(&self, name: &str, ints: &[u32]) -> Type<'_> {
        let name = c_string(&format!("spirv.{name}"));
        let (mut void, mut ints) = (self.void().raw, ints.to_vec());
        let (types, count) = (u32::from(!ints.is_empty()), ints.len() as u32);
        // SAFETY: the counts match the arrays, and LLVM puts no demands on `spirv.` parameters.
        self.wrap_type(unsafe {
            LLVMTargetExtTypeInContext(
                self.context,
                name.as_ptr(),
                &mut void,
                types,
                ints.as_mut_ptr(),
                count,
            )
        })
    }

    /// The raw types, with `i8` for each that cannot be part of another type.
    #[track_caller]
    pub(super) fn member_types(&self, types: &[Type<'_>]) -> Vec<LLVMTypeRef> {
        let mut members = Vec::with_capacity(types.len());
        for ty in types {
            let fits = self.owns(ty.module) && self.require(ty.is_sized(), "a member has no size");
            members.push(if fits { ty.raw } else { self.i8().raw });
        }
        members
    }
}

macro_rules! shorthands {
    ($($name:ident = $make:ident($bits:literal),)*) => {
        impl Module {
            $(#[doc = concat!("The type `", stringify!($name), "`.")]
            pub fn $name(&self) -> Type<'_> {
                self.$make($bits)
            })*
        }
    };
}
shorthands! {
    i1 = int(1), i8 = int(8), i16 = int(16), i32 = int(32), i64 = int(64),
    f16 = float(16), f32 = float(32), f64 = float(64),
}
