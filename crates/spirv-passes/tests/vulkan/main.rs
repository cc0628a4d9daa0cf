//! Tests of each pass, and of whole modules against `spirv-val`.

mod modules;
mod passes;
