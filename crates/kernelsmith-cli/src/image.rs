//! From `image:FILE` and `sampler:…` to arguments, and from an image back to an array.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use kernelsmith::abi::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageDim, ImageFormat, ImageLayout, Param,
    Sampler, ScalarType,
};

use crate::array::Array;
use crate::{npy, number};

/// Reads what follows `sampler:`, a filter, an addressing mode and perhaps `normalized`.
pub(crate) fn sampler(text: &str) -> Result<Sampler> {
    let words: Vec<_> = text.split(',').map(str::trim).collect();
    let sampler = match words[..] {
        [filter, addressing] | [filter, addressing, "normalized"] => {
            Filter::from_name(filter).zip(Addressing::from_name(addressing))
        }
        _ => None,
    };
    let sampler = sampler.map(|(filter, addressing)| Sampler::new(filter, addressing));
    sampler.map(|plain| if words.len() == 3 { plain.normalized() } else { plain }).with_context(
        || {
            format!(
                "`sampler:{text}` is not \
             sampler:nearest|linear,none|clamp|clamp-to-edge|repeat|mirrored-repeat[,normalized]"
            )
        },
    )
}

/// An image on the host.
pub(crate) struct Image {
    pub(crate) layout: ImageLayout,
    /// The texels as they are stored.
    pub(crate) texels: Array,
    /// Whether the user's array has three channels, to which an opaque alpha was added.
    lacks_alpha: bool,
}

impl Image {
    /// Reads what follows `image:`, which is a file or `zeros:SHAPE`, and then any flags.
    pub(crate) fn parse(param: &Param, dim: ImageDim, text: &str) -> Result<Self> {
        let (source, flags) = Flags::split(text);
        if let Some(shape) = source.strip_prefix("zeros:") {
            return Self::zeros(param, dim, shape, &flags);
        }
        let mut file =
            BufReader::new(File::open(source).with_context(|| format!("cannot read {source}"))?);
        let is_png = file.fill_buf().is_ok_and(|start| start.starts_with(b"\x89PNG"));
        let array = if is_png {
            read_png(file, dim, flags.order).with_context(|| format!("cannot read {source}"))?
        } else {
            npy::read(Path::new(source))?
        };
        let channel = flags.channel_type(param, &array, is_png);
        channel
            .and_then(|channel| Self::new(dim, array, flags.order, channel))
            .context(source.to_owned())
    }

    /// A blank image. Unless flags say otherwise, it can hold whatever the kernel writes.
    fn zeros(param: &Param, dim: ImageDim, shape: &str, flags: &Flags) -> Result<Self> {
        let counts = shape.split(',').map(|count| count.trim().parse()).collect::<Result<_, _>>();
        let mut counts: Vec<usize> = counts.ok().with_context(|| {
            format!("`{shape}` is not a shape, such as 480,640, followed by flags, such as unorm8")
        })?;
        if counts.len() == dim.rank() {
            counts.push(flags.order.map_or(4, ChannelOrder::channels) as usize);
        }
        let channel = flags.channel.unwrap_or(match param.texel_types.first() {
            Some(ScalarType::I32) => ChannelType::I32,
            Some(ScalarType::U32) => ChannelType::U32,
            _ => ChannelType::F32,
        });
        layout_of(dim, &counts, flags.order, channel)?;
        Self::new(dim, Array::zeros(channel.scalar().into(), counts)?, flags.order, channel)
    }

    fn new(
        dim: ImageDim,
        mut texels: Array,
        order: Option<ChannelOrder>,
        channel: ChannelType,
    ) -> Result<Self> {
        let layout = layout_of(dim, &texels.shape, order, channel)?;
        let lacks_alpha = texels.shape.get(dim.rank()) == Some(&3);
        if lacks_alpha {
            texels = rearrange(&texels, 3, &[0, 1, 2, 3], &opaque(channel));
        }
        Ok(Self { layout, texels, lacks_alpha })
    }

    /// The texels in the shape that they came in.
    pub(crate) fn to_array(&self) -> Array {
        let stored = self.layout.format().order.channels() as usize;
        rearrange(
            &self.texels,
            stored,
            &[0, 1, 2, 3][..stored - usize::from(self.lacks_alpha)],
            &[],
        )
    }

    /// The texels as grey, RGB or RGBA rows for a picture. Layers and slices go one below another.
    pub(crate) fn to_picture(&self) -> Array {
        let ImageFormat { order, channel } = self.layout.format();
        let picks: &[usize] = match order {
            ChannelOrder::R => &[0],
            ChannelOrder::Rg => &[0, 1, 2],
            ChannelOrder::Bgra => &[2, 1, 0, 3][..4 - usize::from(self.lacks_alpha)],
            _ => &[0, 1, 2, 3][..4 - usize::from(self.lacks_alpha)],
        };
        let (scalar, size) = (channel.scalar(), channel.scalar().size() as usize);
        let mut picture =
            rearrange(&self.texels, order.channels() as usize, picks, &[0; 4][..size]);
        if !scalar.is_float() && !matches!(scalar, ScalarType::U8 | ScalarType::U16) {
            let white = if channel.is_normalized() {
                number::to_f64(&opaque(channel), scalar)
            } else {
                255.0
            };
            let level = |value| (number::to_f64(value, scalar) / white * 255.0).round() as u8;
            picture = Array::of(ScalarType::U8, picture.data.chunks(size).map(level).collect());
        }
        let [width, rest @ ..] = self.layout.extents() else { return picture };
        picture.shape = vec![rest.iter().product::<u32>() as usize, *width as usize, picks.len()];
        picture
    }
}

/// The words after an image's file, which settle what its array leaves open.
#[derive(Default)]
struct Flags {
    order: Option<ChannelOrder>,
    channel: Option<ChannelType>,
    normalized: Option<bool>,
}

impl Flags {
    /// Takes known words off the end, so that a file's name may have commas too.
    fn split(mut text: &str) -> (&str, Self) {
        let mut flags = Self::default();
        while let Some((rest, word)) = text.rsplit_once(',') {
            match (ChannelOrder::from_name(word), ChannelType::from_name(word), word) {
                (Some(order), ..) => flags.order = Some(order),
                (_, Some(channel), _) => flags.channel = Some(channel),
                (.., "normalized" | "integer") => flags.normalized = Some(word == "normalized"),
                _ => break,
            }
            text = rest;
        }
        (text, flags)
    }

    /// Short integers are normalised or not as the kernel needs. If it takes either, bytes and
    /// pictures are.
    fn channel_type(&self, param: &Param, array: &Array, is_png: bool) -> Result<ChannelType> {
        let (dtype, scalar) = (&array.dtype, array.dtype.scalar());
        let holds = |channel: &ChannelType| Some(channel.scalar()) == scalar;
        let asked = |channel: &ChannelType| {
            self.channel.is_none_or(|named| named == *channel)
                && self.normalized.is_none_or(|normalized| normalized == channel.is_normalized())
        };
        let candidates: Vec<_> = ChannelType::ALL.iter().copied().filter(holds).collect();
        ensure!(
            !candidates.is_empty(),
            "an image holds 8-, 16- or 32-bit integers, float16 or float32, not {dtype}"
        );
        let usual = is_png || scalar == Some(ScalarType::U8);
        let rank = |c: &ChannelType| {
            (param.texel_types.contains(&c.seen_as()), c.is_normalized() == usual)
        };
        let best = candidates.into_iter().filter(asked).max_by_key(rank);
        best.with_context(|| {
            format!("the channel type that the flags name cannot be held in {dtype}")
        })
    }
}

/// The layout for an array with the outermost axis first, and perhaps the channels last.
fn layout_of(
    dim: ImageDim,
    shape: &[usize],
    order: Option<ChannelOrder>,
    channel: ChannelType,
) -> Result<ImageLayout> {
    let (extents, usual) = match shape.split_at_checked(dim.rank()) {
        Some((extents, [] | [1])) => (extents, ChannelOrder::R),
        Some((extents, [2])) => (extents, ChannelOrder::Rg),
        Some((extents, [3 | 4])) => (extents, ChannelOrder::Rgba),
        _ => {
            let axes = match dim {
                ImageDim::D2 => "height, width",
                ImageDim::D3 => "depth, height, width",
                ImageDim::D1Array => "layers, width",
                ImageDim::D2Array => "layers, height, width",
                _ => "width",
            };
            bail!("the image needs the shape [{axes}, up to 4 channels], not {shape:?}")
        }
    };
    let order = order.unwrap_or(usual);
    ensure!(
        order.channels() == usual.channels(),
        "the shape {shape:?} does not suit `{}`",
        order.name()
    );
    let extents: Vec<_> = extents.iter().rev().map(|&n| n.try_into().unwrap_or(u32::MAX)).collect();
    Ok(ImageLayout::new(dim, &extents, ImageFormat::new(order, channel))?)
}

/// Reads any kind of PNG as 8- or 16-bit texels in `order`, which is RGBA by default.
fn read_png(file: BufReader<File>, dim: ImageDim, order: Option<ChannelOrder>) -> Result<Array> {
    let mut decoder = png::Decoder::new(file);
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info()?;
    let ((color, depth), (width, height)) = (reader.output_color_type(), reader.info().size());
    let channel =
        if depth == png::BitDepth::Sixteen { ChannelType::Unorm16 } else { ChannelType::Unorm8 };
    ImageLayout::new(ImageDim::D2, &[width, height], ImageFormat::RGBA8)?;

    let mut shape = vec![1, height as usize, width as usize, color.samples()];
    ensure!(dim.rank() > 1 || height == 1, "the image is one row, but the picture has {height}");
    shape.drain(..3 - dim.rank());
    let mut array = Array::zeros(channel.scalar().into(), shape)?;
    reader.next_frame(&mut array.data)?;
    if channel == ChannelType::Unorm16 {
        array.data.chunks_mut(2).for_each(<[u8]>::reverse);
    }
    let [red, green, blue, alpha] = if color.samples() < 3 { [0, 0, 0, 1] } else { [0, 1, 2, 3] };
    let order = order.unwrap_or(ChannelOrder::Rgba);
    let picks = if order == ChannelOrder::Bgra {
        [blue, green, red, alpha]
    } else {
        [red, green, blue, alpha]
    };
    Ok(rearrange(&array, color.samples(), &picks[..order.channels() as usize], &opaque(channel)))
}

/// Makes each texel of `channels` values into those that `picks` names, with `filler` for one that
/// it lacks.
fn rearrange(array: &Array, channels: usize, picks: &[usize], filler: &[u8]) -> Array {
    let (size, mut shape) = (array.dtype.size(), array.shape.clone());
    let mut data = Vec::with_capacity(array.data.len() / channels * picks.len());
    for texel in array.data.chunks(size * channels) {
        picks.iter().for_each(|pick| {
            data.extend(texel.get(pick * size..(pick + 1) * size).unwrap_or(filler))
        });
    }
    if let Some(last) = shape.last_mut().filter(|_| picks.len() != channels) {
        *last = picks.len();
    }
    Array { dtype: array.dtype.clone(), shape, data }
}

/// The bytes of an alpha of 1.
fn opaque(channel: ChannelType) -> Vec<u8> {
    let one = match channel {
        ChannelType::F32 => 1f32.to_bits(),
        ChannelType::F16 => 0x3c00,
        ChannelType::Snorm8 => i8::MAX as u32,
        ChannelType::Snorm16 => i16::MAX as u32,
        ChannelType::Unorm8 | ChannelType::Unorm16 => u32::MAX,
        _ => 1,
    };
    one.to_le_bytes()[..channel.scalar().size() as usize].to_vec()
}
