//! The benchmark kernels' ranges and inputs. They are made from a fixed seed, and need no LLVM.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytemuck::Pod;
use fastrand::Rng;

/// A launch so small that only its overhead shows.
pub const TINY: &str = "tiny";
/// Two arrays are read and one is written.
pub const SAXPY_BYTES: f64 = 12.0 * SAXPY_SIZE as f64;
/// A multiplication and an addition for each term.
pub const SGEMM_FLOPS: f64 = 2.0 * (SGEMM_SIZE * SGEMM_SIZE * SGEMM_SIZE) as f64;
/// By the usual count of 20 for each pair.
pub const NBODY_FLOPS: f64 = 20.0 * (BODIES * BODIES) as f64;

const SAXPY_SIZE: usize = 5 << 22;
const SGEMM_SIZE: usize = 640;
const BODIES: usize = 6144;

/// One launch of one kernel.
pub struct Workload {
    /// The name of the kernel and of its file.
    pub kernel: &'static str,
    /// The size of the range.
    pub global: Vec<usize>,
    /// The size of a work-group, if the kernel needs one.
    pub local: Option<Vec<usize>>,
    /// The last is the output.
    pub args: Vec<Input>,
    /// How often to time it.
    pub launches: u32,
    output_values: fn(&[u8]) -> Vec<f64>,
}

/// An argument.
pub enum Input {
    /// The bytes of a value.
    Value(Vec<u8>),
    /// The bytes that a buffer starts with.
    Buffer(Vec<u8>),
    /// This many bytes of local memory.
    Local(usize),
}

impl Workload {
    /// The kernel's file in the repository.
    pub fn source(&self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("kernels/{}.cl", self.kernel))
    }

    /// A weighted sum of the output's magnitudes, which moves if any large part is wrong or misplaced.
    pub fn digest(&self, output: &[u8]) -> f64 {
        (self.output_values)(output)
            .iter()
            .enumerate()
            .map(|(at, x)| x.abs() * (1 + at % 7) as f64)
            .sum()
    }

    fn new<T: Pod + Into<f64>>(global: &[usize], mut args: Vec<Input>, output: &[T]) -> Self {
        args.push(buffer(output));
        let output_values = |bytes: &[u8]| {
            bytemuck::pod_collect_to_vec::<u8, T>(bytes).into_iter().map(Into::into).collect()
        };
        Self { kernel: "", global: global.to_vec(), local: None, args, launches: 5, output_values }
    }

    fn in_groups(self, local: &[usize]) -> Self {
        Self { local: Some(local.to_vec()), ..self }
    }
}

type Maker = fn(&mut Rng) -> Workload;

const ALL: [(&str, Maker); 15] = [
    ("saxpy", |rng| saxpy(rng, SAXPY_SIZE)),
    ("black_scholes", black_scholes),
    ("mandelbrot", mandelbrot),
    ("nbody", nbody),
    ("sgemm", sgemm),
    ("convolve", convolve),
    ("stencil", stencil),
    ("reduce", reduce),
    ("scan", scan),
    ("histogram", histogram),
    ("spmv", spmv),
    ("fbm", fbm),
    ("raytrace", raytrace),
    ("monte_carlo", monte_carlo),
    (TINY, |rng| Workload { launches: 2000, ..saxpy(rng, 64) }),
];

/// The names of all workloads.
pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|&(name, _)| name)
}

/// The workload of one of the [`names`].
pub fn make(name: &str) -> Result<Workload> {
    let (name, make) =
        ALL.into_iter().find(|&(known, _)| known == name).context("no such kernel")?;
    Ok(Workload {
        kernel: if name == TINY { "saxpy" } else { name },
        ..make(&mut Rng::with_seed(22))
    })
}

fn value<T: Pod>(value: T) -> Input {
    Input::Value(bytemuck::bytes_of(&value).to_vec())
}

fn int(size: usize) -> Input {
    value(size as i32)
}

fn buffer<T: Pod>(data: &[T]) -> Input {
    Input::Buffer(bytemuck::cast_slice(data).to_vec())
}

fn between(rng: &mut Rng, low: f32, high: f32) -> f32 {
    low + (high - low) * rng.f32()
}

fn floats(rng: &mut Rng, low: f32, high: f32, count: usize) -> Vec<f32> {
    (0..count).map(|_| between(rng, low, high)).collect()
}

fn blank(count: usize) -> Vec<f32> {
    vec![0.0; count]
}

fn saxpy(rng: &mut Rng, n: usize) -> Workload {
    Workload::new(
        &[n],
        vec![value(1.7_f32), buffer(&floats(rng, -1.0, 1.0, n))],
        &floats(rng, -1.0, 1.0, n),
    )
}

fn black_scholes(rng: &mut Rng) -> Workload {
    let n = 1 << 22;
    let mut args = Vec::from(
        [(20.0, 80.0), (20.0, 80.0), (0.1, 5.0)]
            .map(|(low, high)| buffer(&floats(rng, low, high, n))),
    );
    args.extend([value(0.03_f32), value(0.25_f32), buffer(&blank(n))]);
    Workload::new(&[n], args, &blank(n))
}

fn mandelbrot(_: &mut Rng) -> Workload {
    let args = vec![value(-2.0_f32), value(-1.0_f32), value(1.0_f32 / 512.0), int(256)];
    Workload::new(&[1280, 1024], args, &vec![0_i32; 1280 * 1024])
}

fn nbody(rng: &mut Rng) -> Workload {
    let body = |_| [-1.0, -1.0, -1.0, 0.5].map(|low| between(rng, low, low.max(0.0) + 1.0));
    let bodies: Vec<_> = (0..BODIES).map(body).collect();
    Workload::new(
        &[BODIES],
        vec![buffer(&bodies), int(BODIES), value(0.01_f32)],
        &blank(4 * BODIES),
    )
}

fn sgemm(rng: &mut Rng) -> Workload {
    let n = SGEMM_SIZE;
    let args = vec![
        int(n),
        buffer(&floats(rng, -1.0, 1.0, n * n)),
        buffer(&floats(rng, -1.0, 1.0, n * n)),
    ];
    Workload::new(&[n, n], args, &blank(n * n)).in_groups(&[16, 16])
}

fn convolve(rng: &mut Rng) -> Workload {
    let (width, height) = (1920, 1080);
    let args = vec![
        buffer(&floats(rng, 0.0, 1.0, width * height)),
        buffer(&floats(rng, -1.0, 1.0, 25)),
        int(width),
        int(height),
    ];
    Workload::new(&[width, height], args, &blank(width * height))
}

fn stencil(rng: &mut Rng) -> Workload {
    let (nx, ny, nz) = (250, 256, 240);
    let args = vec![
        buffer(&floats(rng, 0.0, 1.0, nx * ny * nz)),
        int(nx),
        int(ny),
        int(nz),
        value(0.125_f32),
    ];
    Workload::new(&[256, ny, nz], args, &blank(nx * ny * nz))
}

fn reduce(rng: &mut Rng) -> Workload {
    let (groups, size) = (1 << 14, 256);
    let args = vec![buffer(&floats(rng, 0.0, 1.0, 2 * groups * size)), Input::Local(4 * size)];
    Workload::new(&[groups * size], args, &blank(groups)).in_groups(&[size])
}

fn scan(rng: &mut Rng) -> Workload {
    let (n, size) = (1 << 22, 256);
    let values: Vec<_> = (0..n).map(|_| rng.u32(..1 << 20)).collect();
    Workload::new(&[n], vec![buffer(&values), Input::Local(4 * size)], &vec![0_u32; n])
        .in_groups(&[size])
}

fn histogram(rng: &mut Rng) -> Workload {
    let (groups, size, per_group) = (2048, 128, 8192);
    // A sum of three is close to a bell curve, so updates collide.
    let bytes: Vec<_> =
        (0..groups * per_group).map(|_| 32 + rng.u8(..64) + rng.u8(..64) + rng.u8(..64)).collect();
    Workload::new(&[groups * size], vec![buffer(&bytes), int(per_group)], &[0_u32; 256])
        .in_groups(&[size])
}

fn spmv(rng: &mut Rng) -> Workload {
    let n = 1 << 19;
    let (mut starts, mut columns) = (vec![0_i32], Vec::new());
    for row in 0..n as i32 {
        // Twelve entries on average; some rows are empty, and some pass a hundred.
        while rng.u32(..13) != 0 {
            columns.push((row + rng.i32(-4096..4096)).rem_euclid(n as i32));
        }
        starts.push(columns.len() as i32);
    }
    let args = vec![
        buffer(&starts),
        buffer(&columns),
        buffer(&floats(rng, -1.0, 1.0, columns.len())),
        buffer(&floats(rng, -1.0, 1.0, n)),
    ];
    Workload::new(&[n], args, &blank(n))
}

fn fbm(_: &mut Rng) -> Workload {
    Workload::new(
        &[1024, 768],
        vec![value(1.0_f32 / 128.0), int(5), value(0.55_f32)],
        &blank(1024 * 768),
    )
}

fn raytrace(rng: &mut Rng) -> Workload {
    let sphere = |at: i16| {
        let (x, y) = (f32::from(at / 4 * 2 - 5), f32::from(at % 4 * 2 - 3));
        let mirror = [0.0, 0.5, 0.75][rng.usize(..3)];
        let ranges = [
            (x - 0.2, x + 0.2),
            (y - 0.2, y + 0.2),
            (7.0, 11.0),
            (0.7, 1.2),
            (0.2, 1.0),
            (0.2, 1.0),
            (0.2, 1.0),
            (mirror, mirror),
        ];
        ranges.map(|(low, high)| between(rng, low, high))
    };
    let spheres: Vec<_> = (0..24).map(sphere).collect();
    let sun = [4.0_f32, 4.0, -7.0, 0.0].map(|x| x / 9.0);
    Workload::new(
        &[640, 384],
        vec![buffer(&spheres), int(24), value(sun), value(1.0_f32 / 512.0), int(3)],
        &blank(3 * 640 * 384),
    )
}

fn monte_carlo(rng: &mut Rng) -> Workload {
    let paths = 1 << 16;
    let seeds: Vec<_> = (0..paths).map(|_| rng.u64(..)).collect();
    Workload::new(
        &[paths],
        vec![buffer(&seeds), int(32), value(0.001_f64), value(0.04_f64), value(0.8_f64)],
        &vec![0.0_f64; paths],
    )
}
