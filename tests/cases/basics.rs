//! What a launch promises every kernel: its ids, its arguments, and IEEE arithmetic.

use fastrand::Rng;
use kernelsmith::NdRange;

use super::tabulate;
use crate::case::Case;

crate::runner::cases!("basics":
    arguments, atomic_extrema, bit_choices, far_ids, gathered_vectors, in_kernel_form,
    null_initializers, row_walks, short_groups, subnormals, tiled_ids,
);

fn arguments(_: &mut Rng) -> Case {
    let case = Case::in_groups(6, 3).value(-3i8).value(60_000u16).value(-1i64 << 40).value(0.5f64);
    let case = case.value([1.0f32, 2.0, 4.0]).value(std::array::from_fn::<u8, 16, _>(|i| i as u8));
    let end =
        tabulate(6, |i| 60_004.5 - (1u64 << 40) as f64 + (i + 10 * (2 - i % 3) + 100 * i) as f64);
    case.null().local(3).local(3 * 128).output(&end)
}

fn atomic_extrema(rng: &mut Rng) -> Case {
    let xs = tabulate(2048, |i| rng.i32(..) << 5 | i as i32 & 31);
    let class = |rest: usize| xs.iter().copied().filter(move |x| x & 3 == rest as i32);
    let most = tabulate(4, |rest| class(rest).max().unwrap());
    let least = tabulate(4, |rest| class(rest).map(|x| x as u32).min().unwrap());
    let case = Case::new(xs.len()).input(&xs).changes(&[i32::MIN; 4], &most);
    let case = case.changes(&[u32::MAX; 4], &least);
    case.changes(&[0, 0, u32::MAX, u32::MAX], &[u32::MAX, 32, 0xaaaa_aaaa, 0x5555_5555])
}

fn bit_choices(rng: &mut Rng) -> Case {
    const COUNT: usize = 100;
    let words = tabulate(COUNT, |i| if i == 0 { 2 } else { rng.u64(..) });
    let xs = tabulate(COUNT, |_| rng.i32(1..1000) as f32 - 499.5);
    let end = tabulate(7 * COUNT, |at| {
        let (wide, x) = (words[at % COUNT], xs[at % COUNT]);
        let narrow = (wide as u32).wrapping_mul(3);
        let flipped = |flips| if flips { -x } else { x };
        match at / COUNT {
            0 => flipped(narrow & 1 != 0),
            1 => flipped(narrow & 1 << 30 == 0),
            2 if narrow & 32 == 0 => 2.5,
            2 => x,
            3 => flipped(narrow & 6 == 0),
            4 => flipped(wide & 1 << 40 != 0),
            5 => 2.0 * flipped(wide & 1 << 33 != 0),
            _ => (wide.wrapping_mul(if wide & 8 == 0 { 3 } else { 1 }) >> 60) as f32,
        }
    });
    Case::new(COUNT).input(&words).input(&xs).output(&end)
}

fn far_ids(_: &mut Rng) -> Case {
    let offset = [(1 << 31) - 20, (1 << 32) - 1];
    let end = tabulate(64 * 2, |i| {
        let (x, y) = (offset[0] + i % 64, offset[1] + i / 64);
        [x as i64, y as i64, i64::from(x as i32), i64::from(y as u32)]
    });
    Case::new(NdRange::from([64, 2]).with_offset(offset)).output(&end)
}

fn gathered_vectors(rng: &mut Rng) -> Case {
    const ROUNDS: i32 = 5;
    let table = tabulate(4 * 50, |_| rng.i32(0..999));
    let indices = tabulate(100, |i| match i {
        0 => ROUNDS,
        40.. if rng.bool() => i32::MIN,
        _ => rng.i32(0..50),
    });
    let end = tabulate(100, |i| {
        let Ok(at) = usize::try_from(indices[i]) else { return 0 };
        let weigh = |weights: &[i32]| -> i32 {
            weights.iter().zip(&table[at * weights.len()..]).map(|(weight, x)| weight * x).sum()
        };
        let sum = weigh(&[1 + 31, 2, 3, 5 + 37]) + weigh(&[7, 11, 13]) + weigh(&[17 + 23, 19 + 29]);
        (0..ROUNDS).fold(sum as u32, |mixed, _| mixed.wrapping_mul(3).wrapping_add(mixed >> 7))
    });
    Case::new(100).input(&indices).input(&table).changes(&[0u32; 100], &end)
}

fn in_kernel_form(rng: &mut Rng) -> Case {
    let start = tabulate(37, |_| rng.i32(-9..9));
    Case::new(37).changes(&start, &tabulate(37, |i| start[i].max(0)))
}

fn null_initializers(_: &mut Rng) -> Case {
    Case::new(4).output(&[3, 0, 3, 0])
}

fn row_walks(rng: &mut Rng) -> Case {
    const LENGTH: usize = 13;
    let rows = tabulate(64 * LENGTH, |_| rng.i32(-999..999));
    let end = tabulate(64, |i| {
        let row = &rows[i * LENGTH..][..LENGTH];
        let backwards = || row.iter().rev().zip(1..);
        let sum = row.iter().zip(0..).map(|(x, j)| x * j).sum();
        let sum = backwards().fold(sum, |sum: i32, (x, j)| sum ^ (x - j));
        sum + backwards().map(|(x, j)| x & j).sum::<i32>()
    });
    Case::new(64).input(&rows).value(LENGTH as i32).output(&end)
}

fn short_groups(_: &mut Rng) -> Case {
    let (global, local) = ([37, 5], [16, 2]);
    let end = tabulate(37 * 5, |i| {
        let id = [i % 37, i / 37];
        let [width, height] = [0, 1].map(|a| local[a].min(global[a] - id[a] / local[a] * local[a]));
        let (x, y) = (id[0] % 16, id[1] % 2);
        [x, y, width, height, id[0] / 16, id[1] / 2, 3 * 3 * 16, width * height].map(|n| n as u32)
    });
    Case::new(NdRange::from(global).with_local(local)).cl_options("-cl-std=CL2.0").output(&end)
}

fn subnormals(rng: &mut Rng) -> Case {
    let start = tabulate(300, |_| f32::from_bits(rng.u32(1..1 << 24)));
    let case = Case::new(300).needs_subnormals();
    case.value(0.5f32).changes(&start, &tabulate(300, |i| start[i] * 0.5))
}

fn tiled_ids(_: &mut Rng) -> Case {
    let end =
        tabulate(10 * 21 * 9, |i| [i % 10 + 5, i / 10 % 21 + 7, i / 210 + 1, 3].map(|n| n as i32));
    let range = NdRange::from([10, 21, 9]).with_local([2, 7, 3]).with_offset([5, 7, 1]);
    Case::new(range).output(&end)
}
