//! Cuts a range into dispatches that any GPU can take.
//!
//! A GPU's dispatch starts at zero, has groups of one size, and has a limited number of them along
//! each axis. A launch is therefore a few pieces, and the kernel is told where each one lies.

use serde::{Deserialize, Serialize};

use crate::{Axis, Geometry};

impl Geometry {
    /// The dispatches that cover the range, with at most `max_groups` groups along each axis.
    ///
    /// ```
    /// use kernel_abi::{Axis, NdRange, RangeValue, Signature};
    ///
    /// let range = NdRange::from(100).with_local([32]).with_offset([1000]);
    /// let geometry = range.resolve(&Signature::new("k", vec![]), &Default::default())?;
    /// let pieces: Vec<_> = geometry.pieces([65535; 3]).collect();
    /// assert_eq!((pieces[0].groups[0], pieces[0].local[0]), (3, 32));
    /// assert_eq!((pieces[1].groups[0], pieces[1].local[0]), (1, 4));
    /// assert_eq!(pieces[1].value(RangeValue::FirstId(Axis::X)), 1096);
    /// # Ok::<(), kernel_abi::DeviceError>(())
    /// ```
    pub fn pieces(&self, max_groups: [u32; 3]) -> impl Iterator<Item = Piece> + use<> {
        let whole = *self;
        let spans = move |axis: usize| {
            let (size, most) = (whole.local[axis], u64::from(max_groups[axis].max(1)));
            let (full, rest) =
                (whole.global[axis] / u64::from(size), whole.global[axis] % u64::from(size));
            let runs = (0..full).step_by(most as usize);
            let runs = runs.map(move |first| (first, (full - first).min(most) as u32, size));
            runs.chain((rest > 0).then_some((full, 1, rest as u32)))
        };
        let rows = spans(2).flat_map(move |z| spans(1).map(move |y| (y, z)));
        rows.flat_map(move |(y, z)| spans(0).map(move |x| [x, y, z])).map(move |spans| Piece {
            first_group: spans.map(|span| span.0),
            groups: spans.map(|span| span.1),
            local: spans.map(|span| span.2),
            whole,
        })
    }
}

/// One dispatch: a box of work-groups of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The number of groups along each axis.
    pub groups: [u32; 3],
    /// The size of each group.
    pub local: [u32; 3],
    first_group: [u64; 3],
    whole: Geometry,
}

impl Piece {
    /// What the kernel is passed for `value` in this dispatch.
    pub fn value(&self, value: RangeValue) -> u64 {
        let whole = &self.whole;
        match value {
            RangeValue::Dims => whole.dims.into(),
            RangeValue::Offset(axis) => whole.offset[axis as usize],
            RangeValue::GlobalSize(axis) => whole.global[axis as usize],
            RangeValue::EnqueuedSize(axis) => whole.local[axis as usize].into(),
            RangeValue::GroupCount(axis) => whole.group_counts()[axis as usize],
            RangeValue::FirstGroup(axis) => self.first_group[axis as usize],
            RangeValue::FirstId(axis) => {
                let axis = axis as usize;
                whole.offset[axis] + self.first_group[axis] * u64::from(whole.local[axis])
            }
        }
    }
}

/// A number that a kernel needs, and that a GPU's own registers do not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RangeValue {
    /// The global id of the piece's first work-item.
    FirstId(Axis),
    /// The id of the piece's first work-group.
    FirstGroup(Axis),
    /// The launch's size.
    GlobalSize(Axis),
    /// The launch's number of work-groups.
    GroupCount(Axis),
    /// The size of a full work-group.
    EnqueuedSize(Axis),
    /// The launch's first global id.
    Offset(Axis),
    /// The launch's number of dimensions.
    Dims,
}
