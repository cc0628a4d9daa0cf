//! The variables and buffers that pointers point into.
//!
//! Each object has an address window of its own, with the object in the middle. A pointer in a
//! register remembers the object that it was derived from, so no index is large enough to reach
//! another. One that went through memory or an integer is traced back by its window.

use std::ops::Range;

use ir_core::{AddressSpace, Type, TypeKind};
use kernel_abi::DataType;

use crate::code::Cell;

/// An index into the objects. Object 0 is empty, and is what null points to.
pub(crate) type ObjectId = u32;

const WINDOW_BITS: u32 = 40;
/// For address spaces whose pointers have 32 bits.
const NARROW_WINDOW_BITS: u32 = 22;

/// The windows of [`Allocation`](crate::internal::Allocation)s, which no module has enough variables to reach.
pub(crate) const ALLOCATION_WINDOWS: Range<ObjectId> = 1 << 20..1 << 23;

#[derive(Clone, Debug)]
pub(crate) struct Object {
    /// Its name in the source, which is empty if the module does not tell.
    pub(crate) name: String,
    pub(crate) space: AddressSpace,
    pub(crate) address: u64,
    pub(crate) size: u64,
    pub(crate) writable: bool,
    /// Which of a launch's storages holds it. Private objects are in their work-item's own.
    pub(crate) storage: usize,
    /// Where it starts in its storage.
    pub(crate) start: usize,
    pub(crate) content: Content,
}

impl Object {
    pub(crate) fn new(name: String, space: AddressSpace, size: u64, content: Content) -> Self {
        let writable = space != AddressSpace::Constant;
        Self { name, space, address: 0, size, writable, storage: 0, start: 0, content }
    }

    /// Such as "local `tile`".
    pub(crate) fn describe(&self) -> String {
        match &self.name[..] {
            "" => format!("a {} variable", self.space),
            name => format!("{} `{name}`", self.space),
        }
    }
}

/// The address of an object whose pointers have `width` bits, if they leave room for it.
pub(crate) fn address_of(id: ObjectId, width: u32) -> Option<u64> {
    let (window, width) = if width < 64 { (NARROW_WINDOW_BITS, 32) } else { (WINDOW_BITS, 64) };
    (id >> (width - window) == 0).then(|| (u64::from(id) << window) + (1 << (window - 1)))
}

/// The object that a defined pointer belongs to. The id is out of range for a wild one.
pub(crate) fn owner(pointer: Cell) -> ObjectId {
    match pointer.origin {
        0 if pointer.bits >> 32 == 0 => (pointer.bits >> NARROW_WINDOW_BITS) as ObjectId,
        0 => (pointer.bits >> WINDOW_BITS) as ObjectId,
        known => known,
    }
}

/// What a byte of an object is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Data,
    /// It may stay uninitialised, even when its object is copied out.
    Padding,
    /// It is part of a union, or of a type that is not known.
    Unknown,
}

/// The roles of a type's bytes.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    All(Role),
    /// Elements with this stride.
    Repeated(u64, Box<Content>),
    /// Fields by offset and size, with padding between them.
    Fields(Vec<(u64, u64, Content)>),
}

impl Content {
    pub(crate) fn of(ty: Type<'_>) -> Self {
        match ty.kind() {
            // Compilers spell explicit padding as an array of bytes.
            TypeKind::Array { element, .. } if element.size() <= 1 => Self::All(Role::Unknown),
            TypeKind::Array { element, .. } => {
                Self::Repeated(element.size(), Self::of(element).into())
            }
            _ if ty.struct_name().is_some_and(|name| name.starts_with("union.")) => {
                Self::All(Role::Unknown)
            }
            TypeKind::Struct { fields, .. } => {
                let field = |(index, field): (u64, Type<'_>)| {
                    (ty.member_offset(index).unwrap_or(0), field.size(), Self::of(field))
                };
                Self::Fields((0..).zip(fields).map(field).collect())
            }
            _ => Self::leading_data(ty.store_size()),
        }
    }

    /// The content of a buffer with these elements.
    pub(crate) fn of_elements(element: &DataType) -> Self {
        match (element, element.size()) {
            (&DataType::Vector(scalar, lanes), Some(stride)) => {
                Self::Repeated(stride, Self::leading_data(scalar.size() * u64::from(lanes)).into())
            }
            (DataType::Scalar(_), _) => Self::All(Role::Data),
            _ => Self::All(Role::Unknown),
        }
    }

    fn leading_data(bytes: u64) -> Self {
        Self::Fields(vec![(0, bytes, Self::All(Role::Data))])
    }

    pub(crate) fn role(&self, offset: u64) -> Role {
        match self {
            Self::All(role) => *role,
            Self::Repeated(stride, element) => element.role(offset % stride),
            Self::Fields(fields) => fields
                .iter()
                .find(|(start, size, _)| (*start..start + size).contains(&offset))
                .map_or(Role::Padding, |(start, _, field)| field.role(offset - start)),
        }
    }
}
