//! The host's side of OpenCL's `printf`.
//!
//! A compiled kernel formats nothing. It appends each call's arguments to a buffer, and after the
//! launch [`Table::decode`] turns those records into text.

mod float;
pub(crate) mod formatter;
pub(crate) mod records;
mod spec;
#[cfg(test)]
mod tests;

pub use records::{Output, Table};
