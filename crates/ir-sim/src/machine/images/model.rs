//! What OpenCL says an image access gives, one texel at a time and in `f64`.
//!
//! This follows "Image Addressing and Filtering" and "Conversion Rules" in the OpenCL C
//! specification, and shares nothing with the lowering that it judges.

use half::f16;
use kernel_abi::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageFormat, ImageLayout, Sampler,
};

/// Red, green, blue and alpha. Every channel value of any format is exact as an `f64`.
pub(super) type Color = [f64; 4];

/// A texel's coordinates, or `None` for the border, and its share of a sample.
pub(super) type Tap = (Option<Vec<i64>>, f64);

/// Where the texel at `coords` starts, if it is inside the image.
pub(super) fn offset_of(layout: &ImageLayout, coords: &[i64]) -> Option<u64> {
    let (mut offset, mut pitch) = (0, layout.format().texel_bytes());
    for (&coord, &extent) in coords.iter().zip(layout.extents()) {
        offset += pitch * u64::try_from(coord).ok().filter(|&at| at < extent.into())?;
        pitch *= u64::from(extent);
    }
    Some(offset)
}

/// The texels that `sampler` mixes at `coords`, or `None` if it has no addressing mode and they lie
/// outside the image.
pub(super) fn taps(layout: &ImageLayout, sampler: Sampler, coords: &[f64]) -> Option<Vec<Tap>> {
    let mut taps: Vec<Tap> = vec![(Some(Vec::new()), 1.0)];
    for (axis, (&s, &extent)) in coords.iter().zip(layout.extents()).enumerate() {
        let w = i64::from(extent);
        let choices = if layout.dim().is_array() && axis + 1 == layout.dim().rank() {
            vec![(Some((s.round_ties_even() as i64).clamp(0, w - 1)), 1.0)]
        } else {
            along_axis(sampler, s, w)?
        };
        let extend = |(at, share): &Tap, &(i, weight): &(Option<i64>, f64)| {
            (at.as_deref().zip(i).map(|(at, i)| [at, &[i]].concat()), share * weight)
        };
        taps = taps.iter().flat_map(|tap| choices.iter().map(|c| extend(tap, c))).collect();
    }
    Some(taps)
}

fn along_axis(sampler: Sampler, s: f64, w: i64) -> Option<Vec<(Option<i64>, f64)>> {
    // The specification's coordinate arithmetic is in `float`, which decides ties between texels.
    let single = |x: f64| f64::from(x as f32);
    let size = w as f64;
    let u = match (sampler.addressing, sampler.normalized_coords) {
        (Addressing::Repeat, true) => single(single(s - s.floor()) * size),
        (Addressing::MirroredRepeat, true) => {
            single((s - 2.0 * (0.5 * s).round_ties_even()).abs() * size)
        }
        (Addressing::Repeat, false) => single(s.rem_euclid(size)),
        (Addressing::MirroredRepeat, false) => size - (s.rem_euclid(2.0 * size) - size).abs(),
        (_, true) => single(s * size),
        (_, false) => s,
    };
    if sampler.addressing == Addressing::None && !(0.0..=size).contains(&u) {
        return None;
    }
    let address = |i: i64| match sampler.addressing {
        Addressing::Clamp => (0..w).contains(&i).then_some(i),
        Addressing::Repeat => Some(i.rem_euclid(w)),
        _ => Some(i.clamp(0, w - 1)),
    };
    Some(match sampler.filter {
        Filter::Nearest => vec![(address(u.floor() as i64), 1.0)],
        Filter::Linear => {
            let (i0, a) = ((u - 0.5).floor() as i64, (u - 0.5) - (u - 0.5).floor());
            vec![(address(i0), 1.0 - a), (address(i0.saturating_add(1)), a)]
        }
    })
}

pub(super) fn border(format: ImageFormat) -> Color {
    let has_alpha = lanes(format.order).contains(&3);
    [0.0, 0.0, 0.0, if has_alpha { 0.0 } else { 1.0 }]
}

/// The colour of the texel with these bytes.
pub(super) fn load(format: ImageFormat, texel: &[u8]) -> Color {
    let mut color = [0.0, 0.0, 0.0, 1.0];
    let channels = texel.chunks(format.channel.scalar().size() as usize);
    for (&lane, bytes) in lanes(format.order).iter().zip(channels) {
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
        color[lane] = match format.channel {
            ChannelType::Unorm8 => f64::from(bits) / 255.0,
            ChannelType::Unorm16 => f64::from(bits) / 65535.0,
            ChannelType::Snorm8 => (f64::from(bits as i8) / 127.0).max(-1.0),
            ChannelType::Snorm16 => (f64::from(bits as i16) / 32767.0).max(-1.0),
            ChannelType::I8 => f64::from(bits as i8),
            ChannelType::I16 => f64::from(bits as i16),
            ChannelType::I32 => f64::from(bits as i32),
            ChannelType::F16 => f16::from_bits(bits as u16).into(),
            ChannelType::F32 => f32::from_bits(bits).into(),
            _ => bits.into(),
        };
    }
    color
}

/// The bytes that store `color`. Rust's casts saturate and turn NaN into zero, as OpenCL asks.
pub(super) fn store(format: ImageFormat, color: Color) -> Vec<u8> {
    let channel = |&lane: &usize| {
        let value = color[lane];
        let scaled = |by: f32| (value as f32 * by).round_ties_even();
        let bits = match format.channel {
            ChannelType::Unorm8 => scaled(255.0) as u8 as u32,
            ChannelType::Unorm16 => scaled(65535.0) as u16 as u32,
            ChannelType::Snorm8 => scaled(127.0) as i8 as u32,
            ChannelType::Snorm16 => scaled(32767.0) as i16 as u32,
            ChannelType::I8 => value as i8 as u32,
            ChannelType::I16 => value as i16 as u32,
            ChannelType::I32 => value as i32 as u32,
            ChannelType::U8 => value as u8 as u32,
            ChannelType::U16 => value as u16 as u32,
            ChannelType::F16 => f16::from_f32(value as f32).to_bits().into(),
            ChannelType::F32 => (value as f32).to_bits(),
            _ => value as u32,
        };
        bits.to_le_bytes().into_iter().take(format.channel.scalar().size() as usize)
    };
    lanes(format.order).iter().flat_map(channel).collect()
}

/// The lane of a colour that each stored channel holds.
pub(super) fn lanes(order: ChannelOrder) -> &'static [usize] {
    match order {
        ChannelOrder::R => &[0],
        ChannelOrder::Rg => &[0, 1],
        ChannelOrder::Bgra => &[2, 1, 0, 3],
        _ => &[0, 1, 2, 3],
    }
}
