//! Fits a model to measurements, with a kernel and its gradient.
//!
//! A population grows as `dn/dt = rate · n · (1 - n / capacity)`. Each work-item integrates that up
//! to the time of one measurement, and adds its squared error to the loss. Reverse mode gives the
//! loss's slope along both parameters in one launch.
//!
//! ```sh
//! cargo run --release -p kernelsmith --example fit_curve
//! ```

use kernelsmith::typed::Val;
use kernelsmith::{Axis, Device, Kernel, KernelBuilder, Result, ad, args};

const START: f64 = 0.1;
const STEPS: u32 = 24;
/// The parameters that the derivative is taken by, and the output that it is taken of.
const ACTIVE: [&str; 3] = ["rate", "capacity", "loss"];

fn main() -> Result<()> {
    let [rate, capacity] = fit(&Device::open("cpu")?, &measure([0.8, 2.5], 10_000))?;
    println!("rate = {rate:.6}, capacity = {capacity:.6}");
    Ok(())
}

fn squared_error() -> Result<Kernel> {
    let k = KernelBuilder::new("squared_error");
    let (rate, capacity) = (k.scalar::<f64>("rate"), k.scalar::<f64>("capacity"));
    let (samples, loss) = (k.buffer::<[f64; 2]>("samples"), k.buffer_mut::<f64>("loss"));
    let sample = samples.load(k.global_id(Axis::X));
    let (time, measured) = (sample.x(), sample.y());

    let mut n = k.var(START);
    let dt = time / f64::from(STEPS);
    k.for_range(0, STEPS, |_| n += runge_kutta(n.get(), dt, |n| rate * n * (1.0 - n / capacity)));
    let error = n - measured;
    loss.atomic(0).fetch_add(error * error);
    Ok(k.finish()?)
}

/// The change of `y` in one step. An ordinary function of `Val`s is inlined into the kernel.
fn runge_kutta<'k>(
    y: Val<'k, f64>,
    dt: Val<'k, f64>,
    slope: impl Fn(Val<'k, f64>) -> Val<'k, f64>,
) -> Val<'k, f64> {
    let a = slope(y);
    let b = slope(y + 0.5 * dt * a);
    let c = slope(y + 0.5 * dt * b);
    let d = slope(y + dt * c);
    dt * (a + 2.0 * (b + c) + d) / 6.0
}

/// Gradient descent, with Barzilai and Borwein's step sizes.
fn fit(device: &Device, samples: &[[f64; 2]]) -> Result<[f64; 2]> {
    let gradient = device.compile(&ad::kernel::reverse(&squared_error()?, &ACTIVE)?)?;
    let samples = device.buffer(samples)?;
    let slope_at = |[rate, capacity]: [f64; 2]| -> Result<[f64; 2]> {
        // Each active parameter is followed by its shadow. The loss's is the seed, and the others
        // are added to.
        let (mut d_rate, mut d_capacity) = ([0.0], [0.0]);
        let (mut loss, mut seed) = ([0.0], [1.0 / samples.len() as f64]);
        let args =
            args![rate, &mut d_rate, capacity, &mut d_capacity, &samples, &mut loss, &mut seed];
        gradient.launch(samples.len(), args)?.wait()?;
        Ok([d_rate[0], d_capacity[0]])
    };

    let dot = |a: [f64; 2], b: [f64; 2]| a[0] * b[0] + a[1] * b[1];
    let (mut point, mut size) = ([0.6, 2.0], 0.05);
    let mut slope = slope_at(point)?;
    for _ in 0..200 {
        if dot(slope, slope) < 1e-18 {
            break;
        }
        let step = slope.map(|slope| -size * slope);
        point = [point[0] + step[0], point[1] + step[1]];
        let previous = std::mem::replace(&mut slope, slope_at(point)?);
        let change = [slope[0] - previous[0], slope[1] - previous[1]];
        size = (dot(step, change) / dot(change, change)).abs();
    }
    Ok(point)
}

/// Pairs of a time and a population, from the equation's exact solution.
fn measure([rate, capacity]: [f64; 2], count: u32) -> Vec<[f64; 2]> {
    let at = |time: f64| [time, capacity / (1.0 + (capacity / START - 1.0) * (-rate * time).exp())];
    (0..count).map(|index| at(10.0 * f64::from(index) / f64::from(count))).collect()
}

#[test]
fn the_fit_finds_the_parameters_of_the_exact_solution() -> Result<()> {
    let [rate, capacity] = fit(&Device::open("cpu")?, &measure([0.8, 2.5], 500))?;
    assert!((rate - 0.8).abs() < 1e-4 && (capacity - 2.5).abs() < 1e-4, "{rate} {capacity}");
    Ok(())
}

#[test]
fn the_gradient_agrees_with_finite_differences() -> Result<()> {
    let (cpu, samples, mut loss) = (Device::open("cpu")?, measure([0.8, 2.5], 50), [0.0]);
    let at = args![0.6, 2.0, &samples, &mut loss];
    let check = kernelsmith::check_gradient(&cpu, &squared_error()?, 50, at, &ACTIVE)?;
    assert!(check.passes(), "{check}");
    Ok(())
}
