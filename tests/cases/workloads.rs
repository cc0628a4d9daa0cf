//! The kernels that people write, at small sizes that fill no vector evenly. They are those of
//! `crates/kernel-bench/kernels/`.

use fastrand::Rng;
use kernelsmith::NdRange;

use super::tabulate;
use crate::case::Case;

crate::runner::cases!("workloads":
    black_scholes, convolve, histogram, mandelbrot, nbody, reduce, saxpy, scan, sgemm, spmv, stencil,
);

/// Small whole numbers above zero, whose sums and products need no rounding.
fn whole(rng: &mut Rng, len: usize) -> Vec<f32> {
    tabulate(len, |_| f32::from(rng.u8(1..50)))
}

fn between(rng: &mut Rng, len: usize, low: f32, high: f32) -> Vec<f32> {
    tabulate(len, |_| low + (high - low) * rng.f32())
}

fn black_scholes(rng: &mut Rng) -> Case {
    let (n, rate, volatility) = (301, 0.03125, 0.25);
    let (spot, strike) = (between(rng, n, 20.0, 80.0), between(rng, n, 20.0, 80.0));
    let years = between(rng, n, 0.1, 5.0);
    // The midpoint rule on the normal density.
    let cdf = |x: f64| {
        let density = |step| (-0.5 * (x * (f64::from(step) + 0.5) / 2000.0).powi(2)).exp();
        0.5 + (0..2000).map(density).sum::<f64>() * x / 2000.0 / std::f64::consts::TAU.sqrt()
    };
    let prices = (0..n).map(|i| {
        let [spot, strike, years] = [spot[i], strike[i], years[i]].map(f64::from);
        let (spread, discounted) = (volatility * years.sqrt(), strike * (-rate * years).exp());
        let d1 = (spot / discounted).ln() / spread + spread / 2.0;
        let call = spot * cdf(d1) - discounted * cdf(d1 - spread);
        (call, call - spot + discounted)
    });
    let (call, put): (Vec<_>, Vec<_>) = prices.unzip();
    let case = Case::new(n).input(&spot).input(&strike).input(&years);
    let case = case.value(rate as f32).value(volatility as f32);
    case.output_near(&call, 2e-4).output_near(&put, 2e-4)
}

fn convolve(rng: &mut Rng) -> Case {
    let (width, height) = (77, 9);
    let (image, weights) = (whole(rng, width * height), whole(rng, 25));
    let near = |at: usize, tap: usize, size: usize| (at + tap).saturating_sub(2).min(size - 1);
    let filtered = tabulate(width * height, |i| {
        let texel =
            |t| image[near(i / width, t / 5, height) * width + near(i % width, t % 5, width)];
        (0..25).map(|tap| weights[tap] * texel(tap)).sum::<f32>()
    });
    let case = Case::new([width, height]).input(&image).input(&weights);
    case.value(width as i32).value(height as i32).output(&filtered)
}

fn histogram(rng: &mut Rng) -> Case {
    let bytes = tabulate(6 * 500, |_| rng.u8(..) & rng.u8(..));
    let counts =
        tabulate(256, |bin| bytes.iter().filter(|&&b| usize::from(b) == bin).count() as u32);
    Case::in_groups(6 * 48, 48).input(&bytes).value(500u32).changes(&[0; 256], &counts)
}

fn mandelbrot(_: &mut Rng) -> Case {
    // With so few steps, no point lies close enough to an edge for rounding to matter.
    let (width, height, left, top, pitch, limit) = (45, 30, -2.03125, -0.96875, 0.0625, 12);
    let counts = tabulate(width * height, |i| {
        let c = (left + pitch * (i % width) as f64, top + pitch * (i / width) as f64);
        let step = |&(re, im): &(f64, f64)| Some((re * re - im * im + c.0, 2.0 * re * im + c.1));
        let orbit = std::iter::successors(Some((0.0, 0.0)), step).take(limit);
        orbit.take_while(|(re, im)| re * re + im * im <= 4.0).count() as i32
    });
    let case = Case::new([width, height]).value(left as f32).value(top as f32).value(pitch as f32);
    case.value(limit as i32).output(&counts)
}

fn nbody(rng: &mut Rng) -> Case {
    let (n, softening) = (53, 0.25);
    let bodies = between(rng, 4 * n, 0.0, 1.0);
    let accelerations = tabulate(4 * n, |at| {
        let pull = |other: &[f32]| {
            let offset = [0, 1, 2].map(|axis| f64::from(other[axis] - bodies[at / 4 * 4 + axis]));
            let square = offset.iter().map(|x| x * x).sum::<f64>() + softening;
            offset.get(at % 4).map_or(0.0, |x| x * f64::from(other[3]) / square.powf(1.5))
        };
        bodies.chunks(4).map(pull).sum()
    });
    let case = Case::new(n).input(&bodies).value(n as i32).value(softening as f32);
    case.output_near(&accelerations, 1e-4)
}

fn reduce(rng: &mut Rng) -> Case {
    let values = whole(rng, 7 * 128);
    let sums: Vec<f32> = values.chunks(128).map(|group| group.iter().sum()).collect();
    Case::in_groups(7 * 64, 64).input(&values).local(4 * 64).output(&sums)
}

fn saxpy(rng: &mut Rng) -> Case {
    let n = 10_007;
    let (x, y) = (whole(rng, n), whole(rng, n));
    Case::new(n).value(1.5f32).input(&x).changes(&y, &tabulate(n, |i| 1.5 * x[i] + y[i]))
}

fn scan(rng: &mut Rng) -> Case {
    let values = tabulate(5 * 100, |_| rng.u32(..1 << 20));
    let sums = tabulate(500, |i| values[i / 100 * 100..=i].iter().sum::<u32>());
    Case::in_groups(500, 100).input(&values).local(400).output(&sums)
}

fn sgemm(rng: &mut Rng) -> Case {
    let n = 32;
    let (a, b) = (whole(rng, n * n), whole(rng, n * n));
    let c = tabulate(n * n, |i| (0..n).map(|k| a[i / n * n + k] * b[k * n + i % n]).sum::<f32>());
    Case::new([n, n]).value(n as i32).input(&a).input(&b).output(&c)
}

fn spmv(rng: &mut Rng) -> Case {
    let n = 203;
    let lengths = tabulate(n, |_| rng.i32(0..5) * rng.i32(0..5));
    let starts = tabulate(n + 1, |row| lengths[..row].iter().sum::<i32>());
    let columns = tabulate(starts[n] as usize, |_| rng.i32(0..n as i32));
    let (entries, x) = (whole(rng, columns.len()), whole(rng, n));
    let y = tabulate(n, |row| {
        let row = starts[row] as usize..starts[row + 1] as usize;
        row.fold(0.0, |sum, i| sum + entries[i] * x[columns[i] as usize])
    });
    Case::new(n).input(&starts).input(&columns).input(&entries).input(&x).output(&y)
}

fn stencil(rng: &mut Rng) -> Case {
    let size @ [nx, ny, nz] = [21, 6, 5];
    let now = whole(rng, nx * ny * nz);
    let next = tabulate(now.len(), |at| {
        let place = [at % nx, at / nx % ny, at / (nx * ny)];
        if (0..3).any(|axis| place[axis] == 0 || place[axis] == size[axis] - 1) {
            return now[at];
        }
        let around: f32 = [1, nx, nx * ny].iter().map(|step| now[at - step] + now[at + step]).sum();
        now[at] + 0.125 * (around - 6.0 * now[at])
    });
    let case = Case::new(NdRange::from([24, ny, nz]).with_local([8, 2, 1])).input(&now);
    case.value(nx as i32).value(ny as i32).value(nz as i32).value(0.125f32).output(&next)
}
