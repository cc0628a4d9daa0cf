//! Images and work-group functions.

use fastrand::Rng;
use kernelsmith::abi::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageDim, ImageFormat, ImageLayout, Sampler,
};

use super::tabulate;
use crate::case::Case;

crate::runner::cases!("features": bilinear, compaction, saturated_writes);

fn bilinear(rng: &mut Rng) -> Case {
    let (picture, step) = (tabulate(5 * 3 * 4, |_| rng.u8(..)), [0.0625f32, 0.375]);
    let end = tabulate(37 * 6 * 4, |i| {
        let place = |at: usize, step: f32, size| (at as f64 * f64::from(step) - 1.0) * size - 0.5;
        let (u, v) = (place(i / 4 % 37, step[0], 5.0), place(i / 4 / 37, step[1], 3.0));
        let share = |x: f64, y: f64| {
            let texel = y.rem_euclid(3.0) * 5.0 + x.rem_euclid(5.0);
            let weight = (1.0 - (u - x).abs()) * (1.0 - (v - y).abs());
            weight * f64::from(picture[4 * texel as usize + i % 4]) / 255.0
        };
        let (x, y) = (u.floor(), v.floor());
        share(x, y) + share(x + 1.0, y) + share(x, y + 1.0) + share(x + 1.0, y + 1.0)
    });
    let layout = |extents, format| ImageLayout::new(ImageDim::D2, extents, format).unwrap();
    let case = Case::new([37, 6]).input(&picture).seen_as(layout(&[5, 3], ImageFormat::RGBA8));
    let case = case.sampler(Sampler::new(Filter::Linear, Addressing::Repeat).normalized());
    case.value(step).output_near(&end, 1e-6).seen_as(layout(&[37, 6], ImageFormat::RGBA32F))
}

fn compaction(rng: &mut Rng) -> Case {
    let input = tabulate(250, |_| rng.i32(-9..9));
    let kept = |group: &[i32]| Vec::from_iter(group.iter().copied().filter(|&value| value > 0));
    let groups: Vec<_> = input.chunks(99).map(kept).collect();
    let end = tabulate(250, |i| groups[i / 99].get(i % 99).copied().unwrap_or(0));
    let case = Case::in_groups(250, 99).cl_options("-cl-std=CL2.0").input(&input);
    case.changes(&[0; 250], &end).output(&tabulate(3, |group| groups[group].len() as i32))
}

fn saturated_writes(rng: &mut Rng) -> Case {
    let start = tabulate(21 * 3 * 2, |_| rng.i8(..));
    let format = ImageFormat::new(ChannelOrder::Rg, ChannelType::I8);
    let end = tabulate(start.len(), |i| start[i].saturating_mul(2));
    let case = Case::new([21, 3]).cl_options("-cl-std=CL2.0").changes(&start, &end);
    case.seen_as(ImageLayout::new(ImageDim::D1Array, &[21, 3], format).unwrap())
}
