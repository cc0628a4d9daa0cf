//! The arguments that a device passes after the caller's own.

use serde::{Deserialize, Serialize};

use crate::internal::Count;
use crate::{Fault, FaultSite, RangeValue};

/// What a compiled kernel needs from its device, besides the arguments of its signature.
///
/// ```
/// use kernel_abi::{FaultKind, FaultSite, Hidden, Slot};
///
/// let mut hidden = Hidden::default();
/// hidden.slots.push(Slot::FaultRecord);
/// hidden.fault_sites.push(FaultSite::new(FaultKind::Unreachable, None));
///
/// let mut record = vec![0; hidden.fault_record_words()];
/// assert!(hidden.fault(&record, |_| 0).is_none());
/// record[0] = 1; // What the kernel writes at its first site.
/// assert_eq!(hidden.fault(&record, |_| 0).unwrap().kind, FaultKind::Unreachable);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hidden {
    /// One for each parameter that follows the signature's, in order.
    pub slots: Vec<Slot>,
    /// One for each `u64` parameter after those, on a target that launches in
    /// [`Piece`](crate::Piece)s.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub range: Vec<RangeValue>,
    /// The part of [`scratch_size`](Self::scratch_size) that is the same for all arguments.
    pub scratch: ScratchSize,
    /// Further bytes of it for each work-item, which depend on the launch.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scratch_counts: Vec<Count>,
    /// The places where the kernel can fault, in the order of the words of [`Slot::FaultRecord`].
    pub fault_sites: Vec<FaultSite>,
    /// The buffers that the kernel adds to without regard for other threads. Only code for the CPU
    /// has any.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiles: Vec<Tile>,
}

impl Hidden {
    /// The size of [`Slot::Scratch`] in a launch of this global size. `value` gives the bytes of
    /// the argument at a position.
    pub fn scratch_size<'a>(
        &self,
        global: [u64; 3],
        value: impl Fn(u32) -> Option<&'a [u8]>,
    ) -> ScratchSize {
        let counts = self.scratch_counts.iter().map(|count| count.evaluate(global, &value));
        let per_work_item = counts.fold(self.scratch.per_work_item, u64::saturating_add);
        ScratchSize { per_work_item, ..self.scratch }
    }

    /// The length of [`Slot::FaultRecord`], in `u64`s: one for each site, and a last one for site
    /// numbers that the table lacks.
    pub fn fault_record_words(&self) -> usize {
        self.fault_sites.len() + 1
    }

    /// The fault that a finished launch left in its `record`. `buffer_bytes` gives what was passed
    /// as [`Slot::BufferBytes`] of a parameter.
    ///
    /// Of several, this is the one at the earliest site, since one fault often causes later ones.
    pub fn fault(&self, record: &[u64], buffer_bytes: impl Fn(u32) -> u64) -> Option<Fault> {
        let (site, &word) = record.iter().enumerate().find(|&(_, &word)| word != 0)?;
        Some(Fault::new(self.fault_sites.get(site), word.cast_signed() >> 1, buffer_bytes))
    }
}

/// One hidden argument. A pointer is to global memory that no other argument overlaps, at a
/// multiple of [`Slot::ALIGN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Slot {
    /// A `u64`: the bytes in the buffer or local memory of the parameter at this position, and 0
    /// for a null buffer.
    BufferBytes(u32),
    /// A `u64`: the same, but 0 if the caller lent the buffer only for reading.
    WritableBytes(u32),
    /// A pointer to [`Hidden::fault_record_words`] `u64`s, all zero at the start of each launch.
    /// A fault sets its site's word to `detail << 1 | 1`. [`Hidden::fault`] reads them.
    FaultRecord,
    /// A pointer to [`Hidden::scratch_size`] bytes, all zero at the start of each launch.
    Scratch,
    /// A pointer to the buffer that collects `printf`'s output.
    PrintfBuffer,
    /// A pointer to the program-scope variables, which keep their values between launches.
    Variables,
}

impl Slot {
    /// The alignment of the memory that pointer slots point to.
    pub const ALIGN: u32 = 128;

    /// Whether the slot is a pointer, and not a `u64`.
    pub fn is_pointer(self) -> bool {
        !matches!(self, Self::BufferBytes(_) | Self::WritableBytes(_))
    }
}

/// How much scratch memory a launch needs, in bytes: the sum of three parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScratchSize {
    /// Needed once.
    pub fixed: u64,
    /// Needed for each work-group.
    pub per_group: u64,
    /// Needed for each work-item.
    pub per_work_item: u64,
}

impl ScratchSize {
    /// The bytes for a launch of this many work-groups and work-items, unless they overflow.
    pub fn bytes(self, groups: u64, work_items: u64) -> Option<u64> {
        self.fixed
            .checked_add(self.per_group.checked_mul(groups)?)?
            .checked_add(self.per_work_item.checked_mul(work_items)?)
    }
}

/// A buffer of which each thread must get its own copy, to be added up after the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tile {
    /// The parameter's position.
    pub param: u32,
    /// The numbers that are added. Integers are added atomically, so their copies are optional.
    pub element: crate::ScalarType,
}
