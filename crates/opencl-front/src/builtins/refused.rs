//! Pipes and device-side enqueue, which no target runs.

use ir_core::Value;

use super::Call;

const PIPES: &[&str] = &["read_pipe", "write_pipe", "get_pipe_", "is_valid_reserve_id"];
const ENQUEUE: &[&str] = &[
    "enqueue_kernel",
    "enqueue_marker",
    "get_default_queue",
    "get_kernel_",
    "ndrange_",
    "capture_event_profiling_info",
    "create_user_event",
    "is_valid_event",
    "release_event",
    "retain_event",
    "set_user_event_status",
];

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    // Clang calls its own helpers, such as `__read_pipe_2`, for some of them.
    let helper = call.name.strip_prefix("__");
    let name = helper.or((!call.params.is_empty() || call.args.is_empty()).then_some(call.name))?;
    let among = |names: &[&str]| names.iter().any(|part| name.contains(part));
    let feature = match (among(PIPES), among(ENQUEUE)) {
        (true, _) => "a pipe",
        (_, true) => "device-side enqueue",
        _ => return None,
    };
    let endings = ["_2", "_4", "_ro", "_wo", "_impl", "_basic_events", "_basic"];
    let endings = endings.into_iter().chain(["_events_varargs", "_varargs"]);
    let name = endings.filter_map(|ending| name.strip_suffix(ending)).next().unwrap_or(name);
    call.refuse(format!("{feature} (`{name}`)"))
}
