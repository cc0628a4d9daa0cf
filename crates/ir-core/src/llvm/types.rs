//! Types, and their sizes under the module's layout.

use std::ffi::CStr;
use std::fmt;

use llvm_sys::LLVMTypeKind::*;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;

use super::take_message;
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
