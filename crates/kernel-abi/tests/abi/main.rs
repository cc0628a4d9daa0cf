//! Tests of what callers and devices agree on.

mod arguments;
mod buffers;
mod description;
mod ranges;
mod stored;
