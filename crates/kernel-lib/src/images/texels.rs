//! Between a texel's bytes and the four lanes that a kernel sees.
//!
//! A texel is moved whole, as up to four *words* of 32 bits with zeros for what it lacks, so the
//! common four bytes cost one gather. Words are split into *channels*, which can be filtered, and
//! those are scaled and ordered once for each result. Each step branches on one property of the
//! format, so code for an unknown format is the sum of those cases and not their product.

use ir_core::abi::{ChannelOrder, ChannelType};
use ir_core::kernel::Texel;
use ir_core::{Access, Builder, Type, Value};

use super::{Image, dispatch};

const TEXEL_BYTES: [u32; 5] = [4, 16, 8, 2, 1];
const CHANNEL_BYTES: [u32; 3] = [1, 4, 2];
const FLOAT: u32 = ChannelType::F32 as u32;
const HALF: u32 = ChannelType::F16 as u32;
/// Stands for every channel type that is not a float.
const NORMALIZED: u32 = ChannelType::Unorm8 as u32;

impl<'m> Image<'m> {
    /// Four words for each of the texels with these numbers.
    pub(super) fn load_words(&self, b: &Builder<'m>, indices: &[Value<'m>]) -> Vec<Value<'m>> {
        let int = b.module().i32();
        dispatch(b, b.mul(self.channels, self.channel_bytes), &TEXEL_BYTES, &|bytes| {
            let load = |&index| {
                let (ty, ptr, access) = self.place(b, index, bytes);
                let parts = b.decompose(b.load_with(ty, ptr, access));
                (0..4).map(move |at| parts.get(at).map_or(int.zero(), |&part| b.zext(part, int)))
            };
            indices.iter().flat_map(load).collect()
        })
    }

    pub(super) fn store_words(&self, b: &Builder<'m>, index: Value<'m>, words: &[Value<'m>]) {
        dispatch(b, b.mul(self.channels, self.channel_bytes), &TEXEL_BYTES, &|bytes| {
            let (ty, ptr, access) = self.place(b, index, bytes);
            let parts = words[..ty.lanes() as usize].iter().map(|&word| b.trunc(word, ty.scalar()));
            b.store_with(ptr, b.compose(ty, &parts.collect::<Vec<_>>()), access);
            Vec::new()
        });
    }

    fn place(
        &self,
        b: &Builder<'m>,
        index: Value<'m>,
        bytes: u32,
    ) -> (Type<'m>, Value<'m>, Access) {
        let module = b.module();
        let ty = if bytes > 4 { module.i32().vector(bytes / 4) } else { module.int(8 * bytes) };
        let ptr = b.element_ptr(ty, self.texels, b.sext(index, module.i64()));
        (ty, ptr, Access::aligned(if self.aligned { bytes } else { 1 }))
    }

    /// Four channels for each four `words`. Normalised ones are floats, but not yet scaled.
    pub(super) fn decode(
        &self,
        b: &Builder<'m>,
        words: &[Value<'m>],
        texel: Texel,
    ) -> Vec<Value<'m>> {
        let raw = dispatch(b, self.channel_bytes, &CHANNEL_BYTES, &|bytes| {
            let channel = |at: usize| {
                let start = (at % 4) as u32 * bytes;
                let word = words[at / 4 * 4 + start as usize / 4];
                b.and(b.lshr(word, start % 4 * 8), u32::MAX >> (32 - 8 * bytes))
            };
            (0..words.len()).map(channel).collect()
        });
        let (module, float) = (b.module(), b.module().f32());
        let unused = b.select(b.lt(self.least, 0), b.sub(32, b.mul(self.channel_bytes, 8)), 0);
        let extend = |raw| b.ashr(b.shl(raw, unused), unused);
        match texel {
            Texel::Uint => raw,
            Texel::Int => raw.into_iter().map(extend).collect(),
            Texel::Float => dispatch(b, self.channel_type, &[FLOAT, HALF, NORMALIZED], &|kind| {
                let convert = |&raw| match kind {
                    FLOAT => b.bitcast(raw, float),
                    HALF => {
                        let half = b.bitcast(b.trunc(raw, module.int(16)), module.float(16));
                        b.convert_signed(half, float)
                    }
                    // Both of the two least signed values stand for -1.
                    _ => b.convert_signed(b.max(extend(raw), b.neg(self.greatest)), float),
                };
                raw.iter().map(convert).collect()
            }),
        }
    }

    /// Red, green, blue and alpha from one texel's decoded `channels`.
    pub(super) fn finish_texel(
        &self,
        b: &Builder<'m>,
        channels: &[Value<'m>],
        texel: Texel,
    ) -> Vec<Value<'m>> {
        let mut lanes = self.swap_red_and_blue(b, channels);
        if texel == Texel::Float {
            let is_float = b.or(b.eq(self.channel_type, FLOAT), b.eq(self.channel_type, HALF));
            let scale = b.select(is_float, 1.0, b.convert_signed(self.greatest, b.module().f32()));
            lanes.iter_mut().for_each(|lane| *lane = b.div(*lane, scale));
        }
        lanes[3] = b.select(b.eq(self.channels, 4), lanes[3], 1);
        lanes
    }

    /// The four words that store red, green, blue and alpha `lanes`, which saturate.
    pub(super) fn encode(
        &self,
        b: &Builder<'m>,
        lanes: &[Value<'m>],
        texel: Texel,
    ) -> Vec<Value<'m>> {
        let (module, int) = (b.module(), b.module().i32());
        let lanes = self.swap_red_and_blue(b, lanes);
        let raw: Vec<_> = match texel {
            Texel::Uint => lanes.iter().map(|&lane| b.umin(lane, self.greatest)).collect(),
            Texel::Int => {
                lanes.iter().map(|&v| b.min(b.max(v, self.least), self.greatest)).collect()
            }
            Texel::Float => dispatch(b, self.channel_type, &[FLOAT, HALF, NORMALIZED], &|kind| {
                let convert = |&lane| match kind {
                    FLOAT => b.bitcast(lane, int),
                    HALF => {
                        let half = b.convert_signed(lane, module.float(16));
                        b.zext(b.bitcast(half, module.int(16)), int)
                    }
                    _ => self.quantize(b, lane),
                };
                lanes.iter().map(convert).collect()
            }),
        };
        dispatch(b, self.channel_bytes, &CHANNEL_BYTES, &|bytes| {
            let mut words = vec![int.zero(); 4];
            for (start, &raw) in (0..).step_by(bytes as usize).zip(&raw) {
                let bits = b.shl(b.and(raw, u32::MAX >> (32 - 8 * bytes)), start % 4 * 8);
                words[start as usize / 4] = b.or(bits, words[start as usize / 4]);
            }
            words
        })
    }

    /// The nearest normalised integer, and zero for NaN.
    fn quantize(&self, b: &Builder<'m>, lane: Value<'m>) -> Value<'m> {
        let [least, greatest] = [self.least, self.greatest].map(|n| b.convert_signed(n, lane.ty()));
        let scaled = b.select(b.eq(lane, lane), b.mul(lane, greatest), 0.0);
        let low = b.select(b.gt(scaled, least), scaled, least);
        let clamped = b.select(b.lt(low, greatest), low, greatest);
        b.convert_signed(b.elementwise("llvm.roundeven", &[clamped]), b.module().i32())
    }

    fn swap_red_and_blue(&self, b: &Builder<'m>, lanes: &[Value<'m>]) -> Vec<Value<'m>> {
        let swapped = b.eq(self.order, ChannelOrder::Bgra as u32);
        let pick = |own: usize, other: usize| b.select(swapped, lanes[other], lanes[own]);
        vec![pick(0, 2), lanes[1], pick(2, 0), lanes[3]]
    }
}
