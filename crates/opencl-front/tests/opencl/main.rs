//! Tests of the OpenCL C front end, and through it of `kernel-lib`'s builtins.

mod atomics;
mod convert;
mod coverage;
mod errors;
mod float;
mod foreign;
mod geometric;
mod harness;
mod integer;
mod language;
mod memory;
mod numbers;
mod options;
