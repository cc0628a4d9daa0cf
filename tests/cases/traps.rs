//! Small, legal kernels of kinds that have broken other compilers. Every answer is exact.

use bytemuck::{Pod, Zeroable};
use fastrand::Rng;
use kernelsmith::{Element, NdRange};

use super::tabulate;
use crate::case::Case;

crate::runner::cases!("traps":
    barrier_after_return, barrier_in_loops, bit_tricks, index_wraparound, irreducible_goto, masked_access,
    masked_division, narrow_stores, odd_group_size, pointer_casts, pointer_select, private_array,
    read_then_clear, struct_by_value, switch_fallthrough, three_vectors,
);

fn barrier_after_return(rng: &mut Rng) -> Case {
    let values = tabulate(120, |_| rng.i32(0..1000));
    let idle = tabulate(120, |i| [0, 1, 0, 0, 1][i / 24]);
    let end = tabulate(168, |i| match i < 120 && idle[i] == 0 && values[i] % 3 != 0 {
        true => values[i / 24 * 24 + 23 - i % 24] - values[i],
        false => -5000,
    });
    Case::in_groups(168, 24).changes(&[-5000; 168], &end).input(&values).input(&idle).value(120u32)
}

fn barrier_in_loops(rng: &mut Rng) -> Case {
    let (laps, plan) = (4u32, 0b101_1010u32);
    let start = tabulate(100, |_| rng.u32(..));
    let mut end = start.clone();
    for (group, row) in (0..).zip(end.chunks_mut(20)) {
        for (lap, hop) in (0..laps).flat_map(|lap| (0..group).map(move |hop| (lap, hop))) {
            let ring = tabulate(20, |me| row[me].wrapping_mul(3).wrapping_add(hop));
            for (me, value) in row.iter_mut().enumerate() {
                let exchanges = plan >> (lap + hop) & 1 == 1;
                *value = ring[me] ^ if exchanges { ring[(me + hop as usize + 1) % 20] } else { 0 };
                *value = value.wrapping_add(if *value & 4 == 0 { 0 } else { lap });
            }
        }
    }
    Case::in_groups(100, 20).changes(&start, &end).local(80).value(laps).value(plan)
}

fn bit_tricks(rng: &mut Rng) -> Case {
    let (x, y) = (tabulate(48, |_| rng.i32(..)), tabulate(48, |_| rng.i32(..)));
    let small = tabulate(49, |_| rng.i16(..));
    let mixed = |i: usize| if small[i] > 0 { x[i] & !0xffff0 | y[i] & 0xffff0 } else { x[i] };
    let signed = |i: usize| {
        let (p, q) = ((x[i] >> 8) as f32, (y[i] >> 8) as f32);
        if small[i + 1] > 0 { p.copysign(q) } else { q }
    };
    let high = |i: usize| ((i64::from(small[i]) * i64::from(small[i + 1])) >> 32) as i16;
    Case::new(48)
        .input(&x)
        .input(&y)
        .input(&small)
        .changes(&[0; 48], &tabulate(48, mixed))
        .changes(&[0.0f32; 48], &tabulate(48, signed))
        .changes(&[1i16; 48], &tabulate(48, high))
}

fn index_wraparound(rng: &mut Rng) -> Case {
    let table = tabulate(256, |_| rng.i32(0..1_000_000));
    let near_half = (1u32 << 31) - 43;
    let end = tabulate(128, |i| {
        let after_wrap = i.checked_sub(37).map_or(-1, |at| table[at]);
        [after_wrap, table[(i + 203) % 256], table[(i + 229) % 256], table[i + 9]]
    });
    let case = Case::in_groups(128, 64).output(&end).input(&table);
    case.value(37u32.wrapping_neg()).value(near_half).value(i64::from(near_half) - 9)
}

fn irreducible_goto(rng: &mut Rng) -> Case {
    let (start, budget) = (tabulate(128, |_| rng.u32(..)), tabulate(128, |_| rng.i32(1..30)));
    let end = tabulate(128, |i| {
        let (mut x, mut folded) = (start[i], false);
        let mut folding = x & 1 == 1;
        for _ in 0..budget[i] {
            folded = folding;
            x = if folded { x ^ (x >> 3) } else { x.wrapping_mul(5).wrapping_add(1) };
            folding = !folded && x & 8 == 0;
        }
        if folded { !x } else { x }
    });
    Case::in_groups(128, 32).changes(&start, &end).input(&budget)
}

fn masked_access(rng: &mut Rng) -> Case {
    let far = (1 << 29) - 1;
    let table = tabulate(32, |_| rng.i32(1..80));
    let route = tabulate(16, |k| if k < 9 { rng.i32(0..32) } else { far });
    let stops = tabulate(128, |i| if i / 32 == 1 { 0 } else { rng.i32(0..10) });
    let slot = tabulate(128, |i| if i / 32 == 2 || rng.bool() { -far } else { rng.i32(0..32) });
    let end = tabulate(128, |i| {
        let mut sum = 0;
        for &at in &route[..stops[i] as usize] {
            sum += table[at as usize];
            if sum % 11 == i as i32 % 11 {
                break;
            }
        }
        sum + 1000 * i32::from(slot[i] >= 0 && table[slot[i] as usize] > 40)
    });
    let case = Case::in_groups(128, 32).output(&end).input(&table).input(&route);
    case.input(&stops).input(&slot).value(far)
}

fn masked_division(rng: &mut Rng) -> Case {
    let top = tabulate(192, |i| if i % 17 == 5 { i32::MIN } else { rng.i32(..) });
    let bottom = tabulate(192, |i| match i {
        64..128 => 0,
        _ if i % 17 == 5 => -1,
        _ => rng.i32(-3..4),
    });
    let quotient = tabulate(192, |i| top[i].checked_div(bottom[i]).unwrap_or(9));
    let rest = tabulate(192, |i| (top[i] as u32).checked_rem(bottom[i] as u32).unwrap_or(7));
    let case = Case::in_groups(192, 64).changes(&[9; 192], &quotient).output(&rest);
    case.input(&top).input(&bottom).value(0)
}

fn narrow_stores(rng: &mut Rng) -> Case {
    let values = tabulate(154, |_| rng.i32(0..1 << 20));
    let (bytes, shorts) = (tabulate(157, |_| rng.i8(..)), tabulate(155, |_| rng.u16(..)));
    let (mut new_bytes, mut new_shorts) = (bytes.clone(), shorts.clone());
    for (i, x) in values.iter().enumerate() {
        if x & 1 != 0 {
            new_shorts[i + 1] = (i32::from(bytes[i + 3]) * 3) as u16;
        }
        if x & 2 != 0 {
            new_bytes[i + 3] = ((x >> 4) % 128) as i8;
        }
    }
    Case::in_groups(154, 22)
        .changes(&bytes, &new_bytes)
        .changes(&shorts, &new_shorts)
        .input(&values)
}

fn odd_group_size(rng: &mut Rng) -> Case {
    let lengths = tabulate(360, |_| rng.i32(0..6));
    let starts = tabulate(361, |i| lengths[..i].iter().sum::<i32>());
    let mirror = |id: usize, size: usize| id / size * size + size - 1 - id % size;
    let mut end = Vec::new();
    for (i, &length) in lengths.iter().enumerate() {
        let opposite = (mirror(i / 90, 2) * 6 + mirror(i / 15 % 6, 3)) * 15 + mirror(i % 15, 5);
        end.extend((0..length).map(|_| 100 * i as i32 + lengths[opposite]));
    }
    Case::new(NdRange::from([15, 6, 4]).with_local([5, 3, 2])).output(&end).input(&starts)
}

fn pointer_casts(rng: &mut Rng) -> Case {
    let (floats_at, shorts_at) = (16 * 64 + 4, 20 * 64 + 10);
    let start = tabulate(22 * 64 + 16, |_| rng.u8(..));
    let mut end = start.clone();
    for i in 0..64 {
        let short = u16::from_le_bytes([start[shorts_at + 2 * i], start[shorts_at + 2 * i + 1]]);
        let real = (f32::from(short) + 0.5).to_le_bytes();
        end[floats_at + 4 * i..][..4].copy_from_slice(&real);
        end[shorts_at + 2 * i..][..2].copy_from_slice(&start[16 * i + 9..][..2]);
        end[16 * i + 4..][..4].copy_from_slice(&[real[2], 0, 0, 0]);
    }
    Case::in_groups(64, 16).changes(&start, &end).value(floats_at as u32).value(shorts_at as u32)
}

fn pointer_select(rng: &mut Rng) -> Case {
    let start = [(); 2].map(|()| tabulate(128, |_| rng.u32(..)));
    let (given, turns) = ([(); 4].map(|()| rng.u32(..)), tabulate(128, |_| rng.u32(0..8)));
    let mut end = start.clone();
    for (i, &turns) in turns.iter().enumerate() {
        let keys = if start[0][i] & 1 == 1 { [11, 2300, 37, 41000] } else { given };
        for k in 0..turns as usize {
            end[1 - k % 2][i] = end[1 - k % 2][i].wrapping_add(end[k % 2][i] ^ keys[k % 4]);
        }
        end[1 - turns as usize % 2][i] ^= u32::MAX;
    }
    let case = Case::in_groups(128, 32).changes(&start[0], &end[0]).changes(&start[1], &end[1]);
    case.input(&given).input(&turns)
}

fn private_array(rng: &mut Rng) -> Case {
    let rows = tabulate(1280, |_| rng.u8(..));
    let summary = |row: &[u8]| {
        let mut tally = [3, 1, 4, 1, 5, 9, 2];
        (0..).zip(row).for_each(|(k, x)| tally[usize::from(x % 7)] += k);
        let kept: Vec<_> = row.iter().filter(|&&x| x > 100).collect();
        let picked = kept.get(usize::from(row[0] % 10)).map_or(0, |&&x| i32::from(x));
        tally[kept.len() % 7] * 1_000_000 + tally[2] * 1000 + picked
    };
    Case::in_groups(128, 64).output(&rows.chunks(10).map(summary).collect::<Vec<_>>()).input(&rows)
}

fn read_then_clear(rng: &mut Rng) -> Case {
    let (wanted, slots) = (tabulate(100, |_| rng.i32(0..2)), tabulate(100, |_| rng.i32(1..99)));
    let weights = tabulate(100, |i| 1.0 + i as f32);
    let left = |i: usize| 1 - wanted[i];
    Case::new(100)
        .input(&wanted)
        .changes(&slots, &tabulate(100, |i| slots[i] * left(i)))
        .changes(&[7; 100], &tabulate(100, |i| if wanted[i] == 1 { slots[i] } else { -1 }))
        .changes(&weights, &tabulate(100, |i| weights[i] * left(i) as f32))
        .changes(&[0.5f32; 100], &tabulate(100, |i| 0.5 + weights[i] * wanted[i] as f32))
}

fn struct_by_value(rng: &mut Rng) -> Case {
    /// The arrays include C's padding.
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Settings {
        tag: [i8; 8],
        base: i64,
        taps: [i16; 4],
        scale: [f32; 2],
        last: [u8; 8],
    }
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Pair(f32, i32);
    impl Element for Settings {}
    impl Element for Pair {}

    let (base, taps) = (rng.i64(1 << 40..1 << 50), [(); 4].map(|()| rng.i16(-900..900)));
    let settings = Settings { tag: [-7; 8], base, taps, scale: [0.25, -3.0], last: [201; 8] };
    let fixed = base + -7 * -5 + 201 * -300 + i64::from(taps[0] + 2 * taps[1] + 3 * taps[2]);
    let whole = tabulate(96, |i| fixed + [1234, -1234][i % 2] + ((i % 3 + 1) * i) as i64);
    let real = tabulate(96, |i| 0.25 * i as f32 - 4.5);
    let case = Case::in_groups(96, 32).value(-5i8).value(settings).value(-300i16);
    case.value(Pair(1.5, 1234)).output(&whole).output(&real)
}

fn switch_fallthrough(rng: &mut Rng) -> Case {
    let start = tabulate(192, |_| rng.i32(-500..500));
    let codes = tabulate(192, |_| [-9, -1, 0, 1, 2, 3, 4, 70000][rng.usize(..8)]);
    let raised = |i: usize| start[i] + if codes[i] == 4 { 100 } else { 0 };
    let end = tabulate(192, |i| match codes[i] {
        0 | 1 => start[i] - 7,
        2 => -start[i],
        70000 => start[i],
        _ => 2 * raised(i) - if raised(i) % 3 == 0 { 0 } else { 7 },
    });
    let marks = tabulate(192, |i| if matches!(codes[i], 4 | -1) { raised(i) } else { 9999 });
    Case::in_groups(192, 64).changes(&start, &end).changes(&[9999; 192], &marks).input(&codes)
}

fn three_vectors(rng: &mut Rng) -> Case {
    // Odd numbers have no zero among their products, whose sign could differ.
    let tight = tabulate(84, |_| [(); 3].map(|()| (2 * rng.i32(-25..25) + 1) as f32));
    let padded = tabulate(84, |_| [(); 4].map(|()| (2 * rng.i32(-25..25) + 1) as f32));
    let rgb = tabulate(84, |_| [(); 3].map(|()| rng.u8(..)));
    let crossed = tabulate(84, |i| {
        let (p, q) = (tight[i], [padded[i][2], padded[i][0], padded[i][1]]);
        let term = |a: usize, b: usize| p[a] * q[b] - p[b] * q[a];
        if p[0] > q[0] { [term(1, 2), term(2, 0), term(0, 1)] } else { p }
    });
    let swapped = tabulate(84, |i| match rgb[i] {
        same if i % 4 == 1 => same,
        [r, g, b] => [b.wrapping_add(1), g.wrapping_add(2), r.wrapping_add(3)],
    });
    Case::in_groups(84, 28).changes(&tight, &crossed).input(&padded).changes(&rgb, &swapped)
}
