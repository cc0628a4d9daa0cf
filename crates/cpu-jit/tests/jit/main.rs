//! Tests of the JIT through its public API.
#![allow(unsafe_code)]

mod aot;
mod child;
mod control_flow;
mod debugging;
mod engine;
mod isa;
mod language;
mod loading;
mod shading;

// The example shading language, which `language` tests.
#[path = "../../examples/shade/compile.rs"]
mod compile;
#[path = "../../examples/shade/parse.rs"]
mod parse;
#[path = "../../examples/shade/render.rs"]
mod render;
