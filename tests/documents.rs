//! Compiles and runs the Rust examples of the README and the manual.
//!
//! `cargo xtask docs` fails if a page with an example is missing here.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/amdgpu.md")]
struct Amdgpu;

#[cfg(doctest)]
#[doc = include_str!("../docs/architecture.md")]
struct Architecture;

#[cfg(doctest)]
#[doc = include_str!("../docs/autodiff.md")]
struct Autodiff;

#[cfg(doctest)]
#[doc = include_str!("../docs/devices.md")]
struct Devices;

#[cfg(doctest)]
#[doc = include_str!("../docs/extending.md")]
struct Extending;

#[cfg(doctest)]
#[doc = include_str!("../docs/images.md")]
struct Images;

#[cfg(doctest)]
#[doc = include_str!("../docs/jit.md")]
struct Jit;

#[cfg(doctest)]
#[doc = include_str!("../docs/kernel-builder.md")]
struct KernelBuilder;

#[cfg(doctest)]
#[doc = include_str!("../docs/opencl.md")]
struct Opencl;

#[cfg(doctest)]
#[doc = include_str!("../docs/program-variables.md")]
struct ProgramVariables;

#[cfg(doctest)]
#[doc = include_str!("../docs/sim.md")]
struct Sim;

#[cfg(doctest)]
#[doc = include_str!("../docs/tutorial.md")]
struct Tutorial;
