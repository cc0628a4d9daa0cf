//! What this machine can do at best, measured without kernelsmith's compiler.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::hint::black_box;
use std::time::Instant;

use rayon::prelude::*;

use crate::ispc::Pages;

pub(crate) struct Machine {
    pub(crate) description: String,
    /// Bytes read plus bytes written each second, while scaling a large array in place.
    pub(crate) bandwidth: f64,
    /// Single-precision operations each second, if the machine has fused multiply-add.
    pub(crate) flops: Option<f64>,
}

impl Machine {
    pub(crate) fn measure() -> Self {
        let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let field = |key: &str| {
            info.lines()
                .find_map(|line| Some(line.strip_prefix(key)?.split_once(':')?.1.trim()))
                .unwrap_or("?")
        };
        let (name, family, model) = (field("model name"), field("cpu family"), field("model\t"));
        let (threads, isa) = (rayon::current_num_threads(), kernelsmith::cpu::Isa::detect());
        let description =
            format!("{name} (family {family}, model {model}), {threads} threads, {isa}");
        Self { description, bandwidth: bandwidth(), flops: flops() }
    }
}

fn best_seconds(mut work: impl FnMut()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..10).map(once).fold(f64::INFINITY, f64::min)
}

fn bandwidth() -> f64 {
    const BYTES: usize = 160 << 20;
    let mut pages = Pages::new(BYTES);
    let data: &mut [f32] = bytemuck::cast_slice_mut(pages.bytes());
    let factor = black_box(1.5);
    2.0 * BYTES as f64
        / best_seconds(|| {
            data.par_chunks_mut(1 << 18)
                .for_each(|chunk| chunk.iter_mut().for_each(|x| *x *= factor))
        })
}

/// Enough independent chains to hide the instruction's latency.
const CHAINS: usize = 12;
const ROUNDS: usize = 2_000_000;

macro_rules! fma_loop {
    ($name:ident, $feature:literal, $splat:ident, $fma:ident) => {
        #[target_feature(enable = $feature)]
        fn $name() {
            let (factor, mut sums) = ($splat(black_box(0.5)), black_box([$splat(1.0); CHAINS]));
            for _ in 0..ROUNDS {
                for sum in &mut sums {
                    *sum = $fma(*sum, factor, factor);
                }
            }
            black_box(sums);
        }
    };
}
fma_loop!(fma_256, "fma", _mm256_set1_ps, _mm256_fmadd_ps);
fma_loop!(fma_512, "avx512f", _mm512_set1_ps, _mm512_fmadd_ps);

fn flops() -> Option<f64> {
    let (lanes, work): (usize, unsafe fn()) = match is_x86_feature_detected!("avx512f") {
        true => (16, fma_512),
        false => is_x86_feature_detected!("fma").then_some((8, fma_256 as unsafe fn()))?,
    };
    // SAFETY: the function's feature was just detected.
    let seconds = best_seconds(|| drop(rayon::broadcast(|_| unsafe { work() })));
    Some((2 * lanes * CHAINS * ROUNDS * rayon::current_num_threads()) as f64 / seconds)
}
