//! The derivative of a sampled texel with respect to its coordinates.
//!
//! Whatever the filter and the addressing mode, a sample is linear along one axis within each half
//! of a texel. So two more samples in that half give its slope exactly, on any target.

use ir_core::abi::ImageDim;
use ir_core::kernel::{ImageOp, Texel};
use ir_core::{Builder, InstKind, Op, Value};

const SAMPLE: Op = Op::Image(ImageOp::Sample(Texel::Float));
/// OpenCL's `CLK_NORMALIZED_COORDS_TRUE`.
const NORMALIZED: u64 = 1;
/// Where in its half texel each of the two samples is taken.
const PROBES: [f64; 2] = [0.125, 0.875];

pub(super) fn is_sample(value: Value<'_>) -> bool {
    value.as_inst().is_some_and(|inst| inst.op() == Some(SAMPLE))
}

/// The coordinates that `sample` varies with, if they and its sampler can be seen.
pub(super) fn coordinates(sample: Value<'_>) -> Option<Vec<Value<'_>>> {
    let args = sample.as_inst()?.args();
    sampler_bits(args[1])?;
    let axes = match args[0].ty().as_image()?.dim {
        ImageDim::D3 => 3,
        ImageDim::D2 | ImageDim::D2Array => 2,
        _ => 1,
    };
    (0..axes).map(|axis| lane_of(args[2], axis)).collect()
}

/// The tangent of one `channel` of `sample`.
pub(super) fn tangent<'m>(
    b: &Builder<'m>,
    sample: Value<'m>,
    channel: Value<'m>,
    mut tangent_of: impl FnMut(Value<'m>) -> Value<'m>,
) -> Option<Value<'m>> {
    let (args, float) = (sample.as_inst().filter(|_| is_sample(sample))?.args(), b.module().f32());
    let is_normalized = sampler_bits(args[1])? & NORMALIZED != 0;
    let mut sum = None;
    for (axis, coordinate) in coordinates(sample)?.into_iter().enumerate() {
        let tangent = tangent_of(coordinate);
        if tangent.is_constant() {
            continue;
        }
        let size =
            || b.convert_signed(b.extract(b.op(Op::Image(ImageOp::Size), &args[..1]), axis), float);
        let halves = b.mul(if is_normalized { size() } else { float.const_float(1.0) }, 2.0);
        let half = b.elementwise("llvm.floor", &[b.mul(coordinate, halves)]);
        let [low, high] = PROBES.map(|probe| {
            let moved = b.div(b.add(half, probe), halves);
            let at = if args[2].ty().is_vector() { b.insert(args[2], axis, moved) } else { moved };
            b.extract(b.op(SAMPLE, &[args[0], args[1], at]), channel)
        });
        let term = b.mul(tangent, b.mul(b.sub(high, low), b.div(halves, PROBES[1] - PROBES[0])));
        sum = Some(sum.map_or(term, |sum| b.add(sum, term)));
    }
    sum
}

fn sampler_bits(sampler: Value<'_>) -> Option<u64> {
    sampler.as_inst().filter(|call| call.op() == Some(Op::Sampler))?.args()[0].const_u64()
}

fn lane_of(mut vector: Value<'_>, lane: u64) -> Option<Value<'_>> {
    if !vector.ty().is_vector() {
        return Some(vector);
    }
    while let Some(InstKind::InsertElement { vector: rest, element, index }) = vector.operation() {
        if index.const_u64()? == lane {
            return Some(element);
        }
        vector = rest;
    }
    vector.const_member(lane)
}
