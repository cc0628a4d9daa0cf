//! What a kernel asks of its caller.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{AddressSpace, DataType, Element, ImageType, ScalarType};

/// A kernel's name and parameters. It prints as an OpenCL C prototype.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// The kernel's name.
    pub name: String,
    /// Its parameters, in order.
    pub params: Vec<Param>,
    /// The only work-group size that it may be launched with, if it names one.
    pub required_group_size: Option<[u32; 3]>,
    /// Whether the work-group size must divide the range, as in OpenCL 1.2.
    pub uniform_groups: bool,
}

impl Signature {
    /// The signature of a kernel that takes any work-group size.
    pub fn new(name: impl Into<String>, params: Vec<Param>) -> Self {
        Self { name: name.into(), params, required_group_size: None, uniform_groups: false }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<_> = self.params.iter().map(|p| format!("{} {}", p.kind, p.name)).collect();
        write!(f, "{}({})", self.name, params.join(", "))
    }
}

/// One of a kernel's parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Param {
    /// Its name in the source.
    pub name: String,
    /// What it takes.
    pub kind: ParamKind,
    /// The types in which the kernel reads and writes an image's texels. Unless there are none,
    /// the argument's channels must suit one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub texel_types: Vec<ScalarType>,
}

impl Param {
    /// A parameter of this name and kind.
    pub fn new(name: impl Into<String>, kind: ParamKind) -> Self {
        Self { name: name.into(), kind, texel_types: Vec::new() }
    }

    /// A parameter that takes a `T` by value.
    pub fn value<T: Element>(name: impl Into<String>) -> Self {
        Self::new(name, ParamKind::Value(T::data_type()))
    }

    /// A pointer to global memory that the kernel only reads: `global const T *`.
    pub fn buffer<T: Element>(name: impl Into<String>) -> Self {
        Self::global::<T>(name, true)
    }

    /// A pointer to global memory that the kernel may write: `global T *`.
    pub fn buffer_mut<T: Element>(name: impl Into<String>) -> Self {
        Self::global::<T>(name, false)
    }

    /// A pointer to local memory whose size the launch gives: `local T *`.
    pub fn local<T: Element>(name: impl Into<String>) -> Self {
        Self::new(name, ParamKind::Local(T::data_type()))
    }

    fn global<T: Element>(name: impl Into<String>, read_only: bool) -> Self {
        let (element, space) = (T::data_type(), AddressSpace::Global);
        Self::new(name, ParamKind::Buffer { element, space, read_only })
    }
}

/// What a parameter takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ParamKind {
    /// A scalar, vector or struct, passed by value.
    Value(DataType),
    /// A pointer to global or constant memory.
    Buffer {
        /// The type pointed to.
        element: DataType,
        /// [`AddressSpace::Global`] or [`AddressSpace::Constant`].
        space: AddressSpace,
        /// Whether it is declared `const` or `constant`. A cast can still write through `const`.
        read_only: bool,
    },
    /// A pointer to local memory with this element type, whose size the launch gives.
    Local(DataType),
    /// An image.
    Image(ImageType),
    /// A sampler.
    Sampler,
}

impl fmt::Display for ParamKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(ty) => write!(f, "{ty}"),
            Self::Buffer { element, space: AddressSpace::Global, read_only: true } => {
                write!(f, "global const {element}*")
            }
            Self::Buffer { element, space, .. } => write!(f, "{space} {element}*"),
            Self::Local(element) => write!(f, "local {element}*"),
            Self::Image(image) => write!(f, "{image}"),
            Self::Sampler => f.write_str("sampler_t"),
        }
    }
}
