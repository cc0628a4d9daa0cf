//! Random smooth kernels, whose derivatives in both modes must match finite differences.
//!
//! `KERNELSMITH_SEEDS=FIRST..END` picks other seeds.

use std::cell::Cell;
use std::ops::Range;

use kernelsmith::ir::kernel::Combine;
use kernelsmith::typed::{Loop, Slice, SliceMut, Val, Var};
use kernelsmith::{
    Axis, CompileOptions, Device, Kernel, KernelBuilder, NdRange, ad, args, check_gradient,
};

const ITEMS: u32 = 12;
const GROUP: u32 = 6;

fn seeds(usual: u64, full: u64) -> Range<u64> {
    let count = if std::env::var_os("KERNELSMITH_FULL_TESTS").is_some() { full } else { usual };
    std::env::var("KERNELSMITH_SEEDS").map_or(0..count, |seeds| {
        let (first, end) = seeds.split_once("..").expect("seeds are FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

fn ramp(phase: f64) -> Vec<f64> {
    Vec::from_iter((0..ITEMS).map(|i| (1.7 * f64::from(i) + phase).sin()))
}

#[test]
fn random_kernels_agree_in_both_modes() {
    for seed in seeds(8, 100) {
        // The CPU compiles for much longer than `sim` runs.
        let device = Device::open(if seed % 16 == 3 { "cpu" } else { "sim" }).unwrap();
        let range = NdRange::from(ITEMS as usize).with_local([GROUP as usize]);
        let (x, mut y) = (ramp(0.3), ramp(1.1));
        let args = args![&x[..], 0.7, &mut y[..]];
        let check = check_gradient(&device, &generate(seed), range, args, &["x", "a", "y"]);
        let check = check.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(check.passes(), "seed {seed}:\n{check}");
    }
}

/// `check_gradient` runs only code with checks, which LLVM optimises less.
#[test]
fn unchecked_adjoints_on_the_cpu_are_those_of_sim() {
    let range = NdRange::from(ITEMS as usize).with_local([GROUP as usize]);
    let mut options = CompileOptions::default();
    options.checked = false;
    for seed in seeds(1, 8) {
        let gradient = ad::kernel::reverse(&generate(seed), &["x", "a", "y"]).unwrap();
        let [expected, actual] = ["sim", "cpu"].map(|name| {
            let compiled = Device::open(name).unwrap().compile_with(&gradient, &options).unwrap();
            let ([x, mut d_x, mut y, mut d_y], mut d_a) =
                ([0.3, 0.5, 1.1, 2.0].map(ramp), vec![0.0]);
            let args = args![&x, &mut d_x, 0.7, &mut d_a, &mut y, &mut d_y];
            #[expect(unsafe_code, reason = "unchecked code is under test")]
            // SAFETY: `sim` runs the kernel first, and would find any undefined behaviour.
            unsafe { compiled.launch_unchecked(range, args) }.unwrap().wait().unwrap();
            [d_x, d_a, y, d_y].concat()
        });
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-9 * (1.0 + a.abs());
        assert!(expected.iter().zip(&actual).all(is_close), "seed {seed}: {expected:?} {actual:?}");
    }
}

fn generate(seed: u64) -> Kernel {
    let k = KernelBuilder::new("random");
    let (x, a, y) = (k.buffer("x"), k.scalar("a"), k.buffer_mut("y"));
    let (id, own, shared) =
        (k.global_id(Axis::X), k.private_array("own", 3), k.local_array("shared", GROUP));
    let vars = [k.var(x.load(id)), k.var(a), k.var(y.load(id))];
    shared.store(k.local_id(Axis::X), vars[0]);
    k.barrier();
    let tile = k.local_array("tile", GROUP);
    let generator = Generator { k: &k, state: Cell::new(seed), x, y, own, shared, tile, vars };
    generator.statements(Place { depth: 0, is_uniform: true, counter: k.val(1), around: None });
    y.store(id, vars[0] + vars[1] * vars[2] + own.load(0) + y.load(id));
    k.finish().unwrap()
}

struct Generator<'k> {
    k: &'k KernelBuilder,
    state: Cell<u64>,
    x: Slice<'k, f64>,
    y: SliceMut<'k, f64>,
    own: SliceMut<'k, f64>,
    shared: SliceMut<'k, f64>,
    tile: SliceMut<'k, f64>,
    vars: [Var<'k, f64>; 3],
}

#[derive(Clone, Copy)]
struct Place<'k> {
    depth: u32,
    /// Whether the whole work-group gets here together.
    is_uniform: bool,
    counter: Val<'k, u32>,
    /// A loop that a work-item may leave on its own.
    around: Option<Loop<'k>>,
}

impl<'k> Generator<'k> {
    fn below(&self, end: u32) -> u32 {
        self.state.set(self.state.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mixed = (self.state.get() ^ self.state.get() >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed >> 33) as u32 % end
    }

    fn statements(&self, place: Place<'k>) {
        (0..2 + self.below(3)).for_each(|_| self.statement(place));
    }

    fn statement(&self, place: Place<'k>) {
        let (k, var) = (self.k, self.vars[self.below(3) as usize]);
        let (id, inner) = (k.global_id(Axis::X), Place { depth: place.depth + 1, ..place });
        let divergent = Place { is_uniform: false, ..inner };
        // Small, damped steps keep long loops from magnifying the error of finite differences.
        let step = |old: Val<'k, f64>| 0.8 * old + 0.2 * self.float(place, 2).sin();
        match self.below(if place.depth < 3 { 14 } else { 6 }) {
            0 => self.own.store(self.index(place, 3), step(self.own.load(self.index(place, 3)))),
            1 => self.y.store(id, step(self.y.load(id))),
            2 if place.is_uniform => {
                let value = step(self.shared.load(self.index(place, GROUP)));
                k.barrier();
                k.when(self.index(place, 3).ne(0), || {
                    self.shared.store(k.local_id(Axis::X), value)
                });
                k.barrier();
            }
            3 if place.is_uniform => {
                let (group, value) = (
                    if self.below(2) == 0 { k.work_group() } else { *k.sub_group() },
                    self.float(place, 1),
                );
                var.set(
                    0.1 * match self.below(3) {
                        0 => group.sum(value),
                        1 => group.exclusive_scan(Combine::Add, value),
                        _ => group.broadcast(value, self.below(GROUP)),
                    },
                );
            }
            4 if let Some(around) = place.around => match self.below(2) {
                0 => around.break_if(self.index(place, 7).eq(0)),
                _ => around.continue_if(self.index(place, 3).eq(0)),
            },
            6 => k
                .when(self.index(place, 2).eq(0), || self.statements(divergent))
                .otherwise(|| self.statements(divergent)),
            7 => _ = k.when(self.float(place, 1).gt(0.1234), || self.statements(divergent)),
            8 => {
                let rounds = self.index(place, if place.depth == 0 { 50 } else { 4 });
                // A long loop holds no other, or `sim` would take long over it.
                let depth = if place.depth == 0 { 3 } else { inner.depth };
                k.for_loop(0, rounds, 1, |counter, around| {
                    self.statements(Place { counter, around: Some(around), depth, ..divergent })
                });
            }
            9 => {
                let rounds = if self.below(2) == 0 {
                    k.val(1 + self.below(3))
                } else {
                    k.group_id(Axis::X) + 1
                };
                k.for_range(0, rounds, |counter| {
                    self.statements(Place { counter, around: None, ..inner })
                });
            }
            10 => {
                let mut sum = k.var(0.0);
                k.for_range(0, GROUP, |j| sum += (self.shared.load(j) * var).sin());
                var.set(0.2 * sum);
            }
            11 if place.is_uniform => k.for_range(0, k.group_id(Axis::X) + 2, |counter| {
                let value = self.float(Place { counter, ..place }, 1).sin();
                k.barrier();
                self.tile.store(k.local_id(Axis::X), value);
                k.barrier();
                k.for_range(0, GROUP, |j| {
                    k.when(self.tile.load(j).gt(-0.4321), || {
                        var.set(step(self.tile.load(j) * var))
                    });
                });
            }),
            12 => {
                let best = k.var(self.float(place, 1));
                k.for_range(0, self.index(place, 5), |counter| {
                    let candidate = self.float(Place { counter, ..place }, 2);
                    k.when(candidate.lt(best.get() - 0.0123), || best.set(candidate));
                });
                var.set(best.get().sin());
            }
            13 => k.for_range(0, 3, |j| self.own.store(j, step(self.own.load((j + 1) % 3)))),
            _ => var.set(step(var.get())),
        }
    }

    fn index(&self, place: Place<'k>, end: u32) -> Val<'k, u32> {
        (self.k.global_id(Axis::X) * self.below(8) + place.counter * self.below(3) + self.below(9))
            % end
    }

    fn float(&self, place: Place<'k>, depth: u32) -> Val<'k, f64> {
        let of = || self.float(place, depth - 1);
        match self.below(if depth == 0 { 5 } else { 14 }) {
            0 | 1 => self.vars[self.below(3) as usize].get(),
            2 => self.x.load(self.index(place, ITEMS)),
            3 => self.own.load(self.index(place, 3)),
            4 => self.shared.load(self.index(place, GROUP)),
            5 => of() + of(),
            6 | 7 => of() * of(),
            8 => of() / (2.0 + of().cos()),
            9 => of().tanh() - of(),
            10 => of().hypot(1.0).ln(),
            11 => (of().sin().exp() + 1.0).sqrt().powf(of().atan()),
            12 => self.index(place, 2).eq(0).select(of(), -of()),
            _ => of().max(0.2345),
        }
    }
}
