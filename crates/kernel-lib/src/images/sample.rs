//! From coordinates to texels: addressing and filtering.
//!
//! Where OpenCL leaves the result undefined, it is this:
//!
//! - Outside the image, a write is dropped and a read without a sampler gives the border. With
//!   `CLK_ADDRESS_NONE`, integer coordinates give the border and float ones the edge.
//! - Integer coordinates are never normalised or filtered, and integer texels are never filtered.
//! - The repeating modes also work on coordinates that count texels.

use ir_core::abi::{Addressing, Filter, Sampler};
use ir_core::kernel::Texel;
use ir_core::{BinaryOp, Builder, Flags, Value};

use super::{Image, choose, dispatch};

/// The four lanes at integer `coords`, or the border.
pub(super) fn read<'m>(
    b: &Builder<'m>,
    image: &Image<'m>,
    coords: &[Value<'m>],
    texel: Texel,
) -> Vec<Value<'m>> {
    // A test, unlike a clamp, leaves neighbouring work-items' addresses evenly spaced.
    let words = b.if_else(
        contains(b, image, coords),
        || image.load_words(b, &[index_of(b, image, coords)]),
        || vec![b.module().i32().zero(); 4],
    );
    image.finish_texel(b, &image.decode(b, &words, texel), texel)
}

/// Stores four `lanes` at integer `coords`, if those are inside the image.
pub(super) fn write<'m>(
    b: &Builder<'m>,
    image: &Image<'m>,
    coords: &[Value<'m>],
    lanes: &[Value<'m>],
    texel: Texel,
) {
    let words = image.encode(b, lanes, texel);
    b.when(contains(b, image, coords), || image.store_words(b, index_of(b, image, coords), &words));
}

/// The four lanes that the sampler with these `bits` gives at `coords`.
pub(super) fn sample<'m>(
    b: &Builder<'m>,
    image: &Image<'m>,
    bits: Value<'m>,
    coords: &[Value<'m>],
    texel: Texel,
) -> Vec<Value<'m>> {
    let (spatial, layer) = coords.split_at(image.spatial_axes());
    let layer = layer.first().map(|&layer| layer_at(b, layer, image.extents[spatial.len()]));
    let integer = !coords[0].ty().is_float();
    let mode = Mode::new(b, bits, integer);
    if integer && mode.has_border.const_u64() == Some(1) {
        return read(b, image, &[spatial, layer.as_slice()].concat(), texel);
    }
    let axes = spatial.iter().zip(image.extents);
    let axes: Vec<_> = axes.map(|(&coord, extent)| Axis::new(b, &mode, coord, extent)).collect();
    let fetch = |choices: &[Vec<Step<'m>>]| fetch(b, image, choices, layer, texel);
    let nearest =
        || fetch(&axes.iter().map(|axis| vec![axis.nearest(b, &mode)]).collect::<Vec<_>>());
    let linear = || {
        let (choices, weights): (Vec<_>, Vec<_>) = axes.iter().map(|a| a.linear(b, &mode)).unzip();
        weights.into_iter().rfold(fetch(&choices), |taps, weight| blend(b, &taps, weight))
    };
    let channels = if integer || texel != Texel::Float {
        nearest()
    } else {
        choose(b, b.ne(b.and(bits, Filter::Linear as u32), 0), linear, nearest)
    };
    image.finish_texel(b, &channels, texel)
}

/// A sampler's settings, as values.
struct Mode<'m> {
    addressing: Value<'m>,
    normalized: Value<'m>,
    repeats: Value<'m>,
    has_border: Value<'m>,
}

impl<'m> Mode<'m> {
    fn new(b: &Builder<'m>, bits: Value<'m>, integer: bool) -> Self {
        let addressing = b.and(bits, Sampler::ADDRESSING_BITS);
        let is = |mode: Addressing| b.eq(addressing, mode as u32);
        let normalized = b.ne(b.and(bits, Sampler::NORMALIZED_BIT), 0);
        Self {
            addressing,
            normalized: if integer { b.module().const_bool(false) } else { normalized },
            repeats: is(Addressing::Repeat),
            has_border: b.or(is(Addressing::Clamp), b.and(is(Addressing::None), integer)),
        }
    }
}

/// A place along one axis.
struct Axis<'m> {
    /// In texels. It is a float, or the `i32` of a texel.
    at: Value<'m>,
    extent: Value<'m>,
}

/// A texel along one axis.
#[derive(Clone, Copy)]
struct Step<'m> {
    /// It is inside the image, whatever the coordinate was.
    index: Value<'m>,
    /// Whether the border takes its place.
    is_border: Value<'m>,
}

impl<'m> Axis<'m> {
    fn new(b: &Builder<'m>, mode: &Mode<'m>, coord: Value<'m>, extent: Value<'m>) -> Self {
        const REPEAT: u32 = Addressing::Repeat as u32;
        const MIRROR: u32 = Addressing::MirroredRepeat as u32;
        let (float, integer) = (b.module().f32(), !coord.ty().is_float());
        let size = b.convert_signed(extent, float);
        let at = dispatch(b, mode.addressing, &[REPEAT, MIRROR, 0], &|addressing| {
            if addressing == 0 {
                return vec![coord];
            }
            let s = if integer { b.add(b.convert_signed(coord, float), 0.5) } else { coord };
            let period = b.select(mode.normalized, 1.0, size);
            let folded = if addressing == REPEAT {
                b.sub(s, b.mul(period, floor(b, b.div(s, period))))
            } else {
                let period = b.add(period, period);
                b.abs(b.sub(s, b.mul(period, b.elementwise("llvm.roundeven", &[b.div(s, period)]))))
            };
            vec![if integer { to_index(b, floor(b, folded), extent) } else { folded }]
        })[0];
        let at = if integer { at } else { b.mul(at, b.select(mode.normalized, size, 1.0)) };
        Self { at, extent }
    }

    fn nearest(&self, b: &Builder<'m>, mode: &Mode<'m>) -> Step<'m> {
        let is_float = self.at.ty().is_float();
        self.step(
            b,
            mode,
            if is_float { to_index(b, floor(b, self.at), self.extent) } else { self.at },
        )
    }

    /// The two texels around the place, and the second's weight.
    fn linear(&self, b: &Builder<'m>, mode: &Mode<'m>) -> (Vec<Step<'m>>, Value<'m>) {
        let shifted = b.sub(self.at, 0.5);
        let whole = floor(b, shifted);
        let first = to_index(b, whole, self.extent);
        (
            vec![self.step(b, mode, first), self.step(b, mode, b.add(first, 1))],
            b.sub(shifted, whole),
        )
    }

    fn step(&self, b: &Builder<'m>, mode: &Mode<'m>, index: Value<'m>) -> Step<'m> {
        let period = b.select(mode.repeats, self.extent, 0);
        let beyond = b.select(b.ge(index, self.extent), b.sub(index, period), index);
        let wrapped = b.select(b.lt(index, 0), b.add(index, period), beyond);
        Step {
            index: clamp(b, wrapped, self.extent),
            is_border: b.and(b.uge(index, self.extent), mode.has_border),
        }
    }
}

/// The decoded channels of each texel that takes one of `choices` on every axis, x varying fastest.
fn fetch<'m>(
    b: &Builder<'m>,
    image: &Image<'m>,
    choices: &[Vec<Step<'m>>],
    layer: Option<Value<'m>>,
    texel: Texel,
) -> Vec<Value<'m>> {
    let index = layer.unwrap_or(b.module().i32().zero());
    let mut taps = vec![Step { index, is_border: b.module().const_bool(false) }];
    for (steps, extent) in choices.iter().zip(image.extents).rev() {
        let refine = |tap: Step<'m>| {
            steps.iter().map(move |step| Step {
                index: scale_and_add(b, tap.index, extent, step.index),
                is_border: b.or(tap.is_border, step.is_border),
            })
        };
        taps = taps.into_iter().flat_map(refine).collect();
    }
    let words = image.load_words(b, &taps.iter().map(|tap| tap.index).collect::<Vec<_>>());
    let words =
        words.iter().enumerate().map(|(at, &word)| b.select(taps[at / 4].is_border, 0, word));
    image.decode(b, &words.collect::<Vec<_>>(), texel)
}

/// Mixes the first half of `taps` with the second, which has this `weight`.
fn blend<'m>(b: &Builder<'m>, taps: &[Value<'m>], weight: Value<'m>) -> Vec<Value<'m>> {
    let ((near, far), rest) = (taps.split_at(taps.len() / 2), b.sub(1.0, weight));
    near.iter().zip(far).map(|(&near, &far)| b.mad(far, weight, b.mul(near, rest))).collect()
}

fn layer_at<'m>(b: &Builder<'m>, coord: Value<'m>, layers: Value<'m>) -> Value<'m> {
    if !coord.ty().is_float() {
        return clamp(b, coord, layers);
    }
    clamp(b, to_index(b, b.elementwise("llvm.roundeven", &[coord]), layers), layers)
}

fn floor<'m>(b: &Builder<'m>, value: Value<'m>) -> Value<'m> {
    b.elementwise("llvm.floor", &[value])
}

/// A whole float as an integer. One that is far outside stays outside, as does its successor.
fn to_index<'m>(b: &Builder<'m>, whole: Value<'m>, extent: Value<'m>) -> Value<'m> {
    let size = b.convert_signed(extent, whole.ty());
    // Unlike `minnum`, a comparison and a select are one instruction on x86.
    let low = b.select(b.gt(whole, -2.0), whole, -2.0);
    b.freeze(b.convert_signed(b.select(b.lt(low, size), low, size), extent.ty()))
}

fn clamp<'m>(b: &Builder<'m>, index: Value<'m>, extent: Value<'m>) -> Value<'m> {
    b.min(b.max(index, 0), b.sub(extent, 1))
}

fn contains<'m>(b: &Builder<'m>, image: &Image<'m>, coords: &[Value<'m>]) -> Value<'m> {
    let tests = coords.iter().zip(image.extents).map(|(&coord, extent)| b.ult(coord, extent));
    tests.fold(b.module().const_bool(true), |all, inside| b.and(inside, all))
}

/// The number of the texel at `coords`, which are inside the image.
fn index_of<'m>(b: &Builder<'m>, image: &Image<'m>, coords: &[Value<'m>]) -> Value<'m> {
    let axes = coords.iter().zip(image.extents).rev();
    axes.fold(b.module().i32().zero(), |outer, (&coord, extent)| {
        scale_and_add(b, outer, extent, coord)
    })
}

/// `outer * extent + inner`, which an image's size limit keeps from overflowing.
fn scale_and_add<'m>(
    b: &Builder<'m>,
    outer: Value<'m>,
    extent: Value<'m>,
    inner: Value<'m>,
) -> Value<'m> {
    if outer.is_zero() {
        return inner;
    }
    let rows = b.binary_flagged(BinaryOp::Mul, outer, extent, Flags::NSW);
    b.binary_flagged(BinaryOp::Add, rows, inner, Flags::NSW)
}
