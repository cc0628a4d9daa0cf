//! What the builder's operations compute, each against a direct formula.

use fastrand::Rng;
use kernelsmith::amdgpu::{AmdBuilder, Arch, Derivative, Gradients, Signedness};
use kernelsmith::ir::kernel::WorkItem;
use kernelsmith::ir::{AddressSpace, Builder, CallConv, Module, Op, Value};
use kernelsmith::{Axis, Kernel, NdRange, args};

use super::interpret;

/// Gives each lane a row of words, and returns the first words of what `build` leaves there.
fn evaluate<const N: usize>(
    chip: &str,
    rows: &[[u32; N]],
    build: impl for<'m> FnOnce(&AmdBuilder<'m>, [Value<'m>; N]) -> Vec<Value<'m>>,
) -> Vec<[u32; N]> {
    let (module, chip): (_, Arch) = (Module::new("values"), chip.parse().unwrap());
    let (int, buffer) = (module.i32(), module.ptr_in(AddressSpace::Global));
    let function = module.add_function("k", module.void().function(&[buffer]));
    function.set_call_conv(CallConv::SPIR_KERNEL);
    let b = AmdBuilder::new(Builder::at_end(function.append_block("entry")), chip);
    let id = b.op(Op::WorkItem(WorkItem::GlobalId, Axis::X), &[]);
    let row = b.indexed_ptr(int.array(N as u64), function.param(0), id);
    let words = std::array::from_fn(|at| b.load(int, b.indexed_ptr(int, row, at)));
    for (at, result) in build(&b, words).into_iter().enumerate() {
        b.indexed_store(row, at, b.bitcast(result, int));
    }
    b.ret_void();

    let (kernel, mut rows) = (Kernel::new(module).unwrap(), rows.to_vec());
    let range = NdRange::from(rows.len()).with_local([64]);
    let words: &mut [u32] = rows.as_flattened_mut();
    interpret(&format!("sim:amdgpu:{chip}"), chip.wave_size(), &kernel, range, args![words]);
    rows
}

fn floats<'m, const N: usize>(b: &AmdBuilder<'m>, words: [Value<'m>; N]) -> [Value<'m>; N] {
    words.map(|word| b.bitcast(word, b.module().f32()))
}

/// `s` and `t` from 0 to 1 on a face, by the table in Vulkan's "Cube Map Face Selection".
fn on_face(face: usize, [x, y, z]: [f64; 3]) -> [f64; 2] {
    let (sc, tc) = [(-z, -y), (z, -y), (x, z), (x, -z), (x, -y), (-x, -y)][face];
    [sc, tc].map(|coordinate| 0.5 * coordinate / [x, y, z][face / 2].abs() + 0.5)
}

#[test]
fn cube_faces_layers_and_derivatives() {
    let mut rng = Rng::with_seed(1);
    // A direction, its two derivatives, and a layer.
    let mut rows = vec![[0.0; 10]; 256];
    rows.as_flattened_mut().fill_with(|| 8.0 * rng.f32() - 4.0);
    rows[0][..3].copy_from_slice(&[1.0, 1.0, -1.0]);
    rows[1][..3].copy_from_slice(&[-2.0, 2.0, 1.0]);
    let words: Vec<_> = rows.iter().map(|row| row.map(f32::to_bits)).collect();
    let results = evaluate("gfx900", &words, |b, words| {
        let all = floats(b, words);
        let slopes = Gradients { along_x: all[3..6].to_vec(), along_y: all[6..9].to_vec() };
        let cube = b.cube_coords([all[0], all[1], all[2]], Some(all[9]), Some(&slopes));
        let plain = b.cube_coords([all[0], all[1], all[2]], None, None).coords;
        let Gradients { along_x, along_y } = cube.gradients.unwrap();
        [&cube.coords[..], &along_x, &along_y, &plain].concat()
    });

    let mut seen = [false; 6];
    for (row, result) in rows.iter().zip(results) {
        let (row, got) = (row.map(f64::from), result.map(|bits| f64::from(f32::from_bits(bits))));
        let axis = (0..3).max_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs())).unwrap();
        let face = 2 * axis + usize::from(row[axis] < 0.0);
        seen[face] = true;
        let moved = |first: usize, by: f64| {
            on_face(face, [0, 1, 2].map(|at| row[at] + by * row[first + at]))
        };
        let slope =
            |first| [0, 1].map(|at| (moved(first, 1e-6)[at] - moved(first, -1e-6)[at]) / 2e-6);
        let (place, layer) = (moved(0, 0.0).map(|it| it + 1.0), row[9].round_ties_even().max(0.0));
        let slices = [8.0 * layer + face as f64, face as f64];
        let expected =
            [&place[..], &slices[..1], &slope(3), &slope(6), &place, &slices[1..]].concat();
        let is_near = |(got, expected): (&f64, &f64)| (got - expected).abs() < 2e-5;
        assert!(got.iter().zip(&expected).all(is_near), "{row:?} gives {got:?}, not {expected:?}");
    }
    assert_eq!(seen, [true; 6]);
}

#[test]
fn quad_derivatives_and_lane_ids() {
    let mut rng = Rng::with_seed(2);
    let values: Vec<_> = (0..128).map(|_| rng.f32()).collect();
    let rows: Vec<_> = values.iter().map(|value| [value.to_bits(); 5]).collect();
    for (chip, wave_size) in [("gfx942", 64), ("gfx1201", 32)] {
        let results = evaluate(chip, &rows, |b, words| {
            use Derivative::*;
            let slopes =
                [CoarseX, CoarseY, FineX, FineY].map(|it| b.derivative(it, floats(b, words)[0]));
            [&slopes[..], &[b.lane_id()]].concat()
        });
        for (lane, result) in results.into_iter().enumerate() {
            let pixel = |x: usize, y: usize| values[lane / 4 * 4 + 2 * y + x];
            let (x, y) = (lane % 2, lane / 2 % 2);
            let coarse = [pixel(1, 0) - pixel(0, 0), pixel(0, 1) - pixel(0, 0)];
            let fine = [pixel(1, y) - pixel(0, y), pixel(x, 1) - pixel(x, 0)];
            assert_eq!(result.map(f32::from_bits)[..4], [coarse, fine].concat());
            assert_eq!(result[4] as usize, lane % wave_size);
        }
    }
}

#[test]
fn bit_fields_and_most_significant_bits() {
    let mut rng = Rng::with_seed(3);
    let places = (0..32).flat_map(|offset| (0..=32 - offset).map(move |width| (offset, width)));
    let mut rows: Vec<_> = places
        .map(|(offset, width)| [(rng.i32(..) >> rng.u32(0..32)) as u32, offset, width, 0, 0, 0])
        .collect();
    rows.extend([0, 1, u32::MAX, 1 << 31].map(|value| [value, 0, 32, 0, 0, 0]));
    rows.resize(rows.len().next_multiple_of(64), [0; 6]);
    let results = evaluate("gfx1100", &rows, |b, [value, offset, width, ..]| {
        let wide = b.shl(b.sext(value, b.module().i64()), 9);
        vec![
            b.bit_field(value, offset, width, Signedness::Unsigned),
            b.bit_field(value, offset, width, Signedness::Signed),
            b.unsigned_msb(value),
            b.signed_msb(value),
            b.signed_msb(wide),
            b.unsigned_msb(b.trunc(value, b.module().i8())),
        ]
    });
    for (&[value, offset, width, ..], result) in rows.iter().zip(results) {
        let field = (u64::from(value) >> offset) % (1 << width);
        let sign = if 2 * field >= 1 << width { 1 << width } else { 0 };
        let unlike_sign =
            |it: i64| (0..64).rfind(|bit| (it >> bit & 1 == 1) != (it < 0)).unwrap_or(!0_u32);
        let signed = i64::from(value as i32);
        let tops = [value.into(), signed, signed << 9, i64::from(value as u8)].map(unlike_sign);
        assert_eq!(
            result[..2],
            [field as u32, field.wrapping_sub(sign) as u32],
            "{value:#x} {offset} {width}"
        );
        assert_eq!(result[2..], tops, "{value:#x}");
    }
}

/// The half that is next to a number, on the side of zero.
fn half_toward_zero(value: f32) -> u32 {
    let magnitude = |bits: u32| match bits >> 10 {
        0 => bits as f32 * 2_f32.powi(-24),
        31 => f32::INFINITY,
        exponent => (1024 + bits % 1024) as f32 * 2_f32.powi(exponent as i32 - 25),
    };
    let bits = (0..15).rev().fold(0, |bits, bit| {
        let tried = bits | 1 << bit;
        if tried <= 0x7c00 && magnitude(tried) <= value.abs() { tried } else { bits }
    });
    bits | u32::from(value.is_sign_negative()) << 15
}

#[test]
fn packing_clamping_and_division() {
    let mut rng = Rng::with_seed(4);
    let mut values = vec![0.0, -0.0, 1.0, 65504.0, 65535.0, -1e9, f32::INFINITY, 1e-8, -6e-8];
    values.resize_with(257, || (rng.f32() - 0.5) * 2_f32.powi(rng.i32(-26..20)));
    let rows: Vec<_> =
        values.windows(2).map(|pair| [pair[0], pair[1], f32::NAN, 0.0].map(f32::to_bits)).collect();
    let results = evaluate("gfx1030", &rows, |b, words| {
        let [low, high, nan, _] = floats(b, words);
        vec![b.pack_halves(low, high), b.clamp(low), b.clamp(nan), b.fast_div(low, high)]
    });
    for (pair, [packed, clamped, nan, quotient]) in values.windows(2).zip(results) {
        assert_eq!(packed, half_toward_zero(pair[0]) | half_toward_zero(pair[1]) << 16, "{pair:?}");
        assert_eq!([clamped, nan].map(f32::from_bits), [pair[0].clamp(0.0, 1.0), 0.0]);
        let exact = pair[0] / pair[1];
        assert!(exact.is_nan() || quotient.abs_diff(exact.to_bits()) <= 2, "{pair:?}");
    }
}
