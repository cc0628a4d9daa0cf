//! The types of the data that kernels take. They print as OpenCL C spells them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A number type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ScalarType {
    /// `char`
    I8,
    /// `uchar`
    U8,
    /// `short`
    I16,
    /// `ushort`
    U16,
    /// `int`
    I32,
    /// `uint`
    U32,
    /// `long`
    I64,
    /// `ulong`
    U64,
    /// `half`
    F16,
    /// `float`
    F32,
    /// `double`
    F64,
}

impl ScalarType {
    /// Every scalar type.
    pub const ALL: &[Self] = {
        use ScalarType::*;
        &[I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
    };

    /// The name in OpenCL C.
    pub const fn name(self) -> &'static str {
        match self {
            Self::I8 => "char",
            Self::U8 => "uchar",
            Self::I16 => "short",
            Self::U16 => "ushort",
            Self::I32 => "int",
            Self::U32 => "uint",
            Self::I64 => "long",
            Self::U64 => "ulong",
            Self::F16 => "half",
            Self::F32 => "float",
            Self::F64 => "double",
        }
    }

    /// The size in bytes.
    pub const fn size(self) -> u64 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The type of a by-value parameter, or of a buffer's elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DataType {
    /// One number.
    Scalar(ScalarType),
    /// A vector and its number of lanes. Three lanes take the room of four.
    Vector(ScalarType, u8),
    /// A struct, a union or `void`: plain bytes to the caller.
    Opaque {
        /// The type as the source spells it.
        name: String,
        /// The size in bytes, when it is known.
        size: Option<u64>,
    },
}

impl DataType {
    /// Reads a scalar's or a vector's OpenCL C name, such as `float4`.
    pub fn from_name(name: &str) -> Option<Self> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let scalar = *ScalarType::ALL.iter().find(|scalar| scalar.name() == stem)?;
        match &name[stem.len()..] {
            "" => Some(Self::Scalar(scalar)),
            lanes => lanes.parse().ok().filter(|&n| n > 0).map(|n| Self::Vector(scalar, n)),
        }
    }

    /// The type of a scalar or of a vector's lanes.
    pub fn scalar(&self) -> Option<ScalarType> {
        match *self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => Some(scalar),
            Self::Opaque { .. } => None,
        }
    }

    /// The distance in bytes between array elements, when it is known.
    pub fn size(&self) -> Option<u64> {
        match *self {
            Self::Scalar(scalar) => Some(scalar.size()),
            Self::Vector(scalar, lanes) => {
                Some(scalar.size() * u64::from(lanes).next_power_of_two())
            }
            Self::Opaque { size, .. } => size,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Vector(scalar, lanes) => write!(f, "{scalar}{lanes}"),
            Self::Opaque { name, .. } => f.write_str(name),
        }
    }
}

/// A kind of memory. The discriminant is its number in the kernel form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressSpace {
    /// Belongs to one work-item.
    Private = 0,
    /// Shared by the whole launch and its caller.
    Global = 1,
    /// Like global memory, but never written.
    Constant = 2,
    /// Shared by one work-group.
    Local = 3,
    /// Private, local or global: known only at run time.
    Generic = 4,
}

impl AddressSpace {
    /// The space that has this number in the kernel form.
    pub fn from_number(number: u32) -> Option<Self> {
        let all = [Self::Private, Self::Global, Self::Constant, Self::Local, Self::Generic];
        all.get(number as usize).copied()
    }
}

impl From<AddressSpace> for u32 {
    fn from(space: AddressSpace) -> u32 {
        space as u32
    }
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["private", "global", "constant", "local", "generic"][*self as usize])
    }
}

/// One of a range's three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    /// Dimension 0, along which neighbouring work-items lie.
    X = 0,
    /// Dimension 1.
    Y = 1,
    /// Dimension 2.
    Z = 2,
}

impl Axis {
    /// The axes in order.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];
}

/// The shape of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ImageDim {
    /// A row of texels.
    D1,
    /// A row of texels that is never sampled.
    D1Buffer,
    /// An array of rows.
    D1Array,
    /// A picture.
    D2,
    /// An array of pictures.
    D2Array,
    /// A volume.
    D3,
}

/// What a kernel may do with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageAccess {
    /// Read and sample it.
    ReadOnly,
    /// Write it.
    WriteOnly,
    /// Read and write it.
    ReadWrite,
}

/// The type of an image parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageType {
    /// Its shape.
    pub dim: ImageDim,
    /// What the kernel may do with it.
    pub access: ImageAccess,
}

impl fmt::Display for ImageType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = ["read_only", "write_only", "read_write"][self.access as usize];
        let dim = ["1d", "1d_buffer", "1d_array", "2d", "2d_array", "3d"][self.dim as usize];
        write!(f, "{access} image{dim}_t")
    }
}
