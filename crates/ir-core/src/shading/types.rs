//! A shading language's types, and their uniform and wide forms in IR.

use super::Emitter;
use crate::{Module, Type, TypeKind};

/// What each component of a [`TypeDesc`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[non_exhaustive]
pub enum BaseType {
    /// Nothing.
    #[doc(alias = "type_void")]
    Void,
    /// One bit.
    #[doc(alias("type_bool", "type_wide_bool"))]
    Bool,
    /// An 8-bit integer.
    #[doc(alias("type_char", "type_int8", "type_wide_char"))]
    Char,
    /// A 16-bit integer.
    #[doc(alias = "type_int16")]
    Short,
    /// A 32-bit integer.
    #[doc(alias("type_int", "type_wide_int"))]
    Int,
    /// A 64-bit integer.
    #[doc(alias("type_longlong", "type_wide_longlong"))]
    Long,
    /// An integer as wide as a pointer.
    #[doc(alias = "type_addrint")]
    Address,
    /// A 32-bit float.
    #[doc(alias("type_float", "type_wide_float"))]
    Float,
    /// A 64-bit float.
    #[doc(alias("type_double", "type_wide_double"))]
    Double,
    /// An [`InternedStr`](super::InternedStr).
    #[doc(alias("type_string", "type_wide_string"))]
    String,
    /// A pointer to anything. LLVM's pointers do not say what they point at, so they never need
    /// a cast: each load names its type instead.
    #[doc(alias("type_ptr", "type_void_ptr", "type_wide_void_ptr", "type_function_ptr"))]
    #[doc(alias("type_ustring_ptr", "type_char_ptr", "type_bool_ptr", "type_int_ptr"))]
    #[doc(alias("type_float_ptr", "type_longlong_ptr", "type_triple_ptr", "type_matrix_ptr"))]
    #[doc(alias("type_double_ptr", "type_wide_char_ptr", "type_wide_bool_ptr"))]
    #[doc(alias("type_wide_int_ptr", "type_wide_float_ptr"))]
    Pointer,
    /// A [packed](TypeDesc::pack) type descriptor.
    #[doc(alias = "type_typedesc")]
    TypeDesc,
}

/// How many components a [`TypeDesc`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[non_exhaustive]
pub enum Aggregate {
    /// One.
    Scalar = 1,
    /// Two.
    Pair = 2,
    /// Three: a colour, a point or a direction.
    Triple = 3,
    /// Four.
    Quad = 4,
    /// Three rows of three.
    Matrix33 = 9,
    /// Four rows of four.
    Matrix44 = 16,
}

/// A shading language's type, apart from any module. Host code can be handed one at run time.
///
/// ```
/// use ir_core::shading::TypeDesc;
///
/// let palette = TypeDesc::TRIPLE.array(5);
/// assert_eq!(palette.to_type(&ir_core::Module::new("")).to_string(), "[5 x [3 x float]]");
/// assert_eq!(TypeDesc::unpack(palette.pack()), Some(palette));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeDesc {
    /// What each component is.
    pub base: BaseType,
    /// How many components an element has.
    pub aggregate: Aggregate,
    /// The number of elements, or 0 if this is not an array.
    pub array_len: u32,
}

impl TypeDesc {
    /// Three floats, laid out as Rust's `[f32; 3]`.
    #[doc(alias("type_triple", "type_wide_triple"))]
    pub const TRIPLE: Self = Self::new(BaseType::Float, Aggregate::Triple);
    /// Sixteen floats, row by row.
    #[doc(alias("type_matrix", "type_wide_matrix"))]
    pub const MATRIX: Self = Self::new(BaseType::Float, Aggregate::Matrix44);

    /// A type that is not an array.
    pub const fn new(base: BaseType, aggregate: Aggregate) -> Self {
        Self { base, aggregate, array_len: 0 }
    }

    /// The array of `len` of this type's elements.
    pub const fn array(self, len: u32) -> Self {
        Self { array_len: len, ..self }
    }

    /// The descriptor as one integer, which is what compiled code passes around.
    pub const fn pack(self) -> u64 {
        self.base as u64 | (self.aggregate as u64) << 8 | (self.array_len as u64) << 32
    }

    /// The descriptor that [`pack`](Self::pack) turned into `bits`.
    pub fn unpack(bits: u64) -> Option<Self> {
        use self::{Aggregate as A, BaseType as B};
        let numbers =
            [B::Bool, B::Char, B::Short, B::Int, B::Long, B::Address, B::Float, B::Double];
        let mut bases = numbers.into_iter().chain([B::Void, B::String, B::Pointer, B::TypeDesc]);
        let aggregates = [A::Scalar, A::Pair, A::Triple, A::Quad, A::Matrix33, A::Matrix44];
        let desc = Self {
            base: bases.find(|&base| base as u8 == bits as u8)?,
            aggregate: aggregates.into_iter().find(|&shape| shape as u8 == (bits >> 8) as u8)?,
            array_len: (bits >> 32) as u32,
        };
        (desc.pack() == bits).then_some(desc)
    }

    /// The uniform IR type. [`Emitter::wide_type`] gives the wide one.
    #[doc(alias = "llvm_type")]
    #[track_caller]
    pub fn to_type(self, module: &Module) -> Type<'_> {
        let mut ty = self.base.to_type(module);
        if self.aggregate != Aggregate::Scalar {
            ty = ty.array(self.aggregate as u64);
        }
        if self.array_len == 0 { ty } else { ty.array(self.array_len.into()) }
    }
}

impl From<BaseType> for TypeDesc {
    fn from(base: BaseType) -> Self {
        Self::new(base, Aggregate::Scalar)
    }
}

impl BaseType {
    /// The uniform IR type.
    pub fn to_type(self, module: &Module) -> Type<'_> {
        match self {
            Self::Void => module.void(),
            Self::Bool => module.i1(),
            Self::Char => module.i8(),
            Self::Short => module.i16(),
            Self::Int => module.i32(),
            Self::Long | Self::TypeDesc => module.i64(),
            Self::Address => module.ptr().as_int(),
            Self::Float => module.f32(),
            Self::Double => module.f64(),
            Self::String | Self::Pointer => module.ptr(),
        }
    }
}

impl Module {
    /// A type with the size and alignment of the C union of `members`. Each of them can be loaded
    /// and stored at its address.
    #[doc(alias = "type_union")]
    #[track_caller]
    pub fn union_type<'m>(&'m self, members: &[Type<'m>]) -> Type<'m> {
        // Bytes, because copying a member's type by value would lose what lies in its padding.
        let size = members.iter().map(|member| member.size()).max().unwrap_or(0);
        let strictest = members.iter().copied().max_by_key(|member| member.align());
        let strictest = strictest.unwrap_or(self.i8());
        let bytes = size.next_multiple_of(strictest.align().into());
        self.struct_type(&[strictest.array(0), self.i8().array(bytes)])
    }
}

impl<'m> Emitter<'m> {
    /// The wide form of `ty`: each scalar in it becomes a vector. What is wide already stays.
    #[doc(alias = "llvm_vector_type")]
    #[track_caller]
    pub fn wide_type(&self, ty: Type<'m>) -> Type<'m> {
        match ty.kind() {
            _ if self.lanes() == 1 => ty,
            TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_) => ty.vector(self.lanes()),
            TypeKind::Array { element, len } => self.wide_type(element).array(len),
            TypeKind::Struct { fields, .. } => {
                let wide: Vec<_> = fields.iter().map(|&field| self.wide_type(field)).collect();
                if wide == fields { ty } else { self.module().struct_type(&wide) }
            }
            _ => ty,
        }
    }

    /// The type of a mask as the target holds it, for memory and for calls to host code: an
    /// integer with a bit for each lane where there are mask registers, and otherwise a wide
    /// `i32` of zeros and all ones.
    #[doc(alias = "type_native_mask")]
    pub fn native_mask_type(&self) -> Type<'m> {
        if self.width.mask_registers {
            self.module().int(self.lanes().next_power_of_two().max(8))
        } else {
            self.wide_type(self.module().i32())
        }
    }
}

/// Whether any scalar of `ty` is in a vector.
pub(super) fn is_wide(ty: Type<'_>) -> bool {
    match ty.kind() {
        TypeKind::Vector { .. } => true,
        TypeKind::Array { element, .. } => is_wide(element),
        TypeKind::Struct { fields, .. } => fields.into_iter().any(is_wide),
        _ => false,
    }
}
