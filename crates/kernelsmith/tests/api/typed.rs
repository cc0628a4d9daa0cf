//! Kernels from the typed builder, against the same computation in Rust.

use kernelsmith::abi::{
    Addressing, Filter, ImageAccess, ImageDim, ImageFormat, ImageLayout, Printer, Sampler,
};
use kernelsmith::builtins::typed::*;
use kernelsmith::ir::kernel::Combine;
use kernelsmith::typed::{Number, Val};
use kernelsmith::{Axis, Device, Element, KernelBuilder, NdRange, args};

const INTS: [i32; 8] = [0, 1, -1, 7, -300, 27, i32::MAX, i32::MIN];
const FLOATS: [f32; 8] = [0.0, 0.5, -1.5, 2.5, 100.25, -3e9, 3e9, 1e-3];

/// What `body` gives for each input, in one work-group, on the CPU. `sim` must find no fault.
fn map<T: Number + Element, U: Number + Element + Default>(
    inputs: [T; 8],
    body: impl for<'k> FnOnce(&'k KernelBuilder, Val<'k, T>) -> Val<'k, U>,
) -> [U; 8] {
    let k = KernelBuilder::new("map");
    let (xs, ys, i) = (k.buffer::<T>("xs"), k.buffer_mut::<U>("ys"), k.global_id(Axis::X));
    ys.store(i, body(&k, xs.load(i)));
    let (kernel, mut outputs) = (k.finish().unwrap(), [U::default(); 8]);
    for device in ["sim", "cpu"] {
        let compiled = Device::open(device).unwrap().compile(&kernel).unwrap();
        let range = NdRange::from(8).with_local([8]);
        compiled.launch(range, args![&inputs[..], &mut outputs[..]]).unwrap().wait().unwrap();
    }
    outputs
}

#[test]
fn integers_follow_rust() {
    let got = map(INTS, |k, x| {
        let u = x.cast::<u32>();
        let signed =
            k.val([x / 3 + x % 5, x >> 34, x.min(5).signum(), x.cast::<i8>().cast::<i32>()]);
        let unsigned = k.val([u / 3 + u % 5, u >> 34, 1 << u, u.lt(9).cast::<u32>() | !u.max(9)]);
        signed ^ unsigned.cast::<i32>()
    });
    let wanted = INTS.map(|x| {
        let u = x as u32;
        let signed = [x / 3 + x % 5, x >> 2, x.min(5).signum(), x as i8 as i32];
        let unsigned = [u / 3 + u % 5, u >> 2, 1_u32.wrapping_shl(u), u32::from(u < 9) | !u.max(9)];
        [0, 1, 2, 3].map(|lane| signed[lane] ^ unsigned[lane] as i32)
    });
    assert_eq!(got, wanted);
}

#[test]
fn integer_builtins_follow_rust() {
    let got = map(INTS, |k, x| {
        let bits = x.leading_zeros() + 100 * x.count_ones() + 10000 * x.trailing_zeros();
        let sums = [
            x.saturating_add(9),
            x.saturating_sub(9),
            x.abs_diff(5).cast::<i32>(),
            x.mul_high(1 << 30),
        ];
        k.val(sums) ^ k.val([bits, x.rotate_right(3), x.reverse_bits(), x.extract_bits(2, 4)])
    });
    let wanted = INTS.map(|x| {
        let bits = (x.leading_zeros() + 100 * x.count_ones() + 10000 * x.trailing_zeros()) as i32;
        [
            x.saturating_add(9) ^ bits,
            x.saturating_sub(9) ^ x.rotate_right(3),
            x.abs_diff(5) as i32 ^ x.reverse_bits(),
            x >> 2 ^ x << 26 >> 28,
        ]
    });
    assert_eq!(got, wanted);
}

#[test]
fn casts_saturate_and_round() {
    let got = map(FLOATS, |k, x| {
        let even = x.convert::<i32>(Rounding::NearestEven);
        k.val([
            x.cast::<i32>(),
            x.cast::<u8>().cast::<i32>(),
            even,
            x.convert::<i32>(Rounding::Down),
        ])
    });
    assert_eq!(
        got,
        FLOATS.map(|x| [x as i32, (x as u8).into(), x.round_ties_even() as i32, x.floor() as i32])
    );
}

#[test]
fn math_follows_rust() {
    let got = map(FLOATS, |k, x| {
        let v = k.val((x, 1.0, 2.0));
        let geometry =
            (2.0 * v).length() + v.cross([0.0, 1.0, 0.0]).dot(x.signum() * v.swizzle([1, 1, 0]));
        k.val([
            x.abs().ln_1p().lerp(x.atan2(2.0), 0.25),
            (x % 7.0).powi(3),
            x.fract().exp_m1(),
            geometry,
        ])
    });
    for (got, x) in got.into_iter().zip(FLOATS) {
        let geometry = 2.0 * (x * x + 5.0).sqrt() + x.signum() * (x * x - 2.0);
        let wanted = [
            0.75 * x.abs().ln_1p() + 0.25 * x.atan2(2.0),
            (x % 7.0).powi(3),
            x.fract().exp_m1(),
            geometry,
        ];
        assert!(
            (0..4).all(|i| (got[i] - wanted[i]).abs() <= 1e-5 * wanted[i].abs()),
            "{got:?} {wanted:?}"
        );
    }
}

#[test]
fn control_flow_follows_rust() {
    let got = map(INTS, |k, x| {
        let (mut n, mut steps) = (k.var(x & 63), k.var(0));
        k.while_loop(
            move || n.gt(1),
            |_| {
                k.when((n % 2).eq(0), || n /= 2).otherwise(|| n.set(3 * n + 1));
                steps += 1;
            },
        );
        k.for_loop(i32::MAX - 9, i32::MAX, 4, |i, outer| {
            outer.continue_if(i.eq(x));
            k.for_range(0, 9, |j| {
                outer.break_if(j.eq(x & 15).and_then(|| x.gt(0)));
                steps += 1000;
            });
        });
        let (sign, size) = k.if_else(x.lt(0), || (k.val(-1), -steps), || (k.val(1), steps.get()));
        sign + size
    });
    let wanted = INTS.map(|x| {
        let (mut n, mut steps) = (x & 63, 0);
        while n > 1 {
            (n, steps) = (if n % 2 == 0 { n / 2 } else { 3 * n + 1 }, steps + 1);
        }
        steps += 1000 * if x > 0 && x & 15 < 9 { x & 15 } else { 27 };
        if x < 0 { -1 - steps } else { 1 + steps }
    });
    assert_eq!(got, wanted);
}

#[test]
fn a_group_shares_memory_and_values() {
    let got = map([3_u32, 1, 4, 1, 5, 9, 2, 6], |k, x| {
        let (bins, own, lane) = (
            k.local_array::<u32>("bins", 2),
            k.private_array::<u32>("own", 4),
            k.local_id(Axis::X),
        );
        bins.copy_in_group(0, k.constant_array("start", &[0, 100, 200]), 1, 2);
        bins.atomic(x % 2).fetch_add(x);
        k.barrier();
        own.store(x % 4, 1);
        let before = k.work_group().exclusive_scan(Combine::Add, x);
        k.val([bins.load(lane % 2), own.load(1), before, k.sub_group().shuffle(x, 7 - lane)])
    });
    assert_eq!(got[..4], [[112, 0, 0, 6], [219, 1, 3, 2], [112, 0, 4, 9], [219, 1, 8, 5]]);
}

#[test]
fn faults_name_the_rust_line() {
    let k = KernelBuilder::new("k");
    let (xs, i) = (k.buffer_mut::<i32>("xs"), k.scalar::<u32>("i"));
    let line = line!() + 1;
    k.assert(i.ne(1), "one is not allowed");
    xs.store(i, 1);
    let kernel = k.finish().unwrap();
    for device in ["sim", "cpu"] {
        let compiled = Device::open(device).unwrap().compile(&kernel).unwrap();
        for (i, line, text) in
            [(1_u32, line, "one is not allowed"), (2, line + 1, "out-of-bounds write")]
        {
            let error = compiled.launch(1, args![&mut [0; 2], i]).unwrap_err().to_string();
            assert!(
                error.contains(&format!("typed.rs:{line}:")) && error.contains(text),
                "{error}"
            );
        }
    }
}

#[test]
fn images_are_sampled_and_printed() {
    let k = KernelBuilder::new("k");
    let picture = k.image::<f32>("picture", ImageDim::D2, ImageAccess::ReadOnly);
    let smooth = k.constant_sampler(Sampler::new(Filter::Linear, Addressing::ClampToEdge));
    let texels = k.val([picture.sample(smooth, [1.0, 0.5]).x(), picture.read([1, 0]).x()]);
    k.printf("%s %d %.1v2hlf\n", &[&"width", &picture.size().x().cast::<i8>(), &texels]);
    let (sender, printed) = std::sync::mpsc::channel();
    let printer = Printer::new(move |text: &[u8]| sender.send(text.to_vec()).unwrap());
    let compiled =
        Device::open("cpu").unwrap().with_printer(printer).compile(&k.finish().unwrap()).unwrap();
    let layout = ImageLayout::new(ImageDim::D2, &[2, 1], ImageFormat::R32F).unwrap();
    compiled.launch(1, args![layout.view(&[1.0_f32, 2.0])]).unwrap().wait().unwrap();
    assert_eq!(printed.try_iter().flatten().collect::<Vec<_>>(), b"width 2 1.5,2.0\n");
}

#[test]
fn halves_join_and_a_nan_carries_its_code() {
    let got = map(INTS, |k, x| {
        let joined = x.cast::<i16>().with_low_half::<i32>((x >> 3).cast::<u16>());
        let nan = k.val(0.0_f32).nan_like(x.cast::<u32>() & 255).bitcast::<i32>();
        k.val([joined, nan, x.wrapping_mul_add(77, 5), x])
    });
    let joined = |x: i32| x << 16 | x >> 3 & 0xffff;
    let wanted = |x: i32| [joined(x), 0x7fc0_0000 | x & 255, x.wrapping_mul(77).wrapping_add(5), x];
    assert_eq!(got, INTS.map(wanted));
}

#[test]
fn lanes_move_through_memory_and_bits_through_atomics() {
    let got = map(INTS, |k, x| {
        let row = k.private_array::<i32>("row", 6);
        row.store_vector(k.val(1), k.val([x, x + 1, x + 2]).with_lane(4, -x));
        let cells = k.local_array::<i32>("cells", 8);
        let (own, id) = (cells.atomic(k.local_id(Axis::X)), k.local_id(Axis::X));
        cells.store(id, x);
        own.fetch_or(0b1100);
        own.fetch_and(!0b0101);
        own.fetch_xor(0b0110);
        row.store(4, cells.load(id));
        row.load_vector::<4>(k.val(1))
    });
    let bits = |x: i32| ((x | 0b1100) & !0b0101) ^ 0b0110;
    assert_eq!(got, INTS.map(|x| [x, x.wrapping_neg(), x.wrapping_add(2), bits(x)]));
}
