//! Images, as a kernel's caller describes them.
//!
//! An image is plain memory seen through an [`ImageLayout`]: texels without padding, with x
//! varying fastest and each texel's channels side by side.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ImageDim, ScalarType};

/// An image's shape, size and format.
///
/// ```
/// use kernel_abi::{ImageDim, ImageFormat, ImageLayout};
///
/// let layout = ImageLayout::new(ImageDim::D2, &[640, 480], ImageFormat::RGBA8)?;
/// assert_eq!(layout.bytes(), 640 * 480 * 4);
/// assert_eq!(layout.to_string(), "640 x 480 rgba unorm8");
/// # Ok::<(), kernel_abi::ImageError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageLayout {
    dim: ImageDim,
    extents: [u32; 3],
    format: ImageFormat,
}

impl ImageLayout {
    /// The most texels along an axis that can be sampled, so that a `float` can name each.
    pub const MAX_EXTENT: u32 = 1 << 22;
    /// The most channel values in an image, so that a signed 32-bit index reaches each.
    pub const MAX_VALUES: u64 = i32::MAX as u64;

    /// A layout with these `extents`: the width, then the height and the depth where `dim` has
    /// them, then an array's number of layers.
    pub fn new(dim: ImageDim, extents: &[u32], format: ImageFormat) -> Result<Self, ImageError> {
        if extents.len() != dim.rank() {
            return Err(ImageError::Rank { expected: dim.rank(), given: extents.len() });
        }
        if extents.contains(&0) {
            return Err(ImageError::Empty);
        }
        let values: u128 = extents.iter().map(|&n| u128::from(n)).product::<u128>()
            * u128::from(format.order.channels());
        let too_long = dim != ImageDim::D1Buffer && extents.iter().any(|&n| n > Self::MAX_EXTENT);
        if too_long || values > Self::MAX_VALUES.into() {
            return Err(ImageError::TooLarge);
        }
        let extents = std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1));
        Ok(Self { dim, extents, format })
    }

    /// Its shape.
    pub fn dim(&self) -> ImageDim {
        self.dim
    }

    /// The extents that it was made with.
    pub fn extents(&self) -> &[u32] {
        &self.extents[..self.dim.rank()]
    }

    /// Its texels' format.
    pub fn format(&self) -> ImageFormat {
        self.format
    }

    /// The size of all its texels.
    pub fn bytes(&self) -> u64 {
        self.extents.iter().map(|&n| u64::from(n)).product::<u64>() * self.format.texel_bytes()
    }

    /// What a kernel that samples in software is given for an image whose texels are at `address`.
    pub fn descriptor(&self, address: u64) -> ImageDescriptor {
        let mut words = [0; ImageDescriptor::WORDS];
        words[..2].copy_from_slice(&[address as u32, (address >> 32) as u32]);
        words[ImageDescriptor::EXTENTS..][..3].copy_from_slice(&self.extents);
        words[ImageDescriptor::FORMAT..][..6].copy_from_slice(&self.format.descriptor_words());
        ImageDescriptor(words)
    }
}

impl fmt::Display for ImageLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extents: Vec<_> = self.extents().iter().map(u32::to_string).collect();
        write!(f, "{} {}", extents.join(" x "), self.format)
    }
}

impl ImageDim {
    /// The number of coordinates that name a texel, an array's layer included.
    pub const fn rank(self) -> usize {
        match self {
            Self::D1 | Self::D1Buffer => 1,
            Self::D1Array | Self::D2 => 2,
            Self::D2Array | Self::D3 => 3,
        }
    }

    /// Whether the last coordinate is a layer, which is neither normalised nor filtered.
    pub const fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array)
    }
}

/// Why there can be no image of some size.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// The number of extents does not suit the shape.
    #[error("an image of this shape has {expected} extents, not {given}")]
    Rank {
        /// What the shape needs.
        expected: usize,
        /// What was given.
        given: usize,
    },
    /// An extent is zero.
    #[error("an image must have at least one texel")]
    Empty,
    /// It passes [`ImageLayout::MAX_EXTENT`] or [`ImageLayout::MAX_VALUES`].
    #[error(
        "an image may have {} texels along an axis, and {} channel values in all",
        ImageLayout::MAX_EXTENT,
        ImageLayout::MAX_VALUES
    )]
    TooLarge,
}

/// An image as compiled code sees it: the texels' address in two words, low first, then three
/// extents, then OpenCL's codes of the order and of the channel type, the number of channels, a
/// channel's bytes, and the least and greatest integer that it can store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct ImageDescriptor(pub [u32; Self::WORDS]);

impl ImageDescriptor {
    /// Its length in words.
    pub const WORDS: usize = 12;
    /// The word at which the extents start.
    #[doc(hidden)]
    pub const EXTENTS: usize = 2;
    /// The word at which the format starts.
    #[doc(hidden)]
    pub const FORMAT: usize = 5;
}

/// How a texel is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageFormat {
    /// Which channels it has.
    pub order: ChannelOrder,
    /// How each is stored.
    pub channel: ChannelType,
}

impl ImageFormat {
    /// Four normalised bytes, as in most pictures.
    pub const RGBA8: Self = Self::new(ChannelOrder::Rgba, ChannelType::Unorm8);
    /// Four floats.
    pub const RGBA32F: Self = Self::new(ChannelOrder::Rgba, ChannelType::F32);
    /// One float.
    pub const R32F: Self = Self::new(ChannelOrder::R, ChannelType::F32);

    /// The format with these channels.
    pub const fn new(order: ChannelOrder, channel: ChannelType) -> Self {
        Self { order, channel }
    }

    /// The size of a texel.
    pub const fn texel_bytes(self) -> u64 {
        self.order.channels() as u64 * self.channel.scalar().size()
    }

    /// Its part of an [`ImageDescriptor`].
    #[doc(hidden)]
    pub fn descriptor_words(self) -> [u32; 6] {
        let scalar = self.channel.scalar();
        let bytes = scalar.size() as u32;
        let greatest = u32::MAX >> (32 - 8 * bytes + u32::from(scalar.is_signed()));
        let least = if scalar.is_signed() { !greatest } else { 0 };
        [self.order as u32, self.channel as u32, self.order.channels(), bytes, least, greatest]
    }
}

impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.order.name(), self.channel.name())
    }
}

/// Defines an enum whose discriminants are OpenCL's constants, with a name for each variant.
macro_rules! opencl_enum {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $variant:ident = $code:literal $text:literal,)*
    }) => {
        $(#[$meta])*
        ///
        /// The discriminant is OpenCL C's `CLK_` constant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($(#[$doc])* $variant = $code,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name on the command line and in messages.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            /// The variant of this [`name`](Self::name).
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }
    };
}
pub(crate) use opencl_enum;

opencl_enum! {
    /// A texel's channels, in the order they are stored. A kernel always sees red, green, blue and
    /// alpha: a missing colour reads as 0, and a missing alpha as 1.
    #[non_exhaustive]
    ChannelOrder {
        /// Red.
        R = 0x10B0 "r",
        /// Red and green.
        Rg = 0x10B2 "rg",
        /// Red, green, blue and alpha.
        Rgba = 0x10B5 "rgba",
        /// Blue, green, red and alpha.
        Bgra = 0x10B6 "bgra",
    }
}

impl ChannelOrder {
    /// The number of channels stored.
    pub const fn channels(self) -> u32 {
        match self {
            Self::R => 1,
            Self::Rg => 2,
            Self::Rgba | Self::Bgra => 4,
        }
    }
}

opencl_enum! {
    /// How a channel is stored, and so which functions may read and write it.
    #[non_exhaustive]
    ChannelType {
        /// An `i8` that stands for a float from -1 to 1.
        Snorm8 = 0x10D0 "snorm8",
        /// An `i16` that stands for a float from -1 to 1.
        Snorm16 = 0x10D1 "snorm16",
        /// A `u8` that stands for a float from 0 to 1.
        Unorm8 = 0x10D2 "unorm8",
        /// A `u16` that stands for a float from 0 to 1.
        Unorm16 = 0x10D3 "unorm16",
        /// An `i8`.
        I8 = 0x10D7 "int8",
        /// An `i16`.
        I16 = 0x10D8 "int16",
        /// An `i32`.
        I32 = 0x10D9 "int32",
        /// A `u8`.
        U8 = 0x10DA "uint8",
        /// A `u16`.
        U16 = 0x10DB "uint16",
        /// A `u32`.
        U32 = 0x10DC "uint32",
        /// A 16-bit float.
        F16 = 0x10DD "half",
        /// A 32-bit float.
        F32 = 0x10DE "float",
    }
}

impl ChannelType {
    /// The type of the stored number.
    pub const fn scalar(self) -> ScalarType {
        match self {
            Self::Snorm8 | Self::I8 => ScalarType::I8,
            Self::Snorm16 | Self::I16 => ScalarType::I16,
            Self::Unorm8 | Self::U8 => ScalarType::U8,
            Self::Unorm16 | Self::U16 => ScalarType::U16,
            Self::I32 => ScalarType::I32,
            Self::U32 => ScalarType::U32,
            Self::F16 => ScalarType::F16,
            Self::F32 => ScalarType::F32,
        }
    }

    /// Whether a stored integer stands for a float.
    pub const fn is_normalized(self) -> bool {
        matches!(self, Self::Snorm8 | Self::Snorm16 | Self::Unorm8 | Self::Unorm16)
    }

    /// The type in which a kernel reads and writes it: `float`, `int` or `uint`.
    pub const fn seen_as(self) -> ScalarType {
        match self {
            Self::I8 | Self::I16 | Self::I32 => ScalarType::I32,
            Self::U8 | Self::U16 | Self::U32 => ScalarType::U32,
            _ => ScalarType::F32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impossible_sizes_are_refused() {
        let new = |dim, extents: &[u32]| ImageLayout::new(dim, extents, ImageFormat::RGBA8);
        assert_eq!(new(ImageDim::D3, &[4, 4]), Err(ImageError::Rank { expected: 3, given: 2 }));
        assert_eq!(new(ImageDim::D2, &[4, 0]), Err(ImageError::Empty));
        assert_eq!(new(ImageDim::D2, &[1 << 15, 1 << 14]), Err(ImageError::TooLarge));
        assert_eq!(new(ImageDim::D3, &[u32::MAX; 3]), Err(ImageError::TooLarge));
        assert_eq!(new(ImageDim::D1, &[1 << 25]), Err(ImageError::TooLarge));
        assert!(new(ImageDim::D1Buffer, &[1 << 25]).is_ok());
    }

    #[test]
    fn a_descriptor_has_the_range_of_its_channels() {
        let range = |channel| ImageFormat::new(ChannelOrder::R, channel).descriptor_words();
        assert_eq!(range(ChannelType::Snorm8)[4..], [-128i32 as u32, 127]);
        assert_eq!(range(ChannelType::U16)[4..], [0, 65535]);
        assert_eq!(range(ChannelType::I32)[4..], [i32::MIN as u32, i32::MAX as u32]);
        assert_eq!(range(ChannelType::U32)[4..], [0, u32::MAX]);
    }
}
