//! A workload on the OpenCL runtime that `OCL_ICD_VENDORS` names.
#![allow(unsafe_code)]

use std::ptr;

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::{Timing, best_of, timed};
use kernel_bench::workloads::{Input, Workload};

pub(crate) fn measure(workload: &Workload) -> Result<Timing> {
    // This loads the runtime apart from our own LLVM, whether or not it takes our SPIR-V.
    drop(kernelsmith::gpu::opencl::OpenCl::open(0));
    let device = *get_all_devices(CL_DEVICE_TYPE_CPU)?.first().context("it has no CPU device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let (kernel, build_ms) = timed(|| {
        let source = std::fs::read_to_string(workload.source())?;
        let program = Program::create_and_build_from_source(&context, &source, "-cl-std=CL1.2");
        Ok(Kernel::create(&program.map_err(|log| anyhow!(log))?, workload.kernel)?)
    })?;

    let mut buffers = Vec::new();
    for (index, input) in (0..).zip(&workload.args) {
        // SAFETY: the runtime copies each argument, of the size given, and owns the new buffers.
        unsafe {
            match input {
                Input::Value(bytes) => {
                    set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                        .map_err(|code| anyhow!("error {code}"))?
                }
                Input::Local(bytes) => kernel.set_arg_local_buffer(index, *bytes)?,
                Input::Buffer(bytes) => {
                    let buffer = Buffer::<u8>::create(
                        &context,
                        CL_MEM_READ_WRITE,
                        bytes.len(),
                        ptr::null_mut(),
                    )?;
                    kernel.set_arg(index, &buffer.get())?;
                    buffers.push((buffer, bytes));
                }
            }
        }
    }

    let (dims, global) = (workload.global.len() as u32, workload.global.as_ptr());
    let local = workload.local.as_ref().map_or(ptr::null(), |local| local.as_ptr());
    let mut launch = || {
        for (buffer, bytes) in &mut buffers {
            // SAFETY: the buffer has the slice's size, and the call blocks.
            unsafe { queue.enqueue_write_buffer(buffer, CL_BLOCKING, 0, bytes, &[]) }?;
        }
        // SAFETY: the sizes have `dims` entries, and the workloads stay within their buffers.
        let enqueue = || unsafe {
            queue.enqueue_nd_range_kernel(kernel.get(), dims, ptr::null(), global, local, &[])
        };
        Ok(timed(|| Ok(enqueue()?.wait()?))?.1)
    };
    // PoCL generates code only at the first launch.
    let first_ms: f64 = launch()?;
    let run_ms = best_of(workload, launch)?;

    let (buffer, bytes) = buffers.last().context("the last argument is the output")?;
    let mut output = vec![0; bytes.len()];
    // SAFETY: the buffer has the slice's size, and the call blocks.
    unsafe { queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut output, &[]) }?;
    Ok(Timing {
        compile_ms: build_ms + (first_ms - run_ms).max(0.0),
        run_ms,
        digest: workload.digest(&output),
    })
}
