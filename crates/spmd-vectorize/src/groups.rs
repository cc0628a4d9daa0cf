//! Finds out whether a kernel can tell its work-groups apart.

use ir_core::kernel::{SubGroupQuery, WorkItem};
use ir_core::{AddressSpace, Module, Op};

use crate::ids;

/// Whether a kernel's results can depend on how its range is cut into work-groups. If not, a
/// device may cut it as it likes.
pub fn observes_groups(module: &Module) -> bool {
    let is_local =
        |value: &ir_core::Value<'_>| value.ty().address_space() == Some(AddressSpace::Local.into());
    let observes = |op: Op| match op {
        Op::WorkItem(query, _) => {
            !matches!(query, WorkItem::GlobalId | WorkItem::GlobalSize | WorkItem::GlobalOffset)
        }
        Op::Barrier(_) => true,
        other => ids::involves_sub_groups(other) && other != Op::SubGroup(SubGroupQuery::MaxSize),
    };
    module.ops().into_iter().any(|(_, op)| observes(op))
        || module.globals().iter().any(|global| is_local(global))
        || module.kernels().iter().flat_map(|kernel| kernel.params()).any(|param| is_local(&param))
}
