//! Compiles and runs the Rust examples of the README and the manual.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/amdgpu.md")]
struct Amdgpu;

#[cfg(doctest)]
#[doc = include_str!("../docs/devices.md")]
struct Devices;

#[cfg(doctest)]
#[doc = include_str!("../docs/kernel-builder.md")]
struct KernelBuilder;

#[cfg(doctest)]
#[doc = include_str!("../docs/sim.md")]
struct Sim;
