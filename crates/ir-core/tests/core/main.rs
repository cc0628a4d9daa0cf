//! Tests of `ir-core` through its public interface.

mod handles;
mod hidden_args;

mod kernel_form;
