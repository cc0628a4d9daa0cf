//! Tests of `ir-core` through its public interface.

mod handles;

mod kernel_form;
