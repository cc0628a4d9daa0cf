//! The AMD back end on `sim:amdgpu`, and the HIP driver on a double of its library.

mod hip;
mod kernels;
mod values;

use kernelsmith::{Arg, CompileOptions, Device, Kernel, NdRange, opencl};

fn opencl(source: &str) -> Kernel {
    let options = "-cl-std=CL2.0".parse().unwrap();
    opencl::compile("k.cl", source, &options).unwrap().sole_kernel().unwrap()
}

/// Runs a kernel without checks on one of the interpreters, with sub-groups of `wave_size`.
#[track_caller]
fn interpret(device: &str, wave_size: u32, kernel: &Kernel, range: NdRange, args: &mut [Arg<'_>]) {
    assert!(device.starts_with("sim"));
    let mut options = CompileOptions::unchecked();
    options.sub_group_size = Some(wave_size);
    let run = || {
        let code = Device::open(device)?.compile_with(kernel, &options)?;
        #[expect(unsafe_code, reason = "checked code cannot call AMD's intrinsics")]
        // SAFETY: an interpreter checks every access itself.
        Ok::<_, kernelsmith::Error>(unsafe { code.launch_unchecked(range, args) }?.wait()?)
    };
    if let Err(error) = { run }() {
        panic!("on {device}: {error}");
    }
}
