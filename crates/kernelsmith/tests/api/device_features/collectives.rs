//! Work-group and sub-group functions against their definitions, worked out on the host.

use fastrand::Rng;
use kernelsmith::{CompileOptions, NdRange, args};

use super::{devices, is_full_run, kernel};

/// What one work-item knows: its group's inputs in order, its place there and a sub-group's size.
struct Item<'a> {
    group: &'a [i32],
    id: usize,
    width: usize,
}

impl Item<'_> {
    fn lane(&self) -> usize {
        self.id % self.width
    }

    fn sub(&self) -> &[i32] {
        self.group.chunks(self.width).nth(self.id / self.width).unwrap()
    }

    /// The values of those of the first `lanes` that take a branch for odd values.
    fn odd(&self, lanes: usize) -> impl Iterator<Item = i32> {
        self.sub().iter().copied().take(lanes).filter(|x| x & 1 == 1)
    }

    fn if_odd(&self, result: impl FnOnce() -> i32) -> i32 {
        if self.group[self.id] & 1 == 1 { result() } else { 0 }
    }

    fn odd_mask(&self) -> u64 {
        self.sub().iter().rfold(0, |mask, x| mask << 1 | (x & 1) as u64)
    }
}

/// An expression of the work-item's `int x`, and its value.
type Case = (&'static str, fn(&Item<'_>) -> i32);

/// Evaluates `cases` in two groups of each size, and in a short third one if `short` is not zero.
fn check(cases: &[Case], sub_group_size: u32, sizes: &[([usize; 3], usize)]) {
    let store = |(index, case): (usize, &Case)| format!("out[{index}] = {};\n", case.0);
    let kernel = kernel(&format!(
        "kernel void together(global const int *in, global int *out, int stride) {{
            size_t place = get_group_id(0) * stride + get_local_linear_id();
            int x = in[place];
            uint lane = get_sub_group_local_id();
            out += place * {};
            {}
        }}",
        cases.len(),
        cases.iter().enumerate().map(store).collect::<String>()
    ));
    let (mut options, mut random) =
        (CompileOptions::default(), Rng::with_seed(sub_group_size.into()));
    options.sub_group_size = Some(sub_group_size);
    for device in devices() {
        if !device.info().limits.sub_group_sizes.contains(&sub_group_size) {
            continue;
        }
        let compiled = device.compile_with(&kernel, &options).unwrap();
        for &([x, y, z], short) in sizes {
            let (stride, range) =
                (x * y * z, NdRange::new([2 * x + short, y, z]).with_local([x, y, z]));
            let input: Vec<_> =
                (0..(2 * x + short) * y * z).map(|_| random.i32(-99..100)).collect();
            let mut out = vec![0; input.len() * cases.len()];
            compiled.launch(range, args![&input, &mut out, stride as i32]).unwrap().wait().unwrap();
            for (place, results) in out.chunks(cases.len()).enumerate() {
                let group = input.chunks(stride).nth(place / stride).unwrap();
                let item = Item { group, id: place % stride, width: sub_group_size as usize };
                for ((text, expected), &result) in cases.iter().zip(results) {
                    let name = &device.info().name;
                    assert_eq!(
                        result,
                        expected(&item),
                        "{text} on {name}, item {place} of {range:?}"
                    );
                }
            }
        }
    }
}

fn sum(values: &[i32]) -> i32 {
    values.iter().sum()
}

fn least(values: impl IntoIterator<Item = i32>) -> i32 {
    values.into_iter().min().unwrap_or(i32::MAX)
}

fn greatest_unsigned(values: &[i32]) -> i32 {
    values.iter().map(|&x| x as u32).max().unwrap_or(0) as i32
}

#[test]
fn work_group_functions_hold_for_any_group_size() {
    let cases: [Case; 10] = [
        ("work_group_reduce_add(x)", |i| sum(i.group)),
        ("work_group_reduce_min((long)x)", |i| least(i.group.to_vec())),
        ("work_group_scan_inclusive_add((float)x)", |i| sum(&i.group[..=i.id])),
        ("work_group_scan_exclusive_add(x)", |i| sum(&i.group[..i.id])),
        ("work_group_scan_exclusive_min(x)", |i| least(i.group[..i.id].to_vec())),
        ("work_group_scan_exclusive_max((uint)x)", |i| greatest_unsigned(&i.group[..i.id])),
        ("work_group_all(x + 99 & 254)", |i| i.group.iter().all(|&x| x > -98).into()),
        ("work_group_any(x > 97 ? 4 : 0)", |i| i.group.iter().any(|&x| x > 97).into()),
        (
            "work_group_broadcast(x, get_local_size(0) - 1, get_local_size(1) - 1, get_local_size(2) - 1)",
            |i| i.group[i.group.len() - 1],
        ),
        ("x; for (int n = 0; n < 3; n++) out[9] += work_group_reduce_max(x + n)", |i| {
            i.group[i.id] + 3 * i.group.iter().max().unwrap() + 3
        }),
    ];
    check(&cases, 8, &[([1, 1, 1], 0), ([77, 1, 1], 3), ([5, 3, 2], 2)]);
    if is_full_run() {
        check(&cases, 1, &[([100, 1, 1], 7)]);
        check(&cases, 4, &[([8192, 1, 1], 0)]);
        check(&cases, 32, &[([33, 31, 1], 1)]);
        check(&cases, 64, &[([33, 31, 1], 1)]);
    }
}

#[test]
fn work_group_functions_keep_nan_and_the_sign_of_zero() {
    let kernel = kernel(
        "kernel void special(global const float2 *in, global float4 *out) {
            float2 x = in[get_local_id(0)];
            out[get_local_id(0)] = (float4)(work_group_reduce_add(x.x), work_group_reduce_min(x.y),
                work_group_scan_exclusive_add(x.x), work_group_scan_exclusive_max(x.x));
        }",
    );
    let bits = f32::to_bits;
    for device in devices() {
        let (mut input, mut out) = ([[-0.0, f32::NAN]; 20], [[0f32; 4]; 20]);
        input[13][1] = 5.0;
        let range = NdRange::new([20]).with_local([20]);
        device
            .compile(&kernel)
            .unwrap()
            .launch(range, args![&input, &mut out])
            .unwrap()
            .wait()
            .unwrap();
        assert_eq!(out[0].map(bits), [-0.0, 5.0, 0.0, f32::NEG_INFINITY].map(bits));
        assert_eq!(out[16].map(bits), [-0.0, 5.0, -0.0, -0.0].map(bits));
    }
}

#[test]
fn sub_group_functions_hold_with_every_lane_present() {
    let cases: [Case; 19] = [
        ("lane + 100 * get_sub_group_id()", |i| (i.lane() + 100 * (i.id / i.width)) as i32),
        ("get_sub_group_size() + 100 * get_max_sub_group_size()", |i| {
            (i.sub().len() + 100 * i.width) as i32
        }),
        ("get_num_sub_groups()", |i| i.group.len().div_ceil(i.width) as i32),
        ("get_enqueued_num_sub_groups()", |i| 70usize.div_ceil(i.width) as i32),
        ("sub_group_reduce_add(x)", |i| sum(i.sub())),
        ("sub_group_reduce_min((char)x)", |i| least(i.sub().to_vec())),
        ("sub_group_scan_inclusive_max((uint)x)", |i| greatest_unsigned(&i.sub()[..=i.lane()])),
        ("sub_group_scan_exclusive_add((double)x)", |i| sum(&i.sub()[..i.lane()])),
        ("sub_group_all(x > -80 ? 2 : 0)", |i| i.sub().iter().all(|&x| x > -80).into()),
        ("sub_group_any(x > 80)", |i| i.sub().iter().any(|&x| x > 80).into()),
        ("sub_group_broadcast((short3)(0, 0, x), 1).z", |i| i.sub()[1]),
        ("sub_group_shuffle(x, get_sub_group_size() - 1 - lane)", |i| {
            i.sub()[i.sub().len() - 1 - i.lane()]
        }),
        ("sub_group_shuffle_xor((float)x, 1)", |i| i.sub()[i.lane() ^ 1]),
        ("sub_group_shuffle_up(x, 2)", |i| i.sub()[i.lane().checked_sub(2).unwrap_or(i.lane())]),
        ("sub_group_shuffle_down((long)x, 1)", |i| i.sub()[(i.lane() + 1).min(i.sub().len() - 1)]),
        ("sub_group_clustered_rotate(x, -1, 2)", |i| i.sub()[i.lane() ^ 1]),
        ("get_sub_group_size() == get_max_sub_group_size() ? sub_group_rotate(x, -3) : 0", |i| {
            if i.sub().len() == i.width { i.sub()[(i.lane() + i.width - 3) % i.width] } else { 0 }
        }),
        ("sub_group_clustered_reduce_add(x, 4)", |i| {
            sum(i.sub().chunks(4).nth(i.lane() / 4).unwrap())
        }),
        (
            "(sub_group_barrier(CLK_LOCAL_MEM_FENCE), sub_group_clustered_reduce_logical_xor(x & 6, 2))",
            |i| ((i.sub()[i.lane()] & 6 != 0) ^ (i.sub()[i.lane() ^ 1] & 6 != 0)).into(),
        ),
    ];
    for &width in if is_full_run() { &[4, 8, 32, 64][..] } else { &[8] } {
        check(&cases, width, &[([70, 1, 1], 10)]);
    }
}

#[test]
fn non_uniform_functions_involve_only_the_lanes_that_call_them() {
    let cases: [Case; 10] = [
        ("x & 1 ? sub_group_elect() : 0", |i| i.if_odd(|| (i.odd(i.lane()).count() == 0).into())),
        ("x & 1 ? sub_group_broadcast_first(x) : 0", |i| i.if_odd(|| i.odd(64).next().unwrap())),
        ("x & 1 ? sub_group_non_uniform_all(x > -50) : 0", |i| {
            i.if_odd(|| i.odd(64).all(|x| x > -50).into())
        }),
        ("x & 1 ? sub_group_non_uniform_any(x > 50) : 0", |i| {
            i.if_odd(|| i.odd(64).any(|x| x > 50).into())
        }),
        ("x & 1 ? sub_group_non_uniform_all_equal(x > 0) : 0", |i| {
            i.if_odd(|| (i.odd(64).all(|x| x > 0) || i.odd(64).all(|x| x < 0)).into())
        }),
        ("x & 1 ? sub_group_non_uniform_reduce_mul((uint)x) : 0", |i| {
            i.if_odd(|| i.odd(64).fold(1, i32::wrapping_mul))
        }),
        ("x & 1 ? sub_group_non_uniform_scan_inclusive_xor(x) : 0", |i| {
            i.if_odd(|| i.odd(i.lane() + 1).fold(0, |a, b| a ^ b))
        }),
        ("x & 1 ? sub_group_non_uniform_scan_exclusive_min(x) : 0", |i| {
            i.if_odd(|| least(i.odd(i.lane())))
        }),
        ("x & 1 ? sub_group_non_uniform_scan_exclusive_logical_and(x & 6) : 0", |i| {
            i.if_odd(|| i.odd(i.lane()).all(|x| x & 6 != 0).into())
        }),
        ("x & 1 ? sub_group_ballot(1).x : 0", |i| i.if_odd(|| i.odd_mask() as i32)),
    ];
    for &width in if is_full_run() { &[2, 4, 32][..] } else { &[4] } {
        check(&cases, width, &[([37, 1, 1], 5)]);
    }
}

#[test]
fn ballots_span_several_words() {
    let cases: [Case; 13] = [
        ("sub_group_ballot(x & 1).y", |i| (i.odd_mask() >> 32) as i32),
        ("sub_group_inverse_ballot(sub_group_ballot(x & 1))", |i| i.if_odd(|| 1)),
        ("sub_group_ballot_bit_extract((uint4)(0, 6, 0, 0), lane)", |i| {
            matches!(i.lane(), 33 | 34).into()
        }),
        ("sub_group_ballot_bit_count((uint4)(-1))", |i| i.width as i32),
        ("sub_group_ballot_inclusive_scan(sub_group_ballot(x & 1))", |i| {
            i.odd(i.lane() + 1).count() as i32
        }),
        ("sub_group_ballot_exclusive_scan(sub_group_ballot(x & 1))", |i| {
            i.odd(i.lane()).count() as i32
        }),
        ("sub_group_ballot_find_lsb(get_sub_group_ge_mask())", |i| i.lane() as i32),
        ("sub_group_ballot_find_msb(get_sub_group_le_mask())", |i| i.lane() as i32),
        ("sub_group_ballot_find_msb((uint4)(-1))", |i| i.width as i32 - 1),
        ("get_sub_group_eq_mask().y", |i| (1u64 << i.lane() >> 32) as i32),
        ("get_sub_group_lt_mask().x", |i| ((1u64 << i.lane()) - 1) as i32),
        ("sub_group_ballot_bit_count(get_sub_group_gt_mask())", |i| {
            (i.width - 1 - i.lane()) as i32
        }),
        ("get_sub_group_ge_mask().z", |_| 0),
    ];
    for &width in if is_full_run() { &[8, 32, 64][..] } else { &[64] } {
        check(&cases, width, &[([70, 1, 1], 0)]);
    }
}
