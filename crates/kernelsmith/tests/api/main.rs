//! Tests of the toolkit through the umbrella crate, which need a front end and a device.

mod back_ends;
mod checked;
mod counters;
mod derivatives;
mod device_features;
mod hostile_ir;
mod names;
mod other_compilers;
mod random_derivatives;
mod rare_ir;
mod typed;
