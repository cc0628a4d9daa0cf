//! A workload on kernelsmith.
#![allow(unsafe_code)]

use anyhow::{Context, Result};
use kernelsmith::{Arg, Axis, CompileOptions, Device, Kernel, KernelBuilder, NdRange};

use crate::{Timing, best_of, timed};
use kernel_bench::workloads::{Input, Workload};

pub(crate) fn measure(device: &str, checked: bool, workload: &Workload) -> Result<Timing> {
    let load =
        || Ok(kernelsmith::load(workload.source(), &Default::default())?.kernel(workload.kernel)?);
    measure_kernel(&Device::open(device)?, checked, workload, load)
}

/// Takes a workload of `saxpy`.
pub(crate) fn measure_builder(workload: &Workload) -> Result<Timing> {
    measure_kernel(&Device::open("cpu")?, false, workload, || {
        let k = KernelBuilder::new("saxpy");
        let (a, x, y) = (k.scalar::<f32>("a"), k.buffer::<f32>("x"), k.buffer_mut::<f32>("y"));
        let i = k.global_id(Axis::X);
        y.store(i, a * x.load(i) + y.load(i));
        Ok(k.finish()?)
    })
}

fn measure_kernel(
    device: &Device,
    checked: bool,
    workload: &Workload,
    load: impl FnOnce() -> Result<Kernel>,
) -> Result<Timing> {
    let range = NdRange::new(&workload.global);
    let range = workload.local.as_ref().map_or(range, |local| range.with_local(local));
    let mut options = CompileOptions::default();
    (options.checked, options.range_hint) = (checked, Some(range));
    let (compiled, compile_ms) = timed(|| Ok(device.compile_with(&load()?, &options)?))?;

    let upload = |input: &Input| {
        if let Input::Buffer(bytes) = input { Some(device.buffer(bytes)) } else { None }
    };
    let buffers = workload
        .args
        .iter()
        .map(|input| upload(input).transpose())
        .collect::<Result<Vec<_>, _>>()?;
    let mut args = Vec::new();
    for (input, buffer) in workload.args.iter().zip(&buffers) {
        args.push(match input {
            Input::Value(bytes) => Arg::Value { bytes: bytes.clone(), data_type: None },
            Input::Buffer(_) => buffer.as_ref().map_or(Arg::Null, |buffer| buffer.as_raw().into()),
            Input::Local(bytes) => Arg::Local(*bytes as u64),
        });
    }
    let run_ms = best_of(workload, || {
        for (input, buffer) in workload.args.iter().zip(&buffers) {
            if let (Input::Buffer(bytes), Some(buffer)) = (input, buffer) {
                buffer.write(bytes)?;
            }
        }
        // SAFETY: the workloads stay within their buffers, as their checked runs show.
        Ok(timed(|| Ok(unsafe { compiled.launch_unchecked(range, &mut args) }?.wait()?))?.1)
    })?;
    let output =
        buffers.last().and_then(Option::as_ref).context("the last argument is the output")?;
    Ok(Timing { compile_ms, run_ms, digest: workload.digest(&output.to_vec()?) })
}
