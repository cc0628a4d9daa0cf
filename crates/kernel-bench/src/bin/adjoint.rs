//! The time of reverse mode on the CPU, as a multiple of the kernel's own.
//!
//! Usage: `cargo run --release -p kernel-bench --bin adjoint [KERNEL...]`
#![expect(unsafe_code, reason = "times code without bounds checks")]

use std::time::Duration;

use anyhow::Result;
use kernelsmith::{Arg, CompileOptions, Device, Kernel, NdRange, ad, opencl};

const LAUNCHES: usize = 5;

/// An argument. Every buffer is active, and no value is.
enum Input {
    Floats(Vec<f32>),
    Value(Vec<u8>),
}

struct Workload {
    source: &'static str,
    range: NdRange,
    inputs: Vec<Input>,
}

fn main() -> Result<()> {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let (cpu, mut ratios) = (Device::open("cpu")?, Vec::new());
    println!("{:<16}{:>12}{:>12}{:>8}", "kernel", "primal", "reverse", "ratio");
    for Workload { source, range, inputs } in workloads() {
        let kernel = opencl::compile("bench.cl", source, &Default::default())?.sole_kernel()?;
        if !wanted.is_empty() && !wanted.iter().any(|name| name == kernel.name()) {
            continue;
        }
        let params = kernel.signature().params.iter().zip(&inputs);
        let active = params.filter(|(_, input)| matches!(input, Input::Floats(_)));
        let active: Vec<_> = active.map(|(param, _)| param.name.as_str()).collect();
        let primal = time(&cpu, &kernel, range, &inputs, 1)?;
        let reverse = time(&cpu, &ad::kernel::reverse(&kernel, &active)?, range, &inputs, 2)?;
        let ratio = reverse.div_duration_f64(primal);
        let [primal, reverse] = [primal, reverse].map(|time| time.as_secs_f64() * 1e3);
        println!("{:<16}{primal:>9.2} ms{reverse:>9.2} ms{ratio:>8.1}", kernel.name());
        ratios.push(ratio);
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("{:<40}{mean:>8.1}", "geometric mean");
    Ok(())
}

/// The best time, with `copies` of each buffer: itself, and its shadow.
fn time(
    cpu: &Device,
    kernel: &Kernel,
    range: NdRange,
    inputs: &[Input],
    copies: usize,
) -> Result<Duration> {
    let compiled = cpu.compile_with(kernel, &CompileOptions::unchecked())?;
    let mut buffers = Vec::new();
    for input in inputs {
        if let Input::Floats(floats) = input {
            for _ in 0..copies {
                buffers.push((cpu.buffer(floats)?, floats));
            }
        }
    }
    let mut best = Duration::MAX;
    for _ in 0..LAUNCHES {
        buffers.iter().try_for_each(|(buffer, floats)| buffer.write(floats))?;
        let (mut buffers, mut args) = (buffers.iter(), Vec::new());
        for input in inputs {
            match input {
                Input::Floats(_) => {
                    args.extend(buffers.by_ref().take(copies).map(|(buffer, _)| Arg::from(buffer)))
                }
                Input::Value(bytes) => {
                    args.push(Arg::Value { bytes: bytes.clone(), data_type: None })
                }
            }
        }
        // SAFETY: each workload's buffers are as large as its range needs.
        best = best.min(unsafe { compiled.launch_unchecked(range, &mut args) }?.wait()?);
    }
    Ok(best)
}

fn workloads() -> Vec<Workload> {
    let int = |value: usize| Input::Value((value as i32).to_ne_bytes().into());
    let floats =
        |values: &[f32]| Input::Value(values.iter().flat_map(|x| x.to_ne_bytes()).collect());
    let between = |low: f32, high: f32, len: usize| {
        Input::Floats((0..len).map(|index| low + (high - low) * fraction(index + len)).collect())
    };
    let unit = |len| between(0.0, 1.0, len);
    let (options, bodies, side, pixels, cells) = (1 << 22, 6144, 640, 1920 * 1080, 250 * 256 * 240);
    let sphere = |i: usize| {
        let [x, y] = [(i / 4 * 2) as f32 - 5.0, (i % 4 * 2) as f32 - 3.0];
        let [z, radius] = [7.0 + 4.0 * fraction(i), 0.7 + 0.5 * fraction(i + 24)];
        [x, y, z, radius, 0.9, 0.6, 0.3, [0.0, 0.5, 0.75][i % 3]]
    };
    vec![
        Workload {
            source: include_str!("../../kernels/black_scholes.cl"),
            range: options.into(),
            inputs: vec![
                between(20.0, 80.0, options),
                between(80.0, 20.0, options),
                between(0.1, 5.0, options),
                floats(&[0.03]),
                floats(&[0.25]),
                unit(options),
                unit(options),
            ],
        },
        Workload {
            source: include_str!("../../kernels/nbody.cl"),
            range: bodies.into(),
            inputs: vec![unit(4 * bodies), int(bodies), floats(&[0.01]), unit(4 * bodies)],
        },
        Workload {
            source: include_str!("../../kernels/sgemm.cl"),
            range: [side, side].into(),
            inputs: vec![int(side), unit(side * side), unit(side * side), unit(side * side)],
        },
        Workload {
            source: include_str!("../../kernels/convolve.cl"),
            range: [1920, 1080].into(),
            inputs: vec![unit(pixels), unit(25), int(1920), int(1080), unit(pixels)],
        },
        Workload {
            source: include_str!("../../kernels/stencil.cl"),
            range: [256, 256, 240].into(),
            inputs: vec![unit(cells), int(250), int(256), int(240), floats(&[0.125]), unit(cells)],
        },
        Workload {
            source: include_str!("../../kernels/raytrace.cl"),
            range: [640, 384].into(),
            inputs: vec![
                Input::Floats((0..24).flat_map(sphere).collect()),
                int(24),
                floats(&[4.0 / 9.0, 4.0 / 9.0, -7.0 / 9.0, 0.0]),
                floats(&[1.0 / 512.0]),
                int(3),
                unit(3 * 640 * 384),
            ],
        },
    ]
}

/// A well-spread number from 0 to 1.
fn fraction(index: usize) -> f32 {
    ((index as u32).wrapping_mul(0x9e37_79b9) >> 8) as f32 / (1 << 24) as f32
}
