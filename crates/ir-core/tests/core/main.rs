//! Tests of `ir-core` through its public interface.

mod analyses;
mod cache;
mod foreign_ir;
mod handles;
mod hidden_args;
mod modules;

mod kernel_form;
mod memory_analyses;
mod typed;
