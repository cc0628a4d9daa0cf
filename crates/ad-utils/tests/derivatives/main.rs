//! Tests of `ad-utils` on what clang and rustc make of small programs.

mod api;
mod errors;
mod programs;
mod random;
mod science;
mod toolchain;
