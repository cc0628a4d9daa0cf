//! Tests of the toolkit through the umbrella crate, which need a front end and a device.

mod checked;
mod derivatives;
mod device_features;
mod hostile_ir;
mod random_derivatives;
mod typed;
