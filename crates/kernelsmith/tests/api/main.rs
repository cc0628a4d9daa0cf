//! Tests of the toolkit through the umbrella crate, which need a front end and a device.

mod checked;
mod hostile_ir;
