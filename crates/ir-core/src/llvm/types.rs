//! Types, and their sizes under the module's layout.

use std::ffi::CStr;
use std::fmt;

use llvm_sys::LLVMTypeKind::*;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;

use super::{c_string, take_message};
use crate::Module;

/// An LLVM type. Equal types are one object, so comparing them is cheap. It prints as
/// LLVM spells it.
#[doc(alias("llvm_typename", "llvm_typenameof"))]
#[derive(Clone, Copy)]
pub struct Type<'m> {
    pub(super) raw: LLVMTypeRef,
    pub(crate) module: &'m Module,
}
identity!(Type);

/// What a [`Type`] is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's description covers its fields")]
pub enum TypeKind<'m> {
    /// No value.
    Void,
    /// An integer of so many bits.
    Int(u32),
    /// An IEEE float of 16, 32 or 64 bits.
    Float(u32),
    /// A pointer into the address space of this number.
    Pointer(u32),
    /// A SIMD vector of `lanes` values of `element`.
    Vector { element: Type<'m>, lanes: u32 },
    /// An array of `len` values of `element`.
    Array { element: Type<'m>, len: u64 },
    /// A struct of `fields`, without padding if `packed`.
    Struct { fields: Vec<Type<'m>>, packed: bool },
    /// A function from `params`, and further arguments if `variadic`, to `result`.
    Function { result: Type<'m>, params: Vec<Type<'m>>, variadic: bool },
    /// An opaque type, such as an image, with its `name` and its integer parameters `ints`.
    Target { name: String, ints: Vec<u32> },
    /// Anything else: labels, metadata, tokens, scalable vectors and the rarer floats.
    Other,
}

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
    fn member_types(&self, types: &[Type<'_>]) -> Vec<LLVMTypeRef> {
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

impl<'m> Type<'m> {
    /// The module that the type belongs to.
    pub fn module(self) -> &'m Module {
        self.module
    }

    /// What the type is made of.
    pub fn kind(self) -> TypeKind<'m> {
        let (raw, wrap) = (self.raw, |raw| self.module.wrap_type(raw));
        // SAFETY: the type is live, and each arm asks only what its kind can answer.
        unsafe {
            match LLVMGetTypeKind(raw) {
                LLVMVoidTypeKind => TypeKind::Void,
                LLVMIntegerTypeKind => TypeKind::Int(LLVMGetIntTypeWidth(raw)),
                LLVMHalfTypeKind => TypeKind::Float(16),
                LLVMFloatTypeKind => TypeKind::Float(32),
                LLVMDoubleTypeKind => TypeKind::Float(64),
                LLVMPointerTypeKind => TypeKind::Pointer(LLVMGetPointerAddressSpace(raw)),
                LLVMVectorTypeKind => TypeKind::Vector {
                    element: wrap(LLVMGetElementType(raw)),
                    lanes: LLVMGetVectorSize(raw),
                },
                LLVMArrayTypeKind => TypeKind::Array {
                    element: wrap(LLVMGetElementType(raw)),
                    len: LLVMGetArrayLength2(raw),
                },
                LLVMStructTypeKind => TypeKind::Struct {
                    fields: (0..LLVMCountStructElementTypes(raw))
                        .map(|index| wrap(LLVMStructGetTypeAtIndex(raw, index)))
                        .collect(),
                    packed: LLVMIsPackedStruct(raw) != 0,
                },
                LLVMFunctionTypeKind => {
                    let mut params = vec![raw; LLVMCountParamTypes(raw) as usize];
                    LLVMGetParamTypes(raw, params.as_mut_ptr());
                    TypeKind::Function {
                        result: wrap(LLVMGetReturnType(raw)),
                        params: params.into_iter().map(wrap).collect(),
                        variadic: LLVMIsFunctionVarArg(raw) != 0,
                    }
                }
                LLVMTargetExtTypeKind => TypeKind::Target {
                    name: CStr::from_ptr(LLVMGetTargetExtTypeName(raw)).to_string_lossy().into(),
                    ints: (0..LLVMGetTargetExtTypeNumIntParams(raw))
                        .map(|index| LLVMGetTargetExtTypeIntParam(raw, index))
                        .collect(),
                },
                _ => TypeKind::Other,
            }
        }
    }

    fn tag(self) -> llvm_sys::LLVMTypeKind {
        // SAFETY: the type is live.
        unsafe { LLVMGetTypeKind(self.raw) }
    }

    /// Whether this is `void`.
    pub fn is_void(self) -> bool {
        self.tag() == LLVMVoidTypeKind
    }

    /// Whether this is an integer or a vector of them.
    pub fn is_int(self) -> bool {
        self.scalar().tag() == LLVMIntegerTypeKind
    }

    /// Whether this is `i1` or a vector of them.
    pub fn is_bool(self) -> bool {
        self.is_int() && self.scalar_bits() == 1
    }

    /// Whether this is a float of any format, or a vector of them.
    pub fn is_float(self) -> bool {
        let tag = self.scalar().tag();
        matches!(
            tag,
            LLVMHalfTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind | LLVMBFloatTypeKind
        ) || matches!(tag, LLVMX86_FP80TypeKind | LLVMFP128TypeKind | LLVMPPC_FP128TypeKind)
    }

    /// Whether this is a pointer or a vector of them.
    pub fn is_pointer(self) -> bool {
        self.scalar().tag() == LLVMPointerTypeKind
    }

    /// Whether this is a vector.
    pub fn is_vector(self) -> bool {
        self.tag() == LLVMVectorTypeKind
    }

    /// Whether this is a struct or an array.
    pub fn is_aggregate(self) -> bool {
        matches!(self.tag(), LLVMStructTypeKind | LLVMArrayTypeKind)
    }

    /// Whether values of this type have a fixed size, and so can be kept in memory.
    pub fn is_sized(self) -> bool {
        // SAFETY: the type is live.
        self.tag() != LLVMScalableVectorTypeKind && unsafe { LLVMTypeIsSized(self.raw) } != 0
    }

    /// A vector's number of lanes, and 1 for any other type.
    pub fn lanes(self) -> u32 {
        // SAFETY: the type is a live vector.
        if self.is_vector() { unsafe { LLVMGetVectorSize(self.raw) } } else { 1 }
    }

    /// A vector's element type, and any other type itself.
    pub fn scalar(self) -> Self {
        if !self.is_vector() {
            return self;
        }
        // SAFETY: the type is a live vector.
        self.module.wrap_type(unsafe { LLVMGetElementType(self.raw) })
    }

    /// The bits in a scalar, or in one lane of a vector.
    pub fn scalar_bits(self) -> u32 {
        self.scalar().measure(LLVMSizeOfTypeInBits) as u32
    }

    /// The address space of a pointer, or of a vector of them.
    pub fn address_space(self) -> Option<u32> {
        // SAFETY: the type is a live pointer.
        self.is_pointer().then(|| unsafe { LLVMGetPointerAddressSpace(self.scalar().raw) })
    }

    /// `scalar` in this type's shape: a vector with as many lanes if this is one.
    #[track_caller]
    pub fn with_scalar(self, scalar: Self) -> Self {
        if self.is_vector() { scalar.vector(self.lanes()) } else { scalar }
    }

    /// The integer type of the same shape and width.
    #[track_caller]
    pub fn as_int(self) -> Self {
        self.with_scalar(self.module.int(self.scalar_bits()))
    }

    /// The vector of `lanes` of this integer, float or pointer type.
    #[track_caller]
    pub fn vector(self, lanes: u32) -> Self {
        let scalar = !self.is_vector() && (self.is_int() || self.is_float() || self.is_pointer());
        if !self.module.require(scalar && lanes > 0, "a vector holds one or more scalars") {
            return self;
        }
        // SAFETY: the element type and the count are valid.
        self.module.wrap_type(unsafe { LLVMVectorType(self.raw, lanes) })
    }

    /// The array of `len` of this type.
    #[doc(alias = "type_array")]
    #[track_caller]
    pub fn array(self, len: u64) -> Self {
        let element = self.module.member_types(&[self])[0];
        // SAFETY: the element type is live and sized.
        self.module.wrap_type(unsafe { LLVMArrayType2(element, len) })
    }

    /// The type of a function from `params` to this type.
    #[doc(alias = "type_function")]
    #[track_caller]
    pub fn function(self, params: &[Self]) -> Self {
        self.function_type(params, false)
    }

    /// The type of a function from `params`, and any further arguments, to this type.
    #[track_caller]
    pub fn variadic_function(self, params: &[Self]) -> Self {
        self.function_type(params, true)
    }

    #[track_caller]
    fn function_type(self, params: &[Self], variadic: bool) -> Self {
        let result = if self.is_void() { self.raw } else { self.module.member_types(&[self])[0] };
        let mut params = self.module.member_types(params);
        let (first, count) = (params.as_mut_ptr(), params.len() as u32);
        // SAFETY: all are live, sized types of this context.
        self.module.wrap_type(unsafe { LLVMFunctionType(result, first, count, variadic.into()) })
    }

    /// The type of a struct's field, an array's element or a vector's lane at `index`.
    pub fn member(self, index: u64) -> Option<Self> {
        match self.kind() {
            TypeKind::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            TypeKind::Array { element, len } => (index < len).then_some(element),
            TypeKind::Vector { element, lanes } => (index < lanes.into()).then_some(element),
            _ => None,
        }
    }

    /// The number of a struct's fields, an array's elements or a vector's lanes.
    pub fn member_count(self) -> u64 {
        match self.kind() {
            TypeKind::Struct { fields, .. } => fields.len() as u64,
            TypeKind::Array { len, .. } => len,
            TypeKind::Vector { lanes, .. } => lanes.into(),
            _ => 0,
        }
    }

    /// The byte offset of the [`member`](Self::member) at `index`.
    pub fn member_offset(self, index: u64) -> Option<u64> {
        let member = self.member(index).filter(|_| self.is_sized())?;
        if self.tag() != LLVMStructTypeKind {
            return member.size().checked_mul(index);
        }
        // SAFETY: the type is a sized struct with that field.
        Some(unsafe { LLVMOffsetOfElement(self.data_layout(), self.raw, index as u32) })
    }

    /// A named struct's name.
    pub fn struct_name(self) -> Option<String> {
        if self.tag() != LLVMStructTypeKind {
            return None;
        }
        // SAFETY: the type is a live struct, whose name is null or a C string.
        unsafe {
            let name = LLVMGetStructName(self.raw);
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }

    /// The distance in bytes between array elements of this type, or 0 if it has no size.
    pub fn size(self) -> u64 {
        self.measure(LLVMABISizeOfType)
    }

    /// The bytes that a store of this type writes, which leaves out trailing padding.
    pub fn store_size(self) -> u64 {
        self.measure(LLVMStoreSizeOfType)
    }

    /// The alignment in bytes that the layout gives this type.
    pub fn align(self) -> u32 {
        if !self.is_sized() {
            return 1;
        }
        // SAFETY: the type is live and sized.
        unsafe { LLVMABIAlignmentOfType(self.data_layout(), self.raw) }
    }

    fn measure(self, size: unsafe extern "C" fn(LLVMTargetDataRef, LLVMTypeRef) -> u64) -> u64 {
        // SAFETY: the type is live and sized.
        if self.is_sized() { unsafe { size(self.data_layout(), self.raw) } } else { 0 }
    }

    fn data_layout(self) -> LLVMTargetDataRef {
        // SAFETY: the module is live.
        unsafe { LLVMGetModuleDataLayout(self.module.raw) }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.struct_name() {
            Some(name) => write!(f, "%{name}"),
            // SAFETY: the type is live, and the string is ours to free.
            None => f.write_str(&unsafe { take_message(LLVMPrintTypeToString(self.raw)) }),
        }
    }
}

impl fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
