//! Pipes and device-side enqueue, which no target runs.

use ir_core::Value;

use super::Call;

const PIPES: &[&str] = &[
    "commit_read_pipe",
    "commit_write_pipe",
    "get_pipe_max_packets",
    "get_pipe_num_packets",
    "is_valid_reserve_id",
    "read_pipe",
    "reserve_read_pipe",
    "reserve_write_pipe",
    "write_pipe",
];
const ENQUEUE: &[&str] = &[
    "capture_event_profiling_info",
    "create_user_event",
    "enqueue_kernel",
    "enqueue_marker",
    "get_default_queue",
    "get_kernel_max_sub_group_size_for_ndrange",
    "get_kernel_preferred_work_group_size_multiple",
    "get_kernel_sub_group_count_for_ndrange",
    "get_kernel_work_group_size",
    "is_valid_event",
    "ndrange_1D",
    "ndrange_2D",
    "ndrange_3D",
    "ndrange_t",
    "release_event",
    "retain_event",
    "set_user_event_status",
];

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    // For some of them clang calls a helper of its own, such as `__read_pipe_2`.
    let name = match call.name.strip_prefix("__") {
        Some(helper) => {
            PIPES.iter().chain(ENQUEUE).find(|it| ungrouped(helper).starts_with(*it))?
        }
        None => call.name,
    };
    call.refuse(format!("{} (`{name}`)", feature_of(name)?))
}

/// The unsupported feature that a builtin belongs to, as a noun phrase.
pub(crate) fn feature_of(name: &str) -> Option<&'static str> {
    if PIPES.contains(&ungrouped(name)) {
        Some("a pipe")
    } else {
        ENQUEUE.contains(&name).then_some("device-side enqueue")
    }
}

fn ungrouped(name: &str) -> &str {
    name.strip_prefix("work_group_").or(name.strip_prefix("sub_group_")).unwrap_or(name)
}
