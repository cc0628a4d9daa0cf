//! Bytes, with a shadow that tells which of their bits are initialised.

use std::ops::Range;

use super::races::History;
use crate::code::{Cell, Part, mask};
use crate::object::ObjectId;

#[derive(Default)]
pub(super) struct Storage {
    pub(super) bytes: Vec<u8>,
    /// Each byte's undefined bits. It is empty until there are any.
    undefined: Vec<u8>,
    /// Where each byte's undefined bits come from.
    origins: Vec<ObjectId>,
    pub(super) history: History,
}

/// Bytes on their way from one place to another.
pub(super) struct Parcel {
    pub(super) bytes: Vec<u8>,
    /// The position, undefined bits and origin of each byte that has any.
    pub(super) undefined: Vec<(usize, u8, ObjectId)>,
}

impl Storage {
    /// The host's bytes for each simulated one.
    pub(super) const SHADOW_FACTOR: u64 = 2 + size_of::<ObjectId>() as u64;

    pub(super) fn holding(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// One part of the value at `start`.
    #[inline]
    pub(super) fn read(&self, start: usize, part: Part) -> Cell {
        let at = start + part.offset as usize;
        let range = at..at + part.bytes();
        let bits = word(&self.bytes[range.clone()]) & mask(part.width);
        match self.undefined.get(range).map_or(0, word) & mask(part.width) {
            0 => Cell::new(bits),
            undefined => {
                let origin = self.origins[at + undefined.trailing_zeros() as usize / 8];
                Cell { bits, undefined, origin }
            }
        }
    }

    #[inline]
    pub(super) fn write(&mut self, start: usize, part: Part, cell: Cell) {
        let at = start + part.offset as usize;
        let range = at..at + part.bytes();
        put_word(&mut self.bytes[range.clone()], cell.bits);
        if cell.undefined != 0 {
            self.grow_shadow();
            self.origins[range.clone()].fill(cell.origin);
        }
        if let Some(shadow) = self.undefined.get_mut(range) {
            put_word(shadow, cell.undefined);
        }
    }

    /// Makes `range` uninitialised.
    pub(super) fn forget(&mut self, range: Range<usize>, origin: ObjectId) {
        self.fill(range, Cell::undefined(8, origin));
    }

    pub(super) fn fill(&mut self, range: Range<usize>, byte: Cell) {
        self.bytes[range.clone()].fill(byte.bits as u8);
        if byte.undefined != 0 {
            self.grow_shadow();
            self.origins[range.clone()].fill(byte.origin);
        }
        if let Some(shadow) = self.undefined.get_mut(range) {
            shadow.fill(byte.undefined as u8);
        }
    }

    pub(super) fn pack(&self, range: Range<usize>) -> Parcel {
        let shadow = self.undefined.get(range.clone()).unwrap_or_default().iter().enumerate();
        let undefined = shadow.filter(|&(_, &bits)| bits != 0);
        let undefined = undefined.map(|(at, &bits)| (at, bits, self.origins[range.start + at]));
        Parcel { undefined: undefined.collect(), bytes: self.bytes[range].to_vec() }
    }

    pub(super) fn unpack(&mut self, start: usize, parcel: &Parcel) {
        let range = start..start + parcel.bytes.len();
        self.fill(range.clone(), Cell::new(0));
        self.bytes[range].copy_from_slice(&parcel.bytes);
        for &(at, bits, origin) in &parcel.undefined {
            self.grow_shadow();
            (self.undefined[start + at], self.origins[start + at]) = (bits, origin);
        }
    }

    fn grow_shadow(&mut self) {
        if self.undefined.is_empty() {
            (self.undefined, self.origins) = (vec![0; self.bytes.len()], vec![0; self.bytes.len()]);
        }
    }
}

/// The little-endian number in up to eight bytes.
#[inline]
fn word(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)),
    }
}

#[inline]
fn put_word(bytes: &mut [u8], word: u64) {
    match bytes.len() {
        4 => bytes.copy_from_slice(&(word as u32).to_le_bytes()),
        len => bytes.copy_from_slice(&word.to_le_bytes()[..len]),
    }
}
