//! The formats of typed buffer accesses, and each generation's numbers for them.
//!
//! Up to CDNA, an instruction has one field for the data format and one for the number format. RDNA
//! counts through the pairs that exist, and RDNA 3 has fewer, so the later numbers move.

use DataFormat::*;
use NumberFormat::*;

use crate::{Arch, Generation};

/// How a typed access lays an element out in memory.
///
/// ```
/// use amdgpu_build::{BufferFormat, DataFormat, NumberFormat};
///
/// let words = BufferFormat { data: DataFormat::X32Y32, number: NumberFormat::Uint };
/// assert_eq!(words.encoding("gfx1030".parse()?), Some(62));
/// assert_eq!(words.encoding("gfx1100".parse()?), Some(48));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferFormat {
    /// The channels' widths.
    pub data: DataFormat,
    /// What their bits mean.
    pub number: NumberFormat,
}

/// The channels of an element with their bits, from the lowest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataFormat {
    /// AMD's `8`.
    X8,
    /// AMD's `16`.
    X16,
    /// AMD's `8_8`.
    X8Y8,
    /// AMD's `32`.
    X32,
    /// AMD's `16_16`.
    X16Y16,
    /// AMD's `10_11_11`.
    X11Y11Z10,
    /// AMD's `11_11_10`.
    X10Y11Z11,
    /// AMD's `10_10_10_2`.
    X2Y10Z10W10,
    /// AMD's `2_10_10_10`.
    X10Y10Z10W2,
    /// AMD's `8_8_8_8`.
    X8Y8Z8W8,
    /// AMD's `32_32`.
    X32Y32,
    /// AMD's `16_16_16_16`.
    X16Y16Z16W16,
    /// AMD's `32_32_32`.
    X32Y32Z32,
    /// AMD's `32_32_32_32`.
    X32Y32Z32W32,
}

/// What a channel's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NumberFormat {
    /// A float from 0 to 1.
    Unorm,
    /// A float from -1 to 1.
    Snorm,
    /// An unsigned integer, which the shader sees as a float.
    Uscaled,
    /// A signed integer, which the shader sees as a float.
    Sscaled,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// A float.
    Float,
}

impl BufferFormat {
    /// Every pair of a data format and a number format, whether or not a chip has it.
    pub fn all() -> impl Iterator<Item = Self> {
        let data = [X8, X16, X8Y8, X32, X16Y16, X11Y11Z10, X10Y11Z11, X2Y10Z10W10, X10Y10Z10W2];
        let wider = [X8Y8Z8W8, X32Y32, X16Y16Z16W16, X32Y32Z32, X32Y32Z32W32];
        let numbers = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
        data.into_iter()
            .chain(wider)
            .flat_map(move |data| numbers.map(|number| Self { data, number }))
    }

    /// The number that stands for it in the chip's instructions, if the chip has it.
    pub fn encoding(self, chip: Arch) -> Option<u32> {
        let position = Self::all().filter(|it| it.exists_on(chip)).position(|it| it == self)?;
        let number = if self.number == Float { 7 } else { self.number as u32 };
        Some(if chip.is_rdna() {
            position as u32 + 1
        } else {
            (self.data as u32 + 1) | number << 4
        })
    }

    fn exists_on(self, chip: Arch) -> bool {
        let is_pruned = chip.generation() >= Generation::Rdna3;
        match self.data {
            X32 | X32Y32 | X32Y32Z32 | X32Y32Z32W32 => matches!(self.number, Uint | Sint | Float),
            X11Y11Z10 | X10Y11Z11 => !is_pruned || self.number == Float,
            X2Y10Z10W10 if is_pruned => matches!(self.number, Unorm | Snorm | Uint | Sint),
            X8 | X8Y8 | X8Y8Z8W8 | X2Y10Z10W10 | X10Y10Z10W2 => self.number != Float,
            X16 | X16Y16 | X16Y16Z16W16 => true,
        }
    }
}
