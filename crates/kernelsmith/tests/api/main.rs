//! Tests of the toolkit through the umbrella crate, which need a front end and a device.

mod checked;
mod device_features;
mod hostile_ir;
mod derivatives;
mod random_derivatives;
mod typed;
