//! Tests of the JIT through its public API.
#![allow(unsafe_code)]

mod isa;
mod loading;
