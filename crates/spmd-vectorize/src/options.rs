//! What the vectorizer is told about the machine and the launch.

use ir_core::{Error, Result};

/// How to vectorize. The default suits any machine with 128-bit vectors, and any launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The bits in a vector register. With 0, work-items run one at a time.
    pub vector_bits: u32,
    /// Whether the machine has mask registers, cheap masked accesses and scatters, as AVX-512 does.
    pub mask_registers: bool,
    /// Whether the machine has gather instructions.
    pub gathers: bool,
    /// The number of lanes, a power of two up to 64, in place of the cost model's choice. A kernel
    /// that uses sub-groups always has one lane for each work-item of a sub-group.
    pub lanes: Option<u32>,
    /// The size of a sub-group, a power of two up to 64.
    pub sub_group_size: u32,
    /// What holds for every launch of the result.
    pub assume: Assumptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            vector_bits: 128,
            mask_registers: false,
            gathers: false,
            lanes: None,
            sub_group_size: 8,
            assume: Assumptions::default(),
        }
    }
}

impl Options {
    pub(crate) fn validate(&self) -> Result<()> {
        for (what, count) in
            [("a vector", self.lanes.unwrap_or(1)), ("a sub-group", self.sub_group_size)]
        {
            if !count.is_power_of_two() || count > 64 {
                return Err(Error::unsupported(
                    format!("{what} of {count} work-items, not a power of two up to 64,"),
                    None,
                ));
            }
        }
        if self.assume.local_size.is_some_and(|size| size.contains(&0)) {
            return Err(Error::unsupported("an empty work-group", None));
        }
        Ok(())
    }
}

/// Facts about launches that make the code faster. The default assumes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Assumptions {
    /// Every work-group has exactly this size.
    pub local_size: Option<[u32; 3]>,
    /// Every work-group's size along x is a multiple of this.
    pub row_multiple: u32,
    /// On each axis, the offset plus the size is below 2³¹.
    pub small_ids: bool,
    /// Along each axis after this many, the range is the one work-item whose id is 0.
    pub axes: u32,
}

impl Default for Assumptions {
    fn default() -> Self {
        Self { local_size: None, row_multiple: 1, small_ids: false, axes: 3 }
    }
}

impl Assumptions {
    /// Whether every row of every work-group is a whole number of vectors.
    pub(crate) fn fills_rows(&self, lanes: u32) -> bool {
        self.local_size.map_or(self.row_multiple.max(1), |[x, ..]| x).is_multiple_of(lanes)
    }
}
