//! Images, `printf`, collectives and program-scope variables, from OpenCL C to results.

mod collectives;
mod images;
mod printf;
mod variables;

use kernelsmith::{Device, Kernel, Program, opencl};

fn try_program(source: &str) -> opencl::Result<Program> {
    opencl::compile("test.cl", source, &"-cl-std=CL3.0".parse().unwrap())
}

fn kernel(source: &str) -> Kernel {
    try_program(source).unwrap().sole_kernel().unwrap()
}

/// The judge first, then PTX, and the CPU with and without masks, gathers and rounding instructions.
fn devices() -> Vec<Device> {
    let names = ["sim", "sim:ptx", "cpu", "cpu:x64"];
    names[..if is_full_run() { 4 } else { 3 }]
        .iter()
        .map(|name| Device::open(name).unwrap())
        .collect()
}

fn is_full_run() -> bool {
    std::env::var_os("KERNELSMITH_FULL_TESTS").is_some()
}
