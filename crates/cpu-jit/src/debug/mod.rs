//! What debuggers, profilers and crash reports need to know about loaded code.
//!
//! All of them work from the code's object file, in which the loader has recorded where each
//! section went.

mod faults;
mod gdb;
mod perf;
mod profiler;
mod symbolizer;

pub use faults::{report_faults, report_foreign_faults};
pub(crate) use gdb::DebuggerEntry;
pub use profiler::Profiler;
pub(crate) use symbolizer::Symbolizer;
pub use symbolizer::{Frame, locate};
