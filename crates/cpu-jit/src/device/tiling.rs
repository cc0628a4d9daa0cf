//! Cuts a range into the groups that compiled code runs, and says what that code may assume.
//!
//! A kernel that cannot tell which group it is in gets tiles of long rows, whatever group size its
//! launch names: rows fill vectors and stream through memory.

use ir_core::abi::Geometry;
use spmd_vectorize::{Assumptions, Grid};

/// No vector has more lanes, so rows that are multiples of this have no tail.
const ROW_UNIT: u64 = 64;
/// Enough work-items to hide the cost of starting a tile.
const MAX_TILE_ITEMS: u64 = 4096;
/// Enough tiles to even out work-items of unequal cost.
const TILES_PER_THREAD: u64 = 32;

/// How a launch is cut up.
pub(crate) struct Tiling {
    /// The size of a worker's memory is left for the launch to fill in.
    pub(crate) grid: Grid,
    /// All that is true of the grid. It does not depend on the number of threads.
    pub(crate) assume: Assumptions,
}

impl Tiling {
    pub(crate) fn new(geometry: &Geometry, observes_groups: bool, threads: usize) -> Self {
        let Geometry { dims, offset, global, .. } = *geometry;
        let mut assume = Assumptions::default();
        assume.small_ids = (0..3).all(|axis| offset[axis] + global[axis] < 1 << 31);
        let is_used = |axis: usize| (offset[axis], global[axis], geometry.local[axis]) != (0, 1, 1);
        assume.axes = (1..3).rfind(|&axis| is_used(axis)).map_or(1, |last| last as u32 + 1);
        let local = if observes_groups {
            assume.local_size = geometry.has_uniform_groups().then_some(geometry.local);
            // A last, short row has the remainder of the two sizes.
            assume.row_multiple = row_multiple(global[0] | u64::from(geometry.local[0]));
            geometry.local.map(u64::from)
        } else {
            assume.row_multiple = row_multiple(global[0]);
            tile(geometry, threads as u64)
        };
        let mut grid = Grid::default();
        grid.work_dim = dims.into();
        (grid.global_offset, grid.global_size, grid.local_size) = (offset, global, local);
        grid.group_count = std::array::from_fn(|axis| global[axis].div_ceil(local[axis]));
        Self { grid, assume }
    }

    pub(crate) fn groups(&self) -> u64 {
        self.grid.group_count.iter().product()
    }

    pub(crate) fn local_size(&self) -> [u32; 3] {
        self.grid.local_size.map(|size| size as u32)
    }
}

fn row_multiple(size: u64) -> u32 {
    1 << (size | ROW_UNIT).trailing_zeros()
}

fn tile(geometry: &Geometry, threads: u64) -> [u64; 3] {
    let [width, height, depth] = geometry.global;
    let share = geometry.items() / (threads * TILES_PER_THREAD);
    let items = (share / ROW_UNIT * ROW_UNIT).clamp(ROW_UNIT, MAX_TILE_ITEMS);
    let x = width.min(items);
    let y = height.min(items / x);
    [x, y, depth.min(items / (x * y))]
}

#[cfg(test)]
mod tests {
    use ir_core::abi::{Limits, NdRange, Signature};

    use super::*;

    /// A false assumption would be a miscompilation, so check each against every group.
    #[test]
    fn assumptions_hold_for_every_group() {
        let signature = Signature::new("k", vec![]);
        for width in [1, 3, 48, 64, 96, 1000, 4096, 100_032, 1 << 20] {
            for (height, local, threads) in [(1, 16, 1), (7, 24, 2), (500, 64, 64), (2, 7, 3)] {
                let range = NdRange::new([width, height]).with_local([local, 1]);
                let geometry = range.resolve(&signature, &Limits::default()).unwrap();
                for observes_groups in [false, true] {
                    let Tiling { grid, assume } = Tiling::new(&geometry, observes_groups, threads);
                    let (width, row) = (width as u64, grid.local_size[0]);
                    let last_row = width - (grid.group_count[0] - 1) * row;
                    assert!((1..=row).contains(&last_row));
                    assert!(row.is_multiple_of(assume.row_multiple.into()));
                    assert!(last_row.is_multiple_of(assume.row_multiple.into()));
                    assert_eq!(assume.local_size.is_some(), observes_groups && last_row == row);
                    assert_eq!(assume, Tiling::new(&geometry, observes_groups, 1).assume);
                }
            }
        }
    }
}
