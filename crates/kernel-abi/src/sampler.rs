//! How a kernel samples an image.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::image::opencl_enum;

opencl_enum! {
    /// Which texels a sample is made of.
    Filter {
        /// The one that holds the point.
        Nearest = 0x10 "nearest",
        /// The two nearest along each axis, weighted by distance.
        Linear = 0x20 "linear",
    }
}

opencl_enum! {
    /// What lies outside an image.
    Addressing {
        /// Nothing: the kernel promises to stay inside.
        None = 0 "none",
        /// The nearest texel of the edge.
        ClampToEdge = 2 "clamp-to-edge",
        /// Texels whose stored channels are all zero.
        Clamp = 4 "clamp",
        /// Copies of the image.
        Repeat = 6 "repeat",
        /// Copies of the image, each a mirror of its neighbour.
        MirroredRepeat = 8 "mirrored-repeat",
    }
}

/// How a kernel samples an image.
///
/// ```
/// use kernel_abi::{Addressing, Filter, Sampler};
///
/// let sampler = Sampler::new(Filter::Linear, Addressing::Repeat).normalized();
/// assert_eq!(sampler.to_string(), "linear,repeat,normalized");
/// assert_eq!(Sampler::from_bits(sampler.bits()), sampler);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampler {
    /// Which texels a sample is made of.
    pub filter: Filter,
    /// What lies outside the image.
    pub addressing: Addressing,
    /// Whether coordinates run from 0 to 1 across the image, instead of counting texels.
    pub normalized_coords: bool,
}

impl Sampler {
    /// The one of its [`bits`](Self::bits) that says coordinates are normalised.
    #[doc(hidden)]
    pub const NORMALIZED_BIT: u32 = 1;
    /// Those of its [`bits`](Self::bits) that hold its [`Addressing`].
    #[doc(hidden)]
    pub const ADDRESSING_BITS: u32 = 0xE;

    /// A sampler whose coordinates count texels.
    pub const fn new(filter: Filter, addressing: Addressing) -> Self {
        Self { filter, addressing, normalized_coords: false }
    }

    /// The same sampler with coordinates from 0 to 1.
    #[must_use]
    pub const fn normalized(self) -> Self {
        Self { normalized_coords: true, ..self }
    }

    /// Its `CLK_` constants, or-ed together.
    pub const fn bits(self) -> u32 {
        self.filter as u32 | self.addressing as u32 | self.normalized_coords as u32
    }

    /// The sampler that `CLK_` constants describe. Without a valid filter or addressing mode it
    /// has [`Filter::Nearest`] or [`Addressing::None`].
    pub fn from_bits(bits: u32) -> Self {
        let linear = bits & Filter::Linear as u32 != 0;
        let mode = Addressing::ALL.iter().find(|&&m| m as u32 == bits & Self::ADDRESSING_BITS);
        Self {
            filter: if linear { Filter::Linear } else { Filter::Nearest },
            addressing: mode.copied().unwrap_or(Addressing::None),
            normalized_coords: bits & Self::NORMALIZED_BIT != 0,
        }
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.filter.name(), self.addressing.name())?;
        if self.normalized_coords { f.write_str(",normalized") } else { Ok(()) }
    }
}
