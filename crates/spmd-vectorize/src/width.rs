//! Chooses how many work-items run at once, and which ones.

use ir_core::Function;
use ir_core::internal::Uniformity;

use crate::cost::{Cost, pressure};
use crate::waiting::spin_wait;
use crate::{Options, Remark, RemarkKind, ids};

/// How a work-group is cut into chunks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Width {
    pub(crate) lanes: u32,
    /// A chunk is a run of linear ids, which may go on in the next row. If not, each row starts one.
    pub(crate) spans_rows: bool,
    /// No chunk has a lane without a work-item.
    pub(crate) always_full: bool,
    pub(crate) local_size: Option<[u32; 3]>,
}

/// Rows shorter than this waste more in empty lanes than gathers cost.
const SHORTEST_ROW: u32 = 8;

/// More lanes than this would push each other's lines out of one set of the nearest cache.
const CACHE_WAYS: u32 = 8;

pub(crate) fn choose(
    kernel: Function<'_>,
    options: &Options,
    has_sub_groups: bool,
    remarks: &mut Vec<Remark>,
) -> Width {
    let assume = &options.assume;
    let local_size = assume.local_size;
    let items =
        local_size.map(|size| size.iter().fold(1, |items: u32, &n| items.saturating_mul(n)));
    let one_row = local_size.is_some_and(|[_, y, z]| y == 1 && z == 1);
    let short_rows = !one_row && local_size.is_some_and(|[x, ..]| x < SHORTEST_ROW);
    let lanes = match options.lanes {
        _ if has_sub_groups => options.sub_group_size,
        Some(lanes) => lanes,
        None if options.vector_bits == 0 => 1,
        None => {
            let room = if short_rows { items } else { local_size.map(|[x, ..]| x) };
            let mut lanes = best_lanes(kernel, options, remarks)
                .min(room.map_or(64, |room| room.min(64).next_power_of_two()));
            // One register's worth without a mask beats two with one.
            if !short_rows
                && !assume.fills_rows(lanes)
                && lanes > 1
                && lanes * 16 >= options.vector_bits
                && assume.fills_rows(lanes / 2)
            {
                lanes /= 2;
            }
            lanes
        }
    };
    let spans_rows = (has_sub_groups || short_rows) && !one_row && !assume.fills_rows(lanes);
    let always_full = if spans_rows {
        items.is_some_and(|items| items.is_multiple_of(lanes))
    } else {
        assume.fills_rows(lanes)
    };
    Width { lanes, spans_rows, always_full, local_size }
}

fn best_lanes(kernel: Function<'_>, options: &Options, remarks: &mut Vec<Remark>) -> u32 {
    let uniformity = Uniformity::new(kernel, Uniformity::along_x);
    if let Some(wait) = spin_wait(&uniformity) {
        remarks.push(Remark::at(
            wait,
            RemarkKind::Scalar,
            "this loop may wait for another work-item, which lanes in lock step cannot",
        ));
        return 1;
    }
    let native = (options.vector_bits / 32).clamp(1, 32);
    let cost = Cost::of(&uniformity, native, options.mask_registers);
    if let Some(worst) = cost.worst.filter(|_| cost.vector > cost.scalar) {
        remarks.push(Remark::at(
            worst,
            RemarkKind::Scalar,
            "most of the work is accesses to an address for each work-item; a layout in which \
             neighbouring work-items use neighbouring elements would fill vectors",
        ));
        return 1;
    }
    if 2.0 * cost.row_walks > cost.vector {
        return CACHE_WAYS.min(2 * native);
    }
    // Two registers for each value give the processor two independent chains of work, which is
    // worth spilling up to half of them.
    let registers = if options.mask_registers { 32 } else { 16 };
    if pressure(&uniformity) <= registers { 2 * native } else { native }
}

/// Whether the kernel can tell what a sub-group is. Ask before its barriers are dropped.
pub(crate) fn uses_sub_groups(module: &ir_core::Module) -> bool {
    module.ops().into_iter().any(|(_, op)| ids::involves_sub_groups(op))
}
