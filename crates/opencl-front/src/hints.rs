//! Adds the reason to clang's errors about builtins that it was not told to declare.

use crate::Standard;
use crate::builtins::refused::feature_of;

/// The beginnings of the names that OpenCL C 2.0 brought.
const SINCE_2_0: &[&str] = &[
    "atomic_compare_exchange_",
    "atomic_exchange",
    "atomic_fetch_",
    "atomic_flag",
    "atomic_float",
    "atomic_int",
    "atomic_load",
    "atomic_store",
    "atomic_uint",
    "bit_reverse",
    "bitfield_",
    "ctz",
    "get_enqueued_local_size",
    "get_global_linear_id",
    "get_local_linear_id",
    "get_num_sub_groups",
    "get_sub_group_",
    "memory_order_",
    "sub_group_",
    "work_group_",
];

pub(crate) fn append(messages: String, standard: Standard) -> String {
    let errors = messages.lines().filter_map(|line| Some(line.split_once(": error: ")?.1));
    let unknown = errors.filter(|error| error.contains("undeclared") || error.contains("unknown"));
    let hint = unknown.filter_map(|error| error.split('\'').nth(1)).find_map(|name| {
        let too_new = standard < Standard::V2_0 && SINCE_2_0.iter().any(|it| name.starts_with(it));
        match feature_of(name) {
            Some(feature) => Some(format!("{feature} (`{name}`) is not supported")),
            None => too_new.then(|| format!("`{name}` needs OpenCL C 2.0 or 3.0, not {standard}")),
        }
    });
    match hint {
        Some(hint) => format!("{messages}\nnote: {hint}"),
        None => messages,
    }
}
