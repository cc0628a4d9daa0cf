//! Writes an array as a PNG picture.

use std::io::Write;

use anyhow::{Context, Result, bail};
use kernelsmith::abi::{DataType, Param, ParamKind, ScalarType};
use png::{BitDepth, ColorType};

use crate::array::Array;
use crate::number;

/// Writes the result of `param`, which a launch of the size `global` left.
///
/// Floats from 0 to 1 span black to white, and a 32-bit integer is four bytes: red, green, blue and
/// alpha.
pub(crate) fn write(
    file: &mut dyn Write,
    array: &Array,
    param: &Param,
    global: &[usize],
) -> Result<()> {
    let dtype = &array.dtype;
    let (depth, mut samples) = match dtype.scalar() {
        Some(ScalarType::U8 | ScalarType::U32) => (BitDepth::Eight, array.data.clone()),
        Some(ScalarType::U16) => {
            (BitDepth::Sixteen, array.data.chunks(2).flat_map(|n| [n[1], n[0]]).collect())
        }
        Some(ty) if ty.is_float() => {
            let level = |n| (number::to_f64(n, ty) * 255.0).round() as u8;
            (BitDepth::Eight, array.data.chunks(ty.size() as usize).map(level).collect())
        }
        _ => bail!("a picture needs uint8, uint16, uint32 or floats, not {dtype}"),
    };
    let sample_bytes = depth as usize / 8;
    let [width, height, mut channels] = layout(&array.shape, samples.len() / sample_bytes, global)?;

    // The fourth lane of a vector of three is padding, not alpha.
    let has_padding =
        matches!(param.kind, ParamKind::Buffer { element: DataType::Vector(_, 3), .. });
    if has_padding && channels == 4 {
        let pixels = samples.chunks(4 * sample_bytes);
        samples = pixels.flat_map(|pixel| &pixel[..3 * sample_bytes]).copied().collect();
        channels = 3;
    }
    let colors = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
    let mut encoder = png::Encoder::new(file, width.try_into()?, height.try_into()?);
    encoder.set_color(colors[channels - 1]);
    encoder.set_depth(depth);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&samples)?;
    Ok(writer.finish()?)
}

/// The width, the height and the number of channels. A flat array takes the range's shape.
fn layout(shape: &[usize], samples: usize, global: &[usize]) -> Result<[usize; 3]> {
    let fit = |width: usize, height: usize| {
        let channels = (1..=4).find(|n| width.saturating_mul(height).saturating_mul(*n) == samples);
        channels.filter(|_| samples > 0).map(|channels| [width, height, channels])
    };
    let of_range = match *global {
        [width, height] | [width, height, 1] => fit(width, height),
        _ => None,
    };
    let found = match *shape {
        // This may as well be a flat array of vectors.
        [height, width @ ..=4] => of_range.or_else(|| fit(width, height)),
        [height, width] | [height, width, _] => fit(width, height),
        _ => of_range,
    };
    found.with_context(|| {
        format!(
            "an array of shape {shape:?} is not a picture; give it the shape HEIGHT,WIDTH or \
             HEIGHT,WIDTH,CHANNELS, as in zeros:480,640"
        )
    })
}
